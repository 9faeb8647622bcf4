"""What an op says about itself, in words that are the same in every format."""

from collections.abc import Callable
from enum import Flag, StrEnum, auto
from typing import NamedTuple

from inspector.ir import Array


class Kind(StrEnum):
    """The kinds that something asks about by name. Any other op's kind is a plain string."""

    CONVOLUTION = "convolution"
    TRANSPOSED_CONVOLUTION = "transposed convolution"
    MATRIX_PRODUCT = "matrix product"
    """Dense layers too."""

    ATTENTION = "attention"
    ROTARY_EMBEDDING = "rotary embedding"

    MAX_POOL = "max pool"
    AVERAGE_POOL = "average pool"

    BATCH_NORM = "batch normalization"
    LAYER_NORM = "layer normalization"
    RMS_NORM = "RMS normalization"
    GROUP_NORM = "group normalization"
    INSTANCE_NORM = "instance normalization"
    SOFTMAX = "softmax"
    LOG_SOFTMAX = "log softmax"

    ADD = "add"
    SUBTRACT = "subtract"
    MULTIPLY = "multiply"
    DIVIDE = "divide"
    POWER = "power"
    SIGMOID = "sigmoid"
    TANH = "tanh"
    MEAN = "reduce to mean"
    MAX = "reduce to maximum"
    MIN = "reduce to minimum"

    IDENTITY = "identity"
    RESHAPE = "reshape"
    """Squeezing, flattening and adding an axis too."""
    TRANSPOSE = "transpose"
    PAD = "pad"
    CONCATENATE = "concatenate"
    GATHER = "gather"

    QUANTIZE = "quantize"
    DEQUANTIZE = "dequantize"
    DYNAMIC_QUANTIZE = "dynamic quantize"
    FAKE_QUANTIZE = "fake quantize"
    CAST = "cast"

    DETECTION_POST_PROCESSING = "detection post-processing"

    CALL = "call"
    BRANCH = "branch"
    LOOP = "loop"


class Trait(Flag):
    """Facts that the executor and the analyses ask about, as in `Trait.ROUNDS in op.traits`."""

    NONE = 0
    MOVES_DATA = auto()
    """It only moves elements about, so it treats every type alike."""
    KEEPS_ORDER = auto()
    """Its result has the real numbers of its first input, in the same order."""
    KEEPS_RANGE = auto()
    """Its results lie within its inputs' range, as a pool's do, so they can share a scale."""
    READS_ONLY_SHAPES = auto()
    """Its result is known as soon as its inputs' shapes are."""
    USES_CONTEXT = auto()
    """Its kernel's first argument is the `RunContext`, and it is never folded."""
    PASSES_THROUGH = auto()
    """Only the context makes its arrays, so gradients need no rule to follow them."""
    ROUNDS = auto()
    """It stands for integer arithmetic, even between floats."""
    LEARNS_SCALARS = auto()
    """Even a constant of one element is a weight, and not a setting such as an epsilon."""
    ACCUMULATES = auto()
    """It is element-wise but takes several steps, between which 16-bit floats must not round."""
    HAS_MACS = auto()
    """It takes dot products, so its cost is unknown while its shapes are."""


class LinearOperands(NamedTuple):
    """Where a convolution or a matrix product has its operands, and how its weights lie."""

    input: int
    weights: int
    bias: int | None
    channel_axis: Callable[[int], int]
    """Takes the weights' rank, and gives the axis that runs over the output's channels."""
    by_channel: Callable[[Array], Array]
    """Gives the weights as (..., channels, the terms of one sum)."""
    channels_first: bool = False
    """Whether the result has its channels on axis 1, and not on the last."""


class ProbabilityTransform(NamedTuple):
    """The softmax of `scale` × the logits along `axis`; with no axis, their sigmoid."""

    axis: int | None
    scale: float = 1.0
