"""Convolution: plain, grouped and depthwise, over any number of spatial axes."""

import math
from collections.abc import Sequence
from typing import Any

from inspector.errors import ModelError
from inspector.ir import Array, Node, Shape
from inspector.ir.formula import names_in
from inspector.kernels.convolution import convolution, filter_gradient, input_gradient
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Operand, Product
from inspector.ops.linear.filters import FilterLayer
from inspector.ops.linear.layer import Summation
from inspector.ops.linear.window import image_shape, spatial_dims


class Convolution(FilterLayer):
    """Each output is a weighted sum of one patch of the padded input. On each spatial axis:

        y[i, o] = activation(bias[o] + Σ x[i × stride + k × dilation − pad, c] × filters[o, k, c])

    The sum is over the filter's cells k and its channels c. Filters with fewer channels than the
    input split it into groups, and read only their own; with one channel they are depthwise.
    `LinearLayer` adds the bias and the activation, and runs the same sums on integers.
    """

    kind = Kind.CONVOLUTION

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        x, weights, _, _ = self.operands(inputs)
        filters = self.order.dims(weights.shape)
        channels = self.channels_last(x.shape)[-1]
        if not names_in((channels, *filters)):
            _groups(channels, filters)
        output = self.window.output_dims(spatial_dims(x.shape, self.channels_first), filters[1:-1])
        return [image_shape(x.shape[0], output, filters[0], self.channels_first)]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        _, *size, depth = self.order.dims(self.operands(inputs)[1])
        return [{"outputs": math.prod(outputs[0]), "filter cells": math.prod(size), "depth": depth}]

    def summation(self, weights: Array, shape: Shape, output_shape: Array | None) -> Summation:
        filters = self.order.to_ohwi(weights)
        batch, *dims, channels = self.channels_last(shape)
        placed = self.window.place(tuple(dims), filters.shape[1:-1])
        convolve = convolution(filters, placed, batch, _groups(channels, filters.shape))

        def sums(x: Array, zero_point: int) -> Array:
            return convolve(placed.pad(self.to_channels_last(x), filters.dtype, 0, zero_point))

        return Summation(sums, (batch, *placed.output, len(filters)))

    def linear_backward(
        self, gradient: Array, x: Array, weights: Array, output_shape: Array | None, to_input: bool
    ) -> tuple[Array | None, Array]:
        """In each product x × w of an output y, w gains dy × x and x gains dy × w."""
        filters, x = self.order.to_ohwi(weights), self.to_channels_last(x)
        placed = self.window.place(x.shape[1:-1], filters.shape[1:-1])
        dw = filter_gradient(placed.pad(x, x.dtype), gradient, placed, filters.shape)
        if not to_input:
            return None, self.order.from_ohwi(dw)
        dx = input_gradient(gradient, filters, placed, x.shape[-1])[placed.interior]
        return self.from_channels_last(dx), self.order.from_ohwi(dw)

    def arguments(self, node: Node) -> dict[str, str]:
        size = self.filter_size(node)
        dims = self.declared_dims(node.input(self.slots[0]))
        return self.window.arguments(size, self.window.known_pads(dims, size))

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        size = self.order.dims(self.operands(inputs)[1].shape)[1:-1]
        return self.window.spans(size), self.window.strides


def _groups(channels: int, filters: Shape) -> int:
    groups, rest = divmod(channels, filters[-1])
    if rest or not groups or filters[0] % groups:
        raise ModelError(f"filters of shape {filters} do not fit {channels} input channels")
    return groups
