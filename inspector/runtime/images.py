"""Images as model inputs: their size, channels and scaling."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np

from inspector.dialects.shapes import accepts_shape
from inspector.errors import InputError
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


def open_image(file: Path | BinaryIO) -> Image:
    from PIL import Image

    try:
        with Image.open(input_path(file) if isinstance(file, Path) else file) as image:
            image.load()
            return image
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or "it is not an image, .npy or .npz file"
        name = file if isinstance(file, Path) else "the file"
        raise InputError(f"Cannot read {name}: {cause}.") from error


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


def pixels(image: Image, tensor: Tensor, resize: str) -> tuple[Array, str]:
    """The image as bytes in the tensor's shape, and what that took."""
    from PIL import Image, ImageOps

    axes = image_axes(tensor)
    if axes is None:
        raise InputError(f"{tensor.label!r} is {tensor.dims}, which does not fit one image.")
    if resize not in ("stretch", "crop"):
        raise InputError(f"resize is 'stretch' or 'crop', not {resize!r}.")
    done = []
    if image.getexif().get(0x0112, 1) != 1:
        image = ImageOps.exif_transpose(image)
        done.append("turned upright by its EXIF tag")
    if image.mode.startswith("I;16"):
        image = Image.fromarray(np.round(np.asarray(image) / 257).astype(np.uint8))
        done.append("reduced from 16 to 8 bits")
    elif image.mode in ("I", "F"):
        raise InputError(f"An image of mode {image.mode} has no fixed range. Pass it as an array.")
    dims = dict(zip(axes, tensor.shape_signature or tensor.shape, strict=True))
    mode = _MODES[dict(zip(axes, tensor.shape, strict=True)).get("C", 1)]
    if image.has_transparency_data and mode != "RGBA":
        layer = image.convert("RGBA")
        if layer.getchannel("A").getextrema() != (255, 255):
            image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), layer)
            done.append("put on a white background")
    if image.mode != mode:
        done.append(f"converted from {image.mode} to {mode}")
        image = image.convert(mode)
    width, height = (
        dim if isinstance(dim, int) and dim > 0 else own
        for dim, own in ((dims["W"], image.width), (dims["H"], image.height))
    )
    if image.size != (width, height):
        how = "cropped to the centre and resized" if resize == "crop" else "resized"
        done.append(f"{how} from {image.height}×{image.width} to {height}×{width} (h×w, bilinear)")
        fit = ImageOps.fit if resize == "crop" else Image.Image.resize
        image = fit(image, (width, height), Image.Resampling.BILINEAR)
    array = np.asarray(image).reshape(1, height, width, -1)
    order = ["NHWC".index(axis) for axis in axes]
    array = array.transpose(order + [axis for axis in range(4) if axis not in order])
    return array.reshape(array.shape[: len(axes)]), ", ".join(done)


def scale(
    pixels: Array, tensor: Tensor, chosen: Scaling | None, stated: Normalization | None
) -> tuple[Array, str]:
    """Pixels as the tensor's values, by the user's choice, else by what the model says."""
    if isinstance(chosen, str) and chosen == "raw":
        as_is = pixels.view(np.int8) if tensor.dtype == np.int8 else pixels.astype(tensor.dtype)
        return as_is, "each pixel's byte taken as the stored value"
    if chosen is not None:
        normalization, source = _normalization(chosen), "as chosen"
    elif stated is not None:
        normalization, source = stated, "from the model's metadata"
    else:
        return _implied(pixels, tensor)
    axes = (image_axes(tensor) or "")[-pixels.ndim :]
    channel = axes.find("C") - len(axes) if "C" in axes else None
    mean, std = (np.array(part, np.float32) for part in (normalization.mean, normalization.std))
    channels = 1 if channel is None else pixels.shape[channel]
    if not {mean.size, std.size} <= {1, channels}:
        raise InputError(
            f"The scaling is for {max(mean.size, std.size)} channels, "
            f"but {tensor.label!r} has {channels}."
        )
    spread = (-1,) + (1,) * (-(channel or -1) - 1)
    real = (pixels - mean.reshape(spread)) / std.reshape(spread)
    if tensor.quantization is None and tensor.dtype.kind in "iu" and (real % 1 == 0).all():
        real = real.astype(np.int64)
    return real, f"scaled as (pixel - {_numbers(mean)}) / {_numbers(std)}, {source}"


def _implied(pixels: Array, tensor: Tensor) -> tuple[Array, str]:
    """The pixels as they are, where the plausible choices agree on that; otherwise a refusal."""
    spanned = _spanned_scaling(tensor)
    if tensor.dtype == np.uint8 and (spanned or tensor.quantization is None):
        return pixels, "pixels taken as the stored values"
    # For int8 it stays a guess: test images for boards often hold int8 bytes, which need `raw`.
    hint = f" The input's quantized range suggests {spanned!r} for a photo." if spanned else ""
    raise InputError(
        f"The model does not say how to scale pixels for {tensor.label!r}, and the choice changes "
        f"the answer. Choose scaling= from: {CHOICES}.{hint}"
    )


def _spanned_scaling(tensor: Tensor) -> str | None:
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
        if all(std):
            return Normalization(mean, std)
    except (KeyError, ValueError, TypeError):
        pass
    raise InputError(f"{chosen!r} is not a scaling. Choose from: {CHOICES}.")


def _numbers(values: Array) -> str:
    text = ", ".join(f"{value:g}" for value in values)
    return f"({text})" if len(set(values.tolist())) > 1 else f"{values[0]:g}"
