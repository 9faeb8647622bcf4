"""The bundled models."""

from __future__ import annotations

import json
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from inspector.api.loading import load
from inspector.api.model import Model
from inspector.arguments import checked
from inspector.data.array_files import read_array_file
from inspector.errors import NotFoundError
from inspector.files import bundled_folder
from inspector.ir import Array, read_only

_FOLDER = bundled_folder("sample_data", "samples/data")

Examples = Array | tuple[tuple[Array, ...], ...]


class SampleModel(Model):
    """A bundled model, with inputs to try it on."""

    @property
    def example_inputs(self) -> Examples:
        """One example a row: `model.run(model.example_inputs[0])`.

        For a model with several inputs, each example is a tuple in input order.
        """
        return self._examples("inputs")

    @property
    def example_labels(self) -> Examples:
        """Each example's class, or a tuple of them in label order. Empty if there are none."""
        return self._examples("labels")

    @property
    def example_recording(self) -> Path | None:
        """For a model of sound, a `.wav` file to stream."""
        name = self._entry.get("recording")
        return _FOLDER / name if name else None

    @property
    def tokenizer_path(self) -> Path | None:
        """For a model of text, its file for the `tokenizers` library."""
        name = self._entry.get("tokenizer")
        return _FOLDER / name if name else None

    @property
    def _entry(self) -> dict[str, str]:
        return next(entry for entry in _index().values() if entry["file"] == self.name)

    def _examples(self, kind: str) -> Examples:
        """The examples' file has one array `inputs`, or `inputs_0`, `inputs_1` and so on."""
        if kind in self._arrays:
            return self._arrays[kind]
        columns = [array for name, array in self._arrays.items() if name.startswith(kind)]
        return tuple(zip(*columns, strict=True))

    @cached_property
    def _arrays(self) -> dict[str, Array]:
        arrays = dict(read_array_file(_FOLDER / self._entry["examples"]))
        return {name: read_only(array) for name, array in arrays.items()}


def samples() -> list[str]:
    """The names that `sample` takes.

    >>> "digits_int8" in inspector.samples()
    True
    """
    return list(_index())


@checked
def sample(name: str = "digits_int8") -> SampleModel:
    """A bundled model, with `.example_inputs` and `.example_labels`.

    >>> inspector.sample("digits_int8").inputs[0].shape
    (1, 28, 28, 1)
    """
    return load_sample(name)


def load_sample(name: str, **options: Any) -> SampleModel:
    """A model of text gets its own tokenizer, where the text extra is installed."""
    path, own = sample_path(name), _index()[name].get("tokenizer")
    if own and options.get("tokenizer") is None and find_spec("tokenizers"):
        options["tokenizer"] = _FOLDER / own
    return SampleModel.of(load(path, **options))


def sample_path(name: str) -> Path:
    entry = _index().get(name)
    if entry is None:
        raise NotFoundError(f"No sample is named {name!r}. There are: {', '.join(samples())}.")
    return _FOLDER / str(entry["file"])


def _index() -> dict[str, dict[str, Any]]:
    return json.loads((_FOLDER / "index.json").read_text(encoding="utf-8"))
