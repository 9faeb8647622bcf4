"""A model's memory: the verdict on a budget, and the figures as tables and a chart."""

from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import Any

from inspector.analysis.amounts import Amount, parse_bytes
from inspector.analysis.calls import graph_label
from inspector.analysis.formulas import CountFormula
from inspector.analysis.memory.advice import Advice, advice_for
from inspector.analysis.memory.arena import Buffer, plan_arena, unplanned
from inspector.analysis.memory.chart import lifetime_chart
from inspector.analysis.memory.figures import MemoryFigures
from inspector.analysis.memory.lifetimes import live_bytes
from inspector.analysis.sizes import Sizes, sizes_of
from inspector.arguments import checked
from inspector.display.result import NO_MATHS, Record, Section, Unabridged, section_html
from inspector.display.showable import Showable
from inspector.display.text import bytes_text, counted, listed
from inspector.ir import Model
from inspector.ir.model import once_per_model
from inspector.targets.micro.file import load_errors

_NOTEBOOK_ROWS = 200
_NAME_LENGTH = 40


class Memory(MemoryFigures, Showable):
    """All sizes are in bytes."""

    @property
    def _least(self) -> int:
        """What the tensors alone take."""
        return (self.live_peak if self.planned is None else self.planned) + self.state

    @property
    def fits(self) -> bool | None:
        """True or False where that is certain; None where it is not, or without a budget."""
        if self.budget is None:
            return None
        if self._least > self.budget:
            return False
        return True if self.arena is not None and self.arena <= self.budget else None

    @property
    def verdict(self) -> str:
        if self.budget is None:
            return ""
        budget = bytes_text(self.budget)
        if self.fits:
            spare = bytes_text(self.budget - self.layout.total)
            return f"Fits in {budget}, with about {spare} to spare."
        if self.fits is False:
            needed = "at least " * self.at_least + bytes_text(self._least)
            return f"Does not fit in {budget}: the tensors alone take {needed}."
        if self.arena is not None:
            return f"May not fit in {budget}: the arena is estimated at {bytes_text(self.arena)}."
        least = bytes_text(self._least)
        return f"Cannot tell if it fits in {budget}: it takes at least {least}."

    @property
    def excess(self) -> int | None:
        """How many bytes must go for the model to fit; without `arena`, at least this many.

        None without a budget, or where nothing is known to be over it.
        """
        if self.budget is None:
            return None
        if self.arena is not None:
            return max(self.arena - self.budget, 0)
        return self._least - self.budget if self.fits is False else None

    @cached_property
    def peak_buffers(self) -> list[Buffer]:
        """The buffers of the step at which the most bytes are live, the largest first."""
        used = [buffer for buffer in self.rows if buffer.first >= 0]
        changes = [0] * (len(self.layout.timeline.steps) + 1)
        for buffer in used:
            changes[buffer.first] += buffer.size
            changes[buffer.last + 1] -= buffer.size
        totals = list(accumulate(changes))
        step = totals.index(max(totals))
        return sorted((b for b in used if b.first <= step <= b.last), key=lambda b: -b.size)

    @cached_property
    def advice(self) -> list[Advice]:
        """Changes that shrink an arena which is over the budget, each tried on a copy."""
        if self.budget is None or self.arena is None or not self.excess:
            return []
        return advice_for(self.model, self.budget)

    @property
    def shortfall(self) -> list[str]:
        """What must go, what makes the peak and what would help, in whole sentences."""
        if not self.excess:
            return []
        certain = self._least - (self.budget or 0)
        if self.arena is None:
            lines = [f"At least {bytes_text(self.excess)} must go."]
        else:
            lines = [
                f"To be sure of fitting, {bytes_text(self.excess)} must go"
                + f"; the tensors alone are {bytes_text(certain)} over" * (certain > 0)
                + "."
            ]
        if peak := self.peak_buffers:
            parts = listed(f"{_called(buffer)} ({buffer.size:,} B)" for buffer in peak)
            node = self.layout.timeline.steps[max(buffer.first for buffer in peak)]
            lines.append(f"The peak{f', at {node.label},' if node else ''} is made by {parts}.")
            if (unused := (self.planned or 0) - sum(buffer.size for buffer in peak)) > 0:
                lines.append(f"The plan takes {bytes_text(unused)} more than that, for its gaps.")
        return [*lines, *map(str, self.advice)]

    @property
    def notes(self) -> list[str]:
        notes = [*self.sizes.notes, *self.doubts]
        if self.planned is not None and len(self.sizes.entries) > 1:
            notes.append("TFLite Micro runs only the main graph, but sets room aside for them all.")
        if unknown := [b for b in self.rows if b.tensor and self.sizes.shape(b.tensor) is None]:
            notes.append(f"Only a run can tell the size of {counted(len(unknown), 'tensor')}.")
        return notes

    @checked
    def chart(self, *, height: int = 360, most_bars: int = 1500) -> str:
        """The lifetime chart, as SVG. It takes its text colour from the page.

        >>> model.memory().chart(height=200).startswith("<svg")
        True
        """
        return lifetime_chart(self, height, most_bars)

    def _on_graph(self) -> tuple[Any, dict[str, Any]]:
        return self.model, {"budget": self.budget, "tab": "Memory"}

    def totals(self) -> list[Section]:
        """The sections before the table of buffers."""
        peak = self.peak_node
        fields = {
            "live peak": "at least " * self.live_peak_at_least
            + bytes_text(self.live_peak)
            + (f", at {peak.label}" if peak else ""),
        }
        if formula := self.live_peak_formula:
            fields = {"live peak": f"{formula} bytes", "live peak, as assumed": fields["live peak"]}
        if self.planned is not None:
            fields["planned (head)"] = "at least " * self.at_least + bytes_text(self.planned)
        if self.state:
            fields["state"] = bytes_text(self.state)
        if self.tail is not None and self.arena is not None:
            fields["tail, estimated"] = f"{bytes_text(self.tail)}, with the reference kernels"
            fields["arena, estimated"] = bytes_text(self.arena)
        fields["weights (flash)"] = (
            f"{bytes_text(self.weights)}, in a file of {bytes_text(self.model.origin.size)}"
        )
        lines = [*filter(None, [self.verdict]), *self.shortfall, *self.notes]
        sections = [Section(f"Memory of {self.model.name}", lines, fields)]
        if len(entries := self._entries()) > 1:
            sections.append(Section("Entry points", rows=_readable(entries)))
        return sections

    def sections(self) -> list[Section]:
        rows = self.to_records()
        for row, buffer in zip(rows, self.rows, strict=True):
            if row.pop("bytes_formula") and self.planned is None:
                row |= {"bytes": Unabridged(self.size_formula(buffer)), "at_least": False}
        rows.sort(key=lambda row: row["first"])
        if len(self.model.graphs) == 1:
            rows = [row | {"graph": None} for row in rows]
        return [*self.totals(), Section("Buffers", rows=_readable(rows))]

    def _entries(self) -> list[Record]:
        return [
            {
                "graph": graph.index,
                "name": graph_label(self.model, graph),
                "live_peak": self.liveness.peaks[graph.index],
                "at_least": graph.index in self.liveness.inexact,
            }
            for graph in self.sizes.entries
        ]

    def to_records(self) -> list[Record]:
        return [
            {
                "graph": next(part.graph for part in (buffer.tensor, buffer.node) if part),
                "node": buffer.node and buffer.node.index,
                "op": buffer.node and buffer.node.op,
                "tensor": buffer.tensor and buffer.tensor.index,
                "bytes": buffer.size,
                "at_least": buffer.at_least,
                "offset": buffer.offset,
                "first": buffer.first,
                "last": buffer.last,
                "name": buffer.label,
                "bytes_formula": _exact(self.size_formula(buffer)),
            }
            for buffer in self.rows
        ]

    def to_dict(self) -> Record:
        peak = self.peak_node
        return {
            "name": self.model.name,
            "live_peak": self.live_peak,
            "live_peak_at_least": self.live_peak_at_least,
            "live_peak_formula": _exact(self.live_peak_formula),
            "peak_node": peak and peak.index,
            "planned": self.planned,
            "at_least": self.at_least,
            "batch": self.batch,
            "weights": self.weights,
            "state": self.state,
            "tail_estimate": self.tail,
            "arena_estimate": self.arena,
            "budget": self.budget,
            "fits": self.fits,
            "excess": self.excess,
            "peak_tensors": [list(b.tensor.key) for b in self.peak_buffers if b.tensor],
            "advice": [advice.to_dict() for advice in self.advice],
            "notes": self.notes,
            "entries": self._entries(),
            "buffers": self.to_records(),
        }

    def _repr_html_(self) -> str:
        head, *tables = (section_html(section, _NOTEBOOK_ROWS) for section in self.sections())
        details = f"<details><summary>Lifetimes and offsets</summary>{''.join(tables)}</details>"
        return f'{head}<div class="{NO_MATHS}">{self.chart()}</div>{details}'


def _called(buffer: Buffer) -> str:
    """A converter's names run to hundreds of characters, and their ends tell the most."""
    if buffer.tensor is None:
        return f"scratch space at offset {buffer.offset}"
    name = buffer.tensor.name
    shown = name if len(name) <= _NAME_LENGTH else f"…{name[-_NAME_LENGTH:]}"
    return f"tensor {buffer.tensor.index}" + f" {shown!r}" * bool(name)


def _exact(formula: CountFormula | None) -> str | None:
    return formula.exact if formula and not formula.at_least else None


def _readable(rows: list[Record]) -> list[Record]:
    return [row | {"at_least": "yes" * row["at_least"]} for row in rows]


def memory_with(model: Model, sizes: Sizes) -> Memory:
    """Micro's plan goes by the file's shapes, whatever the `sizes` are."""
    layout = unplanned(model, sizes) if load_errors(model) else plan_arena(model)
    return Memory(model, layout, live_bytes(model, sizes), sizes)


def memory_of(model: Model, budget: Amount | None = None) -> Memory:
    limit = None if budget is None else parse_bytes(budget)
    return replace(_memory(model), budget=limit)


@once_per_model
def _memory(model: Model) -> Memory:
    return memory_with(model, sizes_of(model))
