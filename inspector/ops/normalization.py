"""Ops that divide each value by the size of those around it."""

from dataclasses import dataclass

import numpy as np

from inspector.ir import Array
from inspector.ops.base import Kernel, Site
from inspector.ops.fixed_point import multiply_by_quantized
from inspector.ops.fixed_point_math import inverse_sqrt_multiplier
from inspector.ops.stages import (
    BYTES,
    StagedKernel,
    Stages,
    Store,
    centred,
    require_output,
    result_of,
    uniform_affines,
)
from inspector.ops.unary import SameShape


@dataclass(frozen=True)
class L2Normalization(SameShape):
    axis: int = -1
    least_norm: float = 0.0

    def forward(self, x: Array) -> Array:
        norm = np.sqrt(np.square(x).sum(self.axis, keepdims=True))
        return x / np.maximum(norm, self.least_norm)

    def quantized(self, site: Site) -> Kernel:
        return result_of(self.stages(site))

    def stages(self, site: Site) -> StagedKernel:
        source, target = uniform_affines(site, BYTES)
        signed = target.dtype == np.int8
        require_output(site, 1 / 128, 0 if signed else 128)
        store = Store.of(target)

        def stages(x: Array) -> Stages:
            x = centred(x, source)
            total = np.square(x).sum(self.axis, keepdims=True)
            fraction, shift = inverse_sqrt_multiplier(total)
            # The two kernels bring in the factor 128 at different steps, and so round differently.
            if signed:
                rescaled = multiply_by_quantized(x, fraction, shift + 7)
            else:
                rescaled = multiply_by_quantized(x << 7, fraction, shift)
            return {"sum of squares": total, "rescaled": rescaled, "stored": store(rescaled)}

        return stages


@dataclass(frozen=True)
class LocalResponseNormalization(SameShape):
    """x / (bias + alpha * the sum of squares over a window of channels) ** beta."""

    before: int
    after: int
    bias: float
    alpha: float
    beta: float
    axis: int = -1

    def forward(self, x: Array) -> Array:
        squares = np.moveaxis(np.square(x), self.axis, 0)
        total = squares.copy(order="K") if self.after >= 0 else np.zeros_like(squares)
        for distance in range(1, min(self.before + 1, len(squares))):
            total[distance:] += squares[:-distance]
        for distance in range(1, min(self.after + 1, len(squares))):
            total[:-distance] += squares[distance:]
        return x * (self.bias + self.alpha * np.moveaxis(total, 0, self.axis)) ** -self.beta
