"""SVDF: filters over the features, then over each filter's recent results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity
from inspector.kernels.fixed_point_math import saturate
from inspector.kernels.recurrent.integer_lstm import IntegerMatrix, rescaler
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.recurrent.nonlinearities import CellActivation
from inspector.ops.recurrent.operands import FloatWeights, Piece


class Svdf(Op):
    """Takes the input, feature weights, time weights, bias and state."""

    rank: int
    """How many filters add up to one output."""
    activation: CellActivation = CellActivation.NONE
    asymmetric: bool = False

    kind = "SVDF"
    traits = Trait.HAS_MACS

    @property
    def state_inputs(self) -> tuple[int, ...]:
        return (4,)

    def prepare(self, context: KernelContext) -> Kernel:
        if context.input().dtype != np.float32:
            return self.quantized(context)

        @cache_by_identity
        def read(feature: Array, time: Array) -> tuple[Any, Array]:
            weights = FloatWeights((None, feature, time), context, self.asymmetric)
            return weights.matrix((Piece(1),)), weights.real(Piece(2))

        def kernel(x: Array, feature: Array, time: Array, bias: Any, state: Array) -> Any:
            filters, time = read(feature, time)
            state = _remember(state, filters.times(x))
            return self.activation(self._over_time(state, time, bias)), state

        return kernel

    def quantized(self, context: KernelContext) -> Kernel:
        source, feature, time, memory = (affine(context.input(slot)) for slot in (0, 1, 2, 4))
        output = affine(context.output())
        if not (
            source.dtype == feature.dtype == output.dtype == np.int8
            and time.dtype == memory.dtype
            and memory.dtype in ((np.int8, np.int16) if context.micro else (np.int16,))
        ):
            raise context.unsupported()
        to_memory = rescaler(source.scale * feature.scale / memory.scale)
        to_output = rescaler(memory.scale * time.scale / output.scale)
        zero = memory.zero_point if context.micro else 0
        read = cache_by_identity(lambda w: IntegerMatrix.of(w, source.zero_point, None, to_memory))

        def kernel(x: Array, feature: Array, time: Array, bias: Any, state: Array) -> Any:
            # The zero point is added after the clamp, so int8 state can wrap.
            state = _remember(state, saturate(read(feature).times(x), context.input(4).bits) + zero)
            # The sums wrap as the runtimes' do, and neither runtime applies the activation.
            sums = self._over_time(state.astype(np.int32) - zero, time, bias)
            return saturate(to_output(sums) + output.zero_point, 8), state

        return kernel

    def _over_time(self, state: Array, time: Array, bias: Array | None) -> Array:
        weights = time.reshape(len(time) // self.rank, -1)
        sums = np.einsum("bum,um->bu", state.reshape(len(state), *weights.shape), weights)
        return sums if bias is None else sums + bias

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(inputs[0].shape[0], inputs[1].shape[0] // self.rank)]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        (batch, features), (filters, memory) = inputs[0] or (), inputs[2] or ()
        each = {"batch": batch, "filters": filters}
        return [each | {"features": features}, each | {"time steps": memory}]


def _remember(state: Array, newest: Array) -> Array:
    """Each filter forgets its oldest result and gains the newest."""
    history = state.reshape(*newest.shape, -1)
    shifted = np.concatenate([history[..., 1:], newest[..., np.newaxis]], -1, dtype=state.dtype)
    return shifted.reshape(state.shape)
