"""An op that is written as steps of other ops, and gets its gradient from theirs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inspector.ir import Array
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.op import Op
from inspector.ops.recipes.composed import Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.rearrangement import Rearrangement


class _Move(Rearrangement):
    function: Callable[..., Array]

    kind = "move"
    moved = slice(None)

    def forward(self, *inputs: Array) -> Array:
        return self.function(*inputs)


@dataclass
class Steps:
    """Runs ops of one result each. With a recorder, it notes them as the parts of a recipe."""

    do: Recorder | None = None
    values: dict[int, Proxy] = field(default_factory=dict)

    def __call__(self, op: Op, *inputs: Any) -> Array:
        if self.do is None:
            return np.asarray(op.forward(*inputs))
        return self.array_of(self.do(op, *map(self.value_of, inputs)))

    def move(self, function: Callable[..., Array], *inputs: Array) -> Array:
        """A step that copies elements, or fills in zeros, without a look at their values."""
        return self(_Move(function), *inputs)

    def array_of(self, value: Proxy) -> Array:
        # Arrays are told apart by identity, and an op may give back the very one that it took.
        value.data = value.data.view()
        self.values[id(value.data)] = value
        return value.data

    def value_of(self, array: Any) -> Any:
        return self.values.get(id(array), array)


class Composite(Op):
    def compose(self, steps: Steps, *inputs: Any) -> tuple[Array, ...]:
        """The results. All that is done to a float operand must be one of the `steps`."""
        raise NotImplementedError

    def forward(self, *inputs: Any) -> Any:
        results = self.compose(Steps(), *inputs)
        return results if len(results) > 1 else results[0]

    def backward(self, step: BackwardContext) -> InputGradients:
        def recipe(do: Recorder, *operands: Proxy | None) -> tuple[Proxy, ...]:
            steps = Steps(do)
            results = self.compose(steps, *(x and steps.array_of(x) for x in operands))
            return tuple(steps.values.get(id(y)) or do.constant(y) for y in results)

        return Composed(recipe, self.kind).backward(step)
