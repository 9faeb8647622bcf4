"""Keeps the labels of neighbouring edges off each other."""

from collections.abc import Sequence

from inspector.view.layout import Layout

_LETTER_WIDTH = 5.6
_LINE_HEIGHT = 13


def staggered(layout: Layout, texts: Sequence[str]) -> Layout:
    """Labels that would collide in the gap between two ranks share it out in two or three lines."""
    places = list(layout.labels)
    spans = sorted(
        (y, x - _LETTER_WIDTH * len(text) / 2, x + _LETTER_WIDTH * len(text) / 2, at)
        for at, ((x, y), text) in enumerate(zip(places, texts, strict=True))
        if text
    )
    crowds: list[list[int]] = []
    level, reach = None, 0.0
    for y, left, right, at in spans:
        if y != level or left > reach:
            crowds.append([])
            level, reach = y, right
        crowds[-1].append(at)
        reach = max(reach, right)
    for crowd in crowds:
        lines = min(len(crowd), 3)
        for turn, at in enumerate(crowd):
            x, y = places[at]
            places[at] = x, y + round(_LINE_HEIGHT * (turn % lines - (lines - 1) / 2))
    return layout._replace(labels=places)
