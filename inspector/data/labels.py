"""Labels as people have them, and the top-1 figures."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from inspector.data.class_folders import lists_classes, why_not_classes
from inspector.data.label_tables import ByFile, from_pandas, names_of, read_labels
from inspector.data.samples import Sample
from inspector.errors import InputError
from inspector.files import input_path
from inspector.ir import Array

_EACH = "Give the true class of each sample, not a list of the classes."


def class_scores(real: Array) -> Array | None:
    """An output as (predictions, classes), or None if it does not look like a classifier's."""
    rows = real.reshape(len(real), -1) if real.ndim > 1 and real.size else real.reshape(1, -1)
    is_row = rows.shape[1] > 1 and rows.shape[1] in real.shape
    return rows if is_row and real.dtype.kind == "f" else None


class Labels:
    """Hands out each sample's true classes, in step with the samples."""

    def __init__(
        self,
        source: Any,
        class_names: Sequence[str],
        folder: Path | None,
        files: Sequence[Path] = (),
    ) -> None:
        self.notes: list[str] = []
        self._classes: dict[str, list[int]] = {}
        for at, name in enumerate(class_names):
            self._classes.setdefault(name.casefold(), []).append(at)
        self._folder, self._files = folder, files
        self._folders_are_classes: bool | None = None
        self._by_file: ByFile | None = None
        self._file_named: dict[str, Path] = {}
        self._in_order: Iterator[Any] | None = None
        self._placed: list[tuple[str, int, int]] = []
        """For labels by position in a folder: each one's file, the model's choice and the label."""
        self._used = 0
        if isinstance(source, str | os.PathLike):
            source = read_labels(input_path(source), self._classes, files)
        elif hasattr(source, "iloc"):
            source = from_pandas(source, self._classes, files)
        if folder and not class_names and lists_classes(source, files):
            source = ByFile((name, at) for at, name in enumerate(source))
            source.classes = len(source)
        if isinstance(source, Mapping):
            self._by_file = source if isinstance(source, ByFile) else ByFile(source.items())
        elif isinstance(source, set | frozenset):
            raise InputError(f"A set of labels has no order. {_EACH}")
        elif source is not None:
            is_one = not isinstance(source, Iterable) or getattr(source, "ndim", 1) == 0
            self._in_order = iter([source] if is_one else source)

    def take(self, sample: Sample, scores: Array | None) -> Array | None:
        """The class of each row of `scores`, or None if there are no labels."""
        given = self._by_file is not None or self._in_order is not None
        if scores is None:
            if given:
                raise InputError("Labels were given, but no matched output holds class scores.")
            return None
        count, classes = scores.shape
        if self._by_file is not None and (stated := self._by_file.classes) not in (None, classes):
            raise InputError(f"The labels are for {stated} classes, but the model has {classes}.")
        if self._in_order is not None:
            labels = [self.class_of(label, classes) for label in islice(self._in_order, count)]
            self._used += len(labels)
            if len(labels) < count:
                raise InputError(f"There are more samples than the {self._used:,} labels. {_EACH}")
            if self._folder and sample.file:
                name = sample.file.relative_to(self._folder).as_posix()
                self._placed += zip([name] * count, scores.argmax(axis=1), labels, strict=True)
        elif self._by_file is not None:
            labels = [self._for_file(self._by_file, sample.file, classes)] * count
        elif sample.label is not None and np.size(sample.label) % count == 0:
            labels = [self.class_of(x, classes) for x in np.reshape(sample.label, (count, -1))]
        elif sample.file and self._has_class_folders(classes):
            labels = [self.class_of(sample.file.parent.name, classes)] * count
        else:
            return None
        return np.array(labels)

    @property
    def windows(self) -> dict[str, tuple[int, int]] | None:
        return None if self._by_file is None else self._by_file.windows

    def target(self, sample: Sample) -> Any:
        """The sample's label as it was given, which need not be a class; or None."""
        label = sample.label
        if self._in_order is not None:
            if not (taken := list(islice(self._in_order, 1))):
                raise InputError(f"There are more samples than the {self._used:,} labels.")
            label = taken[0]
            if self._folder and sample.file:
                self._placed.append(
                    (sample.file.relative_to(self._folder).as_posix(), -1, self._used)
                )
            self._used += 1
        elif self._by_file is not None:
            label, *others = self._given_for(self._by_file, sample.file)
            if not all(np.array_equal(label, other) for other in others):
                raise InputError("It has more than one label.")
        if isinstance(label, str) and label.casefold() not in self._classes:
            with suppress(ValueError):
                return int(label) if label.isdecimal() else float(label)
        return label

    def finish(self) -> None:
        if self._in_order is not None and next(self._in_order, None) is not None:
            raise InputError(f"There are more labels than the {self._used:,} samples. {_EACH}")
        if self._placed:
            self._check_order()

    def _check_order(self) -> None:
        """Labels by position may follow the order of `sorted` and `ls`, with 10 before 2."""
        names, choices, labels = map(np.array, zip(*self._placed, strict=True))
        order = np.argsort(names, kind="stable")
        otherwise = labels[np.argsort(order)]
        if np.array_equal(labels, otherwise):
            return
        at = np.flatnonzero(order != np.arange(len(order)))[0]
        problem = (
            f"Labels by position are ambiguous here: {names[at]} comes before {names[order[at]]} "
            "when the files are sorted by number, and after it in alphabetical order."
        )
        cure = "Give the labels by file name."
        gains = (choices == otherwise).astype(int) - (choices == labels)
        # A sign test: more than two standard deviations is not chance.
        if gains.sum() > 2 * np.sqrt(np.count_nonzero(gains)):
            raise InputError(f"{problem} These seem to be in alphabetical order. {cure}")
        self.notes.append(f"{problem} They were taken by number. {cure}")

    def _has_class_folders(self, classes: int) -> bool:
        if self._folders_are_classes is None:
            parents = {file.parent for file in self._files} if self._folder else set()
            folders = [parent for parent in parents if parent != self._folder]
            cause = why_not_classes(folders, self._classes, classes)
            if self._folder in parents:
                cause = cause or "some samples lie outside them"
            self._folders_are_classes = bool(folders) and cause is None
            if cause and len(parents) > 1:
                self.notes.append(
                    f"The subfolders were not taken as classes, because {cause}. "
                    "For an accuracy, give a label for each folder or file, by its name, "
                    "as in a labels file with `name,class number` on each line."
                )
        return self._folders_are_classes

    @cached_property
    def _labels_folders(self) -> bool:
        names = self._by_file or ByFile(())
        has_folders = all(file.parent.name in names for file in self._files)
        return has_folders and not all(file.stem in names for file in self._files)

    def _given_for(self, labels: ByFile, file: Path | None) -> list[Any]:
        if file is None:
            raise InputError("The labels go by file name, but the samples are not files.")
        keys = [key for key in names_of(file) if key in labels]
        if self._labels_folders:  # Then "3" is the folder 3, and not the file 3.png.
            keys = [key for key in keys if key != file.stem] or [file.parent.name]
        if not keys:
            raise InputError(f"There is no label for {file.name}.")
        key = keys[0]
        other = self._file_named.setdefault(key, file)
        if other.parent != file.parent and key != file.parent.name:
            raise InputError(
                f"The label for {key!r} fits both {other} and {file}. Add the folder to its name."
            )
        # A shorter name may be that of a file in another folder, but a longer one cannot be.
        own = file.relative_to(self._folder).as_posix() if self._folder else file.name
        same = {key, *(each for each in keys if f"/{each}".endswith(f"/{own}"))}
        return [label for each in same for label in labels[each]]

    def _for_file(self, labels: ByFile, file: Path | None, classes: int) -> int:
        given = self._given_for(labels, file)
        assert file is not None
        try:
            found = {self.class_of(label, classes) for label in given}
        except InputError as error:
            raise InputError(f"{file.name}: {error}") from error
        if len(found) > 1:
            raise InputError(f"{file.name} has more than one label: {sorted(found)}.")
        return found.pop()

    def class_of(self, label: Any, classes: int) -> int:
        array = np.asarray(label)
        if array.size == classes and array.dtype.kind in "biuf":
            if np.count_nonzero(array == array.max()) != 1:
                raise InputError(f"The label {array.tolist()} does not pick out one class.")
            return int(array.argmax())
        if array.size == 1:
            value = array.item()
            text = (
                value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            ).strip()
            if isinstance(value, str | bytes) and (named := self._classes.get(text.casefold())):
                if len(named) > 1:
                    raise InputError(f"The classes {named} are all named {text!r}. Give a number.")
                return named[0]
            with suppress(ValueError):
                number = float(value if isinstance(value, bool) else text)
                if number.is_integer() and 0 <= number < classes:
                    return int(number)
        names = " or one of the model's class names" if self._classes else ""
        shown = array.item() if array.size == 1 else array
        raise InputError(f"The label {shown!r} is not a class from 0 to {classes - 1}{names}.")


class Top1Counts:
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
