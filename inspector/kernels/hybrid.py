"""Dynamic-range ("hybrid") ops: float inputs are quantized on the fly to meet int8 weights."""

from typing import NamedTuple

import numpy as np

from inspector.ir import Array
from inspector.kernels.fixed_point import round_half_away


class QuantizedRows(NamedTuple):
    steps: Array
    """The int8 values less the row's zero point, as float32."""
    scales: Array
    """One for each row, as a column."""


def quantize_rows(rows: Array, asymmetric: bool) -> QuantizedRows:
    """steps = round(x ÷ scale), with the runtime's order of float32 operations.

    A row's scale is max |x| ÷ 127; if asymmetric, (max(x, 0) − min(x, 0)) ÷ 255.
    """
    if not asymmetric:
        largest = np.abs(rows).max(axis=-1, keepdims=True, initial=0)
        largest = np.where(largest == 0, np.float32(127), largest)
        steps = round_half_away(rows * (np.float32(127) / largest)).clip(-127, 127)
        return QuantizedRows(steps.astype(np.float32), largest / np.float32(127))
    low = rows.min(axis=-1, keepdims=True, initial=0).astype(np.float64)
    high = rows.max(axis=-1, keepdims=True, initial=0).astype(np.float64)
    exact = np.where(low == high, 1, (high - low) / 255)
    # The zero point is worked out from whichever end gives the smaller error.
    from_low = 128 + abs(low / exact) < 127 + abs(high / exact)
    zero = np.where(from_low, -128 - low / exact, 127 - high / exact)
    zero = round_half_away(zero.clip(-128, 127)).astype(np.float32)
    scales = exact.astype(np.float32)
    stored = round_half_away(zero + rows * (np.float32(1) / scales)).clip(-128, 127)
    return QuantizedRows(stored.astype(np.float32) - zero, scales)
