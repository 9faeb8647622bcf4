"""Layer, instance and RMS normalization: each sample is scaled by its own statistics."""

from dataclasses import dataclass

import numpy as np

from inspector.ir import Array
from inspector.ops.activation import Activation
from inspector.ops.moving import with_dim
from inspector.ops.unary import SameShape


@dataclass(frozen=True)
class Standardization(SameShape):
    """Brings the values over `axes` to a mean square of 1, then applies a gain and a shift."""

    axes: tuple[int, ...]
    epsilon: float
    centres: bool = True
    """Whether the mean is taken off first."""
    parameter_axis: int | None = None
    """The axis that the gain and the shift run along; None if they broadcast as they are."""
    activation: Activation = Activation.NONE

    def forward(self, x: Array, gain: Array | None = None, shift: Array | None = None) -> Array:
        if self.centres:
            x = x - x.mean(self.axes, keepdims=True)
        result = x / np.sqrt(np.square(x).mean(self.axes, keepdims=True) + self.epsilon)
        if gain is not None:
            result *= self._lined_up(gain, x.ndim)
        if shift is not None:
            result += self._lined_up(shift, x.ndim)
        return self.activation.apply(result)

    def _lined_up(self, parameter: Array, rank: int) -> Array:
        if self.parameter_axis is None:
            return parameter
        return parameter.reshape(with_dim((1,) * rank, self.parameter_axis, -1))
