"""Which layer of the reference each layer of the candidate is."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator

import numpy as np

from inspector.analysis.comparing.layers import FusedGraph, GraphLayer
from inspector.analysis.matches import groups_in_both, unique_in_both
from inspector.ir import Array, Tensor

_ALIKE = 0.02
"""The relative squared distance that quantization stays under."""
_MOST_RIVALS = 2000
_LEAST_FINGERPRINT = 4
_ROUNDS = 16
LayerPair = tuple[GraphLayer, GraphLayer]


def match_layers(
    reference: FusedGraph, candidate: FusedGraph, inputs: dict[Tensor, Tensor]
) -> list[LayerPair]:
    """(reference, candidate) pairs. `inputs` gives each candidate input's counterpart."""
    seeds = [(reference.owner[ours], candidate.owner[theirs]) for theirs, ours in inputs.items()]
    matcher = _LayerMatcher(reference, candidate, seeds)
    matcher.forward()
    # Where the graphs have one shape, that settles it, even if weights or names were mixed up.
    if not all(
        layer in matcher.match or layer.is_padding for layer in reference.all + candidate.all
    ):
        matcher = _LayerMatcher(reference, candidate, seeds)
        matcher.across_gaps()
    return [(matcher.match[layer], layer) for layer in candidate.all if layer in matcher.match]


class _LayerMatcher:
    def __init__(
        self, reference: FusedGraph, candidate: FusedGraph, seeds: list[LayerPair]
    ) -> None:
        self.match: dict[GraphLayer, GraphLayer] = {}
        self._sides = reference, candidate
        self._waiting = {layer: len(layer.parents) for side in self._sides for layer in side.all}
        self._ahead: deque[LayerPair] = deque()
        self._behind: deque[LayerPair] = deque()
        self._join(seeds)

    def _join(self, pairs: Iterable[LayerPair]) -> None:
        for ours, theirs in pairs:
            if ours not in self.match and theirs not in self.match:
                self.match[ours], self.match[theirs] = theirs, ours
                for child in (*ours.children, *theirs.children):
                    self._waiting[child] -= 1
                self._ahead.append((ours, theirs))
                self._behind.append((ours, theirs))

    def _free(self, layers: Iterable[GraphLayer]) -> list[GraphLayer]:
        return [layer for layer in dict.fromkeys(layers) if layer not in self.match]

    def _settle(
        self,
        ours: Iterable[GraphLayer],
        theirs: Iterable[GraphLayer],
        key: Callable[[GraphLayer], Hashable],
    ) -> None:
        for group in groups_in_both(self._free(ours), self._free(theirs), key):
            self._join(_told_apart(*group))

    def _place(self, layer: GraphLayer) -> int:
        """A number that a layer shares with its match."""
        return min(id(layer), id(self.match[layer]))

    def forward(self) -> None:
        """Layers of one kind and size that read matched layers match."""

        def key(layer: GraphLayer) -> Hashable:
            return layer.signature, tuple(sorted(map(self._place, layer.parents)))

        sources = ([x for x in side.all if x.step and not x.parents] for side in self._sides)
        self._settle(next(sources), next(sources), key)
        while self._ahead:
            ours, theirs = (
                [child for child in layer.children if not self._waiting[child]]
                for layer in self._ahead.popleft()
            )
            self._settle(ours, theirs, key)

    def across_gaps(self) -> None:
        """For graphs that differ, as where one spells out an op that the other has whole."""
        everything = [side.all for side in self._sides]
        weighted = [[layer for layer in side if layer.has_weights] for side in everything]
        for ours, theirs in groups_in_both(weighted[0], weighted[1], lambda x: x.signature):
            if len(ours[0].fingerprint) >= _LEAST_FINGERPRINT:
                self._join(_closest(ours, theirs, lambda layer: layer.fingerprint))
        self.forward()
        ends = [
            [side.owner[side.first[t]] for t in side.plan.graph.outputs if t in side.first]
            for side in self._sides
        ]
        self._settle(ends[0], ends[1], lambda layer: layer.signature)
        for _ in range(_ROUNDS):
            self._backward()
            found = len(self.match)
            self._resume(weighted)
            if len(self.match) == found:
                break
        self._backward()

    def _backward(self) -> None:
        while self._behind:
            if self._ahead:
                self.forward()
            ours, theirs = self._behind.popleft()
            if len(ours.parents) == len(theirs.parents):
                self._settle(ours.parents, theirs.parents, lambda layer: layer.signature)

    def _resume(self, weighted: list[list[GraphLayer]]) -> None:
        """After the same match, a shared name counts; so does being the only such weights."""
        last: dict[GraphLayer, tuple[int, int]] = {}
        for at, side in enumerate(self._sides):
            for layer in side.all:
                if layer in self.match:
                    last[layer] = (self.match[layer] if at else layer).position, 0
                else:
                    place, depth = max((last[p] for p in layer.parents), default=(-1, 0))
                    last[layer] = place, depth + layer.has_weights
        ours, theirs = ([x for x in self._free(side.all) if x.name] for side in self._sides)
        self._join(unique_in_both(ours, theirs, lambda x: (x.name, x.signature, last[x])))
        ours, theirs = map(self._free, weighted)
        self._join(unique_in_both(ours, theirs, lambda x: (x.signature, last[x])))


def _told_apart(ours: list[GraphLayer], theirs: list[GraphLayer]) -> Iterator[LayerPair]:
    """Pairs among layers that are alike in kind and place, by the best evidence there is."""

    def readers(layer: GraphLayer) -> Hashable:
        return frozenset((c.signature, c.parents.index(layer)) for c in layer.children)

    clues: list[Callable[[], Iterable[LayerPair]]] = [
        lambda: _closest(ours, theirs, lambda layer: layer.fingerprint),
        lambda: unique_in_both(ours, theirs, readers) if len(ours) <= _MOST_RIVALS else (),
        lambda: _closest(ours, theirs, GraphLayer.result_fingerprint),
        lambda: unique_in_both([x for x in ours if x.name], theirs, lambda layer: layer.name),
        lambda: zip(ours, theirs, strict=True) if _interchangeable(ours, theirs) else (),
    ]
    for clue in clues:
        if len(ours) == len(theirs) == 1 or not (ours and theirs):
            break
        pairs = list(clue())
        yield from pairs
        taken = {layer for pair in pairs for layer in pair}
        ours, theirs = ([x for x in side if x not in taken] for side in (ours, theirs))
    if len(ours) == len(theirs) == 1:
        yield ours[0], theirs[0]


def _interchangeable(ours: list[GraphLayer], theirs: list[GraphLayer]) -> bool:
    """Whether the layers on each side all give one result, so that no choice is wrong."""
    return len(ours) == len(theirs) and all(
        len({(x.fingerprint.tobytes(), x.result_fingerprint().tobytes()) for x in side}) == 1
        for side in (ours, theirs)
    )


def _closest(
    ours: list[GraphLayer], theirs: list[GraphLayer], describe: Callable[[GraphLayer], Array]
) -> Iterator[LayerPair]:
    """The pairs whose descriptions are alike, and far more so than any rival's."""
    if max(len(ours), len(theirs)) > _MOST_RIVALS:
        return
    described = [describe(layer) for layer in ours + theirs]
    width = max(map(len, described))
    table = np.array([np.pad(row, (0, width - len(row))) for row in described])
    left, right = table[: len(ours)], table[len(ours) :]
    energy = (left**2).sum(axis=1)[:, None] + (right**2).sum(axis=1)
    distance = 1 + 1e-12 - 2 * (left @ right.T) / np.maximum(energy, 1e-300)
    for row, column in enumerate(distance.argmin(axis=1)):
        near = 4 * distance[row, column]
        alone = (distance[row] <= near).sum() == (distance[:, column] <= near).sum() == 1
        if alone and distance[row, column] < _ALIKE:
            yield ours[row], theirs[column]
