"""Which matches get a row: one for each layer, with its result as the next layer gets it."""

from dataclasses import dataclass, replace
from itertools import chain

from inspector.analysis.comparing.encoding import stored_alike
from inspector.analysis.comparing.layers import FusedGraph, converts, has_trait, kind_of
from inspector.analysis.comparing.matching import Matches
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind, Trait
from inspector.runtime.plan import PlanStep

_MOST_INCLUDED = 8


@dataclass(frozen=True, eq=False)
class MatchedLayer:
    """A layer of the candidate, or one of its inputs, whose result has a match."""

    step: PlanStep | None
    """The one that does the layer's work; None for an input."""
    tensor: Tensor
    """Its result, after the quantization if that is a node of its own."""
    includes: tuple[Node, ...] = ()
    operands: tuple["MatchedLayer", ...] = ()
    """The nearest ones before it."""

    @property
    def node(self) -> Node | None:
        return self.step.node if self.step else None

    @property
    def kind(self) -> str:
        return kind_of(self.step) if self.step else "input"

    @property
    def keeps_range(self) -> bool:
        """Whether it only moves, picks or averages values."""
        if self.step is None or self.includes:
            return False
        return has_trait(self.step, Trait.KEEPS_RANGE) or converts(self.step)

    @property
    def tied_operands(self) -> list["MatchedLayer"]:
        """Those that have one scale with it, as a pool has with its input."""
        if not self.keeps_range or self.tensor.quantization is None:
            return []
        return [each for each in self.operands if stored_alike(each.tensor, self.tensor)]


def matched_layers(layers: FusedGraph, matches: Matches, every_node: bool) -> list[MatchedLayer]:
    """The inputs, then the layers in the order that they run.

    Unless `every_node` is set, a quantization is a part of the layer that it follows, and a
    dequantization has no row.
    """
    graph = layers.plan.graph
    steps = {step.node: step for step in layers.plan.steps}
    found = {tensor: MatchedLayer(None, tensor) for tensor in graph.inputs if tensor in matches}
    nearest: dict[Tensor | None, tuple[MatchedLayer, ...]] = {t: (x,) for t, x in found.items()}
    unmatched_before: dict[Tensor | None, tuple[Node, ...]] = {}

    def only_converted(tensor: Tensor) -> bool:
        readers = (steps[node] for node in graph.consumers(tensor))
        is_real = tensor.quantization is None and tensor not in graph.outputs
        return is_real and all(
            converts(s) or has_trait(s, Trait.READS_ONLY_SHAPES) for s in readers
        )

    for step in layers.plan.steps:
        node, source = step.node, step.node.input(0)
        operands = tuple(dict.fromkeys(chain(*(nearest.get(t, ()) for t in node.inputs))))
        before = tuple(dict.fromkeys(chain(*(unmatched_before.get(t, ()) for t in node.inputs))))
        for tensor in node.outputs:
            if tensor not in layers.first and tensor not in matches:
                continue
            nearest[tensor] = operands
            if tensor not in matches:
                unmatched_before[tensor] = (*before, node)[-_MOST_INCLUDED:]
                continue
            if converts(step) and source and source in matches and not every_node:
                if _widens(step, source):
                    continue
                if source in found and found[source].step and only_converted(source):
                    found[tensor] = replace(found.pop(source), tensor=tensor)
                    nearest[source] = nearest[tensor] = (found[tensor],)
                    continue
            owner = layers.owner.get(layers.first.get(tensor, tensor))
            head = owner.step if owner and owner.step and owner.step.node in before else step
            others = tuple(each for each in (*before, node) if each is not head.node)
            found[tensor] = MatchedLayer(head, tensor, others, operands)
            nearest[tensor] = (found[tensor],)
    return list(found.values())


def _widens(step: PlanStep, source: Tensor) -> bool:
    kind = kind_of(step)
    return kind == Kind.DEQUANTIZE or (
        kind == Kind.CAST and step.node.outputs[0].bits >= source.bits
    )
