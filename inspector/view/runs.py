"""Finds runs of identical blocks, such as a transformer's layers."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator
from functools import reduce
from itertools import accumulate, chain, groupby, pairwise

import numpy as np

from inspector.analysis.scopes import shared_scope
from inspector.ir import Array, Model, Node
from inspector.view.divider import scopes_of
from inspector.view.groups import Group, Member, Role, first_index, has_role, nodes_of, stretch_of
from inspector.view.wiring import Wiring

_FEW_CARDS = 24
"""A graph this small is read whole, so only blocks that hold a layer are worth closing."""
_FEW_BESIDE_RUNS, _SMALLEST_CLOSED = 8, 4
_SMALLEST_BLOCK, _LARGEST_BLOCK = 3, 160
_MOST_BLOCKS = 128
"""Nobody chooses among more. The divider cuts a longer run into stretches."""


def with_runs(model: Model, wiring: Wiring) -> list[Member]:
    """The cards, with a group in the place of each run."""
    cards = _in_running_order(wiring)
    numbers: dict[Hashable, int] = {}
    looks = np.array([numbers.setdefault(_look(card), len(numbers)) for card in cards])
    position = {card: at for at, card in enumerate(cards)}
    repetitions = sorted(_repetitions(looks), key=lambda r: (r[0] - r[1], r[2]))
    crossings = _crossings(wiring, position) if repetitions else []
    taken, runs = bytearray(len(cards)), dict[Member, Group]()
    for first, end, period in repetitions:
        count, spare = divmod(end - first, period)
        # A block may start at any card of the cycle. The right one has the fewest edges into it.
        start = min(range(first + spare, first - 1, -1), key=lambda at: crossings[at + period])
        stop = start + count * period
        if any(taken[start:stop]):
            continue
        if period < _SMALLEST_BLOCK or count > _MOST_BLOCKS:
            taken[start:stop] = b"\1" * (stop - start)  # No multiple of it is a block either.
        elif _is_worth_closing(cards[start : start + period], len(cards)):
            blocks = [cards[at : at + period] for at in range(start, stop, period)]
            for alike in _wired_alike(wiring, blocks):
                run = _run(model, alike)
                for card in chain.from_iterable(alike):
                    runs[card], taken[position[card]] = run, 1
    if not runs:
        return wiring.cards
    edges_in: dict[Member, int] = {}
    for card, count in zip(cards, crossings, strict=False):
        edges_in.setdefault(runs.get(card, card), count)
    closed = _with_neighbours_closed(model, list(edges_in), list(edges_in.values()))
    return sorted([*closed, *(c for c in wiring.cards if c not in position)], key=first_index)


def counterparts(group: Group) -> list[tuple[Group, str]]:
    """The group at the same place in each block of its run, with that block's label."""
    path: list[int] = []
    for inner in group.outwards():
        if inner.parent and inner.role is Role.BLOCK:
            blocks = [each for each in inner.parent.members if isinstance(each, Group)]
            return [(reduce(_inner_group, reversed(path), each), each.label) for each in blocks]
        if inner.parent:
            path.append(inner.parent.members.index(inner))
    return []


def _inner_group(group: Group, at: int) -> Group:
    member = group.members[at]
    return member if isinstance(member, Group) else group


def _in_running_order(wiring: Wiring) -> list[Member]:
    """Each card as late as it can come, since files interleave their layers' nodes."""
    depth: dict[Member, int] = {}
    for card in sorted(wiring.cards, key=lambda card: nodes_of(card)[-1].index):
        if not has_role(card, Role.SIDE):
            deepest = 0
            for source in wiring.sources[card]:
                deepest = max(deepest, depth.get(source, 0))
            depth[card] = deepest + 1
    order: dict[Member, None] = {}
    unseen = set(depth)
    stack = sorted((card for card in depth if not wiring.targets[card]), key=depth.__getitem__)
    while stack:
        if (card := stack[-1]) in unseen:
            unseen.remove(card)
            sources = filter(unseen.__contains__, reversed(wiring.sources[card]))
            stack += sorted(sources, key=depth.__getitem__)
        else:
            order.setdefault(stack.pop())
    return list(order)


def _look(card: Member) -> Hashable:
    """Equal for cards that differ only in their names and the values of their weights."""
    if isinstance(card, Node):
        operands = [t and (t.is_constant and t.shape) for t in card.inputs]
        results = [(t.shape, t.type_name) for t in card.outputs]
        return card.op, repr(card.attributes), card.subgraphs, *operands, *results
    if card.pattern is None or any(isinstance(each, Group) for each in card.members):
        return tuple(map(_look, card.members))
    # Exporters share a layer's plumbing with earlier ones, so its nodes may differ.
    pattern = card.pattern
    return pattern.kind, *pattern.arguments.items(), pattern.weights.names, pattern.outputs[0].shape


def _repetitions(looks: Array) -> Iterator[tuple[int, int, int]]:
    """The start, end and period of each longest stretch that holds two periods or more."""
    for period in range(1, min(len(looks) // 2, _LARGEST_BLOCK) + 1):
        same = (looks[:-period] == looks[period:]).tobytes() + b"\0"
        end, needed = 0, b"\1" * period
        while (first := same.find(needed, end)) >= 0:
            end = same.index(0, first)
            yield first, end + period, period


def _crossings(wiring: Wiring, position: dict[Member, int]) -> list[int]:
    """How many cards before each place feed a card from there on."""
    changes = [0] * (len(position) + 2)
    for card, at in position.items():
        last = at
        for target in wiring.targets[card]:
            last = max(last, position.get(target, at))
        changes[at + 1] += 1
        changes[last + 1] -= 1
    return list(accumulate(changes))


def _is_worth_closing(block: list[Member], cards: int) -> bool:
    return cards > _FEW_CARDS or any(has_role(card, Role.LAYER) for card in block)


def _wired_alike(wiring: Wiring, blocks: list[list[Member]]) -> list[list[list[Member]]]:
    """The runs of blocks that have the same edges inside, and of which each feeds the next."""

    def edges(block: list[Member]) -> list[list[int]]:
        place = {card: at for at, card in enumerate(block)}
        return [[place[each] for each in wiring.sources[card] if each in place] for card in block]

    runs = [blocks[:1]]
    for before, block in pairwise(blocks):
        is_fed = not set(before).isdisjoint(s for card in block for s in wiring.sources[card])
        if not is_fed or edges(before) != edges(block):
            runs.append([])
        runs[-1].append(block)
    return [run for run in runs if len(run) > 1]


def _run(model: Model, cards: list[list[Member]]) -> Group:
    blocks = [Group.of(Role.BLOCK, f"block {at}", each) for at, each in enumerate(cards)]
    paths = [_scope(model, block) for block in blocks]
    if all(paths) and len({path[-1] for path in paths}) == len(paths):
        for block, path in zip(blocks, paths, strict=True):
            block.label, block.scope = path[-1], tuple(path)
    stem = re.sub(r"[._ ]?\d+(?=$| \()", "", blocks[0].label)
    run = Group.of(Role.RUN, stem or "block", blocks)
    run.repeats = len(blocks)
    run.scope = (*shared_scope(paths), stem) if blocks[0].scope else ()
    return run


def _scope(model: Model, card: Member) -> list[str]:
    scopes, nodes = scopes_of(model, nodes_of(card)[0].graph), nodes_of(card)
    paths = [scopes[node] for node in nodes if scopes[node]]
    return shared_scope(paths) if 2 * len(paths) > len(nodes) else []


def _with_neighbours_closed(
    model: Model, cards: list[Member], crossings: list[int]
) -> list[Member]:
    """Beside closed runs, what is left of the model would take most of the picture.

    So the scopes next to a run's are closed too; and in a long graph, its other residual blocks.
    `crossings` has an entry for each card.
    """
    runs = [card for card in cards if isinstance(card, Group) and card.role is Role.RUN]
    if not runs or not _FEW_BESIDE_RUNS < len(cards) <= _LARGEST_BLOCK:
        return cards

    outer = [list(run.scope[:-1]) for run in runs if run.scope]

    def sibling_scope(card: Member) -> tuple[str, ...] | None:
        path = _scope(model, card) if outer else []
        depth = 1 + max((len(shared_scope([path, each])) for each in outer), default=0)
        return None if card in runs else tuple(path[:depth]) if len(path) >= depth else ()

    closed: list[Member] = []
    cuts = accumulate(count <= 1 for count in crossings)
    segments = dict(zip(cards, cuts, strict=True))
    for path, neighbours in groupby(cards, sibling_scope):
        members = list(neighbours)
        if path and len(members) >= _SMALLEST_CLOSED:
            closed.append(group := Group.of(Role.SCOPE, path[-1], members))
            group.scope = path
        elif path is None or len(cards) <= _FEW_CARDS:
            closed += members
        else:
            for _, segment in groupby(members, segments.get):
                block = list(segment)
                closed += [stretch_of(block)] if len(block) >= _SMALLEST_CLOSED else block
    _tell_apart([card for card in closed if isinstance(card, Group) and card.scope[1:]])
    return closed


def _tell_apart(groups: list[Group]) -> None:
    """Each of a ResNet's stages has its own `layers`."""
    counts = Counter(group.label for group in groups)
    for group in groups:
        if counts[group.label] > 1:
            group.label = f"{group.scope[-2].partition(' (')[0]}/{group.label}"
