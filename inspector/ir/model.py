"""A whole model file."""

import operator
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, fields
from functools import wraps
from inspect import unwrap
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, Protocol, SupportsIndex, TypeVar, cast

import numpy as np

from inspector.errors import NotFoundError, ReferenceTypeError
from inspector.ir.graph import Graph, Node, Signature
from inspector.ir.immutable import Immutable, no_entries
from inspector.ir.named import Named
from inspector.ir.node_index import NodeIndex, NodeKey
from inspector.ir.placement import Placement
from inspector.ir.scopes import module_calls, module_output, returned_names
from inspector.ir.scores import Detections, ScoreCalibration
from inspector.ir.tensor import Tensor
from inspector.ir.training import TrainingInfo

T = TypeVar("T")
P = ParamSpec("P")
AnyModel = TypeVar("AnyModel", bound="Model")
Element = TypeVar("Element", Node, Tensor)
TensorRef = Tensor | Node | str | int | tuple[int, int]
"""A tensor; a node, for its first output; a name; an index in the main graph; (graph, index)."""
NodeRef = Node | str | int | tuple[int, int]


class Origin(Protocol):
    """The bytes that a model was read from."""

    name: str
    path: Path | None
    paths: set[Path]
    """Every file that the model came from: weights, backbones and a package's members too."""
    size: int

    def read(self, offset: int, size: int) -> bytes | memoryview: ...
    def sha256(self) -> str: ...


class WeightsNote(str):
    """A note about the weights as they were loaded. It goes once they are trained."""

    __slots__ = ()


@dataclass(frozen=True)
class Normalization:
    """How pixels become an input: (pixel - mean) / std, for all channels or for each."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Model(Immutable):
    format: str
    """The name of its `Format`: `tflite`, `circle`, ..."""
    origin: Origin
    graphs: tuple[Graph, ...]
    """The first is the main graph."""
    signatures: Named[Signature] = field(default_factory=lambda: Named("signature", ()))
    metadata: Mapping[str, Any] = field(default_factory=no_entries)
    training: TrainingInfo = field(default_factory=TrainingInfo)
    output_labels: Mapping[int, tuple[str, ...]] = field(default_factory=no_entries)
    """Class names, by output position."""
    normalizations: Mapping[int, Normalization] = field(default_factory=no_entries)
    """By input position."""
    notes: tuple[str, ...] = ()
    """What a user should know about how the file was read."""
    placement: Placement = field(default_factory=Placement)
    value_labels: Mapping[int, tuple[str, ...]] = field(default_factory=no_entries)
    """Class names, by the position of an output whose values are class numbers."""
    score_calibrations: Mapping[int, ScoreCalibration] = field(default_factory=no_entries)
    """By output position."""
    detections: Detections | None = None
    tokenizer: Any = None
    """The user's `tokenizers.Tokenizer`."""
    decoder: Callable[[Any], Any] | str | None = None
    """The user's function from a trace to boxes, points and masks, or the name of a layout."""
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.origin.name

    @property
    def inputs(self) -> Named[Tensor]:
        return self.graphs[0].inputs

    @property
    def outputs(self) -> Named[Tensor]:
        return self.graphs[0].outputs

    @property
    def nodes(self) -> tuple[Node, ...]:
        return self.graphs[0].nodes

    @property
    def tensors(self) -> tuple[Tensor, ...]:
        return self.graphs[0].tensors

    @property
    def class_names(self) -> tuple[str, ...]:
        """The class names of the first output that has any."""
        return next(iter([*self.output_labels.values(), *self.value_labels.values()]), ())

    def node(self, ref: NodeRef) -> Node:
        """A node by its name, its index in the main graph, or (graph, index).

        >>> model.node(1).op
        'MAX_POOL_2D'
        """
        return self._find("node", ref, [graph.nodes for graph in self.graphs])

    def tensor(self, ref: TensorRef) -> Tensor:
        """A tensor by its name, its index or (graph, index). A node stands for its first output.

        >>> model.tensor(model.nodes[1]).shape
        (1, 14, 14, 8)
        """
        if isinstance(ref, Node | NodeIndex | NodeKey):
            node = self.node(ref)
            if not node.outputs:
                raise NotFoundError(f"{node.label} has no output.")
            return node.outputs[0]
        return self._find("tensor", ref, [graph.tensors for graph in self.graphs])

    def _find(self, kind: str, ref: object, graphs: list[tuple[Element, ...]]) -> Element:
        if isinstance(ref, str):
            return self._find_by_name(kind, ref)
        if isinstance(ref, np.ndarray):
            ref = ref.tolist()
        match ref:
            case Node() | Tensor():
                graph, index = ref.key
            case (SupportsIndex() as first, SupportsIndex() as second):
                graph, index = operator.index(first), operator.index(second)
            case SupportsIndex():
                graph, index = 0, operator.index(ref)
            case _:
                raise ReferenceTypeError(f"{ref!r} is not a {kind}, a name or an index.")
        if not (0 <= graph < len(graphs) and 0 <= index < len(graphs[graph])):
            raise NotFoundError(f"{self.name} has no {kind} {index} in graph {graph}.")
        found = graphs[graph][index]
        # The same file loaded twice gives equal parts, which are welcome.
        if isinstance(ref, Node | Tensor) and (type(ref), ref.name) != (type(found), found.name):
            raise NotFoundError(f"{ref!r} is not a {kind} of {self.name}.")
        return found

    def _find_by_name(self, kind: str, name: str) -> Any:
        by_name = _by_name(self, kind)
        found = by_name.get(name, [])
        if len(found) == 1:
            return found[0]
        if found:
            raise NotFoundError(
                f"{len(found)} {kind}s are named {name!r}. Pick one by (graph, index): "
                + ", ".join(str(part.key) for part in found[:20])
            )
        if output := self._module_output(name):
            if part := output if kind == "tensor" else self.graphs[0].producer(output):
                return part
            raise NotFoundError(f"The module {name!r} hands on an input, so it has no node.")
        import difflib

        names = list({**_modules(self), **by_name})
        near = [own for own in names if name in own][:3] or difflib.get_close_matches(
            name, names[:5000]
        )
        hint = f" Did you mean {' or '.join(map(repr, near))}?" if near else ""
        raise NotFoundError(f"No {kind} is named {name!r}.{hint}")

    def _module_output(self, name: str) -> Tensor | None:
        """`name` is a module's path. `@1` after it picks a call, and then `[1]` a result."""
        call, bracket, key = name.partition("[")
        path, marked, number = call.partition("@")
        graph, key = self.graphs[0], bracket + key
        calls, returned = _modules(self).get(path, []), returned_names(graph, path)
        count = max(len(calls), len(returned))
        if count > 1 and not marked:
            raise NotFoundError(
                f"The module {path!r} is called {count} times. "
                f"Pick a call, from '{path}@0' to '{path}@{count - 1}'."
            )
        at = {str(each): each for each in range(count)}.get(number if marked else "0")
        if at is None:
            return None
        if len(returned) < count:
            return None if key else module_output(graph, name, calls[at])
        if key not in returned[at]:
            listed = ", ".join(repr(call + each) for each in returned[at] if each) or repr(call)
            raise NotFoundError(f"The module {path!r} has no result {key}. It has {listed}.")
        return next(iter(_by_name(self, "tensor").get(returned[at][key], ())), None)

    def __repr__(self) -> str:
        return f"<Model {self.name!r}: {self.format}, {len(self.nodes)} nodes>"


def once_per_model(make: Callable[Concatenate[Model, P], T]) -> Callable[Concatenate[Model, P], T]:
    """Keeps each result for as long as the model lives. Further arguments go by position."""

    @wraps(make)
    def kept(model: Model, /, *arguments: Any) -> T:
        key = make, arguments
        if key not in model._derived:
            model._derived[key] = cast(Any, make)(model, *arguments)
        return model._derived[key]

    return cast(Any, kept)


def remember(model: Model, function: Callable[[Model], T], result: T) -> None:
    """Give a function that is `once_per_model` its result, where that is known already."""
    model._derived[unwrap(function), ()] = result


def recast(model: Model, kind: type[AnyModel]) -> AnyModel:
    """The same model as another class, with what has been worked out from it."""
    made = kind(**{f.name: getattr(model, f.name) for f in fields(Model) if f.init})
    made._derived.update(model._derived)
    return made


@once_per_model
def _modules(model: Model) -> dict[str, list[list[Node]]]:
    return module_calls(model.graphs[0])


@once_per_model
def _by_name(model: Model, kind: str) -> dict[str, list[Any]]:
    parts: dict[str, list[Any]] = {}
    for graph in model.graphs:
        for part in graph.nodes if kind == "node" else graph.tensors:
            parts.setdefault(part.name, []).append(part)
    return parts
