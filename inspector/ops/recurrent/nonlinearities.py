"""A cell's nonlinearities. Each finds its slope from its result."""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array
from inspector.kernels.recurrent.cells import Nonlinearity
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import no_backward
from inspector.ops.base.op import Op


class CellActivation(Enum):
    """Those that take no parameters."""

    NONE = auto()
    RELU = auto()
    RELU_N1_TO_1 = auto()
    RELU6 = auto()
    TANH = auto()
    SIGMOID = auto()

    def __call__(self, values: Array) -> Array:
        if self is CellActivation.TANH:
            return np.tanh(values)
        if self is CellActivation.SIGMOID:
            return 1 / (1 + np.exp(-values))
        return Activation[self.name].apply(values.copy())

    def backward(self, gradient: Array, result: Array) -> Array:
        if self is CellActivation.TANH:
            return gradient * (1 - result * result)
        if self is CellActivation.SIGMOID:
            return gradient * result * (1 - result)
        return Activation[self.name].backward(gradient, result)


class Curve(NamedTuple):
    """Both functions also take the parameters."""

    apply: Callable[..., Array]
    slope: Callable[..., Array | float]
    """The derivative, from the result."""
    defaults: tuple[float, ...] = ()


CURVES = {
    "affine": Curve(lambda x, a, b: a * x + b, lambda y, a, b: a, (1.0, 0.0)),
    "leakyrelu": Curve(
        lambda x, a: np.where(x < 0, a * x, x), lambda y, a: np.where(y > 0, 1, a), (0.01,)
    ),
    "thresholdedrelu": Curve(lambda x, a: np.where(x > a, x, 0), lambda y, a: y != 0, (1.0,)),
    "scaledtanh": Curve(
        lambda x, a, b: a * np.tanh(b * x), lambda y, a, b: b * (a - y * y / (a or 1)), (1.0, 1.0)
    ),
    "hardsigmoid": Curve(
        lambda x, a, b: (a * x + b).clip(0, 1), lambda y, a, b: a * ((y > 0) & (y < 1)), (0.2, 0.5)
    ),
    "elu": Curve(
        lambda x, a: np.where(x < 0, a * np.expm1(x), x),
        lambda y, a: np.where(y > 0, 1, y + a),
        (1.0,),
    ),
    "softsign": Curve(lambda x: x / (1 + abs(x)), lambda y: np.square(1 - abs(y))),
    "softplus": Curve(lambda x: np.logaddexp(x, 0), lambda y: -np.expm1(-y)),
}


class Parametric(Frozen):
    curve: Curve
    parameters: tuple[float, ...]

    def __call__(self, values: Array) -> Array:
        return self.curve.apply(values, *self.parameters)

    def backward(self, gradient: Array, result: Array) -> Array:
        return gradient * np.asarray(self.curve.slope(result, *self.parameters), gradient.dtype)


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
