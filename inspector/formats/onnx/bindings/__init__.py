"""ONNX's ops. A node's `version` is its opset, and the binders settle what differs by it."""

from inspector.formats.onnx.bindings import (
    attention,
    contrib,
    control,
    elementwise,
    layers,
    movement,
    quantized,
    special,
)
from inspector.formats.onnx.bindings.attribute_types import mistyped_attribute
from inspector.formats.onnx.loader.inference import RUNTIME_DOMAIN
from inspector.formats.table import Dialect
from inspector.ops.base.context import Arithmetic

_STANDARD = (
    layers.OPERATORS
    | elementwise.OPERATORS
    | movement.OPERATORS
    | quantized.OPERATORS
    | control.OPERATORS
    | special.OPERATORS
    | attention.OPERATORS
)
_RUNTIME = (
    layers.RUNTIME_OPERATORS
    | elementwise.RUNTIME_OPERATORS
    | quantized.RUNTIME_OPERATORS
    | contrib.OPERATORS
    | attention.RUNTIME_OPERATORS
)

DIALECT = Dialect(
    "ONNX",
    {("", op): entry for op, entry in _STANDARD.items()}
    | {(RUNTIME_DOMAIN, op): entry for op, entry in _RUNTIME.items()}
    | {("ai.onnx.preview", op): entry for op, entry in attention.PREVIEW_OPERATORS.items()}
    | {("ai.onnx.ml", op): entry for op, entry in movement.ML_OPERATORS.items()},
    labels={
        "kernel_shape": "filter",
        "strides": "stride",
        "dilations": "dilation",
        "auto_pad": "padding",
        "group": "groups",
        "keepdims": "keep_dims",
        "blocksize": "block_size",
    },
    leaves_dims_open=True,
    defect=mistyped_attribute,
    arithmetic=Arithmetic.ONNX,
    function=control.FUNCTION,
)
