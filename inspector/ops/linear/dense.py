"""The fully-connected layer."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ir.formula import names_in
from inspector.kernels.arrays import reserve
from inspector.kernels.hybrid import QuantizedRows, quantize_rows
from inspector.kernels.requantize import Rounding
from inspector.kernels.windows import subtract_zero_point
from inspector.ops.base.context import KernelContext
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Operand, Product
from inspector.ops.base.receptive_field import SourcePositions, only
from inspector.ops.base.worked_sums import Terms
from inspector.ops.linear.layer import LinearLayer, Summation


class FullyConnected(LinearLayer):
    """y[row, unit] = activation(bias[unit] + Σ over k of x[row, k] × weights[unit, k])

    The weights are (units, depth). The input is cut into rows of that depth.
    """

    keeps_dims: bool = False

    kind = Kind.MATRIX_PRODUCT

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        x, weights, _, _ = self.operands(inputs)
        return [self._result_shape(x.shape, weights.shape)]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        return [{"outputs": math.prod(outputs[0]), "depth": self.operands(inputs)[1][1]}]

    def _result_shape(self, shape: Shape, weights: Shape) -> Shape:
        units, depth = weights
        rest = shape[-1] - depth if self.keeps_dims else math.prod(shape) % depth if depth else 1
        if not names_in([rest]) and rest:
            raise ModelError(f"an input of shape {shape} does not fit weights of shape {weights}")
        return (*shape[:-1], units) if self.keeps_dims else (math.prod(shape) // depth, units)

    def summation(self, weights: Array, shape: Shape, output_shape: Array | None) -> Summation:
        result = self._result_shape(shape, weights.shape)
        reserve(result, weights.dtype)
        rows = math.prod(result[:-1]), weights.shape[1]

        def sums(x: Array, zero_point: int) -> Array:
            return subtract_zero_point(x, zero_point, weights.dtype).reshape(rows) @ weights.T

        return Summation(sums, result)

    def linear_backward(
        self, gradient: Array, x: Array, weights: Array, output_shape: Array | None, to_input: bool
    ) -> tuple[Array | None, Array]:
        """dx = dy @ weights, and dweights = dyᵀ @ x."""
        rows = gradient.reshape(-1, len(weights))
        dx = (rows @ weights).reshape(x.shape) if to_input else None
        return dx, rows.T @ x.reshape(len(rows), -1)

    def by_channel(self, weights: Array) -> Array:
        return weights

    def channel_axis(self, rank: int) -> int:
        return 0

    def quantize_input(self, x: Array, sums: Shape) -> QuantizedRows:
        steps, scales = quantize_rows(x.reshape(math.prod(sums[:-1]), -1), self.asymmetric_inputs)
        return QuantizedRows(steps, scales.reshape(*sums[:-1], 1))

    def rounding(self, context: KernelContext) -> Rounding:
        return super().rounding(context) if context.micro else Rounding.DOUBLE

    def terms(
        self, shape: Shape, weights: Shape, output_shape: Array | None, index: Shape
    ) -> Terms:
        depth = np.arange(weights[1]).reshape(-1, 1, 1)
        start = np.ravel_multi_index(
            (*index[:-1], 0), (*self._result_shape(shape, weights)[:-1], 1)
        )
        flat = start * weights[1] + depth.ravel()
        inputs = tuple(axis.reshape(depth.shape) for axis in np.unravel_index(flat, shape))
        return Terms(inputs, (index[-1], depth), index[-1])

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        found = only(sources, self.slots[0])
        if found is None:
            return None
        return np.broadcast_to(found, inputs[0].shape).reshape(*shape[:-1], 1, -1).max(-1)
