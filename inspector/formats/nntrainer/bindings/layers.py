"""What each layer type computes. Every value is N×C×H×W.

A binding raises a ModelError for a layer that nntrainer rejects, and an UnsupportedError for one
that it takes but whose numbers we cannot match.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from inspector.errors import ModelError, UnsupportedError
from inspector.formats.table import Family, Operator
from inspector.formats.tflite.bindings import layers as tflite
from inspector.ir import Node, Shape
from inspector.kernels.recurrent.cells import Nonlinearity
from inspector.ops.base.op import Op
from inspector.ops.control.calls import CallForEachSample
from inspector.ops.elementwise import unary
from inspector.ops.elementwise.arithmetic import Variadic
from inspector.ops.indexing.embedding import RowEmbedding
from inspector.ops.linear.convolution import Convolution
from inspector.ops.linear.filters import FilterOrder
from inspector.ops.linear.low_rank import LowRankDense
from inspector.ops.linear.matmul import MatrixProduct
from inspector.ops.linear.transposed_convolution import TransposedConvolution
from inspector.ops.linear.window import Window
from inspector.ops.normalization.batch_norm import BatchNormalization
from inspector.ops.normalization.input_scaling import InputScaling
from inspector.ops.normalization.layer_norm import LayerNormalization
from inspector.ops.normalization.softmax import Softmax
from inspector.ops.pooling.pool import AveragePool, MaxPool
from inspector.ops.recurrent.layer import Direction, Recurrent
from inspector.ops.recurrent.nonlinearities import CellActivation, ForwardOnly
from inspector.ops.recurrent.operands import CellOperands, GruOperands, LstmOperands, Piece
from inspector.ops.resize.grids import StepGrid
from inspector.ops.resize.resize import Resize
from inspector.ops.shape.identity import Dropout, Identity
from inspector.ops.shape.join import Concatenate, Split
from inspector.ops.shape.reshape import Reshape, Transpose

Bind = Callable[[Node], Op]

_ACTIVATIONS: dict[str, Op] = {"none": Identity(), "softmax": Softmax()} | {
    name: unary.Unary(function)
    for name, function in {
        "tanh": unary.TANH,
        "sigmoid": unary.SIGMOID,
        "relu": unary.RELU,
        "leaky_relu": unary.leaky_relu(0.01),
        "swish": unary.SWISH,
        "gelu": unary.GELU,
        "tanh_gelu": unary.GELU_BY_TANH,
        "sigmoid_gelu": unary.GELU_BY_SIGMOID,
        "softplus": unary.SOFTPLUS,
        "elu": unary.ELU,
        "selu": unary.scaled_elu(),
        "mish": unary.MISH,
    }.items()
}
_ROW_BY_ROW = "fully_connected activation dropout identity mse cross_softmax cross_sigmoid".split()
"""`distribute` runs a layer on each row, which is what these do anyway."""


def _dims(node: Node) -> Shape:
    """C, H, W of the first input."""
    first = node.input(0)
    if first is None or not first.has_rank:
        raise UnsupportedError("the dims of its input are not known")
    return first.shape[1:]


def _window(node: Node) -> Window:
    keys = node.attributes
    padding = keys["padding"]
    if not isinstance(padding, str):
        top, bottom, left, right = (pad for pad in padding for _ in range(4 // len(padding)))
        padding = (top, bottom), (left, right)
    dilations = keys.get("dilation", (1, 1))
    return Window(
        keys["stride"], dilations, padding.upper() if isinstance(padding, str) else padding
    )


def _dense(node: Node) -> Op:
    rank = node.attributes.get("lora_rank")
    return LowRankDense(node.attributes.get("lora_alpha", rank) / rank) if rank else MatrixProduct()


def _conv1d(node: Node) -> Op:
    """A 2-D convolution over one row."""
    keys, (_, height, width) = node.attributes, _dims(node)
    if height != 1:
        raise ModelError("conv1d needs a height of 1")
    window, padding = Window((1, keys["stride"]), (1, keys["dilation"]), "SAME"), keys["padding"]
    if padding == "causal":
        padding = sum(window.pads((1, width), (1, keys["kernel_size"]))[1]), 0
    padding = padding.upper() if isinstance(padding, str) else ((0, 0), (padding[0], padding[-1]))
    return Convolution(replace(window, padding=padding), FilterOrder.OIHW, channels_first=True)


def _conv2d_transpose(node: Node) -> Op:
    window, size = _window(node), node.attributes["kernel_size"]
    tall, wide = window.spans(size)
    if tall != wide:
        # nntrainer sizes both axes by the filter's height, which moves the right edge.
        vertical, (left, right) = window.pads(_dims(node)[1:], size)
        window = replace(window, padding=(vertical, (left, right + wide - tall)))
    return TransposedConvolution(window, FilterOrder.OIHW, channels_first=True)


def _pooling(node: Node) -> Op:
    keys, window = node.attributes, _window(node)
    size = keys.get("pool_size")
    if keys["pooling"].startswith("global"):
        size = _dims(node)[1:]
        if window.strides != (1, 1) or any(map(any, window.pads(size, size))):
            raise ModelError("global pooling takes no stride or padding")
    elif size is None:
        raise ModelError("the key pool_size is missing")
    kind = MaxPool if keys["pooling"].endswith("max") else AveragePool
    return kind(window, size, channels_first=True)


def _flatten(node: Node) -> Op:
    start, end, dims = (
        node.attributes["start_dimension"],
        node.attributes["end_dimension"],
        _dims(node),
    )
    if start > end:
        raise ModelError("start_dimension is past end_dimension")
    merged = (*[1] * (end - start), math.prod(dims[start - 1 : end]))
    return Reshape((-1, *dims[: start - 1], *merged, *dims[end:]))


def _reshape(node: Node) -> Op:
    target, size = node.attributes["target_shape"], math.prod(_dims(node))
    if -1 not in target and math.prod(target) != size:
        raise ModelError(f"target_shape has {math.prod(target):,} elements, not {size:,}")
    return Reshape((-1, *(size if dim == -1 else dim for dim in target)))


def _permute(node: Node) -> Op:
    if len(set(node.attributes["direction"])) < 3:
        raise ModelError("direction must be an order of 1,2,3")
    return Transpose((0, *node.attributes["direction"]))


def _upsample(node: Node) -> Op:
    nearest, factors = node.attributes["upsample"] == "nearest", node.attributes["kernel_size"]
    return Resize((2, 3), StepGrid(half_pixel=True), nearest, scales=factors)


def _addition(node: Node) -> Op:
    if len({tensor.shape for tensor in node.inputs if tensor and tensor.has_rank}) > 1:
        raise ModelError("the inputs of an addition must have the same dims")
    return Variadic()


def _input(node: Node) -> Op:
    steps = [node.attributes.get(key, False) for key in ("normalization", "standardization")]
    return InputScaling(*steps) if any(steps) else Identity()


def _one_channel(node: Node) -> None:
    if _dims(node)[0] != 1:
        raise ModelError("its input must have 1 channel")


def _embedding(node: Node) -> Op:
    _one_channel(node)
    return RowEmbedding()


def _recurrent(node: Node) -> Op:
    keys = node.attributes
    _one_channel(node)
    if keys.get("max_timestep", 0) > _dims(node)[1]:
        raise UnsupportedError("there is no kernel for a max_timestep past the input's height")

    def squash(key: str) -> Nonlinearity:
        name = keys.get(key, "none")
        if name.upper() in CellActivation.__members__:
            return CellActivation[name.upper()]
        if name == "softmax" or name not in _ACTIVATIONS:
            raise UnsupportedError(f"there is no kernel for {key} = {name}")
        return ForwardOnly(_ACTIVATIONS[name])

    def cell(first: int) -> CellOperands:
        slots = enumerate(("input", "recurrent", "bias", "recurrent_bias"), first)
        own: Any = {part: (Piece(at, transposed=True),) for at, part in slots if node.input(at)}
        own["activation"], gate = squash("hidden_state_activation"), squash("recurrent_activation")
        if node.op == "lstm":
            return LstmOperands(**own, state=(None, None), gate_activation=gate)
        if node.op == "gru":
            after = keys["reset_after"]
            return GruOperands(**own, state=(None,), gate_activation=gate, resets_after=after)
        return CellOperands(**own, state=(None,))

    ways = range(1 + keys.get("bidirectional", False))
    directions = tuple(Direction(cell(1 + 4 * way), reverse=way == 1) for way in ways)
    return Recurrent(directions, time_major=False, last_only=not keys["return_sequences"])


def _four_dims(shape: Shape) -> Shape:
    """nntrainer fills in dims from the right, and transposes nothing."""
    return (1, 1, 1, 1, *shape)[-4:]


def _backbone(node: Node) -> Op:
    takes, gives = node.attributes["backbone_inputs"], node.attributes["backbone_outputs"]
    if any(_four_dims(shape)[0] != 1 for shape in (*takes, *gives)):
        raise UnsupportedError("there is no kernel for a backbone with a batch other than 1")
    wanted = [_four_dims(shape)[1:] for shape in takes]
    if [tensor.shape[1:] for tensor in node.inputs if tensor and tensor.has_rank] not in (
        wanted,
        [],
    ):
        raise ModelError("the backbone takes " + ", ".join(":".join(map(str, s)) for s in wanted))
    return CallForEachSample(node.subgraphs[0], takes, tuple(_four_dims(s)[1:] for s in gives))


def _layer(family: Family, roles: str, about: str, bind: Op | Bind) -> Operator:
    def checked(node: Node) -> Op:
        if node.attributes.get("distribute"):
            _one_channel(node)
            if node.op not in _ROW_BY_ROW and _dims(node)[1] > 1:
                raise UnsupportedError(f"there is no kernel for distribute on {node.op}")
        return bind if isinstance(bind, Op) else bind(node)

    return Operator(family, roles, about, checked)


def _like_tflite(op: str, bind: Op | Bind, roles: str = "input filter bias") -> Operator:
    return _layer(tflite.OPERATORS[op].family, roles, tflite.OPERATORS[op].about, bind)


def _moving(about: str, bind: Op | Bind, roles: str = "input") -> Operator:
    return _layer(Family.SHAPE, roles, about, bind)


def _sequence(about: str) -> Operator:
    weights = "weight_ih weight_hh bias_ih bias_hh".split()
    roles = " ".join(["input", *weights, *(f"reverse_{role}" for role in weights)])
    return _layer(Family.RECURRENT, roles, f"Reads the rows one by one, {about}.", _recurrent)


def _loss(about: str, op: Op) -> Operator:
    return _layer(Family.ACTIVATION, "input", f"{about} against a label in training.", op)


_MULTIOUT = _moving(
    "Hands one value to several layers.", lambda node: Identity(max(len(node.outputs), 1))
)

OPERATORS = {
    "input": _layer(Family.OTHER, "input", "Takes in a batch, and may rescale it.", _input),
    "fully_connected": _like_tflite("FULLY_CONNECTED", _dense, "input weights bias loraA loraB"),
    "conv2d": _like_tflite(
        "CONV_2D", lambda node: Convolution(_window(node), FilterOrder.OIHW, channels_first=True)
    ),
    "conv1d": _like_tflite("CONV_2D", _conv1d),
    "conv2dtranspose": _like_tflite("TRANSPOSE_CONV", _conv2d_transpose),
    "pooling2d": _layer(
        Family.POOL, "value", "Takes the largest value or the mean of each window.", _pooling
    ),
    "batch_normalization": _layer(
        Family.NORMALIZATION,
        "input moving_mean moving_variance gamma beta",
        "Standardizes each channel by statistics from training, then scales and shifts it.",
        lambda node: BatchNormalization(
            node.attributes["axis"], node.attributes["epsilon"], node.attributes["momentum"]
        ),
    ),
    "layer_normalization": _layer(
        Family.NORMALIZATION,
        "input gamma beta",
        "Standardizes each sample over some axes, then scales and shifts it.",
        lambda node: LayerNormalization(
            tuple(sorted(set(node.attributes["axis"]))), node.attributes["epsilon"]
        ),
    ),
    "activation": _layer(
        Family.ACTIVATION,
        "input",
        "Applies a function to each value, or softmax to each row.",
        lambda node: _ACTIVATIONS[node.attributes["activation"]],
    ),
    "addition": _layer(Family.ARITHMETIC, "inputs*", "Adds values of the same dims.", _addition),
    "dropout": _layer(
        Family.OTHER,
        "inputs*",
        "Zeroes random values in training, and does nothing otherwise.",
        lambda node: Dropout(rate=node.attributes["dropout_rate"]),
    ),
    "embedding": _layer(
        Family.DENSE, "ids table", "Replaces each id by its row of a table.", _embedding
    ),
    "flatten": _moving("Merges neighbouring axes into one.", _flatten),
    "reshape": _moving("Gives the same values new dims.", _reshape),
    "permute": _moving("Reorders the channel, height and width axes.", _permute),
    "upsample2d": _moving("Enlarges the image by whole factors.", _upsample),
    "concat": _moving(
        "Joins values along one axis.", lambda node: Concatenate(node.attributes["axis"]), "values*"
    ),
    "split": _moving(
        "Cuts a value into equal parts along one axis.",
        lambda node: Split(node.attributes["split_number"], node.attributes["axis"]),
    ),
    "identity": _moving("Passes its inputs on unchanged.", Identity(), "inputs*"),
    "multiout": _MULTIOUT,
    "output": _MULTIOUT,  # its old name
    "rnn": _sequence("feeding its own last output back in"),
    "lstm": _sequence("with a memory that three gates guard"),
    "gru": _sequence("with a state that two gates guard"),
    "mse": _loss("Passes predictions on, to be scored by squared error", Identity()),
    "cross_softmax": _loss("Applies softmax, to be scored by cross-entropy", Softmax()),
    "cross_sigmoid": _loss(
        "Applies sigmoid, to be scored by cross-entropy", _ACTIVATIONS["sigmoid"]
    ),
    "backbone_tflite": _layer(
        Family.CONTROL, "inputs*", "Runs a TFLite model on each sample.", _backbone
    ),
}
