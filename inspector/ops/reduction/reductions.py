"""Ops that combine the values along some axes. The axes are their second operand."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array, Shape
from inspector.ir.formula import Undecided, maximum, minimum
from inspector.ir.quantization import integer_range
from inspector.kernels.arrays import widened
from inspector.kernels.fixed_point import StagedKernel
from inspector.ops.base.backward import BackwardContext, InputGradients, no_backward
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.integer_stages import narrate, result_of
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import DataMovement, Op, Operand
from inspector.ops.base.receptive_field import SourcePositions, along, only
from inspector.ops.base.shape_rules import known
from inspector.ops.base.worked_sums import show_values
from inspector.ops.base.worksheet import Worksheet, number
from inspector.ops.elementwise.arithmetic import DIVIDE, refuse_types
from inspector.ops.elementwise.on_formulas import has_formulas
from inspector.ops.reduction import integer
from inspector.ops.reduction.integer import Axes, count_along


class Reducer(Frozen):
    name: str
    apply: Callable[[Array, Axes], Array]
    """On plain numbers. The axes are dropped."""
    integer: Callable[[KernelContext], StagedKernel] | None = None
    """Builds the kernel for a quantized operand, which takes the same arguments."""
    slope: Callable[[Array, Array, Axes], Any] | None = None
    """The derivative by each value, given the values, the result with its axes kept, and those."""
    on_formulas: Callable[[Any, Any], Any] | None = None
    """Combines two elements of a shape, which may be formulas of named dims."""


def resolve_axes(axes: Array, rank: int) -> Axes:
    """In order, each once and counted from the front. A scalar has none, whatever is asked."""
    listed = axes.ravel().tolist() if rank else []
    if not all(-rank <= axis < rank for axis in listed):
        raise ValueError(f"a tensor of {rank} dims does not have the axes {listed}")
    return tuple(sorted({axis % rank for axis in listed}))


def _mean(x: Array, axes: Axes) -> Array:
    if x.dtype.kind in "iu":
        return DIVIDE.apply(x.sum(axes, np.int64), np.array(max(count_along(x, axes), 1)))
    return x.sum(axes) / count_along(x, axes)


def _ends(dtype: np.dtype[Any]) -> tuple[Any, Any]:
    """The least and greatest finite values, which the runtimes start a search from."""
    if dtype.kind == "f":
        return np.finfo(dtype).min, np.finfo(dtype).max
    return (False, True) if dtype.kind == "b" else integer_range(dtype)


def _maximum(x: Array, axes: Axes) -> Array:
    return x.max(axes, initial=_ends(x.dtype)[0])


def _minimum(x: Array, axes: Axes) -> Array:
    return x.min(axes, initial=_ends(x.dtype)[1])


def _shared_by_equals(x: Array, y: Array, axes: Axes) -> Array:
    return (x == y) / np.sum(x == y, axes, keepdims=True)


def _product_of_others(x: Array, y: Array, axes: Axes) -> Array:
    """Not y / x, since a value may be zero."""
    zero = x == 0
    others = np.where(zero, 1, x).prod(axes, keepdims=True) / np.where(zero, 1, x)
    return np.where(zero.sum(axes, keepdims=True) > zero, 0, others)


def norm_slope(x: Array, norm: Array, power: float) -> Array:
    return np.sign(x) * (abs(x) / np.where(norm, norm, 1)) ** (power - 1)


def _from_infinity(extreme: Reducer, find: Callable[..., Array], start: float) -> Reducer:
    """The runtimes of TFLite start from the largest finite float instead."""

    def apply(x: Array, axes: Axes) -> Array:
        return extreme.apply(x, axes) if x.dtype.kind in "biu" else find(x, axes, initial=start)

    return replace(extreme, apply=apply)


def _log_sum_exp(x: Array, axes: Axes) -> Array:
    top = np.nan_to_num(x.max(axes, keepdims=True, initial=-np.inf), posinf=0, neginf=0)
    return np.log(np.exp(x - top).sum(axes)) + top.squeeze(axes)


def norm(power: float) -> Reducer:
    def apply(x: Array, axes: Axes) -> Array:
        return np.asarray((abs(x) ** power).sum(axes) ** (1 / power)).astype(x.dtype)

    return Reducer(f"L{power:g} norm", apply, slope=lambda x, y, axes: norm_slope(x, y, power))


SUM = Reducer(
    "sum",
    lambda x, axes: x.sum(axes, x.dtype),
    integer.sum_or_mean,
    slope=lambda x, y, axes: 1,
    on_formulas=operator.add,
)
MEAN = Reducer(
    "mean",
    _mean,
    lambda context: integer.sum_or_mean(context, average=True),
    slope=lambda x, y, axes: 1 / count_along(x, axes),
)
PRODUCT = Reducer(
    "product",
    lambda x, axes: x.prod(axes, x.dtype),
    integer.rescaled_product,
    slope=_product_of_others,
    on_formulas=operator.mul,
)
MAXIMUM = Reducer("maximum", _maximum, integer.on_stored(_maximum), _shared_by_equals, maximum)
MINIMUM = Reducer("minimum", _minimum, integer.on_stored(_minimum), _shared_by_equals, minimum)
ANY = Reducer("any", np.any)
ALL = Reducer("all", np.all)
UNBOUNDED_MAXIMUM = _from_infinity(MAXIMUM, np.max, -np.inf)
UNBOUNDED_MINIMUM = _from_infinity(MINIMUM, np.min, np.inf)
SUM_OF_MAGNITUDES = Reducer(
    "sum of magnitudes",
    lambda x, axes: abs(x).sum(axes, x.dtype),
    slope=lambda x, y, axes: np.sign(x),
)
SUM_OF_SQUARES = Reducer(
    "sum of squares", lambda x, axes: (x * x).sum(axes, x.dtype), slope=lambda x, y, axes: 2 * x
)
LOG_SUM = Reducer(
    "log of the sum", lambda x, axes: np.log(x.sum(axes)), slope=lambda x, y, axes: np.exp(-y)
)
LOG_SUM_EXP = Reducer(
    "log of the sum of exps", _log_sum_exp, slope=lambda x, y, axes: np.exp(x - y)
)


class AlongAxes(Op):
    """An op that leaves one value for the axes that its second operand lists."""

    shape_inputs = (1,)
    keep_dims: bool
    axes: Axes = field(default=(), kw_only=True)
    """For when there is no second operand."""
    none_means_all: bool = field(default=False, kw_only=True)

    def axes_for(self, rank: int, listed: Array | None = None) -> Axes:
        """The axes that are combined, given the second operand if there is one."""
        axes = resolve_axes(np.array(self.axes) if listed is None else listed, rank)
        return tuple(range(rank)) if self.none_means_all and not axes else axes

    def _known_axes(self, x: Operand, listed: Operand | None = None) -> Axes | None:
        unknown = listed is not None and listed.value is None
        return None if unknown else self.axes_for(len(x.shape), known(listed))

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        axes = self._known_axes(*inputs)
        return None if axes is None else [self._reduced(inputs[0].shape, axes)]

    def _reduced(self, shape: Shape, axes: Axes) -> Shape:
        if self.keep_dims:
            return tuple(1 if axis in axes else dim for axis, dim in enumerate(shape))
        return tuple(dim for axis, dim in enumerate(shape) if axis not in axes)

    def _run(self, apply: Callable[[Array, Axes], Array], x: Array, listed: Array | None) -> Array:
        axes = self.axes_for(x.ndim, listed)
        return np.asarray(apply(x, axes)).reshape(self._reduced(x.shape, axes))

    def _show_values(self, sheet: Worksheet, least_first: bool = False) -> Array:
        axes, at = self.axes_for(sheet.inputs[0].ndim, *sheet.inputs[1:]), list(sheet.index)
        for axis in () if self.keep_dims else axes:
            at.insert(axis, 0)
        return show_values(sheet, axes, tuple(at), least_first)

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        axes = self._known_axes(*inputs)
        if axes is None:
            return None
        found = along(only(sources), axes)
        return found if found is None or self.keep_dims else found.squeeze(axes)


class Reduce(AlongAxes):
    """y = reduction(the values along the axes). The reductions are the rows of the table above."""

    reduction: Reducer

    @property
    def kind(self) -> str:
        return f"reduce to {self.reduction.name}"

    def forward(self, x: Array, axes: Array | None = None) -> Array:
        if has_formulas(x):
            if self.reduction.on_formulas is None:
                raise Undecided(f"the {self.reduction.name} of a shape")
            combine = np.frompyfunc(self.reduction.on_formulas, 2, 1, identity=None)
            return self._run(combine.reduce, x, axes)
        return self._run(self.reduction.apply, widened(x), axes).astype(x.dtype, copy=False)

    def backward(self, step: BackwardContext) -> InputGradients:
        if self.reduction.slope is None:
            raise no_backward()
        x, axes = step.x, self.axes_for(step.x.ndim, *step.inputs[1:])
        kept = [1 if axis in axes else dim for axis, dim in enumerate(x.shape)]
        slope = self.reduction.slope(x, step.y.reshape(kept), axes)
        return {0: np.broadcast_to(step.dy.reshape(kept) * slope, x.shape)}

    def prepare(self, context: KernelContext) -> Kernel:
        refuse_types(context, "O")
        return super().prepare(context)

    def stages(self, context: KernelContext) -> StagedKernel:
        """They take the axes as `resolve_axes` gives them."""
        if self.reduction.integer is None:
            raise context.unsupported()
        return self.reduction.integer(context)

    def quantized(self, context: KernelContext) -> Kernel:
        compute = result_of(self.stages(context))
        return lambda x, axes: self._run(compute, x, axes)

    def explain(self, sheet: Worksheet) -> None:
        reduction = self.reduction
        values = self._show_values(sheet, reduction is MINIMUM or reduction is ALL)
        count, formula = values.size, f"of {values.size:,} values"
        if not count:
            return
        if sheet.context.quantized:
            stages = self.stages(sheet.context)
            narrate(stages, sheet, stages(values, (0,)))
            return
        result = reduction.apply(values, (0,))
        if reduction is MEAN:
            total = sheet.step("sum", formula, sheet.total(values, 1 / count))
            formula = f"{number(total)} ÷ {count}"
        elif reduction is SUM:
            sheet.total(values)
        elif reduction is PRODUCT:
            sheet.magnitude = float(abs(result)) * count
        sheet.step(reduction.name, formula, result)


class PositionOfExtreme(AlongAxes, DataMovement):
    """The index of the first largest, or smallest, value along one axis."""

    largest: bool
    last: bool = False
    """Among equals, the last rather than the first."""

    traits = Trait.MOVES_DATA

    @property
    def kind(self) -> str:
        return "argmax" if self.largest else "argmin"

    def _find(self, x: Array, axes: Axes) -> Array:
        (axis,) = axes or (0,)
        find = np.argmax if self.largest else np.argmin
        return x.shape[axis] - 1 - find(np.flip(x, axis), axis) if self.last else find(x, axis)

    def forward(self, x: Array, axis: Array | None = None) -> Array:
        return self._run(self._find, x, axis)

    def explain(self, sheet: Worksheet) -> None:
        values = self._show_values(sheet, not self.largest)
        position = self.forward(values, np.array(0)).item()
        which = f"{'last' if self.last else 'first'} {'largest' if self.largest else 'smallest'}"
        sheet.step("position", f"of the {which} value, {number(values[position])}", position)
