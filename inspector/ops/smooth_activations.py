"""Smooth relatives of ReLU, for floats."""

import numpy as np

from inspector.ir import Array
from inspector.ops.unary import UnaryFunction, sigmoid


def _softplus(x: Array) -> Array:
    return np.logaddexp(x, 0)


def scaled_elu(
    alpha: float = 1.6732632423543772, scale: float = 1.0507009873554805
) -> UnaryFunction:
    """The defaults keep a mean of 0 and a variance of 1 from layer to layer."""
    return UnaryFunction(
        "selu", lambda x: scale * (np.maximum(x, 0) + alpha * np.expm1(np.minimum(x, 0)))
    )


SOFTPLUS = UnaryFunction("softplus", _softplus)
SWISH = UnaryFunction("swish", lambda x: x * sigmoid(x))
MISH = UnaryFunction("mish", lambda x: x * np.tanh(_softplus(x)))
GELU_BY_SIGMOID = UnaryFunction("gelu by sigmoid", lambda x: x * sigmoid(1.702 * x))
