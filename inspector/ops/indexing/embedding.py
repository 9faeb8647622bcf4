"""Ops that read rows of a table."""

from dataclasses import replace
from enum import Enum, auto
from typing import Any

import numpy as np

from inspector.errors import ModelError, RunError
from inspector.ir import Array, Shape
from inspector.kernels.indices import coordinates
from inspector.kernels.padding import filled
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import known, sizes
from inspector.ops.indexing.gather import Gather
from inspector.ops.shape.rearrangement import Rearrangement

_rows_of = Gather(axis=0).forward


class _RowLookup(Op):
    kind = Kind.GATHER

    def forward(self, ids: Array, table: Array) -> Array:
        return _rows_of(table, ids)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape + inputs[1].shape[1:]]


class EmbeddingLookup(_RowLookup, Rearrangement):
    moved = slice(1, 2)


class RowEmbedding(Op):
    """A lookup whose ids are floats, in the first row of each (channel, row, id) block."""

    kind = Kind.GATHER

    def ids(self, values: Array) -> Array:
        row = values[..., 0, :]
        if not np.isfinite(row).all():
            raise RunError("an id is not a finite number")
        return row.astype(np.int64)

    def forward(self, values: Array, table: Array) -> Array:
        return EmbeddingLookup().forward(self.ids(values), table)

    def backward(self, step: BackwardContext) -> InputGradients:
        return EmbeddingLookup().backward(replace(step, inputs=[self.ids(step.x), step.inputs[1]]))

    def shapes(self, *inputs: Any) -> list[Shape]:
        *outer, _, ids = inputs[0].shape
        return [(*outer, ids, inputs[1].shape[1])]


class DequantizingLookup(_RowLookup):
    """Rows of an integer table, as floats. Only the rows that are asked for are converted."""

    def prepare(self, context: KernelContext) -> Kernel:
        scales, dtype = _row_scales(context), context.output().dtype

        def kernel(ids: Array, table: Array) -> Array:
            rows = _rows_of(table, ids)
            # Old converters wrote symmetric int8 weights under the type uint8.
            steps = (rows.view(np.int8) if rows.dtype == np.uint8 else rows).astype(np.float32)
            blocks = steps.reshape(*ids.shape, scales.shape[1], table[0].size // scales.shape[1])
            blocks *= scales[ids][..., None]
            return steps.astype(dtype, copy=False)

        return kernel


def _row_scales(context: KernelContext) -> Array:
    """A row of scales for each row of the table: one scale for each block."""
    table = context.input(1)
    quantization, (rows, *row_shape) = table.quantization, table.shape
    if quantization is None or table.bits > 8 or context.output().dtype.kind != "f":
        raise context.unsupported()
    if not quantization.symmetric:
        raise context.unsupported("a table with a zero point")
    columns, blocks = int(np.prod(row_shape)), quantization.block_shape
    if (blocks[-1] if blocks else columns) * table.bits % 8:
        raise context.unsupported("packed rows or blocks that end within a byte")
    if quantization.per_tensor:
        return np.broadcast_to(quantization.scales[0], (rows, 1))
    if quantization.axis == 0:
        return quantization.scales.reshape(rows, 1)
    if blocks and len(blocks) == 2 and blocks[0] == 1 and columns % blocks[1] == 0:
        return quantization.scales.reshape(rows, columns // blocks[1])
    raise context.unsupported("a table whose scales do not follow its rows")


class Combiner(Enum):
    """What a weighted sum is divided by: nothing, the weights' sum, or their Euclidean norm."""

    SUM = auto()
    MEAN = auto()
    SQRTN = auto()


class SparseLookup(Op):
    """Looks up the ids of a sparse tensor, and combines the rows along its last axis."""

    combiner: Combiner

    kind = "sparse lookup"
    shape_inputs = (2,)

    def forward(
        self, ids: Array, places: Array, dense_shape: Array, weights: Array, table: Array
    ) -> Array:
        grid, row_shape = sizes(dense_shape)[:-1], table.shape[1:]
        if places.shape != (len(ids), len(grid) + 1) or weights.shape != ids.shape:
            raise ModelError("its ids, indices, shape and weights do not describe one tensor")
        result = filled(grid + row_shape, 0, table.dtype)
        bags = np.zeros(len(ids), np.intp)
        if grid:
            bags = np.ravel_multi_index(coordinates(places[:, :-1], grid), grid)
        sums = result.reshape(-1, *row_shape)
        weights = weights.reshape(-1, *[1] * len(row_shape))
        np.add.at(sums, bags, _rows_of(table, ids) * weights)
        if self.combiner is not Combiner.SUM and len(ids):
            starts = np.flatnonzero(np.diff(bags, prepend=-1))
            if len(starts) != len(np.unique(bags)):
                raise RunError("the indices of each row must be listed together")
            mean = self.combiner is Combiner.MEAN
            totals = np.add.reduceat(weights if mean else weights * weights, starts)
            sums[bags[starts]] /= totals if mean else np.sqrt(totals)
        return result

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        dense_shape = known(inputs[2])
        return None if dense_shape is None else [sizes(dense_shape)[:-1] + inputs[4].shape[1:]]


class SortedKeyLookup(Op):
    """The row of each key that is asked for, or zeros; and a 1 for each key that was found."""

    kind = "key lookup"

    def forward(self, wanted: Array, keys: Array, table: Array) -> tuple[Array, Array]:
        if len(keys) != len(table) or (keys[1:] <= keys[:-1]).any():
            raise ModelError("it needs one key for each row, in rising order")
        hits = np.isin(wanted, keys)
        missing = b"" if table.dtype == object else 0
        rows = filled(wanted.shape + table.shape[1:], missing, table.dtype)
        rows[hits] = table[np.searchsorted(keys, wanted[hits])]
        return rows, hits.astype(np.uint8)

    def quantized(self, context: KernelContext) -> Kernel:
        return self.forward

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape + inputs[2].shape[1:], inputs[0].shape]
