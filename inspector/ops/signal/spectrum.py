"""From a frame of samples to its spectrum and back, in a microcontroller's arithmetic."""

from typing import Any, ClassVar

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.kiss_fft import inverse_real_fft, real_fft
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.op import Op


class SignalOp(Op):
    """Works on stored values, whatever their quantization says."""

    takes: ClassVar[tuple[str, ...]] = ("int16",)
    """The types that its first input may have."""

    def prepare(self, context: KernelContext) -> Kernel:
        if context.input().type_name not in self.takes:
            raise context.unsupported()
        return self.forward

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape]


def saturated(x: Array) -> Array:
    return x.clip(-(2**15), 2**15 - 1).astype(np.int16)


class ApplyWindow(SignalOp):
    shift: int

    kind = "window"

    def forward(self, x: Array, weights: Array) -> Array:
        products = x.reshape(-1, len(weights)).astype(np.int32) * weights
        return saturated(products >> self.shift).reshape(x.shape)


class AutoScale(SignalOp):
    """Shifts the samples left as far as they go. Gives them, and the number of bits."""

    kind = "FFT auto scale"

    def forward(self, x: Array) -> tuple[Array, Array]:
        peak = _peak(x)
        bits = 15 - peak.bit_length() if peak > 0 else 0
        return x << bits, np.array(bits, np.int32)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape, ()]


def _peak(x: Array) -> int:
    """TFLite Micro keeps the peak in 16 bits, so -32768 makes it forget what came before."""
    lowest = np.flatnonzero(x == -(2**15))
    if not lowest.size:
        return int(abs(x).max(initial=0))
    peak = -(2**15)
    for value in x.reshape(-1)[lowest[-1] + 1 :].tolist():
        peak = value if value > peak else max(peak, -value)
    return peak


class RealFft(SignalOp):
    """The input is padded with zeros. Real and imaginary parts alternate in the result."""

    length: int

    kind = "interleaved real FFT"
    takes = ("float32", "int16", "int32")

    def forward(self, x: Array) -> Array:
        if x.shape[-1] > self.length:
            raise ModelError(f"{x.shape[-1]} samples do not fit a transform of {self.length}")
        rows = x.reshape(-1, x.shape[-1])
        reserve((len(rows), self.length), np.complex128)
        padded = np.zeros((len(rows), self.length), x.dtype)
        padded[:, : x.shape[-1]] = rows
        return real_fft(padded).reshape(*x.shape[:-1], self.length + 2)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(*inputs[0].shape[:-1], self.length + 2)]


class InverseRealFft(SignalOp):
    length: int

    kind = "interleaved inverse real FFT"
    takes = RealFft.takes

    def forward(self, x: Array) -> Array:
        if x.shape[-1] != self.length + 2:
            raise ModelError(f"a transform of {self.length} takes {self.length + 2} values")
        return inverse_real_fft(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], self.length)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(*inputs[0].shape[:-1], self.length)]


class Energy(SignalOp):
    """The squared magnitudes from `start` to `end`. A device leaves the others unwritten."""

    start: int
    end: int
    length: int

    kind = "energy"

    def forward(self, x: Array) -> Array:
        if not self.start <= self.end <= min(self.length, x.size // 2):
            raise ModelError(f"there are no frequencies from {self.start} to {self.end}")
        reserve((self.length,), np.uint32)
        squares = x[2 * self.start : 2 * self.end].astype(np.int64) ** 2
        energies = np.zeros(self.length, np.uint32)
        energies[self.start : self.end] = squares[0::2] + squares[1::2]
        return energies

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(self.length,)]
