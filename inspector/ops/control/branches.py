"""Ops that run one of several graphs."""

import math
from collections.abc import Sequence
from contextlib import suppress

from inspector.errors import InspectorError
from inspector.ir import Array
from inspector.ir.formula import Undecided
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import GraphWalk, Operand, Operands
from inspector.ops.base.operands import shapes_of, without_values
from inspector.ops.control.calls import ContextOp


class If(ContextOp):
    """The first operand is the condition."""

    then_graph: int
    else_graph: int
    captures: tuple[tuple[int, ...], tuple[int, ...]]
    """For each of the two graphs, the slots of the operands that it takes."""

    kind = Kind.BRANCH
    traits = ContextOp.traits | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, *inputs: Array) -> tuple[Array, ...]:
        taken = 0 if inputs[0].item() else 1
        graph = (self.then_graph, self.else_graph)[taken]
        return tuple(run.call(graph, [inputs[slot] for slot in self.captures[taken]]))

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands:
        arms = zip((self.then_graph, self.else_graph), self.captures, strict=True)
        ends = [walk.enter(arm, [inputs[at] for at in slots]) for arm, slots in arms]
        return _either(inputs[0], ends)


class Case(ContextOp):
    """An index out of range takes the last branch."""

    graphs: tuple[int, ...]

    kind = Kind.BRANCH
    traits = ContextOp.traits | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, index: Array, *inputs: Array) -> tuple[Array, ...]:
        branch = index.item() if 0 <= index.item() < len(self.graphs) else -1
        return tuple(run.call(self.graphs[branch], inputs))

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands:
        return _either(None, [walk.enter(arm, inputs[1:]) for arm in self.graphs])


def _either(condition: Operand | None, arms: Sequence[Operands]) -> Operands:
    """The results of the arm that is taken, or else the shapes that all arms agree on."""
    if condition and condition.value and math.prod(condition.shape) == 1:
        with suppress(InspectorError, Undecided):
            return arms[0 if condition.value().item() else 1]
    options = zip(*map(without_values, arms), strict=False)
    return [each[0] if len(set(shapes_of(each))) == 1 else None for each in options]
