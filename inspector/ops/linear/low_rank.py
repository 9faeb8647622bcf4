"""A dense layer with a low-rank adapter (LoRA)."""

import math
from collections.abc import Sequence
from typing import Any

from inspector.ir import Array, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand, Product
from inspector.ops.base.receptive_field import SourcePositions
from inspector.ops.linear.matmul import MatrixProduct


class LowRankDense(Op):
    """x·weights + bias + scale × x·down·up. Only `down` and `up` are trained."""

    scale: float

    frozen_inputs = (1, 2)
    kind = "low-rank matrix product"
    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    def forward(self, *inputs: Any) -> Array:
        x, weights, bias, down, up = inputs
        result = x @ weights + (x @ down @ up) * self.scale
        return result if bias is None else result + bias

    def backward(self, step: BackwardContext) -> InputGradients:
        x, weights, bias, down, up = step.inputs
        rows, gradient = (each.reshape(-1, each.shape[-1]) for each in (x, step.dy))
        narrow = gradient @ up.T * self.scale
        return {
            0: (gradient @ weights.T + narrow @ down.T).reshape(x.shape),
            1: rows.T @ gradient if 1 in step.wanted else None,
            2: None if bias is None else gradient.sum(0),
            3: rows.T @ narrow,
            4: (rows @ down).T @ gradient * self.scale,
        }

    def shapes(self, *inputs: Operand | None) -> list[Shape]:
        return MatrixProduct().shapes(*inputs[:3])

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        assert inputs[3] is not None
        (depth, rank), count = inputs[3], math.prod(outputs[0])
        return [
            {"outputs": count, "depth": depth},
            {"rows": math.prod(outputs[0][:-1]), "rank": rank, "depth": depth},
            {"outputs": count, "rank": rank},
        ]

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        return MatrixProduct().propagate_receptive_field(sources, inputs, shape)
