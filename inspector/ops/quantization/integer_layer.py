"""Convolutions and matrix products on integers, whose scales and zero points are operands."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from inspector.ir import Array, Node, Shape
from inspector.kernels.accumulator import accumulator_bound, exact_float_type
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.quantize import round_to_stored
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import LinearOperands, Trait
from inspector.ops.base.op import Op, Operand, Product, Wrapper
from inspector.ops.base.receptive_field import SourcePositions
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.worksheet import Worksheet, added, number
from inspector.ops.linear.layer import LinearLayer
from inspector.ops.linear.worked_example import WorkedExample
from inspector.ops.quantization.quantize import narrate_rounding


class IntegerLayer(Wrapper):
    """A layer's exact int32 sums, over inputs and weights less their zero points.

    The other fields are slots. With scales, the sums are restated in the output's steps.
    """

    layer: LinearLayer
    weights: int
    zero_points: tuple[int, int]
    """Of the input and of the weights."""
    scales: tuple[int, int] | None = None
    output_scale: int | None = None
    """The output's zero point follows it. If it is omitted, the result is real."""
    bias: int | None = None
    alpha: float = 1.0
    channel_axis: int = -1
    """Of the output."""

    traits = Trait.HAS_MACS

    @property
    def wrapped(self) -> Op:
        return self.layer

    def linear_operands(self) -> LinearOperands:
        return self.layer.linear_operands()._replace(weights=self.weights, bias=self.bias)

    def _pair(self, inputs: Sequence[Any]) -> list[Any]:
        return [inputs[0], inputs[self.weights]]

    def _weight_steps(self, weights: Array, zero_point: Array | None) -> Array:
        """In a float type in which every partial sum is exact."""
        steps = weights.astype(np.float32)
        if zero_point is not None:
            steps -= _along(zero_point, self.layer.channel_axis(steps.ndim), steps.ndim)
        bound = accumulator_bound(self.layer.by_channel(steps), (-255, 255))
        return steps.astype(exact_float_type(bound), copy=False)

    def _input_steps(self, inputs: Sequence[Any], dtype: Any) -> Array:
        x, zero_point = inputs[0].astype(dtype), _operand(inputs, self.zero_points[0])
        return x if zero_point is None else x - _along(zero_point, -2, x.ndim)

    def _sums(self, inputs: Sequence[Any], steps_of: Callable[..., Array]) -> Array:
        weights = steps_of(inputs[self.weights], _operand(inputs, self.zero_points[1]))
        sums = self.layer.forward(self._input_steps(inputs, weights.dtype), weights).astype(
            np.int32
        )
        bias = _operand(inputs, self.bias)
        return sums if bias is None else sums + _along(bias, self.channel_axis, sums.ndim)

    def _ratio(self, inputs: Sequence[Any], rank: int) -> Array:
        assert self.scales is not None
        source, weights = (inputs[slot].astype(np.float32) for slot in self.scales)
        ratio = self.alpha * _along(source, -2, rank) * _along(weights, self.channel_axis, rank)
        target = _operand(inputs, self.output_scale)
        return ratio if target is None else ratio / target.astype(np.float32)

    def _finish(self, inputs: Sequence[Any], sums: Array) -> Array:
        if self.scales is None:
            return sums
        steps = sums.astype(np.float32) * self._ratio(inputs, sums.ndim)
        zero_point = _operand(inputs, self.output_scale and self.output_scale + 1)
        return steps if zero_point is None else round_to_stored(steps, zero_point, zero_point.dtype)

    def forward(self, *inputs: Array | None) -> Array:
        return self._finish(inputs, self._sums(inputs, self._weight_steps))

    def prepare(self, context: KernelContext) -> Kernel:
        if any(tensor.type_name.startswith("float") for tensor in self._pair(context.node.inputs)):
            raise context.unsupported()
        return self.cached_kernel()

    def cached_kernel(self) -> Kernel:
        """Like `forward`, but it takes the zero point from the same weights only once."""
        steps_of = cache_by_identity(self._weight_steps)
        return lambda *inputs: self._finish(inputs, self._sums(inputs, steps_of))

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        return self.layer.shapes(*self._pair(inputs))

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        return self.layer.macs(self._pair(inputs), outputs)

    def arguments(self, node: Node) -> dict[str, str]:
        return self.layer.arguments(self._layer_node(node))

    def _layer_node(self, node: Node) -> Node:
        pair = tuple(self._pair(node.inputs))
        return Node(node.graph, node.index, node.op, node.name, pair, node.outputs, {})

    def explain(self, sheet: Worksheet) -> None:
        inputs = sheet.inputs
        context = KernelContext(self._layer_node(sheet.context.node), sheet.context.arithmetic)
        part = Worksheet(
            context, self._pair(inputs), 0, sheet.shape, sheet.index, sheet.blocks, sheet.steps
        )
        part.channel = sheet.channel
        weights = self._weight_steps(inputs[self.weights], _operand(inputs, self.zero_points[1]))
        total = WorkedExample(self.layer, part).integer_sum(
            self._input_steps(inputs, np.int64), weights
        )
        sums = self._sums(inputs, self._weight_steps)
        accumulator = int(sums[sheet.index])
        if _operand(inputs, self.bias) is not None:
            sheet.step("add bias", added(total, accumulator - total), accumulator)
        if self.scales is None:
            return
        ratio = np.broadcast_to(self._ratio(inputs, sums.ndim), sums.shape)[sheet.index]
        formula = f"{number(accumulator)} × {number(ratio)}, from the scales"
        steps = sheet.step("rescale", formula, np.float32(accumulator) * ratio)
        zero_point = _operand(inputs, self.output_scale and self.output_scale + 1)
        if zero_point is not None:
            narrate_rounding(
                sheet, steps, zero_point.item(), self._finish(inputs, sums)[sheet.index]
            )

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        if any(each is not None for at, each in enumerate(sources) if at not in (0, self.weights)):
            return None
        return self.layer.propagate_receptive_field(self._pair(sources), self._pair(inputs), shape)

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape] | None:
        return self.layer.sliding(self._pair(inputs))


def _operand(inputs: Sequence[Any], slot: int | None) -> Any:
    return inputs[slot] if slot is not None and slot < len(inputs) else None


def _along(parameter: Array, axis: int, rank: int) -> Array:
    """A vector, lined up with `axis`. Any other parameter broadcasts as it is."""
    if parameter.size == 1:
        return parameter.reshape(())
    return parameter.reshape(with_dim((1,) * rank, axis, -1)) if parameter.ndim == 1 else parameter
