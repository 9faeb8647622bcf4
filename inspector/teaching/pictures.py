"""An array or a tensor as a picture in a notebook."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from inspector.arguments import checked
from inspector.display.text import printable, shorten
from inspector.errors import InputError
from inspector.ir import Array, Node, Tensor, TensorFormat, dims_text
from inspector.ops.base.worksheet import grid_of, number
from inspector.runtime.trace import Trace
from inspector.teaching import figures
from inspector.teaching.arguments import one_of
from inspector.view.pages import Pages

_MOST_PLANES = 64
_MOST_PIXELS = 1 << 20
_LONGEST_SIDE = 1024
_NUMBERS_ACROSS = 16
_MOST_NUMBERS = 256
_TITLE_WIDTH = 40
_CHANNELS_LAST = {3: TensorFormat.HWC, 4: TensorFormat.NHWC}
_AXIS_NAMES = {"N": "image", "C": "channel", "O": "filter", "I": "input", "F": "frame"}


@dataclass(frozen=True, repr=False)
class ArrayPicture:
    """`a + b` puts two pictures side by side."""

    panels: tuple[str, ...]
    text: str

    def __add__(self, other: ArrayPicture) -> ArrayPicture:
        return ArrayPicture(self.panels + other.panels, f"{self.text}\n\n{other.text}")

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        return figures.figure(figures.side_by_side(*self.panels))


@checked
def picture(
    value: Any,
    trace: Any = None,
    *,
    title: str | None = None,
    layout: TensorFormat | str | None = None,
    image: bool | None = None,
    mark: Any = None,
) -> ArrayPicture:
    """A heat map of each plane, with the numbers in it if there are few.

    value: an array or a constant tensor; or, with `trace`, whatever indexes a trace. Tensors are
        shown as real numbers.
    layout: what the axes mean. An array of 3 or 4 axes is drawn with its channels last by default.
    image: draw in grey or, with 3 channels, in colour. By default only a model's input is.
    mark: an index or a mask of the elements to outline, such as `np.s_[2:5, 2:5]`.

    >>> both = inspector.picture(np.eye(3), title="identity") + inspector.picture(np.ones(3))
    """
    tensor, values = _resolve(value, trace)
    known = _layout(layout, tensor, values)
    pages = Pages(Tensor(0, 0, "", values.shape, values.dtype, "", known), values)
    if image is None:
        is_input = trace is not None and tensor in trace.entry.inputs
        image = is_input and pages.picture == "feature maps"
    if title is None:
        title = shorten(tensor.label, _TITLE_WIDTH) if tensor else ""
    caption = known.label(dims_text(values.shape))
    caption += " values" * (values.ndim == 1 and values.size != 1)
    finite = values[np.isfinite(values)]
    if finite.size:
        caption += f", {number(finite.min(), 3)} to {number(finite.max(), 3)}"
    if finite.size < values.size:
        caption += f", {values.size - finite.size:,} not finite"
    planes, notes = _planes(pages, _mask(mark, values), image, finite) if values.size else ([], [])
    words = f"{printable(title)} {caption}\n{np.array2string(values, precision=3, threshold=256)}"
    return ArrayPicture(
        (figures.panel(title, "; ".join([caption, *notes]), *planes),), words.strip()
    )


def _resolve(value: Any, trace: Trace | None) -> tuple[Tensor | None, Array]:
    tensor = None
    if isinstance(trace, Trace):
        tensor, value = trace.tensor(value), trace.real(value)
    elif trace is not None:
        raise InputError("picture takes one value and a trace. For two, add their pictures.")
    elif isinstance(value, Tensor) and value.data is not None:
        tensor, value = value, value.real(value.data)
    elif isinstance(value, Tensor | Node):
        raise InputError(f"Only a run gives values to {value.label}: use picture(it, trace).")
    try:
        values = np.asarray(value)
        if values.dtype.kind == "b":
            values = values.astype(np.int8)
        elif values.dtype.kind not in "iu" and values.dtype != np.float64:
            values = values.astype(np.float32, casting="same_kind", copy=False)
    except (TypeError, ValueError) as error:
        raise InputError("picture takes an array of real numbers, or a tensor.") from error
    return tensor, values


def _layout(given: TensorFormat | str | None, tensor: Tensor | None, values: Array) -> TensorFormat:
    if given is None:
        return tensor.layout if tensor else _CHANNELS_LAST.get(values.ndim, TensorFormat.UNKNOWN)
    layout = TensorFormat[one_of("layout", given, list(TensorFormat.__members__))]
    if layout.axes and len(layout.axes) != values.ndim:
        raise InputError(f"{layout} has {len(layout.axes)} axes, but the shape is {values.shape}.")
    return layout


def _mask(mark: Any, values: Array) -> Array:
    mask = np.zeros(values.shape, bool)
    try:
        if mark is not None:
            mask[mark] = True
    except (IndexError, ValueError) as error:
        raise InputError(f"mark does not fit the shape {values.shape}: {error}") from error
    return mask


def _planes(pages: Pages, mask: Array, image: bool, finite: Array) -> tuple[list[str], list[str]]:
    """The drawn planes, and notes on what is left out."""
    values, stack, (count, rows, columns) = pages.value, pages.stack_axes, pages.extent
    order, dims = stack + pages.plane_axes, [values.shape[axis] for axis in stack]
    values, mask = (a.transpose(order).reshape(*dims, rows, columns) for a in (values, mask))
    if image and dims[-1:] == [3] and pages.axes[stack[-1] :][:1] in ("C", "I"):
        values, mask = np.moveaxis(values, -3, -1), np.asarray(mask.any(-3))
        stack, dims, count = stack[:-1], dims[:-1], count // 3
    step = -(-max(rows, columns) // _LONGEST_SIDE)
    most = min(_MOST_PLANES, max(_MOST_PIXELS * step**2 // (rows * columns), 1))
    notes = [f"the first {most} of {count:,} planes"] * (count > most)
    notes += [f"one row and column in {step}"] * (step > 1)
    as_numbers = max(rows, columns) <= _NUMBERS_ACROSS and values.size <= _MOST_NUMBERS
    scale = min((168 if count <= 3 else 84) / max(rows, columns), 20)
    size = (560, 28) if rows == 1 else (max(round(columns * scale), 8), max(round(rows * scale), 8))
    greatest = figures.magnitude(finite)
    # In units of the greatest, so that no difference overflows.
    unit = np.float64(greatest or 1)
    low, high = (finite.min() / unit, finite.max() / unit) if finite.size else (0, 0)
    drawn = []
    for at in islice(np.ndindex(*dims), most):
        label = _label(pages, stack, at)
        plane, marked = values[at][::step, ::step], mask[at][::step, ::step]
        if image:
            levels = np.nan_to_num((plane / unit - low) / (high - low or 1)).clip(0, 1)
            drawn.append(
                figures.plane(label, np.rint(levels * 255).astype(np.uint8), marked, *size)
            )
        elif as_numbers:
            drawn.append(figures.numbers(grid_of(label, _whole(plane), marked=marked), greatest))
        else:
            drawn.append(figures.plane(label, figures.heat(plane, greatest), marked, *size))
    return drawn, notes


def _whole(plane: Array) -> Array:
    """Whole numbers as integers, which print with all of their digits."""
    whole = plane.dtype.kind == "f" and ((plane == np.rint(plane)) & (abs(plane) < 1e6)).all()
    return plane.astype(np.int64) if whole else plane


def _label(pages: Pages, stack: list[int], at: tuple[int, ...]) -> str:
    varying = {axis: i for axis, i in zip(stack, at, strict=True) if pages.value.shape[axis] > 1}
    letters = [pages.axes[axis : axis + 1] for axis in varying]
    if len(varying) == 1 and letters[0] in _AXIS_NAMES:
        return f"{_AXIS_NAMES[letters[0]]} {next(iter(varying.values()))}"
    pairs = zip(letters, varying.values(), strict=True)
    return ", ".join(f"{letter} {index}".strip() for letter, index in pairs)
