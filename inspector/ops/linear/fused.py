"""A layer with an addend, or an activation that is no clamp, fused into it."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from inspector.ir import Array, Node, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients, passed_back
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.op import Op, Operand, Product, Wrapper
from inspector.ops.base.receptive_field import SourcePositions

_LAYER_OPERANDS = 3


class FusedLayer(Wrapper):
    """A layer of an input, weights and a bias. Any fourth operand is added, before `activation`."""

    layer: Op
    activation: Op

    @property
    def wrapped(self) -> Op:
        return self.layer

    def fused_clamp(self) -> tuple[float, float] | None:
        return self.activation.clamp_range()

    def _total(self, layer: Kernel, inputs: Sequence[Any]) -> Array:
        sums, addend = layer(*inputs[:_LAYER_OPERANDS]), self._addend(inputs)
        return sums if addend is None else sums + addend

    def _addend(self, operands: Sequence[Any]) -> Any:
        return operands[_LAYER_OPERANDS] if len(operands) > _LAYER_OPERANDS else None

    def _run(self, layer: Kernel, *inputs: Any) -> Array:
        return self.activation.forward(self._total(layer, inputs))

    def forward(self, *inputs: Any) -> Array:
        return self._run(self.layer.forward, *inputs)

    def prepare(self, context: KernelContext) -> Kernel:
        return partial(self._run, self.layer.prepare(context))

    def backward(self, step: BackwardContext) -> InputGradients:
        total = self._total(self.layer.forward, step.inputs)
        gradient = passed_back(self.activation, step, step.dy, total)[0]
        assert gradient is not None
        gradients = passed_back(self.layer, step, gradient, *step.inputs[:_LAYER_OPERANDS])
        return (
            gradients
            if self._addend(step.inputs) is None
            else gradients | {_LAYER_OPERANDS: gradient}
        )

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        return self.layer.shapes(*inputs[:_LAYER_OPERANDS])

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        return self.layer.macs(inputs[:_LAYER_OPERANDS], outputs)

    def arguments(self, node: Node) -> dict[str, str]:
        return self.layer.arguments(node)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        added, own = self._addend(sources), sources[:_LAYER_OPERANDS]
        if all(each is None for each in own):
            return added
        found = self.layer.propagate_receptive_field(own, inputs[:_LAYER_OPERANDS], shape)
        return found if found is None or added is None else np.maximum(found, added)

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape] | None:
        return self.layer.sliding(inputs[:_LAYER_OPERANDS])
