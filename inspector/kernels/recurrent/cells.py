"""What the float cells share, and the plain one. With int8 matrices they are the hybrid cells."""

from typing import NamedTuple, Protocol

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.kernels.hybrid import quantize_rows
from inspector.kernels.recurrent.scan import State, WeightGradients


class Nonlinearity(Protocol):
    """An element-wise function whose slope follows from its result."""

    def __call__(self, values: Array) -> Array: ...

    def backward(self, gradient: Array, result: Array) -> Array: ...


class Matrix(NamedTuple):
    """Weights, outputs × inputs. A 1-D array holds the diagonals of stacked square matrices."""

    values: Array
    scales: Array | None = None
    """Set if the values are int8 steps, one scale an output: rows are then quantized as well."""
    asymmetric: bool = False

    def times(self, rows: Array) -> Array:
        if self.values.ndim == 1:
            return np.tile(rows, len(self.values) // rows.shape[-1]) * self.values
        # One flat product is much quicker than a stack of small ones.
        flat = rows.reshape(-1, rows.shape[-1])
        if self.scales is None:
            product = flat @ self.values.T
        else:
            steps, row_scales = quantize_rows(flat, self.asymmetric)
            product = (steps @ self.values.T).astype(np.float32) * (row_scales * self.scales)
        return product.reshape(*rows.shape[:-1], len(self.values))

    def backward(self, gradient: Array, rows: Array, totals: WeightGradients, name: str) -> Array:
        """Adds the weights' gradient to `totals`, and gives that of the rows."""
        flat, used = (each.reshape(-1, each.shape[-1]) for each in (gradient, rows))
        if self.values.ndim == 1:
            totals[name] += (flat * np.tile(used, len(self.values) // used.shape[1])).sum(0)
            return (gradient * self.values).reshape(*rows.shape[:-1], -1, used.shape[1]).sum(-2)
        totals[name] += flat.T @ used
        return (flat @ self.values).reshape(rows.shape)


class FloatCell(Frozen, eq=False, kw_only=True):
    """What all cells have. The weights of a cell's gates are stacked along the outputs."""

    input: Matrix
    recurrent: Matrix
    bias: Array | None = None
    auxiliary: Matrix | None = None
    """The weights of a second input sequence."""

    def project(self, sequence: Array, auxiliary: Array | None = None) -> Array:
        projected = self.input.times(sequence)
        if self.bias is not None:
            projected += self.bias
        if auxiliary is not None and self.auxiliary is not None:
            projected += self.auxiliary.times(auxiliary)
        return projected

    def project_backward(
        self,
        gradient: Array,
        totals: WeightGradients,
        sequence: Array,
        auxiliary: Array | None = None,
    ) -> tuple[Array, Array | None]:
        if self.bias is not None:
            totals["bias"] += gradient.sum((0, 1))
        back = self.input.backward(gradient, sequence, totals, "input")
        if auxiliary is None or self.auxiliary is None:
            return back, None
        return back, self.auxiliary.backward(gradient, auxiliary, totals, "auxiliary")


class RnnCell(FloatCell, eq=False, kw_only=True):
    """h = activation(W·x + R·h + bias)."""

    activation: Nonlinearity

    def step(self, projected: Array, state: State) -> State:
        return (self.activation(projected + self.recurrent.times(state[0])),)

    def step_backward(
        self, gradients: State, totals: WeightGradients, projected: Array, state: State
    ) -> tuple[Array, State]:
        back = self.activation.backward(gradients[0], self.step(projected, state)[0])
        return back, (self.recurrent.backward(back, state[0], totals, "recurrent"),)
