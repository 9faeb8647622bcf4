"""The comparisons: of two models on samples, of two runs, and of a run with a dump."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Any

import numpy as np

from inspector.analysis.comparing.dumps import Dump, read_dump
from inspector.analysis.comparing.export_matching import most_varied_sample
from inspector.analysis.comparing.feeding import ModelPair, PairedSample, SampleRun
from inspector.analysis.comparing.matched_models import BatchRun, MatchedModels
from inspector.analysis.comparing.matching import TensorMatch
from inspector.analysis.comparing.measures import is_numeric
from inspector.analysis.comparing.outputs import find_scores
from inspector.analysis.comparing.own_error import Probe, probe
from inspector.analysis.comparing.result import Comparison, ComparisonSetup
from inspector.analysis.comparing.subset import Subset
from inspector.analysis.comparing.totals import BatchTotals, Totals
from inspector.analysis.comparing.verdict import judge
from inspector.data.labels import Labels
from inspector.data.samples import Sample
from inspector.display.progress import Progress
from inspector.runtime.batches import Batch, map_batches, map_in_threads
from inspector.runtime.executor import Frame, Values
from inspector.runtime.trace import Trace

_MOST_LISTED = 10
_MOST_PREVIEWED = 4
Scores = str | int | None


@np.errstate(all="ignore")
def compare_models(
    pair: ModelPair, inputs: Any, labels: Any, tolerance: float, scores: Scores = None
) -> Comparison:
    samples, truths, count = pair.read(inputs, labels)
    first, *others = islice(samples, _MOST_PREVIEWED)
    telling = most_varied_sample(pair, [first, *others])
    models = MatchedModels(pair.run(telling), sample=telling)
    labelled = labels is not None or first.sample.label is not None
    scored = find_scores(models.reference, models.candidate, models.outputs, scores, labelled)
    totals = Totals(models, scored, truths, tolerance)
    totals.notes.update(dict.fromkeys(first.notes))
    subset = Subset(models.runners[0].values_per_sample)
    threads = models.gains_from_threads(models.batch_size(first))
    runs: list[BatchRun] = []

    def measured(batch: list[PairedSample]) -> tuple[BatchTotals, BatchRun | None]:
        run = models.run(batch)
        # If the subset turns out to be all the samples, they need not be run again.
        return totals.measure(run), run if batch[-1].position < subset.size else None

    with Progress("Comparing", count) as bar:
        for batch, run in map_batches(
            measured, models.batches(chain([first], others, samples)), threads
        ):
            totals.add(batch)
            subset.add(batch.samples, batch.noise)
            runs = [*runs, run] if run else []
            if pair.progress:
                bar.update(totals.samples)
    truths.finish()
    if runs:
        probes = list(map_in_threads(lambda run: probe(models, run, 1.0), runs, threads))
    else:
        probes = _probes_of(subset, models, threads)
    comparison = judge(models, totals, probes, tolerance)
    # A spent generator is not worth holding on to.
    inputs, labels = (None if isinstance(each, Iterator) else each for each in (inputs, labels))
    source = ComparisonSetup(pair, inputs, labels, tolerance, scores, compare_models)
    return replace(comparison, source=source)


def _probes_of(subset: Subset, models: MatchedModels, threads: bool) -> list[Probe]:
    parts = subset.parts()
    weights = {sample.position: weight for part, weight in parts for sample in part}

    def probed(batch: list[PairedSample]) -> Probe:
        return probe(models, models.run(batch), weights[batch[0].position])

    return list(map_batches(probed, chain(*(models.batches(part) for part, _ in parts)), threads))


@np.errstate(all="ignore")
def compare_traces(
    reference: Trace, candidate: Trace, labels: Any, tolerance: float, scores: Scores = None
) -> Comparison:
    return _of_one_run(MatchedModels(SampleRun(reference, candidate)), labels, tolerance, scores)


@np.errstate(all="ignore")
def compare_dump(
    trace: Trace, dump: Dump, labels: Any, tolerance: float, scores: Scores = None
) -> Comparison:
    name, dumped, ignored = read_dump(dump, trace)
    values: Values = {tensor: trace[tensor] for tensor in trace.entry.inputs}
    values.update(dumped.items())
    device = replace(trace, frames=[Frame(trace.entry.graph, None, values)], notes=())
    matches = {tensor: TensorMatch(tensor) for tensor in dumped if is_numeric(tensor)}
    models = MatchedModels(SampleRun(trace, device), matches)
    comparison = _of_one_run(models, labels, tolerance, scores)
    notes = comparison.notes
    if ignored:
        rest = f" and {len(ignored) - _MOST_LISTED:,} more" if len(ignored) > _MOST_LISTED else ""
        notes += (f"Not a tensor of this run: {', '.join(ignored[:_MOST_LISTED])}{rest}.",)
    title = f"{name} against {trace.model.name} ({trace.arithmetic})"
    return replace(comparison, title=title, notes=notes)


def _of_one_run(models: MatchedModels, labels: Any, tolerance: float, scores: Scores) -> Comparison:
    reference, candidate = models.first
    labelled = labels is not None
    scored = find_scores(models.reference, models.candidate, models.outputs, scores, labelled)
    truths = Labels(labels, reference.model.class_names, None)
    totals = Totals(models, scored, truths, tolerance)
    run = BatchRun(
        [PairedSample(0, Sample(None), [], [], [])], Batch.of(reference), Batch.of(candidate)
    )
    totals.add(totals.measure(run))
    truths.finish()
    return judge(models, totals, [probe(models, run, 1.0)], tolerance)
