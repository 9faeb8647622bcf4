"""Matrix products: the plain one, and the general one that BLAS calls GEMM."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.errors import ModelError, UnsupportedError
from inspector.ir import Array, Shape
from inspector.ir.formula import names_in
from inspector.kernels.arrays import reserve
from inspector.kernels.hybrid import QuantizedRows, quantize_rows
from inspector.kernels.requantize import Requantizer
from inspector.kernels.windows import subtract_zero_point
from inspector.ops.base.backward import BackwardContext, InputGradients, summed_to
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, LinearOperands, Trait
from inspector.ops.base.op import Op, Operand, Product
from inspector.ops.base.receptive_field import SourcePositions, along, greatest
from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.base.worked_sums import Terms
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.linear.layer import LinearLayer, Summation
from inspector.ops.linear.worked_example import WorkedExample


class MatrixProduct(LinearLayer):
    """y[i, j] = Σ over k of left[i, k] × right[k, j], on the last two axes; others broadcast."""

    transposes_left: bool = False
    transposes_right: bool = False

    kind = Kind.MATRIX_PRODUCT

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        left, right, _, _ = self.operands(inputs)
        return [self._result_shape(left.shape, right.shape)]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        depth = self.operands(inputs)[0][-1 - self.transposes_left]
        return [{"outputs": math.prod(outputs[0]), "depth": depth}]

    def _result_shape(self, left: Shape, right: Shape) -> Shape:
        rows, depth = left[:-3:-1] if self.transposes_left else left[-2:]
        other, columns = right[:-3:-1] if self.transposes_right else right[-2:]
        if not names_in([depth, other]) and depth != other:
            raise ModelError(f"matrices of shapes {left} and {right} cannot be multiplied")
        return (*broadcast_shapes(left[:-2], right[:-2]), rows, columns)

    def _left(self, x: Array) -> Array:
        return x.swapaxes(-1, -2) if self.transposes_left else x

    def summation(self, weights: Array, shape: Shape, output_shape: Array | None) -> Summation:
        result = self._result_shape(shape, weights.shape)
        reserve(result, weights.dtype)
        right = self.by_channel(weights).swapaxes(-1, -2)

        def sums(x: Array, zero_point: int) -> Array:
            left = self._left(subtract_zero_point(x, zero_point, weights.dtype))
            if right.ndim > 2:
                return left @ right
            # One large product is quicker than a stack of small ones.
            return left.reshape(math.prod(result[:-1]), len(right)) @ right

        return Summation(sums, result)

    def linear_backward(
        self, gradient: Array, x: Array, weights: Array, output_shape: Array | None, to_input: bool
    ) -> tuple[Array | None, Array]:
        """dleft = dy @ rightᵀ, and dright = leftᵀ @ dy."""
        left, columns = self._left(x), self.by_channel(weights)
        dx = self._left(gradient @ columns) if to_input else None
        if weights.ndim == 2:
            gradient, left = (each.reshape(-1, each.shape[-1]) for each in (gradient, left))
        return dx, self.by_channel(gradient.swapaxes(-1, -2) @ left)

    def by_channel(self, weights: Array) -> Array:
        return weights if self.transposes_right else weights.swapaxes(-1, -2)

    def channel_axis(self, rank: int) -> int:
        return rank - 1 - self.transposes_right

    def quantize_input(self, x: Array, sums: Shape) -> QuantizedRows:
        if sum(dim > 1 for dim in x.shape[:-2]) > 1:
            raise UnsupportedError(
                "there is no kernel for a float input with several batch axes and integer "
                "weights, where LiteRT's own gives rows the wrong scales"
            )
        steps, scales = quantize_rows(self._left(x), self.asymmetric_inputs)
        return QuantizedRows(self._left(steps), scales)

    def prepare(self, context: KernelContext) -> Kernel:
        if _gives_bare_sums(context):
            return lambda x, y: self.forward(x.astype(np.float64), y).astype(np.int32)
        return super().prepare(context)

    def requantizer(self, context: KernelContext, channels: int) -> Requantizer:
        rule = super().requantizer(context, channels)
        left, right, output = context.input(0), context.input(1), context.output()
        per_channel = right.quantization is not None and not right.quantization.per_tensor
        if per_channel and not context.micro:
            context.notes.append(
                f"{context.node.label}: LiteRT takes per-channel scales for a scale of 0 here, "
                "so every output is the zero point. Quantize these weights per tensor."
            )
            return replace(rule, ratio=np.zeros(channels))
        if per_channel or not left.dtype == right.dtype == output.dtype:
            raise context.unsupported()
        return rule

    def terms(
        self, shape: Shape, weights: Shape, output_shape: Array | None, index: Shape
    ) -> Terms:
        *batch, row, column = index
        depth = np.arange(shape[-1 - self.transposes_left]).reshape(-1, 1, 1)

        def within(dims: Shape, pair: tuple[Any, Any], transposed: bool) -> tuple[Any, ...]:
            outer = zip(batch[len(index) - len(dims) :], dims[:-2], strict=True)
            return (*(at % dim for at, dim in outer), *(pair[::-1] if transposed else pair))

        left = within(shape, (row, depth), self.transposes_left)
        return Terms(left, within(weights, (depth, column), self.transposes_right), column)

    def explain(self, sheet: Worksheet) -> None:
        if _gives_bare_sums(sheet.context):
            WorkedExample(self, sheet).plain()
        else:
            super().explain(sheet)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        left, right = sources[:2]
        rows = None if left is None else along(self._left(left), -1)
        columns = None if right is None else along(self.by_channel(right).swapaxes(-1, -2), -2)
        return greatest([rows, columns])


def _gives_bare_sums(context: KernelContext) -> bool:
    """LiteRT applies no zero points and no scaling to an int32 result."""
    return (
        context.input().dtype == context.input(1).dtype == np.int8
        and context.output().dtype == np.int32
    )


class ScaledProduct(Op):
    """alpha * A @ B + beta * C, where A and B may be vectors, as in NumPy, and C broadcasts."""

    transposes_left: bool = False
    transposes_right: bool = False
    alpha: float = 1.0
    beta: float = 1.0

    kind = Kind.MATRIX_PRODUCT
    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    def linear_operands(self) -> LinearOperands:
        return LinearOperands(
            0,
            1,
            2,
            lambda rank: max(self.product(2, rank).channel_axis(rank), 0),
            lambda right: self.product(2, 2).by_channel(right) if right.ndim > 1 else right[None],
        )

    def product(self, left_rank: int, right_rank: int) -> MatrixProduct:
        """It takes a vector as one row on the left, or one column on the right."""
        return MatrixProduct(
            self.transposes_left and left_rank > 1, self.transposes_right and right_rank > 1
        )

    def _shape(self, left: Shape, right: Shape, dtype: Any) -> Shape:
        matrices = left if len(left) > 1 else (1, *left), right if len(right) > 1 else (*right, 1)
        product = self.product(len(left), len(right))
        *batch, rows, columns = product.shapes(*(Operand(each, dtype) for each in matrices))[0]
        return (*batch, *[rows][: len(left) - 1], *[columns][: len(right) - 1])

    def forward(self, left: Array, right: Array, addend: Array | None = None) -> Array:
        matrices = np.atleast_2d(left), right if right.ndim > 1 else right[:, None]
        result = self.product(left.ndim, right.ndim).forward(*matrices)
        result = result.reshape(self._shape(left.shape, right.shape, left.dtype))
        if self.alpha != 1:
            result = result * self.alpha
        if addend is not None and self.beta:
            result = result + (addend if self.beta == 1 else addend * self.beta)
        return result.astype(left.dtype, copy=False)

    def backward(self, step: BackwardContext) -> InputGradients:
        left, right = step.inputs[:2]
        matrices = np.atleast_2d(left), right if right.ndim > 1 else right[:, None]
        product = self.product(left.ndim, right.ndim)
        (shape,) = product.shapes(*(Operand(each.shape, each.dtype) for each in matrices))
        both: Any = product.linear_backward(
            step.dy.reshape(shape) * self.alpha, *matrices, None, True
        )
        return {2: step.dy * self.beta} | {
            slot: summed_to(both[slot], matrices[slot].shape).reshape(step.inputs[slot].shape)
            for slot in (0, 1)
        }

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [self._shape(inputs[0].shape, inputs[1].shape, inputs[0].dtype)]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        return self.product(len(inputs[0]), len(inputs[1])).macs(inputs, outputs)
