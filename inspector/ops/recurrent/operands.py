"""Which of a node's operands make up a cell. This is all in which the formats' cells differ."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.recurrent.cells import Matrix, Nonlinearity, RnnCell
from inspector.kernels.recurrent.gru import GruCell
from inspector.kernels.recurrent.lstm import CANDIDATE, GateNorm, LstmCell, LstmGates
from inspector.kernels.recurrent.scan import RecurrentCell, WeightGradients
from inspector.ops.base.context import KernelContext, affine
from inspector.ops.recurrent.nonlinearities import CellActivation


class Piece(NamedTuple):
    """Weights with their outputs first: an operand, or one of the `gates` equal parts of it."""

    slot: int
    gate: int = 0
    gates: int = 1
    way: int | None = None
    """Given if the operand's first axis is for the direction."""
    transposed: bool = False

    def of(self, inputs: Any) -> Array:
        """A view, so it also finds the piece's place in the operand's gradient."""
        array = inputs[self.slot] if self.way is None else inputs[self.slot][self.way]
        array = array.T if self.transposed else array
        return array.reshape(self.gates, array.shape[0] // self.gates, *array.shape[1:])[self.gate]

    def shape(self, shapes: Sequence[Any]) -> Shape:
        rows, *rest = shapes[self.slot][self.way is not None :][:: -1 if self.transposed else 1]
        return rows // self.gates, *rest


Pieces = tuple[Piece, ...]
"""Together they hold all the gates, in the cell's order."""


class FloatWeights(Frozen):
    """Reads the weights of a node that computes in float."""

    inputs: Any
    context: KernelContext | None = None
    """Given if the weights may be int8, with their scales on the tensors."""
    asymmetric: bool = False

    def real(self, piece: Piece) -> Array:
        values, scale = self._steps(piece)
        return values if scale is None else values * scale

    def rows(self, pieces: Pieces) -> Array:
        return np.stack([self.real(piece) for piece in pieces])

    def vector(self, *terms: Pieces) -> Array | None:
        """The sum of those that are given."""
        given = [self.rows(pieces).reshape(-1) for pieces in terms if pieces]
        return sum(given[1:], given[0]) if given else None

    def matrix(self, pieces: Pieces) -> Matrix:
        parts, scales = zip(*map(self._steps, pieces), strict=True)
        if self.context is None or all(scale is None for scale in scales):
            return Matrix(np.concatenate(parts) if len(parts) > 1 else parts[0])
        tensors = [self.context.input(piece.slot) for piece in pieces]
        if None in scales or any(t.storage and t.storage.sparse for t in tensors):
            raise self.context.unsupported("hybrid weights that are sparse or partly float")
        # In float64 the sums of products of steps are exact.
        steps = np.concatenate(parts, dtype=np.float64)
        return Matrix(steps, np.repeat(scales, len(parts[0])), self.asymmetric)

    def _steps(self, piece: Piece) -> tuple[Array, np.float32 | None]:
        values = piece.of(self.inputs)
        if self.context is None or values.dtype in (np.float32, np.float64):
            return values, None
        if self.context.micro or values.dtype not in (np.int8, np.uint8):
            raise self.context.unsupported()
        # Old converters labelled the signed bytes of hybrid weights as uint8.
        return values.view(np.int8), np.float32(affine(self.context.input(piece.slot)).scale)


class CellOperands(Frozen, kw_only=True):
    """Those of a plain RNN, to which the gated cells add."""

    input: Pieces
    recurrent: Pieces
    bias: Pieces = ()
    recurrent_bias: Pieces = ()
    auxiliary: Pieces = ()
    state: tuple[int | None, ...]
    """The slot of each part of the first state; None for one that starts as zeros."""
    activation: Nonlinearity = CellActivation.TANH
    asymmetric: bool = False
    """Whether a hybrid cell gives the rows that it quantizes a zero point."""

    kind: ClassVar[str] = "RNN"
    gates: ClassVar[int] = 1

    @property
    def matrices(self) -> dict[str, Pieces]:
        """The weights that multiply a vector at each step."""
        return {"input weights": self.input + self.auxiliary, "recurrent weights": self.recurrent}

    def prepare(self, context: KernelContext) -> Callable[[Any], RecurrentCell]:
        """How to get the cell from the node's inputs. It is built again only for new weights."""
        build = self._builder(context)
        slots = {piece.slot for _, pieces in self._parts() for piece in pieces if piece}
        cell = cache_by_identity(lambda *weights: build(dict(zip(slots, weights, strict=True))))
        return lambda inputs: cell(*[inputs[slot] for slot in slots])

    def float_cell(self, inputs: Any) -> RecurrentCell:
        """The cell for inputs that are all real numbers."""
        return self._cell(FloatWeights(inputs))

    def add_gradients(self, by_slot: dict[int, Array], totals: WeightGradients) -> None:
        for name, pieces in self._parts():
            if pieces and name in totals:
                for piece, part in zip(pieces, np.split(totals[name], len(pieces)), strict=True):
                    if piece:
                        place = piece.of(by_slot)
                        place += part.reshape(place.shape)

    def _builder(self, context: KernelContext) -> Callable[[Any], RecurrentCell]:
        if not context.arithmetic.is_tflite:
            return self.float_cell
        tensors = [context.input(slot) for slot in (0, *self.state) if slot is not None]
        if any(tensor.dtype not in (np.float32, np.float64) for tensor in tensors):
            raise context.unsupported()
        return lambda inputs: self._cell(FloatWeights(inputs, context, self.asymmetric))

    def _parts(self) -> list[tuple[str, Sequence[Piece | None]]]:
        """What each part of the cell is stacked from. The two biases add up to one."""
        own = [(name, getattr(self, name)) for name in ("input", "recurrent", "auxiliary", "bias")]
        return [*own, ("bias", self.recurrent_bias)]

    def _cell(self, weights: FloatWeights) -> RecurrentCell:
        bias = weights.vector(self.bias, self.recurrent_bias)
        return RnnCell(**self._matrices(weights), bias=bias, activation=self.activation)

    def _matrices(self, weights: FloatWeights) -> dict[str, Any]:
        return {
            "input": weights.matrix(self.input),
            "recurrent": weights.matrix(self.recurrent),
            "auxiliary": weights.matrix(self.auxiliary) if self.auxiliary else None,
        }


class GruOperands(CellOperands, kw_only=True):
    gate_activation: Nonlinearity = CellActivation.SIGMOID
    resets_after: bool = True

    kind = "GRU"
    gates = 3

    def _parts(self) -> list[tuple[str, Sequence[Piece | None]]]:
        return [*super()._parts()[:-1], ("recurrent bias", self.recurrent_bias)]

    def _cell(self, weights: FloatWeights) -> RecurrentCell:
        return GruCell(
            **self._matrices(weights),
            bias=weights.vector(self.bias),
            recurrent_bias=weights.vector(self.recurrent_bias),
            activation=self.activation,
            gate_activation=self.gate_activation,
            resets_after=self.resets_after,
        )


class LstmOperands(CellOperands, kw_only=True):
    gate_activation: Nonlinearity = CellActivation.SIGMOID
    memory_activation: Nonlinearity | None = None
    """What the memory goes through on its way out, if not `activation`."""
    coupled: bool = False
    peepholes: Pieces = ()
    """One piece for each gate but the candidate."""
    norm: Pieces = ()
    projection: Pieces = ()
    projection_bias: Pieces = ()
    cell_clip: float = 0.0
    projection_clip: float = 0.0

    kind = "LSTM"
    gates = 4

    @property
    def matrices(self) -> dict[str, Pieces]:
        return super().matrices | {"projection weights": self.projection}

    def _parts(self) -> list[tuple[str, Sequence[Piece | None]]]:
        return [
            *super()._parts(),
            ("projection", self.projection),
            ("projection bias", self.projection_bias),
            ("peepholes", self.peepholes and (*self.peepholes[:-1], None, self.peepholes[-1])),
            ("gains", self.norm),
        ]

    def _cell(self, weights: FloatWeights) -> RecurrentCell:
        context, bias = weights.context, weights.vector(self.bias, self.recurrent_bias)
        if context and context.micro and self.activation is not CellActivation.TANH:
            raise context.unsupported("an LSTM without tanh in TFLite Micro")
        peepholes = None
        if self.peepholes:
            peepholes = np.insert(weights.rows(self.peepholes), CANDIDATE + 1, 0, axis=0)
        return LstmCell(
            **self._matrices(weights),
            # With layer normalization, the bias is added after it.
            bias=None if self.norm else bias,
            gates=LstmGates(
                self.activation,
                self.gate_activation,
                self.memory_activation or self.activation,
                self.cell_clip,
                peepholes,
                GateNorm(weights.rows(self.norm), weights.rows(self.bias)) if self.norm else None,
                self.coupled,
            ),
            projection=weights.matrix(self.projection) if self.projection else None,
            projection_bias=weights.vector(self.projection_bias),
            projection_clip=self.projection_clip,
        )
