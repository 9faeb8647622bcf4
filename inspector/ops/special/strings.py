"""Joining and splitting strings. Each is an object of UTF-8 bytes."""

import numpy as np

from inspector.ir import Array
from inspector.ops.base.op import Op, Operand
from inspector.ops.base.shapes import Broadcasting


class JoinStrings(Broadcasting):
    kind = "join strings"

    def forward(self, a: Array, b: Array) -> Array:
        return np.asarray(np.add(a, b), object)


class SplitStrings(Op):
    """Gives the parts along a new axis, padded with empty strings, and how many each string has."""

    delimiter: bytes | None = None
    """None for any run of white space."""
    most_cuts: int = -1

    kind = "split strings"

    def shapes(self, *inputs: Operand | None) -> None:
        """The longest list of parts decides."""

    def forward(self, x: Array) -> tuple[Array, Array]:
        lists = [text.split(self.delimiter, self.most_cuts) for text in x.flat]
        counts = np.array([*map(len, lists)], np.int64)
        parts = np.full((x.size, counts.max(initial=0)), b"", object)
        for row, listed in zip(parts, lists, strict=True):
            row[: len(listed)] = listed
        return parts.reshape(*x.shape, parts.shape[1]), counts.reshape(x.shape)
