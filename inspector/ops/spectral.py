"""Fourier transforms."""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.base import Op, reserve


class RealFft2d(Op):
    """Over the last two axes, which are first cropped or padded with zeros to `lengths`."""

    shape_inputs = (1,)

    def forward(self, x: Array, lengths: Array) -> Array:
        reserve((*x.shape[:-2], *lengths), np.complex128)
        return np.fft.rfft2(x.astype(np.float64), lengths.tolist()).astype(np.complex64)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        x, lengths = inputs
        if lengths.value is None:
            return None
        height, width = lengths.value()
        return [(*x.shape[:-2], height, width // 2 + 1)]
