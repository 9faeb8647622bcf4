"""Ops that run a graph again and again."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.errors import RunError
from inspector.frozen import Frozen
from inspector.ir import Array, Shape
from inspector.kernels.indices import in_range
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import GraphWalk, Operand, Operands
from inspector.ops.base.operands import shapes_of, without_values
from inspector.ops.control.calls import ContextOp
from inspector.ops.shape.join import Stack, Unstack


class While(ContextOp):
    condition_graph: int
    body_graph: int

    kind = Kind.LOOP
    traits = ContextOp.traits | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, *inputs: Array) -> tuple[Array, ...]:
        carried = list(inputs)
        while run.call(self.condition_graph, carried)[0].item():
            run.count_iteration()
            carried = run.call(self.body_graph, carried)
        return tuple(carried)

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands:
        carried = without_values(inputs)
        walk.enter(self.condition_graph, carried)
        after = walk.enter(self.body_graph, carried)
        return _carried(walk, (self.condition_graph, self.body_graph), carried, after)


class LoopBody(Frozen):
    graph: int
    captures: tuple[int, ...]
    """The slots of the outer values, which the graph takes after its own inputs."""

    def run(self, run: RunContext, inputs: Sequence[Any], *own: Array) -> list[Array]:
        return run.call(self.graph, [*own, *(inputs[slot] for slot in self.captures)])

    def enter(self, walk: GraphWalk, inputs: Operands, *own: Operand | None) -> Operands:
        return walk.enter(self.graph, own, [inputs[slot] for slot in self.captures])

    def own(self, inputs: Sequence[Any]) -> Sequence[Any]:
        """The operands of a node that has no other body."""
        return inputs[: len(inputs) - len(self.captures)]


class Loop(ContextOp):
    """Operands: the trip count, a first condition, and the values that the body carries along.

    The body also takes the iteration's number and the condition; its further results are stacked.
    """

    body: LoopBody
    empty: tuple[tuple[Shape, np.dtype[Any]], ...]
    """What each stacked result is after no iterations."""

    kind = Kind.LOOP

    def forward(self, run: RunContext, *inputs: Any) -> tuple[Array, ...]:
        own = self.body.own(inputs)
        (most, condition), carried = (*own, None, None)[:2], own[2:]
        going = np.array(True) if condition is None else condition
        iterations: list[list[Array]] = []
        while going.item() and (most is None or len(iterations) < most.item()):
            run.count_iteration()
            number = np.array(len(iterations), np.int64)
            going, *results = self.body.run(run, inputs, number, going, *carried)
            carried = results[: len(carried)]
            iterations.append(results[len(carried) :])
        stacked = [Stack(0).forward(*parts) for parts in zip(*iterations, strict=True)]
        return *carried, *(stacked if iterations else [np.empty(*each) for each in self.empty])

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands:
        carried = without_values(self.body.own(inputs)[2:])
        after = self.body.enter(walk, inputs, Operand((), np.dtype(np.int64)), None, *carried)
        return _carried(walk, (self.body.graph,), carried, after[1:])


class Scan(ContextOp):
    """Operands: the states, then the sequences that the body takes a slice of at each step."""

    body: LoopBody
    reads: tuple[tuple[int, bool], ...]
    """For each sequence, its axis and whether it goes backward."""
    writes: tuple[tuple[int, bool], ...]
    """The same for each stacked result."""

    kind = Kind.LOOP

    def forward(self, run: RunContext, *inputs: Array, skipped: int = 0) -> tuple[Array, ...]:
        own = self.body.own(inputs)[skipped:]
        states = own[: -len(self.reads)]
        sequences = (
            Unstack(axis, values.shape[axis]).forward(values)[:: -1 if backward else 1]
            for values, (axis, backward) in zip(own[len(states) :], self.reads, strict=True)
        )
        steps = []
        for slices in zip(*sequences, strict=True):
            run.count_iteration()
            results = self.body.run(run, inputs, *states, *slices)
            states = results[: len(states)]
            steps.append(results[len(states) :])
        if not steps and self.writes:
            raise RunError("a scan of no steps has no results to stack")
        stacked = zip(zip(*steps, strict=True), self.writes, strict=True)
        return *states, *(
            Stack(axis).forward(*parts[:: -1 if backward else 1])
            for parts, (axis, backward) in stacked
        )

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands:
        own = without_values(self.body.own(inputs))
        states = own[: -len(self.reads)]
        steps, slices = None, list[Operand | None]()
        for sequence, (axis, _) in zip(own[len(states) :], self.reads, strict=False):
            if sequence is None or not -len(sequence.shape) <= axis < len(sequence.shape):
                slices.append(None)
                continue
            dims = list(sequence.shape)
            steps = dims.pop(axis)
            slices.append(sequence._replace(shape=tuple(dims)))
        after = self.body.enter(walk, inputs, *states, *slices)
        results = list(_carried(walk, (self.body.graph,), states, after))
        for part, (axis, _) in zip(after[len(states) :], self.writes, strict=False):
            if part is None or steps is None:
                results.append(None)
                continue
            at = axis % (len(part.shape) + 1)
            results.append(Operand((*part.shape[:at], steps, *part.shape[at:]), part.dtype))
        return results


class BatchedScan(ContextOp):
    """A scan of each sample. The samples' lengths, or None, come before the scan's operands."""

    scan: Scan

    kind = Kind.LOOP

    def forward(self, run: RunContext, *inputs: Any) -> tuple[Array, ...]:
        lengths, *own = self.scan.body.own(inputs)
        outer, states = inputs[1 + len(own) :], len(own) - len(self.scan.reads)
        batch, steps = own[-1].shape[:2]
        samples = []
        for at, length in enumerate(
            [steps] * batch if lengths is None else in_range(lengths, steps + 1)
        ):
            parts = [x[at, ...] if slot < states else x[at, :length] for slot, x in enumerate(own)]
            results = self.scan.forward(run, lengths, *parts, *outer, skipped=1)
            padded = (
                np.pad(y, [(0, steps - length)] + [(0, 0)] * (y.ndim - 1)) for y in results[states:]
            )
            samples.append((*results[:states], *padded))
        return tuple(map(np.stack, zip(*samples, strict=True)))


def _carried(walk: GraphWalk, graphs: Sequence[int], before: Operands, after: Operands) -> Operands:
    """What a loop carries has a known shape if a turn leaves that shape as it was."""
    if shapes_of(before) != shapes_of(after[: len(before)]):
        walk.varying.update(graphs)
        return [None] * len(before)
    return before
