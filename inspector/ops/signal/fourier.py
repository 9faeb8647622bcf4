"""Fourier transforms, and the audio features made from them."""

import math
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ir.formula import maximum
from inspector.kernels.arrays import reserve, widened
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import known, with_dim

_LEAST_ENERGY = 1e-12


class Fourier(Op):
    """y[k] = the sum of x[n] × exp(-2πi × k × n / length), along an axis.

    Operands: the signal, the length that it is cropped or padded to, and the axis. The last axis
    holds a real part, and perhaps an imaginary one.
    """

    axis: int
    inverse: bool = False
    one_sided: bool = False
    """The spectrum is that of a real signal, and only its first half is held."""

    shape_inputs = (1, 2)

    kind = "Fourier transform"

    def _plan(self, shape: Shape, length: Any = None, axis: Any = None) -> tuple[int, int, Shape]:
        along = range(len(shape))[self.axis if axis is None else axis.item()]
        to_real = self.inverse and self.one_sided
        count = (
            (2 * shape[along] - 2 if to_real else shape[along]) if length is None else length.item()
        )
        kept = count // 2 + 1 if self.one_sided and not self.inverse else count
        return along, count, (*with_dim(shape[:-1], along, kept), 2 - to_real)

    def forward(self, x: Array, *operands: Array | None) -> Array:
        axis, length, shape = self._plan(x.shape, *operands)
        reserve(shape, np.complex128)
        parts = widened(x)
        signal = parts[..., 0] + 1j * parts[..., 1] if x.shape[-1] == 2 else parts[..., 0]
        if self.inverse and self.one_sided:
            return np.fft.irfft(signal, length, axis)[..., None].astype(x.dtype)
        result = (np.fft.ifft if self.inverse else np.fft.fft)(signal, length, axis)
        result = result.take(np.arange(shape[axis]), axis)
        return np.stack([result.real, result.imag], -1).astype(x.dtype)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        if any(operand is not None and operand.value is None for operand in inputs[1:]):
            return None
        return [self._plan(inputs[0].shape, *map(known, inputs[1:]))[2]]


class ShortTimeFourier(Op):
    """Operands: (batch, samples, parts) signals, the step, and a window or a frame's length."""

    one_sided: bool

    shape_inputs = (1, 3)

    kind = "short-time Fourier transform"

    def forward(self, x: Array, step: Array, window: Any = None, length: Any = None) -> Array:
        size = _frame_length(window, length)
        frames = sliding_window_view(np.atleast_3d(x), size, 1)[:, :: step.item()]
        reserve(frames.shape, np.complex128)
        frames = frames if window is None else frames * window
        return Fourier(2, one_sided=self.one_sided).forward(frames.swapaxes(2, 3))

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        (x, step), (window, length) = inputs[:2], (*inputs, None, None)[2:4]
        if step.value is None or (length is not None and length.value is None):
            return None
        size = _frame_length(window, known(length))
        frames = (x.shape[1] - size) // step.value().item() + 1
        return [(x.shape[0], frames, size // 2 + 1 if self.one_sided else size, 2)]


def _frame_length(window: Any, length: Array | None) -> int:
    if length is None and window is None:
        raise ValueError("it has neither a window nor a frame length")
    return window.shape[0] if length is None else length.item()


class RealFft2d(Op):
    """Over the last two axes, which are first cropped or padded with zeros to `lengths`."""

    shape_inputs = (1,)

    kind = "2-D Fourier transform"

    def forward(self, x: Array, lengths: Array) -> Array:
        reserve((*x.shape[:-2], *lengths), np.complex128)
        return np.fft.rfft2(x.astype(np.float64), lengths.tolist()).astype(np.complex64)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        x, lengths = inputs
        if lengths.value is None:
            return None
        height, width = lengths.value()
        return [(*x.shape[:-2], height, width // 2 + 1)]


class Spectrogram(Op):
    """From samples × channels to channels × frames × frequencies, under a Hann window."""

    window: int
    stride: int
    squared: bool

    kind = "spectrogram"

    def forward(self, audio: Array) -> Array:
        shape = self._shape(audio.shape)
        reserve(shape, np.complex128)
        places = np.arange(self.window)
        frames = audio.T[:, self.stride * np.arange(shape[1])[:, np.newaxis] + places]
        hann = 0.5 - 0.5 * np.cos(2 * np.pi * places / self.window)
        magnitudes = np.abs(np.fft.rfft(frames * hann, 2 * (shape[2] - 1)))
        return (magnitudes**2 if self.squared else magnitudes).astype(np.float32)

    def _shape(self, audio: Shape) -> Shape:
        samples, channels = audio
        length = 1 << (self.window - 1).bit_length()
        return channels, maximum(1 + (samples - self.window) // self.stride, 0), length // 2 + 1

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self._shape(inputs[0].shape)]


class MelCepstrum(Op):
    """From squared magnitudes: triangular filters on the mel scale, logs, a cosine transform."""

    lowest_hertz: float
    highest_hertz: float
    bands: int
    coefficients: int

    kind = "mel cepstrum"

    def forward(self, spectrogram: Array, sample_rate: Array) -> Array:
        *frames, bins = spectrogram.shape
        reserve((self.bands, max(bins, self.bands, math.prod(frames))), np.float64)
        spacing = 0.5 * sample_rate.item() / (bins - 1)
        first, last = int(1.5 + self.lowest_hertz / spacing), int(self.highest_hertz / spacing)
        if last >= bins or not 0 <= self.lowest_hertz < self.highest_hertz:
            raise ModelError("the frequency limits must lie between 0 and half the sample rate")
        used = np.arange(first, last + 1)
        edges = np.linspace(_mel(self.lowest_hertz), _mel(self.highest_hertz), self.bands + 2)
        distances = abs(_mel(used * spacing)[:, np.newaxis] - edges[1:-1]) / (edges[1] - edges[0])
        energies = np.sqrt(spectrogram[..., used], dtype=np.float64) @ np.maximum(1 - distances, 0)
        angles = np.outer(np.arange(self.bands) + 0.5, np.arange(self.bands)) * np.pi / self.bands
        cosines = np.sqrt(2 / self.bands) * np.cos(angles[:, : self.coefficients])
        return (np.log(np.maximum(energies, _LEAST_ENERGY)) @ cosines).astype(np.float32)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(*inputs[0].shape[:-1], self.coefficients)]


def _mel(hertz: Any) -> Any:
    return 1127 * np.log1p(hertz / 700)
