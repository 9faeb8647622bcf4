"""Which card feeds which, before any of them is drawn."""

from typing import Any

from inspector.ir import Node, Tensor
from inspector.view.folding import Folding
from inspector.view.groups import Member, nodes_of


class Wiring:
    def __init__(self, folding: Folding, cards: list[Member]) -> None:
        self.cards = cards
        self.sources: dict[Member, list[Member]] = {}
        """The cards that each one reads, in the order of its operands."""
        self.targets: dict[Member, list[Member]] = {card: [] for card in cards}
        self.makers: dict[Tensor | None, Member] = {}
        for card in cards:
            for node in nodes_of(card):
                for tensor in node.outputs:
                    self.makers[tensor] = card
        for tensor, copies in folding.copies.items():
            if tensor in self.makers:
                self.makers.update(dict.fromkeys(copies, self.makers[tensor]))
        for card in cards:
            read = (
                card.inputs if isinstance(card, Node) else [t for n in card.nodes for t in n.inputs]
            )
            found: dict[Any, None] = dict.fromkeys(map(self.makers.get, read))
            found.pop(None, None)
            found.pop(card, None)
            self.sources[card] = list(found)
            for source in found:
                self.targets[source].append(card)
