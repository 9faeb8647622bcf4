"""Sizes as values of a graph, and ops whose arguments are such values."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.ir.editing import edited
from inspector.ir.formula import size_array
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand, Product, Wrapper
from inspector.ops.base.receptive_field import SourcePositions
from inspector.ops.base.worksheet import Worksheet

_ANY_SIZE = 2


class DimOf(Op):
    """values.shape[axis]"""

    axis: int

    kind = "dim"
    traits = Trait.READS_ONLY_SHAPES

    def forward(self, values: Array | Operand) -> Array:
        return size_array([values.shape[self.axis]]).reshape(())

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [()]

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: None}


class OnSizes(Op):
    """A function of Python's numbers."""

    function: Callable[..., Any]

    kind = "arithmetic on sizes"

    def forward(self, *sizes: Array) -> Array:
        return np.array(self.function(*(size.item() for size in sizes)))

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [()]


class WithSizes(Wrapper, eq=False):
    """An op that is made once the numbers in its last inputs are known."""

    make: Callable[[Mapping[int, Any]], Op]
    """Takes the numbers by slot."""
    operands: int
    """How many inputs the op itself takes."""
    slots: tuple[int, ...]

    @cached_property
    def wrapped(self) -> Op:
        """What an op is does not depend on the sizes, so any will do."""
        return self.make(dict.fromkeys(self.slots, _ANY_SIZE))

    @property
    def traits(self) -> Trait:
        return self.wrapped.traits & ~Trait.READS_ONLY_SHAPES

    @property
    def shape_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        return *self.wrapped.shape_inputs, *self.slots

    def _made(self, inputs: Any) -> Op:
        return self.make({slot: inputs[slot].item() for slot in self.slots})

    def _made_before_run(self, inputs: Sequence[Any]) -> Op | None:
        if all(inputs[slot] and inputs[slot].value for slot in self.slots):
            return self._made({slot: inputs[slot].value() for slot in self.slots})
        return None

    def _own(self, context: KernelContext) -> KernelContext:
        node = edited(context.node, inputs=context.node.inputs[: self.operands])
        return replace(context, node=node)

    def forward(self, *inputs: Any) -> Any:
        return self._made(inputs).forward(*inputs[: self.operands])

    def prepare(self, context: KernelContext) -> Kernel:
        own = self._own(context)
        return lambda *inputs: self._made(inputs).prepare(own)(*inputs[: self.operands])

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        op = self._made_before_run(inputs)
        return op.shapes(*inputs[: self.operands]) if op else None

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        return self.wrapped.macs(inputs[: self.operands], outputs)

    def backward(self, step: BackwardContext) -> InputGradients:
        own = replace(
            step,
            context=self._own(step.context),
            inputs=step.inputs[: self.operands],
            wanted=step.wanted.difference(self.slots),
        )
        return dict.fromkeys(self.slots) | self._made(step.inputs).backward(own)

    def explain(self, sheet: Worksheet) -> None:
        self._made(sheet.inputs).explain(replace(sheet, inputs=sheet.inputs[: self.operands]))

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        op, own = self._made_before_run(inputs), slice(self.operands)
        return op and op.propagate_receptive_field(sources[own], inputs[own], shape)
