"""Batch normalization."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.normalization import moments, standardize_backward
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op
from inspector.ops.base.receptive_field import SourcePositions, only
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.worked_sums import scale_and_shift, standardize
from inspector.ops.base.worksheet import Worksheet


class BatchNormalization(Op):
    """y = (x - mean) / sqrt(variance + epsilon) × gain + shift, with all four for each channel."""

    axis: int | None
    """The channels' axis; None takes each element of a sample for a channel."""
    epsilon: float
    momentum: float
    """The share of the stored statistics that a training step keeps."""
    slots: tuple[int, int, int, int] = (1, 2, 3, 4)
    """Where the mean, variance, gain and shift are among the operands."""
    training: bool = False
    """The batch's own mean and variance stand in for the stored ones."""
    outputs: int = 1
    """In training, y may be followed by the stored mean and variance, moved toward the batch's,
    and then by the batch's mean and one over its standard deviation."""
    stores_unbiased: bool = False
    """The variance that it stores is divided by one less than the number of values."""

    kind = Kind.BATCH_NORM
    traits = Trait.LEARNS_SCALARS

    def forward(self, *inputs: Array) -> Any:
        x, (mean, variance, gain, shift) = inputs[0], self._lined_up(inputs)
        if self.training:
            stored = mean, variance
            mean, variance = measured = moments(x, self._batch_axes(x))
        y = (x - mean) * (gain / np.sqrt(variance + self.epsilon))
        y += shift
        if not self.training:
            return y
        if self.stores_unbiased:
            count = x.size // max(mean.size, 1)
            measured = mean, variance * (count / max(count - 1, 1))
        pairs = zip(stored, measured, strict=True)
        statistics = [self.momentum * old + (1 - self.momentum) * new for old, new in pairs]
        statistics += mean, 1 / np.sqrt(variance + self.epsilon)
        shape = inputs[self.slots[0]].shape
        return y, *(each.reshape(shape) for each in statistics[: self.outputs - 1])

    def _lined_up(self, inputs: Sequence[Array]) -> list[Array]:
        x = inputs[0]
        shape = x.shape[1:] if self.axis is None else with_dim((1,) * x.ndim, self.axis, -1)
        return [inputs[slot].reshape(shape) for slot in self.slots]

    def _batch_axes(self, x: Array) -> tuple[int, ...]:
        if self.axis is None:
            return (0,)
        return tuple(axis for axis in range(x.ndim) if axis != self.axis % x.ndim)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape, *(inputs[self.slots[0]].shape for _ in range(1, self.outputs))]

    def backward(self, step: BackwardContext) -> InputGradients:
        x, gradient, axes = step.x, step.dy, self._batch_axes(step.x)
        mean, variance, gain, _ = self._lined_up(step.inputs)
        deviation = np.sqrt(variance + self.epsilon)
        if self.training:
            standard, back = standardize_backward(gradient * gain, x, axes, self.epsilon)
        else:
            standard, back = (x - mean) / deviation, gradient * (gain / deviation)
        to_gain, to_shift = (
            each.sum(axes, keepdims=True) for each in (gradient * standard, gradient)
        )
        stored = 0 if self.training else -gain / deviation
        sums = to_shift * stored, to_gain * stored / (2 * deviation), to_gain, to_shift
        pairs = zip(self.slots, sums, strict=True)
        return {0: back} | {slot: share.reshape(step.inputs[slot].shape) for slot, share in pairs}

    @property
    def statistic_inputs(self) -> tuple[int, ...]:
        return () if self.training else self.slots[:2]

    def in_training(self, random: "np.random.Generator", measures: bool) -> Op | None:
        if self.training:
            return None
        return replace(self, training=True, outputs=3) if measures else self

    def explain(self, sheet: Worksheet) -> None:
        if self.training or self.axis is None:
            return
        x = sheet.operand("x", 0, sheet.index).item()
        places = {
            name: (slot, sheet.flat_index(slot, sheet.index[self.axis]))
            for name, slot in zip(("mean", "variance", "gain", "shift"), self.slots, strict=True)
        }
        mean, variance = (
            sheet.operand(name, *places[name]).item() for name in ("mean", "variance")
        )
        scale_and_shift(sheet, standardize(sheet, x, mean, variance, self.epsilon), places)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        return None if self.training else only(sources)

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape] | None:
        return None if self.training else ((), ())
