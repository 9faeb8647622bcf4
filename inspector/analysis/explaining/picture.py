"""An explanation as HTML. It takes its ink from the page, so it suits light and dark alike."""

import math
from itertools import zip_longest
from typing import Any

import numpy as np

from inspector.analysis.explaining.element import ExplainedElement, element_name, shown
from inspector.analysis.explaining.receptive_field import ReceptiveField, picture_axes
from inspector.display.images import data_url
from inspector.display.result import NO_MATHS
from inspector.display.text import as_html
from inspector.ops.base.worksheet import Block, Cell, Element, Grid, Step, number
from inspector.runtime.trace import Trace

_THUMBNAIL_SIDE = 64
_SHADES = 9

STYLES = "".join(
    line.strip()
    for line in """
.gi-explain{--line:#8884;--mark:#e8890c;max-width:46em;text-align:left;overflow-wrap:anywhere;
  font:13px/1.4 Inter,system-ui,sans-serif;font-variant-numeric:tabular-nums;
  & *{box-sizing:border-box}
  & small{font-size:.88em;opacity:.72}
  & .head{display:flex;gap:1em;justify-content:space-between;align-items:start}
  & .value{font-size:2em;font-weight:650;line-height:1.25}
  & .field{flex:none;width:8em;text-align:center;line-height:1.25}
  & svg{display:block;width:100%;max-height:10em;margin-bottom:.3em;overflow:visible}
  & .title{margin:1.1em 0 .35em;font-weight:600}
  & .note{margin:.7em 0;padding:.4em .7em;border-left:3px solid var(--mark);background:#e8890c22}
  & .row{display:flex;flex-wrap:wrap;gap:.5em .35em;overflow-x:auto}
  & .part{display:flex;gap:.35em;align-items:center;text-align:center;white-space:nowrap}
  & .sign{padding-top:1.3em;opacity:.7}
  & .grid{display:grid;grid-template-columns:repeat(var(--n),1fr);gap:2px;font-size:.92em}
  & .grid>*{min-width:2.5em;padding:.35em .25em;border-radius:3px;font-style:normal;
    background:rgb(56 132 255/calc(.07 + var(--s,0)*.045))}
  & .grid>.minus{background:rgb(240 84 84/calc(.07 + var(--s,0)*.045))}
  & .grid>.pad{background:none;outline:1px dashed #888a;outline-offset:-1px;opacity:.65}
  & .grid>.mark{outline:2px solid var(--mark);outline-offset:-2px;font-weight:700}
  & .grid>small{background:none;font-size:1em;min-width:0;text-align:right}
  & .list{flex-wrap:nowrap}
  & .list .grid>i{min-width:3.7em;padding:.2em .3em}
  & .list .grid>small{padding:.2em 0}
  & .steps{container-type:inline-size;margin-top:.9em}
  & .steps>div{display:grid;grid-template-columns:1fr auto 6.4em;gap:0 .5em;padding:.3em .45em;
    align-items:baseline;border-top:1px solid var(--line)}
  & .steps>:first-child{border:0;padding-left:0}
  & .steps>:last-child{background:#3884ff26;border-radius:0 0 5px 5px}
  & .steps>div>:nth-child(n+2){text-align:right}
  & .steps>div+div>:nth-child(3){font-size:.95em}
  & .steps>div>:nth-child(4){grid-column:1/4;text-align:left}
  & .plain>div{grid-template-columns:1fr auto 0}
  & b{font-weight:600}
  @container (min-width:540px){
    & .steps>div{grid-template-columns:12.5em 1fr auto 6.4em}
    & .plain>div{grid-template-columns:12.5em 1fr auto 0}
    & .steps>div>:nth-child(4){grid-area:1/2}
    & .steps>div>:nth-child(2){grid-area:1/3}
    & .steps>div>:nth-child(3){grid-area:1/4}}
  & .other{display:none}
  & .verdict{display:block;margin-top:.5em}
}""".splitlines()
)


def picture(explanation: ExplainedElement, styles: bool = True, image: bool = True) -> str:
    """Cells that are elements of a tensor carry `data-graph`, `data-tensor` and `data-index`."""
    parts = [f"<style>{STYLES}</style>" * styles, _head(explanation, image)]
    parts += [_tag("div", as_html(note), "note") for note in explanation.notes]
    parts += [
        _tag("div", block_html(b), more=" data-opened" * b.is_opened) for b in explanation.blocks
    ]
    if explanation.inputs:
        parts.append(_tag("div", "Made from", "title"))
    for role, tensor in explanation.inputs.items():
        about = _tag("small", as_html(f"{tensor.label}: {tensor.dims} {tensor.type_name}"))
        place = f' data-graph="{tensor.graph}" data-tensor="{tensor.index}"'
        parts.append(_tag("div", f"{as_html(role)} {about}", more=place))
    if explanation.steps:
        parts.append(_steps(explanation.steps))
    if explanation.verdict:
        parts.append(_tag("small", f"✓ {explanation.verdict}", "verdict"))
    return _tag("div", "".join(parts), f"gi-explain {NO_MATHS}")


def _tag(name: str, content: str, classes: str = "", more: str = "") -> str:
    attributes = f' class="{classes}"' * bool(classes) + more
    return f"<{name}{attributes}>{content}</{name}>"


def _source(element: Element | None) -> str:
    if element is None:
        return ""
    (graph, tensor), index = element.tensor.key, ",".join(map(str, element.at))
    return f' data-graph="{graph}" data-tensor="{tensor}" data-index="{index}"'


def _head(explanation: ExplainedElement, image: bool) -> str:
    node, real, field = explanation.node, explanation.real, explanation.receptive_field
    label, _, index = as_html(element_name(explanation.tensor, explanation.index)).rpartition("[")
    name = _tag("small", f"{label}<wbr>[{index.replace(' ', '&nbsp;')}")
    value = _tag("span", as_html(shown(explanation.value)), "value")
    value += "" if real is None else f" stands for {number(real)}"
    producer = (
        f"{_tag('b', as_html(node.op))} {_tag('small', f'node {node.index}')}<br>" if node else ""
    )
    parts = _tag("div", name + _tag("div", value) + producer + as_html(explanation.about))
    if field:
        size = f"{'' if field.exact else 'at most '}{len(field.rows)}×{len(field.columns)}"
        outline = _outline(explanation.trace, field, image)
        caption = _tag("small", f"receptive field<br>{size}")
        parts += _tag("div", outline + caption, "field", f' title="{field}"')
    return _tag("div", parts, "head")


def _outline(trace: Trace, field: ReceptiveField, image: bool) -> str:
    axes, values = picture_axes(field.input) or "", trace[field.input]
    height, width = values.shape[axes.index("H")], values.shape[axes.index("W")]
    size = f'width="{width}" height="{height}"'
    ground = f'<rect {size} fill="#8884"/>'
    if image:
        ground = (
            f'<image {size} preserveAspectRatio="none" style="image-rendering:pixelated" '
            f'href="{_thumbnail(trace, field, axes)}"/>'
        )
    rows, columns = field.rows, field.columns
    box = f"M{columns.start} {rows.start}H{columns.stop}V{rows.stop}H{columns.start}Z"
    return (
        f'<svg viewBox="0 0 {width} {height}" role="img" aria-label="{field}">{ground}'
        f'<path d="M0 0H{width}V{height}H0Z{box}" fill="#6667" fill-rule="evenodd"/>'
        f'<path d="{box}" fill="none" stroke="#ff9f1a" stroke-width="2" '
        'vector-effect="non-scaling-stroke"/></svg>'
    )


def _thumbnail(trace: Trace, field: ReceptiveField, axes: str) -> str:
    """The image, stretched to the full range of brightness."""
    from PIL import Image

    values = trace[field.input]
    step = max(max(values.shape[axes.index(axis)] for axis in "HW") // (2 * _THUMBNAIL_SIDE), 1)
    colours = "C" in axes and values.shape[axes.index("C")] == 3
    kept: dict[str, Any] = {"H": slice(None, None, step), "W": slice(None, None, step)}
    kept |= {"C": slice(None)} if colours else {}
    order = [axis for axis in axes if axis in kept]
    plane = values[tuple(kept.get(axis, field.sample * (axis == "N")) for axis in axes)].transpose(
        *map(order.index, kept)
    )
    plane = np.nan_to_num(plane.real.astype(np.float64), posinf=0, neginf=0)
    pixels = (plane - plane.min()) * (255 / (np.ptp(plane) or 1))
    small = Image.fromarray(pixels.round().astype(np.uint8))
    small.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return data_url(small, "png" if small.width * small.height <= 1024 else "jpeg")


def block_html(block: Block) -> str:
    parts = []
    if block.row_labels:
        labels = "".join(_tag("small", as_html(label)) for label in block.row_labels)
        parts.append(_part("", "", labels, 1))
    # Single cells side by side are shaded against each other.
    together = [cell for grid in block.grids for cell in grid.rows[0]]
    for grid, channel in zip_longest(block.grids, block.channels):
        cells = [cell for row in grid.rows for cell in row]
        peers = together if len(together) == len(block.grids) and len(cells) == 1 else cells
        opens = "" if channel is None else f' data-channel="{channel}"'
        parts.append(grid_html(grid, cells, max(abs(_amount(cell)) for cell in peers), opens))
    if [grid.sign for grid in block.grids[1:3]] == ["→", "×"] and not block.row_labels:
        # In a narrow panel, the multiplication moves to the next line as a whole.
        parts = [_tag("div", "".join(half), "row") for half in (parts[:2], parts[2:])]
    row = _tag("div", "".join(parts), "row list" if block.row_labels else "row")
    return _tag("div", as_html(block.title), "title") + row + _other_channels(block)


def _other_channels(block: Block) -> str:
    """Hidden, except in a page that can ask for a channel."""
    every = block.all_channels
    if len(block.channels) in (0, len(every)):
        return ""
    field = f'<input type="number" min="{every[0]}" max="{every[-1]}">'
    return _tag("label", f"Open another channel, {every[0]} to {every[-1]}: {field}", "other")


def _amount(cell: Cell) -> float:
    """What a cell's colour shows: the real value, so that a zero point is pale."""
    value = 0 if cell.padding else cell.value if cell.real is None else cell.real
    return value if isinstance(value, int | float) and math.isfinite(value) else 0


def grid_html(grid: Grid, cells: list[Cell], greatest: float, attributes: str = "") -> str:
    drawn = []
    for cell in cells:
        amount = _amount(cell)
        flags = {"pad": cell.padding, "mark": cell.marked, "minus": amount < 0}
        shade = round(_SHADES * abs(amount) / (greatest or 1))
        more = f' style="--s:{shade}"' * bool(shade) + ' title="padding"' * cell.padding
        classes = " ".join(name for name, present in flags.items() if present)
        text = as_html(shown(cell.value, 3)) or "·"
        drawn.append(_tag("i", text, classes, more + attributes + _source(cell.source)))
    return _part(grid.sign, grid.label, "".join(drawn), len(grid.rows[0]))


def _part(sign: str, label: str, cells: str, columns: int) -> str:
    grid = _tag("div", cells, "grid", f' style="--n:{columns}"')
    labelled = _tag("div", _tag("small", as_html(label) or "&nbsp;") + grid)
    return _tag("div", _tag("span", as_html(sign), "sign") * bool(sign) + labelled, "part")


def _steps(steps: tuple[Step, ...]) -> str:
    has_reals = any(step.real is not None for step in steps)
    rows = [_tag("b", "Steps") + _tag("small", "value") + _tag("small", "real" * has_reals)]
    for step in steps:
        formula = element_name(*step.source) if step.source else step.formula
        rows.append(
            _tag("span", as_html(step.label))
            + _tag("b", as_html(shown(step.value)), more=_source(step.source))
            + _tag("small", shown(step.real, 5))
            + _tag("small", as_html(formula))
        )
    listed = "".join(_tag("div", row) for row in rows)
    return _tag("div", listed, "steps" if has_reals else "steps plain")
