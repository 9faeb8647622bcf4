"""One output of a linear layer, worked out in float, hybrid or integer arithmetic."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.fixed_point import short_multiplier
from inspector.kernels.hybrid import QuantizedRows
from inspector.kernels.requantize import Requantizer, Rounding
from inspector.ops.base.activation import Activation
from inspector.ops.base.context import KernelContext, affine
from inspector.ops.base.worked_sums import Multiplicand, Terms, show_products
from inspector.ops.base.worksheet import Worksheet, added, number, power, quantization_at


class _LayerExample(Protocol):
    """The members of `LinearLayer` that an example is worked from."""

    @property
    def slots(self) -> tuple[int, int, int]: ...
    @property
    def activation(self) -> Activation: ...
    def operands(self, inputs: Sequence[Any], /) -> tuple[Any, Any, Any, Any]: ...
    def terms(self, shape: Shape, weights: Shape, output: Any, index: Shape, /) -> Terms: ...
    def channels_last(self, index: Shape, /) -> Shape: ...
    def quantize_input(self, x: Array, sums: Shape, /) -> QuantizedRows: ...
    def weight_scales(self, context: KernelContext, channels: int, /) -> Array: ...
    def requantizer(self, context: KernelContext, channels: int, /) -> Requantizer: ...


class WorkedExample:
    def __init__(self, op: _LayerExample, sheet: Worksheet) -> None:
        self.op, self.sheet = op, sheet
        self.x, self.weights, self.bias, output_shape = op.operands(sheet.inputs)
        self.terms = op.terms(self.x.shape, self.weights.shape, output_shape, sheet.index)
        axes = np.broadcast_arrays(*self.terms.inputs, *self.terms.weights)
        self.x_at, self.weights_at = tuple(axes[: self.x.ndim]), tuple(axes[self.x.ndim :])
        self.inside = np.min(self.x_at, axis=0) >= 0
        self.sums_shape = op.channels_last(sheet.shape)

    def plain(self) -> None:
        wide = np.int64 if self.x.dtype.kind in "iu" else np.float64
        inputs = self._inputs(self.x[self.x_at].astype(wide))
        total, formula = self._sum(inputs, self._weights(wide))
        self._finish(self.sheet.step("sum of products", formula, total))

    def integer_sum(self, x: Array, weights: Array) -> int:
        """The sum alone, given the inputs and weights less their zero points."""
        inputs = self._inputs(x[self.x_at], "− zero point")
        steps = weights[self.weights_at].astype(np.int64)
        factor = self._weights(np.int64)._replace(values=steps, change="− zero point")
        total, formula = self._sum(inputs, factor)
        return self.sheet.step("sum of products", formula, total)

    def hybrid(self) -> None:
        op, sheet = self.op, self.sheet
        steps, scales = op.quantize_input(self.x, self.sums_shape)
        input_scale = np.broadcast_to(scales, self.sums_shape)[op.channels_last(sheet.index)]
        sheet.step("input scale", "from the input's range, for 8-bit steps", input_scale)
        inputs = self._inputs(steps.reshape(self.x.shape)[self.x_at].astype(np.int64), "in steps")
        tensor = sheet.context.input(op.slots[1])
        weights, factors = self._weights(np.int64), [input_scale]
        if tensor.quantization and tensor.quantization.block_shape:
            block_scales, _ = quantization_at(tensor, self.weights.shape, self.weights_at)
            weights = weights._replace(values=weights.values * block_scales, change="real")
        else:
            factors.append(op.weight_scales(sheet.context, self.sums_shape[-1])[self.terms.channel])
            sheet.step("weight scale", "from the file", factors[-1])
        total, formula = self._sum(inputs, weights)
        sheet.step("sum of products", formula, total)
        formula = " × ".join(map(number, [total, *factors]))
        unit = float(np.prod(factors))
        sheet.magnitude *= unit
        self._finish(sheet.step("back to float", formula, total * unit))

    def integer(self) -> None:
        op, sheet, channel = self.op, self.sheet, self.terms.channel
        context, channels = sheet.context, self.sums_shape[-1]
        source, tensor = affine(context.input(op.slots[0])), context.input(op.slots[1])
        zero_points = quantization_at(tensor, self.weights.shape, self.weights_at)[1]
        weight_scale = float(op.weight_scales(context, channels)[channel])
        sheet.step("input zero point", f"scale {number(source.scale)}", source.zero_point)
        sheet.step("weight zero point", f"scale {number(weight_scale)}", np.ravel(zero_points)[0])
        shifted = self.x[self.x_at].astype(np.int64) - source.zero_point
        inputs = self._inputs(shifted, "− zero point" * bool(source.zero_point), source.zero_point)
        weights = self._weights(np.int64)
        if np.any(zero_points):
            weights = weights._replace(values=weights.values - zero_points, change="− zero point")
        total, formula = self._sum(inputs, weights)
        unit = source.scale * weight_scale
        sheet.step("sum of products", formula, total, unit)
        rule = op.requantizer(context, channels)
        terms = [total, *self._bias()]
        wide = rule.rounding is Rounding.WIDE_FIXED_POINT or (
            source.dtype.itemsize > 1 and rule.rounding is Rounding.DOUBLE
        )
        label = f"int{64 if wide else 32} accumulator"
        accumulator = sheet.step(label, added(*terms), sum(terms), unit)
        _requantize(sheet, replace(rule, ratio=rule.ratio[channel : channel + 1]), accumulator)
        if op.activation.name != "NONE":
            sheet.steps[-1] = sheet.steps[-1]._replace(label=f"clamp, with {op.activation.name}")

    def _inputs(self, values: Array, change: str = "", fill: int = 0) -> Multiplicand:
        values = np.where(self.inside, values, 0)
        return Multiplicand("input", self.op.slots[0], self.x_at, values, change, fill)

    def _weights(self, dtype: Any) -> Multiplicand:
        values = self.weights[self.weights_at].astype(dtype)
        name = "filter" if values[:1].size > 1 else "weight"
        return Multiplicand(name, self.op.slots[1], self.weights_at, values)

    def _sum(self, inputs: Multiplicand, weights: Multiplicand) -> tuple[Any, str]:
        return show_products(self.sheet, inputs, weights, self.terms.first_plane)

    def _bias(self) -> list[Any]:
        if self.bias is None:
            return []
        at = self.sheet.flat_index(self.op.slots[2], self.terms.channel)
        return [self.sheet.operand("bias", self.op.slots[2], at).item()]

    def _finish(self, total: Any) -> None:
        self.sheet.magnitude += abs(total)
        for bias in self._bias():
            total = self.sheet.step("add the bias", added(total, bias), total + bias)
        self.sheet.activate(self.op.activation, total)


def _requantize(sheet: Worksheet, rule: Requantizer, accumulator: int) -> None:
    steps, unit = rule.scale(np.array([accumulator])), rule.output.scale
    fraction, shift = (part.item() for part in rule.fixed_point)
    if rule.rounding is Rounding.FIXED_POINT:
        sheet.rescale(accumulator, (fraction, shift), steps, unit)
    elif rule.rounding is Rounding.WIDE_FIXED_POINT:
        sheet.multiplier(fraction, shift)
        short = sheet.step("short multiplier", "its top 16 bits", short_multiplier(fraction))
        formula = f"{number(accumulator)} × {short} ÷ {power(15 - shift)}, rounded"
        sheet.step("multiply, shift and round", formula, steps, unit)
    else:
        formula = "input scale × weight scale ÷ output scale; LiteRT keeps a double, with no shift"
        ratio = sheet.step("multiplier", formula, rule.ratio)
        formula = (
            f"{number(accumulator)} × {number(ratio)} = {number(accumulator * ratio)}, rounded"
        )
        sheet.step("multiply and round", formula, int(steps.item()), unit)
    sheet.store(steps, rule.output, rule.clamp, rule.store(steps))
