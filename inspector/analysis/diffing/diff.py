"""From matched nodes to a list of changes."""

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import islice

import numpy as np

from inspector.analysis.comparing.arrangement import by_layout
from inspector.analysis.diffing.differences import (
    NOISE,
    Difference,
    NodeComparer,
    result_role,
    same_dims,
)
from inspector.analysis.diffing.labels import DiffSide, Label
from inspector.analysis.diffing.matching import match_io, match_nodes
from inspector.analysis.diffing.result import Change, Diff
from inspector.analysis.diffing.spelling import absorb
from inspector.analysis.diffing.whole_model import of_models
from inspector.analysis.matches import unique_in_both
from inspector.display.text import format_value
from inspector.formats.conventions import called_graphs
from inspector.ir import Graph, Model, Node, Tensor

_MOST_SOURCES = 16


def diff_models(a: Model, b: Model) -> Diff:
    if a is b:
        return Diff(a, b, (), (), {node: node for graph in a.graphs for node in graph.nodes})
    numbers: dict[Hashable, int] = {}
    sides = [DiffSide(a, b, numbers), DiffSide(b, a, numbers)]
    labels = {n: side.label(n) for side in sides for g in side.model.graphs for n in g.nodes}
    changes: list[Change] = []
    general: list[Difference] = []
    with np.errstate(all="ignore"):
        matching = _GraphMatching(sides, labels)
        for _, found in sorted(matching.diffs.items()):
            changes += found.changes(matching.graphs)
            general += found.of_io()
    changes += [Change("removed", None, n) for g in matching.free(0) for n in g.nodes]
    changes += [Change("added", n, None) for g in matching.free(1) for n in g.nodes]
    matches = {old: new for found in matching.diffs.values() for old, new in found.matches.items()}
    ends = {old: new for found in matching.diffs.values() for old, new in found.ends()}
    general[:0] = of_models(a, b, matches, ends)
    real = tuple(difference for difference in general if difference.aspect != NOISE)
    return Diff(a, b, _only(changes, noise=False), real, matches, _only(changes, noise=True))


def _only(changes: Iterable[Change], noise: bool) -> tuple[Change, ...]:
    kept = []
    for change in changes:
        differences = tuple(each for each in change.differences if (each.aspect == NOISE) == noise)
        if differences or not (noise or change.differences):
            kept.append(replace(change, differences=differences))
    return tuple(kept)


class _GraphMatching:
    """Graphs are known by what calls them; failing that by their names, and then in order."""

    def __init__(self, sides: list[DiffSide], labels: Mapping[Node, Label]) -> None:
        self._sides, self._labels, self._comparer = sides, labels, NodeComparer(*sides)
        self.graphs: dict[int, int] = {}
        """The new index for each old one."""
        self.diffs: dict[int, _GraphDiff] = {}
        """By the new index."""
        a, b = (side.model for side in sides)
        self._match([(0, 0)])
        entries = unique_in_both(a.signatures, b.signatures, lambda signature: signature.name)
        self._match((old.graph, new.graph) for old, new in entries)
        named = unique_in_both(self.free(0), self.free(1), lambda graph: graph.name)
        self._match((old.index, new.index) for old, new in named)
        self._match((x.index, y.index) for x, y in zip(self.free(0), self.free(1), strict=False))

    def free(self, side: int) -> list[Graph]:
        taken = self.diffs if side else self.graphs
        return [graph for graph in self._sides[side].model.graphs if graph.index not in taken]

    def _match(self, pairs: Iterable[tuple[int, int]]) -> None:
        pending, (a, b) = deque(pairs), (side.model for side in self._sides)
        while pending:
            old, new = pending.popleft()
            if old in self.graphs or new in self.diffs:
                continue
            found = _GraphDiff(a.graphs[old], b.graphs[new], self._labels, self._comparer)
            self.graphs[old], self.diffs[new] = new, found
            for before, after in found.matches.items():
                if before.subgraphs:
                    called = called_graphs(after)
                    for name, indices in called_graphs(before).items():
                        pending += zip(indices, called.get(name, ()), strict=False)


class _GraphDiff:
    def __init__(
        self, old: Graph, new: Graph, labels: Mapping[Node, Label], comparer: NodeComparer
    ) -> None:
        self._old, self._new, self._labels, self._comparer = old, new, labels, comparer
        self._sides = sides = comparer.sides
        self.matches = match_nodes(old, new, labels)
        self._older = {after: before for before, after in self.matches.items()}
        self._absorbed: set[Node] = set()
        if sides[0].translates:
            a, b = sides
            self._absorbed = absorb(a, b, old, self.matches) | absorb(b, a, new, self._older)
        # For each tensor, what it comes from once added and removed nodes are looked through.
        # Both graphs' tensors are described by the new graph's.
        self._sources: dict[Tensor | None, tuple[Tensor, ...]] = {t: (t,) for t in new.inputs}
        self._sources |= {before: (after,) for before, after in match_io(old.inputs, new.inputs)}
        for before, after in self.matches.items():
            self._sources.update((tensor, (tensor,)) for tensor in after.outputs)
            self._sources.update(zip(before.outputs, zip(after.outputs), strict=False))
            for was, now in zip(before.inputs, after.inputs, strict=False):
                is_state = was and now and was.is_variable and now.is_variable
                if is_state and now and was not in self._sources and now not in self._sources:
                    self._sources[was] = self._sources[now] = (now,)
        for node in (*old.nodes, *new.nodes):
            if node not in self.matches and node not in self._older:
                found = dict.fromkeys(s for t in node.inputs for s in self._sources.get(t, ()))
                self._sources.update(dict.fromkeys(node.outputs, (*islice(found, _MOST_SOURCES),)))

    def changes(self, graphs: Mapping[int, int]) -> list[Change]:
        """In the new graph's order, with each removed node after the one that fed it."""
        placed = [(place, Change("removed", None, n, (), *ends)) for place, n, ends in self._gone()]
        for node in self._new.nodes:
            before = self._older.get(node)
            if node in self._absorbed:
                continue
            if before is None:
                placed.append((node.index, Change("added", node, None)))
            elif differences := (
                *self._differences(before, node),
                *self._calls(before, node, graphs),
            ):
                placed.append((node.index, Change("changed", node, before, differences)))
        return [change for _, change in sorted(placed, key=lambda item: item[0])]

    def _gone(self) -> Iterator[tuple[float, Node, tuple[Node | None, Node | None]]]:
        removed = [node for node in self._old.nodes if node not in self.matches]
        precedes: dict[Node, Node | None] = {}
        for node in reversed(removed):
            readers = (r for tensor in node.outputs for r in self._old.consumers(tensor))
            kept = (self.matches.get(reader) or precedes.get(reader) for reader in readers)
            precedes[node] = next(filter(None, kept), None)
        for node in removed:
            sources = (s for tensor in node.inputs for s in self._sources.get(tensor, ()))
            follows = next(filter(None, map(self._new.producer, sources)), None)
            if node not in self._absorbed:
                yield (follows.index if follows else -1) + 0.5, node, (follows, precedes[node])

    def _differences(self, before: Node, after: Node) -> tuple[Difference, ...]:
        found: list[Difference] = []
        # Between formats, a label leaves out the arguments that depend on the layout.
        if self._labels[before].exact != self._labels[after].exact or self._sides[0].translates:
            found += self._comparer.of_nodes(before, after)
            # A shape that only follows from a change further up is not a change of its own.
            reshapes = self._sides[0].reshapes(before)
            operands = islice(
                zip(before.inputs, after.inputs, strict=False), 1 if reshapes else None
            )
            is_changed = any(difference.aspect != NOISE for difference in found)
            if is_changed or all(same_dims(old, new) for old, new in operands if old and new):
                found += [
                    Difference("shape", result_role(after, slot), old.dims, new.dims)
                    for slot, (old, new) in enumerate(zip(before.outputs, after.outputs))  # noqa: B905
                    if not same_dims(old, new)
                ]
        if (before.undecoded or after.undecoded) and self._hides_options(before, after):
            found.append(Difference("argument", "options", "not read", "not compared"))
        return (*found, *self._of_state(before, after), *self._rewired(before, after))

    def _hides_options(self, before: Node, after: Node) -> bool:
        nodes = zip(self._sides, (before, after), strict=True)
        unread = any(side.conventions.has_unread_options(node) for side, node in nodes)
        return unread and len({side.model.origin.sha256() for side in self._sides}) > 1

    def _of_state(self, before: Node, after: Node) -> Iterator[Difference]:
        for slot, (old, new) in enumerate(zip(before.inputs, after.inputs, strict=False)):
            if old and new and (old.is_variable or new.is_variable):
                role = self._sides[1].dialect.operator(after).role_names(len(after.inputs))[slot]
                if not (old.is_constant or new.is_constant):
                    yield from self._comparer.of_state(role, old, new)

    def _calls(self, before: Node, after: Node, graphs: Mapping[int, int]) -> Iterator[Difference]:
        if not (before.subgraphs or after.subgraphs) or self._sides[0].translates:
            return
        old, new = map(called_graphs, (before, after))
        for name in {**old, **new}:
            was, now = old.get(name, ()), new.get(name, ())
            if tuple(map(graphs.get, was)) != now:
                yield Difference(
                    "connection", name or "graph", format_value(was), format_value(now)
                )
        if sorted(before.captures) != sorted(after.captures) or any(
            slots
            != dict(zip(after.subgraphs, after.captures, strict=False)).get(graphs.get(at, -1))
            for at, slots in zip(before.subgraphs, before.captures, strict=False)
        ):
            slots_before, slots_after = (format_value(node.captures) for node in (before, after))
            yield Difference("connection", "outer values", slots_before, slots_after)

    def _rewired(self, before: Node, after: Node) -> Iterator[Difference]:
        count = max(len(before.inputs), len(after.inputs))
        moved = [
            slot
            for slot in range(count)
            if not self._same_source(before.input(slot), after.input(slot))
            and not (self._sides[0].weight(before, slot) or self._sides[1].weight(after, slot))
        ]
        if len(moved) > 1 and len(before.inputs) != len(after.inputs):
            yield Difference(
                "connection", "operands", str(len(before.inputs)), str(len(after.inputs))
            )
        elif moved:
            roles = self._sides[1].dialect.operator(after).role_names(count)
            for slot in moved:
                origins = (
                    _origin(self._old, before.input(slot)),
                    _origin(self._new, after.input(slot)),
                )
                yield Difference("connection", roles[slot], *origins)

    def _same_source(self, old: Tensor | None, new: Tensor | None) -> bool:
        if old is None or new is None:
            return old is new
        left, right = self._sources.get(old, ()), self._sources.get(new, ())
        return left == right or not set(left).isdisjoint(right)

    def ends(self) -> list[tuple[Tensor, Tensor]]:
        old, new = self._old, self._new
        return match_io(old.inputs, new.inputs) + match_io(old.outputs, new.outputs)

    def of_io(self) -> Iterator[Difference]:
        place = f"graph {self._new.index} " if self._new.index else ""
        for kind in ("input", "output"):
            old, new = (getattr(graph, f"{kind}s") for graph in (self._old, self._new))
            if len(old) != len(new):
                yield Difference("argument", f"{place}{kind}s", str(len(old)), str(len(new)))
            was, now = ({t: at for at, t in enumerate(ends)} for ends in (old, new))
            for before, after in match_io(old, new):
                role = f"{place}{kind} {now[after]}"
                if was[before] != now[after] and len(old) == len(new):
                    yield Difference("connection", role, f"{kind} {was[before]}", role)
                yield from self._comparer.of_state(role, before, after)
                if before.layout is not after.layout and by_layout(before, after):
                    yield Difference(
                        "argument", f"{role} layout", str(before.layout), str(after.layout)
                    )
                if not self._same_source(before, after):
                    origins = _origin(self._old, before), _origin(self._new, after)
                    yield Difference("connection", role, *origins)


def _origin(graph: Graph, tensor: Tensor | None) -> str:
    if tensor is None:
        return "omitted"
    producer = graph.producer(tensor)
    return producer.label if producer else tensor.label
