"""Which tensor of the reference each tensor of the candidate should equal."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from inspector.analysis.comparing.arrangement import Arrangement, arrangements
from inspector.analysis.comparing.layer_matching import match_layers
from inspector.analysis.comparing.layers import (
    ClampStage,
    FusedGraph,
    GraphLayer,
    has_trait,
    kind_of,
    op_of,
    rearranges,
)
from inspector.analysis.comparing.measures import is_numeric, sqnr_between
from inspector.analysis.matches import groups_in_both, unique_in_both
from inspector.ir import Tensor
from inspector.ops.base.kinds import Kind, Trait
from inspector.runtime.plan import PlanStep
from inspector.runtime.trace import Trace

if TYPE_CHECKING:
    from inspector.analysis.run_setup import RunSetup

_AGREES_DB = 15.0
_CLEARLY_BETTER_DB = 10.0


@dataclass(frozen=True)
class TensorMatch:
    reference: Tensor
    arrangement: Arrangement = field(default_factory=Arrangement)
    source: Tensor | None = None
    """Where the reference has no tensor in this order: the candidate's tensor that it is made
    from. The arrangement then starts from that one."""


Matches = dict[Tensor, TensorMatch]
"""By the candidate's tensor. One that has a source comes after it."""


def io_names(side: RunSetup | Trace, which: str) -> dict[Tensor, str]:
    """An entry's inputs or outputs, with the names that a signature gives them, if one does."""
    entries = (s for s in (side.entry, *side.model.signatures) if s.graph == side.entry.graph)
    return {tensor: name for entry in entries for name, tensor in getattr(entry, which).items()}


def match_io(
    ours: dict[Tensor, str], theirs: dict[Tensor, str], size: Callable[[Tensor], Hashable]
) -> Iterator[tuple[Tensor, Tensor]]:
    """Inputs or outputs of equal size: by their names, and then in order."""
    names = ours | theirs
    for left, right in groups_in_both(ours, theirs, size):
        for key in (names.__getitem__, lambda tensor: tensor.name):
            pairs = unique_in_both(left, right, key)
            yield from pairs
            left = [t for t in left if all(t is not pair[0] for pair in pairs)]
            right = [t for t in right if all(t is not pair[1] for pair in pairs)]
        if len(left) == len(right):
            yield from zip(left, right, strict=True)


def match_tensors(
    reference: FusedGraph, candidate: FusedGraph, inputs: dict[Tensor, Tensor]
) -> Matches:
    """Match by structure and by name. The two runs give sizes, and settle what is in doubt."""
    return _TensorMatcher(reference, candidate, {}).match(inputs)


def with_copies(reference: FusedGraph, candidate: FusedGraph, matches: Matches) -> Matches:
    """Also the candidate's copies of the matched tensors, in other types and orders."""
    return _TensorMatcher(reference, candidate, dict(matches)).add_copies()


class _TensorMatcher:
    def __init__(self, ours: FusedGraph, theirs: FusedGraph, matches: Matches) -> None:
        self._ours, self._theirs, self._matches = ours, theirs, matches
        self._taken: set[Tensor] = set()

    def match(self, inputs: dict[Tensor, Tensor]) -> Matches:
        for theirs, ours in inputs.items():
            self._add(ours, theirs)
        pairs = match_layers(self._ours, self._theirs, inputs)
        differing = {layer for pair in pairs if pair[0].clamps != pair[1].clamps for layer in pair}
        for pair in pairs:
            self._add_results(*pair, differing)
        for pair in pairs:
            self._add_operands(*pair)
        self._add_outputs()
        self._add_by_name()
        return self.add_copies()

    def add_copies(self) -> Matches:
        for step in self._theirs.plan.steps:
            source = step.node.input(0)
            if source in self._matches and step in self._theirs.copies.get(source, ()):
                self._add_copy(source, step)
        return self._matches

    def _options(self, ours: Tensor, theirs: Tensor) -> list[Arrangement]:
        reference, candidate = self._ours.trace.values, self._theirs.trace.values
        if ours not in reference or theirs not in candidate:
            return []
        if (ours in self._ours.internal) != (theirs in self._theirs.internal):
            return []
        if not (is_numeric(ours) and is_numeric(theirs)):
            return []
        return arrangements(ours, reference[ours].shape, theirs, candidate[theirs].shape)

    def _agreement(self, ours: Tensor, theirs: Tensor, how: Arrangement | None = None) -> float:
        options = self._options(ours, theirs) if how is None else [how]
        if not options:
            return -np.inf
        expected, found = self._ours.trace.real(ours), self._theirs.trace.real(theirs)
        return max(sqnr_between(way.apply(expected, found.shape), found) for way in options)

    def _add(self, ours: Tensor, theirs: Tensor) -> None:
        if ours in self._taken or theirs in self._matches:
            return
        if options := self._options(ours, theirs):
            scores = [self._agreement(ours, theirs, way) for way in options] if options[1:] else [0]
            self._matches[theirs] = TensorMatch(ours, options[_first_unless_beaten(scores)])
            self._taken.add(ours)

    def _add_results(
        self, ours: GraphLayer, theirs: GraphLayer, differing: set[GraphLayer]
    ) -> None:
        """`differing` are the layers whose clamps are not those of their match."""
        if len(ours.outputs) > 1:
            for pair in zip(ours.outputs, theirs.outputs, strict=True):
                self._add(*pair)
        # A converter may move a clamp past a pool. Otherwise, one that is gone was left to the
        # result's range, as quantizers do, or is a fault of this layer.
        moved = any(
            child in differing and child.step and has_trait(child.step, Trait.KEEPS_RANGE)
            for child in ours.children
        )
        if ours in differing and not moved and len(ours.outputs) == 1:
            self._add_stage(ours.as_one_stage(), theirs.as_one_stage())
        for left, right in zip(ours.stages, theirs.stages, strict=False):
            if left.clamp != right.clamp:
                break
            if left.steps and right.steps:
                self._add_stage(left, right)

    def _add_stage(self, ours: ClampStage, theirs: ClampStage) -> None:
        steps = list(zip(ours.steps, theirs.steps, strict=False))
        # One step may be spelled otherwise, as a division for a product, or be wrong.
        if len(ours.steps) == len(theirs.steps) and sum(a[0] != b[0] for a, b in steps) <= 1:
            for (_, left), (_, right) in steps:
                self._add(left, right)
            return
        # Scalings are mostly folded into the layer before them, but may go into the next one.
        pairs = [(tensor, theirs.steps[-1][1]) for _, tensor in reversed(ours.steps)]
        pairs += [(ours.steps[-1][1], tensor) for _, tensor in theirs.steps[:-1]]
        self._add(*pairs[_first_unless_beaten([self._agreement(*c) for c in pairs])])

    def _add_operands(self, ours: GraphLayer, theirs: GraphLayer) -> None:
        """What matched layers read is the same, however each graph came by it."""
        left, right = (
            [
                side.owner[t].operands[0] if side.owner[t].is_padding else t
                for t in dict.fromkeys(layer.operands)
            ]
            for side, layer in ((self._ours, ours), (self._theirs, theirs))
        )
        if len(left) == len(right):
            left = [tensor for tensor in left if tensor not in self._taken]
            right = [tensor for tensor in right if tensor not in self._matches]
            if len(left) == len(right) == 1:
                self._add(left[0], right[0])

    def _add_outputs(self) -> None:
        sizes: dict[Tensor, int] = {}
        free = []
        for side, done in ((self._ours, self._taken), (self._theirs, self._matches)):
            names = io_names(side.trace, "outputs")
            firsts = {side.first[t]: name for t, name in names.items() if t in side.first}
            free.append({t: n for t, n in firsts.items() if t not in done and t in side.trace})
            sizes |= {tensor: side.trace[tensor].size for tensor in free[-1]}
        for ours, theirs in match_io(free[0], free[1], sizes.get):
            self._add(ours, theirs)

    def _add_by_name(self) -> None:
        """A name with no support from the structure needs the values to bear it out."""
        left = [t for t in self._ours.first if t.name and self._ours.first[t] not in self._taken]
        right = [t for t in self._theirs.first if self._theirs.first[t] not in self._matches]
        for named in unique_in_both(left, right, lambda tensor: tensor.name):
            ours, theirs = self._ours.first[named[0]], self._theirs.first[named[1]]
            if self._agreement(ours, theirs) > _AGREES_DB:
                self._add(ours, theirs)

    def _add_copy(self, source: Tensor, step: PlanStep) -> None:
        match, tensor = self._matches[source], step.node.outputs[0]
        reference, candidate = self._ours.trace.values, self._theirs.trace.values
        # Integers that were moved before their scale is applied do not say what they stand for.
        bare = rearranges(step) and source.quantization is not None and tensor.quantization is None
        if tensor not in candidate or bare:
            return
        alike = [
            other.node.outputs[0]
            for other in self._ours.copies.get(match.reference, ())
            if kind_of(other) == kind_of(step)
            and np.shape(reference.get(other.node.outputs[0], ())) == candidate[tensor].shape
        ]
        counterpart = alike[0] if len(alike) == 1 else match.reference
        in_step = reference[match.reference].shape == candidate[source].shape
        as_is = match.source is None and match.arrangement.order is None and in_step
        if match.source is None and not rearranges(step):
            self._matches[tensor] = TensorMatch(counterpart, match.arrangement)
        elif as_is and len(alike) == 1:
            self._matches[tensor] = TensorMatch(counterpart)
        else:
            self._matches[tensor] = TensorMatch(counterpart, self._arrangement_of(step), source)

    def _arrangement_of(self, step: PlanStep) -> Arrangement:
        """A transposition's order shows in what it makes of dims that are all different."""
        if kind_of(step) != Kind.TRANSPOSE or (op := op_of(step)) is None:
            return Arrangement()
        source, *others = (t and self._theirs.trace[t] for t in step.node.inputs)
        probe = np.broadcast_to(0, range(1, np.ndim(source) + 1))  # type: ignore[arg-type]
        return Arrangement(tuple(dim - 1 for dim in op.forward(probe, *others).shape))


def _first_unless_beaten(scores: list[float] | list[int]) -> int:
    best = int(np.argmax(scores))
    return best if scores[best] > scores[0] + _CLEARLY_BETTER_DB else 0
