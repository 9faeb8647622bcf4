"""Ops that treat the elements of a matrix by the diagonal that they lie on."""

from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.ops.base.kinds import Trait
from inspector.ops.base.shapes import SameShape
from inspector.ops.shape.rearrangement import Rearrangement


class SetDiagonal(SameShape, Rearrangement):
    """Replaces the main diagonal of each matrix in the last two axes."""

    kind = "set diagonal"
    moved = slice(0, 2)

    def forward(self, matrices: Array, diagonals: Array) -> Array:
        result, along = matrices.copy(), np.arange(min(matrices.shape[-2:]))
        result[..., along, along] = diagonals.reshape(*matrices.shape[:-2], len(along))
        return result


class DiagonalMatrix(Rearrangement):
    """Off the diagonal is a stored 0, as in the runtime, whatever the zero point."""

    kind = "diagonal matrix"

    def forward(self, diagonals: Array) -> Array:
        shape = (*diagonals.shape, diagonals.shape[-1])
        reserve(shape, diagonals.dtype)
        zeros = np.broadcast_to(np.zeros((), diagonals.dtype), shape)
        return SetDiagonal().forward(zeros, diagonals)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(*inputs[0].shape, inputs[0].shape[-1])]


class Triangle(SameShape, Rearrangement):
    upper: bool

    kind = "triangle"

    def forward(self, matrices: Array, diagonal: Array | None = None) -> Array:
        if matrices.ndim < 2:
            raise ModelError(f"it takes matrices, not the shape {matrices.shape}")
        keep = np.triu if self.upper else np.tril
        return keep(matrices, 0 if diagonal is None else diagonal.item())


class IdentityMatrix(SameShape):
    diagonal: int
    dtype: np.dtype[Any] | None

    kind = "identity matrix"
    traits = Trait.READS_ONLY_SHAPES

    def forward(self, like: Array) -> Array:
        reserve(like.shape, self.dtype or like.dtype)
        return np.eye(like.shape[0], like.shape[1], self.diagonal, self.dtype or like.dtype)
