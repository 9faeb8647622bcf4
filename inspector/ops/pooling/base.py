"""What all pools share: the window, the layout, the activation and the worked example."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.ir import Array, Node, Shape, dims_text
from inspector.ir.quantization import integer_range
from inspector.kernels.arrays import reserve
from inspector.kernels.pooling import pool_gradient
from inspector.kernels.windows import PlacedWindow
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand
from inspector.ops.base.receptive_field import SourcePositions, through_taps
from inspector.ops.base.worksheet import Block, Worksheet, plain, within_reach
from inspector.ops.linear.window import Window, as_matrix, image_shape, spatial_dims


class Pool(Op):
    """Each channel is pooled by itself. A subclass gives a window's value and its gradient."""

    window: Window
    size: Shape
    activation: Activation = Activation.NONE
    channels_first: bool = False

    traits = Trait.KEEPS_RANGE

    def fused_clamp(self) -> tuple[float, float] | None:
        return self.activation.clamp

    def pool(self, x: Array, placed: PlacedWindow) -> Array:
        """A new array; both have their channels last."""
        raise NotImplementedError

    def cell_gradients(
        self, gradient: Array, x: Array, y: Array, placed: PlacedWindow
    ) -> Iterator[Array]:
        """What each cell of the window in turn gets of the gradient, with the channels last."""
        raise NotImplementedError

    def _pooled(self, x: Array) -> Array:
        x = np.moveaxis(x, 1, -1) if self.channels_first else x
        placed = self.window.place(x.shape[1:-1], self.size)
        reserve((len(x), *placed.padded, x.shape[-1]), x.dtype)
        result = self.pool(x, placed)
        return np.moveaxis(result, -1, 1) if self.channels_first else result

    def forward(self, x: Array) -> Array:
        return self.activation.apply(self._pooled(x))

    def backward(self, step: BackwardContext) -> InputGradients:
        gradient, x, y = (
            np.moveaxis(each, 1, -1) if self.channels_first else each
            for each in (self.activation.backward(step.dy, step.y), step.x, step.y)
        )
        placed = self.window.place(x.shape[1:-1], self.size)
        dx = pool_gradient(x, self.cell_gradients(gradient, x, y, placed), placed)
        return {0: np.moveaxis(dx, -1, 1) if self.channels_first else dx}

    def quantized(self, context: KernelContext) -> Kernel:
        """The runtimes pool the stored values: input and output share their quantization."""
        output = affine(context.output())
        if context.input().dtype != output.dtype or output.dtype.itemsize > 2:
            raise context.unsupported()
        clamp = self.activation.stored_range(output)
        if clamp == integer_range(output.dtype):
            return self._pooled
        return lambda x: self._pooled(x).clip(*clamp)

    def shapes(self, x: Operand) -> list[Shape]:  # type: ignore[override]
        output = self.window.output_dims(spatial_dims(x.shape, self.channels_first), self.size)
        channels = x.shape[1 if self.channels_first else -1]
        return [image_shape(x.shape[0], output, channels, self.channels_first)]

    def arguments(self, node: Node) -> dict[str, str]:
        x = node.input(0)
        dims = spatial_dims(() if x is None else x.shape_signature or x.shape, self.channels_first)
        pads = self.window.known_pads(dims, self.size)
        return self.window.arguments(self.size, pads, dilates=False)

    def _taps(self, shape: Shape) -> list[Array]:
        dims = spatial_dims(shape, self.channels_first)
        placed = self.window.place(dims, self.size)
        return self.window.taps(dims, self.size, placed.pads, placed.output)

    def explain(self, sheet: Worksheet) -> None:
        x, index = sheet.inputs[0], sheet.index
        lines = zip(self._taps(x.shape), spatial_dims(index, self.channels_first), strict=True)
        under: Any = as_matrix([line[at] for line, at in lines])
        channel = index[1 if self.channels_first else -1]
        at = np.broadcast_arrays(*image_shape(index[0], under, channel, self.channels_first))
        inside, window = np.min(at, axis=0) >= 0, x[tuple(at)]
        values = self.cells(window[inside], x.shape, index)
        if not values.size:
            return
        in_a_row = replace(self, window=Window((1,), (1,), "VALID"), size=values.shape)
        placed = in_a_row.window.place(values.shape, values.shape)
        pooled = in_a_row.pool(values.reshape(1, -1, 1), placed).ravel()
        marked = inside & self.narrate(sheet, values, pooled, window)
        part = within_reach(inside.shape, divmod(int(marked.argmax()), inside.shape[1]))
        grid = sheet.grid("input", 0, tuple(axis[part] for axis in at), marked=marked[part])
        whole = "The" if inside[part].size == inside.size else "Part of the"
        title = f"{whole} {dims_text(self.size)} window on channel {channel}"
        sheet.blocks.append(Block(title, (grid,)))
        if sheet.context.quantized:
            clamp = self.activation.stored_range(affine(sheet.output))
            sheet.clamp(pooled, clamp, pooled.clip(*clamp))
        else:
            sheet.activate(self.activation, plain(pooled))

    def cells(self, values: Array, shape: Shape, index: Shape) -> Array:
        """The values that are pooled for one element, given those on the input."""
        return values

    def narrate(self, sheet: Worksheet, values: Array, pooled: Array, window: Array) -> Any:
        """The steps from `values` to `pooled`. Gives which cells of the window to mark."""
        sheet.result("pool", f"of {values.size} values", pooled)
        return False

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        assert sources[0] is not None
        axes = spatial_dims(tuple(range(len(shape))), self.channels_first)
        return through_taps(sources[0], axes, self._taps(inputs[0].shape))

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape]:
        return self.window.spans(self.size), self.window.strides
