"""A graph as the matchers see it: without its plumbing, and with each op's arguments tried out.

An op's kind does not tell its axes, its constants or its fused activation, and each format keeps
those in its own way. So they are read off what the op does to a small sample.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from inspector.analysis.patterns.plumbing import NO_ANSWER, Plumbing, is_float
from inspector.analysis.patterns.qlinear import QLinearNodes, RealForm, starts_at_zero
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Array, Node, Tensor
from inspector.ops.base.context import as_tuple
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Operand

ARITHMETIC = {Kind.ADD, Kind.SUBTRACT, Kind.MULTIPLY, Kind.DIVIDE, "negative"}
POWERS = {Kind.POWER, "square", "square root", "inverse square root", "reciprocal"}

by_index = attrgetter("index")

_SAMPLE = np.array([0.0, 1.0, -1e3, 1e3])
_BASES = np.array([2.0, 1e3])
_LEFT, _RIGHT = np.array([[-70.0, 90.0]]), np.array([[2.0], [4.0]])
_EXPECTED = {
    Kind.ADD: _LEFT + _RIGHT,
    Kind.SUBTRACT: _LEFT - _RIGHT,
    Kind.MULTIPLY: _LEFT * _RIGHT,
    Kind.DIVIDE: _LEFT / _RIGHT,
    "squared difference": (_LEFT - _RIGHT) ** 2,
}


@dataclass
class Candidate:
    """A pattern whose formula holds. It is still to be seen whether it keeps to itself."""

    kind: PatternKind
    nodes: list[Node]
    inputs: dict[str, Tensor]
    output: Tensor
    arguments: dict[str, Any] = field(default_factory=dict)
    weights: dict[str, Tensor] = field(default_factory=dict)
    exposed: Mapping[str, Tensor] = field(default_factory=dict)
    """Inner tensors that may be used elsewhere too."""


class Dataflow:
    def __init__(self, plumbing: Plumbing) -> None:
        self.plumbing, self.graph, self._qlinear = plumbing, plumbing.graph, QLinearNodes(plumbing)
        self.kinds = plumbing.kinds | dict.fromkeys(self._qlinear.opaque, "")
        self.outputs, self.constants = set(self.graph.outputs), plumbing.constant_tensors
        self._origins: dict[Tensor, Tensor] = {}
        self._copies: dict[Tensor, list[Tensor]] = {}
        self._skipped = plumbing.constants | plumbing.sizes
        self._is_plain: dict[int, bool] = {}
        for node in sorted(plumbing.conversions | self._qlinear.conversions, key=by_index):
            if (x := node.inputs[0]) and not self._rectifies(node, x):
                origin = self._origins[node.outputs[0]] = self.origin(x)
                self._copies.setdefault(origin, []).append(node.outputs[0])
                self._skipped.add(node)
        self._exposed = set(map(self.origin, self.outputs))

    def _rectifies(self, node: Node, x: Tensor) -> bool:
        """Quantizers drop a ReLU after a product, and let a range that starts at 0 do its work."""
        if self.kinds[node] != Kind.QUANTIZE or self.kind_of(x) != Kind.MATRIX_PRODUCT:
            return False
        dtype, zero_point = node.outputs[0].dtype, node.input(2)
        value = self.plumbing.value(zero_point) if zero_point else 0
        return dtype.kind in "iu" and bool(np.all(value == np.iinfo(dtype).min))

    def of_kind(self, *kinds: str) -> list[Node]:
        return [
            n for n in self.plumbing.of_kind(*kinds) if self.kinds[n] and n not in self._skipped
        ]

    def form(self, node: Node) -> RealForm:
        """Its op and operands, without any scales and zero points."""
        return self._qlinear.forms.get(node) or RealForm(self.plumbing.ops[node], node.inputs)

    def is_clamped(self, node: Node) -> bool:
        return node in self._qlinear.rectified or bool(self.plumbing.ops[node].fused_clamp())

    def origin(self, tensor: Tensor) -> Tensor:
        """The tensor that this one is a converted copy of, or else itself."""
        return self._origins.get(tensor, tensor)

    def producer(self, tensor: Tensor) -> Node | None:
        return self.graph.producer(self.origin(tensor))

    def kind_of(self, tensor: Tensor) -> str:
        return self.kinds[self.producer(tensor)]

    def users(self, tensor: Tensor) -> Sequence[Node]:
        """The nodes that read its values, through any conversions."""
        origin = self.origin(tensor)
        users: Iterable[Node] = self.graph.consumers(origin)
        if copies := self._copies.get(origin):
            users = sorted(set(users).union(*map(self.graph.consumers, copies)), key=by_index)
        # A node without results only asserts something.
        return [user for user in users if user.outputs and user not in self._skipped]

    def only_user(self, tensor: Tensor) -> Node | None:
        users = self.users(tensor)
        return users[0] if len(users) == 1 and self.origin(tensor) not in self._exposed else None

    def varying(self, node: Node) -> list[Tensor]:
        """The origins of the operands that are no settings."""
        return [self.origin(t) for t in node.inputs if t and t not in self.plumbing.settings]

    def as_read(self, tensor: Tensor, nodes: Iterable[Node]) -> Tensor:
        """The copy of a tensor that the first of `nodes` to use it reads."""
        reads = (t for node in nodes for t in node.inputs if t and self.origin(t) is tensor)
        return next(reads, tensor)

    def attempt(self, node: Node, given: Mapping[Tensor, Array]) -> tuple[Array, ...] | None:
        """The node's results on plain numbers. Operands that are not given must be settings."""
        op, inputs = self.form(node)
        operands: list[Array | None] = []
        for tensor in inputs:
            value = tensor and given.get(self.origin(tensor))
            if tensor and value is None:
                value = self.plumbing.value(tensor)
                if value is None or value.dtype == object:
                    return None
                if tensor.quantization or is_float(tensor):
                    value = tensor.real(value).astype(float)
            operands.append(value)
        try:
            with self.plumbing.blaming(node):
                results = as_tuple(op.forward(*operands))
        except NO_ANSWER:
            return None
        return (np.maximum(results[0], 0),) if node in self._qlinear.rectified else results

    def elementwise(self, node: Node, given: Mapping[Tensor, Array]) -> Array | None:
        """As `attempt` on vectors, for a node whose settings are single numbers."""
        result = node.outputs[0]
        if not (is_float(result) or result.quantization):
            return None
        for tensor in filter(None, self.form(node).inputs):
            if self.origin(tensor) not in given and tensor.size != 1:
                return None
        results = self.attempt(node, given)
        return results[0].ravel() if results else None

    def _on_one_operand(self, node: Node, sample: Array) -> list[float] | None:
        varying = set(self.varying(node))
        found = (
            self.elementwise(node, dict.fromkeys(varying, sample)) if len(varying) == 1 else None
        )
        return None if found is None else found.tolist()

    def affine(self, node: Node | None, is_signed: bool = True) -> tuple[float, float] | None:
        """The factor and the offset, if the node gives factor × x + offset of one tensor x."""
        if not node or self.kinds[node] not in ARITHMETIC or len(self.varying(node)) != 1:
            return None
        sample = _SAMPLE if is_signed else abs(_SAMPLE)
        if found := self._on_one_operand(node, sample):
            offset, factor = found[0], found[1] - found[0]
            pairs = zip(found, sample.tolist(), strict=True)
            if all(math.isclose(y, factor * x + offset, rel_tol=1e-9) for y, x in pairs):
                return factor, offset
        return None

    def factor(self, node: Node | None) -> float | None:
        """Given if all that the node does is to multiply by a number."""
        found = self.affine(node)
        return found[0] if found and found[1] == 0 else None

    def exponent(self, node: Node | None) -> float | None:
        """Given if all that the node does is to raise one tensor to a power."""
        if not node or self.kinds[node] not in {*POWERS, Kind.MULTIPLY, Kind.DIVIDE}:
            return None
        found = self._on_one_operand(node, _BASES)
        if not found or not all(0 < each < math.inf for each in found):
            return None
        first, second = map(math.log, found, _BASES.tolist())
        return round(first, 9) if abs(first - second) < 1e-9 else None

    def binary(self, node: Node | None, kind: str) -> tuple[Tensor, Tensor] | None:
        """The origins of both operands, if the node is that arithmetic and nothing more."""
        if not node or self.kinds[node] != kind:
            return None
        op, inputs = self.form(node)
        if len(inputs) != 2 or not (a := inputs[0]) or not (b := inputs[1]):
            return None
        if node in self._qlinear.rectified and not (starts_at_zero(a) and starts_at_zero(b)):
            return None
        if id(op) not in self._is_plain:
            try:
                self._is_plain[id(op)] = np.array_equal(op.forward(_LEFT, _RIGHT), _EXPECTED[kind])
            except NO_ANSWER:
                self._is_plain[id(op)] = False
        return (self.origin(a), self.origin(b)) if self._is_plain[id(op)] else None

    def other(self, node: Node | None, kind: str, operand: Tensor) -> Tensor | None:
        """What the node adds to `operand`, or multiplies it by."""
        pair, operand = self.binary(node, kind), self.origin(operand)
        return pair[pair[0] is operand] if pair and operand in pair else None

    def _shape_after(self, node: Node) -> tuple[int, ...] | None:
        """The shape that the node would give if axis i of its first operand had the size i + 2."""
        x = node.input(0)
        if x is None or not x.shape:
            return None
        first = Operand(tuple(range(2, 2 + len(x.shape))), x.dtype, None)
        rest = [t and self.plumbing.operand(t) for t in node.inputs[1:]]
        try:
            with self.plumbing.blaming(node):
                shapes = self.plumbing.ops[node].shapes(first, *rest)
        except NO_ANSWER:
            return None
        return shapes[0] if shapes else None

    def reduced_axes(self, node: Node) -> tuple[int, ...] | None:
        x, left = node.input(0), self._shape_after(node)
        if x is None or left is None:
            return None
        return tuple(axis for axis in range(len(x.shape)) if axis + 2 not in left)

    def axis_order(self, transpose: Node) -> tuple[int, ...] | None:
        moved = self._shape_after(transpose)
        return moved and tuple(size - 2 for size in moved)


def shortest(number: float) -> float:
    """The fewest digits that give the same float32: 1e-05, not 9.99999974e-06."""
    return float(str(np.float32(number)))
