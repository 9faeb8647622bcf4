"""Ops that trade blocks of an image's pixels for channels, or for a larger batch."""

import math
from dataclasses import replace

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.padding import pad, padded_shape
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.shape_rules import differ, is_negative, shape_rule, sizes
from inspector.ops.shape.pad import margins_of
from inspector.ops.shape.rearrangement import Rearrangement, stored_zero


class _BlockShuffle(Rearrangement):
    block: int
    channels_first: bool = False
    depth_first: bool = False
    """The channels are grouped by depth, rather than by their place in the block."""

    def forward(self, images: Array) -> Array:
        if self.channels_first:
            return self.shuffle(images.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)
        return self.shuffle(images)

    @shape_rule
    def shapes(self, images: Shape) -> list[Shape]:
        if self.channels_first:
            height, width, channels = self.shuffled(*images[2:], images[1])
            shape: Shape = images[0], channels, height, width
        else:
            shape = images[0], *self.shuffled(*images[1:])
        if differ(math.prod(shape), math.prod(images)):
            raise ValueError(f"it has no whole number of blocks of {self.block}")
        return [shape]

    def shuffle(self, images: Array) -> Array:
        """The op on NHWC images."""
        raise NotImplementedError

    def shuffled(self, *dims: int) -> Shape:
        """The new height, width and channels, from the old."""
        raise NotImplementedError


class DepthToSpace(_BlockShuffle):
    """y[n, h·b + i, w·b + j, c] = x[n, h, w, (i·b + j)·depth + c]"""

    kind = "depth to space"

    def shuffle(self, images: Array) -> Array:
        batch, *dims = images.shape
        height, width, depth = self.shuffled(*dims)
        if self.depth_first:
            images = _regrouped(images, depth)
        blocks = images.reshape(batch, *dims[:2], self.block, self.block * depth)
        return blocks.swapaxes(2, 3).reshape(batch, height, width, depth)

    def shuffled(self, *dims: int) -> Shape:
        height, width, channels = dims
        return height * self.block, width * self.block, channels // self.block**2


class SpaceToDepth(_BlockShuffle):
    """Undoes DepthToSpace."""

    kind = "space to depth"

    def shuffle(self, images: Array) -> Array:
        batch, *dims = images.shape
        rows, columns, depth = self.shuffled(*dims)
        blocks = images.reshape(batch, rows, self.block, columns, self.block * dims[2])
        result = blocks.swapaxes(2, 3).reshape(batch, rows, columns, depth)
        return _regrouped(result, self.block**2) if self.depth_first else result

    def shuffled(self, *dims: int) -> Shape:
        height, width, channels = dims
        return height // self.block, width // self.block, channels * self.block**2


def _regrouped(images: Array, groups: int) -> Array:
    split = images.reshape(*images.shape[:3], groups, images.shape[3] // groups)
    return split.swapaxes(3, 4).reshape(images.shape)


class SpaceToBatch(Rearrangement):
    """Pads the axes after the first, then makes a batch of each position within a block."""

    zero: int = 0

    kind = "space to batch"
    shape_inputs = (1, 2)

    def forward(self, values: Array, block: Array, paddings: Array) -> Array:
        steps, spatial = sizes(block), block.size
        margins = [(0, 0), *margins_of(paddings, spatial), *[(0, 0)] * (values.ndim - spatial - 1)]
        padded = pad(values, margins, self.zero)
        batch, rest = len(values), values.shape[1 + spatial :]
        grid = [dim // step for dim, step in zip(padded.shape[1:], steps, strict=False)]
        pairs = (dim for pair in zip(grid, steps, strict=True) for dim in pair)
        within = range(2, 2 * spatial + 1, 2)
        blocks = np.moveaxis(padded.reshape(batch, *pairs, *rest), within, range(spatial))
        return blocks.reshape(math.prod(steps) * batch, *grid, *rest)

    @shape_rule
    def shapes(self, values: Shape, block: Array, paddings: Array) -> list[Shape]:
        steps, end = sizes(block), 1 + block.size
        padded = padded_shape(values[1:end], margins_of(paddings, block.size))
        grid = [_whole_blocks(*pair) for pair in zip(padded, steps, strict=True)]
        return [(values[0] * math.prod(steps), *grid, *values[end:])]

    def prepare(self, context: KernelContext) -> Kernel:
        paddings = context.input(2).data
        if context.micro and (paddings is None or paddings.any()):
            raise context.unsupported(
                "padding here: TFLite Micro fills it from uninitialized memory"
            )
        return super().prepare(context)

    def quantized(self, context: KernelContext) -> Kernel:
        return replace(self, zero=stored_zero(context.output())).forward

    def filler(self, context: KernelContext) -> int:
        return stored_zero(context.output())


class BatchToSpace(Rearrangement):
    """Undoes SpaceToBatch."""

    kind = "batch to space"
    shape_inputs = (1, 2)

    def forward(self, values: Array, block: Array, crops: Array) -> Array:
        steps, spatial = sizes(block), block.size
        batch, rest = len(values) // math.prod(steps), values.shape[1 + spatial :]
        blocks = values.reshape(*steps, batch, *values.shape[1:])
        interleaved = np.moveaxis(blocks, range(spatial), range(2, 2 * spatial + 1, 2))
        whole = [dim * step for dim, step in zip(values.shape[1:], steps, strict=False)]
        box = [slice(*span) for span in self._kept(values.shape, block, crops)]
        return interleaved.reshape(batch, *whole, *rest)[:, *box]

    @shape_rule
    def shapes(self, values: Shape, block: Array, crops: Array) -> list[Shape]:
        kept = [stop - start for start, stop in self._kept(values, block, crops)]
        batch = _whole_blocks(values[0], math.prod(sizes(block)))
        return [(batch, *kept, *values[1 + block.size :])]

    def _kept(self, shape: Shape, block: Array, crops: Array) -> list[tuple[int, int]]:
        """Where the result starts and stops on each interleaved axis."""
        spans = []
        axes = shape[1 : 1 + block.size], sizes(block), margins_of(crops, block.size)
        for dim, step, (before, after) in zip(*axes, strict=True):
            if is_negative(dim * step - before - after):
                raise ModelError(
                    f"an axis of size {dim * step} is too short to crop {before, after}"
                )
            spans.append((before, dim * step - after))
        return spans


def _whole_blocks(dim: int, block: int) -> int:
    if differ(dim % block, 0):
        raise ValueError(f"{dim} is no whole number of blocks of {block}")
    return dim // block
