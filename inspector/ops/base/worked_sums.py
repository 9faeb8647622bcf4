"""Lays out the terms of a sum on a worksheet, so that even a long one can be read."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.base.worksheet import (
    MOST_COLUMNS,
    MOST_ROWS,
    Block,
    Coordinates,
    Grid,
    Worksheet,
    added,
    grid_of,
    number,
)

_LISTED = 8
_SMALL_WINDOW, _FEW_PLANES = 9, 3


class Terms(NamedTuple):
    """The products behind one output. Coordinates broadcast to (planes, rows, columns)."""

    inputs: Coordinates
    """With -1 where the filter meets no input."""
    weights: Coordinates
    channel: int
    """Of the output."""
    first_plane: int = 0
    """The input channel of the first plane."""


class Multiplicand(NamedTuple):
    """One side of the products. Its arrays have the shape of the terms."""

    name: str
    slot: int
    at: Coordinates
    values: Array
    """As they are multiplied."""
    change: str = ""
    """What was done to the stored values to get those, if anything."""
    fill: Any = 0

    def grids(self, sheet: Worksheet, part: Any, sign: str = "") -> list[Grid]:
        at = tuple(axis[part] for axis in self.at)
        stored = sheet.grid(self.name, self.slot, at, sign, fill=self.fill)
        if not self.change:
            return [stored]
        padding = np.min(at, axis=0) < 0
        return [stored, grid_of(self.change, self.values[part], "→", padding=padding)]


def largest(sizes: Array, including: int | None = None) -> Array:
    """The positions of the few largest, in order; all of them if they fit."""
    if len(sizes) <= MOST_ROWS:
        return np.arange(len(sizes))
    chosen = np.argsort(-sizes.astype(np.float64), kind="stable")[:_LISTED]
    if including is not None and including not in chosen:
        chosen[-1] = including
    return np.sort(chosen)


def some_of(shown: int, count: int, what: str) -> str:
    return f"All {count} {what}" if shown == count else f"{shown} of the {count:,} {what}"


def show_products(
    sheet: Worksheet, x: Multiplicand, w: Multiplicand, first_plane: int
) -> tuple[Any, str]:
    """Gives the sum of the products, and a formula for it."""
    products = x.values * w.values
    planes, rows, columns = products.shape
    total = sheet.total(products)

    def grids(part: Any) -> list[Grid]:
        made = grid_of("products", products[part], "=")
        return [*x.grids(sheet, part), *w.grids(sheet, part, "×"), made]

    if rows * columns == 1 or rows > MOST_ROWS or columns > MOST_COLUMNS:
        chosen = largest(abs(products).ravel())
        title = some_of(len(chosen), products.size, "products")
        title += ": the largest" * (len(chosen) < products.size)
        if len(chosen):
            sheet.table(title, chosen, *grids(np.unravel_index(chosen[:, None], products.shape)))
        return total, _partial(products.flat[chosen].sum(), total, len(chosen), products.size)
    sums = products.sum((1, 2))
    all_fit = planes == 1 or (planes <= _FEW_PLANES and rows * columns <= _SMALL_WINDOW)
    every, opened = range(first_plane, first_plane + planes), int(abs(sums).argmax())
    if sheet.channel is not None and sheet.channel in every:
        opened = sheet.channel - first_plane
    for plane in range(planes) if all_fit else [opened]:
        title = f"Input channel {first_plane + plane}: the products add up to {number(sums[plane])}"
        block = Block(title, tuple(grids(plane)), all_channels=every, is_opened=plane == opened)
        sheet.blocks.append(block)
    if all_fit:
        return total, added(*sums) if planes > 1 else f"the {products.size} products above"
    chosen = largest(abs(sums), opened)
    title = some_of(len(chosen), planes, "channels") + ", each worked in the same way"
    listed = tuple((first_plane + chosen).tolist())
    each = (grid_of(str(first_plane + at), sums[at], marked=at == opened) for at in chosen)
    sheet.blocks.append(Block(title, tuple(each), channels=listed, all_channels=every))
    return total, _partial(sums[chosen].sum(), total, len(chosen), planes, "channels")


def _partial(shown: Any, total: Any, count: int, of: int, what: str = "products") -> str:
    if count == of:
        return f"the {of} {what} above"
    return (
        f"{number(shown)} from those above, {number(total - shown)} from {of - count:,} more {what}"
    )


def line_through(sheet: Worksheet, axis: int) -> tuple[Array, int]:
    """The first input's values along `axis` through the element, and its place among them."""
    index: list[Any] = list(sheet.index)
    place, index[axis] = index[axis], slice(None)
    return sheet.inputs[0][tuple(index)], place


def show_line(sheet: Worksheet, axis: int, sizes: Array, columns: dict[str, Array]) -> None:
    """That line's largest values and the element's own, beside what was made of each."""
    at: list[Any] = list(sheet.index)
    chosen = largest(sizes, at[axis])
    own, at[axis] = chosen[:, None] == at[axis], chosen[:, None]
    made = (grid_of(name, each[chosen, None], "→", marked=own) for name, each in columns.items())
    title = f"{some_of(len(chosen), len(sizes), 'values')} along axis {axis % len(at)}"
    sheet.table(title, chosen, sheet.grid("input", 0, tuple(at), marked=own), *made)


def show_values(
    sheet: Worksheet, axes: Sequence[int], at: Shape, least_first: bool = False
) -> Array:
    """Lists some of the first input's values over `axes` through `at`; gives them all in a line."""
    axes = sorted(axis % len(at) for axis in axes)
    index: Any = [slice(None) if axis in axes else place for axis, place in enumerate(at)]
    box = sheet.inputs[0][(*index, ...)]
    values = box.ravel()
    if values.size:
        chosen = largest(values.real.astype(np.float64) * (-1 if least_first else 1))
        places = np.unravel_index(chosen[:, None], box.shape) if axes else ()
        for axis, place in zip(axes, places, strict=True):
            index[axis] = place
        title = some_of(len(chosen), values.size, "values")
        title += f": the {'least' if least_first else 'greatest'}" * (len(chosen) < values.size)
        sheet.table(title, chosen, sheet.grid("input", 0, tuple(index)))
    return values


def standardize(sheet: Worksheet, x: float, mean: float, variance: float, epsilon: float) -> float:
    """The steps to (x - mean) / sqrt(variance + epsilon)."""
    spread = sheet.step("spread", f"√({added(variance, epsilon)})", np.sqrt(variance + epsilon))
    sheet.magnitude = float(np.divide(sheet.magnitude + abs(x) + abs(mean), spread))
    formula = f"({added(x, -mean)}) ÷ {number(spread)}"
    return sheet.step("standardized", formula, np.divide(x - mean, spread))


def scale_and_shift(sheet: Worksheet, value: float, places: dict[str, tuple[int, Shape]]) -> float:
    """`places` has the slot and index of the `gain` and of the `shift`, if there are any."""
    if "gain" in places:
        gain = sheet.operand("gain", *places["gain"]).item()
        sheet.magnitude *= abs(gain)
        value = sheet.step("× gain", f"{number(value)} × {number(gain)}", value * gain)
    if "shift" in places:
        shift = sheet.operand("shift", *places["shift"]).item()
        value = sheet.step("+ shift", added(value, shift), value + shift)
    return value
