"""The longest common subsequence of two sequences that differ little (Myers, 1986)."""

from collections.abc import Sequence

_MOST_EDITS = 400


def aligned(left: Sequence[int], right: Sequence[int]) -> list[tuple[int, int]]:
    """The positions of the items that they share, in order; none if they differ too much."""
    # After each number of edits: for each diagonal x - y, the furthest x that can be reached.
    history: list[dict[int, int]] = [{1: 0}]
    for edits in range(_MOST_EDITS):
        reached = {}
        for diagonal in range(-edits, edits + 1, 2):
            x = _start(history[-1], diagonal)[1]
            while x < len(left) and x - diagonal < len(right) and left[x] == right[x - diagonal]:
                x += 1
            reached[diagonal] = x
            if x >= len(left) and x - diagonal >= len(right):
                return _trace_back(history, diagonal, x)
        history.append(reached)
    return []


def _start(before: dict[int, int], diagonal: int) -> tuple[int, int]:
    """The neighbouring diagonal from which one edit gets furthest, and the x that it gets to."""
    by_removal, by_insertion = before.get(diagonal - 1, -2) + 1, before.get(diagonal + 1, -1)
    return (diagonal - 1, by_removal) if by_removal > by_insertion else (diagonal + 1, by_insertion)


def _trace_back(history: list[dict[int, int]], diagonal: int, x: int) -> list[tuple[int, int]]:
    shared = []
    for before in reversed(history):
        previous, start = _start(before, diagonal)
        shared += [(at, at - diagonal) for at in reversed(range(start, x))]
        diagonal, x = previous, before[previous]
    return shared[::-1]
