"""Divides a large graph into groups small enough to lay out and to read."""

import math
from collections import Counter
from itertools import accumulate, groupby, pairwise

from inspector.analysis.scopes import scope_labels, shared_scope, with_strays_adopted
from inspector.ir import Graph, Model, Node
from inspector.ir.model import once_per_model
from inspector.view.groups import Group, Member, Role, first_index, has_role, nodes_of, stretch_of

FLAT_NODES = 500
"""A graph of up to this many nodes opens whole."""
_GROUP_CARDS = 120
_MODULE_CARDS = 24
"""Modules are how their author thinks of a model, so they are shown in far smaller ones."""
_SIBLINGS = 25
_LONG_RUN = 12
_LONG_RUN_AT_TOP = 5
_SMALLEST_SCOPE = 3


@once_per_model
def scopes_of(model: Model, graph: int) -> dict[Node, list[str]]:
    return with_strays_adopted(model.graphs[graph].nodes, _own_scopes)


def _own_scopes(node: Node) -> list[str]:
    """In a name such as `p2o.Conv.7`, the op is no scope."""
    labels = scope_labels(node)
    return labels[:-1] if labels[-1:] == [node.op] and "/" not in node.name else labels


def divided(model: Model, graph: Graph, cards: list[Member]) -> list[Member]:
    """`cards` are nodes, or groups that stay whole."""
    if len(graph.nodes) <= FLAT_NODES and not any(node.scope for node in graph.nodes):
        return cards
    members = _Divider(model, graph, cards).by_scope(cards, 0)
    # Where folding alone has made it small enough, only the author's scopes are worth it.
    return members if len(cards) > FLAT_NODES or _scopes_among(members) else cards


def _scopes_among(members: list[Member]) -> list[Group]:
    return [each for each in members if isinstance(each, Group) and each.role is Role.SCOPE]


def _cards_in(members: list[Member]) -> list[Member]:
    """The members, with the divider's own groups opened."""
    cards: list[Member] = []
    for member in members:
        opens = isinstance(member, Group) and member.role in (Role.SCOPE, Role.STRETCH)
        cards += _cards_in(member.members) if opens and isinstance(member, Group) else [member]
    return cards


def _node_count(cards: list[Member]) -> int:
    return sum(map(len, map(nodes_of, cards)))


def _ops(group: Group) -> tuple[str, ...]:
    return tuple([node.op for node in group.nodes])


class _Divider:
    def __init__(self, model: Model, graph: Graph, cards: list[Member]) -> None:
        self._graph = graph
        self._opens_whole = _MODULE_CARDS if any(n.scope for n in graph.nodes) else _GROUP_CARDS
        self._scopes: dict[Member, list[str]] = {}
        if len(cards) > self._opens_whole:
            scopes = scopes_of(model, graph.index)
            for card in cards:
                self._scopes[card] = shared_scope([scopes[node] for node in nodes_of(card)])

    def by_scope(self, cards: list[Member], depth: int) -> list[Member]:
        if len(cards) <= self._opens_whole:
            return list(cards)
        members = self._scope_members(cards, depth)
        scopes = _scopes_among(members)
        alike = Counter(map(_ops, scopes))
        for scope in scopes:
            scope.repeats = alike[_ops(scope)]
        if len(cards) > _GROUP_CARDS and 2 * (len(members) - len(scopes)) < len(cards):
            members = self._with_runs_closed(members, _LONG_RUN if depth else _LONG_RUN_AT_TOP)
        loose = sum(member in self._scopes for member in members)
        return self._stretches(members, 2 * _SIBLINGS if 2 * loose < len(members) else None)

    def _with_runs_closed(self, members: list[Member], long: int) -> list[Member]:
        """Long runs of loose cards would push the scopes, and so the structure, out of sight."""
        closed: list[Member] = []
        for is_loose, neighbours in groupby(members, self._is_loose):
            run = list(neighbours)
            closed += [self._stretch(run, None)] if is_loose and len(run) >= long else run
        return closed

    def _is_loose(self, member: Member) -> bool:
        return member in self._scopes and not has_role(member, Role.RUN)

    def _scope_members(self, cards: list[Member], depth: int) -> list[Member]:
        scopes: dict[str | None, list[Member]] = {}
        for card in cards:
            path = self._scopes[card]
            scopes.setdefault(path[depth] if depth < len(path) else None, []).append(card)
        members: list[Member] = []
        most = 0.8 * _node_count(cards)
        for name, inside in scopes.items():
            if name is None or len(inside) < _SMALLEST_SCOPE:
                members += inside
            elif _node_count(inside) > most:
                # A scope around nearly everything would only be one more click.
                members += self._scope_members(inside, depth + 1)
            else:
                scope = Group.of(Role.SCOPE, name, self.by_scope(inside, depth + 1))
                scope.scope = tuple(self._scopes[inside[0]][: depth + 1])
                members.append(scope)
        return sorted(members, key=first_index)

    def _stretches(self, members: list[Member], most: int | None) -> list[Member]:
        if len(members) <= (most or 2 * _GROUP_CARDS):
            return members
        count = min(_SIBLINGS, math.ceil(1.5 * len(members) / (most or _GROUP_CARDS)))
        crossings, step = self._crossings(members), len(members) / count
        cuts = [0]
        for ideal in (round(step * at) for at in range(1, count)):
            near = range(ideal - int(step / 4), ideal + int(step / 4) + 1)
            cuts.append(min((crossings[at], abs(at - ideal), at) for at in near)[2])
        return [self._stretch(members[a:b], most) for a, b in pairwise([*cuts, len(members)])]

    def _stretch(self, members: list[Member], most: int | None) -> Group:
        # As with a scope, one that is small enough opens whole.
        inside = sorted(_cards_in(members), key=first_index)
        if len(inside) > _GROUP_CARDS:
            inside = self._stretches(members, most)
        stretch = stretch_of(inside)
        groups = [m for m in members if isinstance(m, Group) and m not in self._scopes]
        if most and len(groups) > 1:
            stretch.label = f"{groups[0].label} … {groups[-1].label}"
            if len(set(map(_ops, groups))) == 1:
                stretch.repeats = len(groups)
        return stretch

    def _crossings(self, members: list[Member]) -> list[int]:
        """How many tensors a cut before each member would sever."""
        position = {node: at for at, member in enumerate(members) for node in nodes_of(member)}
        changes = [0] * (len(members) + 1)
        for node, made in position.items():
            for tensor in node.outputs:
                ends = [made, *(position.get(user, made) for user in self._graph.consumers(tensor))]
                changes[min(ends) + 1] += 1
                changes[max(ends) + 1] -= 1
        return list(accumulate(changes))
