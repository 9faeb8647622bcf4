"""A data set, as one model takes it."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any, NamedTuple

from inspector.analysis.run_setup import RunSetup, naming, numbered
from inspector.data import images, raw_files
from inspector.data.labels import Labels
from inspector.data.samples import Sample
from inspector.errors import InputError
from inspector.ir import Array
from inspector.runtime.batches import State
from inspector.runtime.streamed_samples import Frames

_FILES_TO_JUDGE_BY = 64
_CLEAR_MAJORITY = 0.9


class StoredSample(NamedTuple):
    """One sample as stored values, in the order of the graph's inputs."""

    position: int
    sample: Sample
    inputs: list[Array]
    start: State | None = None
    """For a frame of a stream, the state that it starts from, if the model has any."""


def _last_frames(frames: Iterator[StoredSample]) -> Iterator[StoredSample]:
    """By its last frame, the model has heard all of a recording."""
    pairs = pairwise(chain(frames, [None]))
    lasts = (fed for fed, then in pairs if fed and not (then and then.sample.frame))
    return (fed._replace(position=at) for at, fed in enumerate(lasts))


class Dataset:
    def __init__(self, setup: RunSetup, inputs: Any, labels: Any) -> None:
        self.entry = setup.entry
        if not self.entry.inputs:
            raise InputError(f"{setup.model.name} has no inputs.")
        self.samples = setup.samples(inputs, labels)
        names = setup.model.class_names
        self.labels = Labels(labels, names, self.samples.folder, self.samples.files)
        self.notes = list(self.samples.notes)
        scaling = self._raw_scaling() if setup.scaling is None else setup.scaling
        self._setup = replace(setup, scaling=scaling)

    def __iter__(self) -> Iterator[StoredSample]:
        by_file = isinstance(self.samples, Frames) and self.samples.are_several
        return _last_frames(self._fed()) if by_file else self._fed()

    def _fed(self) -> Iterator[StoredSample]:
        state = self._setup.state_carrier()
        for position, sample in numbered(self.samples):
            with naming(position, sample):
                inputs = self.feed(sample.value, noted=not position)
                start = state.step(sample, inputs)
            yield StoredSample(position, sample._replace(value=None), inputs, start)

    def feed(self, value: Any, noted: bool) -> list[Array]:
        feeder = self._setup.feeder()
        inputs = feeder.inputs(self.entry, value)
        self.notes += feeder.notes if noted else ()
        return inputs

    def _raw_scaling(self) -> str | None:
        """Many raw files can tell pixels from int8 values, where a dark or a plain one cannot."""
        files, tensor = self.samples.files, self.entry.inputs[0]
        if not files or not all(map(raw_files.is_raw_file, files)):
            return None
        contents = map(raw_files.read_bytes, files[:: 1 + len(files) // _FILES_TO_JUDGE_BY])
        open_to_doubt = (each for each in contents if raw_files.could_be_pixels(each, tensor))
        votes = [raw_files.looks_like_pixels(each, tensor) for each in open_to_doubt]
        pixels, stored = votes.count(True), votes.count(False)
        if max(pixels, stored) <= _CLEAR_MAJORITY * (pixels + stored):
            return None
        if stored > pixels:
            self.notes.append(
                "The .bin files look like stored int8 values, and were taken as such. "
                "Pixels from 0 to 255 would need a scaling."
            )
            return "raw"
        if spanned := images.spanned_scaling(tensor):
            self.notes.append(
                "The .bin files look like pixels, which were spread over the input's range. "
                "Stored int8 values would need the scaling 'raw'."
            )
        return spanned
