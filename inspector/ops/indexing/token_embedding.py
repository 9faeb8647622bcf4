"""The embedding layers of language models, as they are fused and packed."""

from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import widened
from inspector.kernels.quantize import unpack_bits
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op
from inspector.ops.base.shape_rules import padded_operands, shape_rule, with_dim
from inspector.ops.base.worked_sums import scale_and_shift, standardize
from inspector.ops.base.worksheet import Worksheet, added
from inspector.ops.elementwise.arithmetic import ADD, Binary
from inspector.ops.indexing.gather import Gather
from inspector.ops.normalization.layer_norm import LayerNormalization
from inspector.ops.recipes.composite import Composite, Steps

_TABLES = {2: "word", 3: "position", 4: "segment"}


class NormalizedEmbedding(Composite):
    """The layer normalization of the sum of each token's word, position and segment embeddings.

    Operands: ids, segment ids, the three tables, gain, shift, mask, position ids.
    Results: that, how many tokens of each sample the mask keeps, and the sum.
    """

    epsilon: float
    outputs: int = 1

    kind = "normalized embedding"

    def _rows(self, inputs: Any) -> dict[int, Array]:
        """By a table's slot, the row that each token takes."""
        ids, segments, *_, positions = padded_operands(inputs, 9)
        rows = {2: ids, 3: np.arange(ids.shape[1]) if positions is None else positions, 4: segments}
        return {at: np.broadcast_to(row, ids.shape) for at, row in rows.items() if row is not None}

    def _real(self, inputs: Any, slot: int, stored: Array) -> Array:
        return stored

    def compose(self, steps: Steps, *inputs: Any) -> tuple[Array, ...]:
        gain, shift, mask = padded_operands(inputs[5:], 3)
        gain, shift = self._real(inputs, 5, gain), self._real(inputs, 6, shift)
        total, *others = (
            self._real(inputs, slot, steps(Gather(), inputs[slot], rows))
            for slot, rows in self._rows(inputs).items()
        )
        for other in others:
            total = steps(Binary(ADD), total, other)
        result = steps(LayerNormalization((-1,), self.epsilon), total, gain, shift)
        kept = np.zeros(inputs[0].shape, bool) if mask is None else mask == 1
        return (result, kept.sum(1, np.int32), total)[: self.outputs]

    @shape_rule
    def shapes(self, ids: Shape, _: Any, words: Shape, *rest: Any) -> list[Shape]:
        return [(*ids, words[1]), ids[:1], (*ids, words[1])][: self.outputs]

    def explain(self, sheet: Worksheet) -> None:
        if sheet.output_slot == 1:
            return
        *token, feature = sheet.index
        rows = {slot: int(row[*token]) for slot, row in self._rows(sheet.inputs).items()}
        terms = [
            sheet.operand(f"{_TABLES[slot]} {row}", slot, (row, feature)).item()
            for slot, row in rows.items()
        ]
        x = sheet.step("sum", added(*terms), sum(terms))
        sheet.magnitude = sum(map(abs, terms))
        if sheet.output_slot == 0:
            line = np.sum([sheet.inputs[slot][row] for slot, row in rows.items()], 0, np.float64)
            mean = sheet.step("mean", f"of the token's {line.size:,} sums", line.mean())
            variance = sheet.step("variance", "of the same", line.var())
            places: Any = {"gain": (5, (feature,)), "shift": (6, (feature,))}
            scale_and_shift(sheet, standardize(sheet, x, mean, variance, self.epsilon), places)


class QuantizedEmbedding(NormalizedEmbedding):
    """Its tables, gain and shift are bytes. Their scales and then zero points follow the mask."""

    traits = Trait.ROUNDS

    def _rows(self, inputs: Any) -> dict[int, Array]:
        return super()._rows(inputs[:8])

    def _real(self, inputs: Any, slot: int, stored: Array) -> Array:
        return (stored.astype(np.float32) - inputs[slot + 11]) * inputs[slot + 6]

    def backward(self, step: BackwardContext) -> InputGradients:
        return {}

    def explain(self, sheet: Worksheet) -> None:
        """There are no steps."""


class BlockQuantizedGather(Op):
    """Gathers from a table that has a scale for each block, and dequantizes only what it takes.

    Operands: table, indices, scales, zero points. An index that is out of range gives zeros.
    """

    axis: int
    block_axis: int
    block: int
    """0 if the whole axis is one block."""
    bits: int | None = None
    """Given if the values are bytes, or packed into them along the last axis."""
    table_size: int | None = None

    kind = Kind.GATHER

    def _unpacked(self, stored: Array) -> Array:
        if self.bits is None:
            return stored.astype(np.float32)
        values = unpack_bits(stored, self.bits).astype(np.float32)
        return values.reshape(*stored.shape[:-1], stored.shape[-1] * 8 // self.bits)

    def forward(self, table: Array, indices: Array, scales: Array, zeros: Any = None) -> Array:
        axis, block_axis = (range(table.ndim)[each] for each in (self.axis, self.block_axis))
        count, listed = table.shape[axis], indices.ravel()
        valid = (listed >= -count) & (listed < count)
        listed = np.where(valid, listed, 0) % count
        values = self._unpacked(table.take(listed, axis))
        along = listed if axis == block_axis else np.arange(values.shape[block_axis])
        blocks = along // self.block if self.block else np.zeros_like(along)

        def spread(each: Array, convert: Any) -> Array:
            if axis != block_axis and each.shape[axis] > 1:
                each = each.take(listed, axis)
            return convert(each).take(blocks, block_axis)

        if zeros is not None:
            values -= spread(zeros, self._unpacked)
        elif self.bits:
            values -= 2 ** (self.bits - 1)
        values *= spread(scales, widened)
        values[(slice(None),) * axis + (~valid,)] = 0
        shape = with_dim(values.shape, axis, *indices.shape)
        return values.reshape(shape).astype(scales.dtype, copy=False)

    @shape_rule
    def shapes(self, table: Shape, indices: Shape, *_: Any) -> list[Shape]:
        unpacked = with_dim(table, -1, table[-1] * 8 // (self.bits or 8))
        return [with_dim(unpacked, self.axis, *indices)]

    def packed_values(self, slot: int) -> int | None:
        if slot or not (self.bits and self.table_size):
            return None
        return self.table_size * 8 // self.bits
