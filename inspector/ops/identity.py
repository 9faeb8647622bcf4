"""Ops that pass values on as they are, at least outside training."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.ops.moving import Rearrangement


@dataclass(frozen=True)
class Identity(Rearrangement):
    copies: int = 1
    """How many outputs each input has."""

    moved = slice(None)

    def forward(self, *values: Array) -> tuple[Array, ...]:
        return values * self.copies

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [operand.shape for operand in inputs] * self.copies

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        return (), ()


@dataclass(frozen=True, kw_only=True)
class Dropout(Identity):
    rate: float

    def mask(self, shape: Shape, random: np.random.Generator) -> Array:
        """What training multiplies by: 0 at the rate, and else what keeps the expected value."""
        kept = random.random(shape, np.float32) >= self.rate
        return kept * np.float32(1 / (1 - self.rate) if self.rate < 1 else 0)
