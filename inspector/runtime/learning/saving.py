"""A model with new weights, and its file in the format that it came in."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from inspector.errors import UnsupportedError
from inspector.files import PathLike, as_path, atomic_output
from inspector.ir import Array, Model, Storage, Tensor
from inspector.ir.copying import with_tensors
from inspector.ir.model import Origin

_CHUNK = 8 << 20


@dataclass(frozen=True, eq=False, kw_only=True)
class _Trained(Storage):
    loaded: Storage


class _Patched:
    """The bytes that a model was read from, with the trained weights in their places."""

    def __init__(self, old: Origin, patches: Mapping[int, Array], elsewhere: list[Array]) -> None:
        """`elsewhere` are trained weights that have no place in those bytes."""
        self.name, self.path, self.paths, self.size = old.name, old.path, old.paths, old.size
        self.loaded: Origin = old.loaded if isinstance(old, _Patched) else old
        self.patches, self.elsewhere = patches, elsewhere

    def read(self, offset: int, size: int) -> memoryview:
        content = memoryview(bytearray(self.loaded.read(offset, size)))
        for place, values in self.patches.items():
            start, end = max(place, offset), min(place + values.nbytes, offset + size)
            if start < end:
                content[start - offset : end - offset] = _bytes(values)[start - place : end - place]
        return content

    def sha256(self) -> str:
        digest = hashlib.sha256()
        for part in _chunks(self):
            digest.update(part)
        for values in self.elsewhere:
            digest.update(_bytes(values))
        return digest.hexdigest()


def _bytes(values: Array) -> memoryview:
    return values.ravel().view("u1").data


def _chunks(origin: Origin) -> Iterator[bytes | memoryview]:
    for offset in range(0, origin.size, _CHUNK):
        yield origin.read(offset, min(_CHUNK, origin.size - offset))


def _constants(model: Model) -> Iterator[tuple[Tensor, Storage]]:
    return ((t, t.storage) for graph in model.graphs for t in graph.tensors if t.storage)


def _as_loaded(storage: Storage) -> Storage:
    return storage.loaded if isinstance(storage, _Trained) else storage


def with_weights(model: Model, values: Mapping[Tensor, Array]) -> Model:
    def changed(tensor: Tensor) -> Tensor:
        if tensor not in values or tensor.storage is None:
            return replace(tensor)  # Analyses of two models tell their tensors apart by identity.
        old = _as_loaded(tensor.storage)
        if values[tensor].tobytes() == old.array.tobytes():
            return replace(tensor, storage=old)
        new = _Trained(values[tensor].view, old.nbytes, old.place, old.sparse, loaded=old)
        return replace(tensor, storage=new)

    trained = with_tensors(model, changed)
    patches, elsewhere = {}, []
    for tensor, storage in _constants(trained):
        if isinstance(storage, _Trained) and storage.place and not _obstacle(tensor, storage):
            patches[storage.place[1]] = storage.array
        elif isinstance(storage, _Trained):
            elsewhere.append(storage.array)
    notes = [note for note in model.notes if not (values and "seeded initial values" in note)]
    return replace(trained, origin=_Patched(model.origin, patches, elsewhere), notes=tuple(notes))


def _obstacle(tensor: Tensor, storage: Storage) -> str:
    """Why new values cannot take the place of the old ones in the model's own file."""
    if storage.sparse:
        return "is sparse in the file, and training has made it dense"
    if storage.place is None or storage.place[0]:
        return "is not a run of bytes in the model's own file"
    if tensor.bits % 8 or storage.nbytes != tensor.nbytes:
        return "is packed in the file"
    return ""


def save(model: Model, path: PathLike) -> Path:
    """See `inspector.Model.save`."""
    if model.format == "nntrainer":
        parts = _weight_file(model)
    elif model.format in ("tflite", "circle"):
        _require_faithful(model)
        parts = _chunks(model.origin)
    else:
        raise UnsupportedError(
            f"TFLite, Circle and nntrainer models can be saved; {model.name} is {model.format}."
        )
    with atomic_output(path, protect=model.origin.paths) as file:
        file.writelines(parts)
    return as_path(path)


def _require_faithful(model: Model) -> None:
    sharing = defaultdict(list)
    for tensor, storage in _constants(model):
        sharing[storage.place].append((tensor, storage))
    for tensor, storage in _constants(model):
        if storage.place and storage.place[0] and not tensor.graph:
            raise UnsupportedError(
                f"{model.name} cannot be saved: it keeps weights in {storage.place[0]}."
            )
        if not isinstance(storage, _Trained):
            continue
        problem = _obstacle(tensor, storage)
        for other, shared in () if problem else sharing[storage.place]:
            if shared is not storage and _bytes(shared.array) != _bytes(storage.array):
                problem = f"shares its bytes with {other.label!r}, which did not train with it"
        if problem:
            raise UnsupportedError(
                f"{model.name} cannot be saved: {tensor.label!r} {problem}. "
                "Train with its node in frozen=."
            )


def _weight_file(model: Model) -> Iterator[bytes | memoryview]:
    """nntrainer's `.bin`: the main graph's weights, back to back."""
    places = {}
    for tensor, storage in _constants(model):
        if tensor.graph and isinstance(storage, _Trained):
            raise UnsupportedError(f"A .bin file has no place for a backbone's {tensor.label!r}.")
        if not tensor.graph:
            if storage.place is None:
                raise UnsupportedError(f"It is not known where {tensor.label!r} goes in the file.")
            places[storage.place] = storage
    return (_bytes(places[place].array) for place in sorted(places))
