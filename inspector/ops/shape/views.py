"""A write through a view, as a new tensor."""

from typing import Any

import numpy as np

from inspector.ir import Array
from inspector.ops.base.context import as_tuple
from inspector.ops.base.op import Op
from inspector.ops.base.shapes import SameShape
from inspector.ops.shape.rearrangement import Rearrangement


class WriteView(SameShape, Rearrangement):
    """A copy of `whole`, after view(whole)[...] = values"""

    view: Op
    result: int = 0
    """Which part, for a view such as a split."""

    kind = "write view"
    moved = slice(0, 2)

    def forward(self, whole: Array, values: Array, *others: Any) -> Array:
        numbers = np.arange(whole.size).reshape(whole.shape)
        positions = as_tuple(self.view.forward(numbers, *others))[self.result]
        result = np.array(whole, order="C")
        result.reshape(-1)[positions.astype(np.intp, copy=False)] = values
        return result
