"""Types and dims for a model's values, from the library's inference."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar

import onnx

from inspector.formats.onnx.loader.types import as_text, mark_stale

# The library knows nothing of ONNX Runtime's own ops. For inference alone, each is swapped for a
# standard op that gives the same type and shape from the inputs in these slots.
_STAND_INS: dict[str, tuple[str, Any]] = {
    "FusedConv": ("Conv", (0, 1)),
    "FusedGemm": ("Gemm", (0, 1)),
    "QGemm": ("Gemm", (0, 3)),
    "QLinearAdd": ("Add", (0, 3)),
    "QLinearMul": ("Mul", (0, 3)),
    "QLinearGlobalAveragePool": ("GlobalAveragePool", (0,)),
    "QLinearAveragePool": ("AveragePool", (0,)),
    "QLinearConcat": ("Concat", slice(2, None, 3)),
    "QLinearWhere": ("Where", (0, 1, 4)),
    "DynamicQuantizeMatMul": ("MatMul", (0, 1)),
    "DynamicQuantizeLSTM": ("LSTM", (0, 1, 2)),
    # A Reshape with no shape gives the type alone.
    "MatMulIntegerToFloat": ("Reshape", (2,)),
    "QEmbedLayerNormalization": ("Reshape", (8,)),
    **dict.fromkeys(
        "QAttention EmbedLayerNormalization GatherBlockQuantized".split(), ("Reshape", (2,))
    ),
    **dict.fromkeys(
        "FusedMatMul MatMulNBits Attention MultiHeadAttention GroupQueryAttention".split(),
        ("Reshape", (0,)),
    ),
    "QuantizeLinear": ("QuantizeLinear", slice(None)),
    "DequantizeLinear": ("DequantizeLinear", slice(None)),
} | dict.fromkeys(
    """Gelu FastGelu BiasGelu QuickGelu QLinearSigmoid QLinearLeakyRelu QLinearSoftmax
    RotaryEmbedding SkipLayerNormalization SkipSimplifiedLayerNormalization
    SimplifiedLayerNormalization""".split(),
    ("Identity", (0,)),
)
_RESULT_TYPES = {(f"{q}EmbedLayerNormalization", 1): onnx.TensorProto.INT32 for q in ("", "Q")} | {
    (f"{skip}{simplified}LayerNormalization", slot): onnx.TensorProto.FLOAT
    for skip in ("", "Skip")
    for simplified in ("", "Simplified")
    for slot in (1, 2)
}
"""By op and slot, the later results whose type is not that of the first."""
RUNTIME_DOMAIN = "com.microsoft"
_WITH_BODIES = frozenset(("If", "Loop", "Scan", "SequenceMap"))
_Body = TypeVar("_Body", onnx.GraphProto, onnx.FunctionProto)


def inferred(model: onnx.ModelProto) -> onnx.GraphProto:
    """The main graph with a type on every value that the library can work out."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graphs = list(_graphs(copy.graph))
    for graph in graphs:
        for value in graph.value_info:
            # Some tools write no dims where they know none. A true scalar is inferred again.
            if value.type.HasField("tensor_type") and not value.type.tensor_type.shape.dim:
                value.type.tensor_type.ClearField("shape")
        for value in (*graph.input, *graph.output, *graph.value_info):
            for dim in value.type.tensor_type.shape.dim:
                if dim.dim_value < 0:  # Some exporters' mark for a dynamic dim, taken for a size.
                    dim.Clear()
    stated = [_take_types(graph) for graph in graphs]
    added = [_restate(graph) for graph in graphs]
    for function in copy.functions:
        if not any(each.domain in ("", "ai.onnx") for each in function.opset_import):
            function.opset_import.extend(each for each in model.opset_import if not each.domain)
        _restate(function)
        for graph in _bodies(function):
            _restate(graph)
    copy = _infer(copy)
    if any([*map(_put_back_types, _graphs(copy.graph), stated)]):
        copy = _infer(copy)
    if any(added):  # The reader finds a node's bodies by the node's place.
        for graph, places in zip(list(_graphs(copy.graph)), added, strict=True):
            for at in reversed(places):
                del graph.node[at]
    return copy.graph


def _infer(model: onnx.ModelProto) -> onnx.ModelProto:
    # A model that contradicts itself still opens, with what it declares.
    with suppress(onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError):
        return onnx.shape_inference.infer_shapes(model)
    return model


def _take_types(graph: onnx.GraphProto) -> dict[str, int]:
    """Remove the types stated for standard ops' results: the library would keep a stale one."""
    ops = {node.op_type for node in graph.node}
    standard = {op for op in ops if onnx.defs.has(as_text(op))}
    nodes = (node for node in graph.node if node.op_type in standard and not node.domain)
    results = {name for node in nodes for name in node.output[:]}
    stated = {}
    for value in (*graph.value_info, *graph.output):
        if value.name in results and (code := value.type.tensor_type.elem_type):
            stated[value.name] = code
            value.type.tensor_type.ClearField("elem_type")
    return stated


def _put_back_types(graph: onnx.GraphProto, stated: dict[str, int]) -> bool:
    """Where the library found none. Returns whether there was such a place."""
    missed = False
    for value in (*graph.value_info, *graph.output):
        code = stated.get(value.name)
        if code is None or code == (found := value.type.tensor_type.elem_type):
            continue
        if found:
            mark_stale(value.type, code)
        elif value.type.HasField("tensor_type"):
            value.type.tensor_type.elem_type, missed = code, True
    return missed


def _graphs(main: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield main
    yield from _bodies(main)


def _bodies(outer: _Body) -> Iterator[onnx.GraphProto]:
    for node in outer.node:
        if node.op_type in _WITH_BODIES:
            for each in node.attribute:
                if each.HasField("g"):
                    yield from _graphs(each.g)


def _restate(graph: _Body) -> list[int]:
    """Rewrite the nodes that the library gets wrong or lacks. Gives the places of those it adds."""
    added: list[tuple[int, onnx.NodeProto]] = []
    for at, node in enumerate(graph.node):
        op = as_text(node.op_type)
        if op.endswith(("Pool", "ConvTranspose", "Attention")) and _gets_wrong_dims(node):
            added += [(at, each) for each in _hide_dims(node)]
        elif op.endswith("Pool"):
            _round_down(node)
        if op in _STAND_INS and (node.domain == RUNTIME_DOMAIN or not onnx.defs.has(op)):
            added += [(at, each) for each in _stand_in(node)]
    for at, each in reversed(added):
        graph.node.insert(at, each)
    return [at + earlier for earlier, (at, _) in enumerate(added)]


def _round_down(pool: onnx.NodeProto) -> None:
    """Restate `ceil_mode` as padding.

    Before opset 22, the library counts a last window that starts past the input. No runtime does.
    """
    options = {each.name: each for each in pool.attribute}
    if "ceil_mode" not in options or not options["ceil_mode"].i or "kernel_shape" not in options:
        return
    if "auto_pad" in options and options["auto_pad"].s.startswith(b"SAME"):
        return
    size = options["kernel_shape"].ints
    strides, dilations, pads = (
        list(options[name].ints) if name in options else default * len(size)
        for name, default in (("strides", [1]), ("dilations", [1]), ("pads", [0, 0]))
    )
    axes = zip(pads[len(size) :], strides, size, dilations, strict=False)
    ends = [min(after + stride - 1, (cells - 1) * gap) for after, stride, cells, gap in axes]
    for name in {"ceil_mode", "auto_pad", "pads"}.intersection(options):
        pool.attribute.remove(options[name])
    pool.attribute.add(name="pads", type=onnx.AttributeProto.INTS, ints=pads[: len(size)] + ends)


def _gets_wrong_dims(node: onnx.NodeProto) -> bool:
    """Whether the library may give wrong dims, which the op's own rule must then give."""
    if node.domain not in ("", "ai.onnx") or not node.input or not node.output:
        return False
    names = {each.name for each in node.attribute}
    from_caller = any(each.ref_attr_name for each in node.attribute)
    if node.op_type == "Attention":  # With the heads side by side, a named width becomes 0.
        return "q_num_heads" in names
    if node.op_type == "ConvTranspose":  # It errs when the pads are to follow from the dims.
        is_same = any(each.s.startswith(b"SAME") for each in node.attribute)
        return from_caller or is_same or "output_shape" in names
    return from_caller and "ceil_mode" in names  # `_round_down` needs the numbers.


def _hide_dims(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Gives the nodes to go before this one, which pass on its first input's type alone."""
    hidden = f"{as_text(node.output[0])}/unsized"
    # The library would now make a scalar of Attention's scores, which are the fourth result.
    names = [hidden, *map(as_text, filter(None, node.output[3:]))]
    source, node.input[0] = as_text(node.input[0]), hidden
    del node.output[3:]
    return [onnx.helper.make_node("Reshape", [source, ""], [name]) for name in names]


def _stand_in(node: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Gives the nodes that stand in for its later results, such as a cache."""
    fused, (op, slots) = node.op_type, _STAND_INS[node.op_type]
    if node.domain not in ("", RUNTIME_DOMAIN) or any(
        each.name == "channels_last" and each.i for each in node.attribute
    ):
        return []
    inputs = list(node.input)
    if node.op_type == "GroupQueryAttention" and any(inputs[1:2]):
        op = "Identity"  # With the keys given apart, the result has the dims of the queries.
    if node.op_type == "QGemm" and not any(inputs[7:]):
        return []  # Its result is float then.
    picked = (
        inputs[slots] if isinstance(slots, slice) else [x for s in slots for x in inputs[s : s + 1]]
    )
    node.op_type, node.domain = op, ""
    node.input[:] = picked
    if op == "Reshape":
        node.input.append("")
    if op not in ("Identity", "Reshape"):
        return []
    later = [(slot, name) for slot, name in enumerate(node.output) if slot and name]
    del node.output[1:]
    added = []
    for slot, name in later:
        source = node.input[0] if node.input else ""
        if code := _RESULT_TYPES.get((fused, slot)):
            added.append(onnx.helper.make_node("Cast", [source], [f"{name}/cast"], to=code))
            source = f"{name}/cast"
        added.append(onnx.helper.make_node("Reshape", [source, ""], [name]))
    return added
