"""The outline that shows a model as its author thinks of it: layers, and runs of blocks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from inspector.analysis.patterns import Pattern, PatternKind, patterns_of
from inspector.analysis.patterns.plumbing import Plumbing, plumbing_of
from inspector.binding.weights import weights_of
from inspector.ir import Model, Node
from inspector.ir.model import once_per_model
from inspector.ops.base.kinds import Trait
from inspector.view.folding import Folding
from inspector.view.groups import Group, Member, Role, first_index, nodes_of
from inspector.view.outline import Outline, outline_of, root_group
from inspector.view.runs import with_runs
from inspector.view.wiring import Wiring

_SIDE_LABELS = {
    frozenset({"mask"}): "Attention mask",
    frozenset({"tables"}): "Rotary tables",
    frozenset({"mask", "tables"}): "Mask and rotary tables",
}
_SIDE_INPUTS = {"mask": "mask", "mask1": "mask", "cos": "tables", "sin": "tables"}
_FEWEST_SIDE_CARDS, _MOST_SIDE_CARDS = 3, 200
_SHARED_BY = 3
"""More layers than the two rotations of one block."""
_MOST_AROUND_ATTENTION = 40


@once_per_model
def layers_of(model: Model) -> Outline:
    """It is the file's own outline where there is nothing to fold or to group."""
    raw, folding, drawn = outline_of(model), Folding(), []
    patterns: dict[int, list[Pattern]] = {}
    for pattern in patterns_of(model):
        patterns.setdefault(pattern.nodes[0].graph, []).append(pattern)
    for graph in model.graphs:
        plumbing, own = plumbing_of(model, graph.index), patterns.get(graph.index, [])
        folding.fold_plumbing(plumbing, own, weights_of(model).decoders)
        nodes = [node for node in graph.nodes if node not in folding.into]
        wiring = Wiring(folding, _replaced([*nodes], _layers(own, folding)))
        for find in (_side_group, _self_attentions) if own else ():
            if groups := list(find(wiring, plumbing)):
                wiring = Wiring(folding, _replaced(wiring.cards, groups))
        drawn.append((graph, nodes, with_runs(model, wiring)))
    is_grouped = any(len(cards) < len(nodes) for _, nodes, cards in drawn)
    if not is_grouped and folding.into.keys() == raw.folded.keys():
        return raw
    roots = [root_group(model, *each) for each in drawn]
    outline = Outline(model, roots, folding, len(raw.groups))
    for group in outline.groups:
        if group.role is Role.SCOPE:  # Here ×2 says that two are drawn as one.
            group.repeats = 1
    return outline


def outlines_of(model: Model) -> list[Outline]:
    """The file's own outline, and then the one of its layers if that is another."""
    return list(dict.fromkeys([outline_of(model), layers_of(model)]))


def group_by_number(model: Model, number: int, raw: bool) -> Group:
    """Only a whole graph has the same number in both outlines."""
    own, graphs = outline_of(model).groups, len(model.graphs)
    if number < graphs:
        return (own if raw else layers_of(model).groups)[number]
    return own[number] if number < len(own) else layers_of(model).groups[number - len(own) + graphs]


def outline_around(model: Model, group: Group) -> Outline:
    raw = outline_of(model)
    return raw if raw.groups[group.index : group.index + 1] == [group] else layers_of(model)


def _replaced(cards: list[Member], groups: Iterable[Group]) -> list[Member]:
    """The cards, with each group in the place of its members."""
    owner: dict[Member, Member] = {member: group for group in groups for member in group.members}
    return list(dict.fromkeys(owner.get(card, card) for card in cards))


def _layers(patterns: list[Pattern], folding: Folding) -> Iterator[Group]:
    for pattern in patterns:
        nodes = [node for node in pattern.nodes if node not in folding.into]
        group = Group.of(Role.LAYER, pattern.kind.label, nodes)
        group.pattern = pattern
        yield group


def _pattern(card: Member) -> Pattern | None:
    return card.pattern if isinstance(card, Group) else None


def _is(card: Member, kind: PatternKind) -> bool:
    return (pattern := _pattern(card)) is not None and pattern.kind is kind


def _side_group(wiring: Wiring, plumbing: Plumbing) -> Iterator[Group]:
    """The nodes ahead of all layers that serve only as several layers' mask or rotary tables."""
    uses = {
        (source, card): _SIDE_INPUTS[role]
        for card in wiring.cards
        if (pattern := _pattern(card))
        for role, tensor in pattern.inputs.items()
        if role in _SIDE_INPUTS and (source := wiring.makers.get(tensor))
    }
    if not uses:
        return
    # What is computed from the queries is a position term, and part of its own layer.
    queries = {wiring.makers.get(p.inputs[0]) for _, card in uses if (p := _pattern(card))}
    early: dict[Member, None] = {}
    for card in wiring.cards:
        is_loose = isinstance(card, Node) and card not in queries
        if is_loose and all(source in early for source in wiring.sources[card]):
            early[card] = None
    served: dict[Member, set[Member]] = {}
    for card in reversed(early):
        targets = wiring.targets[card]
        if targets and all((card, each) in uses or each in served for each in targets):
            layers = {layer for each in targets for layer in served.get(each, [each])}
            served[card] = set(list(layers)[:_SHARED_BY])
    fewest = min(_SHARED_BY, sum(_is(card, PatternKind.ATTENTION) for card in wiring.cards))
    members = [card for card in early if card in served and len(served[card]) >= fewest]
    if _FEWEST_SIDE_CARDS <= len(members) <= _MOST_SIDE_CARDS:
        purposes = frozenset(use for (source, _), use in uses.items() if source in served)
        yield Group.of(Role.SIDE, _SIDE_LABELS[purposes], members)


def _self_attentions(wiring: Wiring, plumbing: Plumbing) -> Iterator[Group]:
    """Rotations, caches and position terms crowd a block, so attention takes in its projections."""

    def has_products(card: Member) -> bool:
        ops = (plumbing.ops.get(node) for node in nodes_of(card))
        return any(op and Trait.HAS_MACS in op.traits for op in ops)

    taken: set[Member] = set()
    for attention in wiring.cards:
        if not (pattern := _pattern(attention)) or pattern.kind is not PatternKind.ATTENTION:
            continue
        between, projection = _down_to_projection(wiring, attention, has_products)
        is_relative = (
            projection is not None
            and len(pattern.outputs) > 1
            and len(wiring.targets[attention]) > 1
        )
        members = [attention, *between] if is_relative else [attention]
        inner = set(members)
        if is_relative:  # The position term of the scores is a product with the same queries.
            inner.update(*(wiring.targets[source] for source in wiring.sources[attention]))
        for card in members:  # The list grows upstream, as far as the projections.
            for source in () if card not in inner and has_products(card) else wiring.sources[card]:
                is_private = all(each in members for each in wiring.targets[source])
                may_join = not isinstance(source, Group) or source.role is Role.LAYER
                if is_private and may_join and source not in members and source not in taken:
                    members.append(source)
            if len(members) > _MOST_AROUND_ATTENTION:
                break
        is_crowded = is_relative or any(_is(card, PatternKind.ROTARY_EMBEDDING) for card in members)
        members.reverse()
        if projection and (is_relative or not between):
            members.append(projection)
        if is_crowded and len(members) <= _MOST_AROUND_ATTENTION and taken.isdisjoint(members):
            taken.update(members)
            group = Group.of(Role.LAYER, "Self-attention", members)
            group.pattern = _without_scale(pattern) if is_relative else pattern
            yield group


def _down_to_projection(
    wiring: Wiring, attention: Member, has_products: Callable[[Member], bool]
) -> tuple[list[Member], Member | None]:
    """The first product that all ways from attention lead through, and the cards before it."""
    between: list[Member] = []
    ahead = set(wiring.targets[attention])
    while ahead and len(between) < _MOST_AROUND_ATTENTION:
        ahead.remove(card := min(ahead, key=first_index))
        if not ahead and has_products(card):
            return between, card
        if not wiring.targets[card] or card in between:
            break
        between.append(card)
        ahead.update(wiring.targets[card])
    return [], None


def _without_scale(pattern: Pattern) -> Pattern:
    """The position term shares the scaled queries, so their scaling is outside the pattern."""
    return replace(pattern, arguments={k: v for k, v in pattern.arguments.items() if k != "scale"})
