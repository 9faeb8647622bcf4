"""Scaling a batch of inputs by its own range and statistics."""

import numpy as np

from inspector.ir import Array
from inspector.kernels.normalization import moments, standardize_backward
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.shapes import SameShape


class InputScaling(SameShape):
    """What nntrainer's input layer can do to a batch, in this order."""

    to_unit_range: bool
    """By the smallest and largest values of the whole batch, not of each sample."""
    standardizes: bool
    """Each sample loses its mean, and is divided by its length over its number of values."""

    kind = "input scaling"

    def forward(self, x: Array) -> Array:
        if self.to_unit_range and x.size:
            x = (x - x.min()) / (np.ptp(x) or 1)
        if self.standardizes:
            axes = tuple(range(1, x.ndim))
            mean, variance = moments(x, axes)
            x = (x - mean) / np.sqrt(variance / x[:1].size)
        return x

    def backward(self, step: BackwardContext) -> InputGradients:
        x, gradient = step.x, step.dy
        unit = InputScaling(self.to_unit_range, standardizes=False).forward(x)
        if self.standardizes:
            _, gradient = standardize_backward(gradient, unit, tuple(range(1, x.ndim)), 0)
            gradient = gradient * x[:1].size ** 0.5
        if self.to_unit_range and x.size:
            gradient = gradient / (np.ptp(x) or 1)
            # The smallest and the largest value move all the others.
            total, moment = gradient.sum(), (gradient * unit).sum()
            gradient.flat[x.argmin()] += moment - total
            gradient.flat[x.argmax()] -= moment
        return {0: gradient}
