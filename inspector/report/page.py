"""Puts the report's page together."""

import base64
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from html import escape
from pathlib import Path
from typing import Any

import jinja2
from msgspec.structs import replace

from inspector.collector import collector_paused
from inspector.display.gallery import pictures_in
from inspector.display.result import Section
from inspector.display.text import counted, format_bytes
from inspector.errors import LimitError
from inspector.report.chapters import chapters_of, plain_html
from inspector.report.highlights import highlights_of
from inspector.report.payload import EXPLAINED, Payload, can_switch
from inspector.version import __version__
from inspector.view.layers import outlines_of
from inspector.view.packs import encode, entries_for, entries_of, pack_replies
from inspector.view.replies import Reply, overview_of, scene_query
from inspector.view.svg import preview
from inspector.view.view import View

_FOLDER = Path(__file__).parent
_CONTENTS_BYTES = 4000
"""Set aside for the list of what the report holds."""


@collector_paused()
def render_report(
    view: View,
    settings: Mapping[str, Any],
    *,
    title: str | None = None,
    notes: Sequence[str] = (),
    explain: bool = True,
    weight_values: bool = False,
    max_bytes: int,
) -> str:
    """`settings` are the explorer's first ones, named as the widget's traits are."""
    model, constants, raw = view.model, settings["constants"], settings["raw"]
    hashing = ThreadPoolExecutor(1)  # A large file is hashed while the rest is worked out.
    digest = hashing.submit(model.origin.sha256)
    hashing.shutdown(wait=False)
    context = {
        "title": title or model.name,
        "name": model.name,
        "notes": [
            part for note in notes for part in re.split(r"\n\s*\n", str(note).strip()) if part
        ],
        "highlights": highlights_of(view),
        "chapters": chapters_of(view),
        "version": __version__,
        "arithmetic": _arithmetic(view),
        "settings": dict(settings),
        "picture": preview(view.drawn, "TB"),
        "script": _read("explorer.js"),
        "first": _first_pack(view, constants, raw),
    }
    catalog = pack_replies(view, ["catalog"], ["extras"])
    bare = _template().render(context, packs={"catalog": catalog}, contents="", hash="")
    needed = len(bare.encode(errors="replace")) + _CONTENTS_BYTES
    if needed > max_bytes:
        raise LimitError(
            f"The graph and its summaries alone take {needed:,} bytes, which is past the "
            f"report's budget of {max_bytes:,}. Raise max_bytes."
        )
    payload = Payload(view, max_bytes - needed)
    payload.fill(constants, raw, weight_values, explain)
    contents = plain_html(_contents(view, payload, raw, weight_values, max_bytes))
    packs = {"catalog": catalog, **payload.packs}
    return _template().render(context, packs=packs, contents=contents, hash=digest.result())


def _first_pack(view: View, constants: bool, raw: bool) -> str:
    overview = replace(overview_of(view), has_layers=can_switch(view.drawn, raw))
    scene = scene_query(0, constants, raw)
    entries = entries_of([(["overview"], Reply(overview))]) | entries_for(view, [scene])
    return encode(entries).decode()


def _arithmetic(view: View) -> str:
    used = [f"{view.trace.arithmetic} for the run"] if view.trace else []
    if view.comparison and view.comparison.arithmetic:
        used.append(
            f"{' against '.join(dict.fromkeys(view.comparison.arithmetic))} for the comparison"
        )
    return "; ".join(used) or "none, as the model was not run"


def _contents(
    view: View, payload: Payload, raw: bool, weight_values: bool, max_bytes: int
) -> Section:
    fields = {holding.what: holding.held for holding in payload.holdings}
    weights = "No weight values: only their statistics."
    if weight_values:
        weights = "The values of weights."
    elif fields.get(EXPLAINED) or view.explained:
        weights = (
            "Of the weights: their statistics, and the values that the explanations work with."
        )
    data = "A run, with its input data." if view.trace else "No input data."
    lines = ["The graph, a summary of every node, and the cost, memory and checks.", weights, data]
    panels = (panel for panel in view.panels.values() if isinstance(panel, Sequence))
    if count := sum(len(pictures_in(section)) for panel in panels for section in panel):
        lines.append(f"Small pictures of {counted(count, 'sample')}.")
    if view.gradients:
        lines.append("Gradients. In a shallow model, those of an input can equal its weights.")
    if view.comparison:
        lines.append("A comparison: its figures and its first mismatch, but not its samples.")
    if view.diff:
        lines.append("A diff, with the ops and arguments of the nodes that were removed.")
    lines += [
        f"Left out: {holding.wanted - holding.held:,} of {holding.wanted:,} {holding.what}."
        for holding in payload.holdings
        if holding.held < holding.wanted
    ]
    if len(outlines_of(view.drawn)) > 1 and not can_switch(view.drawn, raw):
        lines.append(
            "No switch between layers and all nodes: a graph of this size is held as layers."
        )
    if not payload.has_fields:
        lines.append("No receptive fields: for a graph of this size, they come with a run.")
    problems = sorted(set(payload.problems))
    lines += [f"Could not be read: {problem[:200]}" for problem in problems[:3]]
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
