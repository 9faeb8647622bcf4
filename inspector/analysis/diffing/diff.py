"""From matched nodes to a list of changes."""

from collections.abc import Hashable, Iterator, Mapping
from itertools import islice

import numpy as np

from inspector.analysis.couples import unique_in_both
from inspector.analysis.diffing.differences import Difference, Examiner, result_role, same_dims
from inspector.analysis.diffing.labels import Describer, Label, frozen
from inspector.analysis.diffing.matching import couple_ends, match_nodes
from inspector.analysis.diffing.result import Change, Diff
from inspector.display.text import format_value
from inspector.ir import Graph, Model, Node, Tensor

_MOST_SOURCES = 16


def diff_models(a: Model, b: Model) -> Diff:
    numbers: dict[Hashable, int] = {}
    across = len({model.format for model in (a, b)}) > 1
    sides = [Describer(model, across, numbers) for model in (a, b)]
    if a is b:
        return Diff(a, b, (), (), {node: node for graph in a.graphs for node in graph.nodes})
    labels = {n: side.label(n) for side in sides for g in side.model.graphs for n in g.nodes}
    examiner = Examiner(*sides)
    changes: list[Change] = []
    general = list(_of_models(a, b))
    twins: dict[Node, Node] = {}
    with np.errstate(all="ignore"):
        for old, new in _coupled_graphs(a, b):
            if old and new:
                found = _GraphDiff(old, new, labels, examiner, sides)
                changes += found.changes()
                general += found.of_ends()
                twins |= found.twins
            else:
                changes += [Change("removed", None, node) for node in (old.nodes if old else ())]
                changes += [Change("added", node, None) for node in (new.nodes if new else ())]
    return Diff(a, b, tuple(changes), tuple(general), twins)


def _coupled_graphs(a: Model, b: Model) -> Iterator[tuple[Graph | None, Graph | None]]:
    """The main graphs; then the others by name, and then in order."""
    yield a.graphs[0], b.graphs[0]
    named = unique_in_both(a.graphs[1:], b.graphs[1:], lambda graph: graph.name)
    yield from named
    taken = {graph for couple in named for graph in couple}
    left, right = ([g for g in model.graphs[1:] if g not in taken] for model in (a, b))
    yield from zip(left, right, strict=False)
    yield from ((graph, None) for graph in left[len(right) :])
    yield from ((None, graph) for graph in right[len(left) :])


def _of_models(a: Model, b: Model) -> Iterator[Difference]:
    def facts(model: Model) -> dict[str, object]:
        return {
            "format": model.format,
            "signatures": model.signatures.names,
            "class names": model.class_names,
            "input normalization": {at: vars(n) for at, n in model.normalizations.items()},
        }

    after = facts(b)
    for name, before in facts(a).items():
        if frozen(before) != frozen(after[name]):
            yield Difference("argument", name, format_value(before), format_value(after[name]))


class _GraphDiff:
    def __init__(
        self,
        old: Graph,
        new: Graph,
        labels: Mapping[Node, Label],
        examiner: Examiner,
        sides: list[Describer],
    ) -> None:
        self._old, self._new, self._labels, self._examiner = old, new, labels, examiner
        self._sides = sides
        self.twins = match_nodes(old, new, labels)
        self._older = {after: before for before, after in self.twins.items()}
        # For each tensor, what it comes from once added and removed nodes are looked through.
        # Both graphs' tensors are described by the new graph's.
        self._sources: dict[Tensor | None, tuple[Tensor, ...]] = {t: (t,) for t in new.inputs}
        self._sources |= {before: (after,) for before, after in couple_ends(old.inputs, new.inputs)}
        for before, after in self.twins.items():
            self._sources.update((tensor, (tensor,)) for tensor in after.outputs)
            self._sources.update(zip(before.outputs, zip(after.outputs), strict=False))
        for node in (*old.nodes, *new.nodes):
            if node not in self.twins and node not in self._older:
                found = dict.fromkeys(s for t in node.inputs for s in self._sources.get(t, ()))
                self._sources.update(dict.fromkeys(node.outputs, (*islice(found, _MOST_SOURCES),)))

    def changes(self) -> list[Change]:
        """In the new graph's order, with each removed node after the one that fed it."""
        placed = [(place, Change("removed", None, n, (), *ends)) for place, n, ends in self._gone()]
        for node in self._new.nodes:
            before = self._older.get(node)
            if before is None:
                placed.append((node.index, Change("added", node, None)))
            elif differences := self._differences(before, node):
                placed.append((node.index, Change("changed", node, before, differences)))
        return [change for _, change in sorted(placed, key=lambda item: item[0])]

    def _gone(self) -> Iterator[tuple[float, Node, tuple[Node | None, Node | None]]]:
        removed = [node for node in self._old.nodes if node not in self.twins]
        precedes: dict[Node, Node | None] = {}
        for node in reversed(removed):
            readers = (r for tensor in node.outputs for r in self._old.consumers(tensor))
            kept = (self.twins.get(reader) or precedes.get(reader) for reader in readers)
            precedes[node] = next(filter(None, kept), None)
        for node in removed:
            sources = (s for tensor in node.inputs for s in self._sources.get(tensor, ()))
            follows = next(filter(None, map(self._new.producer, sources)), None)
            yield (follows.index if follows else -1) + 0.5, node, (follows, precedes[node])

    def _differences(self, before: Node, after: Node) -> tuple[Difference, ...]:
        found: list[Difference] = []
        if self._labels[before].exact != self._labels[after].exact:
            found += self._examiner.of_nodes(before, after)
            # A shape that only follows from a change further up is not a change of its own.
            operands = zip(before.inputs, after.inputs, strict=False)
            if found or all(same_dims(old, new) for old, new in operands if old and new):
                found += [
                    Difference("shape", result_role(after, slot), old.dims, new.dims)
                    for slot, (old, new) in enumerate(zip(before.outputs, after.outputs))  # noqa: B905
                    if not same_dims(old, new)
                ]
        return (*found, *self._rewired(before, after))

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

    def of_ends(self) -> Iterator[Difference]:
        place = f"graph {self._new.index} " if self._new.index else ""
        for kind in ("input", "output"):
            old, new = (getattr(graph, f"{kind}s") for graph in (self._old, self._new))
            if len(old) != len(new):
                yield Difference("argument", f"{place}{kind}s", str(len(old)), str(len(new)))
            was, now = ({t: at for at, t in enumerate(ends)} for ends in (old, new))
            for before, after in couple_ends(old, new):
                role = f"{place}{kind} {now[after]}"
                if was[before] != now[after] and len(old) == len(new):
                    yield Difference("connection", role, f"{kind} {was[before]}", role)
                if not same_dims(before, after):
                    yield Difference("shape", role, before.dims, after.dims)
                yield from self._examiner.of_encodings(role, before, after)
                if not self._same_source(before, after):
                    origins = _origin(self._old, before), _origin(self._new, after)
                    yield Difference("connection", role, *origins)


def _origin(graph: Graph, tensor: Tensor | None) -> str:
    if tensor is None:
        return "omitted"
    producer = graph.producer(tensor)
    return producer.label if producer else tensor.label
