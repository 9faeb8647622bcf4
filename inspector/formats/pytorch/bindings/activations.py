"""Activations, softmax and dropout."""

from functools import partial

from inspector.formats.pytorch.bindings.common import (
    argument,
    axis,
    entries,
    promoted,
    rank,
    result_type,
    unsupported,
)
from inspector.formats.pytorch.bindings.elementwise import applied, formula, function
from inspector.formats.pytorch.bindings.steps import by_channel, full
from inspector.formats.table import Family
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.elementwise import unary
from inspector.ops.elementwise.arithmetic import GREATER, LESS_EQUAL, PRELU, Binary
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.elementwise.unary import Unary
from inspector.ops.indexing.select import Select
from inspector.ops.normalization.softmax import LogSoftmax, Softmax
from inspector.ops.recipes.composed import Adapted, Composed
from inspector.ops.recipes.recorder import Proxy, Recorder
from inspector.ops.shape.identity import Dropout, Identity
from inspector.ops.shape.join import Split


def _gelu(node: Node) -> Op:
    return Unary(unary.GELU_BY_TANH if argument(node, "approximate") == "tanh" else unary.GELU)


def _hardtanh(node: Node) -> Op:
    bounds = argument(node, "min_val", -1), argument(node, "max_val", 1)
    if result_type(node).kind in "iu":
        bounds = int(bounds[0]), int(bounds[1])
    return Unary(unary.RELU6) if bounds == (0, 6) else Clamp(*bounds)


def _elu(node: Node) -> Op:
    alpha, scale, inner = (argument(node, name, 1) for name in ("alpha", "scale", "input_scale"))
    if inner == 1:
        return Unary(unary.ELU if alpha == scale == 1 else unary.scaled_elu(alpha, scale))
    if inner < 0:
        raise unsupported(node, "a negative input_scale")
    stretched = unary.scaled_elu(alpha * inner, scale / inner)
    return Composed(lambda do, x: applied(stretched, x * inner), stretched.name)


def _softplus(node: Node) -> Op:
    beta, threshold = argument(node, "beta", 1), argument(node, "threshold", 20)
    if beta == 1 and threshold >= 20:
        return Unary(unary.SOFTPLUS)

    def recipe(do: Recorder, x: Proxy) -> Proxy:
        linear = do(Binary(GREATER), scaled := x * beta, threshold)
        return do(Select(), linear, x, applied(unary.SOFTPLUS, scaled) / beta)

    return Composed(recipe, unary.SOFTPLUS.name)


def _threshold(node: Node, x: Proxy) -> Proxy:
    below = x.do(Binary(LESS_EQUAL), x, node.attributes["threshold"])
    return x.do(Select(), below, node.attributes["value"], x)


def _prelu(node: Node) -> Op:
    op, dims = Binary(PRELU), rank(node)
    if dims in (1, 2):
        return op
    return Adapted.of(op, lambda do, x, w: do(op, x, by_channel(w, dims) if dims else w.reshape()))


def _gated(node: Node, x: Proxy) -> Proxy:
    values, gates = x.do(Split(2, axis(node, default=-1)), x)
    return values * applied(unary.SIGMOID, gates)


def _softmax(layer: type[Softmax | LogSoftmax], node: Node) -> Op:
    if not rank(node):
        raise unsupported(node, "an input that has no dims")
    along = axis(node)
    return promoted(node, layer(-1 if along == rank(node) - 1 else along))


def _refuse_training(node: Node, flag: str = "train") -> None:
    if argument(node, flag) and argument(node, "p", 1):
        raise unsupported(node, f"{flag}=True, which draws random numbers. Export it after eval()")


def _dropout(node: Node) -> Op:
    _refuse_training(node)
    return Dropout(rate=node.attributes["p"]) if node.op == "dropout" else Identity()


def _native_dropout(node: Node) -> Op:
    if argument(node, "train", True) and node.attributes["p"]:
        raise unsupported(node, "train=True, which draws random numbers. Export it after eval()")
    return Composed(lambda do, x: (do(Identity(), x), full(do, x.shape, 1, bool)), "dropout")


def _randomized_relu(node: Node) -> Op:
    _refuse_training(node, "training")
    return Unary(
        unary.leaky_relu((argument(node, "lower", 1 / 8) + argument(node, "upper", 1 / 3)) / 2)
    )


def _shrink(node: Node) -> Op:
    limit = argument(node, "lambd", 0.5)
    return Unary(unary.shrink(limit, limit if node.op == "softshrink" else 0))


OPERATORS = {
    **entries(
        Family.ACTIVATION,
        "input",
        {
            "relu": ("Replaces negative values with zero.", Unary(unary.RELU)),
            "relu6": ("Keeps values between 0 and 6.", Unary(unary.RELU6)),
            "hardtanh": ("Keeps values between two bounds.", _hardtanh),
            "leaky_relu": (
                "Scales negative values down.",
                lambda node: Unary(unary.leaky_relu(argument(node, "negative_slope", 0.01))),
            ),
            "rrelu": ("Scales negative values by the mean of two slopes.", _randomized_relu),
            "elu": ("Bends negative values toward a floor.", _elu),
            "selu": ("An ELU that keeps the variance steady.", Unary(unary.scaled_elu())),
            "celu": (
                "An ELU whose slope has no jump.",
                lambda node: Unary(unary.continuous_elu(argument(node, "alpha", 1.0))),
            ),
            "gelu": ("Weighs each value by the normal distribution below it.", _gelu),
            "silu": ("Multiplies each value by its sigmoid.", Unary(unary.SWISH)),
            "mish": ("Multiplies each value by the tanh of its softplus.", Unary(unary.MISH)),
            "sigmoid special_expit": ("Squashes values to 0 to 1.", function(unary.SIGMOID)),
            "tanh": ("Squashes values to −1 to 1.", function(unary.TANH)),
            "hardsigmoid": ("A sigmoid of straight lines.", Unary(unary.hard_sigmoid(1 / 6, 0.5))),
            "hardswish": ("Multiplies each value by its hard sigmoid.", Unary(unary.HARD_SWISH)),
            "softplus": ("A smooth ReLU.", _softplus),
            "log_sigmoid": (
                "The logarithm of the sigmoid.",
                formula("log sigmoid", lambda _, x: applied(unary.SOFTPLUS, x * -1) * -1),
            ),
            "hardshrink": ("Replaces small values with zero.", _shrink),
            "softshrink": ("Moves values toward zero.", _shrink),
            "threshold": ("Replaces values up to a threshold.", formula("threshold", _threshold)),
            "glu": ("One half, gated by the sigmoid of the other.", formula("gated unit", _gated)),
            "softmax _softmax special_softmax": (
                "Turns scores into shares that sum to 1.",
                partial(_softmax, Softmax),
            ),
            "log_softmax _log_softmax special_log_softmax": (
                "The logarithm of softmax.",
                partial(_softmax, LogSoftmax),
            ),
        },
    ),
    **entries(
        Family.ACTIVATION,
        "input weight",
        {"prelu": ("Scales negative values by a learned slope.", _prelu)},
    ),
    **entries(
        Family.OTHER,
        "input",
        {
            "dropout feature_dropout alpha_dropout feature_alpha_dropout": (
                "Drops values in training, and otherwise passes them on.",
                _dropout,
            ),
            "native_dropout": ("Dropout, with the mask of the values it keeps.", _native_dropout),
        },
    ),
}
