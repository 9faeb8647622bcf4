"""A model with the settings under which it runs a data set."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inspector.data.images import Scaling
from inspector.data.inputs import Feeder
from inspector.data.samples import Sample, Samples
from inspector.errors import InputError, InspectorError
from inspector.ir import Array, Model, Signature, Tensor
from inspector.runtime.batches import State
from inspector.runtime.run import entry_point, run
from inspector.runtime.streamed_samples import StateCarrier, samples_or_frames
from inspector.runtime.trace import Trace


@dataclass(frozen=True)
class RunSetup:
    """The settings are those of `Model.run`, and `hop` is that of `Model.stream`."""

    model: Model
    signature: str | None = None
    arithmetic: str = "litert"
    scaling: Scaling | None = None
    resize: str = "stretch"
    bgr: bool = False
    sample_rate: int | None = None
    hop: int | None = None
    trace_type: type[Trace] = Trace

    @cached_property
    def entry(self) -> Signature:
        return entry_point(self.model, self.signature)

    def samples(self, inputs: Any, labels: Any) -> Samples:
        return samples_or_frames(self.model, self.entry, inputs, labels, self.hop, self.sample_rate)

    def feeder(self) -> Feeder:
        return Feeder(self.model, self.scaling, self.resize, self.bgr, self.sample_rate)

    def state_carrier(self) -> StateCarrier:
        return StateCarrier(self.model, self.signature, self.arithmetic)

    def by_tensor(self, stored: list[Array]) -> dict[Tensor, Array]:
        """`stored` are in the order of the graph's inputs."""
        return dict(zip(self.model.graphs[self.entry.graph].inputs, stored, strict=True))

    def run(self, stored: list[Array], state: State | None = None) -> Trace:
        trace = run(
            self.model,
            self.by_tensor(stored),
            state=state,
            signature=self.signature,
            arithmetic=self.arithmetic,
            progress=False,
            trace_type=self.trace_type,
        )
        trace.bgr = self.bgr
        return trace


def numbered(samples: Samples) -> Iterator[tuple[int, Sample]]:
    position = -1
    for position, sample in enumerate(samples):
        yield position, sample
    if position < 0:
        raise InputError("There are no samples. A generator can be read only once.")


@contextmanager
def naming(position: int, sample: Sample) -> Iterator[None]:
    """Errors say which sample they are about."""
    try:
        yield
    except InspectorError as error:
        error.args = (f"{sample.file.name if sample.file else f'Sample {position}'}: {error}",)
        raise
