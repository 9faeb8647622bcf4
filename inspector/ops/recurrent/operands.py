"""Float and hybrid cells whose weights come as one operand for each gate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from inspector.ir import Array
from inspector.ops.base.backward import InputGradients
from inspector.ops.base.context import KernelContext, affine
from inspector.ops.base.frozen import Frozen
from inspector.ops.recurrent.cells import (
    CANDIDATE,
    CellActivation,
    LayerNorm,
    LstmCell,
    LstmGates,
    Matrix,
    RnnCell,
)
from inspector.ops.recurrent.sequence import Cell, Totals

Slots = tuple[int, ...]


class FloatWeights(Frozen):
    """Reads the weights of a node that computes in float."""

    context: KernelContext
    inputs: Sequence[Any]
    asymmetric: bool = False

    def real(self, slot: int) -> Array:
        values, scale = self._steps(slot)
        return values if scale is None else values * scale

    def rows(self, slots: Slots) -> Array:
        return np.stack([self.real(slot) for slot in slots])

    def matrix(self, slots: Slots) -> Matrix:
        parts, scales = zip(*map(self._steps, slots), strict=True)
        if all(scale is None for scale in scales):
            return Matrix(np.concatenate(parts))
        tensors = [self.context.input(slot) for slot in slots]
        if None in scales or any(t.storage and t.storage.sparse for t in tensors):
            raise self.context.unsupported("hybrid weights that are sparse or partly float")
        # In float64 the sums of products of steps are exact.
        steps = np.concatenate(parts, dtype=np.float64)
        return Matrix(steps, np.repeat(scales, len(parts[0])), self.asymmetric)

    def _steps(self, slot: int) -> tuple[Array, np.float32 | None]:
        values = self.inputs[slot]
        if values.dtype in (np.float32, np.float64):
            return values, None
        if self.context.micro or values.dtype not in (np.int8, np.uint8):
            raise self.context.unsupported()
        # Old converters labelled the signed bytes of hybrid weights as uint8.
        return values.view(np.int8), np.float32(affine(self.context.input(slot)).scale)


class RnnOperands(Frozen, kw_only=True):
    """Each tuple has one slot for each gate."""

    input: Slots
    recurrent: Slots
    bias: Slots
    state: Slots
    auxiliary: Slots = ()
    activation: CellActivation = CellActivation.TANH
    asymmetric: bool = False
    """Whether a hybrid cell gives the rows that it quantizes a zero point."""

    @property
    def output_weights(self) -> int:
        return self.input[0]

    @property
    def matrices(self) -> dict[str, Slots]:
        return {"input weights": self.input + self.auxiliary, "recurrent weights": self.recurrent}

    def prepare(self, context: KernelContext) -> Callable[[Sequence[Any]], Cell]:
        if any(
            context.input(slot).dtype not in (np.float32, np.float64) for slot in (0, *self.state)
        ):
            raise context.unsupported()
        return partial(self.float_cell, context)

    def float_cell(self, context: KernelContext, inputs: Sequence[Any]) -> Cell:
        return self._cell(FloatWeights(context, inputs, self.asymmetric))

    def input_gradients(self, totals: Totals) -> InputGradients:
        return {
            slot: gradient
            for part, slots in self._parts().items()
            if slots
            for slot, gradient in zip(slots, np.split(totals[part], len(slots)), strict=True)
            if slot is not None
        }

    def _parts(self) -> dict[str, Sequence[int | None]]:
        """The slots that each part of the cell is stacked from."""
        return {part: getattr(self, part) for part in ("input", "recurrent", "bias", "auxiliary")}

    def _cell(self, weights: FloatWeights) -> Cell:
        return RnnCell(
            **self._common(weights), bias=weights.real(*self.bias), activation=self.activation
        )

    def _common(self, weights: FloatWeights) -> dict[str, Any]:
        return {
            "input": weights.matrix(self.input),
            "recurrent": weights.matrix(self.recurrent),
            "auxiliary": weights.matrix(self.auxiliary) if self.auxiliary else None,
        }


class LstmOperands(RnnOperands, kw_only=True):
    peepholes: Slots = ()
    """The candidate has none."""
    norm: Slots = ()
    projection: Slots = ()
    projection_bias: Slots = ()
    cell_clip: float = 0.0
    projection_clip: float = 0.0

    @property
    def output_weights(self) -> int:
        return (self.projection or self.input)[0]

    @property
    def matrices(self) -> dict[str, Slots]:
        return super().matrices | {"projection weights": self.projection}

    def _parts(self) -> dict[str, Sequence[int | None]]:
        parts = super()._parts() | {"projection": self.projection, "gains": self.norm}
        parts["projection bias"] = self.projection_bias
        if self.peepholes:
            parts["peepholes"] = *self.peepholes[:-1], None, self.peepholes[-1]
        return parts | ({"bias": (), "shifts": self.bias} if self.norm else {})

    def _cell(self, weights: FloatWeights) -> Cell:
        if weights.context.micro and self.activation is not CellActivation.TANH:
            raise weights.context.unsupported("an LSTM without tanh in TFLite Micro")
        bias = weights.rows(self.bias)
        return LstmCell(
            **self._common(weights),
            # With layer normalization, the bias is added after it.
            bias=None if self.norm else bias.reshape(-1),
            gates=LstmGates(
                self.activation,
                clip=self.cell_clip,
                peepholes=_by_gate(weights.rows(self.peepholes)) if self.peepholes else None,
                norm=LayerNorm(weights.rows(self.norm), bias) if self.norm else None,
            ),
            projection=weights.matrix(self.projection) if self.projection else None,
            projection_bias=weights.real(*self.projection_bias) if self.projection_bias else None,
            projection_clip=self.projection_clip,
        )


def _by_gate(peepholes: Array) -> Array:
    """The same rows, with one of zeros in the candidate's place."""
    return np.insert(peepholes, CANDIDATE + 1, 0, axis=0)
