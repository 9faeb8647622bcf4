"""Ops that pass values on as they are, at least outside training."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op
from inspector.ops.shape.rearrangement import Rearrangement


class Identity(Rearrangement):
    copies: int = 1
    """How many outputs each input has."""

    kind: ClassVar[str] = Kind.IDENTITY
    moved = slice(None)
    traits = Rearrangement.traits | Trait.KEEPS_ORDER

    def forward(self, *values: Array) -> tuple[Array, ...]:
        return values * self.copies

    def backward(self, step: BackwardContext) -> InputGradients:
        count = len(step.inputs)
        copies = {slot: range(slot, len(step.results), count) for slot in step.wanted}
        return {slot: sum(map(step.of_result, own)) for slot, own in copies.items()}

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [operand.shape for operand in inputs] * self.copies

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        return (), ()


class StopGradient(Identity):
    """To training, its result is a constant."""

    def forward(self, *values: Array) -> tuple[Array, ...]:
        return tuple(each.view() for each in values)

    def backward(self, step: BackwardContext) -> InputGradients:
        return dict.fromkeys(step.wanted)


class Dropout(Identity, kw_only=True):
    rate: float

    kind = "dropout"

    def mask(self, shape: Shape, random: "np.random.Generator") -> Array:
        """What training multiplies by: 0 at the rate, and else what keeps the expected value."""
        kept = random.random(shape, np.float32) >= self.rate
        return kept * np.float32(1 / (1 - self.rate) if self.rate < 1 else 0)

    def in_training(self, random: "np.random.Generator", measures: bool) -> Op:
        return _Dropping(self, random, []) if self.rate else self


class _Dropping(Op, eq=False):
    """One pass of a dropout layer. It keeps the masks that it drew, for the way back."""

    layer: Dropout
    random: "np.random.Generator"
    masks: list[Array]

    kind = "dropout"

    def forward(self, *values: Array) -> tuple[Array, ...]:
        self.masks[:] = [self.layer.mask(each.shape, self.random) for each in values]
        return tuple(map(np.multiply, values, self.masks))

    def backward(self, step: BackwardContext) -> InputGradients:
        return {slot: step.of_result(slot) * self.masks[slot] for slot in step.wanted}


class InactiveDropout(Rearrangement):
    """Outside training it passes its input on, with a mask that keeps everything."""

    outputs: int

    kind = "dropout"

    def forward(self, values: Array, ratio: Any = None, training: Any = None) -> Any:
        return (values, np.broadcast_to(True, values.shape))[: self.outputs]

    def prepare(self, context: KernelContext) -> Kernel:
        if self.outputs == 1:
            return self.forward
        # Before opset 10 the mask has the input's type.
        dtype = context.output(1).dtype if context.node.version >= 10 else context.input().dtype
        return lambda *inputs: (inputs[0], self.forward(*inputs)[1].astype(dtype))

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape] * self.outputs


class SwitchedDropout(Op):
    """An operand says whether it trains. Every run draws the same mask, from `seed`."""

    outputs: int
    seed: int

    kind = "dropout"

    def _factors(self, values: Array, ratio: Any, training: Array) -> Array:
        share = (0.5 if ratio is None else float(ratio.item())) if training.item() else 0
        draws = np.random.RandomState(self.seed % 2**32).uniform(size=values.shape)
        return np.asarray((draws >= share) / (1 - share))

    def forward(self, values: Array, ratio: Any, training: Array) -> Any:
        factors = self._factors(values, ratio, training)
        return (np.asarray(values * factors, values.dtype), factors > 0)[: self.outputs]

    def backward(self, step: BackwardContext) -> InputGradients:
        return {0: step.dy * self._factors(*step.inputs).astype(step.dy.dtype)}

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape] * self.outputs
