"""A model with new weights, and its file in the format that it came in."""

import hashlib
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import replace
from pathlib import Path

from inspector.errors import UnsupportedError
from inspector.files import PathLike, as_path, atomic_output
from inspector.formats.c_source import C_ENDINGS, ending_of, save_c_array
from inspector.formats.format import FileParts, TooLargeForOneFile
from inspector.formats.registry import FORMATS, format_of
from inspector.ir import Array, Model, Tensor
from inspector.ir.editing import EditedStorage, constants_of, with_tensors, with_values
from inspector.ir.model import Origin, WeightsNote


class _EditedOrigin:
    """The origin of a model with new weights. Its bytes are still those that were loaded."""

    def __init__(self, model: Model, requantized: bool = False) -> None:
        old = self.loaded = _loaded(model.origin)
        self.name, self.path, self.paths, self.size = old.name, old.path, old.paths, old.size
        self._model = model
        self.requantized: bool = requantized or getattr(model.origin, "requantized", False)

    def read(self, offset: int, size: int) -> bytes | memoryview:
        return self.loaded.read(offset, size)

    def sha256(self) -> str:
        """Of the file that `save` writes or, where there is none, of the old and the new."""
        edited = [s.array for _, s in constants_of(self._model) if isinstance(s, EditedStorage)]
        if not (edited or self.requantized):
            return self.loaded.sha256()
        try:
            return _digest(_file(self._model))
        except UnsupportedError:
            return _digest([self.loaded.sha256().encode(), *(each.tobytes() for each in edited)])


def _loaded(origin: Origin) -> Origin:
    return origin.loaded if isinstance(origin, _EditedOrigin) else origin


def _digest(parts: Iterable[bytes | bytearray | memoryview]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def with_weights(model: Model, values: Mapping[Tensor, Array]) -> Model:
    # All are copied, since analyses of two models tell their tensors apart by identity.
    edited = with_tensors(model, lambda t: with_values(t, values[t]) if t in values else copy(t))
    notes = [note for note in model.notes if not (values and isinstance(note, WeightsNote))]
    return replace(edited, origin=_EditedOrigin(edited), notes=tuple(notes))


def as_requantized(original: Model, edited: Model) -> Model:
    """`edited`, whose scales are no longer those of the file, as the same class as `original`."""
    parts = {name: getattr(edited, name) for name in ("graphs", "signatures", "training")}
    return replace(original, origin=_EditedOrigin(edited, requantized=True), **parts)


def save(model: Model, path: PathLike) -> Path:
    """See `inspector.Model.save`."""
    if ending_of(path) in C_ENDINGS:
        return save_as_c(model, as_path(path))[0]
    try:
        parts = _file(model)
    except TooLargeForOneFile:
        _save_apart(model, as_path(path))
    else:
        with atomic_output(path, protect=model.origin.paths) as file:
            file.writelines(parts)
    return as_path(path)


def save_as_c(model: Model, path: Path) -> list[Path]:
    """The file that `save` would write, as an array for firmware."""
    if model.format not in ("tflite", "circle"):
        raise UnsupportedError(
            f"TFLite and Circle models can be saved as C arrays; {model.name} is {model.format}."
        )
    return save_c_array(model, b"".join(_file(model)), path)


def _save_apart(model: Model, path: Path) -> None:
    write_apart, beside = format_of(model).write_apart, path.with_name(f"{path.name}.data")
    assert write_apart is not None
    weights, graph = write_apart(model, _loaded(model.origin), beside.name)
    with (
        atomic_output(path, protect=model.origin.paths) as file,
        atomic_output(beside, protect=model.origin.paths) as data,
    ):
        data.writelines(weights)
        file.writelines(graph)


def _file(model: Model) -> FileParts:
    write = format_of(model).write
    if write is None:
        *others, last = (each.title for each in FORMATS.values() if each.write)
        raise UnsupportedError(
            f"{', '.join(others)} and {last} models can be saved; {model.name} is {model.format}."
        )
    return write(model, _loaded(model.origin))
