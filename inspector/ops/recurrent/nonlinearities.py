"""A cell's nonlinearities that take parameters, or clip what goes into them."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from inspector.ir import Array
from inspector.ops.base.backward import no_backward
from inspector.ops.base.frozen import Frozen
from inspector.ops.base.op import Op


class Nonlinearity(Protocol):
    def __call__(self, values: Array) -> Array: ...

    def backward(self, gradient: Array, result: Array) -> Array: ...


class Formula(NamedTuple):
    """Both functions also take the parameters."""

    apply: Callable[..., Array]
    slope: Callable[..., Array | float]
    """The derivative, from the result."""
    defaults: tuple[float, ...] = ()


FORMULAS = {
    "affine": Formula(lambda x, a, b: a * x + b, lambda y, a, b: a, (1.0, 0.0)),
    "leakyrelu": Formula(
        lambda x, a: np.where(x < 0, a * x, x), lambda y, a: np.where(y > 0, 1, a), (0.01,)
    ),
    "thresholdedrelu": Formula(lambda x, a: np.where(x > a, x, 0), lambda y, a: y != 0, (1.0,)),
    "scaledtanh": Formula(
        lambda x, a, b: a * np.tanh(b * x), lambda y, a, b: b * (a - y * y / (a or 1)), (1.0, 1.0)
    ),
    "hardsigmoid": Formula(
        lambda x, a, b: (a * x + b).clip(0, 1), lambda y, a, b: a * ((y > 0) & (y < 1)), (0.2, 0.5)
    ),
    "elu": Formula(
        lambda x, a: np.where(x < 0, a * np.expm1(x), x),
        lambda y, a: np.where(y > 0, 1, y + a),
        (1.0,),
    ),
    "softsign": Formula(lambda x: x / (1 + abs(x)), lambda y: np.square(1 - abs(y))),
    "softplus": Formula(lambda x: np.logaddexp(x, 0), lambda y: -np.expm1(-y)),
}


class Parametric(Frozen):
    formula: Formula
    parameters: tuple[float, ...]

    def __call__(self, values: Array) -> Array:
        return self.formula.apply(values, *self.parameters)

    def backward(self, gradient: Array, result: Array) -> Array:
        return gradient * np.asarray(self.formula.slope(result, *self.parameters), gradient.dtype)


class ForwardOnly(Frozen):
    """Any activation op. A cell keeps only the result, from which not every slope follows."""

    op: Op

    def __call__(self, values: Array) -> Array:
        return self.op.forward(values)

    def backward(self, gradient: Array, result: Array) -> Array:
        raise no_backward()


class AfterClipping(Frozen):
    function: Nonlinearity
    limit: float

    def __call__(self, values: Array) -> Array:
        return self.function(values.clip(-self.limit, self.limit))

    def backward(self, gradient: Array, result: Array) -> Array:
        """Each function is monotonic, so a clipped value gives just what a limit gives."""
        low, high = self.function(np.array([-self.limit, self.limit], result.dtype))
        return self.function.backward(gradient, result) * ((result != low) & (result != high))
