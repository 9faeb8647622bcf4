"""What the samples show of the reference, kept so that any number of models can be tried."""

import weakref
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from inspector.analysis.comparing.encoding import encode
from inspector.analysis.comparing.feeding import ModelPair, PairedSample
from inspector.analysis.comparing.matched_models import BatchRun, MatchedModels
from inspector.analysis.comparing.measures import Error, difference, finite
from inspector.analysis.comparing.outputs import find_scores, logits_of
from inspector.analysis.repairing.logical_graph import LogicalGraph
from inspector.analysis.repairing.quality import Quality
from inspector.data.labels import Labels, Top1Counts, class_scores
from inspector.display.progress import Progress
from inspector.errors import InputError
from inspector.ir import Array, Model, Tensor
from inspector.runtime.batches import BatchRunner, in_batches, map_batches, stacked_inputs
from inspector.targets.quantizers import quantizer_of

_BYTES_IN_MEMORY = 64 << 20
_PROBES = 16
_CEILING_DB = 150.0
Choice = TypeVar("Choice", bound=Collection[Any])


class Measurement(NamedTuple):
    quality: Quality
    ratios: list[float]
    """The SQNR of each output, and then of the logits if they were asked for. All are finite."""
    at_logits: float
    """Their mean over the outputs, with the logits in place of what a softmax makes of them."""

    @property
    def score(self) -> float:
        return sum(self.ratios) / len(self.ratios)


class _Spool:
    """Lists of arrays, which move to a temporary file once they are many."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._places: list[list[Any]] = []

    def append(self, arrays: Iterable[Array]) -> None:
        self._places.append([])
        for array in arrays:
            if array.dtype.hasobject:
                self._places[-1].append(array)
            else:
                self._places[-1].append((self._file.tell(), array.nbytes, array.dtype, array.shape))
                self._file.write(array.tobytes())

    def __getitem__(self, at: int) -> list[Array]:
        return [p if isinstance(p, np.ndarray) else self._read(*p) for p in self._places[at]]

    def _read(self, start: int, size: int, dtype: Any, shape: tuple[int, ...]) -> Array:
        self._file.seek(start)
        return np.frombuffer(self._file.read(size), dtype).reshape(shape)


class _Observed(NamedTuple):
    """One batch, with a first axis of samples."""

    samples: list[PairedSample]
    feeds: list[Array]
    expected: list[Array]
    extremes: list[Array]


class RepairHarness:
    """Measures models against the reference's outputs. It reads the samples once."""

    def __init__(self, pair: ModelPair, inputs: Any, labels: Any, scores: str | None) -> None:
        self.reference, self.candidate = pair.reference, pair.candidate
        self._setup = pair.setups[1]
        self.quantizer = quantizer_of(self.candidate)
        samples, truths, total = pair.read(inputs, labels)
        first = next(samples)
        if first.carries_state:
            raise InputError(
                "A change to a model that carries state from frame to frame cannot be measured "
                "on a stream. Compare on separate frames, without hop=."
            )
        self.models = models = MatchedModels(pair.run(first), sample=first)
        if not models.outputs:
            raise InputError(
                f"No output of {self.candidate.name} matches one of {self.reference.name}, "
                "so there is nothing to measure a change by."
            )
        self.trace = models.first.reference
        """One run of the reference, which has its constants too."""
        self.graph, self.reference_graph = self._setup.entry.graph, self.trace.entry.graph
        self.logical = logical = LogicalGraph(self.candidate, self.graph, models.matches)
        self.count = 0
        self.probes: list[PairedSample] = []
        """A few samples, drawn from all of them."""
        self._scored = None
        if scores and (
            scored := find_scores(models.reference, models.candidate, models.outputs, scores, True)
        ):
            self._scored = models.outputs.index(scored)
        at_logits = [logits_of(models.candidate, each.tensor) for each in models.outputs]
        self._logits = {
            at: tensor
            for at, tensor in enumerate(at_logits)
            if tensor in models.matches and tensor not in logical.graph.outputs
        }
        """By the place of the output that is made from them."""
        self._extremes: dict[Tensor, list[Array]] = {
            match.reference: []
            for value, match in logical.matches.items()
            if any(tensor.quantization for tensor in logical.copies[value])
        }
        self._feeds, self._expected = _Spool(), _Spool()
        self._truths: list[Array | None] = []
        self._random = np.random.default_rng(0)
        self._threads = models.gains_from_threads(models.batch_size(first))
        batches = models.batches(chain([first], samples))
        with Progress("Measuring ranges", total) as bar:
            for seen in map_batches(lambda b: self._observe(models.run(b)), batches, self._threads):
                self._add(seen, truths)
                if pair.progress:
                    bar.update(self.count)
        truths.finish()

    def _observe(self, batch: BatchRun) -> _Observed:
        models, nothing = self.models, np.zeros((len(batch.samples), 0), np.float32)

        def feed(tensor: Tensor) -> Array:
            """A quantized input is kept in real numbers, since its own range may change."""
            known = tensor.quantization and tensor in models.matches
            exact = models.expected(tensor, batch) if known else None
            return batch.candidate.real(tensor) if exact is None else exact

        expected = [models.expected(each.tensor, batch, each.match) for each in models.outputs]
        expected += [models.expected(tensor, batch) for tensor in self._logits.values()]
        return _Observed(
            batch.samples,
            [feed(tensor) for tensor in self.logical.graph.inputs],
            [nothing if values is None else values for values in expected],
            [_extremes(batch.reference.real(tensor)) for tensor in self._extremes],
        )

    def _add(self, seen: _Observed, truths: Labels) -> None:
        for known, extremes in zip(self._extremes.values(), seen.extremes, strict=True):
            known.append(extremes)
        for at, fed in enumerate(seen.samples):
            self._feeds.append(values[at, ...] for values in seen.feeds)
            self._expected.append(values[at, ...] for values in seen.expected)
            scores = None if self._scored is None else class_scores(seen.expected[self._scored][at])
            self._truths.append(truths.take(fed.sample, scores))
            self.count += 1
            place = self.count - 1 if self.count <= _PROBES else self._random.integers(self.count)
            if place < _PROBES:
                self.probes[place : place + 1] = [fed]

    def extremes(self, tensors: Iterable[Tensor]) -> tuple[Array, Array] | None:
        """For each sample, the least and the greatest value that the tensors should hold."""
        matches = filter(None, map(self.logical.match, tensors))
        seen = np.array([np.concatenate(self._extremes[m.reference]) for m in matches], np.float64)
        return (seen[..., 0].min(axis=0), seen[..., 1].max(axis=0)) if seen.size else None

    def measure(
        self, model: Model, samples: Sequence[int] | None = None, *, logits: bool = False
    ) -> Measurement:
        """`model` has the candidate's inputs and outputs; for `logits`, all of its tensors."""
        graph, places = model.graphs[self.graph], list(self.logical.graph.outputs)
        watched = [graph.outputs[places.index(each.tensor)] for each in self.models.outputs]
        outputs = len(watched)
        watched += [graph.tensors[tensor.index] for tensor in self._logits.values() if logits]
        errors, top1 = [Error() for _ in watched], Top1Counts()
        for batch, found in self._run(model, samples or range(self.count), watched):
            expected = stacked_inputs(self._expected[at] for at in batch)
            for error, wanted, real in zip(errors, expected, found, strict=False):
                if wanted.size == real.size:
                    error.add_samples(wanted, difference(real.reshape(wanted.shape), wanted))
            if self._scored is None:
                continue
            for row, at in enumerate(batch):
                if (scores := class_scores(expected[self._scored][row])) is not None:
                    top1.add(found[self._scored][row], scores, self._truths[at])
        ratios = [error.sqnr_db for error in errors]
        lowest = min((ratio for ratio in ratios[:outputs] if ratio is not None), default=None)
        bounded = [min(max(ratio or 0.0, -_CEILING_DB), _CEILING_DB) for ratio in ratios]
        at_logits = dict(enumerate(bounded[:outputs]))
        at_logits.update(zip(self._logits, bounded[outputs:], strict=False))
        quality = Quality(lowest, top1.agreement, top1.accuracy)
        return Measurement(quality, bounded, sum(at_logits.values()) / outputs)

    def _run(
        self, model: Model, samples: Sequence[int], watched: list[Tensor]
    ) -> Iterator[tuple[list[int], list[Array]]]:
        """For each batch, its samples and the real values of the watched tensors."""
        inputs, like = model.graphs[self.graph].inputs, self.models.first.candidate

        def stored(batch: list[tuple[int, list[Array]]]) -> list[Array]:
            return [*map(encode, inputs, stacked_inputs(feeds for _, feeds in batch))]

        def job(batch: list[tuple[int, list[Array]]]) -> tuple[list[int], list[Array]]:
            done = runner.run(stored(batch))
            return [at for at, _ in batch], [done.real(tensor) for tensor in watched]

        if model is not self.candidate:
            first = [values[0, ...] for values in stored([(0, self._feeds[0])])]
            like = replace(self._setup, model=model).run(first)
        runner = BatchRunner(like, keep=watched)
        fed = ((at, self._feeds[at]) for at in samples)
        batches = in_batches(fed, lambda each: each[1], lambda each: runner.batch_size(each[1]))
        return map_batches(job, batches, self._threads)


class Trials(Generic[Choice]):
    """Measures the model that some choices make, once: on `size` samples, or on all if `whole`."""

    def __init__(
        self, harness: RepairHarness, build: Callable[[Choice], Model], size: int, logits: bool
    ) -> None:
        self._harness, self._build, self._logits = harness, build, logits
        # From all over the set, which may be sorted by class.
        places = np.linspace(0, harness.count - 1, min(size, harness.count))
        self._samples = places.round().astype(int).tolist()
        self._known: dict[tuple[frozenset[Any], bool], Measurement] = {}

    def measure(self, chosen: Choice, whole: bool = False) -> Measurement:
        key = frozenset(chosen), whole or len(self._samples) == self._harness.count
        if key not in self._known:
            model, samples = self._build(chosen), None if whole else self._samples
            self._known[key] = self._harness.measure(model, samples, logits=self._logits)
        return self._known[key]


def _extremes(values: Array) -> Array:
    """Of each sample. No range can hold an infinity, such as a mask's, so those count as 0."""
    axes = tuple(range(1, values.ndim))
    ends = np.stack([values.min(axes, initial=0), values.max(axes, initial=0)], axis=-1)
    return ends if np.isfinite(ends).all() else _extremes(finite(values))
