"""The figures for each node, and how they are gathered."""

import math
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from inspector.analysis.comparing.measures import Error, RangeUse
from inspector.display.result import Record
from inspector.ir import Array, Node, Tensor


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


@dataclass(frozen=True, repr=False)
class Row:
    """One tensor of the candidate against its match. A figure that is not defined is None."""

    node: Node | None
    """None for an input of the model."""
    tensor: Tensor
    reference: Tensor
    includes: tuple[Node, ...]
    """Unmatched nodes just before this one. Their error counts as its own."""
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
    """Only where both sides store the tensor alike, so that they could be equal."""

    @property
    def label(self) -> str:
        return self.node.label if self.node else f"input {self.tensor.label!r}"

    @property
    def step(self) -> float:
        """The real distance between stored values; 0 if the tensor is not quantized."""
        quantization = self.tensor.quantization
        return 0.0 if quantization is None else float(quantization.scales.max())

    def to_record(self) -> Record:
        figures = [f.name for f in fields(self)][4:-1]
        return {
            "graph": self.tensor.graph,
            "node": self.node and self.node.index,
            "op": self.node and self.node.op,
            "tensor": self.tensor.index,
            "name": self.tensor.name,
            "reference_tensor": self.reference.index,
            "reference_name": self.reference.name,
            "includes": [node.index for node in self.includes],
        } | {name: getattr(self, name) for name in figures}

    def __repr__(self) -> str:
        own, total = decibels(self.own_sqnr_db), decibels(self.sqnr_db)
        return f"<{self.label}: own SQNR {own}, accumulated {total}>"


def decibels(value: float | None) -> str:
    if value is None:
        return "unknown"
    return "exact" if value == math.inf else f"{value:.1f} dB"


def stored_alike(ours: Tensor, theirs: Tensor) -> bool:
    left, right = ours.quantization, theirs.quantization
    if left is None or right is None:
        return left is right and ours.dtype == theirs.dtype
    return (
        ours.dtype == theirs.dtype
        and np.array_equal(left.scales, right.scales)
        and np.array_equal(left.zero_points, right.zero_points)
    )


class Tally:
    """A row in the making."""

    def __init__(self, tensor: Tensor, reference: Tensor, tolerance: float) -> None:
        self._tensor, self._reference, self._tolerance = tensor, reference, tolerance
        self.error, self.own = Error(), Error()
        self._range = RangeUse(tensor) if tensor.quantization else None
        self._could_be_equal = stored_alike(reference, tensor)
        self._mismatch: Mismatch | None = None

    def add(self, sample: int, expected: Array, stored: Array) -> None:
        self.error.add(expected, self._tensor.real(stored))
        if self._range:
            self._range.add(stored, expected)
        if self._could_be_equal and self.error.noise and self._mismatch is None:
            self._mismatch = self._find_mismatch(sample, expected, stored)

    def _find_mismatch(self, sample: int, expected: Array, stored: Array) -> Mismatch | None:
        if self._tensor.quantization is not None:
            expected = self._tensor.quantization.quantize(expected, stored.dtype)
        differs = expected != stored
        if "float" in self._tensor.type_name or stored.dtype.kind == "c":
            wide: Any = np.complex128 if stored.dtype.kind == "c" else np.float64
            expected, stored = expected.astype(wide), stored.astype(wide)
            allowed = self._tolerance * abs(expected[np.isfinite(expected)]).max(initial=0)
            differs = ~np.isclose(stored, expected, rtol=0, atol=allowed, equal_nan=True)
        if not differs.any():
            return None
        index = tuple(map(int, np.unravel_index(differs.argmax(), differs.shape)))
        values = expected[index].item(), stored[index].item()
        return Mismatch(sample, index, *values, int(differs.sum()), differs.size)

    def row(self, node: Node | None, includes: tuple[Node, ...]) -> Row:
        total, use = self.error, self._range
        own = self.own if node else total
        return Row(
            node,
            self._tensor,
            self._reference,
            includes,
            *(total.sqnr_db, total.max_error, total.cosine),
            *(own.sqnr_db, own.max_error, own.cosine),
            saturation=use.saturation if use else None,
            clipped=use.clipped if use else None,
            levels_used=use.levels if use else None,
            levels=use.available if use else None,
            mismatch=self._mismatch,
        )
