"""Generated graphs of any size, as TFLite files."""

import numpy as np

from tests.support.tflite_builder import Graph, Op, T, build, const

KINDS = ("chain", "residual", "fan", "skips")
_SHAPE = (1, 8, 8, 4)


class _Maker:
    def __init__(self, named):
        self.ops, self.named = [], named
        self.input = T(_SHAPE, name="input")
        weights = np.random.default_rng(0).normal(0, 0.15, (4, 3, 3, 4)).astype(np.float32)
        self.weights = [const(weights, name="filter"), const(np.zeros(4, np.float32), name="bias")]

    def add(self, code, inputs, name, options=None, **fields):
        output = T(_SHAPE, name=name if self.named else "")
        self.ops.append(Op(code, inputs, [output], options, fields))
        return output

    def conv(self, x, name):
        fields = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
        return self.add("CONV_2D", [x, *self.weights], name, "Conv2DOptions", **fields)


def generated(kind, nodes, named=True):
    """A model of about `nodes` nodes, in blocks of ten named `net/stage_S/block_B/...`."""
    maker = _Maker(named)
    x, blocks, ends = maker.input, nodes // 10, []
    for block in range(blocks):
        scope = f"net/stage_{block // 12}/block_{block % 12}"
        start = x = maker.input if kind == "fan" else x
        for layer in range(4):
            x = maker.conv(x, f"{scope}/conv_{layer}")
            x = maker.add("RELU", [x], f"{scope}/relu_{layer}")
        x = maker.add("TANH", [x], f"{scope}/tanh")
        if kind == "residual":
            x = maker.add("ADD", [x, start], f"{scope}/add")
        elif kind == "skips" and 2 * block >= blocks:
            x = maker.add("ADD", [x, ends[blocks - 1 - block]], f"{scope}/add")
        else:
            x = maker.add("LOGISTIC", [x], f"{scope}/logistic")
        ends.append(x)
    if kind == "fan":
        maker.add("ADD_N", ends, "net/sum")
    return build(Graph(maker.ops))


def with_own_weights(nodes, dtype="float32"):
    """Residual blocks of three nodes, in which each convolution has weights of its own."""
    random, ops = np.random.default_rng(0), []

    def activation(name):
        scale = random.uniform(0.01, 0.1) if dtype == "int8" else None
        return T((1, 16, 16, 16), dtype, scale=scale, name=name)

    def weights(x):
        filters, bias = random.integers(-127, 128, (16, 3, 3, 16)), random.integers(-999, 999, 16)
        scales = random.uniform(0.001, 0.01, 16)
        if dtype != "int8":
            return [const((w * scales[0]).astype(dtype)) for w in (filters, bias)]
        filters, bias = filters.astype(np.int8), bias.astype(np.int32)
        return [const(filters, scale=scales), const(bias, scale=scales * x.scale)]

    x = activation("input")
    for block in range(-(-nodes // 3)):
        start = x
        for layer in range(2):
            fields = {"padding": "SAME", "stride_h": 1, "stride_w": 1}
            inputs, x = [x, *weights(x)], activation(f"net/block_{block}/conv_{layer}")
            ops.append(Op("CONV_2D", inputs, [x], "Conv2DOptions", fields))
        inputs, x = [x, start], activation(f"net/block_{block}/add")
        ops.append(Op("ADD", inputs, [x], "AddOptions"))
    return build(Graph(ops))


def with_branches():
    """An IF whose branches are graphs of their own, and a second signature."""

    def one_op(code, name):
        x, y = T((2,), name=f"{name}_x"), T((2,), name=f"{name}_y")
        return Graph([Op(code, [x], [y])], name=name), x, y

    flag, x, y = T((), "bool", name="flag"), T((2,), name="x"), T((2,), name="y")
    fields = {"then_subgraph_index": 1, "else_subgraph_index": 2}
    main = Graph([Op("IF", [flag, x], [y], "IfOptions", fields)])
    other, other_x, other_y = one_op("ABS", "other")
    signatures = [
        ("choose", 0, {"flag": flag, "x": x}, {"y": y}),
        ("magnitude", 3, {"x": other_x}, {"y": other_y}),
    ]
    branches = one_op("TANH", "then")[0], one_op("NEG", "else")[0]
    return build(main, *branches, other, signatures=signatures)


def with_half_weights():
    """A dense layer whose float16 weights go through DEQUANTIZE."""
    stored = const(np.arange(12, dtype=np.float16).reshape(3, 4) / 8, name="half")
    weights, x, y = T((3, 4), name="weights"), T((1, 4), name="x"), T((1, 3), name="y")
    dense = Op("FULLY_CONNECTED", [x, weights, None], [y], "FullyConnectedOptions")
    return build(Graph([Op("DEQUANTIZE", [stored], [weights]), dense]))


HOSTILE = '</script><img src=x onerror="window.attacked=1"><!--\\N"]; a -> b {{ 7*7 }} $x$\x00&amp;'


def with_hostile_names():
    x, y = T((2,), name=f"in{HOSTILE}"), T((2,), name=f"out{HOSTILE}")
    graph = Graph([Op(HOSTILE, [x, const(np.float32([1, 2]), name=HOSTILE)], [y])], name=HOSTILE)
    signatures = [(HOSTILE, 0, {HOSTILE: x}, {HOSTILE: y})]
    return build(graph, signatures=signatures, metadata={HOSTILE: HOSTILE.encode()})
