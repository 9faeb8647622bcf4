"""Weights: read from a `.bin` file, which holds them back to back, or drawn from a seed."""

import math
from functools import partial
from pathlib import PurePath

import numpy as np

from inspector.errors import ModelError
from inspector.formats.nntrainer.loader.layers import named_file
from inspector.formats.nntrainer.loader.syntax import IniSection
from inspector.formats.reading.source import Source
from inspector.ir import Array, Shape, Storage
from inspector.ir.model import WeightsNote

_FLOAT = np.dtype("<f4")
_COUNTERS = 8
"""Training appends the epoch and the iteration, after any of Adam's state."""


class WeightFile:
    """Hands out the file's bytes in order. Seeded weights get the places that a file would use."""

    def __init__(self, root: Source, model: IniSection, given: Source | None) -> None:
        self._model_name = root.name
        self._save_path = model.values.get("save_path")
        self.source = given
        if given is None and self._save_path and _is_saved(root, self._save_path):
            self.source = named_file(root, model, "save_path")
        self.name = self.source.name if self.source else f"{PurePath(root.name).stem}.bin"
        self.used = 0

    def take(self, shape: Shape, initializer: str) -> Storage:
        offset, size = self.used, math.prod(shape) * _FLOAT.itemsize
        self.used += size
        if self.source is None:
            read = partial(_seeded, shape, initializer, offset)
        else:
            read = partial(_stored, self.source, shape, offset, size)
        return Storage(read, size, (self.name, offset))

    def check(self, complete: bool) -> list[str]:
        """Refuses a short file, and gives the notes. `complete`: every weight has been taken."""
        source = self.source
        if source is None:
            why = f"{self._save_path} was not found" if self._save_path else "there is no save_path"
            untrained = WeightsNote(
                f"The weights are seeded initial values, not trained ones: {why}. "
                "Pass weights= to use a .bin file."
            )
            return [untrained] if self.used else []
        needs = f"{self._model_name} needs {'' if complete else 'at least '}{self.used:,}"
        if source.size < self.used:
            raise ModelError(f"{source.name} is too short: it has {source.size:,} bytes; {needs}.")
        tail = source.size - self.used
        if (
            complete
            and tail not in (0, _COUNTERS)
            and source.read(self.used, min(tail, 4)) != b"adam"
        ):
            return [f"{source.name} has {source.size:,} bytes; {needs}. Is it another model's?"]
        return []


def _is_saved(root: Source, save_path: str) -> bool:
    try:
        return root.path is not None and (root.path.parent / save_path).is_file()
    except OSError:
        return False  # Too long a name, or a folder that cannot be searched.


def _stored(source: Source, shape: Shape, offset: int, size: int) -> Array:
    return np.frombuffer(source.read(offset, size), _FLOAT).reshape(shape)


def _seeded(shape: Shape, initializer: str, seed: int) -> Array:
    """The distribution is nntrainer's; the numbers are not, since it draws them afresh."""
    if initializer in ("zeros", "ones", "none"):
        return np.full(shape, initializer == "ones", np.float32)
    outputs, inputs, height, width = (1, 1, 1, *shape)[-4:]
    fan_in, fan_out = inputs * height * width, outputs * height * width
    if outputs == inputs == 1:
        fan_in, fan_out = height, width
    family, distribution = initializer.split("_")
    variance = {"lecun": 1 / fan_in, "xavier": 2 / (fan_in + fan_out), "he": 2 / fan_in}[family]
    random = np.random.default_rng(seed)
    if distribution == "normal":
        return random.standard_normal(shape, np.float32) * math.sqrt(variance)
    # nntrainer's lecun_uniform leaves out the factor that would give it that variance.
    bound = math.sqrt(variance * (1 if family == "lecun" else 3))
    return (random.random(shape, np.float32) * 2 - 1) * bound
