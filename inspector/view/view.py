"""Everything that an explorer shows."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from inspector.analysis.sizes import Sizes, sizes_in, sizes_of
from inspector.binding.weights import weights_of
from inspector.errors import InputError, NotFoundError
from inspector.ir import Array, Model, Node, Tensor
from inspector.ir.editing import edited
from inspector.runtime.trace import Trace
from inspector.view import extras
from inspector.view.numbering import numbering_of
from inspector.view.pages import Pages

if TYPE_CHECKING:
    from inspector.analysis.checks import Findings
    from inspector.analysis.comparing.result import Comparison
    from inspector.analysis.cost import Cost
    from inspector.analysis.diffing.result import Diff
    from inspector.analysis.memory import Memory
    from inspector.ops.base.worksheet import Element
    from inspector.runtime.learning.gradients import Gradients

GRADIENT = "gradient "
Source = int | str
"""A tensor's number; or, for its gradient, GRADIENT and then that number."""


@dataclass(frozen=True)
class View:
    """The results may be of other loaded copies of the model's file, so nodes go by their keys."""

    model: Model
    """With a trace, the one that `model_to_show` gives."""
    trace: Trace | None = None
    overlays: extras.Overlays = field(default_factory=dict)
    panels: extras.Panels = field(default_factory=dict)
    comparison: Comparison | None = None
    diff: Diff | None = None
    gradients: Gradients | None = None
    cost: Cost | None = None
    findings: Findings | None = None
    """In place of the cost and the findings that would be worked out on demand."""
    target: str | None = None
    budget: int | None = None
    node_notes: Mapping[Node, str] = field(default_factory=dict)
    explained: Sequence[Element] = ()
    """Elements to offer explanations of, besides a representative one for each tensor."""
    revision: int = 0
    """Tells the page that values have changed, even where nothing else has."""
    redrawn: int = 0
    """Counts the runs that changed the dims in the pictures."""

    def replace(self, **changes: Any) -> View:
        """The next revision of this view."""
        trace = changes.get("trace", self.trace)
        if trace is not self.trace:
            # Gradients belong to the run that is being replaced.
            changes |= {"model": model_to_show(self.model, trace), "gradients": None}
        view = replace(self, **changes, revision=self.revision + 1)
        if view.drawn is not self.drawn and _all_dims(view.drawn) != _all_dims(self.drawn):
            return replace(view, redrawn=self.redrawn + 1)
        return view

    @cached_property
    def sizes(self) -> Sizes:
        return sizes_of(self.model) if self.trace is None else sizes_in(self.trace)

    @property
    def drawn(self) -> Model:
        """The model with the dims to show: the run's, or else those that its ops compute."""
        return self.sizes.model

    @property
    def bgr(self) -> bool:
        return self.trace is not None and self.trace.bgr

    @cached_property
    def shown_cost(self) -> Cost:
        """A cost that was passed keeps its groups, but takes the shapes of the run."""
        from inspector.analysis.cost import cost_of, cost_with

        if self.sizes is sizes_of(self.model):
            return cost_of(self.model) if self.cost is None else self.cost
        grouping = None if self.cost is None else self.cost.grouping
        return replace(cost_with(self.model, self.sizes), grouping=grouping)

    @cached_property
    def shown_memory(self) -> Memory:
        from inspector.analysis.memory import memory_of, memory_with

        if self.sizes is sizes_of(self.model):
            return memory_of(self.model, self.budget)
        return replace(memory_with(self.model, self.sizes), budget=self.budget)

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

    def value(self, tensor: Tensor, keep: bool = True) -> Array:
        """Without `keep`, a weight that has to be read does not stay in memory."""
        if self.trace and tensor in self.trace.values:
            return self.trace.values[tensor]
        if tensor.storage is None:
            raise NotFoundError(f"{tensor.label!r} has no value until the model is run.")
        return tensor.storage.array if keep else tensor.storage.peek()

    def pages(self, source: Source) -> Pages:
        tensor, value = self.source(source)
        is_input = tensor in self.model.graphs[tensor.graph].inputs
        return Pages(tensor, value, is_input, self.bgr)

    def source(self, source: Source, keep: bool = True) -> tuple[Tensor, Array]:
        tensors = numbering_of(self.model).tensors
        if isinstance(source, int):
            return tensors[source], self.value(tensors[source], keep)
        if self.gradients is None:
            raise NotFoundError("This run has no gradients.")
        tensor = tensors[int(source.removeprefix(GRADIENT))]
        return edited(tensor, quantization=None), self.gradients[tensor]


def _all_dims(model: Model) -> list[str]:
    return [tensor.dims for graph in model.graphs for tensor in graph.tensors]


def model_to_show(model: Model, trace: Trace | None) -> Model:
    """If a file was loaded twice, a trace knows only its own copy's tensors."""
    if trace is None:
        return model
    if not isinstance(trace, Trace):
        raise InputError(f"trace= takes what model.run returns, not {type(trace)}.")
    require_same_model(model, trace.model, "The trace is of")
    return model if trace.model.graphs is model.graphs else trace.model


def require_same_model(model: Model, other: Model, claim: str) -> None:
    if other.graphs is not model.graphs and other.origin.sha256() != model.origin.sha256():
        raise InputError(f"{claim} {other.name}, not this {model.name}.")
