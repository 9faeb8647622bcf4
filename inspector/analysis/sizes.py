"""The shapes and sizes that cost and memory rest on. No weight is read to find them."""

import math
from collections.abc import Hashable, Iterable
from contextlib import suppress
from dataclasses import replace

from inspector.dialects import dialect_of
from inspector.dialects.shapes import infer_shapes
from inspector.dialects.weights import weights_of
from inspector.errors import MALFORMED, InspectorError
from inspector.ir import Graph, Model, Named, Node, Shape, Tensor, dims_text
from inspector.ir.model import once_per_model


class Sizes:
    """Stored shapes, with inferred ones where the file leaves a shape open."""

    def __init__(self, model: Model) -> None:
        self._shapes: dict[Tensor, Shape | None] = {}
        called = {index for g in model.graphs for node in g.nodes for index in node.subgraphs}
        self.entries = [g for g in model.graphs if g.index == 0 or g.index not in called]
        """The graphs that a user can run: the main one, and those that nothing calls."""
        dynamic = [t for graph in self.entries for t in graph.inputs if is_open(t)]
        self.assumed = {t: _least(t) for t in dynamic if t.has_rank}
        """The shape taken for each dynamic input."""
        self.unsettled = [tensor for tensor in dynamic if not _only_batch_is_open(tensor)]
        """Inputs with a dynamic dim besides the batch. What follows from them is a lower bound."""
        batched = {tensor.graph for tensor in dynamic}
        if len(batched) == len(self.entries):
            batched |= called
        for graph in model.graphs:
            self._settle(model, graph, graph.index in batched, graph.index in called)

    def shape(self, tensor: Tensor) -> Shape | None:
        """None if only a run can tell."""
        return self._shapes.get(tensor, tensor.shape)

    def nbytes(self, tensor: Tensor) -> int | None:
        if tensor not in self._shapes:
            return tensor.nbytes
        shape = self._shapes[tensor]
        return None if shape is None else tensor.bytes_for(math.prod(shape))

    @property
    def notes(self) -> list[str]:
        notes = [
            f"Input {tensor.label!r} is {tensor.dims}; {dims_text(shape)} is assumed."
            for tensor, shape in self.assumed.items()
        ]
        if self.unsettled:
            notes.append("For exact figures give the real input shapes, with shapes= or --shape.")
        return notes

    def _settle(self, model: Model, graph: Graph, batched: bool, called: bool) -> None:
        """`batched`: a batch of 1 is assumed, which is what a stored dynamic shape stands for."""
        opened = {tensor for tensor in graph.tensors if is_open(tensor)}
        blank = _blank_tensors(model, graph)
        if not opened and not blank:
            return
        inferred: dict[Tensor, Shape] = {}
        decoders = weights_of(model).decoders
        nodes = [
            node
            for node in graph.nodes
            if node not in decoders
            and any(t in opened or t in blank or _may_hold_a_shape(t) for t in node.outputs)
        ]
        given = {t: _least(t) for t in graph.inputs if t in opened and t.has_rank}
        if called:
            given = {t: shape for t, shape in given.items() if batched and _only_batch_is_open(t)}
        settled = [t for t in graph.tensors if t not in opened and t not in blank]
        with suppress(InspectorError, *MALFORMED):
            inferred = _infer_part(model, graph, nodes, [*given, *settled], given)
        for tensor in opened | blank:
            if tensor in inferred:
                self._shapes[tensor] = inferred[tensor]
            elif tensor in opened:
                follows_batch = batched and tensor.size is not None and _only_batch_is_open(tensor)
                self._shapes[tensor] = given.get(tensor, tensor.shape if follows_batch else None)
            else:
                self._shapes[tensor] = None


@once_per_model
def sizes_of(model: Model) -> Sizes:
    return Sizes(model)


def _infer_part(
    model: Model,
    graph: Graph,
    nodes: Iterable[Node],
    known: Iterable[Tensor],
    given: dict[Tensor, Shape],
) -> dict[Tensor, Shape]:
    """Infer only `nodes`, taking the `known` tensors as they are stored or `given`."""
    part = tuple(nodes)
    used = {tensor for node in part for tensor in node.inputs if tensor is not None}
    inputs = Named("input", (("", t) for t in known if t in used and not t.is_constant))
    return infer_shapes(
        model, replace(graph, tensors=tuple(used), nodes=part, inputs=inputs), given
    )


def is_open(tensor: Tensor) -> bool:
    return tensor.storage is None and (tensor.shape_signature is not None or tensor.size is None)


def storage_key(tensor: Tensor) -> Hashable:
    """Equal for constants that share their bytes in the file."""
    return (tensor.storage and tensor.storage.place) or tensor


def stored_bytes(tensor: Tensor) -> int:
    return tensor.storage.nbytes if tensor.storage else tensor.nbytes or 0


def _blank_tensors(model: Model, graph: Graph) -> set[Tensor]:
    """Results that may only look like scalars: some converters store no dims for them."""
    blank: set[Tensor] = set()
    for node in graph.nodes:
        bare = [tensor for tensor in node.outputs if not tensor.shape]
        if bare and any(t is not None and (t.shape or t in blank) for t in node.inputs):
            op = dialect_of(model).try_bind(node)
            if op is None:  # Its plain integers are most likely counts, and so true scalars.
                blank.update(t for t in bare if t.quantization or t.dtype.kind not in "iub")
            elif not op.uses_context:
                blank.update(bare)
    return blank


def _least(tensor: Tensor) -> Shape:
    return tuple(1 if dim < 0 else dim for dim in tensor.shape)


def _only_batch_is_open(tensor: Tensor) -> bool:
    rest = (tensor.shape_signature or tensor.shape)[1:]
    return tensor.has_rank and all(isinstance(dim, int) and dim >= 0 for dim in rest)


def _may_hold_a_shape(tensor: Tensor) -> bool:
    return tensor.quantization is None and len(tensor.shape) <= 2 and math.prod(tensor.shape) <= 16
