"""From a spectrum's energies to features, in unsigned integers that wrap as a device's do."""

import math
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ops.base.context import RunContext
from inspector.ops.signal.framing import StatefulSignalOp
from inspector.ops.signal.spectrum import SignalOp

_WORD = 2**32 - 1
_SEGMENTS = np.arange(129) / 128
_LOG_CORRECTIONS = np.rint((np.log2(1 + _SEGMENTS) - _SEGMENTS) * 2**16).astype(np.int64)
"""How far log2(1 + f) lies above f, with 16 fractional bits."""
_LN_2 = round(math.log(2) * 2**16)
_SNR_BITS, _GAIN_CONTROL_BITS = 12, 6


def _bit_lengths(x: Array) -> Array:
    return np.frexp(x)[1].astype(np.int64)


class FilterBank(SignalOp):
    """Each band of frequencies adds to one channel by its weights, and to the next by the rest."""

    channels: int

    kind = "filter bank"
    takes = ("uint32",)

    def forward(self, x: Array, weights: Array, unweights: Array, *bands: Array) -> Array:
        starts, weight_starts, widths = (each[: self.channels + 1].astype(int) for each in bands)
        if len(widths) <= self.channels or min(starts.min(), weight_starts.min()) < 0:
            raise ModelError(f"{self.channels} channels need one more band, and none before 0")
        widths = widths.clip(0)
        if (widths > len(x)).any():
            raise ModelError("a band is wider than the spectrum")
        ends = widths.cumsum()
        within = np.arange(ends[-1]) - (ends - widths).repeat(widths)
        energies = x[starts.repeat(widths) + within].astype(np.int64)
        places = weight_starts.repeat(widths) + within
        totals = np.zeros((2, ends[-1] + 1), np.int64)
        totals[:, 1:] = (np.array([weights[places], unweights[places]]) * energies).cumsum(axis=1)
        own, passed_on = totals[:, ends] - totals[:, ends - widths]
        return (own[1:] + passed_on[:-1]).astype(np.uint64)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(self.channels,)]


class FilterBankSquareRoot(SignalOp):
    """The nearest square root, shifted right to undo the FFT's scaling."""

    kind = "filter bank square root"
    takes = ("uint64",)

    def forward(self, x: Array, bits: Array) -> Array:
        roots = np.array([_nearest_root(value) for value in x.tolist()], np.uint32)
        return roots >> (bits.item() % 32)


def _nearest_root(value: int) -> int:
    """The root of a 32-bit number stays within 16 bits."""
    root = math.isqrt(value)
    return min(root + (value - root * root > root), _WORD if value > _WORD else 0xFFFF)


class SpectralSubtraction(StatefulSignalOp):
    """The channels less a running estimate of their noise, and that estimate."""

    channels: int
    smoothing: tuple[int, int]
    """The new value's share of the estimate, for even channels and for odd ones."""
    retention: tuple[int, int]
    least_share: int
    share_bits: int
    estimate_bits: int
    clamps: bool

    kind = "spectral subtraction"
    takes = ("uint32",)

    def forward(self, run: RunContext, x: Array) -> tuple[Array, Array]:
        if x.shape != (self.channels,):
            raise ModelError(f"it takes {self.channels} channels")
        shares = np.array([self.smoothing, self.retention], np.uint64)[:, np.arange(len(x)) % 2]
        signal = x << self.estimate_bits
        mixed = signal * shares[0] + self.held(run, x.shape, x.dtype) * shares[1]
        estimate = (mixed >> self.share_bits).astype(np.uint32)
        noise = np.minimum(estimate, signal)
        run.resources[self.name] = estimate = noise if self.clamps else estimate
        floor = (x.astype(np.uint64) * self.least_share >> self.share_bits).astype(np.uint32)
        return np.maximum((signal - noise) >> self.estimate_bits, floor), estimate

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape] * 2


class GainControl(SignalOp):
    """Per-channel amplitude normalization: a gain from the noise, then x²/4 up to 2 and x − 1."""

    shift: int

    kind = "per-channel amplitude normalization"
    takes = ("uint32",)

    def forward(self, x: Array, noise: Array, table: Array) -> Array:
        gains = _interpolated(noise.astype(np.int64), table.astype(np.int64)).astype(np.uint32)
        snr = (x.astype(np.uint64) * gains >> self.shift).astype(np.uint32)
        dropped = _SNR_BITS - _GAIN_CONTROL_BITS
        quiet = snr * snr >> (2 + _SNR_BITS + dropped)
        return np.where(snr < 2 << _SNR_BITS, quiet, (snr >> dropped) - (1 << _GAIN_CONTROL_BITS))


def _interpolated(x: Array, table: Array) -> Array:
    """The table has the values at 0, 1 and 2, and then a parabola for each power of two."""
    bits = np.maximum(_bit_lengths(x), 2)
    constant, linear, square = (table[4 * bits - 6 + term] for term in range(3))
    fraction = (x << 11 >> bits) & 0x3FF
    rise = (((square * fraction >> 5) + (linear << 5)) * fraction + 2**14).astype(np.int32) >> 15
    return np.where(x <= 2, table[np.minimum(x, 2)], constant + rise).astype(np.int16)


class FilterBankLog(SignalOp):
    """scale × ln(x × 2^shift), from a table."""

    shift: int
    scale: int

    kind = "filter bank logarithm"
    takes = ("uint32",)

    def forward(self, x: Array) -> Array:
        shifted = np.maximum(x << self.shift, 1).astype(np.int64)
        exponent = _bit_lengths(shifted) - 1
        fraction = (shifted << 16 >> exponent) - 2**16
        low, high = _LOG_CORRECTIONS[fraction >> 9], _LOG_CORRECTIONS[(fraction >> 9) + 1]
        log2 = (exponent << 16) + fraction + low + ((high - low) * (fraction & 511) >> 16)
        natural = (_LN_2 * log2 + 2**15) >> 16
        scaled = ((self.scale * natural + 2**15) & _WORD) >> 16
        return np.minimum(scaled, 2**15 - 1).astype(np.int16)
