"""How two nodes, or two tensors, differ."""

from collections.abc import Iterator
from typing import NamedTuple

from inspector.analysis.comparing.arrangement import Arrangement, by_layout
from inspector.analysis.comparing.measures import Error
from inspector.analysis.diffing.labels import Describer, frozen
from inspector.display.text import format_value
from inspector.errors import InspectorError
from inspector.ir import Array, Node, Tensor

_CHUNK = 1 << 18


class Difference(NamedTuple):
    aspect: str
    """`argument`, `weights`, `quantization`, `type`, `shape` or `connection`."""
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


class Examiner:
    def __init__(self, a: Describer, b: Describer) -> None:
        self._a, self._b = a, b
        self._measured: dict[tuple[Tensor, Tensor], Difference | None] = {}

    def of_nodes(self, old: Node, new: Node) -> Iterator[Difference]:
        """Everything but the connections and the results' shapes."""
        before, after = self._a.arguments(old), self._b.arguments(new)
        for name in {**before, **after}:
            shared = name in before and name in after
            if frozen(before.get(name)) != frozen(after.get(name)) and (
                shared or not self._a.across_formats
            ):
                was, now = (format_value(side.get(name, "not set")) for side in (before, after))
                yield Difference("argument", name, was, now)
        count = max(len(old.inputs), len(new.inputs))
        for slot, role in enumerate(self._b.dialect.operator(new).role_names(count)):
            left, right = self._a.weight(old, slot), self._b.weight(new, slot)
            if left and right:
                yield from self._of_weights(role, left, right)
            elif left or right:
                yield Difference("weights", role, _operand(old, slot), _operand(new, slot))
        if len(old.outputs) != len(new.outputs):
            yield Difference("shape", "outputs", str(len(old.outputs)), str(len(new.outputs)))
        for slot, couple in enumerate(zip(old.outputs, new.outputs, strict=False)):
            yield from self.of_encodings(result_role(new, slot), *couple)
        for slot, couple in enumerate(zip(old.intermediates, new.intermediates, strict=False)):
            yield from self.of_encodings(f"intermediate[{slot}]", *couple)

    def of_encodings(self, role: str, old: Tensor, new: Tensor) -> Iterator[Difference]:
        if old.type_name != new.type_name:
            yield Difference("type", role, old.type_name, new.type_name)
        quantized = old.quantization or new.quantization
        if quantized and self._a.encoding(old) != self._b.encoding(new):
            before, after = (str(tensor.quantization or "none") for tensor in (old, new))
            if before != after or old.type_name == new.type_name:
                after += ", with other values" if before == after else ""
                yield Difference("quantization", role, before, after)

    def _of_weights(self, role: str, old: Tensor, new: Tensor) -> Iterator[Difference]:
        yield from self.of_encodings(role, old, new)
        if not same_dims(old, new):
            yield Difference("shape", role, old.dims, new.dims)
        elif self._a.content(old) != self._b.content(new):
            if (old, new) not in self._measured:
                self._measured[old, new] = _of_values(old, new)
            if difference := self._measured[old, new]:
                yield difference._replace(what=role)


def result_role(node: Node, slot: int) -> str:
    return "output" if len(node.outputs) == 1 else f"output[{slot}]"


def same_dims(old: Tensor, new: Tensor) -> bool:
    """Whether the dims are equal, once in the same layout."""
    left, right = (tensor.shape_signature or tensor.shape for tensor in (old, new))
    order = (by_layout(old, new) or Arrangement()).order
    return right == (tuple(left[axis] for axis in order) if order else left)


def _operand(node: Node, slot: int) -> str:
    tensor = node.input(slot)
    if tensor is None:
        return "omitted"
    return f"{'constant' if tensor.is_constant else 'computed'} {tensor.dims}"


def _of_values(old: Tensor, new: Tensor) -> Difference | None:
    try:
        # Not `.data`, which would keep the values for as long as the model lives.
        before, after = (t.real(t.storage.peek()) for t in (old, new) if t.storage)
    except InspectorError as error:
        return Difference("weights", "", "", f"not compared: {error}")
    before = (by_layout(old, new) or Arrangement()).apply(before, after.shape)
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
    return Difference("weights", "", size, size, changed, total.largest, relative)


def _chunks(array: Array) -> Iterator[Array]:
    row = array.reshape(-1)
    return (row[start : start + _CHUNK] for start in range(0, row.size, _CHUNK))
