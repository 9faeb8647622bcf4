"""Ops that shift and scale values by a batch's statistics, or by stored ones."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inspector.ir import Array
from inspector.ops.moving import with_dim
from inspector.ops.unary import Pointwise, SameShape
from inspector.ops.worked_sums import scale_and_shift, standardize
from inspector.ops.worksheet import Worksheet


def moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """The mean, and the variance without Bessel's correction. Both keep `axes`, with size 1."""
    mean = x.mean(axes, keepdims=True)
    return mean, np.square(x - mean).mean(axes, keepdims=True)


class TrainingStep(NamedTuple):
    output: Array
    mean: Array
    variance: Array
    """With `mean`: the stored statistics, moved toward the batch's."""


@dataclass(frozen=True)
class BatchNormalization(Pointwise):
    """Each slice along `axis` has a stored mean and variance, a gain and a shift."""

    axis: int
    epsilon: float
    momentum: float
    """The share of the stored statistics that a training step keeps."""
    slots: tuple[int, int, int, int] = (1, 2, 3, 4)
    """Where the mean, variance, gain and shift are among the operands."""

    @property
    def statistic_inputs(self) -> tuple[int, ...]:
        """The constants that training measures. They take no gradient."""
        return self.slots[:2]

    def _along_axis(self, inputs: tuple[Array, ...]) -> list[Array]:
        shape = with_dim((1,) * inputs[0].ndim, self.axis, -1)
        return [inputs[slot].reshape(shape) for slot in self.slots]

    def _apply(self, x: Array, mean: Array, variance: Array, gain: Array, shift: Array) -> Array:
        result = (x - mean) * (gain / np.sqrt(variance + self.epsilon))
        result += shift
        return result

    def forward(self, *inputs: Array) -> Array:
        return self._apply(inputs[0], *self._along_axis(inputs))

    def training(self, *inputs: Array) -> TrainingStep:
        """In training, the batch's own statistics stand in for the stored ones."""
        x = inputs[0]
        _, _, gain, shift = self._along_axis(inputs)
        measured = moments(x, tuple(axis for axis in range(x.ndim) if axis != self.axis % x.ndim))
        mean, variance = (
            self.momentum * inputs[slot] + (1 - self.momentum) * new.reshape(inputs[slot].shape)
            for slot, new in zip(self.statistic_inputs, measured, strict=True)
        )
        return TrainingStep(self._apply(x, *measured, gain, shift), mean, variance)

    def explain(self, sheet: Worksheet) -> None:
        x = sheet.operand("x", 0, sheet.index).item()
        places = {
            name: (slot, sheet.flat_index(slot, sheet.index[self.axis]))
            for name, slot in zip(("mean", "variance", "gain", "shift"), self.slots, strict=True)
        }
        mean, variance = (
            sheet.operand(name, *places[name]).item() for name in ("mean", "variance")
        )
        scale_and_shift(sheet, standardize(sheet, x, mean, variance, self.epsilon), places)


@dataclass(frozen=True)
class InputScaling(SameShape):
    """What nntrainer's input layer can do to a batch, in this order."""

    to_unit_range: bool
    """By the smallest and largest values of the whole batch, not of each sample."""
    centres: bool
    """Each sample loses its mean, and is divided by its length over its number of values."""

    def forward(self, x: Array) -> Array:
        if self.to_unit_range and x.size:
            x = (x - x.min()) / (np.ptp(x) or 1)
        if self.centres:
            axes = tuple(range(1, x.ndim))
            mean, variance = moments(x, axes)
            x = (x - mean) / np.sqrt(variance / x[:1].size)
        return x
