"""Weight-only quantization, in which the weights are unpacked to meet a float input."""

import math
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.quantize import unpack_bits
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.linear.dense import FullyConnected


class PackedProduct(Op):
    """A dense layer whose weights are packed several to a byte, with a scale for each block."""

    units: int
    depth: int
    bits: int
    block: int

    kind = Kind.MATRIX_PRODUCT
    traits = Trait.HAS_MACS

    def _unpacked(self, packed: Array) -> Array:
        return unpack_bits(packed, self.bits).reshape(self.units, -1)

    def _weights(self, packed: Array, scales: Array, zero_points: Any, blocks: Any) -> Array:
        """`blocks` gives each input's block, where they do not simply follow each other."""
        steps = self._unpacked(packed).astype(np.float32)
        if blocks is None:
            steps = steps.reshape(self.units, -1, self.block)
            blocks = slice(steps.shape[1])
        else:
            steps, blocks = steps[:, : self.depth, None], blocks[: self.depth]
        if zero_points is None:
            steps -= 2 ** (self.bits - 1)
        else:
            given = self._unpacked(zero_points) if zero_points.dtype == np.uint8 else zero_points
            steps -= given.reshape(self.units, -1, 1)[:, blocks]
        steps *= scales.reshape(self.units, -1, 1)[:, blocks]
        return steps.reshape(self.units, -1)[:, : self.depth]

    def _run(self, weights_of: Kernel, x: Array, *operands: Any) -> Array:
        *encoded, bias = (*operands, None, None, None)[:5]
        return FullyConnected(keeps_dims=True).forward(x, weights_of(*encoded), bias)

    def forward(self, *inputs: Any) -> Array:
        return self._run(self._weights, *inputs)

    def prepare(self, context: KernelContext) -> Kernel:
        weights_of = cache_by_identity(self._weights)
        return lambda *inputs: self._run(weights_of, *inputs)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(*inputs[0].shape[:-1], self.units)]

    def macs(self, inputs: Any, outputs: Any) -> list[Product]:
        return [{"outputs": math.prod(outputs[0]), "depth": self.depth}]

    def packed_values(self, slot: int) -> int | None:
        return self.units * self.depth if slot == 1 else None
