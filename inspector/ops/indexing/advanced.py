"""Reading and writing with arrays of indices, as between NumPy's brackets."""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.indices import brackets
from inspector.ops.base.op import Operand
from inspector.ops.base.shape_rules import known
from inspector.ops.base.shapes import SameShape, broadcast_shapes
from inspector.ops.shape.rearrangement import Rearrangement


class Index(Rearrangement):
    """x[i, :, j], with an operand for each entry. One that is omitted takes its whole axis.

    A boolean one is a mask, over as many axes as it has.
    """

    kind = "index"

    def forward(self, values: Array, *indices: Array | None) -> Array:
        operands = [x if x is None else Operand(x.shape, x.dtype, x.view) for x in indices]
        (shape,) = self.shapes(values, *operands) or [()]
        reserve(shape, values.dtype)
        return values[brackets(indices)]

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        dims, picks, places = list(inputs[0].shape), [], []
        kept: list[int] = []
        for operand in inputs[1:]:
            if operand is None:
                kept.append(dims.pop(0))
                continue
            places.append(len(kept))
            if operand.dtype.kind != "b":
                picks.append(operand.shape)
                dims.pop(0)
            elif (mask := known(operand)) is None:
                return None
            else:
                picks.append((np.count_nonzero(mask),))
                del dims[: mask.ndim]
        # Indices that stand together keep their place. Otherwise their axes come first.
        at = places[0] if len(set(places)) == 1 else 0
        return [(*kept[:at], *broadcast_shapes(*picks), *kept[at:], *dims)]


class MaskedScatter(SameShape, Rearrangement):
    """Where the mask is true, the elements of a source go in, one after another."""

    kind = "scatter"
    moved = slice(0, None, 2)

    def forward(self, values: Array, mask: Array, source: Array) -> Array:
        result, mask = values.copy(), np.broadcast_to(mask, values.shape)
        result[mask] = source.ravel()[: np.count_nonzero(mask)]
        return result
