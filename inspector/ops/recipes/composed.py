"""An op whose shapes, cost, gradients and worked steps all follow from its recipe."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir import Array, Node, Shape
from inspector.ir.formula import Undecided
from inspector.kernels.arrays import is_float
from inspector.ops.base.backward import BackwardContext, InputGradients, no_backward, summed_to
from inspector.ops.base.context import as_tuple
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand, Product, Wrapper
from inspector.ops.base.receptive_field import SourcePositions
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.recipes.worked_parts import WorkedParts

Recipe = Callable[..., Any]
"""Takes a Recorder and then the operands; gives a Proxy, or a tuple of them."""


class Composed(Op):
    """For an op that a format defines by others, or lays out in its own way."""

    recipe: Recipe
    name: str
    facts: Trait = Trait.NONE

    @property
    def kind(self) -> str:
        return self.name

    @property
    def traits(self) -> Trait:
        return self.facts

    def _follow(
        self, inputs: Sequence[Any], only_shapes: bool = False
    ) -> tuple[Recorder, list[Proxy | None], tuple[Proxy, ...]]:
        do = Recorder(only_shapes)
        operands = [None if each is None else Proxy(do, each) for each in inputs]
        return do, operands, as_tuple(self.recipe(do, *operands))

    def forward(self, *inputs: Any) -> Any:
        do, _, results = self._follow(inputs)
        do.parts.clear()  # Values refer to their recorder, and a cycle would keep the arrays.
        return results[0].data if len(results) == 1 else tuple(each.data for each in results)

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        try:
            return [result.shape for result in self._follow(inputs, only_shapes=True)[2]]
        except Undecided:
            return None

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        if Trait.HAS_MACS not in self.traits:
            return []
        operands = [None if s is None else Operand(s, np.dtype(np.float32)) for s in inputs]
        return [
            product
            for op, taken, given in self._follow(operands, only_shapes=True)[0].parts
            for product in op.macs(
                [x.shape if x else None for x in taken], [y.shape for y in given]
            )
        ]

    def backward(self, step: BackwardContext) -> InputGradients:
        do, operands, results = self._follow(step.inputs)
        active = {operands[slot] for slot in step.wanted}
        for part in do.parts:
            if not active.isdisjoint(part.operands):
                active.update(each for each in part.results if each.dtype.kind not in "biu")
        found: dict[Proxy | None, Array] = {}

        def add(value: Proxy, gradient: Any) -> None:
            if gradient is not None:
                gradient = summed_to(np.asarray(gradient), value.shape)
                if is_float(value.dtype):
                    gradient = gradient.astype(np.promote_types(value.dtype, np.float32))
                found[value] = found[value] + gradient if value in found else gradient

        for result, gradient in zip(results, step.arriving, strict=False):
            add(result, gradient)
        for part in reversed(do.parts):
            taken = {at: x for at, x in enumerate(part.operands) if x and x in active}
            if taken and any(each in found and each in active for each in part.results):
                arrays, arriving = [y.data for y in part.results], [*map(found.get, part.results)]
                inner = BackwardContext(
                    step.context, part.inputs, arrays, arriving, frozenset(taken)
                )
                gradients = part.op.backward(inner)
                if not taken.keys() <= gradients.keys():
                    raise no_backward()
                for slot, operand in taken.items():
                    add(operand, gradients[slot])
        return {slot: found.get(operands[slot]) for slot in step.wanted}

    def explain(self, sheet: Worksheet) -> None:
        do, operands, results = self._follow(sheet.inputs)
        WorkedParts(sheet, do.parts, operands).work_out(results[sheet.output_slot])

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        try:
            do, operands, results = self._follow(inputs, only_shapes=True)
        except Undecided:
            return None
        found: dict[Proxy | None, Any] = dict(zip(operands, sources, strict=True))
        for part in do.parts:
            reached = [found.get(operand) for operand in part.operands]
            if any(each is not None for each in reached):
                ends = part.op.propagate_receptive_field(
                    reached, part.inputs, part.results[0].shape
                )
                if ends is None:
                    return None
                found.update(zip(part.results, as_tuple(ends), strict=False))
        ends = tuple(map(found.get, results))
        return ends[0] if len(ends) == 1 or any(end is None for end in ends) else ends


class Adapted(Wrapper, Composed):
    """One op, with its operands in their own slots, converted, reshaped or added to."""

    op: Op | None = None

    @classmethod
    def of(cls, op: Op, recipe: Recipe) -> "Adapted":
        return cls(recipe, op.kind, op.traits, op)

    @property
    def wrapped(self) -> Op:
        assert self.op is not None
        return self.op

    def arguments(self, node: Node) -> dict[str, str]:
        return self.wrapped.arguments(node)

    def clamp_range(self, *bounds: Array | None) -> tuple[float, float] | None:
        return self.wrapped.clamp_range(*bounds)

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape] | None:
        return self.wrapped.sliding(inputs)
