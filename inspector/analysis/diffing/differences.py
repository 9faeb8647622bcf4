"""How two nodes, or two tensors, differ."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.arrangement import Arrangement, by_layout
from inspector.analysis.comparing.measures import Error
from inspector.analysis.diffing.arguments import changed_arguments
from inspector.analysis.diffing.labels import DiffSide
from inspector.display.text import format_value
from inspector.errors import InspectorError
from inspector.ir import Array, Node, Tensor

_CHUNK = 1 << 18
_NOISE = 5e-7
"""A few steps of float32, as a share of a value. Two exports of one model differ by that much."""
_NOISE_NEAR_ZERO = 1e-4
"""Values may also differ by `_NOISE` itself, but by no more than this share of the largest."""
NOISE = "noise"


class Difference(NamedTuple):
    aspect: str
    """`argument`, `weights`, `quantization`, `type`, `shape`, `connection` or `noise`."""
    what: str
    """The argument's name, or the operand's role."""
    before: str
    after: str
    changed_values: int | None = None
    max_change: float | None = None
    relative_change: float | None = None
    """The norm of the change over that of the old values. All three are in real numbers."""

    def __str__(self) -> str:
        if self.changed_values is None:
            aspect = "" if self.aspect in ("argument", "weights") else f" {self.aspect}"
            return f"{self.what}{aspect}: {self.before} → {self.after}"
        size = "" if self.max_change is None else f", by up to {self.max_change:.3g}"
        norm = "" if self.relative_change is None else f" ({self.relative_change:.2%} in norm)"
        return f"{self.what}: {self.changed_values:,} of {self.after} values differ{size}{norm}"


class NodeComparer:
    def __init__(self, a: DiffSide, b: DiffSide) -> None:
        self._a, self._b = self.sides = a, b
        self._measured: dict[tuple[Tensor, Tensor], Difference | None] = {}

    def of_nodes(self, old: Node, new: Node) -> Iterator[Difference]:
        """Everything but the connections and the results' shapes."""
        for changed in changed_arguments(self._a, old, self._b, new):
            yield Difference("argument", *changed)
        reshapes = self._a.reshapes(old) and self._b.reshapes(new)
        count = 1 if reshapes else max(len(old.inputs), len(new.inputs))
        for slot, role in enumerate(self._b.dialect.operator(new).role_names(count)):
            left, right = self._a.weight(old, slot), self._b.weight(new, slot)
            if left and right:
                yield from self.of_weights(role, left, right, self._turned(old, new, slot))
            elif left or right:
                yield Difference("weights", role, _operand(old, slot), _operand(new, slot))
        if len(old.outputs) != len(new.outputs):
            yield Difference("shape", "outputs", str(len(old.outputs)), str(len(new.outputs)))
        for slot, pair in enumerate(zip(old.outputs, new.outputs, strict=False)):
            yield from self.of_encodings(result_role(new, slot), *pair)
        for slot, pair in enumerate(zip(old.intermediates, new.intermediates, strict=False)):
            yield from self.of_encodings(f"intermediate[{slot}]", *pair)

    def _turned(self, old: Node, new: Node, slot: int) -> Arrangement | None:
        """Formats differ in whether a matrix of weights has a row or a column for each output."""
        axes = set()
        for side, node in ((self._a, old), (self._b, new)):
            op, weights = side.dialect.try_bind(node), node.inputs[slot]
            linear = op.linear_operands() if op and side.translates else None
            if linear and slot == linear.weights and weights and len(weights.shape) == 2:
                axes.add(linear.channel_axis(2) % 2)
        return Arrangement((1, 0)) if len(axes) == 2 else None

    def of_state(self, role: str, old: Tensor, new: Tensor) -> Iterator[Difference]:
        """A graph's end or a variable: its dims and encoding, and any values that are stored."""
        if old.is_variable != new.is_variable or (old.storage is None) != (new.storage is None):
            yield Difference("weights", role, _described(old), _described(new))
        else:
            yield from self.of_weights(role, old, new)

    def of_encodings(self, role: str, old: Tensor, new: Tensor) -> Iterator[Difference]:
        if old.type_name != new.type_name:
            yield Difference("type", role, old.type_name, new.type_name)
        quantized = old.quantization or new.quantization
        if quantized and self._a.encoding(old) != self._b.encoding(new):
            before, after = (str(tensor.quantization or "none") for tensor in (old, new))
            if _scales_differ_by_noise(old, new):
                yield Difference(NOISE, f"{role} scale", before, after)
            elif before != after or old.type_name == new.type_name:
                after += ", with other values" if before == after else ""
                yield Difference("quantization", role, before, after)

    def of_weights(
        self, role: str, old: Tensor, new: Tensor, arrangement: Arrangement | None = None
    ) -> Iterator[Difference]:
        yield from self.of_encodings(role, old, new)
        arrangement = arrangement or by_layout(old, new) or Arrangement()
        if not same_dims(old, new, arrangement):
            yield Difference("shape", role, old.dims, new.dims)
        elif old.storage and (arrangement.order or self._a.content(old) != self._b.content(new)):
            if (old, new) not in self._measured:
                self._measured[old, new] = _of_values(old, new, arrangement)
            if difference := self._measured[old, new]:
                yield difference._replace(what=role)


def result_role(node: Node, slot: int) -> str:
    return "output" if len(node.outputs) == 1 else f"output[{slot}]"


def same_dims(old: Tensor, new: Tensor, arrangement: Arrangement | None = None) -> bool:
    """Whether the dims are equal, once in the same layout. A dynamic dim's name does not count."""
    left, right = (
        [-1 if isinstance(dim, str) else dim for dim in tensor.shape_signature or tensor.shape]
        for tensor in (old, new)
    )
    order = (arrangement or by_layout(old, new) or Arrangement()).order
    return old.has_rank == new.has_rank and right == ([left[at] for at in order] if order else left)


def _operand(node: Node, slot: int) -> str:
    tensor = node.input(slot)
    return "omitted" if tensor is None else _described(tensor)


def _described(tensor: Tensor) -> str:
    if tensor.is_variable:
        return f"state {tensor.dims}{' with initial values' * (tensor.storage is not None)}"
    return f"{'constant' if tensor.is_constant else 'computed'} {tensor.dims}"


def _scales_differ_by_noise(old: Tensor, new: Tensor) -> bool:
    left, right = old.quantization, new.quantization
    if not (left and right) or old.type_name != new.type_name:
        return False
    try:
        return (
            (left.axes, left.block_shape) == (right.axes, right.block_shape)
            and left.scales.shape == right.scales.shape
            and np.array_equal(left.zero_points, right.zero_points)
            and np.allclose(left.scales, right.scales, _NOISE, 0)
        )
    except InspectorError:
        return False


def _is_noise(before: Array, after: Array) -> bool:
    largest = max(abs(part[np.isfinite(part)]).max(initial=0) for part in _chunks(before))
    floor = min(_NOISE, _NOISE_NEAR_ZERO * float(largest))
    parts = zip(_chunks(before), _chunks(after), strict=True)
    return all(np.allclose(right, left, _NOISE, floor, equal_nan=True) for left, right in parts)


def _of_values(old: Tensor, new: Tensor, arrangement: Arrangement) -> Difference | None:
    try:
        # Not `.data`, which would keep the values for as long as the model lives.
        before, after = (t.real(t.storage.peek()) for t in (old, new) if t.storage)
    except InspectorError as error:
        return Difference("weights", "", "", f"not compared: {error}")
    before = arrangement.apply(before, after.shape)
    size = f"{after.size:,}"
    if before.dtype == object or after.dtype == object:
        return Difference("weights", "", size, size, int((before != after).sum()))
    total, changed = Error(), 0
    for left, right in zip(_chunks(before), _chunks(after), strict=True):
        total.add(left, right)
        changed += int(((left != right) & ((left == left) | (right == right))).sum())
    if not changed:
        return None
    if after.size <= 8 and before.dtype.kind == after.dtype.kind == "i":
        return Difference("argument", "", format_value(before), format_value(after))
    relative = (total.noise / total.signal) ** 0.5 if total.signal else None
    # No value is larger than the norm, so most real changes need no second pass.
    is_small = total.largest <= _NOISE * (1 + total.signal**0.5)
    noise = is_small and old.dtype.kind == new.dtype.kind == "f" and _is_noise(before, after)
    return Difference(
        NOISE if noise else "weights", "", size, size, changed, total.largest, relative
    )


def _chunks(array: Array) -> Iterator[Array]:
    row = array.reshape(-1)
    return (row[start : start + _CHUNK] for start in range(0, row.size, _CHUNK))
