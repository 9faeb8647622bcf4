"""Answers the front end's queries. The widget asks on demand, the report ahead of time."""

import base64
import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from inspector.dialects.weights import weights_of
from inspector.display.text import shorten
from inspector.errors import InputError, NotFoundError
from inspector.ir import Array, Model, Named, Tensor
from inspector.runtime.trace import Trace
from inspector.summary import ModelSummary
from inspector.summary.trace import top_classes
from inspector.summary.training import training_fields
from inspector.view import extras
from inspector.view.cards import COLOURS
from inspector.view.catalog import catalog
from inspector.view.numbering import numbering_of
from inspector.view.outline import outline_of
from inspector.view.pages import Pages
from inspector.view.scene import group_scene
from inspector.view.statistics import describe, finite_or_none

Query = Sequence[Any]
"""A kind from QUERIES, then its arguments."""


class Reply(NamedTuple):
    data: Any
    buffers: Sequence[bytes] = ()


@dataclass(frozen=True)
class View:
    """Everything that an explorer shows."""

    model: Model
    trace: Trace | None = None
    overlays: extras.Overlays = field(default_factory=dict)
    panels: extras.Panels = field(default_factory=dict)
    revision: int = 0
    """Tells the page that values have changed, even where nothing else has."""

    def __post_init__(self) -> None:
        if self.trace is None:
            return
        if not isinstance(self.trace, Trace):
            raise InputError(f"trace= takes what model.run returns, not {type(self.trace)}.")
        other = self.trace.model
        if other.graphs is not self.model.graphs:
            if other.origin.sha256() != self.model.origin.sha256():
                raise InputError(f"The trace is of {other.name}, not of this {self.model.name}.")
            # The same file was loaded twice; the trace knows only its own copy's tensors.
            object.__setattr__(self, "model", other)

    def but(self, **changes: Any) -> "View":
        return replace(self, **changes, revision=self.revision + 1)

    @cached_property
    def all_overlays(self) -> extras.Overlays:
        return {**(extras.trace_overlays(self.trace) if self.trace else {}), **self.overlays}

    @cached_property
    def traced(self) -> list[Tensor]:
        """A decoded weight is shown as the file stores it, unless the run replaced it."""
        if self.trace is None:
            return []
        stored, replaced = weights_of(self.model).stored, self.trace.settings.replaced
        return [tensor for tensor in self.trace if tensor in replaced or not stored(tensor)]

    def value(self, tensor: Tensor) -> Array:
        value = self.trace.values.get(tensor) if self.trace else None
        value = tensor.data if value is None else value
        if value is None:
            raise NotFoundError(f"{tensor.label!r} has no value until the model is run.")
        return value

    def pages(self, number: int) -> Pages:
        tensor = numbering_of(self.model).tensors[number]
        return Pages(tensor, self.value(tensor), tensor in self.model.graphs[tensor.graph].inputs)


def reply(view: View, query: Query) -> Reply:
    kind, *arguments = query
    return QUERIES[kind](view, *arguments)


def _overview(view: View) -> Reply:
    model = view.model
    summary, numbers, outline = ModelSummary(model), numbering_of(model), outline_of(model)

    def ends(named: Named[Tensor]) -> list[tuple[str, int]]:
        return [(name or tensor.label, numbers.tensor(tensor)) for name, tensor in named.items()]

    graphs = [
        {
            "label": outline.groups[graph.index].label,
            "firstNode": numbers.first_nodes[graph.index],
            "nodes": len(graph.nodes),
            "inputs": ends(graph.inputs),
            "outputs": ends(graph.outputs),
        }
        for graph in model.graphs
    ]
    signatures = [
        {"name": s.name, "graph": s.graph, "inputs": ends(s.inputs), "outputs": ends(s.outputs)}
        for s in model.signatures
    ]
    return Reply(
        {
            "name": model.name,
            "headline": summary.headline,
            "notes": model.notes,
            "colours": COLOURS,
            "graphs": graphs,
            "signatures": signatures,
            "training": list(training_fields(model).items()),
            "metadata": [(label, shorten(text, 400)) for label, text in summary.metadata.items()],
        }
    )


def _scene(view: View, number: int, constants: bool) -> Reply:
    outline = outline_of(view.model)
    group = outline.groups[number]
    scene = group_scene(view.model, group, constants)
    return Reply(
        {
            "group": number,
            "graph": group.graph,
            "trail": [(step.index, step.label) for step in outline.trail(group)],
            "cards": scene.cards,
            "links": scene.links,
            "layouts": {name: layout._asdict() for name, layout in scene.layouts.items()},
        }
    )


def _extras(view: View) -> Reply:
    """All that changes with a run."""
    model, trace, numbers = view.model, view.trace, numbering_of(view.model)
    run = trace and {
        "notes": [f"{trace.arithmetic} arithmetic", *trace.notes],
        "graph": trace.entry.graph,
        "tensors": [numbers.tensor(tensor) for tensor in view.traced],
        "classes": [
            (numbers.tensor(tensor), [(name, finite_or_none(score)) for name, score in top])
            for tensor in trace.entry.outputs
            if tensor in trace and (top := top_classes(trace, tensor, 5))
        ],
    }
    return Reply(
        {
            "revision": view.revision,
            "run": run,
            "overlays": [extras.overlay_data(model, *item) for item in view.all_overlays.items()],
            "panels": [extras.panel_data(model, *item) for item in view.panels.items()],
        }
    )


def _statistics(view: View, number: int) -> Reply:
    tensor = numbering_of(view.model).tensors[number]
    return Reply(describe(tensor, view.value(tensor)))


QUERIES: dict[str, Callable[..., Reply]] = {
    "overview": _overview,
    "scene": _scene,
    "catalog": lambda view: Reply(catalog(view.model)),
    "extras": _extras,
    "statistics": _statistics,
    "planes": lambda view, number: Reply(view.pages(number).outline()),
    "page": lambda view, number, *position: Reply(*view.pages(number).page(*position)),
}


def query_key(query: Query) -> str:
    return _compact(query)


def pack_entry(query: Query, answer: Reply) -> str:
    """A reply as a member of a JSON object."""
    buffers = [base64.b64encode(buffer).decode() for buffer in answer.buffers]
    return f"{_compact(query_key(query))}:{_compact([answer.data, buffers])}"


def pack(entries: Iterable[str]) -> bytes:
    """Replies made ahead of time, compressed in a form that browsers inflate natively."""
    return zlib.compress(f"{{{','.join(entries)}}}".encode(), 2)


def pack_replies(view: View, *queries: Query) -> bytes:
    return pack(pack_entry(query, reply(view, query)) for query in queries)


_compact = json.JSONEncoder(separators=(",", ":"), allow_nan=False, check_circular=False).encode
