"""Labels as people have them, and the top-1 figures."""

import csv
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from inspector.analysis.comparing.samples import Sample
from inspector.errors import InputError
from inspector.files import input_path
from inspector.ir import Array
from inspector.runtime.array_files import is_array_file, read_array_file

_LABEL_HEADINGS = ("label", "labels", "class", "target", "category")
_FILE_HEADING = re.compile("file|image|img|path")
_MOST_TITLE_ROWS = 10
_EACH = "Give the true class of each sample, not a list of the classes."


def class_scores(real: Array) -> Array | None:
    """An output as (predictions, classes), or None if it does not look like a classifier's."""
    rows = real.reshape(len(real), -1) if real.ndim > 1 and real.size else real.reshape(1, -1)
    is_row = rows.shape[1] > 1 and rows.shape[1] in real.shape
    return rows if is_row and real.dtype.kind == "f" else None


class Labels:
    """Hands out each sample's true classes, in step with the samples."""

    def __init__(self, source: Any, class_names: Sequence[str], folder: Path | None) -> None:
        self._classes = {name.casefold(): at for at, name in enumerate(class_names)}
        self._folder = folder
        self._by_file: Mapping[str, Any] | None = None
        self._in_order: Iterator[Any] | None = None
        self._used = 0
        if isinstance(source, str | os.PathLike):
            source = self._read(input_path(source))
        if isinstance(source, Mapping):
            self._by_file = {str(key).replace("\\", "/"): label for key, label in source.items()}
        elif source is not None:
            self._in_order = iter(source if isinstance(source, Iterable) else [source])

    def take(self, sample: Sample, scores: Array | None) -> Array | None:
        """The class of each row of `scores`, or None if there are no labels."""
        given = self._by_file is not None or self._in_order is not None
        if scores is None:
            if given:
                raise InputError("Labels were given, but no matched output holds class scores.")
            return None
        count, classes = scores.shape
        if self._in_order is not None:
            labels = list(islice(self._in_order, count))
            self._used += len(labels)
            if len(labels) < count:
                raise InputError(f"There are more samples than the {self._used:,} labels. {_EACH}")
        elif self._by_file is not None:
            labels = [self._for_file(self._by_file, sample.file)] * count
        elif sample.label is not None and np.size(sample.label) % count == 0:
            labels = list(np.reshape(sample.label, (count, -1)))
        else:
            # Folders that are named after classes are labels; other folders are only folders.
            with suppress(InputError):
                if sample.file and self._folder and sample.file.parent != self._folder:
                    return np.full(count, self._class_of(sample.file.parent.name, classes))
            return None
        return np.array([self._class_of(label, classes) for label in labels])

    def finish(self) -> None:
        if self._in_order is not None and next(self._in_order, None) is not None:
            raise InputError(f"There are more labels than the {self._used:,} samples. {_EACH}")

    def _for_file(self, labels: Mapping[str, Any], file: Path | None) -> Any:
        if file is None:
            raise InputError("The labels go by file name, but the samples are not files.")
        tails = ["/".join(file.parts[at:]) for at in range(len(file.parts))]
        for key in (file.as_posix(), *tails, file.stem, file.parent.name):
            if key in labels:
                return labels[key]
        raise InputError(f"There is no label for {file.name}.")

    def _class_of(self, label: Any, classes: int) -> int:
        array = np.asarray(label)
        if array.size == classes and array.dtype.kind in "biuf":
            return int(array.argmax())
        if array.size == 1:
            value = array.item()
            text = (
                value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            ).strip()
            if isinstance(value, str | bytes) and text.casefold() in self._classes:
                return self._classes[text.casefold()]
            with suppress(ValueError):
                number = float(value if isinstance(value, bool) else text)
                if number.is_integer() and 0 <= number < classes:
                    return int(number)
        names = " or one of the model's class names" if self._classes else ""
        shown = array.item() if array.size == 1 else array
        raise InputError(f"The label {shown!r} is not a class from 0 to {classes - 1}{names}.")

    def _read(self, path: Path) -> Any:
        if is_array_file(path):
            content = read_array_file(path)
            if not isinstance(content, dict):
                return np.atleast_1d(content)
            if len(content) != 1 and "labels" not in content:
                raise InputError(f"{path.name} holds {list(content)}, and none is 'labels'.")
            return np.atleast_1d(content.get("labels", next(iter(content.values()))))
        try:
            lines = [line.strip() for line in path.read_text("utf-8-sig").splitlines()]
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or "it is not UTF-8 text"
            raise InputError(f"Cannot read {path}: {cause}.") from error
        return self._from_table([row for line in lines if (row := self._cells(line))], path.name)

    def _from_table(self, rows: list[list[str]], name: str) -> list[str] | dict[str, str]:
        """The headings pick the columns. Without any, a row is a label or a file and its label."""
        headings = [word for word in _LABEL_HEADINGS if word not in self._classes]
        for at, row in enumerate(rows[:_MOST_TITLE_ROWS]):
            header = [cell.casefold() for cell in row]
            if found := [header.index(word) for word in headings if word in header]:
                others = [column for column in range(len(header)) if column != found[0]]
                named = [column for column in others if _FILE_HEADING.search(header[column])]
                columns = [*(named or others)[:1], found[0]]
                rows = [[(row + [""] * len(header))[c] for c in columns] for row in rows[at + 1 :]]
                break
        if any(len(row) > 2 for row in rows):
            raise InputError(f"{name} has more than two columns. Head them 'file' and 'label'.")
        if all(len(row) == 1 for row in rows):
            return [row[0] for row in rows]
        return {row[0]: row[-1] for row in rows}

    def _cells(self, line: str) -> list[str]:
        if line.casefold() in self._classes:
            return [line]
        separator = next((mark for mark in "\t,;" if mark in line), None)
        if separator is None:
            return line.rsplit(None, 1)
        cells = next(csv.reader([line.rstrip(f"{separator} ")], delimiter=separator))
        return [cell.strip() for cell in cells]


class Votes:
    """How often a model's first choice is the reference's, and how often it is right."""

    def __init__(self) -> None:
        self._count = self._agreed = self._labelled = self._right = 0

    def add(self, scores: Array, expected: Array, truth: Array | None) -> None:
        choice = scores.reshape(expected.shape).argmax(axis=1)
        self._count += len(choice)
        self._agreed += int((choice == expected.argmax(axis=1)).sum())
        if truth is not None:
            self._labelled += len(choice)
            self._right += int((choice == truth).sum())

    @property
    def agreement(self) -> float | None:
        return self._agreed / self._count if self._count else None

    @property
    def accuracy(self) -> float | None:
        """None unless every sample had a label."""
        return self._right / self._count if self._labelled == self._count > 0 else None
