"""Images as model inputs: their size, channels and scaling."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import gcd
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np

from inspector.binding.propagation import accepts_shape
from inspector.errors import MALFORMED, InputError, InspectorError
from inspector.files import input_path
from inspector.ir import Array, Normalization, Tensor, TensorFormat
from inspector.ir.quantization import integer_range

if TYPE_CHECKING:
    from PIL.Image import Image

Scaling = str | tuple[float | Sequence[float], float | Sequence[float]]
"""A name from SCALINGS, `raw`, or (mean, std) in units of pixels."""

SCALINGS = {
    "0..1": Normalization((0.0,), (255.0,)),
    "-1..1": Normalization((127.5,), (127.5,)),
    "0..255": Normalization((0.0,), (1.0,)),
    "imagenet": Normalization((123.675, 116.28, 103.53), (58.395, 57.12, 57.375)),
}
CHOICES = (
    ", ".join(map(repr, SCALINGS))
    + ", 'raw' (each pixel's byte is the stored value), or (mean, std) for (pixel - mean) / std"
)
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
# Pillow knows these by name, but needs another program to read them.
_UNREADABLE = {"BUFR", "EPS", "GRIB", "HDF5", "MPEG", "PALM", "PDF", "WMF"}
RESIZES = ("stretch", "crop", "letterbox", "pad")
_ORIENTATION_TAG = 0x0112
_HUGE_PIXELS = 24_000_000
_OVERSAMPLING = 4
"""A JPEG decoded at this many times the wanted size resizes almost as the whole one does."""
_LARGEST_SCALED = 3
"""No scaling but 0..255 gives a larger value; ImageNet's reaches 2.64."""


class ScalingNeededError(InputError):
    """Pixels were given, and neither the caller nor the model says how to scale them."""

    suggested: str | None = None
    """The scaling that the input's quantized range points to."""


def check_settings(scaling: Scaling | None, resize: str) -> None:
    if scaling is not None and not _is_raw(scaling):
        _normalization(scaling)
    if not isinstance(resize, str) or resize not in RESIZES:
        raise InputError(f"resize is 'stretch', 'crop', 'letterbox' or 'pad', not {resize!r}.")


@contextmanager
def _decoding(name: object, caught: tuple[type[Exception], ...] = (Exception,)) -> Iterator[None]:
    """Pillow's decoders raise errors of every type for a damaged file."""
    from PIL import UnidentifiedImageError

    try:
        yield
    except (InspectorError, MemoryError):
        raise
    except UnidentifiedImageError as error:
        raise InputError(f"Cannot read {name}: it is not an image, .npy or .npz file.") from error
    except caught as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or unsupported ({error})"
        raise InputError(f"Cannot read {name}: {cause}.") from error


def open_image(file: Path | BinaryIO, tensor: Tensor | None = None) -> Image:
    """If it is for `tensor`, a huge JPEG is decoded no larger than that needs."""
    from PIL import Image

    width, height = wanted_size(tensor) if tensor else (None, None)
    with (
        _decoding(file if isinstance(file, Path) else "the file"),
        Image.open(input_path(file) if isinstance(file, Path) else file) as image,
    ):
        if width and height and image.width * image.height >= _HUGE_PIXELS:
            # A factor that leaves a remainder would shift the picture.
            most = min(image.size) // (_OVERSAMPLING * max(width, height))
            factor = next((f for f in (8, 4, 2) if f <= most and gcd(*image.size) % f == 0), 1)
            if factor > 1 and image.draft(None, (image.width // factor, image.height // factor)):
                image.info["reduced by"] = factor
        image.load()
        return image


def is_image_file(path: Path) -> bool:
    """By its ending, so that a damaged image is not passed over; or else by its content."""
    from PIL import Image

    kind = Image.registered_extensions().get(path.suffix.lower())
    if kind is None:
        try:
            with _decoding(path), Image.open(path) as image:
                kind = image.format
        except InputError:
            return False
    return kind not in _UNREADABLE


def image_axes(tensor: Tensor) -> str | None:
    """Which axes of an input are N, H, W and C, or None if it cannot hold an image."""
    shape = tensor.shape
    if tensor.layout in (TensorFormat.NHWC, TensorFormat.NCHW):
        candidates = [tensor.layout.axes]
    else:
        by_rank = {2: ["HW"], 3: ["NHW", "HWC"], 4: ["NHWC", "NCHW"]}
        candidates = by_rank.get(len(shape), [])
    for axes in candidates:
        dims = dict(zip(axes, shape, strict=True))
        is_vector = axes == "HW" and 1 in shape
        takes_one = "N" not in axes or accepts_shape(tensor, (1, *shape[1:]))
        if dims.get("C", 1) in _MODES and takes_one and not is_vector:
            return axes
    return None


def wanted_size(tensor: Tensor) -> tuple[int | None, int | None]:
    """The width and height of an input's image. None stands for any."""
    dims = dict(zip(image_axes(tensor) or "", tensor.shape_signature or tensor.shape, strict=False))
    width, height = (d if isinstance(d, int) and d > 0 else None for d in map(dims.get, "WH"))
    return width, height


def pixels(image: Image, tensor: Tensor, resize: str, bgr: bool = False) -> tuple[Array, str]:
    """The image as bytes in the tensor's shape, and what that took."""
    from inspector.data.fitting import fitted

    axes = image_axes(tensor)
    if axes is None:
        raise InputError(f"{tensor.label!r} is {tensor.dims}, which does not fit one image.")
    mode = _MODES[dict(zip(axes, tensor.shape, strict=True)).get("C", 1)]
    name = getattr(image, "filename", "") or "the image"
    with _decoding(name):
        image.load()
    orientation, done = _orientation(image)
    # From here on the code is ours, and a TypeError is not the file's fault.
    with _decoding(name, (OSError, *MALFORMED)):
        image, steps = fitted(image, orientation, mode, wanted_size(tensor), resize)
    array = np.asarray(image).reshape(1, image.height, image.width, -1)
    if bgr and mode != "L":
        array = array[..., [2, 1, 0, 3][: len(mode)]]
        steps.append("put in BGR order")
    order = ["NHWC".index(axis) for axis in axes]
    array = array.transpose(order + [axis for axis in range(4) if axis not in order])
    return array.reshape(array.shape[: len(axes)]), ", ".join(done + steps)


def region(image: Image, tensor: Tensor, resize: str) -> tuple[float, float, float, float]:
    """What the input spans of the upright, full-size photo: left, top, right and bottom."""
    from inspector.data.fitting import spanned

    return spanned(image, _orientation(image)[0], wanted_size(tensor), resize)


def _orientation(image: Image) -> tuple[Any, list[str]]:
    try:
        with _decoding("the EXIF data"):
            return image.getexif().get(_ORIENTATION_TAG), []
    except InputError:
        return None, ["taken as stored, since its EXIF data is damaged"]


def scale(
    pixels: Array,
    tensor: Tensor,
    chosen: Scaling | None,
    stated: Normalization | None,
    bgr: bool = False,
) -> tuple[Array, str]:
    """Pixels as the tensor's values, by the user's choice, else by what the model says."""
    if pixels.dtype != np.uint8:
        pixels = _as_pixels(pixels, tensor, chosen)
    if _is_raw(chosen):
        as_is = pixels.view(np.int8) if tensor.dtype == np.int8 else pixels.astype(tensor.dtype)
        return as_is, "each pixel's byte taken as the stored value"
    if chosen is not None:
        normalization, source = _normalization(chosen), "as chosen"
        if bgr and isinstance(chosen, str):  # The named scalings list red first.
            normalization = Normalization(normalization.mean[::-1], normalization.std[::-1])
    elif stated is not None:
        normalization, source = stated, "from the model's metadata"
    else:
        return _implied(pixels, tensor)
    axes = (image_axes(tensor) or "")[-pixels.ndim :] if pixels.ndim else ""
    channel = axes.find("C") - len(axes) if "C" in axes else None
    mean, std = (np.array(part, np.float32) for part in (normalization.mean, normalization.std))
    channels = 1 if channel is None else pixels.shape[channel]
    if not {mean.size, std.size} <= {1, channels}:
        raise InputError(
            f"The scaling is for {max(mean.size, std.size)} channels, "
            f"but {tensor.label!r} has {channels}."
        )
    spread = (-1,) + (1,) * (-(channel or -1) - 1)
    real = ((pixels - mean.reshape(spread)) / std.reshape(spread)).reshape(pixels.shape)
    if tensor.quantization is None and tensor.dtype.kind in "iu" and (real % 1 == 0).all():
        real = real.astype(np.int64)
    return real, f"scaled as (pixel - {_numbers(mean)}) / {_numbers(std)}, {source}"


def _is_raw(chosen: Scaling | None) -> bool:
    return isinstance(chosen, str) and chosen == "raw"


def _as_pixels(numbers: Array, tensor: Tensor, chosen: Scaling | None) -> Array:
    """Refuses numbers that have been scaled once, since twice gives a wrong answer."""
    is_whole = np.array_equal(numbers, np.round(numbers))
    if _is_raw(chosen):
        if tensor.quantization is None and tensor.dtype.kind == "f":
            return numbers
        if numbers.dtype == tensor.dtype:
            return numbers
        if not (is_whole and ((numbers >= 0) & (numbers <= 255)).all()):
            raise InputError(f"The scaling 'raw' needs bytes, 0 to 255, for {tensor.label!r}.")
        return numbers.astype(np.uint8)
    is_named = isinstance(chosen, str) and chosen != "0..255"
    is_scaled = is_named and not is_whole and (abs(numbers) <= _LARGEST_SCALED).all()
    if is_scaled or numbers.dtype == tensor.dtype == np.int8:
        raise InputError(
            f"The values for {tensor.label!r} look "
            f"{'scaled' if is_scaled else 'quantized'} already, but scaling= is for pixels "
            "from 0 to 255. Leave it out."
        )
    return numbers.astype(np.float64 if tensor.dtype == np.float64 else np.float32)


def _implied(pixels: Array, tensor: Tensor) -> tuple[Array, str]:
    """The pixels as they are, where the plausible choices agree on that; otherwise a refusal."""
    spanned = spanned_scaling(tensor)
    if tensor.dtype == np.uint8 and (spanned or tensor.quantization is None):
        return pixels, "pixels taken as the stored values"
    # For int8 it stays a guess: test images for boards often hold int8 bytes, which need `raw`.
    hint = f" The input's quantized range suggests {spanned!r} for a photo." if spanned else ""
    error = ScalingNeededError(
        f"The model does not say how to scale pixels for {tensor.label!r}, and the choice changes "
        f"the answer. Choose scaling= from: {CHOICES}.{hint}"
    )
    error.suggested = spanned
    raise error


def spanned_scaling(tensor: Tensor) -> str | None:
    """The scaling that maps the 256 pixel values onto a quantized input's 256 stored ones."""
    if tensor.quantization is not None and tensor.bits == 8:
        ends = tensor.real(np.array(integer_range(tensor.dtype), tensor.dtype))
        for name in ("0..1", "-1..1", "0..255"):
            (mean,), (std,) = SCALINGS[name].mean, SCALINGS[name].std
            if np.allclose(ends * std + mean, [0, 255], rtol=0, atol=1.01):
                return name
    return None


def _normalization(chosen: Scaling) -> Normalization:
    try:
        if isinstance(chosen, str):
            return SCALINGS[chosen]
        mean, std = (tuple(np.asarray(part, float).reshape(-1).tolist()) for part in chosen)
        if mean and std and all(std) and np.isfinite([*mean, *std]).all():
            return Normalization(mean, std)
    except (KeyError, ValueError, TypeError):
        pass
    raise InputError(f"{chosen!r} is not a scaling. Choose from: {CHOICES}.")


def _numbers(values: Array) -> str:
    text = ", ".join(f"{value:g}" for value in values)
    return f"({text})" if len(set(values.tolist())) > 1 else f"{values[0]:g}"
