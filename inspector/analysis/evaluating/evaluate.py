"""The pass over the data."""

import math
import os
from itertools import chain
from typing import Any

from inspector.analysis.evaluating.activations import Activations, Extremes
from inspector.analysis.evaluating.anomalies import AnomalyScorer, area_under_curve, windows_of
from inspector.analysis.evaluating.dataset import Dataset, StoredSample
from inspector.analysis.evaluating.result import Evaluation
from inspector.analysis.evaluating.scoring import Metric, Scorer, scores_output
from inspector.analysis.run_setup import RunSetup, naming
from inspector.display.progress import Progress
from inspector.display.text import counted
from inspector.errors import InputError
from inspector.files import as_path
from inspector.ir import Model
from inspector.runtime.batches import Batch, BatchRunner, in_batches, map_batches, stacked_inputs

_LEAN_GROWTH = 4
"""A run that keeps only its outputs has room for a larger batch."""
_LEAST_BATCHES = 4
"""So that both threads stay busy."""


def evaluate(
    model: Model,
    inputs: Any,
    labels: Any,
    *,
    metric: Metric | None,
    higher_is_better: bool,
    activations: bool,
    scores: str | int | None,
    progress: bool,
    **settings: Any,
) -> Evaluation:
    """See `inspector.Model.evaluate`."""
    setup = RunSetup(model, **settings)
    dataset = Dataset(setup, inputs, labels)
    windows = dataset.labels.windows
    if windows and (metric or scores is not None or setup.hop is not None):
        raise InputError(
            "Labels with windows are scored by their AUC, with no metric, scores or hop."
        )
    samples = windows_of(dataset, windows) if windows else iter(dataset)
    first = next(samples)
    with naming(first.position, first.sample):
        trace = setup.run(first.inputs, first.start)
    labelled = (labels is not None or first.sample.label is not None) and metric is None
    output = None if windows else scores_output(trace, scores, labelled)
    if output is None and labelled and not windows:
        raise InputError("No output holds class scores. Name one with scores=, or give a metric=.")
    scorer = (
        AnomalyScorer(dataset) if windows else Scorer(dataset, output, metric, higher_is_better)
    )
    gathered = Activations(trace) if activations else None
    runner = BatchRunner(trace, None if gathered else trace.entry.outputs)

    def run(batch: list[StoredSample]) -> tuple[list[StoredSample], Batch, Extremes]:
        with naming(batch[0].position, batch[0].sample):
            values = runner.run(stacked_inputs(fed.inputs for fed in batch), start=batch[0].start)
        return batch, values, gathered.measure(values) if gathered else {}

    def size(fed: StoredSample) -> int:
        usual = runner.batch_size(fed.inputs) if fed.start is None else 1
        has_work = (dataset.samples.total or math.inf) >= _LEAST_BATCHES * _LEAN_GROWTH * usual
        return usual * _LEAN_GROWTH if usual > 1 and has_work and not gathered else usual

    notes = dict.fromkeys(trace.notes)
    batches = in_batches(chain([first], samples), lambda fed: fed.inputs, size)
    with Progress("Evaluating", dataset.samples.total) as bar:
        for batch, values, ends in map_batches(
            run, batches, runner.gains_from_threads(size(first))
        ):
            scorer.add(batch, values)
            notes.update(dict.fromkeys(values.notes))
            if gathered:
                gathered.add(ends)
            if progress:
                bar.update(batch[-1].position + 1)
    dataset.labels.finish()
    rows = tuple(scorer.rows)
    notes.update(dict.fromkeys([*dataset.notes, *dataset.labels.notes]))
    if output and (failed := sum(row.predicted is None for row in rows)):
        notes[f"The scores of {counted(failed, 'sample')} hold NaN, and so name no class."] = None
    if 0 < (unlabelled := sum(row.label is None for row in rows)) < len(rows):
        notes[f"There is no accuracy, since {unlabelled:,} of the samples had no label."] = None
    return Evaluation(
        setup,
        rows,
        scores=next((name for name, t in trace.entry.outputs.items() if t is output), None),
        classes=scorer.classes,
        auc=area_under_curve(rows) if windows else None,
        folder=dataset.samples.folder,
        notes=tuple(notes),
        _labels_file=as_path(labels).absolute() if isinstance(labels, str | os.PathLike) else None,
        _worst=scorer.worst.kept(),
        _activations=(gathered.ranges(), gathered.dead_channels(rows[-1].sample + 1))
        if gathered
        else None,
    )
