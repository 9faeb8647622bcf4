"""Writes a float graph as a TFLite or Circle file.

Circle's classes serve for both: the schemas agree on every table used here, and the `tflite`
package has no object API.
"""

from typing import Any

import flatbuffers
import numpy as np
from circle_schema.v0_10 import circle

from inspector.ir import Array, Shape

_BUFFER_ALIGNMENT = 16
_OPTIONS = {
    "ADD": "AddOptions",
    "AVERAGE_POOL_2D": "Pool2DOptions",
    "CONCATENATION": "ConcatenationOptions",
    "CONV_2D": "Conv2DOptions",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2DOptions",
    "FULLY_CONNECTED": "FullyConnectedOptions",
    "LEAKY_RELU": "LeakyReluOptions",
    "MAX_POOL_2D": "Pool2DOptions",
    "MEAN": "ReducerOptions",
    "REDUCE_MAX": "ReducerOptions",
    "SHAPE": "ShapeOptions",
    "SOFTMAX": "SoftmaxOptions",
    "TRANSPOSE_CONV": "TransposeConvOptions",
}
_ENUMS = {
    "fused_activation_function": "ActivationFunctionType",
    "out_type": "TensorType",
    "padding": "Padding",
}
# The first version of each op that has all the options written here; 1 for the others.
_VERSIONS = {"DEPTHWISE_CONV_2D": 2, "FULLY_CONNECTED": 5, "TRANSPOSE_CONV": 4}


class Writer:
    """Each method adds a tensor or a node, and returns its index."""

    def __init__(self) -> None:
        self._tensors: list[Any] = []
        self._operators: list[Any] = []
        self._buffers: list[Any] = [_table("Buffer")]
        self._codes: dict[str, int] = {}

    def activation(self, name: str, sample: Shape) -> int:
        return self._tensor(name, (1, *sample), "float32", shape_signature=[-1, *sample])

    def integers(self, name: str, length: int) -> int:
        return self._tensor(name, (length,), "int32")

    def constant(self, name: str, values: Array) -> int:
        buffer = self._buffer(values.tobytes())
        return self._tensor(name, values.shape, values.dtype.name, buffer=buffer)

    def node(self, op: str, inputs: list[int], output: int, **options: Any) -> int:
        code = self._codes.setdefault(op, len(self._codes))
        operator = _table("Operator", opcode_index=code, inputs=inputs, outputs=[output])
        if op in _OPTIONS:
            coded = {k: _code(_ENUMS[k], v) if k in _ENUMS else v for k, v in options.items()}
            operator.builtinOptions = _table(_OPTIONS[op], **coded)
            operator.builtinOptionsType = _code("BuiltinOptions", _OPTIONS[op])
        self._operators.append(operator)
        return len(self._operators) - 1

    def finish(self, inputs: list[int], outputs: list[int], training: bytes | None) -> bytes:
        """Circle if there is training info, which TFLite has no place for."""
        graph = _table("SubGraph", name="main", inputs=inputs, outputs=outputs)
        graph.tensors, graph.operators = self._tensors, self._operators
        model = _table("Model", version=0 if training else 3, subgraphs=[graph])
        model.operatorCodes = list(map(_operator_code, self._codes))
        if training:
            entry = _table("Metadata", name="CIRCLE_TRAINING", buffer=self._buffer(training))
            model.metadata = [entry]
        model.buffers = self._buffers
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), b"CIR0" if training else b"TFL3")
        return bytes(builder.Output())

    def _tensor(self, name: str, shape: Shape, dtype: str, **fields: Any) -> int:
        code = _code("TensorType", dtype.upper())
        self._tensors.append(_table("Tensor", name=name, shape=list(shape), type=code, **fields))
        return len(self._tensors) - 1

    def _buffer(self, content: bytes) -> int:
        self._buffers.append(_AlignedBuffer(content))
        return len(self._buffers) - 1


class _AlignedBuffer:
    """The schema asks for this alignment, and its generated Python does not give it."""

    def __init__(self, content: bytes) -> None:
        self._data = np.frombuffer(content, np.uint8)

    def Pack(self, builder: Any) -> int:
        builder.Prep(_BUFFER_ALIGNMENT, len(self._data))
        return _table("Buffer", data=self._data).Pack(builder)


def _operator_code(op: str) -> Any:
    code, version = _code("BuiltinOperator", op), _VERSIONS.get(op, 1)
    return _table("OperatorCode", deprecated_builtin_code=code, builtin_code=code, version=version)


def _code(enum: str, name: str) -> int:
    return getattr(getattr(getattr(circle, enum), enum), name)


def _table(kind: str, **fields: Any) -> Any:
    table = getattr(getattr(circle, kind), f"{kind}T")()
    for name, value in fields.items():
        first, *rest = name.split("_")
        setattr(table, first + "".join(map(str.title, rest)), value)
    return table
