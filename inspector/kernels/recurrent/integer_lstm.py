"""The integer LSTM cell. Gates take int16 with 12 fraction bits, and give int16 with 15."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.kernels import fixed_point_math
from inspector.kernels.fixed_point import (
    doubling_high_multiply,
    multiply_by_quantized,
    multiply_wide_by_quantized,
    quantize_multiplier,
    rounding_shift_right,
)
from inspector.kernels.fixed_point_math import inverse_sqrt_multiplier, saturate
from inspector.kernels.recurrent.lstm import CANDIDATE, FORGET, INPUT, OUTPUT, clipped
from inspector.kernels.recurrent.scan import State

Rescale = Callable[[Array], Array]
GATE_BITS = 3
"""The integer bits of a gate's input: it spans -8 to 8."""


def rescaler(real: Any, wide: bool = False) -> Rescale:
    """Multiplies integers by `real`, in fixed point. `wide` is for int64 sums."""
    multiplier, shift = quantize_multiplier(real)
    multiply = multiply_wide_by_quantized if wide else multiply_by_quantized
    return lambda values: multiply(values, multiplier, shift)


def vector_rescaler(real: Any) -> Rescale:
    """The same as LiteRT's vector instructions do it: ties go up, not away from zero."""
    multiplier, shift = map(int, quantize_multiplier(real))
    left, right = max(shift, 0), max(-shift, 0)
    half = 1 << right >> 1
    return lambda values: (doubling_high_multiply(values << left, multiplier) + half) >> right


@cache
def _table(function: Callable[..., Array], *arguments: int) -> Array:
    """`function` at every int16, placed so that the int16 itself is the index."""
    return function(np.arange(2**16).astype(np.int16), *arguments)


def gemmlowp_tables(memory_bits: int) -> tuple[Array, Array, Array]:
    """The gates' sigmoid and tanh, and the memory's tanh, as LiteRT computes them."""
    return (
        _table(fixed_point_math.sigmoid, GATE_BITS, 16),
        _table(fixed_point_math.tanh, GATE_BITS, 16),
        _table(fixed_point_math.tanh, memory_bits, 16),
    )


def interpolated_tables(memory_bits: int) -> tuple[Array, Array, Array]:
    """The same three as TFLite Micro computes them."""
    excess = memory_bits - GATE_BITS
    return (
        _table(fixed_point_math.sigmoid_by_table),
        _table(fixed_point_math.tanh_by_table, 0, 0),
        _table(fixed_point_math.tanh_by_table, 3 * (excess < 0), abs(excess)),
    )


class IntegerMatrix(NamedTuple):
    """y = rescale((x − zero point) · weights + bias)"""

    values: Array
    """Inputs × outputs, in float64, where the sums are exact."""
    offsets: Array
    """The bias, less what the rows' zero point adds."""
    rescale: Rescale

    @classmethod
    def of(cls, weights: Array, zero_point: int, bias: Any, rescale: Rescale) -> "IntegerMatrix":
        offsets = -zero_point * weights.sum(axis=1, dtype=np.int64)
        return cls(weights.T.astype(np.float64), offsets + (0 if bias is None else bias), rescale)

    def times(self, rows: Array) -> Array:
        sums = (rows.reshape(-1, rows.shape[-1]) @ self.values).astype(np.int64) + self.offsets
        return self.rescale(sums).reshape(*rows.shape[:-1], len(self.offsets))


class IntegerNorm(NamedTuple):
    """One gate's layer normalization. It works with ten extra fraction bits."""

    gains: Array
    shifts: Array
    rescale: Rescale
    least_variance: int

    def apply(self, sums: Array) -> Array:
        count = sums.shape[-1]
        total = sums.sum(axis=-1, keepdims=True)
        mean = np.sign(total) * (abs(total) * 1024 // count)
        # The runtime's 2**20 // count is exact only for a power of two.
        squares = np.square(sums).sum(axis=-1, keepdims=True) * (2**20 // count)
        variance = (squares - mean * mean) >> 20
        inverse = inverse_sqrt_multiplier(np.where(variance < 1, self.least_variance, variance))
        normal = multiply_by_quantized(1024 * sums - mean, *inverse)
        scaled = (normal * self.gains + self.shifts).astype(np.int32)
        return saturate(self.rescale(rounding_shift_right(scaled, 10)), 16)


class IntegerGates(Frozen, eq=False):
    """The element-wise part of a step. Runtimes differ only in these tables and roundings."""

    sigmoid: Array
    tanh: Array
    memory_tanh: Array
    kept: Rescale
    """From the forget gate times the memory, to the memory's scale."""
    admitted: Rescale
    """From the input gate times the candidate, to the memory's scale."""
    shown: Rescale
    """From the output gate times the memory's tanh, to the stored hidden values."""
    clip: int = 0
    peepholes: dict[int, Rescale] | None = None
    """By gate: what the memory adds to it."""
    norms: tuple[IntegerNorm, ...] = ()

    def update(self, sums: Array, memory: Array) -> State:
        """Takes the gates' sums as batch × gates × units."""
        memory = memory.astype(np.int64)
        forget = self._gate(sums, FORGET, memory)
        admit = self._gate(sums, INPUT, memory) if sums.shape[1] == 4 else 2**15 - 1 - forget
        candidate = self._gate(sums, CANDIDATE, memory)
        memory = saturate(self.kept(forget * memory) + self.admitted(admit * candidate), 16)
        memory = clipped(memory, self.clip)
        return self.shown(self._gate(sums, OUTPUT, memory) * self.memory_tanh[memory]), memory

    def _gate(self, sums: Array, gate: int, memory: Array) -> Array:
        total = sums[:, gate]
        if self.peepholes and gate != CANDIDATE:
            total = saturate(total + self.peepholes[gate](memory), 16)
        if self.norms:
            total = self.norms[gate].apply(total)
        return (self.tanh if gate == CANDIDATE else self.sigmoid)[total]


class IntegerLstmCell(Frozen, eq=False):
    """The formulas of `lstm.py`, with each product rescaled and each sum saturated."""

    input: IntegerMatrix
    recurrent: IntegerMatrix
    gates: IntegerGates
    projection: Rescale | None
    saturates_recurrent: bool
    """Whether the recurrent share is cut to 16 bits before it is added."""

    def project(self, sequence: Array, auxiliary: Array | None = None) -> Array:
        return saturate(self.input.times(sequence).astype(np.int64), 16)

    def step(self, projected: Array, state: State) -> State:
        hidden, memory = state
        share = self.recurrent.times(hidden)
        sums = saturate(
            projected + (saturate(share, 16) if self.saturates_recurrent else share), 16
        )
        hidden, memory = self.gates.update(sums.reshape(len(memory), -1, memory.shape[1]), memory)
        return hidden if self.projection is None else self.projection(hidden), memory
