"""Results that print in a terminal, render in a notebook and give plain records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any

from inspector.display.text import as_html, format_value, printable, shorten

Record = dict[str, Any]

NO_MATHS = "tex2jax_ignore mathjax_ignore"
"""Without these classes, a notebook would typeset a name with dollar signs as maths."""

_CELL_WIDTH = 48
_NOTEBOOK_ROWS = 500


class Unabridged(str):
    """A cell that is never shortened, since a part of it would mislead."""


@dataclass(frozen=True)
class Section:
    """A titled part of a result: lines of prose, labelled values, a table, or several of these."""

    title: str
    lines: Sequence[str] = ()
    fields: Mapping[str, Any] | None = None
    rows: Sequence[Mapping[str, Any]] = ()


class Result:
    def sections(self) -> list[Section]:
        raise NotImplementedError

    def to_records(self) -> list[Record]:
        """The main table, as `pandas.DataFrame` takes it.

        >>> model.cost().to_records()[0]["op"]
        'CONV_2D'
        """
        raise NotImplementedError

    def to_dict(self) -> Record:
        """Everything, in types that JSON has.

        >>> model.check().to_dict()["passed"]
        True
        """
        raise NotImplementedError

    def __repr__(self) -> str:
        return "\n\n".join(map(section_text, self.sections()))

    def _repr_html_(self) -> str:
        return "".join(section_html(section, _NOTEBOOK_ROWS) for section in self.sections())


def cell_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:.6g}"
    return f"{value:,}" if _is_number(value) else printable(format_value(value))


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _columns(rows: Sequence[Mapping[str, Any]]) -> dict[str, bool]:
    """The columns that hold anything, and whether each holds numbers."""
    columns = {}
    for name in rows[0] if rows else ():
        if any(row.get(name) not in (None, "") for row in rows):
            columns[name] = any(_is_number(row.get(name)) for row in rows)
    return columns


def section_text(section: Section) -> str:
    # Aligned here because rich's tables take seconds for a few thousand rows.
    lines = [printable(line) for line in section.lines]
    fields = {printable(label): value for label, value in (section.fields or {}).items()}
    width = max(map(len, fields), default=0)
    lines += [f"{label:<{width}}  {cell_text(value)}" for label, value in fields.items()]
    columns = _columns(section.rows)
    aligned = []
    for at, (name, numeric) in enumerate(columns.items(), 1):
        cells = [name, *(cell_text(row.get(name)) for row in section.rows)]
        if at < len(columns) and not any(type(row.get(name)) is Unabridged for row in section.rows):
            cells = [shorten(cell, _CELL_WIDTH) for cell in cells]
        width = max(map(len, cells))
        aligned.append([cell.rjust(width) if numeric else cell.ljust(width) for cell in cells])
    lines += ["  ".join(cells) for cells in zip(*aligned, strict=True)]
    return "\n".join([printable(section.title), *(f"  {line}".rstrip() for line in lines)])


def section_html(section: Section, most_rows: int) -> str:
    def cell(tag: str, value: Any, numeric: bool = False) -> str:
        side = "right" if numeric else "left"
        return f'<{tag} style="text-align:{side}">{escape(cell_text(value))}</{tag}>'

    def table(rows: list[list[str]]) -> str:
        return "<table>" + "".join(f"<tr>{''.join(row)}</tr>" for row in rows) + "</table>"

    parts = [f"<p><b>{as_html(section.title)}</b></p>"]
    parts += [f"<p>{as_html(line)}</p>" for line in section.lines]
    if section.fields:
        parts.append(table([[cell("th", k), cell("td", v)] for k, v in section.fields.items()]))
    if columns := _columns(section.rows):
        head = [cell("th", name, numeric) for name, numeric in columns.items()]
        body = [
            [cell("td", row.get(name), numeric) for name, numeric in columns.items()]
            for row in section.rows[:most_rows]
        ]
        parts.append(table([head, *body]))
    if len(section.rows) > most_rows:
        parts.append(f"<p>The first {most_rows:,} of {len(section.rows):,} rows.</p>")
    return f'<div class="{NO_MATHS}">{"".join(parts)}</div>'
