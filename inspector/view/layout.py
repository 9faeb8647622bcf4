"""Boxes and links to coordinates.

Boxes go into ranks, and a link that skips ranks gets a lane through them. One ordering serves both
directions: only the spacing differs.
"""

import heapq
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from inspector.view.ordering import GAP, LANE, Edge, place

DIRECTIONS = ("TB", "LR")
Size = tuple[int, int]
Point = tuple[int, int]

_MARGIN = 24
_RANK_GAPS = {"TB": 40, "LR": 104}
_LANES_PER_BOX = 8
_SIDE_LANES = 12


class Layout(NamedTuple):
    width: int
    height: int
    boxes: list[tuple[int, int, int, int]]
    """Left, top, width, height."""
    routes: list[list[Point]]
    """For each link, the points that it passes through. `curves` joins them."""
    labels: list[Point]
    """Where each link's label goes."""


class _Arrangement(NamedTuple):
    rank: list[int]
    centres: list[float]
    lanes: list[list[int] | None]
    """The lane vertices of each link; None for one that goes round the side."""


@lru_cache(maxsize=32)
def lay_out(sizes: tuple[Size, ...], links: tuple[Edge, ...]) -> dict[str, Layout]:
    """The layout in each direction."""
    if not sizes:
        return dict.fromkeys(DIRECTIONS, Layout(2 * _MARGIN, 2 * _MARGIN, [], [], []))
    arrangement = _arrange([width for width, _ in sizes], links)
    return {direction: _space(arrangement, sizes, links, direction) for direction in DIRECTIONS}


def curves(route: Sequence[Point], direction: str) -> Iterator[tuple[Point, Point, Point]]:
    """Cubic Bézier segments from the route's first point, each level with the flow at its ends."""
    for (x0, y0), (x1, y1) in pairwise(route):
        if direction == "TB":
            yield (x0, (y0 + y1) // 2), (x1, (y0 + y1) // 2), (x1, y1)
        else:
            yield ((x0 + x1) // 2, y0), ((x0 + x1) // 2, y1), (x1, y1)


def _ranks(count: int, links: Sequence[Edge]) -> list[int]:
    """Longest paths from the sources. A cycle is broken at its earliest box."""
    after: list[list[int]] = [[] for _ in range(count)]
    waiting = [0] * count
    for source, target in links:
        after[source].append(target)
        waiting[target] += 1
    fed = list(waiting)
    rank, done, order = [0] * count, [False] * count, []
    ready = [box for box in range(count) if not waiting[box]]
    unfinished = (box for box in range(count) if not done[box])
    for _ in range(count):
        box = heapq.heappop(ready) if ready else next(unfinished)
        done[box] = True
        order.append(box)
        after[box] = [target for target in after[box] if not done[target]]
        for target in after[box]:
            rank[target] = max(rank[target], rank[box] + 1)
            waiting[target] -= 1
            if not waiting[target]:
                heapq.heappush(ready, target)
    # Side chains, such as a constant and its decoder, move down to where they are used.
    loose = [not feeds for feeds in fed]
    for box in order:
        if loose[box] and len(after[box]) == 1 and fed[after[box][0]] == 1:
            loose[after[box][0]] = True
    for box in reversed(order):
        if after[box] and (loose[box] or len(after[box]) > fed[box]):
            rank[box] = min(rank[target] for target in after[box]) - 1
    used = {value: at for at, value in enumerate(sorted(set(rank)))}
    return [used[value] for value in rank]


def _arrange(widths: list[int], links: Sequence[Edge]) -> _Arrangement:
    rank = _ranks(len(widths), links)
    above: list[list[int]] = [[] for _ in widths]
    trunks: dict[int, list[int]] = {}  # Links from one box share their lanes.
    lanes: list[list[int] | None] = [None] * len(links)
    spare = _LANES_PER_BOX * len(widths) + 200
    for at in sorted(range(len(links)), key=lambda at: rank[links[at][1]] - rank[links[at][0]]):
        source, target = links[at]
        skipped = rank[target] - rank[source] - 1
        trunk = trunks.setdefault(source, [source])
        if not 0 <= skipped <= spare:
            continue
        # Following a lane that is already there costs less, but not nothing.
        spare -= min(skipped, len(trunk) - 1) // 8
        while len(trunk) <= skipped:
            above.append([trunk[-1]])
            rank.append(rank[trunk[-1]] + 1)
            trunk.append(len(widths))
            widths.append(LANE)
            spare -= 1
        above[target].append(trunk[skipped])
        lanes[at] = trunk[1 : skipped + 1]
    ranks: list[list[int]] = [[] for _ in range(max(rank) + 1)]
    for vertex, at in enumerate(rank):
        ranks[at].append(vertex)
    return _Arrangement(rank, place(ranks, widths, above), lanes)


def _space(
    arrangement: _Arrangement, sizes: Sequence[Size], links: Sequence[Edge], direction: str
) -> Layout:
    """Works in (across, along) the flow, which is (x, y) only from top to bottom."""
    rank, centres, lanes = arrangement
    turned = direction == "LR"
    scale = max((height + GAP) / (width + GAP) for width, height in sizes) if turned else 1
    spans = [(height, width) for width, height in sizes] if turned else sizes
    halves = [span[0] // 2 for span in spans] + [0] * (len(centres) - len(spans))
    low = min(centre * scale - half for centre, half in zip(centres, halves, strict=True))
    across = [round(centre * scale - low) + _MARGIN for centre in centres]
    breadth = max(centre + half for centre, half in zip(across, halves, strict=True))

    depths, sways = [0] * (max(rank) + 1), [0] * (max(rank) + 1)
    for at, (_, depth) in zip(rank, spans, strict=False):
        depths[at] = max(depths[at], depth)
    for (source, target), lane in zip(links, lanes, strict=True):
        for a, b in pairwise((source, *(lane or ()), target)):
            sways[rank[a]] = max(sways[rank[a]], abs(across[a] - across[b]))
    gap = _RANK_GAPS[direction]
    starts = [_MARGIN + (gap if any(lane is None for lane in lanes) else 0)]
    for depth, sway in zip(depths, sways, strict=True):
        starts.append(starts[-1] + depth + gap + min(sway // 10, 120))
    ends = [start + depth for start, depth in zip(starts, depths, strict=False)]

    def turn(points: list[Point]) -> list[Point]:
        return [(b, a) for a, b in points] if turned else points

    entries = _entries(arrangement, across, spans, links)
    routes, labels, sides = [], [], 0
    for (source, target), lane, entry in zip(links, lanes, entries, strict=True):
        first, last = rank[source], rank[target]
        points = [(across[source], starts[first] + spans[source][1])]
        if points[0][1] < ends[first]:
            points.append((across[source], ends[first]))
        bend = len(points)
        if lane is None:
            side = breadth + GAP + 8 * (sides % _SIDE_LANES)
            points += [(side, starts[first + 1]), (side, starts[last] - gap)]
            sides += 1
        for vertex in lane or ():
            if len(points) > bend and points[-1][0] == across[vertex]:
                points[-1] = (across[vertex], ends[rank[vertex]])
            else:
                points += [(across[vertex], at[rank[vertex]]) for at in (starts, ends)]
        points.append((entry, starts[last]))
        (a0, b0), (a1, b1) = points[bend - 1 : bend + 1]
        labels.append(((a0 + a1) // 2, (b0 + b1) // 2 - 2))
        routes.append(turn(points))
    corners = turn([(across[box] - halves[box], starts[rank[box]]) for box in range(len(spans))])
    if sides:
        breadth += GAP + 8 * min(sides, _SIDE_LANES)
    [(width, height)] = turn([(breadth + _MARGIN, (starts[-1] if sides else ends[-1]) + _MARGIN)])
    boxes = [(*corner, *size) for corner, size in zip(corners, sizes, strict=True)]
    return Layout(width, height, boxes, routes, turn(labels))


def _entries(
    arrangement: _Arrangement, across: Sequence[int], spans: Sequence[Size], links: Sequence[Edge]
) -> list[int]:
    """Where each link meets its target: side by side, in the order that they arrive."""
    arrivals: dict[int, list[tuple[int, int]]] = {}
    for at, ((source, target), lane) in enumerate(zip(links, arrangement.lanes, strict=True)):
        arrivals.setdefault(target, []).append((across[lane[-1] if lane else source], at))
    entries = [0] * len(links)
    for target, arriving in arrivals.items():
        arriving.sort()
        centre, count = across[target], len(arriving)
        straight = (slot for slot, (origin, _) in enumerate(arriving) if abs(origin - centre) < 2)
        middle = next(straight, (count - 1) / 2)
        step = min(28, (spans[target][0] / 2 - 10) / max(middle, count - 1 - middle, 1))
        for slot, (_, at) in enumerate(arriving):
            entries[at] = round(centre + step * (slot - middle))
    return entries
