"""Layers, as users chain them. Each is one TFLite op, and never changes once it is made."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

import numpy as np

from inspector.arguments import checked, checked_methods
from inspector.errors import InputError, LimitError, ModelError
from inspector.formats.tflite.bindings import DIALECT
from inspector.ir import Array, Node, Shape, Tensor, dims_text
from inspector.ops.base.op import Operand
from inspector.ops.linear.window import Window
from inspector.teaching.arguments import Pair, one_of, pair, whole_number, whole_numbers

_FUSED = ("none", "relu", "relu6", "relu_n1_to_1")
_ACTIVATIONS = {
    **{name: name.upper() for name in (*_FUSED[1:], "tanh", "elu", "hard_swish", "leaky_relu")},
    "sigmoid": "LOGISTIC",
    "softmax": "SOFTMAX",
}
_ACTIVATION_OPTIONS = {"SOFTMAX": {"beta": 1.0}, "LEAKY_RELU": {"alpha": 0.2}}
_serial_numbers = count()


@dataclass(frozen=True, eq=False)
class LayerWeight:
    role: str
    shape: Shape
    values: Array | None = None
    """None for weights that `build` draws at random."""
    deviation: float = 0.0


@checked_methods
@dataclass(frozen=True, eq=False, repr=False)
class Layer:
    """A layer and all that leads up to it. Each method gives a new layer that follows this one.

    A size, stride or dilation is one number or (height, width). `padding` is "valid" or "same".
    `activation` is any name that `activate` takes; the ReLUs are fused into the layer.
    """

    kind: str
    name: str | None
    shape: Shape
    """Of one sample. The model has a dynamic batch axis in front."""
    op: str = ""
    operands: tuple[Layer | LayerWeight, ...] = ()
    options: dict[str, Any] = field(default_factory=dict)
    part_of: Layer | None = None
    """For an `activation=` that cannot be fused, the layer that asked for it."""
    serial_number: int = field(default_factory=lambda: next(_serial_numbers))

    def conv(
        self,
        filters: int,
        size: Pair,
        *,
        stride: Pair = 1,
        dilation: Pair = 1,
        padding: str = "valid",
        activation: str | None = None,
        weights: Any = None,
        bias: Any = None,
        name: str | None = None,
    ) -> Layer:
        """A convolution. `weights` are (filters, height, width, input channels)."""
        size = pair("size", size)
        options = self._window("conv", size, stride, padding, dilation)
        shape = (whole_number("filters", filters), *size, self.shape[-1])
        constants = _weights(shape, shape[0], math.prod(shape[1:]), activation, weights, bias)
        return _fused("conv", name, "CONV_2D", (self, *constants), options, activation)

    def depthwise_conv(
        self,
        size: Pair,
        *,
        multiplier: int = 1,
        stride: Pair = 1,
        dilation: Pair = 1,
        padding: str = "valid",
        activation: str | None = None,
        weights: Any = None,
        bias: Any = None,
        name: str | None = None,
    ) -> Layer:
        """`multiplier` filters for each channel. `weights` are (1, height, width, outputs)."""
        kind, size = "depthwise_conv", pair("size", size)
        options = self._window(kind, size, stride, padding, dilation)
        options["depth_multiplier"] = whole_number("multiplier", multiplier)
        shape = (1, *size, self.shape[-1] * options["depth_multiplier"])
        constants = _weights(shape, shape[-1], math.prod(size), activation, weights, bias)
        return _fused(kind, name, "DEPTHWISE_CONV_2D", (self, *constants), options, activation)

    def transposed_conv(
        self,
        filters: int,
        size: Pair,
        *,
        stride: Pair = 1,
        padding: str = "valid",
        activation: str | None = None,
        weights: Any = None,
        bias: Any = None,
        name: str | None = None,
    ) -> Layer:
        """Enlarges an image. `weights` are (filters, height, width, input channels)."""
        kind, size, stride = "transposed_conv", pair("size", size), pair("stride", stride)
        options = self._window(kind, (1, 1), stride, padding)
        shape = (whole_number("filters", filters), *size, self.shape[-1])
        overhang = np.maximum(np.subtract(size, stride), 0) * (options["padding"] == "VALID")
        dims = np.multiply(self.shape[:2], stride) + overhang
        terms = math.prod(shape[1:]) / math.prod(np.minimum(size, stride).tolist())
        weights, bias = _weights(shape, shape[0], terms, activation, weights, bias)
        operands = (_integers("output_shape", 1, *dims, shape[0]), weights, self, bias)
        return _fused(kind, name, "TRANSPOSE_CONV", operands, options, activation)

    def max_pool(
        self,
        size: Pair,
        *,
        stride: Pair | None = None,
        padding: str = "valid",
        activation: str | None = None,
        name: str | None = None,
    ) -> Layer:
        """The largest value of each window. The stride is the size unless it is given."""
        return self._pool("max_pool", size, stride, padding, activation, name)

    def average_pool(
        self,
        size: Pair,
        *,
        stride: Pair | None = None,
        padding: str = "valid",
        activation: str | None = None,
        name: str | None = None,
    ) -> Layer:
        """The mean of each window. The stride is the size unless it is given."""
        return self._pool("average_pool", size, stride, padding, activation, name)

    def global_average_pool(self, *, name: str | None = None) -> Layer:
        """The mean of each channel."""
        return self._global_pool("global_average_pool", "MEAN", name)

    def global_max_pool(self, *, name: str | None = None) -> Layer:
        """The largest value of each channel."""
        return self._global_pool("global_max_pool", "REDUCE_MAX", name)

    def dense(
        self,
        units: int,
        *,
        activation: str | None = None,
        weights: Any = None,
        bias: Any = None,
        name: str | None = None,
    ) -> Layer:
        """Fully connected, along the last axis. `weights` are (units, inputs)."""
        if len(self.shape) > 2:
            raise InputError(f"dense cannot follow {self}. Call flatten() or a global pool first.")
        shape = (whole_number("units", units), self.shape[-1])
        constants = _weights(shape, *shape, activation, weights, bias)
        options = {"keep_num_dims": len(self.shape) > 1}
        return _fused("dense", name, "FULLY_CONNECTED", (self, *constants), options, activation)

    def flatten(self, *, name: str | None = None) -> Layer:
        shape = _integers("shape", -1, math.prod(self.shape))
        return _layer("flatten", name, "RESHAPE", (self, shape), {})

    def reshape(self, shape: Pair, *, name: str | None = None) -> Layer:
        """`shape` is that of one sample. One dim may be -1: whatever is left over."""
        size, dims = math.prod(self.shape), whole_numbers("shape", shape, least=-1)
        left_over = size // max(-math.prod(dims), 1)
        settled = [left_over if dim == -1 else dim for dim in dims]
        if dims.count(-1) > 1 or math.prod(settled) != size:
            raise InputError(f"The {size:,} values of {self} do not fill the shape {dims}.")
        return _layer("reshape", name, "RESHAPE", (self, _integers("shape", -1, *settled)), {})

    def activate(self, activation: str, *, name: str | None = None) -> Layer:
        """An activation as a node of its own: "relu", "relu6", "sigmoid", "tanh", and so on."""
        kind = one_of("activation", activation, tuple(_ACTIVATIONS))
        op = _ACTIVATIONS[kind]
        return _layer(kind, name, op, (self,), _ACTIVATION_OPTIONS.get(op, {}))

    def softmax(self, *, name: str | None = None) -> Layer:
        return self.activate("softmax", name=name)

    def add(self, other: Layer, *, activation: str | None = None, name: str | None = None) -> Layer:
        """Also written `a + b`. A dim of 1 stretches to fit the other layer's."""
        return _fused("add", name, "ADD", _branches("add", self, other), {}, activation)

    __add__ = add

    def concatenate(self, *others: Layer, axis: int = -1, name: str | None = None) -> Layer:
        """Joins branches along an axis of `shape`; by default, the channels."""
        rank = len(self.shape)
        if axis not in range(-rank, rank):
            raise InputError(f"There is no axis {axis!r} in {self}.")
        branches = _branches("concatenate", self, *others)
        return _layer("concatenate", name, "CONCATENATION", branches, {"axis": axis % rank + 1})

    def __str__(self) -> str:
        return f"{self.name or self.kind} ({dims_text(self.shape)})"

    def __repr__(self) -> str:
        return f"<Layer {self}>"

    def _require_image(self, kind: str) -> None:
        if len(self.shape) != 3:
            raise InputError(f"{kind} needs (height, width, channels), so it cannot follow {self}.")

    def _window(
        self, kind: str, size: Shape, stride: Pair, padding: str, dilation: Pair | None = None
    ) -> dict[str, Any]:
        self._require_image(kind)
        padding = one_of("padding", padding, ("valid", "same")).upper()
        gaps = (1, 1) if dilation is None else pair("dilation", dilation)
        window = Window(pair("stride", stride), gaps, padding)
        if 0 in window.place(self.shape[:2], size).output:
            height, width = window.spans(size)
            raise InputError(
                f"The window of {kind} spans {height}×{width}, so it does not fit in {self}. "
                'Use a smaller one, or padding="same".'
            )
        options = {"padding": padding, "stride_h": window.strides[0], "stride_w": window.strides[1]}
        if dilation is not None:
            options |= {"dilation_h_factor": gaps[0], "dilation_w_factor": gaps[1]}
        return options

    def _pool(
        self,
        kind: str,
        size: Pair,
        stride: Pair | None,
        padding: str,
        activation: str | None,
        name: str | None,
    ) -> Layer:
        size = pair("size", size)
        options = self._window(kind, size, size if stride is None else stride, padding)
        options |= {"filter_height": size[0], "filter_width": size[1]}
        return _fused(kind, name, f"{kind.upper()}_2D", (self,), options, activation)

    def _global_pool(self, kind: str, op: str, name: str | None) -> Layer:
        self._require_image(kind)
        return _layer(kind, name, op, (self, _integers("axes", 1, 2)), {"keep_dims": False})


class Input(Layer):
    """Where a model starts. `shape` is that of one sample, such as (height, width, channels)."""

    @checked
    def __init__(self, shape: Pair, *, name: str | None = None) -> None:
        super().__init__("input", name, whole_numbers("shape", shape))


def _layer(
    kind: str,
    name: str | None,
    op: str,
    operands: tuple[Layer | LayerWeight, ...],
    options: dict[str, Any],
) -> Layer:
    known = list(map(_operand, operands))
    inputs = tuple(Tensor(0, 0, "", each.shape, each.dtype, each.dtype.name) for each in known)
    bound = DIALECT.make_op(Node(0, 0, op, "", inputs, (), options))
    try:
        shapes = bound.shapes(*known)
    except (ValueError, ModelError) as error:
        layers = " and ".join(str(each) for each in operands if isinstance(each, Layer))
        raise InputError(f"{kind} cannot take {layers}: their shapes do not fit.") from error
    assert shapes is not None
    return Layer(kind, name, tuple(map(int, shapes[0][1:])), op, operands, options)


def _operand(source: Layer | LayerWeight) -> Operand:
    if isinstance(source, Layer):
        return Operand((1, *source.shape), np.dtype(np.float32))
    if source.values is None:
        return Operand(source.shape, np.dtype(np.float32))
    return Operand(source.shape, source.values.dtype, source.values.view)


def _fused(
    kind: str,
    name: str | None,
    op: str,
    operands: tuple[Layer | LayerWeight, ...],
    options: dict[str, Any],
    activation: str | None,
) -> Layer:
    activation = one_of("activation", activation, ("none", *_ACTIVATIONS))
    fused = activation if activation in _FUSED else "none"
    layer = _layer(kind, name, op, operands, options | {"fused_activation_function": fused.upper()})
    if fused == activation:
        return layer
    # The name stands for the layer's result, whether its activation is fused or not.
    before = replace(layer, name=None)
    return replace(before.activate(activation), kind=kind, name=name, part_of=before)


def _branches(kind: str, first: Layer, *others: Any) -> tuple[Layer, ...]:
    for other in others:
        if not isinstance(other, Layer):
            raise InputError(f"{kind} takes layers, not {type(other).__name__}.")
        if len(other.shape) != len(first.shape):
            raise InputError(f"{kind} cannot take {first} and {other}: they differ in rank.")
    return (first, *others)


def _weights(
    shape: Shape, outputs: int, terms: float, activation: str | None, weights: Any, bias: Any
) -> tuple[LayerWeight, LayerWeight]:
    # This keeps the signal's size from layer to layer. A ReLU halves its power (He et al., 2015).
    deviation = math.sqrt((2 if "relu" in str(activation).lower() else 1) / terms)
    return (
        LayerWeight("weights", shape, _given("weights", weights, shape), deviation),
        LayerWeight("bias", (outputs,), _given("bias", bias, (outputs,))),
    )


def _given(role: str, values: Any, shape: Shape) -> Array | None:
    if values is None:
        return None
    try:
        array = np.array(values, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {role} must be an array of numbers: {error}") from error
    if array.shape not in (shape, tuple(dim for dim in shape if dim != 1)):
        raise InputError(f"The {role} must have the shape {shape}, not {array.shape}.")
    return array.reshape(shape)


def _integers(role: str, *values: int) -> LayerWeight:
    if max(values) >= 1 << 31:
        raise LimitError(f"A dim of {max(values):,} is more than a model file can hold.")
    return LayerWeight(role, (len(values),), np.array(values, np.int32))
