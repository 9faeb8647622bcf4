"""The figures for each layer."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from inspector.analysis.comparing.encoding import step_of
from inspector.display.result import Record
from inspector.ir import Node, Tensor
from inspector.ir.graph import Scope

_FIGURES = (
    *("sqnr_db", "max_error", "cosine", "own_sqnr_db", "own_max_error", "own_cosine"),
    *("saturation", "clipped", "levels_used", "levels", "cost_db"),
)


class Cause(StrEnum):
    """What is wrong with a layer."""

    RANGE_TOO_NARROW = "range too narrow"
    RANGE_TOO_WIDE = "range too wide"
    COARSE_WEIGHTS = "coarse weights"
    BIAS_OVERFLOW = "bias overflow"
    MIXED_MAGNITUDES = "values of very different sizes share one scale"
    FLOAT16_OVERFLOW = "float16 overflow"
    DIFFERENT_WEIGHTS_OR_OP = "different weights or op"


@dataclass(frozen=True)
class Mismatch:
    """Where a tensor first differs. Integers are given as stored."""

    sample: int
    index: tuple[int, ...]
    expected: float
    found: float
    count: int
    """How many elements differ in that sample."""
    size: int


class HistogramPair(NamedTuple):
    """The shares of both models' values in equal bins from `low` to `high`.

    That is the representable range if the tensor is quantized, and else the reference's range.
    """

    low: float
    high: float
    reference: tuple[float, ...]
    candidate: tuple[float, ...]
    below: float
    """The share of the reference's values that lie under `low`, and so are in no bin."""
    above: float


@dataclass(frozen=True, repr=False)
class Row:
    """One layer of the candidate against its match. A figure that is not defined is None."""

    node: Node | None
    """None for an input of the model."""
    tensor: Tensor
    """The layer's result, quantized if a later node does only that."""
    reference: Tensor
    includes: tuple[Node, ...]
    """Unmatched nodes next to this one. Their error counts as its own."""
    sqnr_db: float | None
    max_error: float | None
    cosine: float | None
    own_sqnr_db: float | None
    own_max_error: float | None
    own_cosine: float | None
    saturation: float | None
    """The share of stored values at an end of their range, other than zero."""
    clipped: float | None
    """The share of the reference's values that are more than a step outside that range."""
    levels_used: int | None
    levels: int | None
    mismatch: Mismatch | None
    """Only where the two sides were expected to be equal."""
    reference_range: tuple[float, float] | None = None
    """The least and the greatest of the reference's values."""
    cost_db: float | None = None
    """The SQNR that the outputs lose by this layer. It is measured only for the likeliest ones."""
    cause: Cause | None = None
    """Only for a fault."""
    explanation: str = ""
    """The cause as a sentence, with its figures."""
    channels: tuple[int, ...] = ()
    """Those that the cause is about, if not all."""
    histograms: HistogramPair | None = None
    channel_sqnr_db: tuple[float, ...] = ()
    """The own SQNR of each channel."""
    scope: tuple[Scope, ...] = ()

    @property
    def label(self) -> str:
        return self.node.label if self.node else f"input {self.tensor.label!r}"

    @property
    def module(self) -> str:
        """The path of the module that the layer was written in, if either model tells."""
        return self.scope[-1].path if self.scope else ""

    @property
    def step(self) -> float:
        """The real distance between stored values; 0 if the tensor is not quantized."""
        return step_of(self.tensor)

    def to_record(self) -> Record:
        return (
            {
                "graph": self.tensor.graph,
                "node": self.node and self.node.index,
                "op": self.node and self.node.op,
                "tensor": self.tensor.index,
                "name": self.tensor.name,
                "reference_tensor": self.reference.index,
                "reference_name": self.reference.name,
                "module": self.module,
                "includes": [node.index for node in self.includes],
            }
            | {name: getattr(self, name) for name in _FIGURES}
            | {
                "cause": self.cause and self.cause.value,
                "explanation": self.explanation,
                "channels": list(self.channels),
            }
        )

    def __repr__(self) -> str:
        if self.cause:
            return f"<{self.label}: {self.cause}, costs {cost_text(self.cost_db)}>"
        own, total = decibels(self.own_sqnr_db), decibels(self.sqnr_db)
        return f"<{self.label}: own SQNR {own}, accumulated {total}>"


def decibels(value: float | None) -> str:
    if value is None:
        return "unknown"
    return "exact" if value == math.inf else f"{value:.1f} dB"


def cost_text(cost_db: float | None) -> str:
    return "all precision" if cost_db == math.inf else decibels(cost_db)


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.1%}"
