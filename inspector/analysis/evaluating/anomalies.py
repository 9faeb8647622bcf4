"""MLPerf Tiny's anomaly detection: an autoencoder's error over the windows of each file."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import numpy as np

from inspector.analysis.evaluating.dataset import Dataset, StoredSample
from inspector.analysis.evaluating.scoring import SampleRow, WorstSamples
from inspector.analysis.run_setup import naming
from inspector.data.label_tables import names_of
from inspector.data.raw_files import raw_values, read_bytes
from inspector.errors import InputError
from inspector.ir import Array
from inspector.runtime.batches import Batch

SCORE = "anomaly_score"
Windows = Mapping[str, tuple[int, int]]


def windows_of(dataset: Dataset, windows: Windows) -> Iterator[StoredSample]:
    """Each window under its file's position, with its unrounded values as the sample's."""
    tensor = dataset.entry.inputs[0]
    for position, sample in enumerate(dataset.samples):
        with naming(position, sample):
            label = dataset.labels.target(sample)
            assert sample.file is not None  # Labels by name refuse anything else.
            width, stride = next(windows[key] for key in names_of(sample.file) if key in windows)
            content = read_bytes(sample.file)
            if not 0 < width <= content.size or not stride:
                raise InputError(f"It has no windows of {width:,} bytes, {stride:,} apart.")
            for start in range(0, content.size - width + 1, stride):
                value = raw_values(content[start : start + width], "A window", tensor, False)
                inputs = dataset.feed(value, noted=not position and not start)
                real = value if value.dtype.kind == "f" else tensor.real(value)
                yield StoredSample(position, sample._replace(value=real, label=int(label)), inputs)


class AnomalyScorer:
    """A file's score is the mean squared error of its windows."""

    def __init__(self, dataset: Dataset) -> None:
        self.rows: list[SampleRow] = []
        self.worst = WorstSamples()
        self.classes = 0
        self._output = dataset.entry.outputs[0]
        self._errors: list[float] = []

    def add(self, samples: list[StoredSample], batch: Batch) -> None:
        pairs = zip(samples, batch.real(self._output), strict=True)
        for position, group in groupby(pairs, lambda pair: pair[0].position):
            if self.rows and self.rows[-1].sample == position:
                self.rows.pop()
            else:
                self._errors = []
            for fed, output in group:
                self._errors.append(_squared_error(fed.sample.value, output))
            score = {SCORE: float(np.mean(self._errors))}
            self.rows.append(SampleRow(position, fed.sample.file, fed.sample.label, metrics=score))


def _squared_error(given: Array, output: Array) -> float:
    if given.size != output.size:
        raise InputError(
            "Labels with windows are for an autoencoder, whose output is like its input."
        )
    return float(np.mean((given.ravel() - output.ravel()) ** 2))


def area_under_curve(rows: Sequence[SampleRow]) -> float | None:
    """The chance that an anomaly scores above a normal file. A tie counts half."""
    normal, anomalous = (
        np.sort([row.metrics[SCORE] for row in rows if row.metrics and row.label == label])
        for label in (0, 1)
    )
    if not (normal.size and anomalous.size) or np.isnan([normal[-1], anomalous[-1]]).any():
        return None
    below = np.searchsorted(normal, anomalous, "left") + np.searchsorted(normal, anomalous, "right")
    return float(below.mean() / (2 * normal.size))
