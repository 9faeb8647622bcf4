"""Ops that find elements by their values."""

from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import integers, is_negative, shape_rule, with_dim
from inspector.ops.base.shapes import SameShape


class TopK(Op):
    """The k largest values, in falling order, and their indices. Ties go to the lower index."""

    axis: int = -1
    largest: bool = True
    """Otherwise the smallest, in rising order."""
    k: int | None = None
    """None takes it from the second input."""

    kind = "top k"
    shape_inputs = (1,)

    def forward(self, values: Array, k: Array | None = None) -> tuple[Array, Array]:
        count = self._shape(values.shape, k)[self.axis]
        # Unlike negation, inverting the bits reverses the order of every integer.
        falling = ~values if values.dtype.kind in "iu" else -values
        keys = falling if self.largest else values
        indices = keys.argsort(self.axis, kind="stable").take(np.arange(count), self.axis)
        return np.take_along_axis(values, indices, self.axis), indices

    def backward(self, step: BackwardContext) -> InputGradients:
        back = np.zeros_like(step.x)
        np.put_along_axis(back, step.results[1], step.dy, self.axis)
        return {0: back}

    def quantized(self, context: KernelContext) -> Kernel:
        return self.forward

    @shape_rule
    def shapes(self, values: Shape, k: Array | None = None) -> list[Shape]:
        return [self._shape(values, k)] * 2

    def _shape(self, shape: Shape, k: Any) -> Shape:
        count = self.k
        if count is None:
            (count,) = integers(k)
        if is_negative(count) or is_negative(shape[self.axis] - count):
            raise ModelError(f"an axis of size {shape[self.axis]} has no top {count}")
        return with_dim(shape, self.axis, count)


class _SizedByValues(Op):
    """Compares stored values; only a run tells how many results there are."""

    shape_inputs = (0,)

    def quantized(self, context: KernelContext) -> Kernel:
        return self.forward


class Unique(_SizedByValues):
    """The distinct values, or slices along an axis."""

    axis: int | None = None
    sorts: bool = False
    """Otherwise they come in order of appearance."""
    outputs: tuple[str, ...] = ("values", "places")
    """`places` is each element's among the values; `firsts` and `counts` are for each value."""

    kind = "unique"

    def forward(self, values: Array) -> tuple[Array, ...]:
        distinct, firsts, places, counts = np.unique(values, True, True, True, self.axis)
        order = np.arange(len(firsts)) if self.sorts else firsts.argsort()
        found = {
            "values": distinct.take(order, self.axis),
            "firsts": firsts[order],
            "places": order.argsort()[places.ravel()],
            "counts": counts[order],
        }
        return tuple(found[name] for name in self.outputs)


class NonZero(_SizedByValues):
    """A row of coordinates for each element that is not zero, or else a column."""

    in_columns: bool = False

    kind = "non-zero"

    def forward(self, values: Array) -> Array:
        return np.argwhere(values).T if self.in_columns else np.argwhere(values)


class Bucketize(SameShape):
    """How many boundaries are at or below each value."""

    boundaries: tuple[float, ...]

    kind = "bucketize"

    def forward(self, values: Array) -> Array:
        if list(self.boundaries) != sorted(self.boundaries):
            raise ModelError("its boundaries are not in rising order")
        # In C, an integer that is compared with a float32 becomes one.
        compared = values.astype(np.float32) if values.dtype.kind in "iu" else values
        return np.searchsorted(np.array(self.boundaries, np.float32), compared, "right")
