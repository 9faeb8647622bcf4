"""Shape inference: the ops' own rules, applied to a graph and to those that it calls."""

import math
from collections.abc import Hashable, Mapping, Sequence, Set
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inspector.binding import dialect_of
from inspector.binding.called_graphs import call_results
from inspector.binding.shape_values import Value, is_small, result_values
from inspector.binding.weights import weights_of
from inspector.errors import MALFORMED, InspectorError, UnsupportedError
from inspector.ir import Array, Dim, Graph, Model, Node, Shape, Tensor
from inspector.ir.formula import Formula, Undecided
from inspector.limits import limits
from inspector.ops.base.context import Arithmetic, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand, Operands
from inspector.ops.base.operands import shapes_of, without_values

_NO_ANSWER = (InspectorError, NotImplementedError, Undecided)
_MOST_AXES = 8


def stored_operand(tensor: Tensor) -> Operand:
    """A tensor as the file gives it. A constant's value is read only if an op asks for it."""
    value = partial(getattr, tensor, "data") if tensor.is_constant else None
    return Operand(tensor.shape, tensor.dtype, value)


def is_open(tensor: Tensor) -> bool:
    """Whether it has a dynamic dim, or no known rank."""
    return tensor.storage is None and (tensor.shape_signature is not None or tensor.size is None)


def only_batch_is_open(tensor: Tensor) -> bool:
    rest = (tensor.shape_signature or tensor.shape)[1:]
    return tensor.has_rank and all(isinstance(dim, int) and dim >= 0 for dim in rest)


def accepts_shape(tensor: Tensor, shape: Shape) -> bool:
    """Whether a tensor can take `shape`: dynamic dims take any size."""
    declared = tensor.shape_signature or tensor.shape
    if not tensor.has_rank or shape == declared:
        return True
    return len(shape) == len(declared) and all(
        dim == size or isinstance(dim, str) or dim < 0
        for dim, size in zip(declared, shape, strict=True)
    )


def named_sizes(given: Mapping[Tensor, Shape]) -> dict[Dim, int]:
    """What each named dim of the inputs comes to, unless they give it two sizes."""
    found: dict[Dim, set[int]] = {}
    for tensor, shape in given.items():
        for dim, size in zip(tensor.shape_signature or (), shape, strict=False):
            found.setdefault(dim, set()).add(size)
    return {dim: min(s) for dim, s in found.items() if isinstance(dim, str) and len(s) == 1}


class FoundShapes(NamedTuple):
    """What a finished `Propagation` leaves. Its attributes of these names say what they hold."""

    known: Mapping[Tensor, Operand | None]
    stale: Set[Tensor]
    varying: Set[int]
    rejected: Set[Node] = frozenset()


class Propagation:
    """The file's word on a shape is taken only where no op can tell it.

    `observed` holds the values of a run, whose shapes come before both.
    """

    def __init__(self, model: Model, observed: Mapping[Tensor, Array] | None = None) -> None:
        self.known: dict[Tensor, Operand | None] = {}
        """None for a tensor that only a run can size."""
        self.stale: set[Tensor] = set()
        """Tensors whose stated dims are not the computed ones, or follow from such dims."""
        self.varying: set[int] = set()
        """Graphs whose shapes may differ from one call or turn to the next."""
        self.walked: dict[int, list[Shape | None]] = {}
        """The input shapes that each graph was entered with."""
        self.rejected: dict[Node, Exception] = {}
        """The nodes whose operands' shapes do not suit their op."""
        self._model, self._observed = model, observed or {}
        self._dialect, self._decoders = dialect_of(model), weights_of(model).decoders
        self._cache: dict[Hashable, Operands] = {}
        self._equal_ops: dict[Op, int] = {}
        self._names: Mapping[Dim, int] = {}
        self._batch_of_one = False
        self._depth = 0
        self._unknown_count = 0
        """How many sizes that only a run can tell have been given names."""

    @property
    def found(self) -> FoundShapes:
        return FoundShapes(self.known, self.stale, self.varying, set(self.rejected))

    @np.errstate(all="ignore")
    def start(self, graph: Graph, given: Mapping[Tensor, Shape]) -> None:
        """`given` has shapes for the graph's dynamic inputs."""
        seen = {t: self._observed[t].shape for t in graph.inputs if t in self._observed}
        self._names = named_sizes({**given, **seen})
        self._batch_of_one = bool(given)
        self.enter(
            graph.index, [Operand(given[t], t.dtype) if t in given else None for t in graph.inputs]
        )

    def enter(self, index: int, own: Operands, captured: Operands = ()) -> Operands:
        """A graph is walked once. Where a later call gives other shapes, it counts as varying."""
        graph = self._model.graphs[index]
        if len(own) + len(captured) != len(graph.inputs):
            own = [None] * (len(graph.inputs) - len(captured))
        given = [*own, *captured]
        if index in self.walked or self._depth > limits.nesting:
            if self.walked.get(index) != shapes_of(given):
                self.varying.add(index)
                return [None] * len(graph.outputs)
            return without_values([self.known.get(tensor) for tensor in graph.outputs])
        self.walked[index] = shapes_of(given)
        for tensor, operand in zip(graph.inputs, given, strict=False):
            self._record(tensor, operand or self._stated(tensor, True))
        self._depth += 1
        for node in graph.nodes:
            self._visit(node)
        self._depth -= 1
        return [self.operand(tensor) for tensor in graph.outputs]

    def operand(self, tensor: Tensor) -> Operand | None:
        """What is known of a tensor. One that no node writes is taken as the file gives it."""
        if tensor not in self.known:
            self.known[tensor] = None if tensor.size is None else stored_operand(tensor)
        return self.known[tensor]

    def _record(self, tensor: Tensor, operand: Operand | None) -> None:
        if self._observed and (value := self._observed.get(tensor)) is not None:
            operand = Operand(value.shape, tensor.dtype, value.view)
        self.known[tensor] = operand
        if operand and operand.shape != tensor.shape and not accepts_shape(tensor, operand.shape):
            self.stale.add(tensor)

    def _visit(self, node: Node) -> None:
        if not node.inputs and node.outputs:
            first = node.outputs[0]
            if first.is_constant or first in self.known:  # A source node gives what it is fed.
                return
        op = self._dialect.try_bind(node)
        key = self._cache_key(node, op)
        if key and (repeated := self._cache.get(key)):
            for tensor, result in zip(node.outputs, repeated, strict=True):
                self._record(tensor, result)
            return
        operands = [tensor and self.operand(tensor) for tensor in node.inputs]
        complete = operands.count(None) == node.inputs.count(None)
        results: Operands = ()
        if node.subgraphs:
            with suppress(IndexError):  # It lacks operands, which a run reports.
                results = call_results(self, node, op, operands)
        if not results and op is not None and complete:
            before = self._unknown_count
            results = self._computed(node, op, operands)
            whole = len(results) == len(node.outputs) and before == self._unknown_count
            if key and whole and self._may_repeat(node, op, operands):
                self._cache[key] = results
        for slot, tensor in enumerate(node.outputs):
            if slot < len(results) and results[slot]:
                self._record(tensor, results[slot])
            elif any(map(self._is_resized, node.inputs)) and not _is_count(tensor):
                self.stale.add(tensor)
                self._record(tensor, None)
            elif self._looks_blank(op, tensor, node, operands):
                self._record(tensor, None)
            else:
                opaque = complete and (op is None or Trait.USES_CONTEXT in op.traits)
                self._record(tensor, self._stated(tensor, opaque))

    def _cache_key(self, node: Node, op: Op | None) -> Hashable:
        """Layers repeat, so a node that is like an earlier one gets the same results."""
        if op is None or node.subgraphs:
            return None
        try:
            key: list[Hashable] = [self._equal_ops.setdefault(op, len(self._equal_ops))]
        except TypeError:
            return None  # The op holds an array, and so has no hash.
        for slot, tensor in enumerate(node.inputs):
            if tensor is None or not tensor.is_constant:
                key.append(self.known.get(tensor, tensor) if tensor else None)
            elif slot in op.shape_inputs or _is_index(tensor):
                key.append(_content(tensor))
            else:
                key.append(tensor.shape)
        return *key, *[tensor.dtype for tensor in node.outputs]

    def _may_repeat(self, node: Node, op: Op, operands: Operands) -> bool:
        """Whether the results rest on nothing but what the cache's key holds."""
        if node in self._decoders and not _may_size(node.outputs[0]):
            return True  # A weight's values are not worked out.
        constants = (tensor for tensor in node.inputs if tensor and tensor.is_constant)
        return all(map(_is_index, constants)) or not self._has_value(op, operands)

    def _is_resized(self, tensor: Tensor | None) -> bool:
        """Whether the file was written for another size of it, as was all that follows."""
        if tensor not in self.stale or not tensor.shape:
            return False
        operand = self.known[tensor]
        return operand is None or math.prod(operand.shape) != tensor.size

    def _looks_blank(self, op: Op | None, tensor: Tensor, node: Node, operands: Operands) -> bool:
        """Whether a result may only look like a scalar: some converters store no dims for them."""
        pairs = zip(node.inputs, operands, strict=True)
        if tensor.shape or not any(t and (known is None or known.shape) for t, known in pairs):
            return False
        return not _is_count(tensor) if op is None else Trait.USES_CONTEXT not in op.traits

    def _stated(self, tensor: Tensor, follows_batch: bool) -> Operand | None:
        if not is_open(tensor):
            return stored_operand(tensor)
        if tensor.size is not None:  # What is stored for a dynamic batch stands for a batch of 1.
            holds = follows_batch and self._batch_of_one and only_batch_is_open(tensor)
            return stored_operand(tensor) if holds else None
        dims = [self._names.get(dim, dim) for dim in tensor.shape_signature or ()]
        shape = tuple(dim for dim in dims if isinstance(dim, int) and dim >= 0)
        return Operand(shape, tensor.dtype) if dims and len(shape) == len(dims) else None

    def _computed(self, node: Node, op: Op, operands: Operands) -> Operands:
        try:
            with self._dialect.blaming(node):
                shapes = self._shapes(op, operands)
        except (UnsupportedError, NotImplementedError, Undecided):
            return ()
        except (InspectorError, *MALFORMED) as error:
            self.rejected[node] = error
            return ()
        if not shapes:
            return ()
        pairs = zip(node.outputs, shapes, strict=False)
        results = [Operand(shape, tensor.dtype) for tensor, shape in pairs]
        if self._has_value(op, operands) and all(map(is_small, shapes)):
            for slot, value in enumerate(self._values(node, op, operands)[: len(results)]):
                if value is not None:
                    results[slot] = Operand(shapes[slot], results[slot].dtype, Value(value))
        return results

    def _has_value(self, op: Op, operands: Operands) -> bool:
        """Whether the op's results may be known before a run."""
        for operand in operands:
            if operand and not operand.value:
                return Trait.READS_ONLY_SHAPES in op.traits
        return True

    def _values(self, node: Node, op: Op, operands: Operands) -> Sequence[Array | None]:
        is_weight = node in self._decoders and not _may_size(node.outputs[0])
        if Trait.USES_CONTEXT not in op.traits and not is_weight:
            context = KernelContext(node, self._dialect.arithmetic or Arithmetic.LITERT)
            with suppress(*_NO_ANSWER, *MALFORMED), self._dialect.blaming(node):
                return result_values(op, context, operands)
        return ()

    def _shapes(self, op: Op, operands: Operands) -> list[Shape] | None:
        shapes = op.shapes(*operands)
        return shapes and [tuple(map(_plain, shape)) for shape in shapes]


def _plain(dim: Any) -> Any:
    return dim if isinstance(dim, Formula) else int(dim)


def _is_index(constant: Tensor) -> bool:
    """Whether it looks like a shape, some axes or an index, and so is no weight."""
    plain = constant.dtype.kind in "ib" and constant.quantization is None
    return plain and len(constant.shape) < 2 and sum(constant.shape) <= _MOST_AXES


def _content(constant: Tensor) -> Hashable:
    if is_small(constant.shape):
        with suppress(InspectorError):
            return constant.dtype, constant.shape, np.asarray(constant.data).tobytes()
    return constant


def _may_size(constant: Tensor) -> bool:
    """Shapes and indices are integers. A resize's scales are floats, one for each axis."""
    return constant.dtype.kind in "iub" or constant.shape in [(), (2,), (3,), (4,), (5,)]


def _is_count(tensor: Tensor) -> bool:
    """A plain integer with no dims is most likely a true scalar."""
    plain = tensor.quantization is None and tensor.dtype.kind in "iub"
    return plain and tensor.has_rank and not tensor.shape
