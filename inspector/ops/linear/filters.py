"""What both kinds of convolution share: how filters lie, and which inputs an output reads."""

from collections.abc import Sequence
from enum import Enum
from typing import Any

import numpy as np

from inspector.ir import Array, Dim, Node, Shape, Tensor
from inspector.ops.base.receptive_field import SourcePositions, only, through_taps
from inspector.ops.base.worked_sums import Terms
from inspector.ops.linear.layer import LinearLayer
from inspector.ops.linear.window import Window, as_matrix, image_shape, spatial_dims


class FilterOrder(Enum):
    """Where a filter has its output and input channels. HW stands for all its spatial axes."""

    OHWI = (0, -1)
    IHWO = (-1, 0)
    OIHW = (0, 1)
    IOHW = (1, 0)
    HWIO = (-1, -2)
    HWOI = (-2, -1)

    def to_ohwi(self, filters: Array) -> Array:
        return np.moveaxis(filters, self.value, (0, -1))

    def from_ohwi(self, filters: Array) -> Array:
        return np.moveaxis(filters, (0, -1), self.value)

    def dims(self, shape: Shape) -> Shape:
        """(outputs, *size, inputs)."""
        outputs, inputs = self.value
        ends = outputs % len(shape), inputs % len(shape)
        size = [dim for axis, dim in enumerate(shape) if axis not in ends]
        return (shape[outputs], *size, shape[inputs])


class FilterLayer(LinearLayer):
    window: Window
    order: FilterOrder = FilterOrder.OHWI
    channels_first: bool = False

    def channel_axis(self, rank: int) -> int:
        return self.order.value[0] % rank

    def by_channel(self, weights: Array) -> Array:
        filters = self.order.to_ohwi(weights)
        return filters.reshape(len(filters), -1)

    def from_channels_last(self, result: Array) -> Array:
        return np.moveaxis(result, -1, 1) if self.channels_first else result

    def channels_last(self, index: Shape) -> Shape:
        return (index[0], *index[2:], index[1]) if self.channels_first else index

    def taps(self, dims: Shape, size: Shape, output_shape: Array | None) -> list[Array]:
        placed = self.window.place(dims, size)
        return self.window.taps(dims, size, placed.pads, placed.output)

    def terms(
        self, shape: Shape, weights: Shape, output_shape: Array | None, index: Shape
    ) -> Terms:
        image, *position, channel = self.channels_last(index)
        _, *dims, channels = self.channels_last(shape)
        filters, *size, depth = self.order.dims(weights)
        taps = self.taps(tuple(dims), tuple(size), output_shape)
        under: Any = as_matrix([line[at] for line, at in zip(taps, position, strict=True)])
        first = channel // (filters // (channels // depth)) * depth
        planes: Any = np.arange(depth).reshape(-1, 1, 1)
        cells: list[Any] = as_matrix([np.arange(count) for count in size])
        ends = {
            self.order.value[0] % len(weights): channel,
            self.order.value[1] % len(weights): planes,
        }
        for axis in sorted(ends):
            cells.insert(axis, ends[axis])
        inputs = image_shape(image, under, first + planes, self.channels_first)
        return Terms(inputs, tuple(cells), channel, first)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        x, weights, _, output_shape = self.operands(inputs)
        found = only(sources, self.slots[0])
        if found is None or (output_shape and output_shape.value is None):
            return None
        filters, *size, depth = self.order.dims(weights.shape)
        dims, found = spatial_dims(x.shape, self.channels_first), self.to_channels_last(found)
        if found.shape[-1] > 1:
            found = found.reshape(*found.shape[:-1], -1, depth).max(-1)
            found = found.repeat(filters // found.shape[-1], -1)
        taps = self.taps(dims, tuple(size), output_shape and output_shape.value())
        return self.from_channels_last(through_taps(found, range(1, len(dims) + 1), taps))

    def to_channels_last(self, x: Array) -> Array:
        return np.moveaxis(x, 1, -1) if self.channels_first else x

    def filter_size(self, node: Node) -> Shape:
        filters = node.input(self.slots[1])
        known = filters is not None and len(filters.shape) == len(self.window.strides) + 2
        return self.order.dims(filters.shape)[1:-1] if filters and known else ()

    def declared_dims(self, tensor: Tensor | None) -> tuple[Dim, ...]:
        dims = () if tensor is None else tensor.shape_signature or tensor.shape
        return spatial_dims(dims, self.channels_first)
