"""Layer, RMS, instance and group normalization: each sample by its own statistics."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import widened
from inspector.kernels.normalization import mean_square, standardize_backward
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import BackwardContext, InputGradients, passed_back, summed_to
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op, Wrapper
from inspector.ops.base.receptive_field import SourcePositions, along, only
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.shapes import SameShape
from inspector.ops.base.worked_sums import scale_and_shift, show_values, standardize
from inspector.ops.base.worksheet import Worksheet


class LayerNormalization(Op):
    """y = (x - mean) / sqrt(variance + epsilon) × gain + shift, with statistics over `axes`."""

    axes: tuple[int, ...]
    epsilon: float
    parameter_axis: int | None = None
    """The axis that the gain and the shift run along; None if they broadcast as they are."""
    activation: Activation = Activation.NONE
    results: tuple[int, ...] = (0,)
    """Which it gives of y (0), the mean (1) and one over the standard deviation (2)."""

    kind = Kind.LAYER_NORM
    traits = Trait.LEARNS_SCALARS
    subtracts_mean: ClassVar[bool] = True

    def forward(self, x: Array, gain: Array | None = None, shift: Array | None = None) -> Any:
        wide = widened(x)
        if self.subtracts_mean:
            mean = wide.mean(self.axes, keepdims=True)
            wide = wide - mean
        deviation = np.sqrt(mean_square(wide, self.axes) + self.epsilon)
        y = np.divide(wide, deviation, out=wide if self.subtracts_mean and wide.ndim else None)
        if gain is not None:
            y *= self._lined_up(gain, x.ndim)
        if shift is not None:
            y += self._lined_up(shift, x.ndim)
        y = self.activation.apply(y).astype(x.dtype, copy=False)
        if self.results == (0,):
            return y
        results = y, mean if self.subtracts_mean else np.zeros_like(deviation), 1 / deviation
        return tuple(results[at] for at in self.results)

    def shapes(self, *inputs: Any) -> list[Shape]:
        shape = reduced = inputs[0].shape
        for axis in self.axes:
            reduced = with_dim(reduced, axis, 1)
        return [reduced if at else shape for at in self.results]

    def backward(self, step: BackwardContext) -> InputGradients:
        x, (gain, shift) = step.x, (*step.inputs, None, None)[1:3]
        gradient = self.activation.backward(step.dy, step.y)
        scaled = gradient if gain is None else gradient * self._lined_up(gain, x.ndim)
        standard, back = standardize_backward(
            scaled, x, self.axes, self.epsilon, self.subtracts_mean
        )
        gradients = {0: back}
        for slot, parameter, each in (1, gain, gradient * standard), (2, shift, gradient):
            if parameter is not None:
                shape = self._lined_up(parameter, x.ndim).shape
                gradients[slot] = summed_to(each, shape).reshape(parameter.shape)
        return gradients

    def _lined_up(self, parameter: Array, rank: int) -> Array:
        if self.parameter_axis is None:
            return parameter
        return parameter.reshape(with_dim((1,) * rank, self.parameter_axis, -1))

    def fused_clamp(self) -> tuple[float, float] | None:
        return self.activation.clamp

    def explain(self, sheet: Worksheet) -> None:
        if sheet.output_slot:
            return
        values = show_values(sheet, self.axes, sheet.index)
        result = _narrate(sheet, values, "of", self.epsilon, self.subtracts_mean)
        places = {
            name: (slot, self._parameter_index(sheet, slot))
            for slot, name in enumerate(("gain", "shift"), 1)
            if sheet.context.node.input(slot)
        }
        sheet.activate(self.activation, scale_and_shift(sheet, result, places))

    def _parameter_index(self, sheet: Worksheet, slot: int) -> Shape:
        if self.parameter_axis is None:
            return sheet.broadcast_index(slot)
        return sheet.flat_index(slot, sheet.index[self.parameter_axis] % sheet.inputs[slot].size)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        return along(only(sources), self.axes)


def _narrate(
    sheet: Worksheet, values: Array, whose: str, epsilon: float, subtracts_mean: bool = True
) -> float:
    """The steps from the element to its standard score among `values`."""
    x, count = sheet.operand("x", 0, sheet.index).item(), f"{whose} {values.size:,} values"
    values, mean = values.astype(np.float64), 0.0
    if subtracts_mean:
        mean = sheet.step("mean", count, sheet.total(values, 1 / values.size) / values.size)
    label = "variance" if subtracts_mean else "mean square"
    variance = sheet.step(label, count, np.square(values - mean).mean())
    result = standardize(sheet, x, mean, variance, epsilon)
    sheet.magnitude += abs(result) * values.size**0.5
    return result


class RMSNormalization(LayerNormalization):
    """y = x / sqrt(mean(x²) + epsilon) × gain."""

    kind = Kind.RMS_NORM
    subtracts_mean = False


class InstanceNormalization(LayerNormalization):
    """The statistics are over the positions of one channel, which `parameter_axis` runs along."""

    kind = Kind.INSTANCE_NORM


class GroupNormalization(SameShape):
    """The statistics are over a group of channels. A gain or shift is for a channel, or a group."""

    groups: int
    epsilon: float

    kind = Kind.GROUP_NORM
    traits = Trait.LEARNS_SCALARS

    def _grouped(self, x: Array, *parameters: Array) -> list[Array]:
        grouped = x.reshape(len(x), self.groups, x.shape[1] // self.groups, math.prod(x.shape[2:]))
        return [grouped, *(each.reshape(self.groups, -1, 1) for each in parameters)]

    def forward(self, *inputs: Array) -> Array:
        result = LayerNormalization((2, 3), self.epsilon).forward(*self._grouped(*inputs))
        return result.reshape(inputs[0].shape)

    def backward(self, step: BackwardContext) -> InputGradients:
        layer = LayerNormalization((2, 3), self.epsilon)
        gradients = passed_back(layer, step, step.dy, *self._grouped(*step.inputs))
        return {slot: each.reshape(step.inputs[slot].shape) for slot, each in gradients.items()}

    def explain(self, sheet: Worksheet) -> None:
        (sample, channel, *_), channels = sheet.index, sheet.shape[1]
        values = self._grouped(sheet.inputs[0])[0][sample, channel * self.groups // channels]
        result = _narrate(sheet, values, "of its group's", self.epsilon)
        places = {
            name: (slot, sheet.flat_index(slot, channel * sheet.inputs[slot].size // channels))
            for slot, name in enumerate(("gain", "shift")[: len(sheet.inputs) - 1], 1)
        }
        scale_and_shift(sheet, result, places)


class SkipNormalization(Wrapper):
    """layer(x + skip + bias). Its results are the layer's three, and then that sum."""

    layer: LayerNormalization
    outputs: int

    @property
    def wrapped(self) -> Op:
        return replace(self.layer, results=(0, 1, 2))

    def _layer_inputs(self, x: Array, skip: Array, gain: Array, *rest: Array | None) -> Any:
        shift, bias = (*[None] * (not self.layer.subtracts_mean), *rest, None, None)[:2]
        return x + skip if bias is None else x + skip + bias, gain, shift

    def forward(self, *inputs: Any) -> Any:
        total, gain, shift = self._layer_inputs(*inputs)
        return (*self.wrapped.forward(total, gain, shift), total)[: self.outputs]

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [*(self.wrapped.shapes(*inputs) or ()), inputs[0].shape][: self.outputs]

    def backward(self, step: BackwardContext) -> InputGradients:
        inner = passed_back(self.layer, step, step.of_result(0), *self._layer_inputs(*step.inputs))
        to_sum = inner.pop(0) + (step.of_result(3) if self.outputs > 3 else 0)
        return dict.fromkeys(step.wanted, to_sum) | {at + 1: each for at, each in inner.items()}
