"""Writes TFLite files for tests, with LiteRT's own schema classes."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

_NARROW_BITS = {"int2": 2, "int4": 4, "uint4": 4}
_ENUMS = {
    "fused_activation_function": schema.ActivationFunctionType,
    "padding": schema.Padding,
    "quantized_bias_type": schema.TensorType,
}


@dataclass(eq=False)
class T:
    """A tensor. With `data` it is a constant; `extra` sets any other field of schema.TensorT."""

    shape: tuple = ()
    dtype: str = "float32"
    data: object = None
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    name: str | None = None
    variable: bool = False
    signature: tuple | None = None
    extra: dict = field(default_factory=dict)


def const(data, dtype=None, **more):
    data = np.asarray(data)
    return T(data.shape, dtype or data.dtype.name, data, **more)


@dataclass
class Op:
    """`options` names an options table, such as "Pool2DOptions"; `fields` fills it."""

    code: str
    inputs: list
    outputs: list
    options: str | None = None
    fields: dict = field(default_factory=dict)
    custom: bytes | None = None
    intermediates: list = field(default_factory=list)
    version: int = 1


@dataclass
class Graph:
    """By default the inputs are the tensors that nothing gives, and the outputs the last op's."""

    ops: list
    inputs: list | None = None
    outputs: list | None = None
    name: str = "main"
    first_tensors: list = field(default_factory=list)


def single(code, inputs, outputs, options=None, **fields):
    """A model of one op."""
    outputs = outputs if isinstance(outputs, list) else [outputs]
    return build(Graph([Op(code, inputs, outputs, options, fields)]))


def build(*graphs, signatures=(), metadata=None):
    return pack(assemble(*graphs, signatures=signatures, metadata=metadata))


def pack(model):
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def unpack(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def assemble(*graphs, signatures=(), metadata=None):
    """The schema's ModelT. A signature is (name, graph index, {name: T}, {name: T})."""
    model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
    codes = {}
    positions = [_add_graph(model, graph, codes) for graph in graphs]
    model.signatureDefs = [
        schema.SignatureDefT(
            *(
                [schema.TensorMapT(alias, positions[graph][t]) for alias, t in ends.items()]
                for ends in (inputs, outputs)
            ),
            signatureKey=name,
            subgraphIndex=graph,
        )
        for name, graph, inputs, outputs in signatures
    ]
    model.metadata = [
        schema.MetadataT(name, _add_buffer(model, data)) for name, data in (metadata or {}).items()
    ]
    return model


def _add_graph(model, graph, codes):
    used = [t for op in graph.ops for t in (*op.inputs, *op.outputs, *op.intermediates) if t]
    listed = [*graph.first_tensors, *(graph.inputs or ()), *used, *(graph.outputs or ())]
    position = {t: at for at, t in enumerate(dict.fromkeys(listed))}
    made = {t for op in graph.ops for t in (*op.outputs, *op.intermediates)}
    free = [t for t in position if t.data is None and not t.variable and t not in made]
    outputs = graph.ops[-1].outputs if graph.outputs is None else graph.outputs
    model.subgraphs.append(
        schema.SubGraphT(
            tensors=[_tensor(model, t, at) for t, at in position.items()],
            inputs=[position[t] for t in (free if graph.inputs is None else graph.inputs)],
            outputs=[position[t] for t in outputs],
            operators=[_operator(model, op, position, codes) for op in graph.ops],
            name=graph.name,
        )
    )
    return position


def _add_buffer(model, data):
    model.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
    return len(model.buffers) - 1


def _tensor(model, t, position):
    tensor = schema.TensorT(
        shape=list(t.shape),
        type=getattr(schema.TensorType, t.dtype.upper()),
        buffer=0 if t.data is None else _add_buffer(model, _encode(t)),
        name=f"t{position}" if t.name is None else t.name,
        isVariable=t.variable,
        shapeSignature=t.signature and list(t.signature),
    )
    if t.scale is not None:
        scales = np.float32(t.scale).reshape(-1)
        zero_points = np.broadcast_to(np.int64(t.zero_point), scales.shape).copy()
        tensor.quantization = schema.QuantizationParametersT(
            scale=scales, zeroPoint=zero_points, quantizedDimension=t.axis
        )
    vars(tensor).update(t.extra)
    return tensor


def _encode(t):
    if isinstance(t.data, bytes):
        return t.data
    if t.dtype == "string":
        texts = [s.encode() if isinstance(s, str) else s for s in np.array(t.data, object).flat]
        offsets = np.cumsum([4 * (len(texts) + 2), *map(len, texts)])
        return np.int32([len(texts), *offsets]).tobytes() + b"".join(texts)
    if bits := _NARROW_BITS.get(t.dtype):
        values = np.asarray(t.data, np.int64).reshape(-1) & (2**bits - 1)
        groups = np.pad(values, (0, -len(values) % (8 // bits))).reshape(-1, 8 // bits)
        return (groups << np.arange(0, 8, bits)).sum(axis=1).astype(np.uint8).tobytes()
    return np.asarray(t.data, t.dtype).tobytes()


def _operator(model, op, position, codes):
    if (op.code, op.version) not in codes:
        codes[op.code, op.version] = len(model.operatorCodes)
        code = getattr(schema.BuiltinOperator, op.code, schema.BuiltinOperator.CUSTOM)
        name = op.code if code == schema.BuiltinOperator.CUSTOM else None
        model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), name, op.version, code))
    operator = schema.OperatorT(
        opcodeIndex=codes[op.code, op.version],
        inputs=[-1 if t is None else position[t] for t in op.inputs],
        outputs=[position[t] for t in op.outputs],
        intermediates=[position[t] for t in op.intermediates] or None,
        customOptions=op.custom and np.frombuffer(op.custom, np.uint8),
    )
    if op.options:
        options = getattr(schema, op.options + "T")(
            **{_camel_case(name): _coded(name, value) for name, value in op.fields.items()}
        )
        union = (
            "BuiltinOptions" if hasattr(schema.BuiltinOptions, op.options) else "BuiltinOptions2"
        )
        setattr(operator, f"b{union[1:]}", options)
        setattr(operator, f"b{union[1:]}Type", getattr(getattr(schema, union), op.options))
    return operator


def _coded(name, value):
    return getattr(_ENUMS[name], value) if name in _ENUMS and isinstance(value, str) else value


def _camel_case(name):
    first, *rest = name.split("_")
    return first + "".join(word.title() for word in rest)
