"""Ops that adapt another op to the rank or the layout of its operands."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients, passed_back, summed_to
from inspector.ops.base.op import Op, Operand, Product, Wrapper


class WithMovedAxis(Wrapper):
    """The operands in `slots` have an axis moved from `source` to `destination` first."""

    op: Op
    slots: tuple[int, ...]
    source: int
    destination: int
    moves_back: bool = False
    """Whether the result gets the operands' own order."""

    @property
    def wrapped(self) -> Op:
        return self.op

    def linear_operands(self) -> None:
        """The weights do not lie as the wrapped op takes them."""

    def _moved(self, x: Any, back: bool = False) -> Array:
        ends = self.source, self.destination
        return np.moveaxis(x, *ends[:: -1 if back else 1])

    def _moved_shape(self, shape: Any, back: bool = False) -> Shape:
        source, destination = (self.source, self.destination)[:: -1 if back else 1]
        dims = list(shape)
        dims.insert(range(len(shape))[destination], dims.pop(source))
        return tuple(dims)

    def _each(self, move: Callable[[Any], Any], operands: Sequence[Any]) -> list[Any]:
        return [move(x) if slot in self.slots else x for slot, x in enumerate(operands)]

    def forward(self, *inputs: Any) -> Array:
        result = self.op.forward(*self._each(self._moved, inputs))
        return self._moved(result, back=True) if self.moves_back else result

    def backward(self, step: BackwardContext) -> InputGradients:
        inputs = self._each(self._moved, step.inputs)
        gradient = self._moved(step.dy) if self.moves_back else step.dy
        gradients = passed_back(self.op, step, gradient, *inputs)
        for slot in self.slots:
            if (each := gradients.get(slot)) is not None:
                gradients[slot] = self._moved(summed_to(each, inputs[slot].shape), back=True)
        return gradients

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        moved = self._each(lambda x: Operand(self._moved_shape(x.shape), x.dtype), inputs)
        shapes = self.op.shapes(*moved)
        return [self._moved_shape(shapes[0], back=True)] if shapes and self.moves_back else shapes

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        return self.op.macs(self._each(self._moved_shape, inputs), outputs)


class BroadcastFromAxis(Wrapper):
    """Before opset 7, the second operand's dims line up with the first's from `axis` on."""

    op: Op
    axis: int

    @property
    def wrapped(self) -> Op:
        return self.op

    def _lined_up(self, a: Array, b: Array) -> Array:
        return b.reshape(b.shape + (1,) * (a.ndim - self.axis % max(a.ndim, 1) - b.ndim))

    def forward(self, a: Array, b: Array) -> Array:
        return self.op.forward(a, self._lined_up(a, b))

    def backward(self, step: BackwardContext) -> InputGradients:
        a, b = step.inputs
        lined_up = self._lined_up(a, b)
        gradients = passed_back(self.op, step, step.dy, a, lined_up)
        if (each := gradients.get(1)) is not None:
            gradients[1] = summed_to(each, lined_up.shape).reshape(b.shape)
        return gradients

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape]


class ByRank(Wrapper):
    """An op that is made once the rank of the operand in `slot` is known."""

    make: Callable[[int], Op]
    slot: int

    @property
    def wrapped(self) -> Op:
        """What an op is does not depend on the rank, so any will do."""
        return self.make(4)

    def forward(self, *inputs: Any) -> Array:
        return self.make(inputs[self.slot].ndim).forward(*inputs)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        return self.make(len(inputs[self.slot].shape)).shapes(*inputs)

    def backward(self, step: BackwardContext) -> InputGradients:
        return self.make(step.inputs[self.slot].ndim).backward(step)

    def macs(self, inputs: Any, outputs: Any) -> Any:
        return self.make(len(inputs[self.slot])).macs(inputs, outputs)
