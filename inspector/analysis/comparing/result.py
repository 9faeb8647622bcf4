"""What a comparison found."""

import math
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

from inspector.analysis.comparing.feeding import ModelPair
from inspector.analysis.comparing.parting import Parting
from inspector.analysis.comparing.rows import Row, cost_text, decibels, percent
from inspector.analysis.comparing.totals import Flip
from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.keep_in_float import keep_in_float
from inspector.analysis.repairing.repair import Repair, repair
from inspector.analysis.repairing.what_if import WhatIf, what_if
from inspector.arguments import checked
from inspector.display.plain import json_safe
from inspector.display.result import Record, Section
from inspector.display.showable import Showable
from inspector.display.text import counted, shorten
from inspector.errors import InputError
from inspector.ir import Model, Node, Tensor
from inspector.ir.model import NodeRef
from inspector.ir.node_index import as_refs

SQNR_IN_A_LINE = (
    "SQNR is the signal's power over the error's, in dB: each 6 dB halves the error, "
    "and sound int8 models give 20 to 40."
)

_NAME_WIDTH = 36
_MOST_FAULTS_IN_WORDS = 3
_MOST_FLIPS_SHOWN = 20


class Unmatched(NamedTuple):
    side: str
    """`reference` or `candidate`."""
    tensor: Tensor
    node: Node | None


class ComparisonSetup(NamedTuple):
    """What was compared, so that it can be run again. A generator's place holds None."""

    pair: ModelPair
    inputs: Any
    labels: Any
    tolerance: float
    scores: str | int | None
    compare: Callable[..., "Comparison"]
    """`compare_models`, for trying another candidate."""

    def with_samples(self, inputs: Any, labels: Any, call: str) -> "ComparisonSetup":
        """With the samples that the user gave to `call`, if any."""
        if inputs is not None:
            return self._replace(inputs=inputs, labels=labels)
        if self.inputs is None:
            raise InputError(
                f"{call} reads the samples again, and these came from a generator. "
                "Pass them once more, as inputs= and labels=."
            )
        return self if labels is None else self._replace(labels=labels)


@dataclass(frozen=True, repr=False)
class Comparison(Showable):
    """The rows' nodes and tensors are those of `candidate`."""

    title: str
    reference: Model
    candidate: Model
    samples: int
    rows: tuple[Row, ...]
    """One for each matched result of a layer, in the order that they run."""
    inputs: tuple[Row, ...]
    outputs: tuple[Row, ...]
    """Each as the user gets it."""
    unmatched: tuple[Unmatched, ...]
    ranked: tuple[Row, ...]
    """The nodes' rows: the faults, then by cost, and then by own error."""
    faults: tuple[Row, ...]
    """The rows that have a cause and cost the outputs much, the costliest first."""
    output_problems: tuple[str, ...]
    """A sentence for each output that is missing, or is not the reference's."""
    could_be_equal: bool
    """Whether both sides store everything alike, so that any difference is a mismatch."""
    degraded: bool
    """Whether the outputs are far from the reference's, whatever the cause."""
    scores: str | None
    """The name of the output that holds class scores."""
    logits_sqnr_db: float | None
    top1_agreement: float | None
    reference_accuracy: float | None
    candidate_accuracy: float | None
    flipped: tuple[Flip, ...]
    """The first thousand samples whose likeliest class changed."""
    notes: tuple[str, ...]
    arithmetic: tuple[str, ...]
    """The candidate's, then the reference's."""
    parting: Parting | None = None
    """For a model and its export, the first module where they differ."""
    source: ComparisonSetup | None = None

    @property
    def healthy(self) -> bool:
        """Whether the outputs were compared, and nothing is wrong with them or with any layer."""
        wrong = self.faults or self.output_problems or self.degraded or self.first_mismatch
        return bool(self.outputs or (self.rows and self.could_be_equal)) and not wrong

    @property
    def worst(self) -> Row | None:
        """The node's row that costs the outputs most. None only if no node was matched."""
        return next(iter(self.ranked), None)

    @property
    def first_mismatch(self) -> Row | None:
        """Where the two sides were expected to be equal, the first row that differs."""
        rows = (*self.inputs, *self.rows, *self.outputs)
        return next((row for row in rows if row.mismatch), None)

    @property
    def verdict(self) -> list[str]:
        """In sentences, the most important first."""
        lines = [str(self.parting)] if self.parting else []
        lines += self.output_problems
        if (first := self.first_mismatch) and (found := first.mismatch):
            sample = f" of sample {found.sample}" if self.samples > 1 else ""
            lines.append(
                f"First mismatch: {first.label}, at {list(found.index)}{sample}: "
                f"expected {found.expected:.8g}, found {found.found:.8g}. "
                f"{found.count:,} of {found.size:,} values differ."
            )
        lines += map(_fault_text, self.faults[:_MOST_FAULTS_IN_WORDS])
        if more := len(self.faults[_MOST_FAULTS_IN_WORDS:]):
            lines.append(f"The table has the causes of {counted(more, 'smaller fault')}.")
        if lines:
            return lines
        if not self.rows:
            return ["No node was matched."]
        if self.could_be_equal:
            return [f"Healthy. No mismatch in {len(self.rows):,} tensors."]
        if not self.outputs:
            return ["No output was compared, so there is no verdict."]
        if self.degraded:
            most = f" The largest share is from {self.worst.label}." if self.worst else ""
            return [f"The outputs are far from the reference's, but no one node is at fault.{most}"]
        return ["Healthy. No node costs the outputs much more than its rounding must."]

    @checked
    def by_node(self, figure: str = "own_sqnr_db") -> dict[Node, float]:
        """One of the rows' figures, as an overlay takes it. A node gives its worst output's.

        >>> comparison = inspector.compare(float_model, model, model.example_inputs[:2])
        >>> comparison.by_node("cosine")[model.nodes[0]] > 0.99
        True
        """
        if self.rows and not isinstance(getattr(self.rows[0], figure, ""), int | float | None):
            raise InputError(f"{figure!r} is not one of a row's figures, such as 'own_sqnr_db'.")
        rows = reversed(dict.fromkeys((*self.ranked, *self.rows)))
        return {r.node: v for r in rows if r.node and (v := getattr(r, figure)) is not None}

    def what_if(
        self, nodes: Iterable[NodeRef | Row] | NodeRef | Row, inputs: Any = None, labels: Any = None
    ) -> WhatIf:
        """What the outputs gain if the quantizer leaves these nodes of the candidate in float.

        The samples are read again. If they came from a generator, pass new ones as `inputs`.

        >>> comparison = inspector.compare(float_model, model, model.example_inputs[:2])
        >>> comparison.what_if(0).extra_bytes > 0
        True
        """
        refs = [item.node if isinstance(item, Row) else item for item in as_refs(nodes)]
        chosen = [self.candidate.node(ref) for ref in refs if ref is not None]
        return what_if(self._harness("what_if", inputs, labels), chosen)

    @checked
    def keep_in_float(self, min_sqnr_db: float, inputs: Any = None, labels: Any = None) -> WhatIf:
        """Few nodes to leave in float for each output to reach an SQNR, and the recipe for that.

        >>> comparison = inspector.compare(float_model, model, model.example_inputs[:2])
        >>> comparison.keep_in_float(min_sqnr_db=60).reached
        True
        """
        return keep_in_float(self._harness("keep_in_float", inputs, labels), min_sqnr_db)

    @checked
    def repair(self, inputs: Any = None, labels: Any = None) -> Repair:
        """The candidate with ranges that suit the samples, and its weights and biases redone.

        >>> faulty = inspector.sample("digits_int8_faulty")
        >>> inspector.compare(float_model, faulty, faulty.example_inputs).repair().gain_db > 6
        True
        """
        return repair(self._harness("repair", inputs, labels), self._faults_of)

    def _harness(self, call: str, inputs: Any, labels: Any) -> RepairHarness:
        if self.source is None:
            raise InputError(f"{call} needs a comparison of two models on samples.")
        source = self.source.with_samples(inputs, labels, call)
        return RepairHarness(source.pair, source.inputs, source.labels, self.scores)

    def _faults_of(self, model: Model, samples: list[Any]) -> list[str]:
        """`samples` are stored values of the reference."""
        assert self.source is not None
        found = self
        if model is not self.candidate:
            pair = replace(
                self.source.pair, candidate=model, scaling=None, bgr=False, hop=None, progress=False
            )
            found = self.source.compare(pair, samples, None, self.source.tolerance, self.scores)
        return [] if found.healthy else found.verdict

    def _on_graph(self) -> tuple[Any, dict[str, Any]]:
        return self.candidate, {"comparison": self}

    def sections(self) -> list[Section]:
        figures: Record = {"samples": self.samples}
        if self.top1_agreement is not None:
            figures["class scores"] = self.scores
            figures["top-1 agreement"] = percent(self.top1_agreement)
        if self.candidate_accuracy is not None:
            before, after = percent(self.reference_accuracy), percent(self.candidate_accuracy)
            figures["accuracy"] = f"{before} → {after}"
        for at, row in enumerate(self.outputs):
            which = f" {at}" if len(self.outputs) > 1 else ""
            figures[f"output{which} SQNR"] = decibels(row.sqnr_db)
        if self.logits_sqnr_db is not None:
            figures["logits SQNR"] = decibels(self.logits_sqnr_db)
        table = [_table_row(row) for row in (*self.inputs, *self.rows)]
        sections = [
            Section(self.title, self.verdict, figures),
            Section("Nodes", [SQNR_IN_A_LINE], rows=table),
        ]
        if self.flipped:
            shown = self.flipped[:_MOST_FLIPS_SHOWN]
            lines = ["These are the first; `flipped` has more."] * (shown != self.flipped)
            sections.append(Section("Flipped samples", lines, rows=[*map(self._flip_row, shown)]))
        if self.unmatched:
            # Only the candidate's nodes go under `node`, which a panel turns into links.
            rows = [
                {
                    "node": item.node.index if item.node and item.side == "candidate" else None,
                    "only in": item.side,
                    "made by": item.node.label if item.node else "input",
                    "dims": item.tensor.dims,
                    "tensor": item.tensor.label,
                }
                for item in self.unmatched
            ]
            sections.append(Section("Unmatched", rows=rows))
        return sections + ([Section("Notes", self.notes)] if self.notes else [])

    def _flip_row(self, flip: Flip) -> Record:
        names = self.reference.class_names or self.candidate.class_names

        def named(index: int | None) -> str | None:
            return None if index is None else names[index] if index < len(names) else str(index)

        return {
            "sample": flip.sample,
            "file": flip.file and flip.file.name,
            "label": named(flip.label),
            "reference": named(flip.reference_class),
            "candidate": named(flip.candidate_class),
        }

    def to_records(self) -> list[Record]:
        return [row.to_record() for row in self.rows]

    def to_dict(self) -> Record:
        first = self.first_mismatch
        mismatch = first.to_record() | asdict(first.mismatch) if first and first.mismatch else None
        unmatched = [
            {"side": side, "tensor": tensor.index, "name": tensor.name, "node": node and node.index}
            for side, tensor, node in self.unmatched
        ]
        return json_safe(
            {
                "title": self.title,
                "reference": self.reference.name,
                "candidate": self.candidate.name,
                "samples": self.samples,
                "healthy": self.healthy,
                "verdict": self.verdict,
                "faults": [row.to_record() for row in self.faults],
                "output_problems": self.output_problems,
                "scores": self.scores,
                "logits_sqnr_db": self.logits_sqnr_db,
                "flipped": [
                    flip._asdict() | {"file": flip.file and str(flip.file)} for flip in self.flipped
                ],
                "top1_agreement": self.top1_agreement,
                "reference_accuracy": self.reference_accuracy,
                "candidate_accuracy": self.candidate_accuracy,
                "worst": self.worst and self.worst.to_record(),
                "first_mismatch": mismatch,
                "parting": self.parting and self.parting.module,
                "inputs": [row.to_record() for row in self.inputs],
                "outputs": [row.to_record() for row in self.outputs],
                "rows": self.to_records(),
                "unmatched": unmatched,
                "notes": self.notes,
            }
        )


def _fault_text(row: Row) -> str:
    text = (
        f"Fault in {row.label}: {row.cause}. {row.explanation} "
        f"It costs the outputs {cost_text(row.cost_db)}."
    )
    return text if row.node else f"{text} Check that the samples are scaled as the model expects."


def _table_row(row: Row) -> Record:
    def rounded(value: float | None, spec: str) -> float | None:
        return None if value is None else float(format(value, spec))

    def sqnr_cell(sqnr: float | None) -> float | str | None:
        return "exact" if sqnr == math.inf else rounded(sqnr, ".1f")

    return {
        "node": row.node and row.node.index,
        **({"graph": row.tensor.graph} if row.tensor.graph else {}),
        "op": row.node.op if row.node else "input",
        **({"module": row.module} if row.module else {}),
        "cost dB": rounded(row.cost_db, ".1f"),
        "cause": row.cause and row.cause.value,
        "own dB": sqnr_cell(row.own_sqnr_db),
        "own max error": rounded(row.own_max_error, ".3g"),
        "total dB": sqnr_cell(row.sqnr_db),
        "max error": rounded(row.max_error, ".3g"),
        "cosine": rounded(row.cosine, ".4f"),
        "saturated %": rounded(row.saturation and 100 * row.saturation, ".1f"),
        "levels": row.levels_used,
        "tensor": shorten(row.tensor.label, _NAME_WIDTH),
    }
