"""What an evaluation found."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from inspector.analysis.evaluating import tables
from inspector.analysis.evaluating.activations import DeadChannels, ValueRange
from inspector.analysis.evaluating.dataset import StoredSample
from inspector.analysis.evaluating.scoring import SampleRow
from inspector.analysis.run_setup import RunSetup
from inspector.arguments import checked
from inspector.data.thumbnails import Example, thumbnail
from inspector.display.csv_files import csv_bytes
from inspector.display.gallery import SIDE, Gallery, Picture, gallery_html
from inspector.display.plain import json_safe
from inspector.display.result import Record, Section, cell_text, section_html
from inspector.display.showable import Showable
from inspector.errors import InputError
from inspector.files import PathLike, as_path, atomic_output, is_input
from inspector.ir import Array, Model, Node, Tensor, read_only
from inspector.runtime.trace import Trace

_TOP = 5
_TAB = "Evaluation"
_ROWS_IN_TEXT = 20
_ROWS_IN_A_PAGE = 2000
_ROWS_IN_A_NOTEBOOK = 100


@dataclass(frozen=True, repr=False)
class Evaluation(Showable):
    setup: RunSetup
    rows: tuple[SampleRow, ...]
    """One for each sample, in the order that they were read."""
    scores: str | None
    """The name of the output that holds class scores."""
    classes: int
    auc: float | None
    """The area under the ROC curve, for MLPerf Tiny's anomaly detection."""
    folder: Path | None
    notes: tuple[str, ...]
    _labels_file: Path | None
    _worst: tuple[tuple[SampleRow, StoredSample], ...]
    _activations: tuple[dict[Tensor, ValueRange], dict[Node, DeadChannels]] | None

    @property
    def model(self) -> Model:
        return self.setup.model

    @cached_property
    def _is_judged(self) -> bool:
        return self.scores is not None and all(row.label is not None for row in self.rows)

    @property
    def accuracy(self) -> float | None:
        """None unless there are class scores, and every sample has a label."""
        return self.top_k_accuracy(1)

    @property
    def top5_accuracy(self) -> float | None:
        return self.top_k_accuracy(_TOP)

    @checked
    def top_k_accuracy(self, k: int) -> float | None:
        """The share of the samples whose true class is among the `k` likeliest.

        >>> model.evaluate(model.example_inputs, model.example_labels).top_k_accuracy(10)
        1.0
        """
        if k < 1:
            raise InputError(f"k is a number of classes from 1 up, not {k}.")
        hits = sum(row.rank is not None and row.rank <= k for row in self.rows)
        return hits / len(self.rows) if self._is_judged else None

    @cached_property
    def _pairs(self) -> Counter[tuple[int, int]]:
        pairs = ((row.label, row.predicted) for row in self.rows)
        return Counter((a, b) for a, b in pairs if a is not None and b is not None)

    @cached_property
    def confusion(self) -> Array | None:
        """Counts, as `[true class, predicted class]`."""
        if not self._is_judged:
            return None
        counts = np.zeros((self.classes, self.classes), np.int64)
        for pair, count in self._pairs.items():
            counts[pair] = count
        return read_only(counts)

    @property
    def metrics(self) -> dict[str, float]:
        """The mean of each number that `metric=` gave."""
        measured = list({row.sample: row.metrics for row in self.rows if row.metrics}.values())
        names = measured[0] if measured else ()
        return {name: sum(each[name] for each in measured) / len(measured) for name in names}

    @property
    def worst(self) -> tuple[SampleRow, ...]:
        """The dozen most confident mistakes or, with a metric, the samples that it rates worst."""
        return tuple(row for row, _ in self._worst)

    @property
    def ranges(self) -> dict[Tensor, ValueRange]:
        """Each tensor's least and greatest real value."""
        return self._gathered()[0]

    @property
    def dead_channels(self) -> dict[Node, DeadChannels]:
        """For each node that has weights, the channels of its layer that never changed."""
        return self._gathered()[1]

    def _gathered(self) -> tuple[dict[Tensor, ValueRange], dict[Node, DeadChannels]]:
        if self._activations is None:
            raise InputError("Ranges and dead channels need evaluate(..., activations=True).")
        return self._activations

    @property
    def overlays(self) -> dict[str, dict[Node, float]]:
        """The ranges and the dead channels, as `model.show(overlays=...)` takes them."""
        widths: dict[Node, float] = {}
        for tensor, (low, high) in self.ranges.items():
            if node := self.model.graphs[tensor.graph].producer(tensor):
                widths.setdefault(node, high - low)
        dead = {node: 100 * len(d.dead) / d.channels for node, d in self.dead_channels.items()}
        return {"range over the data": widths, "dead channels (%)": dead}

    @checked
    def trace(self, row: SampleRow | int = 0) -> Trace:
        """The run of one of the `worst` rows, given as itself or by its place among them.

        >>> model.evaluate(model.example_inputs[:2], [9, 9]).trace(0).outputs[0].shape
        (1, 10)
        """
        for at, (kept, fed) in enumerate(self._worst):
            if row == at or (isinstance(row, SampleRow) and row.sample == kept.sample):
                trace = self.setup.run(fed.inputs, fed.start)
                trace.notes = (f"Input: {self._caption(kept)}", *trace.notes)
                return trace
        raise InputError(
            f"Only the inputs of the {len(self._worst)} worst samples were kept. "
            "Give any other to `model.run`."
        )

    def _class_name(self, index: int | None) -> str | int | None:
        names = self.model.class_names
        return names[index] if index is not None and index < len(names) else index

    def _file_name(self, row: SampleRow) -> str | None:
        if row.file is None:
            return None
        return (row.file.relative_to(self.folder) if self.folder else row.file).as_posix()

    def _caption(self, row: SampleRow) -> str:
        parts = [f"frame {row.frame}"] * (row.frame is not None)
        parts += [f"{name} {value:.4g}" for name, value in (row.metrics or {}).items()]
        if row.correct is False:
            parts.append(
                f"{self._class_name(row.label)} taken for {self._class_name(row.predicted)}"
            )
        return f"{self._file_name(row) or f'Sample {row.sample}'}: {', '.join(parts)}"

    def _record(self, row: SampleRow) -> Record:
        record: Record = {"sample": row.sample, "file": self._file_name(row)}
        record |= ({} if row.frame is None else {"frame": row.frame}) | {"label": row.label}
        if self.scores is not None:
            record |= {"predicted": row.predicted, "correct": row.correct}
            record |= {"score": row.score, "rank": row.rank}
            if self.model.class_names:
                for key, index in (("label_name", row.label), ("predicted_name", row.predicted)):
                    record[key] = name if isinstance(name := self._class_name(index), str) else None
        metrics = (row.metrics or {}).items()
        return record | {f"metric_{key}" if key in record else key: value for key, value in metrics}

    def _shown(self, row: SampleRow) -> Record:
        """With the classes' names in place of their numbers."""
        record = self._record(row)
        for key in ("label", "predicted"):
            if (name := record.pop(f"{key}_name", None)) is not None:
                record[key] = name
        return record

    def to_records(self) -> list[Record]:
        return [self._record(row) for row in self.rows]

    @checked
    def to_csv(self, path: PathLike) -> Path:
        """Write the rows. A name that a spreadsheet would compute gets an apostrophe before it.

        >>> model.evaluate(model.example_inputs, model.example_labels).to_csv("rows.csv").name
        'rows.csv'
        """
        if self._labels_file and is_input(as_path(path), [self._labels_file]):
            raise InputError(f"{path} is one of the inputs. Choose another name.")
        with atomic_output(path, protect=self.model.origin.paths) as file:
            file.write(csv_bytes(self.to_records()))
        return as_path(path)

    def to_dict(self) -> Record:
        found: Record = {
            "model": self.model.name,
            "samples": len(self.rows),
            "scores": self.scores,
            "accuracy": self.accuracy,
            "top5_accuracy": self.top5_accuracy,
            "auc": self.auc,
            "metrics": self.metrics,
            "confusion": self.confusion,
            "worst": [*map(self._record, self.worst)],
            "rows": self.to_records(),
            "notes": self.notes,
        }
        if self._activations:
            found["ranges"] = tables.range_records(self.model, self.ranges)
            found["dead_channels"] = tables.dead_records(self.dead_channels)
        return json_safe(found)

    def sections(self) -> list[Section]:
        figures: Record = {"samples": len(self.rows)}
        if self.accuracy is not None:
            figures["accuracy"] = f"{self.accuracy:.2%}"
            figures |= {"top-5": f"{self.top5_accuracy:.2%}"} if self.classes > _TOP else {}
        figures |= self.metrics if self.auc is None else {"AUC": f"{self.auc:.4f}"}
        sections = [Section(f"Evaluation of {self.model.name}", fields=figures)]
        if self._is_judged:
            sections.append(tables.confusion(self._pairs, self._class_name))
        if self._worst:
            sections.append(Section("Worst samples", rows=[*map(self._shown, self.worst)]))
        elif not self._is_judged:
            sections.append(self._samples(_ROWS_IN_TEXT))
        if self._activations:
            sections += tables.activations(self.model, *self._activations)
        return sections + ([Section("Notes", self.notes)] if self.notes else [])

    def _samples(self, most: int) -> Section:
        lines = [f"These are the first {most:,}; a CSV file has all."] * (len(self.rows) > most)
        return Section("Samples", lines, rows=[*map(self._shown, self.rows[:most])])

    def _repr_html_(self) -> str:
        parts = [section_html(section, _ROWS_IN_A_NOTEBOOK) for section in self.sections()]
        return "".join([parts[0], gallery_html(self._pictures), *parts[1:]])

    @cached_property
    def _pictures(self) -> list[Picture]:
        return [
            Picture(url, self._caption(row))
            for row, fed in self._worst
            for tensor, value in list(self.setup.by_tensor(fed.inputs).items())[:1]
            if (url := thumbnail(value, tensor, SIDE, self.setup.bgr))
        ]

    def _on_graph(self) -> tuple[Any, dict[str, Any]]:
        sections = [section for section in self.sections() if section.title != "Samples"]
        sections[0] = Gallery(**vars(sections[0]), pictures=self._pictures)
        panels = {_TAB: sections, "Samples": [self._samples(_ROWS_IN_A_PAGE)]}
        settings: dict[str, Any] = {"panels": panels, "tab": _TAB}
        settings |= {"overlays": self.overlays} if self._activations else {}
        return self.model, settings | ({"trace": self.trace()} if self._worst else {})

    def report(self, path: PathLike, **settings: Any) -> Path:
        """These tables, the worst samples' pictures and the very worst's run, as `Model.report`.

        >>> model.evaluate(model.example_inputs[:2], [9, 9]).report("evaluation.html").name
        'evaluation.html'
        """
        summary = self.sections()[0]
        notes = [", ".join(f"{k}: {cell_text(v)}" for k, v in (summary.fields or {}).items())]
        notes += [f"The run shown is the worst. {self._caption(row)}." for row in self.worst[:1]]
        return super().report(path, **{"title": summary.title, "notes": notes} | settings)

    def show(self, **settings: Any) -> object:
        """The explorer on the worst sample's run. A click on another's picture opens its own.

        >>> model.evaluate(model.example_inputs[:2], [9, 9]).show().tab
        'Evaluation'
        """
        examples = [
            Example(
                self._caption(row),
                fed.inputs[0] if len(fed.inputs) == 1 else self.setup.by_tensor(fed.inputs),
            )
            for row, fed in self._worst
            if fed.start is None  # A run from the page starts afresh.
        ]
        return super().show(**{"examples": examples or None} | settings)
