"""Many samples, cut into the pieces that a graph can take."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inspector.data.images import Scaling
from inspector.data.inputs import Feeder, is_image, is_path
from inspector.errors import InputError
from inspector.ir import Array, Model, Signature, Tensor, read_only
from inspector.ir.editing import edited


@dataclass(frozen=True)
class TrainingData:
    inputs: Sequence[Array]
    """In the graph's order, each with the samples along its first axis."""
    size: int | None
    """How many samples the graph takes at once; None if any number."""
    unbatched: bool = False
    """The graph's inputs have no batch axis, so each sample is a whole input."""

    def __len__(self) -> int:
        return len(self.inputs[0])

    def pieces(self, chosen: Array) -> Iterator[tuple[Any, int, list[Array]]]:
        """For each pass: which samples it takes, how many those are, and its inputs."""
        size = self.size or len(chosen)
        if len(chosen) % size:
            raise InputError(f"The model takes {size} samples at once, so not {len(chosen)}.")
        for start in range(0, len(chosen), size):
            at = chosen[start] if self.unbatched else chosen[start : start + size]
            yield at, size, [read_only(np.asarray(each[at])) for each in self.inputs]


class _SampleFeeder(Feeder):
    """Takes any number of samples for each input."""

    def _convert(self, tensor: Tensor, value: Any) -> Array:
        first = next(iter(value), None) if isinstance(value, list | tuple) else None
        if is_image(first) or is_path(first, tensor):
            return np.concatenate([Feeder._convert(self, tensor, each) for each in value])
        if not (isinstance(value, list | tuple) or hasattr(value, "dtype")):
            return super()._convert(tensor, value)
        dims = tensor.shape_signature or tensor.shape
        try:
            whole = np.ndim(value) > len(dims)
        except ValueError as error:
            raise InputError(f"The samples for {tensor.label!r} differ in shape.") from error
        return super()._convert(edited(tensor, shape_signature=(-1, *dims[not whole :])), value)


def gather(
    model: Model, entry: Signature, given: Any, scaling: Scaling | None = None
) -> tuple[TrainingData, list[str]]:
    """The samples, and notes on what was done to them."""
    tensors = model.graphs[entry.graph].inputs
    if not tensors:
        raise InputError(f"{model.name} has no inputs.")
    feeder = _SampleFeeder(model, scaling)
    arrays = feeder.inputs(entry, by_column(given, len(tensors)))
    pairs = list(zip(tensors, arrays, strict=True))
    unbatched = any(t.has_rank and x.ndim > len(t.shape) for t, x in pairs)
    if unbatched and all(x.shape[1:2] == (1,) and x.ndim > 2 for x in arrays):
        unbatched, arrays = False, [x[:, 0] for x in arrays]  # Each was a batch of one.
    counts = {x.shape[:1] for x in arrays}
    if len(counts) > 1 or counts & {(), (0,)}:
        shapes = ", ".join(str(x.shape) for x in arrays)
        raise InputError(f"Each input needs the same number of samples, but they are {shapes}.")
    leading = [(t.shape_signature or t.shape or (-1,))[0] for t in tensors]
    fixed = next((dim for dim in leading if isinstance(dim, int) and dim > 0), None)
    return TrainingData(arrays, 1 if unbatched else fixed, unbatched), feeder.notes


def by_column(given: Any, columns: int) -> Any:
    """Rows that are tuples, with a value for each of several tensors, as a list for each."""
    rows = columns > 1 and isinstance(given, list | tuple) and len(given) > 0
    if rows and all(isinstance(row, tuple) and len(row) == columns for row in given):
        return [list(column) for column in zip(*given, strict=True)]
    return given


def labels_by_output(
    entry: Signature, labelled: Sequence[Tensor], given: Any
) -> dict[Tensor, Array]:
    """`given` is one array, a list in the order of `labelled`, or a dict for any of the outputs."""
    if isinstance(given, Mapping):
        pairs = [(_output(entry, key), value) for key, value in given.items()]
    elif len(labelled) == 1:
        wrapped = isinstance(given, list | tuple) and len(given) == 1 and hasattr(given[0], "dtype")
        pairs = [(labelled[0], given[0] if wrapped and np.ndim(given[0]) else given)]
    else:
        given = by_column(given, len(labelled))
        fits = isinstance(given, list | tuple) and len(given) == len(labelled)
        pairs = list(zip(labelled, given, strict=True)) if fits else []
    if not pairs:
        names = ", ".join(repr(tensor.label) for tensor in labelled)
        raise InputError(f"expected needs a list with values for {names}, or a dict for some.")
    return {tensor: _numbers(tensor, value) for tensor, value in pairs}


def _output(entry: Signature, key: Any) -> Tensor:
    if isinstance(key, Tensor):
        key = next((at for at, own in enumerate(entry.outputs) if own.key == key.key), key.label)
    return entry.outputs[key if isinstance(key, int) else str(key)]


def _numbers(tensor: Tensor, value: Any) -> Array:
    refusal = InputError(f"The expected values of {tensor.label!r} must be finite numbers.")
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise refusal from error
    if array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise refusal
    return array


def one_for_each(labels: Mapping[Tensor, Array], count: int) -> dict[Tensor, Array]:
    """The labels, checked to have the samples along their first axis."""
    checked = {}
    for tensor, values in labels.items():
        checked[tensor] = values[None] if count == 1 and values.shape[:1] != (1,) else values
        if checked[tensor].shape[:1] != (count,):
            raise InputError(
                f"There are {count:,} samples, but the expected values of {tensor.label!r} "
                f"have the shape {values.shape}."
            )
    return checked
