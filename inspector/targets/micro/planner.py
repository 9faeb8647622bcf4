"""TFLite Micro's greedy planner: the largest buffer first, each at the lowest offset that is free.

Micro walks a list of all the buffers placed so far. Here a segment tree over time holds merged
ranges of addresses, which gives the same offsets without the quadratic walk.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

Ranges = list[int]
"""Disjoint ranges of addresses, as their sorted bounds: start, end, start, end, ..."""


class BufferRequest(NamedTuple):
    size: int
    first: int
    last: int
    """The steps during which it is live, both included."""
    offset: int | None = None
    """Set if the model fixes it."""


def plan_offsets(requests: Sequence[BufferRequest]) -> list[int]:
    origin = min((request.first for request in requests), default=0)
    leaves = 1 << max((request.last - origin for request in requests), default=0).bit_length()
    # No tree node that is wider than the longest lifetime is ever asked about.
    levels = range(max((r.last - r.first + 1 for r in requests), default=0).bit_length())
    # Two lifetimes overlap if one holds the start of the other, so there are two questions to ask.
    spanning: dict[int, Ranges] = {}  # of buffers that are live throughout a tree node's steps
    starting: dict[int, Ranges] = {}  # of buffers that start within them
    offsets = [0] * len(requests)
    # Fixed buffers go first. Among equal sizes, Micro places the later one first.
    order = [(request.offset is not None, request.size, at) for at, request in enumerate(requests)]
    for _, _, at in sorted(order, reverse=True):
        size, first, last, offset = requests[at]
        leaf = leaves + first - origin
        cover = _cover(leaf, leaves + last - origin + 1)
        if offset is None:
            taken = [spanning[part] for level in levels if (part := leaf >> level) in spanning]
            offset = _first_fit(
                size, taken + [starting[part] for part in cover if part in starting]
            )
        offsets[at] = offset
        if size:
            for part in cover:
                _take(spanning.setdefault(part, []), offset, offset + size)
            for level in levels:
                if not _take(starting.setdefault(leaf >> level, []), offset, offset + size):
                    break  # Whatever a tree node holds, those above it hold too.
    return offsets


def _cover(low: int, high: int) -> list[int]:
    """The fewest tree nodes that make up the leaves from `low` up to `high`."""
    parts = []
    while low < high:
        if low & 1:
            parts.append(low)
        if high & 1:
            parts.append(high - 1)
        low, high = (low + 1) >> 1, high >> 1
    return parts


def _first_fit(size: int, taken: list[Ranges]) -> int:
    offset, tried = 0, None
    while offset != tried:
        tried = offset
        for bounds in taken:
            at = bisect_right(bounds, offset)
            while at < len(bounds) and (at & 1 or bounds[at] < offset + size):
                offset = bounds[at | 1]
                at = (at | 1) + 1
    return offset


def _take(bounds: Ranges, start: int, end: int) -> bool:
    """Add a range. False if all of it was there already."""
    low, high = bisect_left(bounds, start), bisect_right(bounds, end)
    if low & 1 and low == high:
        return False
    merged = [start] * (not low & 1) + [end] * (not high & 1)
    changed = bounds[low:high] != merged
    bounds[low:high] = merged
    return changed
