"""Ops that take their scales and zero points as operands, seen as ops on real numbers."""

from typing import Any, NamedTuple

import numpy as np

from inspector.analysis.patterns.plumbing import Plumbing
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op, Wrapper


class RealForm(NamedTuple):
    op: Op
    inputs: tuple[Tensor | None, ...]


class QLinearNodes:
    """All is empty for a graph without such ops."""

    def __init__(self, plumbing: Plumbing) -> None:
        self.forms: dict[Node, RealForm] = {}
        self.conversions: set[Node] = set()
        self.opaque: set[Node] = set()
        """They take the stored integers for something other than their tensor's real numbers."""
        self.rectified: set[Node] = set()
        """Their range starts at 0, so it may do the work of a ReLU that the quantizer dropped."""
        if any(_output_scale(op) is not None for op in plumbing.ops.values()):
            for node, op in plumbing.ops.items():
                if node.outputs[0] not in plumbing.settings and not self._follow(node, op):
                    self.opaque.add(node)

    def _follow(self, node: Node, op: Op) -> bool:
        result, kind = node.outputs[0], op.kind
        if kind in (Kind.QUANTIZE, Kind.DEQUANTIZE):
            if _states(node, result if kind == Kind.QUANTIZE else node.input(0), 1):
                self.conversions.add(node)
            return True
        if not isinstance(op, Wrapper) or (output_scale := _output_scale(op)) is None:
            scales = {t.quantization for t in node.inputs if t and t.quantization}
            return not scales or (Trait.MOVES_DATA in op.traits and scales == {result.quantization})
        layer = op.linear_operands()
        slots = (layer.input, layer.weights) if layer else getattr(op, "operands", ())
        if node.input(output_scale) and not _states(node, result, output_scale):
            return False
        if not all(_states(node, node.input(slot), slot + 1) for slot in slots):
            return False
        if starts_at_zero(result):
            self.rectified.add(node)
        bias = layer and layer.bias and node.input(layer.bias)
        if not bias and getattr(op, "alpha", 1) == 1:
            self.forms[node] = RealForm(op.wrapped, tuple(map(node.input, slots)))
        return True


def _states(node: Node, tensor: Tensor | None, slot: int) -> bool:
    """Whether the scale in `slot` and the zero point after it are the tensor's own."""
    scale, zero_point = node.input(slot), node.input(slot + 1)
    if not (tensor and (own := tensor.quantization) and scale):
        return False
    pairs: Any = (own.scales, scale.data), (own.zero_points, zero_point.data if zero_point else 0)
    return all(np.size(b) in (1, a.size) and (a.ravel() == np.ravel(b)).all() for a, b in pairs)


def starts_at_zero(tensor: Tensor) -> bool:
    own = tensor.quantization if tensor.dtype.kind in "iu" else None
    return bool(own and (own.zero_points == np.iinfo(tensor.dtype).min).all())


def _output_scale(op: Op) -> int | None:
    return getattr(op, "output_scale", None)
