"""Keeps the labels of edges off each other, and off the cards."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, compress, pairwise

from msgspec.structs import replace

from inspector.view.lettering import text_width
from inspector.view.protocol import Layout, Point

_LETTER_WIDTH = 6
_LINE_HEIGHT = 13
_ROOM_ALONG = 110
"""What a label has between two ranks, from left to right."""


def with_room_for_labels(layouts: dict[str, Layout], texts: Sequence[str]) -> dict[str, Layout]:
    return {"TB": staggered(layouts["TB"], texts), "LR": _stretched(layouts["LR"], texts)}


def _stretched(layout: Layout, texts: Sequence[str]) -> Layout:
    """Widens each gap between ranks that has a label too long for it."""
    lacking: dict[int, int] = {}
    for (x, _), text in zip(layout.labels, texts, strict=True):
        if text and (lack := round(text_width(text, 10)) - _ROOM_ALONG) > 0:
            lacking[x] = max(lack, lacking.get(x, 0))
    if not lacking:
        return layout
    gaps = sorted(lacking)
    shifts = list(accumulate((lacking[x] for x in gaps), initial=0))

    def moved(x: int) -> int:
        return x + shifts[bisect_left(gaps, x)]

    return Layout(
        layout.width + shifts[-1],
        layout.height,
        [(moved(x), y, width, height) for x, y, width, height in layout.boxes],
        [[(moved(x), y) for x, y in route] for route in layout.routes],
        [(moved(x) + lacking.get(x, 0) // 2, y) for x, y in layout.labels],
    )


def staggered(layout: Layout, texts: Sequence[str]) -> Layout:
    """Labels that would collide in the gap between two ranks share it out in two or three lines."""
    places = list(layout.labels)
    levels: dict[int, list[int]] = {}
    for at in compress(range(len(places)), texts):
        levels.setdefault(places[at][1], []).append(at)
    for level in levels.values():
        for crowd in _crowds(level, layout.labels, texts) if len(level) > 1 else ():
            lines = min(len(crowd), 3)
            for place, at in enumerate(crowd):
                y = places[at][1] + round(_LINE_HEIGHT * (place % lines - (lines - 1) / 2))
                places[at] = _on_route(layout.routes[at], y) or (places[at][0], y)
    return replace(layout, labels=places)


def _on_route(route: Sequence[Point], y: int) -> Point | None:
    """Where an edge first passes a height. Beside its own edge, a label would seem another's."""
    for (x0, y0), (x1, y1) in pairwise(route):
        if y0 <= y < y1:
            # Measured from its middle, a bend of `curves` is at (1.5u − 2u³, 0.75u + u³).
            u = math.sinh(math.asinh(4 * (y - y0) / (y1 - y0) - 2) / 3)
            return round(x0 + (x1 - x0) * (0.5 + 1.5 * u - 2 * u**3)), y
    return None


def _crowds(level: list[int], places: Sequence[Point], texts: Sequence[str]) -> list[list[int]]:
    halves = ((places[at][0], _LETTER_WIDTH * len(texts[at]) / 2, at) for at in level)
    crowds: list[list[int]] = []
    right_end = float("-inf")
    for left, right, at in sorted((x - half, x + half, at) for x, half, at in halves):
        if left > right_end:
            crowds.append([])
        crowds[-1].append(at)
        right_end = max(right_end, right)
    return crowds
