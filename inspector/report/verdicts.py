"""The answers that a report opens with, the gravest first."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, NamedTuple

from inspector.display.text import counted, printable
from inspector.errors import InspectorError
from inspector.ir import Node
from inspector.report.prediction import prediction_of
from inspector.summary.trace import TraceSummary
from inspector.view.tabs import findings_in
from inspector.view.view import View
from inspector.view.wording import without_python

if TYPE_CHECKING:
    from inspector.analysis.checks import Findings

Tone = Literal["error", "warning", "", "good"]
Line = list[str | Node]
"""Text, and nodes that are links."""

_GRAVITY = {"error": 0, "warning": 1, "good": 2, "": 2}
_MOST_LINES = 3


class Verdict(NamedTuple):
    tone: Tone
    title: Line
    lines: Sequence[Line]
    chapter: str
    figures: Sequence[tuple[str, str]] = ()


def verdicts_of(view: View) -> list[Verdict]:
    verdicts = []
    for make in (_comparison, _diff, _budget, _checks, _run):
        with suppress(InspectorError):  # Its chapter says why.
            verdicts += make(view)
    return sorted(verdicts, key=lambda verdict: _GRAVITY[verdict.tone])


def tally(findings: Findings) -> str:
    counts = Counter(finding.severity.value for finding in findings)
    return ", ".join(counted(count, word) for word, count in counts.items())


def _linked(text: str, nodes: Iterable[Node | None]) -> Line:
    """The text, with each of these nodes in place of its label."""
    by_label = {printable(node.label): node for node in nodes if node}
    text = printable(without_python(text))
    parts = re.split(f"({'|'.join(map(re.escape, by_label))})", text) if by_label else [text]
    return [by_label.get(part, part) for part in parts if part]


def _comparison(view: View) -> list[Verdict]:
    if (comparison := view.comparison) is None:
        return []

    from inspector.analysis.comparing.result import SQNR_IN_A_LINE

    head, mismatch = comparison.sections()[0], comparison.first_mismatch
    texts = list(head.lines)
    tone: Tone = "error"
    if comparison.healthy:
        tone, title, texts = "good", "Healthy", [t.removeprefix("Healthy. ") for t in texts]
    elif comparison.output_problems:
        title = "The outputs are not the reference's"
    elif mismatch:
        title = f"Mismatch from {mismatch.label}"
    elif comparison.faults:
        title = f"Fault in {comparison.faults[0].label}: {comparison.faults[0].cause}"
        texts[0] = texts[0].removeprefix(f"{title}. ")
    elif comparison.degraded:
        title = "Far from the reference"
    else:
        tone, title = "warning", "No verdict"
    nodes = [row.node for row in (mismatch, comparison.worst, *comparison.faults) if row]
    figures = [(k, str(v)) for k, v in (head.fields or {}).items() if k != "class scores"]
    figures.sort(key=lambda figure: (figure[0] != "accuracy", figure[0] == "samples"))
    lines = [_linked(text, nodes) for text in (*texts, f"{head.title}. {SQNR_IN_A_LINE}")]
    return [Verdict(tone, _linked(title, nodes), lines, "comparison", figures)]


def _diff(view: View) -> list[Verdict]:
    if (diff := view.diff) is None:
        return []
    head = diff.sections()[0]
    title, *rest = head.lines
    lines: list[Line] = [[printable(" · ".join([head.title, *rest[:_MOST_LINES]]))]]
    listed: Line = []
    for change in diff.changes[:_MOST_LINES]:
        node = change.new or f"the old {printable(change.node.label)}"
        listed += [f"{change.kind.title()}: ", node, ". "]
    if more := len(diff.changes[_MOST_LINES:]) + len(rest[_MOST_LINES:]):
        listed.append(f"There {'is' if more == 1 else 'are'} {counted(more, 'more change')}.")
    lines += [listed] * bool(listed)
    return [Verdict("", [title.removesuffix(".")], lines, "diff")]


def _budget(view: View) -> list[Verdict]:
    if view.budget is None:
        return []
    memory = view.shown_memory
    tones: dict[bool | None, Tone] = {True: "good", False: "error", None: "warning"}
    peak = memory.peak_node
    lines: list[Line] = [["The most is live at ", peak, "."]] if peak and not memory.fits else []
    return [Verdict(tones[memory.fits], [memory.verdict.removesuffix(".")], lines, "memory")]


def _checks(view: View) -> list[Verdict]:
    """A pass is left to its tile, where it cannot be taken for the verdict on everything."""
    findings = findings_in(view)
    if not findings.rows:
        return []
    lines: list[Line] = []
    for finding in findings.rows[:_MOST_LINES]:
        place: Line = [finding.node, ": "] if finding.node else []
        lines.append([*place, *_linked(finding.message, finding.nodes)])
    if more := len(findings.rows[_MOST_LINES:]):
        lines[-1].append(f" There {'is' if more == 1 else 'are'} {counted(more, 'more finding')}.")
    checks = f"checks for {findings.target}" if findings.target else "checks"
    if findings.passed:
        return [Verdict("warning", [f"The {checks} give {tally(findings)}"], lines, "checks")]
    return [Verdict("error", [f"Fails the {checks}: {tally(findings)}"], lines, "checks")]


def _run(view: View) -> list[Verdict]:
    if view.trace is None:
        return []
    summary = TraceSummary(view.trace)
    title, lines = prediction_of(summary)
    verdicts = [Verdict("", [title], [[line] for line in lines], "run")]
    if fault := summary.answer.not_finite:
        where = _linked(fault.message, [fault.node])
        verdicts.append(
            Verdict("error", ["The run has values that are not finite"], [where], "run")
        )
    return verdicts
