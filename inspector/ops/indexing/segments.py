"""Ops that combine the elements that indices send to the same place."""

from typing import Any

import numpy as np

from inspector.errors import ModelError, RunError
from inspector.ir import Array, Shape
from inspector.kernels.indices import in_range
from inspector.kernels.padding import filled
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import common_shape, known, sizes


class ReduceSegments(Op):
    """Combines the slices that have the same id. A slice with a negative id is dropped."""

    combine: np.ufunc
    sorted_ids: bool = False
    """The ids rise from 0 and tell how many segments there are. Otherwise an operand does."""

    kind = "reduce segments"

    @property
    def shape_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        return (1 if self.sorted_ids else 2,)

    def forward(self, values: Array, ids: Array, count: Any = None) -> Array:
        count = _count_of_sorted(ids) if self.sorted_ids else count
        result = filled(_segmented(values, ids, count), self._neutral(values), values.dtype)
        kept = ids >= 0
        self.combine.at(result, in_range(ids[kept], len(result)), values[kept])
        return result

    def _neutral(self, values: Array) -> Any:
        """What an empty segment gives. For floats the extremes are finite."""
        if self.combine.identity is not None:
            return self.combine.identity
        extremes = np.finfo(values.dtype) if values.dtype.kind == "f" else np.iinfo(values.dtype)
        return extremes.min if self.combine is np.maximum else extremes.max

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        given = known(inputs[self.shape_inputs[0]])
        if given is None:
            return None
        count = _count_of_sorted(given) if self.sorted_ids else given
        return [_segmented(inputs[0], inputs[1], count)]


def _count_of_sorted(ids: Array) -> Array:
    rises = np.diff(ids)
    if ids[:1].any() or ((rises < 0) | (rises > 1)).any():
        raise RunError("segment ids must start at 0 and rise by at most 1")
    return np.array(ids.max(initial=-1) + 1)


def _segmented(values: Any, ids: Any, count: Array) -> Shape:
    rank = len(ids.shape)
    if common_shape([values.shape[:rank], ids.shape]) is None or count.size != 1:
        raise ModelError(f"segment ids of {ids.shape} do not fit values of {values.shape}")
    return sizes(count) + values.shape[rank:]
