"""The pass over all samples: accumulated errors, ranges, and top-1 figures."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.encoding import encode, stored_alike
from inspector.analysis.comparing.feeding import PairedSample
from inspector.analysis.comparing.matched_models import BatchRun, MatchedModels
from inspector.analysis.comparing.matching import TensorMatch
from inspector.analysis.comparing.measures import Error, RangeUse, difference, finite, in_floats
from inspector.analysis.comparing.outputs import OutputPair, logits_of
from inspector.analysis.comparing.rows import Mismatch
from inspector.data.labels import Labels, Top1Counts, class_scores
from inspector.ir import Array, Tensor
from inspector.runtime.batches import dequantized

_MOST_FLIPS = 1000


class Flip(NamedTuple):
    """A sample whose likeliest class is not the same in the two models."""

    sample: int
    file: Path | None
    reference_class: int
    candidate_class: int
    label: int | None


@dataclass
class TensorTotals:
    """One tensor's totals."""

    range: RangeUse
    error: Error = field(default_factory=Error)
    mismatch: Mismatch | None = None

    def merge(self, later: "TensorTotals") -> None:
        self.range.merge(later.range)
        self.error.merge(later.error)
        self.mismatch = self.mismatch or later.mismatch


Compared = tuple[Tensor, TensorMatch]


class BatchTotals(NamedTuple):
    samples: list[PairedSample]
    tallies: dict[Compared, TensorTotals]
    noise: Array
    """At each sample's outputs."""
    scores: tuple[Array, Array] | None
    notes: tuple[str, ...]


class Totals:
    """`measure` may be called from several threads; `add` takes what it gives, in order."""

    def __init__(
        self, models: MatchedModels, scored: OutputPair | None, labels: Labels, tolerance: float
    ) -> None:
        self._models, self.scored, self.labels = models, scored, labels
        self._tolerance = tolerance if models.expects_equality else None
        compared = [(layer.tensor, models.matches[layer.tensor]) for layer in models.layers]
        outputs = [(pair.tensor, pair.match) for pair in models.outputs]
        self.tallies = {key: TensorTotals(RangeUse(key[0])) for key in (*compared, *outputs)}
        first = models.reference.first
        by_value = {first.get(models.origin(key[0])): key for key in compared}
        sources = (logits_of(models.reference, match.reference) for _, match in outputs)
        self.judged = [
            by_value.get(first[source], key) if source in first else key
            for key, source in zip(outputs, sources, strict=True)
        ]
        """For each output, its logits if it has any, and else itself."""
        self.samples = 0
        self.top1 = Top1Counts(), Top1Counts()
        self.flips: list[Flip] = []
        self.resized: set[Tensor] = set()
        self.notes: dict[str, None] = {}

    @property
    def logits_sqnr_db(self) -> float | None:
        """Before the softmax or the sigmoid that makes the class scores, if there is one."""
        for pair, key in zip(self._models.outputs, self.judged, strict=True):
            reference = pair.match.reference
            if pair is self.scored and logits_of(self._models.reference, reference) != reference:
                return self.tallies[key].error.sqnr_db
        return None

    def measure(self, run: BatchRun) -> BatchTotals:
        tallies, noises = {}, {}
        for key, earlier in self.tallies.items():
            tensor, match = key
            if (expected := self._models.expected(tensor, run, match)) is None:
                continue
            stored, tally = run.candidate[tensor], TensorTotals(RangeUse(tensor))
            error = difference(dequantized(tensor, stored), expected)
            noises[key] = tally.error.add_samples(expected, error)
            tally.range.add(stored, in_floats(expected), earlier.range)
            alike = self._tolerance is not None and stored_alike(match.reference, tensor)
            if alike and earlier.mismatch is None:
                found = self._mismatches(tensor, run, expected, noises[key])
                tally.mismatch = next(found, None)
            tallies[key] = tally
        scores = None
        if (pair := self.scored) and (pair.tensor, pair.match) in tallies:
            expected = self._models.expected(pair.tensor, run, pair.match)
            assert expected is not None
            scores = in_floats(expected), in_floats(run.candidate.real(pair.tensor))
        noise = sum(noises.get(key, 0) for key in self.judged) + np.zeros(len(run.samples))
        notes = (*run.reference.notes, *run.candidate.notes)
        return BatchTotals(run.samples, tallies, noise, scores, notes)

    def add(self, batch: BatchTotals) -> None:
        for key, tally in batch.tallies.items():
            self.tallies[key].merge(tally)
        self.resized.update(tensor for tensor, _ in self.tallies.keys() - batch.tallies.keys())
        self.notes.update(dict.fromkeys(batch.notes))
        for at, fed in enumerate(batch.samples):
            expected = batch.scores and class_scores(batch.scores[0][at])
            truth = self.labels.take(fed.sample, expected)
            if batch.scores and expected is not None:
                self._count_top1(fed, expected, batch.scores[1][at].reshape(expected.shape), truth)
        self.samples += len(batch.samples)

    def _count_top1(
        self, fed: PairedSample, expected: Array, found: Array, truth: Array | None
    ) -> None:
        self.top1[0].add(expected, expected, truth)
        self.top1[1].add(found, expected, truth)
        ours, theirs = expected.argmax(axis=1), found.argmax(axis=1)
        for at in np.flatnonzero(ours != theirs)[: _MOST_FLIPS - len(self.flips)]:
            label = None if truth is None else int(truth[at])
            self.flips.append(
                Flip(fed.position, fed.sample.file, int(ours[at]), int(theirs[at]), label)
            )

    def _mismatches(
        self, tensor: Tensor, run: BatchRun, real: Array, noise: Array
    ) -> Iterator[Mismatch]:
        assert self._tolerance is not None
        for at in np.flatnonzero(noise):
            stored = run.candidate[tensor][at, ...]
            expected = encode(tensor, real[at, None])[0, ...]
            if "float" in tensor.type_name or stored.dtype.kind == "c":
                expected, stored = in_floats(expected), in_floats(stored)
                allowed = self._tolerance * float(abs(finite(expected)).max(initial=0))
                differs = abs(difference(stored, expected)) > allowed
            else:
                differs = expected != stored
            if differs.any():
                index = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
                values = expected[index].item(), stored[index].item()
                position = run.samples[at].position
                yield Mismatch(position, index, *values, int(differs.sum()), differs.size)
