"""The shapes and sizes that cost, memory and pictures rest on. No weight is read to find them."""

import math
from collections.abc import Hashable, Mapping
from functools import cached_property
from weakref import WeakSet

import numpy as np

from inspector.binding import dialect_of
from inspector.binding.named_dims import ComputedDims, dynamic_dims
from inspector.binding.propagation import FoundShapes, Propagation, is_open, only_batch_is_open
from inspector.formats.registry import format_of
from inspector.ir import Array, Graph, Model, Node, Shape, Tensor, dims_text
from inspector.ir.editing import edited, with_tensors
from inspector.ir.formats import UNKNOWN_TYPE
from inspector.ir.model import once_per_model
from inspector.runtime.trace import Trace

__all__ = ["Sizes", "as_computed", "is_open", "sizes_in", "sizes_of", "storage_key", "stored_bytes"]

_AS_COMPUTED = WeakSet[Model]()
"""The copies that `Sizes.model` has made. Their dims need no second look."""


class Sizes:
    """The shapes that the ops compute, with the file's where no op can tell.

    `observed` holds the values of a run, whose shapes come before both.
    """

    def __init__(self, model: Model, observed: Mapping[Tensor, Array] | None = None) -> None:
        self._model, self._observed = model, observed or {}
        self._bytes: dict[Tensor, int | None] = {}
        called = {index for g in model.graphs for node in g.nodes for index in node.subgraphs}
        self.entries = [g for g in model.graphs if g.index == 0 or g.index not in called]
        """The graphs that a user can run: the main one, and those that nothing calls."""
        inputs = (t for graph in self.entries for t in graph.inputs if t not in self._observed)
        dynamic = [tensor for tensor in inputs if is_open(tensor)]
        self.assumed = {t: _least(t) for t in dynamic if t.has_rank}
        """The shape taken for each dynamic input."""
        self.unsettled = [tensor for tensor in dynamic if not only_batch_is_open(tensor)]
        """Inputs with a dynamic dim besides the batch. What follows from them is a lower bound."""

    def __reduce__(self) -> tuple[type["Sizes"], tuple[Model, Mapping[Tensor, Array]]]:
        return Sizes, (self._model, self._observed)  # The rest holds ops, and is worked out again.

    @cached_property
    def _found(self) -> FoundShapes:
        found = Propagation(self._model, self._observed)
        for graph in self.entries:
            before = set(found.walked)
            found.start(graph, {t: self.assumed[t] for t in graph.inputs if t in self.assumed})
            if any(tensor.graph == graph.index for tensor in self.unsettled):
                found.varying |= found.walked.keys() - before
        for graph in self._model.graphs:
            if graph.index not in found.walked:
                found.start(graph, {})
        return found.found

    def shape(self, tensor: Tensor) -> Shape | None:
        """None if only a run can tell."""
        known = self._found.known
        if tensor not in known:
            return None if tensor.size is None else tensor.shape
        operand = known[tensor]
        return operand and operand.shape

    def nbytes(self, tensor: Tensor) -> int | None:
        if tensor not in self._bytes:
            shape = self.shape(tensor)
            size = None if shape is None else tensor.bytes_for(math.prod(shape))
            self._bytes[tensor] = 0 if size is None and self._is_omitted(tensor) else size
        return self._bytes[tensor]

    def _is_omitted(self, tensor: Tensor) -> bool:
        """Whether it only holds the slot of a result that its node leaves out."""
        graph = self._model.graphs[tensor.graph]
        is_blank = not tensor.name and tensor.type_name == UNKNOWN_TYPE
        return is_blank and not graph.consumers(tensor) and tensor not in list(graph.outputs)

    def varies(self, graph: int) -> bool:
        """Whether any of a graph's tensors may be larger than its shape here."""
        return graph in self._found.varying

    def may_be_larger(self, tensor: Tensor) -> bool:
        """Whether its shape rests on an assumed dim, or on just one of several passes."""
        found = self._found
        return tensor.graph in found.varying and (is_open(tensor) or tensor in found.stale)

    def is_stale(self, tensor: Tensor) -> bool:
        """Whether the file states dims for it, and the ops certainly compute others."""
        if tensor not in self._found.stale or not tensor.shape:
            return False
        return self.shape(tensor) is not None and not self.may_be_larger(tensor)

    def confirms(self, node: Node) -> bool:
        """Whether its op took its operands, and gave no other shapes than the file states."""
        if node.subgraphs or node in self._found.rejected:
            return False
        return all(self.shape(tensor) == tensor.shape for tensor in node.outputs)

    def is_exact(self, tensor: Tensor) -> bool:
        return self.nbytes(tensor) is not None and not self.may_be_larger(tensor)

    @cached_property
    def batch(self) -> int | None:
        """How many samples the main graph takes at once, if that is known and more than one."""
        for tensor in self._model.inputs:
            shape = self.shape(tensor) or ()
            if len(shape) > 1 and shape[0] > 1 and self._leads_with_batch(tensor, shape[0]):
                return shape[0]
        return None

    def _leads_with_batch(self, tensor: Tensor, size: int) -> bool:
        stated = size == self._model.training.batch_size
        grown = tensor.shape[:1] != (size,)
        return grown or stated or tensor.layout.axes.startswith("N")

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Input {tensor.label!r} is {tensor.dims}; {dims_text(shape)} is assumed."
            for tensor, shape in self.assumed.items()
        ]
        if self.unsettled:
            notes.append("For exact figures give the real input shapes, with shapes= or --shape.")
            names = (name for t in self.unsettled for axis, name in dynamic_dims(t).items() if axis)
            if name := next(names, None):
                notes.append(f"A dim can be fixed by its name, as in shapes={{{name!r}: 128}}.")
        if self._observed:
            notes.append("The shapes are those of the run.")
        if self.batch:
            notes.append(f"The figures are for a batch of {self.batch:,}.")
        return notes

    @cached_property
    def model(self) -> Model:
        """The model with a run's dims and without stale ones; itself, if nothing differs."""
        if self.unsettled and not self._observed and not _fixes_what_is_open(self._model):
            return self._model  # A picture need not wait for shapes that it would not show.
        found = self._found
        candidates = {*found.stale, *(found.known if self._observed else ())}
        changed = {t: new for t in candidates if (new := self._reshaped(t)) is not t}
        if not changed:
            return self._model
        copy = with_tensors(self._model, lambda tensor: changed.get(tensor, tensor))
        _AS_COMPUTED.add(copy)
        return copy

    def _reshaped(self, tensor: Tensor) -> Tensor:
        shape = self.shape(tensor)
        if shape is None or self.may_be_larger(tensor):
            stale = tensor in self._found.stale
            unknown = edited(tensor, shape=(), shape_signature=None, has_rank=False)
            return unknown if stale else tensor
        signature = None
        if self.assumed and tensor.shape_signature and len(shape) == len(tensor.shape):
            pairs = zip(tensor.shape_signature, shape, strict=False)
            signature = tuple(old if isinstance(old, str) or old < 0 else new for old, new in pairs)
        if (shape, signature, True) == (tensor.shape, tensor.shape_signature, tensor.has_rank):
            return tensor
        return edited(tensor, shape=shape, shape_signature=signature, has_rank=True)

    @property
    def has_formulas(self) -> bool:
        """Whether the figures rest on the assumed size of a dim besides the batch."""
        return bool(self.unsettled)

    def graph_is_unsettled(self, graph: Graph) -> bool:
        return any(tensor.graph == graph.index for tensor in self.unsettled)


@once_per_model
def sizes_of(model: Model) -> Sizes:
    return Sizes(model)


def sizes_in(trace: Trace) -> Sizes:
    """The sizes of one run. They are the model's own, if the run has nothing to add to them."""
    model, stated = trace.model, sizes_of(trace.model)
    if format_of(model).per_sample:  # Its samples need not share a shape.
        return stated
    observed = {t: value for t, value in trace.values.items() if isinstance(value, np.ndarray)}
    for frame in trace.frames:
        for tensor, value in frame.values.items():
            if tensor in observed and getattr(value, "shape", None) != observed[tensor].shape:
                del observed[tensor]  # It differs between passes.
    same = not stated.assumed and all(stated.shape(t) == v.shape for t, v in observed.items())
    return stated if same else Sizes(model, observed)


def as_computed(model: Model) -> Model:
    """The model to describe and draw. Its nodes and tensors have the keys of `model`'s."""
    return model if model in _AS_COMPUTED else sizes_of(model).model


def storage_key(tensor: Tensor) -> Hashable:
    """Equal for constants that share their bytes in the file."""
    return (tensor.storage and tensor.storage.place) or tensor


def stored_bytes(tensor: Tensor) -> int:
    return tensor.storage.nbytes if tensor.storage else tensor.nbytes or 0


def _fixes_what_is_open(model: Model) -> bool:
    """Whether the file gives fixed dims to real numbers whose dims may be dynamic."""
    scalars_are_true, formulas = dialect_of(model).leaves_dims_open, ComputedDims(model)
    return any(
        not is_open(tensor)
        and not (scalars_are_true and not tensor.shape)
        and (tensor.quantization or tensor.dtype.kind not in "iub")
        and any(source and is_open(source) for source in node.inputs)
        and not formulas.confirms(node, tensor)
        for graph in model.graphs
        for node in graph.nodes
        for tensor in node.outputs
    )


def _least(tensor: Tensor) -> Shape:
    return tuple(1 if dim < 0 else dim for dim in tensor.shape)
