"""16-bit floats are a way to store numbers: a node works in wider ones, and rounds once.

Squares, sums and products on the way soon overflow, vanish or stall in 16 bits, even where the
result fits. ONNX Runtime's CPU kernels widen them too.
"""

from collections.abc import Container, Iterable
from functools import partial
from typing import Any

import numpy as np

from inspector.binding import Family
from inspector.ir import Node, Tensor
from inspector.ir.formats import UNKNOWN_TYPE
from inspector.kernels.arrays import cache_by_identity
from inspector.ops.base.context import Kernel, as_tuple
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.runtime.plan import Plan, PlanStep

_STATISTICS = frozenset((Family.POOL, Family.NORMALIZATION, Family.REDUCTION))
_LAYERS = _STATISTICS | {Family.CONVOLUTION, Family.DENSE, Family.RECURRENT, Family.ACTIVATION}


def _is_half(dtype: np.dtype[Any]) -> bool:
    return dtype.itemsize == 2 and dtype.kind in "fV"


def in_working_precision(
    kernel: Kernel, plan: Plan, step: PlanStep, callers: Iterable[Node]
) -> Kernel:
    # TFLite's kernels are picked by their operands' stored types, so they widen their own.
    if plan.arithmetic.is_tflite or step.uses_context:
        return kernel
    # The graph by which a standard defines an op states each rounding itself.
    if any(plan.dialect.operator(caller).family is not Family.CONTROL for caller in callers):
        return kernel
    family = plan.dialect.operator(step.node).family
    assert isinstance(step.op, Op)
    if _needs_widening(step.node, step.op, family):
        return _with_widening(kernel, step.node, family, plan.constants)
    return kernel


def _needs_widening(node: Node, op: Op, family: Family) -> bool:
    """Whether the node may give 16-bit floats, and takes more than one step to them."""
    if family not in _LAYERS and Trait.ACCUMULATES not in op.traits:
        return False
    return any(_is_half(t.dtype) or t.type_name == UNKNOWN_TYPE for t in node.outputs[:1])


def _with_widening(
    kernel: Kernel, node: Node, family: Family, constants: Container[Tensor | None]
) -> Kernel:
    """`constants` are widened once, so that the kernel finds its weights unchanged."""

    def widen(x: Any) -> Any:
        if x is None or not _is_half(x.dtype):
            return x
        # bfloat16 has float32's range, so its squares need more.
        return x.astype(np.float64 if x.dtype.kind == "V" and family in _STATISTICS else np.float32)

    converters = [cache_by_identity(widen) if t in constants else widen for t in node.inputs]
    return partial(_run, kernel, converters, [t.type_name == UNKNOWN_TYPE for t in node.outputs])


def _run(kernel: Kernel, converters: list[Kernel], untyped: list[bool], *inputs: Any) -> Any:
    """The executor rounds each result to its tensor's type; one without follows the input."""
    results = as_tuple(kernel(*(each(x) for each, x in zip(converters, inputs, strict=True))))
    if not _is_half(dtype := inputs[0].dtype):
        return results
    return tuple(
        result.astype(dtype) if follows and result.dtype.kind == "f" else result
        for result, follows in zip(results, untyped, strict=False)
    )
