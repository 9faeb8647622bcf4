"""Two models whose layers have been matched, run together on batches of samples."""

import copy
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from inspector.analysis.comparing.encoding import stored_alike
from inspector.analysis.comparing.export_matching import (
    is_export,
    match_export,
    with_hidden_differences,
)
from inspector.analysis.comparing.feeding import PairedSample, SampleRun, matched_inputs
from inspector.analysis.comparing.layers import FusedGraph
from inspector.analysis.comparing.matched_layers import matched_layers
from inspector.analysis.comparing.matching import Matches, TensorMatch, match_tensors
from inspector.analysis.comparing.outputs import pair_outputs
from inspector.analysis.run_setup import naming
from inspector.ir import Array, Tensor
from inspector.runtime.batches import Batch, BatchRunner, in_batches, stacked_inputs


class BatchRun(NamedTuple):
    """Both models' runs of the same samples."""

    samples: list[PairedSample]
    reference: Batch
    candidate: Batch


def keeping(runner: BatchRunner, tensors: Iterable[Tensor]) -> BatchRunner:
    """The same runner, but its runs let go of every other tensor once that has been read."""
    lean = copy.copy(runner)
    lean.settings = replace(runner.settings, keep=frozenset(tensors))
    return lean


class MatchedModels:
    """`first` gives the tensors' sizes, and settles the matches that are in doubt.

    `dumped` is given when the candidate is a device's dump, whose matches are known.
    `sample` is the one that `first` ran, which then need not be run again.
    """

    def __init__(
        self, first: SampleRun, dumped: Matches | None = None, sample: PairedSample | None = None
    ) -> None:
        reference, candidate = self.first = first
        self._first_sample = sample
        self.on_device = dumped is not None
        self.reference = FusedGraph(reference)
        self.candidate = self.reference if self.on_device else FusedGraph(candidate)
        if dumped is None:
            self.matches = match_tensors(self.reference, self.candidate, matched_inputs(*first))
            if is_export(reference.model, candidate.model):
                self.matches = match_export(self.reference, self.candidate, self.matches)
            else:
                self.matches = with_hidden_differences(self.reference, self.candidate, self.matches)
        else:
            self.matches = dumped
        self.layers = matched_layers(self.candidate, self.matches, every_node=self.on_device)
        self.outputs, self.output_problems = pair_outputs(
            self.reference, self.candidate, self.matches
        )
        self.outputs = [pair for pair in self.outputs if pair.tensor in candidate]
        self.runners = BatchRunner(reference), BatchRunner(candidate)

    @cached_property
    def expects_equality(self) -> bool:
        """Whether both sides store their weights and results alike."""

        def narrow_types(side: FusedGraph) -> set[str]:
            return {t.type_name for t in side.plan.graph.tensors if t.bits < 32} - {"bool"}

        return narrow_types(self.reference) == narrow_types(self.candidate) and all(
            stored_alike(self.matches[layer.tensor].reference, layer.tensor)
            for layer in self.layers
        )

    def batch_size(self, sample: PairedSample) -> int:
        if sample.carries_state:
            return 1
        ours, theirs = self.runners
        return min(ours.batch_size(sample.reference), theirs.batch_size(sample.candidate))

    def gains_from_threads(self, batch_size: int) -> bool:
        return all(runner.gains_from_threads(batch_size) for runner in self.runners)

    def batches(self, samples: Iterable[PairedSample]) -> Iterator[list[PairedSample]]:
        return in_batches(samples, PairedSample.both, self.batch_size)

    def run(self, samples: list[PairedSample]) -> BatchRun:
        if len(samples) == 1 and samples[0] is self._first_sample and not samples[0].carries_state:
            return BatchRun(samples, *map(Batch.of, self.first))
        ours, theirs = self.runners
        with nullcontext() if samples[1:] else naming(samples[0].position, samples[0].sample):
            our_start, their_start = samples[0].starts
            reference = ours.run(stacked_inputs(s.reference for s in samples), start=our_start)
            candidate = theirs.run(stacked_inputs(s.candidate for s in samples), start=their_start)
        return BatchRun(samples, reference, candidate)

    def origin(self, tensor: Tensor) -> Tensor:
        """The reference's tensor from which the candidate's gets its expected values."""
        match = self.matches[tensor]
        return match.reference if match.source is None else self.origin(match.source)

    def expected(
        self, tensor: Tensor, run: BatchRun, match: TensorMatch | None = None
    ) -> Array | None:
        """The reference's real values in the candidate's shape; None if their sizes differ."""
        match = match or self.matches[tensor]
        origin = match.reference if match.source is None else self.origin(match.source)
        return self.to_candidate(tensor, run.reference.real(origin), run, match)

    def to_candidate(
        self, tensor: Tensor, value: Array, run: BatchRun, match: TensorMatch | None = None
    ) -> Array | None:
        """From the arrangement of the tensor's origin to its own."""
        match = match or self.matches[tensor]
        moved = value if match.source is None else self.to_candidate(match.source, value, run)
        found = run.candidate[tensor]
        if moved is None or moved.size != found.size:
            return None
        return match.arrangement.stacked.apply(moved, found.shape)

    def to_reference(self, tensor: Tensor, value: Array, run: BatchRun) -> Array:
        """The other way."""
        match = self.matches[tensor]
        if match.source is None:
            return match.arrangement.stacked.undo(value, run.reference[match.reference].shape)
        moved = match.arrangement.stacked.undo(value, run.candidate[match.source].shape)
        return self.to_reference(match.source, moved, run)
