"""Which node of one graph each node of another is.

Nodes that are one of a kind are matched first, and matches propagate along the edges from them.
This is repeated with ever looser keys, so that an edited node is known by its unedited neighbours.
"""

import re
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import chain

from inspector.analysis.diffing.alignment import aligned
from inspector.analysis.diffing.labels import Label
from inspector.analysis.matches import unique_in_both
from inspector.ir import Graph, Node, Tensor

_NUMBERED = re.compile(r"[A-Za-z_]*([0-9]{1,9})")
_TRUSTED_SHARE = 0.9
Edge = tuple[Node, Hashable]
"""A neighbour, and which of its slots the edge meets."""


def match_nodes(a: Graph, b: Graph, labels: Mapping[Node, Label]) -> dict[Node, Node]:
    """The node of `b` for each node of `a` that has one."""
    matcher = _NodeMatcher(a, b, labels)
    for level in ("exact", "weights"):
        matcher.by_unique_key(level)
        matcher.propagate(level)
    matcher.by_name("form")
    matcher.by_unique_key("form")
    matcher.propagate("form")
    for level in ("exact", "form"):
        matcher.by_order(level)
    matcher.by_name("op")
    matcher.propagate("op")
    matcher.by_order("op")
    return {node: matcher.match[node] for node in a.nodes if node in matcher.match}


def match_io(a: Iterable[Tensor], b: Iterable[Tensor]) -> list[tuple[Tensor, Tensor]]:
    """Inputs or outputs by name if all of one side's names are kept, otherwise by position."""
    left, right = list(a), list(b)
    named = unique_in_both(left, right, lambda tensor: tensor.name)
    return named if len(named) == min(len(left), len(right)) else [*zip(left, right, strict=False)]


class _NodeMatcher:
    def __init__(self, a: Graph, b: Graph, labels: Mapping[Node, Label]) -> None:
        self.match: dict[Node, Node] = {}
        self._graphs = a, b
        self._labels = labels
        self._consumers: dict[Tensor | None, list[Edge]] = {}
        self._producers: dict[Tensor | None, list[Edge]] = {}
        for node in (*a.nodes, *b.nodes):
            for slot, tensor in enumerate(node.inputs):
                if tensor is not None and not tensor.is_constant:
                    self._consumers.setdefault(tensor, []).append((node, slot))
            self._producers.update((t, [(node, slot)]) for slot, t in enumerate(node.outputs))

    def _key(self, level: str) -> Callable[[Node], int]:
        at, labels = Label._fields.index(level), self._labels
        return lambda node: labels[node][at]

    def _free(self) -> list[list[Node]]:
        return [[n for n in graph.nodes if n not in self.match] for graph in self._graphs]

    def _join(self, pairs: Iterable[tuple[Node, Node]]) -> None:
        for left, right in pairs:
            self.match[left], self.match[right] = right, left

    def by_unique_key(self, level: str) -> None:
        left, right = self._free()
        self._join(unique_in_both(left, right, self._key(level)))

    def by_name(self, level: str) -> None:
        """Names count unless they are mere numbers, or the matches so far show that they moved."""
        left, right = ([n for n in side if _has_own_name(n)] for side in self._free())
        if not (left and right):
            return
        names = {node.name for node in self._graphs[1].nodes}
        kept = [
            node.name == self.match[node].name
            for node in self._graphs[0].nodes
            if node in self.match and node.name in names
        ]
        if sum(kept) >= _TRUSTED_SHARE * len(kept):
            key = self._key(level)
            self._join(unique_in_both(left, right, lambda node: (node.name, key(node))))

    def by_order(self, level: str) -> None:
        """For what no edge leads to: the files' order, with the matches so far as landmarks."""
        if not all(self._free()):
            return
        key, (a, b) = self._key(level), self._graphs
        gaps: dict[Node | None, tuple[list[Node], list[Node]]] = {}
        for side, graph in enumerate((a, b)):
            landmark = None
            for node in graph.nodes:
                if node in self.match:
                    landmark = self.match[node] if side else node
                else:
                    gaps.setdefault(landmark, ([], []))[side].append(node)
        for left, right in gaps.values():
            if left and right:
                shared = aligned([*map(key, left)], [*map(key, right)])
                self._join((left[x], right[y]) for x, y in shared)
        self.propagate(level)

    def propagate(self, level: str) -> None:
        if not all(self._free()):
            return
        key, (a, b), match = self._key(level), self._graphs, self.match
        seen: set[tuple[bool, Tensor | None, Tensor | None]] = set()
        pending = deque((node, match[node]) for node in a.nodes if node in match)

        def follow(onward: bool, ours: Tensor | None, theirs: Tensor | None) -> None:
            edges = self._consumers if onward else self._producers
            if ours not in edges or theirs not in edges or (onward, ours, theirs) in seen:
                return
            seen.add((onward, ours, theirs))
            left = [edge for edge in edges[ours] if edge[0] not in match]
            right = left and [edge for edge in edges[theirs] if edge[0] not in match]
            for (x, _), (y, _) in unique_in_both(left, right, lambda e: (key(e[0]), e[1])):
                if x not in match and y not in match:
                    match[x], match[y] = y, x
                    pending.append((x, y))

        for ends in match_io(a.inputs, b.inputs):
            follow(True, *ends)
        for ends in match_io(a.outputs, b.outputs):
            follow(False, *ends)
        while pending:
            left, right = pending.popleft()
            for ends in zip(left.outputs, right.outputs, strict=False):
                follow(True, *ends)
            # With an operand more or fewer, the slots no longer line up.
            if len(left.inputs) == len(right.inputs):
                for operands in zip(left.inputs, right.inputs, strict=True):
                    follow(False, *operands)


def _has_own_name(node: Node) -> bool:
    numbered = _NUMBERED.fullmatch(node.name)
    indices = chain([node.index], (tensor.index for tensor in node.outputs))
    return bool(node.name) and not (numbered and int(numbered[1]) in indices)
