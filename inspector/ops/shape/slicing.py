"""Ops that read or replace a box of a tensor."""

from collections.abc import Sequence
from typing import Any

from inspector.errors import ModelError, UnsupportedError
from inspector.ir import Array, Shape
from inspector.ir.formula import Formula, maximum, minimum, names_in
from inspector.ops.base.shape_rules import integers, is_negative, known, per_axis, shape_rule, sizes
from inspector.ops.base.shapes import SameShape
from inspector.ops.shape.rearrangement import Rearrangement

_TO_THE_END = 2**31 - 1
"""Exporters write this, or more, for an open end."""


class _Slicing(Rearrangement):
    """values[index]. Each op says how it comes by the index."""

    kind = "slice"
    shape_inputs = (1, 2, 3, 4)

    def index(self, shape: Shape, *operands: Any) -> list[Any]:
        """What Python would have between the brackets."""
        raise NotImplementedError

    def forward(self, values: Array, *operands: Array | None) -> Array:
        index = self.index(values.shape, *operands)
        # The ellipsis keeps a single element an array.
        return values[tuple(index) if ... in index else (*index, ...)]

    @shape_rule
    def shapes(self, values: Shape, *operands: Array | None) -> list[Shape]:
        return [_indexed_shape(values, self.index(values, *operands))]


def _indexed_shape(shape: Shape, index: list[Any]) -> Shape:
    spare = len(shape) - sum(entry not in (None, ...) for entry in index)
    if spare < 0 or index.count(...) > 1:
        raise IndexError(f"{index} is no index for {len(shape)} axes")
    at = index.index(...) if ... in index else len(index)
    dims, result = iter(shape), []
    for entry in [*index[:at], *[slice(None)] * spare, *index[at + 1 :]]:
        if entry is None:
            result.append(1)
        elif isinstance(entry, slice):
            result.append(_slice_length(next(dims), entry))
        elif is_negative((dim := next(dims)) - 1 - entry) or is_negative(dim + entry):
            raise IndexError(f"the index {entry} is out of range for an axis of size {dim}")
    return tuple(result)


def _slice_length(dim: int, part: slice) -> int:
    """len(range(dim)[part]), also for formulas."""
    if not names_in((dim, part.start, part.stop, part.step)):
        return len(range(dim)[part])

    def position(bound: Any, default: int) -> int:
        if bound is None:
            return default
        if not isinstance(bound, Formula) and abs(bound) >= _TO_THE_END:
            return dim if bound > 0 else -1
        return bound + dim if bound < 0 else bound

    step = 1 if part.step is None else part.step
    if step > 0:
        span = minimum(position(part.stop, dim), dim) - maximum(position(part.start, 0), 0)
    else:
        span = minimum(position(part.start, dim), dim - 1) - maximum(position(part.stop, -1), -1)
    return maximum(-(-span // (step if step > 0 else -step)), 0)


class Slice(_Slicing):
    """A box, by its corner and its size. A size of -1 runs to the end of its axis."""

    def index(self, shape: Shape, *operands: Any) -> list[Any]:
        starts, lengths = (per_axis(integers(each), len(shape)) for each in operands)
        box = []
        for start, length, dim in zip(starts, lengths, shape, strict=True):
            stop = dim if length == -1 else start + length
            if any(map(is_negative, (start, stop - start, dim - stop))):
                raise ModelError(f"a box of {lengths} at {starts} does not fit in {shape}")
            box.append(slice(start, stop))
        return box

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        size = known(inputs[2])
        if size is not None and not any(map(is_negative, integers(size))):
            return [sizes(size)]  # wherever it begins
        return super().shapes(*inputs)


class SliceAxes(_Slicing):
    """start:end:step on some axes. The operands list the starts, ends, axes and steps."""

    bounds: tuple[Shape | None, ...] = ()
    """The same lists, where there are no operands for them."""

    def index(self, shape: Shape, *operands: Any) -> list[Any]:
        box = [slice(None)] * len(shape)
        lists = (None if each is None else integers(each) for each in operands)
        for axis, start, end, step in self.cuts(*lists):
            # Unlike in Python, a start before the front is the front, even going backward.
            box[axis] = slice(maximum(start, -shape[axis]) if step < 0 else start, end, step)
        return box

    def cuts(self, *lists: Sequence[Any] | None) -> list[tuple[int, Any, Any, int]]:
        """(axis, start, end, step) for each axis that is cut."""
        starts, ends, axes, steps = (*(lists or self.bounds), None, None, None, None)[:4]
        if starts is None or ends is None:
            raise ModelError("it has no starts or no ends")
        axes, steps = axes or range(len(starts)), steps or [1] * len(starts)
        return list(zip(axes, starts, ends, steps, strict=True))


class StridedSlice(_Slicing):
    """Python's `values[...]`. Bit i of each mask is about entry i between the brackets."""

    open_begin: int = 0
    open_end: int = 0
    ellipsis: int = 0
    new_axis: int = 0
    single_index: int = 0
    end_is_length: bool = False

    def index(self, shape: Shape, *operands: Any) -> list[Any]:
        entries = zip(*map(integers, operands), strict=True)
        index = [self._entry(1 << at, *entry) for at, entry in enumerate(entries)]
        return self._with_lengths(index, shape) if self.end_is_length else index

    def _entry(self, bit: int, start: int, stop: int, step: int) -> Any:
        if self.ellipsis & bit:
            return ...
        if self.new_axis & bit:
            return None
        if self.single_index & bit:
            if step <= 0:
                # The runtimes copy nothing then, and leave the result uninitialized.
                raise UnsupportedError(f"there is no kernel for a single index with stride {step}")
            return 0 if self.open_begin & bit else start
        return slice(
            None if self.open_begin & bit else start, None if self.open_end & bit else stop, step
        )

    def _with_lengths(self, index: list[Any], shape: Shape) -> list[Any]:
        """The same index, with each stop counted from its start."""
        if self.ellipsis or self.new_axis or self.open_end:
            raise UnsupportedError("there is no kernel for lengths with an open end or a new axis")
        for axis, entry in enumerate(index):
            if isinstance(entry, slice):
                start = entry.indices(shape[axis])[0]
                stop = start + entry.stop
                if start < 0 or not 0 <= stop <= shape[axis]:
                    raise ModelError(f"{start}:{stop} does not fit an axis of size {shape[axis]}")
                index[axis] = slice(start, stop, entry.step)
        return index


class UpdateSlice(SameShape, Rearrangement):
    """A start that would leave the update hanging over an edge is moved until it fits."""

    kind = "update slice"
    moved = slice(0, 2)

    def forward(self, values: Array, update: Array, begin: Array) -> Array:
        box = []
        for start, length, dim in zip(integers(begin), update.shape, values.shape, strict=True):
            if length > dim:
                raise ModelError(f"an update of {update.shape} does not fit in {values.shape}")
            start = min(max(start, 0), dim - length)
            box.append(slice(start, start + length))
        result = values.copy()
        result[tuple(box)] = update
        return result
