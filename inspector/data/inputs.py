"""Inputs as people have them, turned into the arrays that a graph takes."""

import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from inspector.binding.propagation import accepts_shape
from inspector.data import images
from inspector.data.array_files import is_array_file, read_array_file
from inspector.data.foreign import detached
from inspector.data.random_inputs import RandomInputs
from inspector.data.raw_files import is_raw_file, raw_values, read_bytes, reading_note
from inspector.data.sound import is_sound_file, read_clip
from inspector.data.text import tokenized
from inspector.display.text import counted
from inspector.errors import InputError
from inspector.formats.registry import format_of
from inspector.ir import Array, Model, Signature, Tensor, TensorFormat, read_only
from inspector.ir.editing import edited
from inspector.ir.formats import UNKNOWN_TYPE
from inspector.ir.quantization import integer_range

_ONE_AT_A_TIME = "A run takes one sample: loop over them, or give them all to compare."


class Feeder:
    """Converts values for one run, and notes what it did to them."""

    def __init__(
        self,
        model: Model,
        scaling: images.Scaling | None = None,
        resize: str = "stretch",
        bgr: bool = False,
        sample_rate: int | None = None,
    ) -> None:
        images.check_settings(scaling, resize)
        self.notes: list[str] = []
        self.scaled: dict[tuple[int, int], Array] = {}
        """By a tensor's key, what its pixels came to before any quantizing."""
        self.regions: dict[tuple[int, int], tuple[float, float, float, float]] = {}
        """By a tensor's key, the rectangle of the photo that it spans."""
        self._to_scale: set[tuple[int, int]] = set()
        self._model = model
        self._scaling = scaling
        self._resize = resize
        self._bgr = bgr
        self._sample_rate = sample_rate
        self._per_sample = format_of(model).per_sample
        self._supplied: dict[Any, Any] = {}

    def inputs(self, entry: Signature, given: Any) -> list[Array]:
        """An array for each input of the entry's graph, in the graph's order."""
        wanted = self._model.graphs[entry.graph].inputs
        given, notes = tokenized(self._model, entry, given)
        self.notes += notes
        matched = self._match(entry, given)
        if missing := [tensor.label for tensor in wanted if tensor not in matched]:
            raise InputError(f"No value for {', '.join(map(repr, missing))}. {_expected(entry)}")
        if self._scaling is not None or self._bgr:
            matched = {tensor: self._loaded(tensor, value) for tensor, value in matched.items()}
        if self._bgr and not any(map(is_image, matched.values())):
            raise InputError("BGR order is for images. An array goes in as it is, so leave it out.")
        if self._scaling is not None and not self._per_sample:
            self._to_scale = {tensor.key for tensor in _pixel_inputs(matched)}
            others = [tensor for tensor in wanted if tensor.key not in self._to_scale]
            self.notes += [f"{tensor.label}: not scaled" for tensor in others]
        return [self._convert(tensor, matched[tensor]) for tensor in wanted]

    def replacements(self, given: Mapping[Any, Any]) -> dict[Tensor, Array]:
        """Those in `given`, and those of a pipeline that were named among the inputs."""
        if not isinstance(given, Mapping):
            raise InputError("replace= takes a dict of the form {tensor: value}.")
        tensors = {self._model.tensor(ref): v for ref, v in {**self._supplied, **given}.items()}
        self.notes += [f"{tensor.label}: replaced" for tensor in tensors]
        return {tensor: self._convert(tensor, value) for tensor, value in tensors.items()}

    def _match(self, entry: Signature, given: Any) -> dict[Tensor, Any]:
        inputs = entry.inputs
        if isinstance(given, RandomInputs):
            return dict.fromkeys(inputs, given)
        if inputs and is_path(given, inputs[0]) and is_array_file(Path(given)):
            given = read_array_file(Path(given))
            if isinstance(given, dict) and list(given) == [f"arr_{i}" for i in range(len(given))]:
                given = list(given.values())
            elif isinstance(given, dict) and len(given) == len(inputs) == 1:
                (given,) = given.values()
        if isinstance(given, Mapping):
            if self._per_sample:
                computed = {t.name for t in self._model.tensors}.difference(inputs.names)
                self._supplied = {key: value for key, value in given.items() if key in computed}
                given = {key: value for key, value in given.items() if key not in computed}
            matched = {self._input_named(entry, key): value for key, value in given.items()}
            if len(matched) < len(given):
                raise InputError(f"Two of {list(given)} name the same input. {_expected(entry)}")
            return matched
        listed = isinstance(given, Sequence) and not isinstance(given, str | bytes)
        if listed and not given and inputs and inputs[0].size:
            return {}
        several = listed and len(given) > len(inputs) == 1 and not self._per_sample
        if several and (is_image(given[0]) or is_path(given[0], inputs[0])):
            raise InputError(f"Got {len(given)} images or files. {_ONE_AT_A_TIME}")
        if len(inputs) == 1 and not (
            listed and len(given) == 1 and _is_whole_input(given[0], inputs[0])
        ):
            return {inputs[0]: given}
        count = len(given) if listed else 1
        if count != len(inputs) or not listed:
            raise InputError(f"Got {counted(count, 'input')}. {_expected(entry)}")
        return dict(zip(inputs, given, strict=True))

    def _input_named(self, entry: Signature, key: Any) -> Tensor:
        if isinstance(key, int):
            return entry.inputs[key]
        own = self._model.graphs[entry.graph].inputs
        if isinstance(key, Tensor) and self._model.tensor(key) in own:
            return self._model.tensor(key)
        others = [s.inputs for s in self._model.signatures if s.graph == entry.graph]
        for names in (entry.inputs, own, *others):
            if isinstance(key, str) and key in names.names:
                return names[key]
        raise InputError(f"No input is named {key!r}. {_expected(entry)}")

    def _loaded(self, tensor: Tensor, value: Any) -> Any:
        scaled = self._scaling is not None
        if isinstance(value, RandomInputs):
            inputs = list(self._model.graphs[tensor.graph].inputs)
            place = inputs.index(tensor) if tensor in inputs else len(inputs) + tensor.index
            as_pixels = scaled and len(tensor.shape) > 2 and images.image_axes(tensor) is not None
            noise = value.value(tensor, place, as_pixels)
            return self._noted(tensor, noise, f"random values, from the seed {value.seed}")
        if not is_path(value, tensor):
            return value
        path = Path(value)
        if is_sound_file(path):
            return self._noted(tensor, *read_clip(path, self._model, tensor, self._sample_rate))
        if is_raw_file(path):
            # A scaling is not meant for a state or a mask that comes beside the picture.
            is_alone = len(self._model.graphs[tensor.graph].inputs) == 1
            scaled = scaled and (is_alone or images.image_axes(tensor) is not None)
            raw = raw_values(read_bytes(path), path.name, tensor, scaled)
            return self._noted(tensor, raw, reading_note(raw, tensor))
        return _only_array(path) if is_array_file(path) else images.open_image(path, tensor)

    def _convert(self, tensor: Tensor, value: Any) -> Array:
        value = self._loaded(tensor, value)
        if self._per_sample:
            return read_only(self._sample_or_batch(tensor, value))
        if is_image(value):
            value = self._from_pixels(tensor, self._pixels(value, tensor), self._bgr)
        elif self._scaling is not None and _holds_pixels(value, tensor):
            value = self._from_pixels(tensor, value)
        elif tensor.key in self._to_scale:
            value = self._from_pixels(tensor, _numbers(tensor, value))
        array = self._typed(tensor, value)
        if not accepts_shape(tensor, array.shape):
            if accepts_shape(tensor, (1, *array.shape)):
                array = self._noted(tensor, array[None], "added the batch axis")
            else:
                is_batch = array.ndim > 1 and accepts_shape(tensor, (1, *array.shape[1:]))
                raise InputError(
                    f"{_describe(tensor.label, tensor)} was expected, "
                    f"but the value has the shape {array.shape}." + f" {_ONE_AT_A_TIME}" * is_batch
                )
        return read_only(array)

    def _sample_or_batch(self, tensor: Tensor, value: Any) -> Array:
        """A pipeline does its own scaling, so an image goes in as its pixels."""
        if is_image(value):
            planar = tensor.layout is TensorFormat.CHW
            stated = tensor.shape[0 if planar else -1] if len(tensor.shape) == 3 else -1
            channels = stated if stated > 0 else 1 if value.mode == "L" else 3
            one_image = edited(
                tensor, shape=(1, -1, -1, channels), shape_signature=None, layout=TensorFormat.NHWC
            )
            value = self._pixels(value, one_image)[0]
            value = value.transpose(2, 0, 1) if planar else value
            value = value if tensor.type_name == UNKNOWN_TYPE else value.astype(tensor.dtype)
        if self._scaling is not None:
            raise InputError("A pipeline takes its inputs as they are, so scaling= does not apply.")
        array = self._typed(tensor, value)
        if not (
            accepts_shape(tensor, array.shape)
            or (array.ndim and accepts_shape(tensor, array.shape[1:]))
        ):
            raise InputError(
                f"{_describe(tensor.label, tensor)} was expected, or a batch of such samples, "
                f"but the value has the shape {array.shape}."
            )
        return array

    def _pixels(self, image: Any, tensor: Tensor) -> Array:
        pixels, note = images.pixels(image, tensor, self._resize, self._bgr)
        self.regions[tensor.key] = images.region(image, tensor, self._resize)
        return self._noted(tensor, pixels, note)

    def _from_pixels(self, tensor: Tensor, pixels: Array, bgr: bool = False) -> Array:
        inputs = enumerate(self._model.inputs)
        stated = next((self._model.normalizations.get(at) for at, t in inputs if t is tensor), None)
        self.scaled[tensor.key], note = images.scale(pixels, tensor, self._scaling, stated, bgr)
        return self._noted(tensor, self.scaled[tensor.key], note)

    def _noted(self, tensor: Tensor, array: Array, note: str) -> Array:
        if note:
            self.notes.append(f"{tensor.label}: {note}")
        return array

    def _typed(self, tensor: Tensor, value: Any) -> Array:
        """A copy in the tensor's type, so that the caller's array and the trace stay apart."""
        refusal = f"{_describe(tensor.label, tensor)} was expected, but the value"
        if tensor.type_name == "string":
            items = np.array(value, object)
            if not all(isinstance(item, str | bytes) for item in items.flat):
                raise InputError(f"{refusal} is not text.")
            texts = [item.encode() if isinstance(item, str) else bytes(item) for item in items.flat]
            return np.array(texts, object).reshape(items.shape)
        if tensor.type_name in ("sequence", "optional", "map"):
            raise InputError(
                f"{tensor.label!r} is of type {tensor.type_name}, which cannot be fed."
            )
        try:
            array = np.array(np.asarray(detached(value)), order="C")
        except (ValueError, TypeError, RuntimeError) as error:
            raise InputError(f"{refusal} is not an array of numbers: {error}") from error
        have, want, quantization = array.dtype, tensor.dtype, tensor.quantization
        if have == want or (tensor.type_name == UNKNOWN_TYPE and have.kind in "biuf"):
            return array
        # Python numbers have no type that the caller chose.
        literal = not hasattr(value, "dtype")
        wants_float = "float" in tensor.type_name or want.kind == "c"
        if have.kind == "f" and quantization is not None:
            return self._quantized(tensor, array)
        if wants_float and (have.kind in ("f", want.kind) or (literal and have.kind == "i")):
            return array.astype(want)
        if have.kind in "iu" and "int" in tensor.type_name and quantization is None:
            low, high = integer_range(want)
            if array.size and (array.min() < low or array.max() > high):
                raise InputError(f"{refusal} has numbers outside {low} to {high}.")
            return array.astype(want)
        hint = f" Pass {want} for stored values or floats for real ones." if quantization else ""
        if _holds_pixels(array, tensor):
            hint += f" If these are pixels, choose scaling= from: {images.CHOICES}."
            raise images.ScalingNeededError(f"{refusal} is {have}.{hint}")
        raise InputError(f"{refusal} is {have}.{hint}")

    def _quantized(self, tensor: Tensor, real: Array) -> Array:
        assert tensor.quantization is not None
        if np.isnan(real).any():
            raise InputError(f"{tensor.label!r} is {tensor.type_name}, which cannot hold NaN.")
        stored = tensor.quantization.quantize(real, tensor.dtype)
        clipped = np.count_nonzero(
            abs(tensor.real(stored) - real) > 1.01 * tensor.quantization.scales.max()
        )
        note = f"quantized to {tensor.type_name} ({tensor.quantization})"
        if clipped:
            note += f"; {clipped:,} of {real.size:,} values were out of range and were clipped"
        return self._noted(tensor, stored, note)


def is_path(value: Any, tensor: Tensor) -> bool:
    return isinstance(value, os.PathLike) or (
        isinstance(value, str) and tensor.type_name != "string"
    )


def is_image(value: Any) -> bool:
    # If Pillow has not been imported, the value cannot be one of its images.
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(value, pillow.Image)


def _pixel_inputs(values: Mapping[Tensor, Any]) -> list[Tensor]:
    """The inputs that scaling= is meant for. A mask or a state beside an image is not one."""

    def is_picture(tensor: Tensor, value: Any) -> bool:
        first = value[0] if isinstance(value, list | tuple) and value else value
        return is_image(first) or is_path(first, tensor) or _holds_pixels(first, tensor)

    if len(values) == 1:
        return list(values)
    if pictures := [tensor for tensor, value in values.items() if is_picture(tensor, value)]:
        return pictures
    shaped = [tensor for tensor in values if images.image_axes(tensor)]
    shaped = [tensor for tensor in shaped if len(tensor.shape) == 4] or shaped
    if len({tensor.shape for tensor in shaped}) != 1:
        raise InputError(
            "It is unclear which input scaling= is for. Pass that one as an image or as uint8."
        )
    return shaped


def _numbers(tensor: Tensor, value: Any) -> Array:
    with suppress(ValueError, TypeError, RuntimeError):
        array = np.asarray(value)
        if array.dtype.kind in "iuf":
            return array
    raise InputError(f"The value for {tensor.label!r} is not pixels, as scaling= needs.")


def _holds_pixels(value: Any, tensor: Tensor) -> bool:
    return isinstance(value, np.ndarray) and value.dtype == np.uint8 and len(tensor.shape) >= 2


def _is_whole_input(item: Any, tensor: Tensor) -> bool:
    """Tells `[value]`, a list of one input, from a nested list that is itself the value."""
    if hasattr(item, "__array__") or is_image(item) or is_path(item, tensor):
        return True
    if isinstance(item, RandomInputs):
        return True
    return np.array(item, object).ndim == len(tensor.shape)


def _only_array(path: Path) -> Array:
    content = read_array_file(path)
    if not isinstance(content, dict):
        return content
    if len(content) != 1:
        raise InputError(f"{path.name} holds {list(content)}, but one array is needed here.")
    return next(iter(content.values()))


def _describe(name: str, tensor: Tensor) -> str:
    shape = f"shape {tensor.shape_signature or tensor.shape}" if tensor.has_rank else "any shape"
    return f"{name!r} of {shape} and type {tensor.type_name}"


def _expected(entry: Signature) -> str:
    listed = [_describe(name, tensor) for name, tensor in entry.inputs.items()]
    return f"The model takes {len(listed)}: {'; '.join(listed)}." if listed else "It takes none."
