"""What a report opens with: the verdicts, and then a few figures."""

from collections.abc import Callable
from typing import Any, NamedTuple

from inspector.display.text import format_bytes, printable, shorten
from inspector.errors import InspectorError
from inspector.ir import Named, Tensor
from inspector.report.verdicts import tally, verdicts_of
from inspector.summary import ModelSummary
from inspector.summary.training import training_fields
from inspector.view.tabs import findings_in
from inspector.view.view import View

_MOST_ENDS = 3
_LONGEST_NAME = 200


class Tile(NamedTuple):
    value: str
    detail: str = ""
    tone: str = ""
    """`good`, `warning` or `error`."""


def highlights_of(view: View) -> dict[str, Any]:
    model = view.drawn
    makers = {
        "Compute": (_compute, "cost"),
        "Weights": (_weights, "cost"),
        "Memory": (_memory, "memory"),
        "Checks": (_checks, "checks"),
    }
    tiles = {(label, chapter): _tile(make, view) for label, (make, chapter) in makers.items()}
    verdicts = verdicts_of(view)
    if any(verdict.tone in ("error", "warning") for verdict in verdicts):
        # Beside bad news, nothing may look like an all-clear.
        verdicts = [v._replace(tone="") if v.tone == "good" else v for v in verdicts]
        tiles = {at: t._replace(tone="") if t.tone == "good" else t for at, t in tiles.items()}
    training = [f"{k} {v}" for k, v in training_fields(model).items() if v != "UNDEFINED"]
    facts = [
        ("Inputs", _ends(model.inputs)),
        ("Outputs", _ends(model.outputs)),
        ("Training", " · ".join(training) or "not defined in the file"),
    ]
    headline = ModelSummary(model).headline
    return {"headline": headline, "tiles": tiles, "facts": facts, "verdicts": verdicts}


def _tile(make: Callable[[View], Tile], view: View) -> Tile:
    try:
        return make(view)
    except InspectorError:
        return Tile("unknown", "its section says why")


def _short(count: int) -> str:
    for letter, size in (("T", 10**12), ("G", 10**9), ("M", 10**6)):
        if count >= size:
            return f"{count / size:.2f} {letter}"
    return f"{count:,}"


def _for_batch(batch: int | None) -> str:
    return f"for a batch of {batch:,}" if batch else ""


def _compute(view: View) -> Tile:
    cost = view.shown_cost
    if formula := cost.macs_formula:
        return Tile(f"{formula} MACs", "for one run")
    detail = _for_batch(cost.batch) or "for one run"
    detail = f"a lower bound, {detail}" if cost.at_least else detail
    return Tile(f"{'≥ ' * cost.at_least}{_short(cost.macs)} MACs", detail)


def _weights(view: View) -> Tile:
    cost = view.shown_cost
    return Tile(format_bytes(cost.weight_bytes), f"{_short(cost.parameters)} parameters")


def _memory(view: View) -> Tile:
    memory = view.shown_memory
    peak = f"{'≥ ' * memory.live_peak_at_least}{format_bytes(memory.live_peak)} live peak"
    details = [_for_batch(memory.batch)]
    if formula := memory.live_peak_formula:
        peak, details = "Grows with the input", [f"live peak in bytes: {formula}"]
    if memory.planned is not None:
        details.append(f"{'≥ ' * memory.at_least}{format_bytes(memory.planned)} planned")
    if memory.arena:
        details.append(f"arena about {format_bytes(memory.arena)}")
    detail = ", ".join(filter(None, details)) or "activations, without the weights"
    return Tile(peak, detail, "error" if memory.fits is False else "")


def _checks(view: View) -> Tile:
    findings = findings_in(view)
    detail = f"for {findings.target}" if findings.target else "in the file"
    tone = findings.rows[0].severity.value if findings.rows else "good"
    return Tile(tally(findings) or "No findings", detail, tone)


def _ends(tensors: Named[Tensor]) -> str:
    parts = [
        f"{shorten(printable(name or t.label), _LONGEST_NAME)}: "
        f"{t.layout.label(t.dims)} {t.type_name}"
        for name, t in list(tensors.items())[:_MOST_ENDS]
    ]
    rest = len(tensors) - len(parts)
    return " · ".join(parts + [f"{rest:,} more"] * (rest > 0)) or "none"
