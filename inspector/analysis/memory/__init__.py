"""Three figures kept apart: the live peak, TFLite Micro's plan, and the weights."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from inspector.analysis.amounts import Amount, parse_bytes
from inspector.analysis.calls import graph_label
from inspector.analysis.memory.arena import Arena, Buffer, plan_arena
from inspector.analysis.memory.chart import lifetime_chart
from inspector.analysis.memory.lifetimes import live_bytes
from inspector.analysis.showable import Showable
from inspector.analysis.sizes import sizes_of, storage_key, stored_bytes
from inspector.dialects.tflite import micro_ops
from inspector.display.result import NO_MATHS, Record, Section, section_html
from inspector.display.text import bytes_text, counted, listed
from inspector.errors import NotFoundError
from inspector.ir import Model, Node, Tensor
from inspector.ir.model import TensorRef

_NOTEBOOK_ROWS = 200


@dataclass(frozen=True, repr=False)
class Memory(Showable):
    """All sizes are in bytes."""

    model: Model
    layout: Arena
    live: Mapping[Node, int]
    """The activations that exist while each node runs."""
    peaks: Mapping[int, int]
    """The live peak of each graph, by index."""
    budget: int | None = None

    @property
    def live_peak(self) -> int:
        """The most that the main graph's activations take at once."""
        return self.peaks[0]

    @property
    def live_peak_at_least(self) -> bool:
        sizes = sizes_of(self.model)
        return bool(sizes.unsettled) or any(sizes.nbytes(t) is None for t in self.layout.unsized)

    @property
    def peak_node(self) -> Node | None:
        return max(self.model.nodes, key=self.live.__getitem__, default=None)

    @property
    def planned(self) -> int:
        """The head of TFLite Micro's arena: activations and scratch space, as it places them."""
        return self.layout.head

    @cached_property
    def weights(self) -> int:
        """All constants as they are stored, with shared ones counted once."""
        constants = (t for graph in self.model.graphs for t in graph.tensors if t.is_constant)
        return sum({storage_key(tensor): stored_bytes(tensor) for tensor in constants}.values())

    @property
    def state(self) -> int:
        return self.layout.state

    @property
    def tail(self) -> int | None:
        """An estimate, from above, of the rest of the arena. It includes `state`."""
        return None if self.doubts else self.layout.tail

    @property
    def arena(self) -> int | None:
        """An estimate, from above, of the arena to give TFLite Micro's reference kernels."""
        return None if self.doubts else self.layout.total

    @property
    def at_least(self) -> bool:
        """Whether `planned` is only a lower bound. `notes` says why."""
        return bool(self.layout.head_gaps or sizes_of(self.model).unsettled)

    @property
    def rows(self) -> tuple[Buffer, ...]:
        """The planned tensors in the file's order, then the scratch buffers."""
        return self.layout.buffers

    def __getitem__(self, tensor: TensorRef) -> Buffer:
        found = self.model.tensor(tensor)
        if found not in self._by_tensor:
            raise NotFoundError(
                f"{found.label!r} is a weight, state or empty, so it is not planned."
            )
        return self._by_tensor[found]

    @cached_property
    def _by_tensor(self) -> dict[Tensor | None, Buffer]:
        return {buffer.tensor: buffer for buffer in self.rows}

    @cached_property
    def doubts(self) -> list[str]:
        """Why there is no estimate of the tail or the arena. With any, nothing is said to fit."""
        doubts = [*self.layout.head_gaps, *self.layout.tail_gaps]
        if unsettled := sizes_of(self.model).unsettled:
            doubts.append(f"The size of {counted(len(unsettled), 'input')} is not fixed.")
        if self.model.format == micro_ops.FORMAT and (refused := micro_ops.refusals(self.model)):
            doubts.append(f"TFLite Micro cannot run this model: it {listed(refused)}.")
        return doubts

    @property
    def fits(self) -> bool | None:
        """True or False where that is certain; None where it is not, or without a budget."""
        if self.budget is None:
            return None
        if self.planned + self.state > self.budget:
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
            needed = bytes_text(self.planned + self.state)
            return f"Does not fit in {budget}: the tensors alone take {needed}."
        if self.arena is not None:
            return f"May not fit in {budget}: the arena is estimated at {bytes_text(self.arena)}."
        least = bytes_text(self.planned + self.state)
        return f"Cannot tell if it fits in {budget}: it takes at least {least}."

    @property
    def notes(self) -> list[str]:
        notes = [*sizes_of(self.model).notes, *self.doubts]
        if self.model.format == micro_ops.FORMAT and len(sizes_of(self.model).entries) > 1:
            notes.append("TFLite Micro runs only the main graph, but sets room aside for them all.")
        return notes

    def chart(self, *, height: int = 360, most_bars: int = 1500) -> str:
        """The lifetime chart, as SVG. It takes its text colour from the page."""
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
            "planned (head)": "at least " * self.at_least + bytes_text(self.planned),
        }
        if self.state:
            fields["state"] = bytes_text(self.state)
        if self.tail is not None and self.arena is not None:
            fields["tail, estimated"] = f"{bytes_text(self.tail)}, with the reference kernels"
            fields["arena, estimated"] = bytes_text(self.arena)
        fields["weights (flash)"] = (
            f"{bytes_text(self.weights)}, in a file of {bytes_text(self.model.origin.size)}"
        )
        lines = [*filter(None, [self.verdict]), *self.notes]
        sections = [Section(f"Memory of {self.model.name}", lines, fields)]
        if len(entries := self._entries()) > 1:
            sections.append(Section("Entry points", rows=entries))
        return sections

    def sections(self) -> list[Section]:
        rows = sorted(self.to_records(), key=lambda row: row["first"])
        if len(self.model.graphs) == 1:
            rows = [row | {"graph": None} for row in rows]
        return [*self.totals(), Section("Buffers", rows=rows)]

    def _entries(self) -> list[Record]:
        return [
            {"graph": g.index, "name": graph_label(self.model, g), "live_peak": self.peaks[g.index]}
            for g in sizes_of(self.model).entries
        ]

    def to_records(self) -> list[Record]:
        return [
            {
                "graph": next(part.graph for part in (buffer.tensor, buffer.node) if part),
                "node": buffer.node and buffer.node.index,
                "op": buffer.node and buffer.node.op,
                "tensor": buffer.tensor and buffer.tensor.index,
                "bytes": buffer.size,
                "offset": buffer.offset,
                "first": buffer.first,
                "last": buffer.last,
                "name": buffer.label,
            }
            for buffer in self.rows
        ]

    def to_dict(self) -> Record:
        peak = self.peak_node
        return {
            "name": self.model.name,
            "live_peak": self.live_peak,
            "live_peak_at_least": self.live_peak_at_least,
            "peak_node": peak and peak.index,
            "planned": self.planned,
            "at_least": self.at_least,
            "weights": self.weights,
            "state": self.state,
            "tail_estimate": self.tail,
            "arena_estimate": self.arena,
            "budget": self.budget,
            "fits": self.fits,
            "notes": self.notes,
            "entries": self._entries(),
            "buffers": self.to_records(),
        }

    def _repr_html_(self) -> str:
        head, *tables = (section_html(section, _NOTEBOOK_ROWS) for section in self.sections())
        details = f"<details><summary>Lifetimes and offsets</summary>{''.join(tables)}</details>"
        return f'{head}<div class="{NO_MATHS}">{self.chart()}</div>{details}'


def memory_of(model: Model, budget: Amount | None = None) -> Memory:
    limit = None if budget is None else parse_bytes(budget)
    memory = model.derived("memory", lambda: Memory(model, plan_arena(model), *live_bytes(model)))
    return replace(memory, budget=limit)
