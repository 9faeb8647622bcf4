"""Element-wise functions of two operands, which broadcast against each other."""

import operator
from collections.abc import Callable
from functools import reduce
from itertools import accumulate
from typing import Any

import numpy as np

from inspector.errors import RunError
from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.ir.formula import maximum, minimum
from inspector.kernels.arrays import reserve
from inspector.kernels.fixed_point import StagedKernel
from inspector.kernels.lookup_tables import tabulated_pairs
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import BackwardContext, InputGradients, no_backward
from inspector.ops.base.context import Kernel, KernelContext, affine
from inspector.ops.base.integer_stages import narrate, result_of
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.shapes import Broadcasting
from inspector.ops.base.worksheet import Worksheet, added, number
from inspector.ops.elementwise import integer_binary as integer
from inspector.ops.elementwise import on_formulas
from inspector.ops.elementwise.integer_binary import Combine
from inspector.ops.elementwise.on_formulas import has_formulas

Slope = Callable[[Array, Array], Any]


class BinaryFunction(Frozen):
    name: str
    apply: Combine
    """On plain numbers. It returns a new array."""
    integer: Callable[[Combine, KernelContext, Activation], StagedKernel] | None = None
    """Builds the kernel for quantized operands, given `apply`."""
    divides: bool = False
    """An integer divisor of zero stops the run, as it does in the runtimes."""
    slopes: tuple[Slope, Slope] | None = None
    """The derivatives by each operand."""
    on_formulas: Callable[[Any, Any], Any] | None = None
    """On two elements of shapes, which may be formulas of named dims."""
    refused_types: str = "O"
    """The NumPy dtype kinds that it has no meaning for."""


_SIGNS = {"add": "+", "subtract": "−", "multiply": "×", "divide": "÷", "power": "^"}


class Binary(Broadcasting):
    """result = activation(function(x, y)). The functions are the rows of the table below."""

    function: BinaryFunction
    activation: Activation = Activation.NONE
    shifts_powers_of_two: bool = False
    """An int16 sum or difference whose scales are all powers of two is aligned by shifts alone."""

    @property
    def kind(self) -> str:
        return self.function.name

    def fused_clamp(self) -> tuple[float, float] | None:
        unclamped = self.activation in (Activation.NONE, Activation.OTHER)
        return None if unclamped else self.activation.range

    def forward(self, x: Array, y: Array) -> Array:
        self._check(x, y, 0)
        if has_formulas(x) or has_formulas(y):
            return on_formulas.each(self.function.on_formulas, x, y)
        return self.activation.apply(self.function.apply(x, y))

    def backward(self, step: BackwardContext) -> InputGradients:
        slopes = self.function.slopes
        if slopes is None:
            raise no_backward()
        gradient = self.activation.backward(step.dy, step.y)
        return {slot: gradient * slopes[slot](*step.inputs) for slot in step.wanted}

    @property
    def traits(self) -> Trait:
        return Trait.LEARNS_SCALARS if self.function is PRELU else Trait.NONE

    def prepare(self, context: KernelContext) -> Kernel:
        refuse_types(context, self.function.refused_types)
        if self._skips_activation(context):
            return Binary(ADD).forward
        return super().prepare(context)

    def _skips_activation(self, context: KernelContext) -> bool:
        return context.micro and self.function is ADD and context.output().dtype == np.int32

    def explain(self, sheet: Worksheet) -> None:
        x, y = (sheet.operand(name, at, sheet.broadcast_index(at)) for at, name in enumerate("xy"))
        name, skips = self.function.name, self._skips_activation(sheet.context)
        sign = _SIGNS.get(name, "with")
        if sheet.context.quantized and not skips:
            stages = self.stages(sheet.context)
            narrate(stages, sheet, {"x": x, "y": y} | stages(x, y))
            # The integer kernels are shared, and do not know which function they apply.
            for at, step in enumerate(sheet.steps):
                if step.label in ("combined", "compared", "result"):
                    formula = step.formula.replace("with", sign)
                    sheet.steps[at] = step._replace(label=name, formula=formula)
            return
        formula = f"{number(x)} {sign} {number(y)}"
        result = sheet.step(name, formula, self.function.apply(x, y))
        if not skips:
            sheet.activate(self.activation, result)

    def stages(self, context: KernelContext) -> StagedKernel:
        function = self.function
        if function.integer is None:
            raise context.unsupported()
        arguments = function.apply, context, self.activation
        shifted = self.shifts_powers_of_two and integer.shifted_sum_or_difference(*arguments)
        return shifted or function.integer(*arguments)

    def quantized(self, context: KernelContext) -> Kernel:
        compute = result_of(self.stages(context))
        if self.function.integer is not integer.on_stored:
            compute = tabulated_pairs(compute, context.input().dtype)
        zero = affine(context.input(1)).zero_point if self.function.divides else 0

        def kernel(x: Array, y: Array) -> Array:
            self._check(x, y, zero)
            return compute(x, y)

        return kernel

    def _check(self, x: Array, y: Array, zero: int) -> None:
        # Two small operands can broadcast to a huge result.
        if x.shape != y.shape and x.size * y.size > 2**24:
            reserve(np.broadcast(x, y).shape, x.dtype)
        if self.function.divides and y.dtype.kind in "iu" and (y == zero).any():
            raise RunError("an integer is divided by zero")


def refuse_types(context: KernelContext, kinds: str) -> None:
    """Raise if an operand is declared with one of these NumPy dtype kinds; "O" is text."""
    if context.typed and any(each and each.dtype.kind in kinds for each in context.node.inputs):
        raise context.unsupported()


def _divide(x: Array, y: Array) -> Array:
    """Integers divide as in C, toward zero."""
    return (x - np.fmod(x, y)) // y if x.dtype.kind in "iu" else x / y


def _floor_divide(x: Array, y: Array) -> Array:
    if x.dtype.kind in "iu":
        return x // y
    return np.floor(np.divide(x, y, dtype=np.float64)).astype(x.dtype)


def _squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    difference *= difference
    return difference


def leaky(x: Array, slope: Any) -> Array:
    """x where it is positive, else slope * x. This is several times quicker than np.where."""
    result = np.minimum(x, 0) * slope
    result += np.maximum(x, 0)
    return result


def _shift_right(x: Array, bits: Array) -> Array:
    return x >> np.clip(bits, 0, 8 * x.dtype.itemsize - 1)


def _power(x: Array, y: Array) -> Array:
    """NumPy's float powers of negative numbers take a hundred times as long as a product."""
    if x.dtype == np.float32 and y.size == 1 and y.ndim <= x.ndim and y.item() in (2, 3):
        return x * x if y.item() == 2 else x * x * x
    return np.power(x, y)


def _power_by_base(x: Array, y: Array) -> Array:
    return np.where(y == 0, 0, y * x ** (y - 1))


def _power_by_exponent(x: Array, y: Array) -> Array:
    """Only a positive base has one. As in TensorFlow, the others get 0."""
    return np.where(x > 0, x**y * np.log(x), 0)


ADD = BinaryFunction(
    "add",
    np.add,
    integer.sum_or_difference,
    slopes=(lambda x, y: 1, lambda x, y: 1),
    on_formulas=operator.add,
)
SUBTRACT = BinaryFunction(
    "subtract",
    np.subtract,
    integer.sum_or_difference,
    slopes=(lambda x, y: 1, lambda x, y: -1),
    on_formulas=operator.sub,
    refused_types="Ob",
)
MULTIPLY = BinaryFunction(
    "multiply",
    np.multiply,
    integer.product,
    slopes=(lambda x, y: y, lambda x, y: x),
    on_formulas=operator.mul,
)
DIVIDE = BinaryFunction(
    "divide",
    _divide,
    integer.quotient,
    divides=True,
    slopes=(lambda x, y: 1 / y, lambda x, y: -x / y / y),
    on_formulas=on_formulas.divide,
)
FLOOR_DIVIDE = BinaryFunction(
    "floor divide",
    _floor_divide,
    divides=True,
    slopes=(lambda x, y: 0, lambda x, y: 0),
    on_formulas=operator.floordiv,
)
FLOOR_MODULO = BinaryFunction(
    "floor modulo",
    np.mod,
    divides=True,
    slopes=(lambda x, y: 1, lambda x, y: -(x // y)),
    on_formulas=operator.mod,
)
POWER = BinaryFunction(
    "power", _power, slopes=(_power_by_base, _power_by_exponent), on_formulas=on_formulas.power
)
MAXIMUM = BinaryFunction(
    "maximum",
    np.maximum,
    integer.on_stored,
    slopes=(lambda x, y: x >= y, lambda x, y: x < y),
    on_formulas=maximum,
)
MINIMUM = BinaryFunction(
    "minimum",
    np.minimum,
    integer.on_stored,
    slopes=(lambda x, y: x <= y, lambda x, y: x > y),
    on_formulas=minimum,
)
SQUARED_DIFFERENCE = BinaryFunction(
    "squared difference",
    _squared_difference,
    integer.squared_difference,
    slopes=(lambda x, y: 2 * (x - y), lambda x, y: 2 * (y - x)),
)
ARCTAN2 = BinaryFunction(
    "arctan2",
    np.arctan2,
    slopes=(lambda x, y: y / (x * x + y * y), lambda x, y: -x / (x * x + y * y)),
)
PRELU = BinaryFunction(
    "prelu",
    leaky,
    integer.leaky_product,
    slopes=(lambda x, y: np.where(x > 0, 1, y), lambda x, y: np.minimum(x, 0)),
)
BITWISE_XOR = BinaryFunction("bitwise xor", np.bitwise_xor, refused_types="Ofc")
SHIFT_RIGHT = BinaryFunction("shift right", _shift_right, refused_types="Ofc")
EQUAL = BinaryFunction(
    "equal", np.equal, integer.equality, on_formulas=on_formulas.equal, refused_types=""
)
NOT_EQUAL = BinaryFunction(
    "not equal",
    np.not_equal,
    integer.equality,
    on_formulas=lambda a, b: not on_formulas.equal(a, b),
    refused_types="",
)
LESS = BinaryFunction("less", np.less, integer.ordering, on_formulas=operator.lt)
LESS_EQUAL = BinaryFunction(
    "less or equal", np.less_equal, integer.ordering, on_formulas=operator.le
)
GREATER = BinaryFunction("greater", np.greater, integer.ordering, on_formulas=operator.gt)
GREATER_EQUAL = BinaryFunction(
    "greater or equal", np.greater_equal, integer.ordering, on_formulas=operator.ge
)
LOGICAL_AND = BinaryFunction("and", np.logical_and)
LOGICAL_OR = BinaryFunction("or", np.logical_or)
REMAINDER = BinaryFunction(
    "remainder",
    np.fmod,
    divides=True,
    slopes=(lambda x, y: 1, lambda x, y: -np.trunc(x / y)),
    on_formulas=on_formulas.remainder,
)
MIXED_POWER = BinaryFunction(
    "power",
    lambda x, y: np.asarray(_power(x, y)).astype(x.dtype),
    slopes=POWER.slopes,
    on_formulas=on_formulas.power,
)
LOGICAL_XOR = BinaryFunction("xor", np.logical_xor)
BITWISE_AND = BinaryFunction("bitwise and", np.bitwise_and, refused_types="Ofc")
BITWISE_OR = BinaryFunction("bitwise or", np.bitwise_or, refused_types="Ofc")
# NumPy shifts every bit out when the count is negative or too large.
SHIFT_LEFT = BinaryFunction("shift left", np.left_shift, refused_types="Ofc")
UNBOUNDED_SHIFT_RIGHT = BinaryFunction("shift right", np.right_shift, refused_types="Ofc")


class Variadic(Broadcasting):
    """function(function(a, b), c) and so on, over any number of operands."""

    function: BinaryFunction = ADD
    averages: bool = False
    """The result is then divided by their number."""

    traits = Trait.ACCUMULATES

    @property
    def kind(self) -> str:
        return "average" if self.averages else self.function.name

    def forward(self, *operands: Array) -> Array:
        result = reduce(Binary(self.function).forward, operands)
        return result / len(operands) if self.averages else result

    def backward(self, step: BackwardContext) -> InputGradients:
        if self.function.slopes is None:
            raise no_backward()
        if self.kind == Kind.ADD:
            return dict.fromkeys(step.wanted, step.dy)
        operands, gradients = step.inputs, {}
        so_far = list(accumulate(operands[:-1], self.function.apply))
        gradient = step.dy / len(operands) if self.averages else step.dy
        for slot in range(len(operands) - 1, 0, -1):
            left, right = (
                slope(so_far[slot - 1], operands[slot]) for slope in self.function.slopes
            )
            gradient, gradients[slot] = gradient * left, gradient * right
        return gradients | {0: gradient}

    def prepare(self, context: KernelContext) -> Kernel:
        refuse_types(context, self.function.refused_types)
        return super().prepare(context)

    def stages(self, context: KernelContext) -> StagedKernel:
        if self.kind != Kind.ADD:
            raise context.unsupported()
        return integer.running_total(context, self.forward, len(context.node.inputs))

    def quantized(self, context: KernelContext) -> Kernel:
        return result_of(self.stages(context))

    def explain(self, sheet: Worksheet) -> None:
        if self.kind != Kind.ADD:
            return
        slots = range(len(sheet.inputs))
        terms = [sheet.operand(f"term {at}", at, sheet.broadcast_index(at)) for at in slots]
        if sheet.context.quantized:
            stages = self.stages(sheet.context)
            narrate(stages, sheet, stages(*terms))
        else:
            sheet.step("sum", added(*terms), self.forward(*terms))
