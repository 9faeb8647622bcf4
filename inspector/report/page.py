"""Puts the report's page together."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2

from inspector.display.result import Record, Section, section_html
from inspector.display.text import format_bytes
from inspector.errors import LimitError
from inspector.ir import Graph, Model
from inspector.report.payload import Payload
from inspector.summary import ModelSummary, TraceSummary
from inspector.version import __version__
from inspector.view.replies import View, pack_replies
from inspector.view.svg import preview

_FOLDER = Path(__file__).parent
_WHOLE_TABLE = 500
_TABLE_START = 100
_CONTENTS_BYTES = 4000
"""Set aside for the list of what the report holds."""


def render_report(
    view: View,
    settings: Mapping[str, Any],
    *,
    title: str | None = None,
    weight_values: bool = False,
    max_bytes: int,
) -> str:
    """`settings` are the explorer's first ones, named as the widget's traits are."""
    model, constants = view.model, settings["constants"]
    summary = _FirstRows(model)
    sections = summary.sections()
    if view.trace is not None:
        run = TraceSummary(view.trace).sections()
        sections[1:1] = [run[0], *(replace(s, title=f"{s.title} of the run") for s in run[1:])]
    context = {
        "title": title or model.name,
        "headline": summary.headline,
        "provenance": f"graph-inspector {__version__} · SHA-256 {model.origin.sha256()}",
        "settings": dict(settings),
        "picture": preview(model, "TB"),
        "sections": [_html(section, _table_rows(model)) for section in sections],
        "script": _read("explorer.js"),
        "first": pack_replies(view, ["overview"], ["scene", 0, constants]),
    }
    catalog = pack_replies(view, ["catalog"], ["extras"])
    bare = _template().render(context, packs={"catalog": catalog}, contents="")
    needed = len(bare.encode()) + _CONTENTS_BYTES
    if needed > max_bytes:
        raise LimitError(
            f"The graph and its summaries alone take {needed:,} bytes, which is past the "
            f"report's budget of {max_bytes:,}. Raise max_bytes."
        )
    payload = Payload(view, max_bytes - needed)
    payload.fill(constants, weight_values)
    contents = _html(_contents(view, payload, weight_values, max_bytes), 0)
    packs = {"catalog": catalog, **payload.packs}
    return _template().render(context, packs=packs, contents=contents)


def _table_rows(model: Model) -> int:
    """The plain tables list every node, or else only a taste: the explorer has them all."""
    nodes = sum(len(graph.nodes) for graph in model.graphs)
    return _WHOLE_TABLE if nodes <= _WHOLE_TABLE else _TABLE_START


def _html(section: Section, most_rows: int) -> str:
    # The page's own styles align the cells; a style on each would hold up the first picture.
    return section_html(section, most_rows).replace(' style="text-align:left">', ">")


class _FirstRows(ModelSummary):
    """Summarizes only the nodes that the plain tables have room for."""

    def _node_records(self, graph: Graph) -> list[Record]:
        records = super()._node_records(
            replace(graph, nodes=graph.nodes[: _table_rows(self.model)])
        )
        return records + [{}] * (len(graph.nodes) - len(records))


def _contents(view: View, payload: Payload, weight_values: bool, max_bytes: int) -> Section:
    lines = [
        "The graph, and a summary of every node.",
        "The values of weights." if weight_values else "No weight values: only their statistics.",
        "A run, with its input data." if view.trace else "No input data.",
    ]
    lines += [
        f"Left out: {holding.wanted - holding.held:,} of {holding.wanted:,} {holding.what}."
        for holding in payload.holdings
        if holding.held < holding.wanted
    ]
    lines += [f"Could not be read: {problem[:200]}" for problem in payload.problems[:3]]
    fields = {holding.what: holding.held for holding in payload.holdings}
    return Section(
        "What this report holds", lines, fields | {"size budget": format_bytes(max_bytes)}
    )


@cache
def _read(name: str) -> str:
    return (_FOLDER / name).read_text(encoding="utf-8")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(autoescape=True, trim_blocks=True)
    environment.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return environment.from_string(_read("page.html"))


@dataclass(frozen=True, repr=False)
class InlineReport:
    """The report's page as a cell's output. It needs no notebook extension."""

    html: str
    height: int

    def _repr_html_(self) -> str:
        return (
            f'<iframe srcdoc="{escape(self.html)}" title="Model explorer" allow="fullscreen" '
            f'style="width:100%;height:{self.height}px;border:0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<A report of {format_bytes(len(self.html))}, shown in a notebook>"
