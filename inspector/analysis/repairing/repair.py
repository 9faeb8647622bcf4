"""Tries the proposed changes on the samples, and keeps those that make the model better."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from inspector.analysis.comparing.feeding import PairedSample
from inspector.analysis.repairing.harness import Measurement, RepairHarness, Trials
from inspector.analysis.repairing.originals import float_operands_of
from inspector.analysis.repairing.proposals import (
    Need,
    Proposal,
    is_calibration_set,
    is_related,
    nearby_ranges,
    range_proposal,
    weight_proposals,
)
from inspector.analysis.repairing.quality import BeforeAndAfter, gain_between
from inspector.analysis.repairing.requantizing import requantized
from inspector.analysis.repairing.ties import Tie, range_of, ties_of
from inspector.display.plain import json_safe
from inspector.display.result import Record, Section
from inspector.display.text import counted
from inspector.errors import RunError
from inspector.ir import Array, Model, Node, Quantization, Tensor
from inspector.targets.quantizers.layers import QuantizedLayer

_TRIAL_SAMPLES = 64
_MOST_TUNED = 2
_MOST_TRIED_ALONE = 4
_FINER_DB = 0.2
_NOTICEABLE_DB = 0.5
_WORTH_A_CHANGE_DB = 1.0
_OUTWEIGHS_A_TIE_DB = 6.0
_ON_THE_BORDER = 0.02
"""This share of the samples, or two of them, can flip with any change, however good."""

Diagnose = Callable[[Model, list[Any]], Sequence[str]]
"""Takes a model and samples for the reference, and gives a sentence for each fault."""


@dataclass(frozen=True)
class RepairChange:
    """Its node and tensors are the candidate's. The repaired model has them at the same indices."""

    node: Node | None
    """None for an input of the model."""
    kind: str
    """`range` or `weights`."""
    tensors: tuple[Tensor, ...]
    before: str
    after: str
    reason: str

    def to_record(self) -> Record:
        return {
            "node": self.node and self.node.index,
            "op": self.node.op if self.node else "input",
            "change": self.kind,
            "before": self.before,
            "after": self.after,
            "reason": self.reason,
        }


@dataclass(frozen=True, repr=False)
class Repair(BeforeAndAfter):
    model: Model
    """The candidate itself, if there are no changes."""
    changes: tuple[RepairChange, ...]
    uncured: tuple[str, ...]
    """A sentence for each fault that is left."""
    notes: tuple[str, ...]

    def sections(self) -> list[Section]:
        rows = self._quality_rows("repaired")
        if self.changes:
            title = f"Repaired with {counted(len(self.changes), 'change')}"
            sections = [Section(title, [*self._gain_lines(), *self.notes], rows=rows)]
            sections.append(Section("Changes", rows=self.to_records()))
        else:
            lines = ["No other ranges or weights made the outputs better."]
            sections = [Section("Not changed", lines, rows=rows[:1])]
        if self.uncured:
            advice = "keep_in_float finds the nodes that are better left in float."
            sections.append(Section("Not cured", [*self.uncured, advice]))
        return sections

    def to_records(self) -> list[Record]:
        return [change.to_record() for change in self.changes]

    def to_dict(self) -> Record:
        lists = {"uncured": list(self.uncured), "notes": list(self.notes)}
        changes = {"changes": self.to_records()}
        return json_safe(super().to_dict() | changes | lists)


def repair(harness: RepairHarness, diagnose: Diagnose) -> Repair:
    search = _ProposalSearch(harness)
    before = harness.measure(harness.candidate, logits=True)
    kept, after = search.best(before)
    model = search.model(kept) if kept else harness.candidate
    # Of two proposals for one layer, the later is the one that took effect.
    changes = [_change(harness, each) for each in {p.target: p for p in kept}.values()]
    changes.sort(key=lambda change: change.node.index if change.node else -1)
    uncured = diagnose(model, [_as_sample(harness, fed) for fed in harness.probes])
    notes = _interface_notes(harness, model)
    if _answers_lost(after, before):
        notes += ("Agreement or accuracy is a little lower with every range that was tried.",)
    return Repair(before.quality, after.quality, model, tuple(changes), tuple(uncured), notes)


def _as_sample(harness: RepairHarness, fed: PairedSample) -> dict[int, Array]:
    stored = dict(
        zip(harness.reference.graphs[harness.reference_graph].inputs, fed.reference, strict=True)
    )
    return {at: stored[tensor] for at, tensor in enumerate(harness.trace.entry.inputs)}


class _ProposalSearch:
    def __init__(self, harness: RepairHarness) -> None:
        self._harness = harness
        self._trials = Trials(harness, self.model, _TRIAL_SAMPLES, logits=True)
        self._originals = {
            layer: each.original for layer, each in float_operands_of(harness).items()
        }
        self._related = {layer for layer, own in self._originals.items() if is_related(layer, own)}
        self._models: dict[frozenset[Proposal], Model] = {frozenset(): harness.candidate}
        ties = [tie for tie in ties_of(harness.candidate, harness.graph) if not tie.fixed]
        self._exact = is_calibration_set(harness, ties)
        proposed = (range_proposal(harness, tie, self._exact) for tie in ties)
        self._proposals = list(filter(None, proposed))
        due = {proposal.target for proposal in self._with_need(Need.CLEAR)}
        redone = {t for tie in ties if tie in due for t in tie.tensors}
        for layer, original in self._originals.items():
            self._proposals += weight_proposals(harness, layer, original, layer.source in redone)

    def best(self, before: Measurement) -> tuple[list[Proposal], Measurement]:
        """Changes that lose an answer are the last resort, after other ranges like theirs."""
        by_chance = max(_ON_THE_BORDER, 2.5 / self._harness.count)
        for proposals in self._promising():
            after = self.measure(proposals, whole=True)
            if not (after and _is_nearer(after, before)):
                continue
            if not _answers_lost(after, before):
                return proposals, after
            tried = [
                (each, found)
                for each in (proposals, *self._variants(proposals))
                if (found := self.measure(each, whole=True)) and _is_nearer(found, before)
            ]
            proposals, after = min(tried, key=lambda t: (_answers_lost(t[1], before), -t[1].score))
            allowed = by_chance if after.score - before.score >= _OUTWEIGHS_A_TIE_DB else 0
            if _answers_lost(after, before) <= allowed:
                return proposals, after
        return [], before

    def _variants(self, proposals: list[Proposal]) -> Iterator[list[Proposal]]:
        for worst in _worst_ranges(proposals)[:1]:
            for other in nearby_ranges(self._harness, worst):
                yield [other if each is worst else each for each in proposals]

    def _promising(self) -> list[list[Proposal]]:
        """The best set of changes, then a more cautious one.

        One fault can hide another, so it starts from all the clear ones and leaves out what harms.
        """
        clear = self._with_need(Need.CLEAR)
        doubtful = sorted(clear, key=lambda proposal: proposal.severity_db)
        share = -(-len(clear) // _MOST_TRIED_ALONE)
        for start in range(0, len(clear), share) if len(clear) > 1 else ():
            rest = [each for each in clear if each not in doubtful[start : start + share]]
            clear = rest if self._gain(clear, rest) > _NOTICEABLE_DB else clear
        # The samples that the quantizer saw give the very ranges that it would have set.
        best = clear = clear if self._exact else self._tuned(clear)
        for need in (Need.SLIGHT, Need.UPGRADE):
            more = best + self._with_need(need)
            best = more if self._gain(best, more) > _WORTH_A_CHANGE_DB else best
        return [each for each in ([best] if best is clear else [best, clear]) if each]

    def _tuned(self, proposals: list[Proposal]) -> list[Proposal]:
        for worst in _worst_ranges(proposals)[:_MOST_TUNED]:
            at = proposals.index(worst)
            for other in nearby_ranges(self._harness, worst):
                tried = [*proposals[:at], other, *proposals[at + 1 :]]
                proposals = tried if self._gain(proposals, tried) > _FINER_DB else proposals
        return proposals

    def _with_need(self, need: Need) -> list[Proposal]:
        return [proposal for proposal in self._proposals if proposal.need is need]

    def _gain(self, first: list[Proposal], second: list[Proposal]) -> float:
        if first == second:
            return 0.0
        before, after = self.measure(first), self.measure(second)
        if before is None or after is None:
            return float("inf") if after else 0.0
        # Only a change after the logits is judged by the probabilities, which are jumpy.
        return (after.at_logits - before.at_logits) or after.score - before.score

    def measure(self, proposals: list[Proposal], whole: bool = False) -> Measurement | None:
        """None if a kernel refuses the scales."""
        try:
            return self._trials.measure(proposals, whole)
        except RunError:
            return None

    def model(self, proposals: list[Proposal]) -> Model:
        key = frozenset(proposals)
        if key not in self._models:
            ranges = {p.target: p.quantization for p in proposals if isinstance(p.target, Tie)}
            weights = {
                p.target: p.quantization for p in proposals if isinstance(p.target, QuantizedLayer)
            }
            originals = {layer: self._originals[layer] for layer in {*self._related, *weights}}
            candidate, graph = self._harness.candidate, self._harness.graph
            # Only the latest is kept, since each holds its own prepared weights.
            self._models = {key: requantized(candidate, graph, ranges, weights, originals)}
        return self._models[key]


def _worst_ranges(proposals: list[Proposal]) -> list[Proposal]:
    ranges = [proposal for proposal in proposals if isinstance(proposal.target, Tie)]
    return sorted(ranges, key=lambda proposal: -proposal.severity_db)


def _is_nearer(after: Measurement, before: Measurement) -> bool:
    gain = after.score - before.score
    if gain < _NOTICEABLE_DB or (gain_between(before.quality, after.quality) or 0) < 0:
        return False
    ratios = zip(after.ratios, before.ratios, strict=True)
    return all(new >= old - _NOTICEABLE_DB for new, old in ratios)


def _answers_lost(after: Measurement, before: Measurement) -> float:
    """The share of the samples by which agreement or accuracy fell."""
    new, old = after.quality, before.quality
    shares = (new.top1_agreement, old.top1_agreement), (new.accuracy, old.accuracy)
    return max(0, *((then or 0) - (now or 0) for now, then in shares))


def _change(harness: RepairHarness, proposal: Proposal) -> RepairChange:
    target, new = proposal.target, proposal.quantization
    if isinstance(target, QuantizedLayer):
        tensors = (target.weights, target.bias) if target.bias else (target.weights,)
        old = _steps(target.weights.quantization)
        return RepairChange(target.node, "weights", tensors, old, _steps(new), proposal.reason)
    first = target.tensors[0]
    spans = ("{:.3g} to {:.3g}".format(*range_of(first, own)) for own in (None, new))
    before, after = spans
    node = harness.logical.producer(first) if first in harness.logical.value_of else None
    return RepairChange(node, "range", target.tensors, before, after, proposal.reason)


def _steps(quantization: Quantization | None) -> str:
    assert quantization is not None
    largest = f"{quantization.scales.max():.3g}"
    return f"scale {largest}" if quantization.per_tensor else f"scales up to {largest}"


def _interface_notes(harness: RepairHarness, model: Model) -> tuple[str, ...]:
    old, new = harness.logical.graph, model.graphs[harness.graph]
    return tuple(
        f"The {kind} {now.label!r} now has {now.quantization}. "
        "Code that does not read these from the model must be changed."
        for kind, before, after in (
            ("input", old.inputs, new.inputs),
            ("output", old.outputs, new.outputs),
        )
        for then, now in zip(before, after, strict=True)
        if str(then.quantization) != str(now.quantization)
    )
