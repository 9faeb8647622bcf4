"""How two nodes' arguments differ, whatever their spelling."""

from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, fields, is_dataclass
from enum import Enum
from typing import Any

from inspector.analysis.diffing.keys import fields_of, frozen
from inspector.analysis.diffing.labels import DiffSide
from inspector.display.text import format_value
from inspector.ir import Node, Tensor
from inspector.ir.editing import edited
from inspector.ops.base.activation import Activation

Changed = tuple[str, str, str]
"""An argument's name, and its value before and after."""

_UNSET = "not set"
_OF_THE_FORMAT = {
    *("window", "size", "order", "channels_first", "slots", "keeps_dims", "transposes_right"),
    *("asymmetric_inputs", "int32_sums", "shifts_powers_of_two", "rounds_each_step"),
    *("zero_copies", "none_means_all", "end_is_length", "axis_first", "by_side"),
    *("directions", "time_major", "joined", "lengths", "keeps_state", "state_outputs"),
    *("scales_on_tensors", "sorted_ids"),
}
"""Ops' fields that give a format's layout or rounding, or that the summary's entries cover."""


def changed_arguments(a: DiffSide, old: Node, b: DiffSide, new: Node) -> Iterator[Changed]:
    if a.reshapes(old) and b.reshapes(new):
        # The results' shapes tell the rest.
        before, after = ({"order of axes": _long_axes(node.input(0))} for node in (old, new))
        if all((*before.values(), *after.values())):
            yield from _changed(before, after)
    elif a.translates:
        before, after = _in_common_words(a, old), _in_common_words(b, new)
        # An argument that one op lacks is held to its default in the other.
        defaults = _field_defaults(a, old) | _field_defaults(b, new)
        names = [n for n in before | after if n in defaults or (n in before and n in after)]
        yield from _changed(
            *({n: side.get(n, defaults.get(n)) for n in names} for side in (before, after))
        )
    else:
        yield from _in_own_words(a, old, b, new)


def _changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> Iterator[Changed]:
    for name in {**before, **after}:
        if frozen(before.get(name)) != frozen(after.get(name)):
            yield name, _shown(before.get(name, _UNSET)), _shown(after.get(name, _UNSET))


def _shown(value: Any) -> str:
    named = isinstance(value, Enum) or callable(getattr(value, "apply", None))
    return str(getattr(value, "name", value)) if named else format_value(value)


def _in_own_words(a: DiffSide, old: Node, b: DiffSide, new: Node) -> Iterator[Changed]:
    stated = a.arguments(old), b.arguments(new)
    before, after = {**a.defaults(old), **stated[0]}, {**b.defaults(new), **stated[1]}
    found = [
        change
        for change in _changed(before, after)
        if any(change[0] in side for side in stated) or change[0] in before.keys() & after.keys()
    ]
    if old.version != new.version and not a.conventions.has_opsets:
        yield "version", str(old.version), str(new.version)
    redefined = a.conventions.has_opsets and old.version != new.version
    if redefined and (version := a.conventions.definition_version(old)):
        redefined = version != a.conventions.definition_version(new)
    if not (found or redefined):
        return
    ops = a.dialect.try_bind(old), b.dialect.try_bind(new)
    if ops[0] is None or frozen(ops[0]) != frozen(ops[1]):
        yield from found
        if redefined:
            yield "opset", str(old.version), str(new.version)
        return
    # An attribute that binding reads, and that gives the same op as none at all, is the default.
    read = _read_by_binding(a, old) | _read_by_binding(b, new)
    both = stated[0].keys() & stated[1].keys()
    yield from (change for change in found if change[0] in both or change[0] not in read)


class _Watched(Mapping[str, Any]):
    def __init__(self, attributes: Mapping[str, Any]) -> None:
        self._attributes = attributes
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return self._attributes[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._attributes)

    def __len__(self) -> int:
        return len(self._attributes)


def _read_by_binding(side: DiffSide, node: Node) -> set[str]:
    watched = _Watched(node.attributes)
    side.dialect.bind(edited(node, attributes=watched))
    return watched.read


def _field_defaults(side: DiffSide, node: Node) -> dict[str, Any]:
    op = side.dialect.try_bind(node)
    own: tuple[Field[Any], ...] = fields(op) if is_dataclass(op) else ()
    defaults = {each.name: each.default for each in own if each.default is not MISSING}
    return defaults | {"activation": Activation.NONE}


def _in_common_words(side: DiffSide, node: Node) -> dict[str, Any]:
    op = side.dialect.try_bind(node)
    own = {name: value for name, value in fields_of(op).items() if name not in _OF_THE_FORMAT}
    if node in side.fused:
        own["activation"] = side.fused[node]
    if "transposes_right" in fields_of(op) and not side.weight(node, 1):
        own["transposes_right"] = fields_of(op)["transposes_right"]  # Weights are turned instead.
    first = node.input(0)
    if isinstance(axis := own.get("axis"), int) and first and first.shape:
        axis %= len(first.shape)
        own["axis"] = first.layout.axes[axis : axis + 1] or axis
    if op and "window" in fields_of(op) and "counts_padding" in own:
        padded = any(value.strip("0, ") for k, value in op.arguments(node).items() if "pads" in k)
        own["counts_padding"] &= padded
    return own | dict(side.arguments(node))


def _long_axes(tensor: Tensor | None) -> str:
    """The order in which a sample's elements lie. Empty if it is not known or does not matter."""
    pairs = zip(tensor.layout.axes, tensor.shape, strict=False) if tensor else ()
    return "".join(axis for axis, dim in pairs if axis != "N" and dim != 1)
