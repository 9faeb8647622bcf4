"""The nodes that are no part of a model's mathematics: constants, sizes and conversions."""

import math
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from inspector.binding import dialect_of
from inspector.binding.shape_values import is_small, result_values
from inspector.errors import MALFORMED, InspectorError
from inspector.ir import Array, Graph, Model, Node, Tensor
from inspector.ir.formula import Undecided, named
from inspector.ir.model import once_per_model
from inspector.ops.base.context import Arithmetic, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op, Operand

NO_ANSWER = (InspectorError, NotImplementedError, Undecided, *MALFORMED)
"""What an op raises when it is tried on operands that do not suit it."""

_MOST_SIZES = 64
_LONGEST_DERIVATION = 32


def dims_of(tensor: Tensor) -> tuple[Any, ...]:
    """Numbers, and formulas that are equal only where the dims are known to be."""
    if tensor.size is not None:
        return tensor.shape
    stated = zip(tensor.shape, tensor.shape_signature or tensor.shape, strict=True)
    return tuple(
        size if size >= 0 else _product(dim if dim != -1 else f"{tensor.key}[{axis}]")
        for axis, (size, dim) in enumerate(stated)
    )


@lru_cache(maxsize=1024)
def _product(text: Any) -> Any:
    factors = str(text).split(" * ")
    if any(" " in factor for factor in factors):
        return named(text)
    return math.prod(int(each) if each.isdigit() else named(each) for each in factors)


def is_float(tensor: Tensor) -> bool:
    return "float" in tensor.type_name


def _is_few(tensor: Tensor) -> bool:
    return (size := tensor.size) is not None and size <= _MOST_SIZES


class Plumbing:
    def __init__(self, model: Model, graph: Graph) -> None:
        dialect = dialect_of(model)
        self.graph, self._arithmetic = graph, dialect.arithmetic or Arithmetic.LITERT
        self.blaming, self._inputs = dialect.blaming, set(graph.inputs)
        self.ops: dict[Node, Op] = {}
        self.kinds: dict[Node | None, str] = {None: ""}
        """Empty for a node that cannot be bound."""
        self.constants: set[Node] = set()
        """The nodes whose results do not depend on the inputs at all."""
        self.sizes: set[Node] = set()
        """Shape arithmetic: the nodes that work out a few numbers from shapes alone."""
        self.conversions: set[Node] = set()
        """The nodes that pass on their first operand's real numbers, though perhaps rounded."""
        self.constant_tensors: set[Tensor | None] = {t for t in graph.tensors if t.is_constant}
        """With the results of `constants`, and None for an omitted operand."""
        self.constant_tensors.add(None)
        self.settings = set(self.constant_tensors)
        """The tensors that are known once the inputs' shapes are."""
        self._by_kind: defaultdict[str, list[Node]] = defaultdict(list)
        self._values: dict[Tensor, Array | None] = {}
        for node in graph.nodes:
            op = dialect.try_bind(node) if node.outputs else None
            self.kinds[node] = kind = op.kind if op else ""
            if op:
                self.ops[node] = op
                self._by_kind[kind].append(node)
                self._classify(node, op)
        self.conversions.update(filter(self._converts, self.of_kind(*_CONVERTING)))

    def of_kind(self, *kinds: str) -> list[Node]:
        return [node for kind in kinds for node in self._by_kind[kind]]

    def _classify(self, node: Node, op: Op) -> None:
        if self.constant_tensors.issuperset(node.inputs):
            # A source node passes on what it is fed.
            fits, sort = node.outputs[0] not in self._inputs, self.constants
        elif self.settings.issuperset(node.inputs):
            fits, sort = all(map(_is_few, node.outputs)), self.sizes
        else:
            fits = len(node.outputs[0].shape) <= 1 and Trait.READS_ONLY_SHAPES in op.traits
            sort = self.sizes
        if fits and not node.subgraphs and Trait.USES_CONTEXT not in op.traits:
            sort.add(node)
            self.settings.update(node.outputs)
            if sort is self.constants:
                self.constant_tensors.update(node.outputs)

    def _converts(self, node: Node) -> bool:
        kind, x = self.kinds[node], node.input(0)
        if x is None or x in self.settings:
            return False
        result = node.outputs[0]
        if kind == Kind.CAST:
            return x.dtype == result.dtype or (is_float(x) and is_float(result))
        if kind == Kind.DEQUANTIZE:
            return self._undoes(node, self.graph.producer(x)) if node.input(1) else True
        if kind == Kind.QUANTIZE:
            users = self.graph.consumers(result)
            return not node.input(1) or (bool(users) and all(self._undoes(u, node) for u in users))
        if kind == Kind.IDENTITY:
            return len(node.inputs) == len(node.outputs) == 1
        return Trait.KEEPS_ORDER in self.ops[node].traits and node.input(2) is None

    def _undoes(self, dequantize: Node, quantize: Node | None) -> bool:
        if not quantize or (self.kinds[quantize], self.kinds[dequantize]) != _PAIR:
            return False
        pairs = [(quantize.input(slot), dequantize.input(slot)) for slot in (1, 2)]
        return all(a is b or (a and b and self._equal(a, b)) for a, b in pairs)

    def _equal(self, a: Tensor, b: Tensor) -> bool:
        first, second = self.value(a), self.value(b)
        return first is not None and second is not None and np.array_equal(first, second)

    def value(self, tensor: Tensor, depth: int = 0) -> Array | None:
        """The stored elements of a small setting. Those of a shape may be formulas."""
        if tensor not in self._values:
            self._values[tensor] = None
            if tensor in self.settings and tensor.size is not None and is_small(tensor.shape):
                with suppress(*NO_ANSWER):
                    self._evaluate(tensor, depth)
        return self._values[tensor]

    def _evaluate(self, tensor: Tensor, depth: int) -> None:
        node = self.graph.producer(tensor)
        if tensor.is_constant:
            self._values[tensor] = tensor.data
        elif node and depth < _LONGEST_DERIVATION:
            op = self.ops[node]
            operands = [t and self.operand(t, depth + 1) for t in node.inputs]
            if Trait.READS_ONLY_SHAPES in op.traits:
                known = all(t.has_rank for t in node.inputs if t)
            else:
                known = all(each.value for each in operands if each)
            if known:
                with self.blaming(node):
                    results = result_values(op, KernelContext(node, self._arithmetic), operands)
                self._values.update(zip(node.outputs, results, strict=False))

    def operand(self, tensor: Tensor, depth: int = 0) -> Operand:
        value = self.value(tensor, depth)
        return Operand(dims_of(tensor), tensor.dtype, None if value is None else value.view)


_PAIR = Kind.QUANTIZE, Kind.DEQUANTIZE
_CONVERTING = {*_PAIR, Kind.CAST, Kind.IDENTITY, "dropout"}


@once_per_model
def plumbing_of(model: Model, graph: int) -> Plumbing:
    return Plumbing(model, model.graphs[graph])
