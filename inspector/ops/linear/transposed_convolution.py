"""Transposed convolution: a convolution's input gradient, used as a layer to enlarge an image."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.errors import UnsupportedError
from inspector.ir import Array, Node, Shape
from inspector.kernels.convolution import convolution, filter_gradient, transposed_convolution
from inspector.kernels.windows import Pads, PlacedWindow, subtract_zero_point
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Operand, Product
from inspector.ops.base.receptive_field import SourcePositions
from inspector.ops.base.shape_rules import with_dim
from inspector.ops.base.worked_sums import Terms
from inspector.ops.linear.filters import FilterLayer
from inspector.ops.linear.layer import Summation
from inspector.ops.linear.window import image_shape, spatial_dims


class TransposedConvolution(FilterLayer):
    """Each input cell adds a scaled copy of the filter to the output. On each spatial axis:

        y[i × stride + k × dilation − pad, o] += Σ over c of x[i, c] × filters[o, k, c]

    The full result has (input − 1) × stride + span cells, and the pads are cropped from it.
    """

    groups: int = 1
    """The filter has all the input channels, and the output channels of one group."""
    output_padding: Shape = ()
    """Cells added at the end of each axis."""
    output_size: Shape = ()
    """The output's spatial dims, if they are given; the pads then follow from them."""
    scales_by_stride: bool = False
    """Whether the output's spatial dims are the input's times the strides."""
    shape_slot: int | None = None
    """The operand that holds the output's shape. The pads are a convolution's on that shape."""

    kind = Kind.TRANSPOSED_CONVOLUTION

    @property
    def shape_inputs(self) -> tuple[int, ...]:  # type: ignore[override]
        return () if self.shape_slot is None else (self.shape_slot,)

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        x, weights, _, output_shape = self.operands(inputs)
        if output_shape is not None and output_shape.value is None:
            return None
        filters = self.order.dims(weights.shape)
        dims = spatial_dims(x.shape, self.channels_first)
        output = self._output_dims(dims, filters[1:-1], output_shape and output_shape.value())
        return [image_shape(x.shape[0], output, filters[0] * self.groups, self.channels_first)]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        x, weights, _, _ = self.operands(inputs)
        filters, *size, _ = self.order.dims(weights)
        return [{"inputs": math.prod(x), "filter cells": math.prod(size), "filters": filters}]

    def summation(self, weights: Array, shape: Shape, output_shape: Array | None) -> Summation:
        filters = self.order.to_ohwi(weights)
        placed, crop = self._on_canvas(shape, filters.shape[1:-1], output_shape)
        convolve = transposed_convolution(filters, placed, shape[0], self.groups)

        def sums(x: Array, zero_point: int) -> Array:
            canvas = convolve(
                subtract_zero_point(self.to_channels_last(x), zero_point, filters.dtype)
            )
            return np.ascontiguousarray(canvas[(slice(None), *crop)])

        output = [part.stop - part.start for part in crop]
        return Summation(sums, (shape[0], *output, self.groups * len(filters)))

    def linear_backward(
        self, gradient: Array, x: Array, weights: Array, output_shape: Array | None, to_input: bool
    ) -> tuple[Array | None, Array]:
        """Backward it is a plain convolution, by filters whose inputs and outputs trade places."""
        filters = self.order.to_ohwi(weights).swapaxes(0, -1)
        placed, crop = self._on_canvas(x.shape, filters.shape[1:-1], output_shape)
        canvas = np.zeros((len(x), *placed.padded, gradient.shape[-1]), gradient.dtype)
        canvas[(slice(None), *crop)] = gradient
        dw = filter_gradient(canvas, self.to_channels_last(x), placed, filters.shape)
        dx = convolution(filters, placed, len(x), self.groups)(canvas)
        dx = self.from_channels_last(dx.reshape(len(x), *placed.output, len(filters)))
        return dx, self.order.from_ohwi(dw.swapaxes(0, -1))

    def _full_dims(self, dims: Shape, size: Shape) -> list[int]:
        extras = self.output_padding or (0,) * len(dims)
        axes = zip(dims, self.window.strides, self.window.spans(size), extras, strict=True)
        return [(dim - 1) * stride + span + extra for dim, stride, span, extra in axes]

    def _output_dims(self, dims: Shape, size: Shape, output_shape: Array | None) -> Shape:
        if output_shape is not None:
            return spatial_dims(tuple(output_shape.tolist()), self.channels_first)
        if self.output_size or self.scales_by_stride:
            scaled = zip(dims, self.window.strides, strict=True)
            return self.output_size or tuple(dim * stride for dim, stride in scaled)
        axes = zip(self._full_dims(dims, size), self.window.pads(dims, size), strict=True)
        return tuple(dim - sum(pair) for dim, pair in axes)

    def _cropping(self, dims: Shape, size: Shape, output_shape: Array | None) -> tuple[Shape, Pads]:
        """The output's spatial dims, and how much of the full result is cropped around it."""
        window, output = self.window, self._output_dims(dims, size, output_shape)
        if not (self.output_size or self.scales_by_stride):
            return output, window.pads(dims if output_shape is None else output, size)
        axes = zip(self._full_dims(dims, size), output, strict=True)
        window = window if window.same else replace(window, padding="SAME_LOWER")
        return output, window.split_padding([max(full - wanted, 0) for full, wanted in axes])

    def _on_canvas(
        self, shape: Shape, size: Shape, output_shape: Array | None
    ) -> tuple[PlacedWindow, list[slice]]:
        """Where each input cell's copy of the filter lands, and the part that is the output."""
        dims = spatial_dims(shape, self.channels_first)
        output, pads = self._cropping(dims, size, output_shape)
        if min(before for before, _ in pads) < 0:
            raise UnsupportedError("there is no kernel for an output that starts before the input")
        window = replace(self.window, padding="VALID")
        steps = zip(dims, window.strides, window.spans(size), output, pads, strict=True)
        canvas = tuple(
            max((dim - 1) * stride + span, before + wanted)
            for dim, stride, span, wanted, (before, _) in steps
        )
        crop = [slice(before, before + dim) for dim, (before, _) in zip(output, pads, strict=True)]
        return replace(window.place(canvas, size), output=dims), crop

    def arguments(self, node: Node) -> dict[str, str]:
        size, pads = self.filter_size(node), None
        sized = node.outputs[0] if self.shape_inputs and node.outputs else node.input(self.slots[0])
        dims: Any = self.declared_dims(sized)
        if not (self.output_size or self.scales_by_stride):
            pads = self.window.known_pads(dims, size)
        elif size and not self.output_size:
            pads = self._cropping((1,) * len(size), size, None)[1]  # The same for any input.
        elif len(dims) == len(size) > 0 and all(isinstance(dim, int) and dim >= 0 for dim in dims):
            pads = self._cropping(dims, size, None)[1]
        return self.window.arguments(size, pads, dilates=False)

    def taps(self, dims: Shape, size: Shape, output_shape: Array | None) -> list[Array]:
        output, pads = self._cropping(dims, size, output_shape)
        return self.window.taps(dims, size, pads, output, transposed=True)

    def terms(
        self, shape: Shape, weights: Shape, output_shape: Array | None, index: Shape
    ) -> Terms:
        if self.groups == 1:
            return super().terms(shape, weights, output_shape, index)
        # Within its group, the element is that of an op with no groups.
        filters, *_, depth = self.order.dims(weights)
        axis, planes = 1 if self.channels_first else -1, self.order.value[1]
        (group, channel), share = divmod(index[axis], filters), depth // self.groups
        narrow = with_dim(shape, axis, share), with_dim(weights, planes, share)
        own = super().terms(*narrow, output_shape, with_dim(index, axis, channel))
        inputs = with_dim(own.inputs, axis, own.inputs[axis] + group * share)
        cells = with_dim(own.weights, planes, own.weights[planes] + group * share)
        return Terms(inputs, cells, index[axis], group * share)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        return (
            super().propagate_receptive_field(sources, inputs, shape) if self.groups == 1 else None
        )
