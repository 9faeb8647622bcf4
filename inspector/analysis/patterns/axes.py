"""Follows what each axis stands for through reshapes and transposes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from inspector.analysis.patterns.dataflow import Dataflow
from inspector.analysis.patterns.plumbing import dims_of
from inspector.ir import Node, Tensor
from inspector.ir.formula import names_in
from inspector.ops.base.kinds import Kind

MOVES = Kind.RESHAPE, Kind.TRANSPOSE
_LONGEST_CHAIN = 12


class AxisPart(NamedTuple):
    """An axis as it was at the start, or a part that a reshape has split off one."""

    role: str
    size: Any
    place: tuple[int, ...] = ()
    """Sorts the parts of one axis from the slowest to the fastest."""


AxisParts = list[list[AxisPart]]
"""The parts of each axis. Those of size 1 are left out."""


def layout_of(tensor: Tensor, roles: Sequence[str]) -> AxisParts:
    pairs = enumerate(zip(roles, dims_of(tensor), strict=True))
    return [[AxisPart(role, size, (axis,))] if size != 1 else [] for axis, (role, size) in pairs]


def moved(flow: Dataflow, node: Node, layout: AxisParts) -> AxisParts | None:
    """The layout after a reshape or a transpose; None if it cannot be told."""
    if flow.kinds[node] == Kind.TRANSPOSE:
        order = flow.axis_order(node)
        return [layout[axis] for axis in order] if order and len(order) == len(layout) else None
    pending = [factor for axis in reversed(layout) for factor in reversed(axis)]
    result: AxisParts = []
    for left in dims_of(node.outputs[0]):
        result.append([])
        while left != 1:
            if not pending:
                return None
            role, size, place = factor = pending.pop()
            if (rest := quotient(left, size)) is not None:
                result[-1].append(factor)
                left = rest
            elif (rest := quotient(size, left)) is not None:
                result[-1].append(AxisPart(role, left, (*place, 0)))
                pending.append(AxisPart(role, rest, (*place, 1)))
                left = 1
            else:
                return None
    return None if pending else result


def quotient(whole: Any, part: Any) -> Any:
    """None unless `part` is known to divide `whole`."""
    if part == 0 or whole == 0 or not names_in([part]) <= names_in([whole]):
        return None
    found = whole // part
    return found if found * part == whole else None


def holds_just(layout: AxisParts, axis: int, role: str) -> bool:
    """Whether an axis is the one that had this role at the start, whole and in order."""
    own = [factor for each in layout for factor in each if factor.role == role]
    return layout[axis] == sorted(own, key=lambda factor: factor.place)


def moves_before(flow: Dataflow, tensor: Tensor) -> tuple[list[Node], Tensor]:
    """The reshapes and transposes that lead to a tensor and nowhere else, and their source."""
    nodes: list[Node] = []
    while flow.kind_of(tensor) in MOVES and flow.only_user(tensor) and len(nodes) < _LONGEST_CHAIN:
        node = flow.producer(tensor)
        if not node or len(flow.varying(node)) != 1:
            break
        nodes.append(node)
        tensor = flow.varying(node)[0]
    return nodes, flow.origin(tensor)


def moves_after(flow: Dataflow, tensor: Tensor) -> list[Node]:
    nodes: list[Node] = []
    while (user := flow.only_user(tensor)) and flow.kinds[user] in MOVES:
        if flow.varying(user) != [flow.origin(tensor)] or len(nodes) == _LONGEST_CHAIN:
            break
        nodes.append(user)
        tensor = user.outputs[0]
    return nodes
