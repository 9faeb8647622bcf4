"""Any DALI argument may come from another operator, so an op is put together for each sample."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import field
from functools import partial
from typing import Any

import numpy as np

from inspector.errors import InspectorError, ModelError, RunError, UnsupportedError
from inspector.formats.dali.loader.arguments import DType, numpy_type
from inspector.formats.dali.loader.inference import assumed_axes, listed
from inspector.formats.table import Family, Operator
from inspector.frozen import Frozen
from inspector.ir import Array, Node, Shape, Tensor
from inspector.kernels.fixed_point import round_half_away
from inspector.ops.base.context import Kernel, KernelContext, as_tuple
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op, Operand
from inspector.ops.elementwise.cast import Cast


class SampleArguments(Frozen):
    """A node's arguments for one sample."""

    node: Node
    arguments: Mapping[str, Any]
    notes: list[str] = field(default_factory=list)

    def __contains__(self, name: str) -> bool:
        return name in self.arguments

    def one(self, name: str, default: Any = None) -> Any:
        value = self.arguments.get(name, default)
        return np.asarray(value).item() if isinstance(value, np.ndarray | tuple) else value

    def several(self, name: str, default: Any = ()) -> list[Any]:
        return listed(self.arguments.get(name, default))

    def dtype(self, default: Any) -> DType:
        name = self.one("dtype", self.one("output_dtype"))
        dtype = np.dtype(default) if name is None else numpy_type(name)
        if dtype is None:
            raise UnsupportedError(f"there is no kernel for the type {name}")
        return dtype

    @property
    def axes(self) -> str:
        """The layout of the first input, if the pipeline tells it."""
        first = self.node.input(0)
        return self.one("input_layout", first.layout.axes if first else "")

    def image_axes(self, sample: Array) -> str:
        axes = self.axes or assumed_axes(self.node.op, sample.ndim)
        if len(axes) != sample.ndim or not {"H", "W"} <= set(axes):
            raise RunError(f"a sample of shape {sample.shape} and layout {axes!r} is no image")
        note = f"{self.node.label}: the layout is not stated, so {axes} is assumed, as in DALI"
        if not self.axes and note not in self.notes:
            self.notes.append(note)
        return axes


Compute = Callable[..., Any]
"""Takes the SampleArguments, then one sample of each regular input."""

_KINDS = {
    **dict.fromkeys(("Reshape", "Squeeze", "ExpandDims"), Kind.RESHAPE),
    **dict.fromkeys(("Cast", "CastLike"), Kind.CAST),
    "Cat": Kind.CONCATENATE,
    "Copy": Kind.IDENTITY,
    "TensorSubscript": "slice",
}
"""For the operators whose kind is not their name."""


class SampleOp(Op):
    node: Node
    compute: Compute

    @property
    def kind(self) -> str:
        return _KINDS.get(self.node.op, self.node.op.lower())

    @property
    def _argument_names(self) -> tuple[str, ...]:
        return self.node.attributes.get("argument_inputs", ())

    def forward(self, *inputs: Array) -> tuple[Array, ...]:
        return self._run([], *inputs)

    def prepare(self, context: KernelContext) -> Kernel:
        return partial(self._run, context.notes)

    def _run(self, notes: list[str], *inputs: Array) -> tuple[Array, ...]:
        count = len(inputs) - len(self._argument_names)
        given = dict(zip(self._argument_names, inputs[count:], strict=True))
        call = SampleArguments(self.node, {**self.node.attributes, **given}, notes)
        results = tuple(map(np.asarray, as_tuple(self.compute(call, *inputs[:count]))))
        for tensor, result in zip(self.node.outputs, results, strict=False):
            _check(tensor, result)
        return results

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        operands = [operand for operand in inputs if operand]
        if any(o.value is None for o in operands[len(operands) - len(self._argument_names) :]):
            return None
        # Stand-in values can fail where real ones would not, as a divisor or as a shape.
        with suppress(InspectorError):
            if self.node.op != "Reshape" or all(operand.value for operand in operands[1:]):
                samples = (o.value() if o.value else o.zeros() for o in operands)
                if all(operand.dtype != object for operand in operands):
                    return [result.shape for result in self.forward(*samples)]
        return None


def _check(tensor: Tensor, result: Array) -> None:
    """DALI too stops if an output is not as declared."""
    wrong_type = tensor.dtype not in (object, result.dtype)
    if wrong_type or (tensor.has_rank and result.ndim != len(tensor.shape)):
        raise ModelError(
            f"{tensor.label!r} is declared as {tensor.dims} {tensor.type_name}, "
            f"but a sample has the shape {result.shape} and the type {result.dtype}"
        )


def runnable(family: Family, roles: str, about: str, compute: Compute) -> Operator:
    return Operator(family, roles, about, partial(SampleOp, compute=compute))


def converted(values: Array, dtype: DType) -> Array:
    """DALI's conversion: to the nearest value, ties away from zero, and the ends saturate."""
    if dtype.kind in "iub" and values.dtype.kind == "f":
        values = round_half_away(values)
    elif dtype.kind in "iu" and values.dtype.kind in "iu":
        have, want = np.iinfo(values.dtype), np.iinfo(dtype)
        values = values.clip(max(have.min, want.min), min(have.max, want.max))
    return np.asarray(Cast(dtype).forward(np.asarray(values)))
