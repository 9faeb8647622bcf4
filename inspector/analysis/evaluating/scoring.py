"""Each sample's row: its class against its label, or the user's own metric."""

import heapq
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.analysis.comparing.layers import FusedGraph
from inspector.analysis.comparing.outputs import own_scores
from inspector.analysis.evaluating.dataset import Dataset, StoredSample
from inspector.analysis.run_setup import naming
from inspector.data.labels import class_scores
from inspector.errors import InputError
from inspector.ir import Array, Named, Tensor
from inspector.ops.base.kinds import Kind
from inspector.runtime.batches import Batch
from inspector.runtime.trace import Trace

Metric = Callable[[Any, Any], Any]
_WORST_KEPT = 12


class SampleRow(NamedTuple):
    sample: int
    """Its position in the data set."""
    file: Path | None
    label: int | None = None
    predicted: int | None = None
    """None without class scores, or if they hold a NaN."""
    score: float | None = None
    """The predicted class's, as the model gives it."""
    rank: int | None = None
    """The true class's place among the scores, from 1. Ties go to the lower class."""
    metrics: Mapping[str, float] | None = None
    frame: int | None = None
    """Its position in its recording, where that was streamed."""

    @property
    def correct(self) -> bool | None:
        return None if self.label is None else self.predicted == self.label


class WorstSamples:
    """The few samples that did worst, with their inputs, so that they can be run again."""

    def __init__(self) -> None:
        self._heap: list[tuple[float, int, SampleRow, StoredSample]] = []
        self._offered = 0

    def offer(self, badness: float, row: SampleRow, fed: StoredSample) -> None:
        self._offered += 1
        entry = np.inf if badness != badness else badness, -self._offered, row, fed
        (heapq.heappush if len(self._heap) < _WORST_KEPT else heapq.heappushpop)(self._heap, entry)

    def kept(self) -> tuple[tuple[SampleRow, StoredSample], ...]:
        return tuple(entry[2:] for entry in sorted(self._heap, reverse=True))


def scores_output(first: Trace, chosen: str | int | None, labelled: bool) -> Tensor | None:
    """The output that `compare` would take for class scores, or else a lone probability."""
    outputs, layers = first.entry.outputs, FusedGraph(first)
    if chosen is not None:
        tensor = first.tensor(chosen) if isinstance(chosen, str) else outputs[chosen]
        if tensor not in list(outputs) or as_scores(first.real(tensor)) is None:
            raise InputError(f"{tensor.label!r} ({tensor.dims}) is not an output of class scores.")
        return tensor
    if found := own_scores(layers, labelled):
        return found
    layer = layers.owner.get(layers.first.get(outputs[0], outputs[0])) if outputs else None
    is_lone = len(outputs) == 1 and first[outputs[0]].size == 1
    return outputs[0] if is_lone and layer and layer.kind == Kind.SIGMOID else None


def as_scores(real: Array) -> Array | None:
    """As `class_scores`. One number is the probability of class 1."""
    real = real.astype(np.float32) if real.dtype.kind in "iuV" else real
    if real.size == 1 and real.dtype.kind == "f":
        if (real < 0).any() or (real > 1).any():
            raise InputError("One score must be a probability. For a logit, give a metric=.")
        return np.array([[1 - real.item(), real.item()]])
    return class_scores(real)


class Scorer:
    def __init__(
        self, dataset: Dataset, scores: Tensor | None, metric: Metric | None, higher_is_better: bool
    ) -> None:
        self.rows: list[SampleRow] = []
        self.worst = WorstSamples()
        self.classes = 0
        self._labels, self._outputs = dataset.labels, dataset.entry.outputs
        self._scores, self._metric = scores, metric
        self._sign = -1 if higher_is_better else 1

    def add(self, samples: list[StoredSample], batch: Batch) -> None:
        needed = self._outputs if self._metric else [self._scores] if self._scores else []
        real = {tensor: batch.real(tensor) for tensor in needed}
        for at, fed in enumerate(samples):
            with naming(fed.position, fed.sample):
                self._add_one(fed, {tensor: values[at, ...] for tensor, values in real.items()})

    def _add_one(self, fed: StoredSample, outputs: dict[Tensor, Array]) -> None:
        scores = as_scores(outputs[self._scores]) if self._scores else None
        if self._metric is None:
            truth, metrics = self._labels.take(fed.sample, scores), None
        else:
            truth, target = self._target(fed, scores)
            metrics = self._measured(self._metric, outputs, target)
        blank = SampleRow(fed.position, fed.sample.file, metrics=metrics, frame=fed.sample.frame)
        for row, lead in [(blank, None)] if scores is None else self._judged(blank, scores, truth):
            self.rows.append(row)
            badness = self._sign * next(iter(metrics.values())) if metrics else lead
            if badness is not None:
                self.worst.offer(badness, row, fed)

    def _target(self, fed: StoredSample, scores: Array | None) -> tuple[Array | None, Any]:
        """The true class, if the label is one; and the label for the metric."""
        target = self._labels.target(fed.sample)
        if scores is None:
            return None, target
        if target is None:
            truth = self._labels.take(fed.sample, scores)
            return truth, None if truth is None else int(truth[0])
        # A row of numbers may be a regression's target as well as a one-hot class.
        if np.size(target) == len(scores) == 1:
            with suppress(InputError):
                label = self._labels.class_of(target, scores.shape[1])
                return np.array([label]), label
        return None, target

    def _judged(
        self, blank: SampleRow, scores: Array, truth: Array | None
    ) -> Iterator[tuple[SampleRow, float | None]]:
        """Each row and, for a mistake, how far the chosen class leads the true one."""
        self.classes = max(self.classes, scores.shape[1])
        for at, own in enumerate(scores):
            label, choice = None if truth is None else int(truth[at]), int(own.argmax())
            best = float(own[choice])
            if best != best:
                yield blank._replace(label=label), None if label is None else np.inf
                continue
            rank, lead = None if label is None else 1, None
            if label is not None and label != choice:
                rank = 1 + int((own > own[label]).sum() + (own[:label] == own[label]).sum())
                lead = best - float(own[label])
            yield blank._replace(label=label, predicted=choice, score=best, rank=rank), lead

    def _measured(
        self, metric: Metric, outputs: dict[Tensor, Array], target: Any
    ) -> dict[str, float]:
        named = Named("output", ((name, outputs[t]) for name, t in self._outputs.items()))
        found = metric(named[0] if len(named) == 1 else named, target)
        name = getattr(metric, "__name__", "")
        found = (
            found
            if isinstance(found, Mapping)
            else {name if name.isidentifier() else "metric": found}
        )
        metrics = {}
        with suppress(TypeError, ValueError):
            metrics = {str(key): float(np.asarray(value).item()) for key, value in found.items()}
        earlier = self.rows[0].metrics if self.rows else None
        if not metrics or list(earlier or metrics) != list(metrics):
            raise InputError(
                "metric= must return one number, or a dict of the same numbers each time."
            )
        return metrics
