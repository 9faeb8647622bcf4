"""The same samples, as each of two models takes them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from inspector.analysis.comparing.arrangement import arrangements, by_layout
from inspector.analysis.comparing.matching import io_names, match_io
from inspector.analysis.run_setup import RunSetup, naming, numbered
from inspector.binding.propagation import accepts_shape
from inspector.data.images import Scaling
from inspector.data.inputs import Feeder
from inspector.data.labels import Labels
from inspector.data.samples import Sample
from inspector.data.sound import is_sound_file, stated_rate
from inspector.errors import InputError
from inspector.ir import Array, Model, Tensor
from inspector.runtime.batches import State
from inspector.runtime.trace import Trace


class PairedSample(NamedTuple):
    """One sample as stored values for each model, in the order of its graph's inputs."""

    position: int
    sample: Sample
    reference: list[Array]
    candidate: list[Array]
    notes: list[str]
    starts: tuple[State | None, State | None] = (None, None)
    """For a frame of a stream, the state that each model starts from, if it has any."""

    @property
    def carries_state(self) -> bool:
        return self.starts != (None, None)

    def both(self) -> list[Array]:
        return [*self.reference, *self.candidate]


class SampleRun(NamedTuple):
    """Both models' runs of one sample."""

    reference: Trace
    candidate: Trace


def matched_inputs(ours: RunSetup | Trace, theirs: RunSetup | Trace) -> dict[Tensor, Tensor]:
    """The reference's input for each of the candidate's."""
    left, right = io_names(ours, "inputs"), io_names(theirs, "inputs")
    if len(left) != len(right):
        raise InputError(
            f"{ours.model.name} takes {len(left)} inputs and {theirs.model.name} takes "
            f"{len(right)}, so they cannot be run on the same samples."
        )
    pairs = dict(match_io(left, right, lambda tensor: tensor.size))
    left = {t: name for t, name in left.items() if t not in pairs}
    right = {t: name for t, name in right.items() if t not in pairs.values()}
    # Dynamic dims hide the sizes of the rest.
    pairs.update(match_io(left, right, lambda tensor: None))
    return {tensor: counterpart for counterpart, tensor in pairs.items()}


@dataclass(frozen=True)
class ModelPair:
    """Two models and how to run them."""

    reference: Model
    candidate: Model
    arithmetics: tuple[str, str] = ("litert", "litert")
    signature: str | None = None
    scaling: Scaling | None = None
    resize: str = "stretch"
    progress: bool = True
    bgr: bool = False
    sample_rate: int | None = None
    hop: int | None = None

    @cached_property
    def setups(self) -> list[RunSetup]:
        """The reference's and the candidate's."""
        models = self.reference, self.candidate
        # A format without signatures has only its main graph to offer.
        named = [self.signature if model.signatures else None for model in models]
        named = named if any(named) else [self.signature] * 2
        # Both models hear the same recording, so a rate that either states holds for both.
        rate = self.sample_rate or stated_rate(self.reference) or stated_rate(self.candidate)
        return [
            RunSetup(*own, self.scaling, self.resize, self.bgr, rate, self.hop)
            for own in zip(models, named, self.arithmetics, strict=True)
        ]

    def _require_one_rate(self, files: list[Path]) -> None:
        if self.sample_rate is None and any(map(is_sound_file, files)):
            ours, theirs = self.setups[0].sample_rate, stated_rate(self.candidate)
            if theirs not in (None, ours):
                raise InputError(
                    f"One model takes sound at {ours} Hz and the other at {theirs} Hz, so they "
                    "cannot be run on the same recordings. To do so anyway, give sample_rate=."
                )

    def read(self, inputs: Any, labels: Any) -> tuple[Iterator[PairedSample], Labels, int | None]:
        """The samples, read one at a time; their labels; and their number, if it is known."""
        ours, theirs = self.setups
        matched, samples = matched_inputs(ours, theirs), ours.samples(inputs, labels)
        self._require_one_rate(samples.files)
        names = self.reference.class_names or self.candidate.class_names
        truths = Labels(labels, names, samples.folder, samples.files)
        truths.notes += samples.notes

        def fed() -> Iterator[PairedSample]:
            our_state, their_state = ours.state_carrier(), theirs.state_carrier()
            for position, sample in numbered(samples):
                with naming(position, sample):
                    given, notes = _for_both(sample.value, ours, theirs, matched)
                    reference, candidate = _stored(ours, given[0]), _stored(theirs, given[1])
                    starts = our_state.step(sample, reference), their_state.step(sample, candidate)
                sample = sample._replace(value=None)
                yield PairedSample(position, sample, reference, candidate, notes, starts)

        return fed(), truths, samples.total

    def run(self, fed: PairedSample) -> SampleRun:
        ours, theirs = self.setups
        with naming(fed.position, fed.sample):
            return SampleRun(ours.run(fed.reference), theirs.run(fed.candidate))


def _for_both(
    value: Any, ours: RunSetup, theirs: RunSetup, matched: dict[Tensor, Tensor]
) -> tuple[list[dict[Tensor, Array]], list[str]]:
    """The same real numbers for both models, from a sample that suits either."""
    try:
        given, notes = _read(ours, value)
    except InputError as refusal:
        try:
            given, notes = _read(theirs, value)
        except InputError:
            raise refusal from None
        return [{r: _carried(c, given[c], r) for c, r in matched.items()}, given], notes
    return [given, {c: _carried(r, given[r], c) for c, r in matched.items()}], notes


def _read(setup: RunSetup, value: Any) -> tuple[dict[Tensor, Array], list[str]]:
    feeder, entry = setup.feeder(), setup.entry
    given = setup.by_tensor(feeder.inputs(entry, value))
    # Real numbers stay as they are, so that neither model gets the other's rounding.
    for key, array in value.items() if isinstance(value, dict) else ():
        if isinstance(array, np.ndarray) and array.dtype.kind == "f":
            tensor = entry.inputs[key] if isinstance(key, int) or key in entry.inputs else None
            if tensor is not None and tensor.quantization is not None:
                real = feeder.scaled.get(tensor.key, array)
                given[tensor] = real.reshape(given[tensor].shape)
    return given, feeder.notes


def _stored(setup: RunSetup, given: dict[Tensor, Array]) -> list[Array]:
    """In the graph's order, and in the inputs' own types."""
    if all(value.dtype == t.dtype and accepts_shape(t, value.shape) for t, value in given.items()):
        return [given[tensor] for tensor in setup.model.graphs[setup.entry.graph].inputs]
    return Feeder(setup.model).inputs(setup.entry, given)


def _carried(source: Tensor, value: Array, target: Tensor) -> Array:
    """One model's input, as the other's."""
    if value.dtype.kind != "f":
        value = source.real(value)
    stated = by_layout(source, target)
    if stated and stated.order:
        return value.transpose(stated.order)
    if accepts_shape(target, value.shape):
        return value
    for way in arrangements(source, value.shape, target, target.shape)[:1]:
        return way.apply(value, target.shape)
    # With dynamic dims and no layout, channels first against channels last is what is left.
    for moved in (np.moveaxis(value, 1, -1), np.moveaxis(value, -1, 1)) if value.ndim > 2 else ():
        if accepts_shape(target, moved.shape):
            return moved
    raise InputError(
        f"One model takes {source.label!r} as {source.dims} and the other takes "
        f"{target.label!r} as {target.dims}, so they cannot be run on the same samples."
    )
