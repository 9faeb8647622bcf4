"""Ops that call another graph of the model."""

import math
from collections.abc import Sequence

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import DataMovement, GraphWalk, Op, Operand, Operands
from inspector.ops.elementwise.cast import Cast
from inspector.ops.shape.join import Stack, Unstack
from inspector.ops.shape.reshape import Reshape


class ContextOp(DataMovement):
    """Passes values along unchanged, whatever their type; only a run tells their shapes."""

    traits = DataMovement.traits | Trait.USES_CONTEXT

    def shapes(self, *inputs: Operand | None) -> None:
        return None


class CallGraph(ContextOp):
    """The graph takes the operands that are not omitted."""

    graph: int
    wanted: tuple[bool, ...]
    """For each output, whether the graph gives it."""
    omitted: tuple[int, ...] = ()
    """The slots that have no operand."""

    kind = Kind.CALL
    traits = ContextOp.traits | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, *inputs: Array | None) -> tuple[Array, ...]:
        results = run.call(self.graph, [each for each in inputs if each is not None])
        if len(results) < sum(self.wanted):
            raise ModelError(
                f"graph {self.graph} gives {len(results)} of {sum(self.wanted)} results"
            )
        given = iter(results)
        return tuple(next(given) if wanted else np.empty(0) for wanted in self.wanted)

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands:
        present = [each for slot, each in enumerate(inputs) if slot not in self.omitted]
        results = iter(walk.enter(self.graph, present))
        return [next(results, None) if wanted else None for wanted in self.wanted]


class CallOnce(ContextOp):
    graph: int

    kind = "call once"

    def forward(self, run: RunContext) -> tuple[()]:
        done = f"initialized by graph {self.graph}"
        if done not in run.resources:
            run.call(self.graph, ())
            run.resources[done] = np.array(True)
        return ()


class CallForEachSample(Op):
    """Runs a graph that takes one sample on each sample of a batch."""

    graph: int
    takes: tuple[Shape, ...]
    """The shapes of the graph's inputs."""
    gives: tuple[Shape, ...]
    """The shape of one sample of each output."""

    kind = Kind.LOOP
    traits = Trait.USES_CONTEXT | Trait.PASSES_THROUGH

    def forward(self, run: RunContext, *batches: Array) -> tuple[Array, ...]:
        def reshaped(arrays: Sequence[Array], shapes: Sequence[Shape]) -> list[Array]:
            pairs = zip(arrays, shapes, strict=True)
            return [run.apply(Reshape(shape), array)[0] for array, shape in pairs]

        columns = [run.apply(Unstack(0, len(batch)), batch) for batch in batches]
        rows = [
            reshaped(run.call(self.graph, reshaped(sample, self.takes)), self.gives)
            for sample in zip(*columns, strict=True)
        ]
        stacks = [run.apply(Stack(0), *parts)[0] for parts in zip(*rows, strict=True)]
        return tuple(run.apply(Cast(batches[0].dtype), stack)[0] for stack in stacks)

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        given: Sequence[Shape] = [operand.shape for operand in inputs if operand]
        if [math.prod(shape[1:]) for shape in given] != list(map(math.prod, self.takes)):
            raise ValueError(f"the graph takes {list(self.takes)}")
        return [(given[0][0], *shape) for shape in self.gives]
