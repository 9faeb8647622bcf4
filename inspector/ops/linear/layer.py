"""What convolutions and matrix products share: sums of products, a bias and an activation.

A subclass gives the sums. Here they are run in three ways: on floats; on integers, requantized
to the output's scale; and "hybrid", where a float input is quantized to meet integer weights.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.ir.quantization import integer_range
from inspector.kernels.accumulator import accumulator_bound, exact_float_type
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.hybrid import QuantizedRows, quantize_rows
from inspector.kernels.requantize import Requantizer, Rounding, tile_channels
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.kinds import LinearOperands, Trait
from inspector.ops.base.op import Op
from inspector.ops.base.worked_sums import Terms
from inspector.ops.base.worksheet import Worksheet
from inspector.ops.linear.worked_example import WorkedExample

_INTEGER_WEIGHTS = ("int8", "uint8", "int4", "int2", "int16")


class Summation(NamedTuple):
    """An op's sums of products, for given weights and a given input shape."""

    of: Callable[[Array, int], Array]
    """Takes the input and its zero point; gives a new array that reshapes to `shape`."""
    shape: Shape
    """With the channels last."""

    @property
    def rows(self) -> int:
        return math.prod(self.shape[:-1])


class LinearLayer(Op, kw_only=True):
    """y = activation(Σ x × weights + bias)"""

    activation: Activation = Activation.NONE
    slots: tuple[int, int, int] = (0, 1, 2)
    """Where the input, the weights and the bias are among the operands."""
    asymmetric_inputs: bool = True
    """How a float input is quantized on the fly to meet integer weights."""
    int32_sums: bool = False
    """For int16 inputs with no bias to give the accumulator's type: int32 rather than int64."""

    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    def linear_operands(self) -> LinearOperands:
        channels_first = self.channels_last((0, 1, 2)) != (0, 1, 2)
        return LinearOperands(*self.slots, self.channel_axis, self.by_channel, channels_first)

    def fused_clamp(self) -> tuple[float, float] | None:
        return self.activation.clamp

    def summation(self, weights: Array, shape: Shape, output_shape: Array | None) -> Summation:
        """Lay out float `weights` for inputs of `shape`. Few ops have a `output_shape`."""
        raise NotImplementedError

    def linear_backward(
        self, gradient: Array, x: Array, weights: Array, output_shape: Array | None, to_input: bool
    ) -> tuple[Array | None, Array]:
        """The gradients of the input and the weights, from that of the sums, channels last."""
        raise NotImplementedError

    def by_channel(self, weights: Array) -> Array:
        """The weights as (..., channels, the terms of one sum)."""
        raise NotImplementedError

    def channel_axis(self, rank: int) -> int:
        """The axis of the weights that runs over the output's channels."""
        raise NotImplementedError

    def terms(
        self, shape: Shape, weights: Shape, output_shape: Array | None, index: Shape
    ) -> Terms:
        """Which inputs and weights are multiplied for the output at `index`."""
        raise NotImplementedError

    def channels_last(self, index: Shape) -> Shape:
        """An index or a shape of the output, as it is before `from_channels_last`."""
        return index

    def quantize_input(self, x: Array, sums: Shape) -> QuantizedRows:
        """A float input quantized on the fly, with scales that broadcast against the sums."""
        steps, scales = quantize_rows(x.reshape(len(x), -1), self.asymmetric_inputs)
        return QuantizedRows(steps.reshape(x.shape), scales.reshape(-1, *[1] * (len(sums) - 1)))

    def from_channels_last(self, result: Array) -> Array:
        """From channels last to the op's own layout."""
        return result

    def rounding(self, context: KernelContext) -> Rounding:
        bias = context.node.input(self.slots[2])
        narrow = context.input(self.slots[0]).bits == 8 or (
            self.int32_sums if bias is None else bias.bits == 32
        )
        return Rounding.FIXED_POINT if narrow else Rounding.WIDE_FIXED_POINT

    def operands(self, inputs: Sequence[Any]) -> tuple[Any, Any, Any, Any]:
        """The input, weights, bias and output_shape operand, with None for any that is absent."""
        x, weights, bias = self.slots
        output_shape = inputs[self.shape_inputs[0]] if self.shape_inputs else None
        if (
            inputs[x] is None
            or inputs[weights] is None
            or (self.shape_inputs and output_shape is None)
        ):
            raise ModelError("an input that it needs is missing")
        return (
            inputs[x],
            inputs[weights],
            inputs[bias] if bias < len(inputs) else None,
            output_shape,
        )

    def forward(self, *inputs: Array | None) -> Array:
        x, weights, bias, output_shape = self.operands(inputs)
        return self._float_layer(x.dtype, x.shape, weights, bias, output_shape)(x)

    def backward(self, step: BackwardContext) -> InputGradients:
        x, weights, bias, output_shape = self.operands(step.inputs)
        gradient = self.activation.backward(step.dy, step.y)
        gradient = np.ascontiguousarray(
            gradient.transpose(self.channels_last(tuple(range(gradient.ndim))))
        )
        gradients = self.linear_backward(
            gradient, x, weights, output_shape, self.slots[0] in step.wanted
        )
        to_bias = (
            None
            if bias is None
            else np.einsum("rc->c", gradient.reshape(-1, bias.size)).reshape(bias.shape)
        )
        return dict(zip(self.slots, (*gradients, to_bias), strict=True))

    def prepare(self, context: KernelContext) -> Kernel:
        if not context.typed:
            return self.forward
        x, weights = context.input(self.slots[0]), context.input(self.slots[1])
        integer_weights = weights.type_name in _INTEGER_WEIGHTS and weights.quantization is not None
        alike = x.dtype.kind == weights.dtype.kind and x.dtype == context.output().dtype
        if alike and not context.quantized:
            build = partial(self._float_layer, x.dtype)
        elif integer_weights and x.dtype == np.float32 and weights.bits <= 8:
            build = partial(self._hybrid_layer, context)
        elif integer_weights and x.type_name in ("int8", "uint8", "int16"):
            build = partial(self._integer_layer, context)
        else:
            raise context.unsupported()
        layer = cache_by_identity(build)

        def kernel(*inputs: Array | None) -> Array:
            x, weights, bias, output_shape = self.operands(inputs)
            return layer(x.shape, weights, bias, output_shape)(x)

        return kernel

    def explain(self, sheet: Worksheet) -> None:
        layer = WorkedExample(self, sheet)
        if not sheet.context.quantized:
            layer.plain()
        elif layer.x.dtype == np.float32:
            layer.hybrid()
        else:
            layer.integer()

    def _float_layer(
        self,
        dtype: Any,
        shape: Shape,
        weights: Array,
        bias: Array | None,
        output_shape: Array | None,
    ) -> Callable[[Array], Array]:
        # BLAS has no half precision.
        working = np.promote_types(dtype, np.float32) if dtype.kind in "fV" else dtype
        summation = self.summation(weights.astype(working, copy=False), shape, output_shape)
        finish = self._finisher(summation, bias, working)
        return lambda x: finish(summation.of(x, 0)).astype(dtype, copy=False)

    def _finisher(
        self, summation: Summation, bias: Array | None, dtype: Any
    ) -> Callable[[Array], Array]:
        row = None if bias is None else tile_channels(_bias(bias, summation, dtype), summation.rows)

        def finish(sums: Array) -> Array:
            if row is not None and sums.size:
                sums = sums.reshape(-1, len(row))
                sums += row
            return self.from_channels_last(self.activation.apply(sums).reshape(summation.shape))

        return finish

    def _hybrid_layer(
        self,
        context: KernelContext,
        shape: Shape,
        weights: Array,
        bias: Array | None,
        output_shape: Array | None,
    ) -> Callable[[Array], Array]:
        tensor = context.input(self.slots[1])
        assert tensor.quantization is not None
        blockwise = tensor.quantization.block_shape is not None
        if context.micro or not tensor.quantization.symmetric:
            raise context.unsupported("float inputs with these integer weights")
        # With a scale for each block, the sums are not whole numbers in the runtime either.
        values = (
            tensor.real(weights)
            if blockwise
            else self._integer_weights(context, weights, (-255, 255))[0]
        )
        summation = self.summation(values, shape, output_shape)
        scales = np.float32(1) if blockwise else self.weight_scales(context, summation.shape[-1])
        finish = self._finisher(summation, bias, np.float32)

        def layer(x: Array) -> Array:
            steps, input_scales = self.quantize_input(x, summation.shape)
            sums = summation.of(steps, 0).astype(np.float32, copy=False).reshape(summation.shape)
            return finish(sums * (input_scales * scales))

        return layer

    def _integer_layer(
        self,
        context: KernelContext,
        shape: Shape,
        weights: Array,
        bias: Array | None,
        output_shape: Array | None,
    ) -> Callable[[Array], Array]:
        source = affine(context.input(self.slots[0]))
        low, high = (end - source.zero_point for end in integer_range(source.dtype))
        values, bound = self._integer_weights(context, weights, (low, high))
        summation = self.summation(values, shape, output_shape)
        channels = summation.shape[-1]
        offsets = _bias(np.zeros(channels) if bias is None else bias, summation, np.int64)
        finish = self.requantizer(context, channels).for_sums(offsets, bound, summation.rows)
        return lambda x: self.from_channels_last(
            finish(summation.of(x, source.zero_point)).reshape(summation.shape)
        )

    def _integer_weights(
        self, context: KernelContext, weights: Array, inputs: tuple[int, int]
    ) -> tuple[Array, Array]:
        """The weights less their zero point, in a float type in which the sums are exact.

        Also each channel's `accumulator_bound`.
        """
        quantization = context.input(self.slots[1]).quantization
        assert quantization is not None
        steps = weights.astype(np.float32)
        if not quantization.symmetric:
            steps -= quantization.spread(weights.shape)[1]
        bound = accumulator_bound(self.by_channel(steps), inputs)
        return steps.astype(exact_float_type(bound), copy=False), bound

    def weight_scales(self, context: KernelContext, channels: int) -> Array:
        weights = context.input(self.slots[1])
        quantization = weights.quantization
        assert quantization is not None
        if not quantization.per_tensor and quantization.axis != self.channel_axis(
            len(weights.shape)
        ):
            raise context.unsupported(
                "weights with scales that are not one for each output channel"
            )
        return np.broadcast_to(quantization.scales, channels)

    def requantizer(self, context: KernelContext, channels: int) -> Requantizer:
        source, output = affine(context.input(self.slots[0])), affine(context.output())
        ratio = (
            self.weight_scales(context, channels).astype(np.float64) * source.scale / output.scale
        )
        return Requantizer(
            ratio, self.rounding(context), output, self.activation.stored_range(output)
        )


def _bias(bias: Array, summation: Summation, dtype: Any) -> Array:
    if bias.size != summation.shape[-1]:
        raise ModelError(f"it has {summation.shape[-1]} channels but {bias.size} biases")
    return bias.reshape(-1).astype(dtype)
