"""Filters on the mel scale."""

from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import shape_rule


class MelFilters(Op):
    """A (frequency bins, bands) matrix of triangles, whose corners fall on whole bins."""

    dtype: np.dtype[Any]

    kind = "mel filters"
    shape_inputs = (0, 1)

    @shape_rule
    def shapes(self, bands: Array, length: Array, *_: Shape) -> list[Shape]:
        return [(length.item() // 2 + 1, bands.item())]

    def forward(self, *inputs: Array) -> Array:
        bands, length, rate, *edges = (each.item() for each in inputs)
        if not 0 <= edges[0] <= edges[1] <= rate / 2 or rate <= 0:
            raise ModelError(f"the edges {edges} do not lie between 0 and half the rate, {rate}")
        reserve((length // 2 + 1, bands), np.float64)
        low, high = 2595 * np.log10(1 + np.array(edges) / 700)
        hertz = 700 * (10 ** (np.linspace(low, high, bands + 2, endpoint=False) / 2595) - 1)
        corners, bins = (length + 1) * hertz // rate, np.arange(length // 2 + 1)[:, None]
        peaks = corners[1:-1]
        widths = np.where(bins < peaks, peaks - corners[:-2], corners[2:] - peaks)
        return np.maximum(1 - abs(bins - peaks) / np.maximum(widths, 1), 0).astype(self.dtype)
