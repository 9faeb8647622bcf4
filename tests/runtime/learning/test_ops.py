"""Each backward pass against finite differences, over the op's options."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import inspector
from inspector.binding import dialect_of
from inspector.ops.base.activation import Activation
from inspector.ops.base.backward import BackwardContext
from inspector.ops.elementwise import arithmetic, unary
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.indexing.gather import Gather, GatherNd
from inspector.ops.indexing.scatter import ScatterAdd
from inspector.ops.indexing.search import TopK
from inspector.ops.indexing.select import Select
from inspector.ops.linear.convolution import Convolution
from inspector.ops.linear.dense import FullyConnected
from inspector.ops.linear.einsum import Einsum
from inspector.ops.linear.filters import FilterOrder
from inspector.ops.linear.matmul import MatrixProduct, ScaledProduct
from inspector.ops.linear.transposed_convolution import TransposedConvolution
from inspector.ops.linear.window import Window, image_shape
from inspector.ops.normalization.batch_norm import BatchNormalization
from inspector.ops.normalization.input_scaling import InputScaling
from inspector.ops.normalization.layer_norm import LayerNormalization, RMSNormalization
from inspector.ops.normalization.local_response import LocalResponseNormalization
from inspector.ops.normalization.lp_norm import LpNormalization as L2Normalization
from inspector.ops.normalization.softmax import LogSoftmax, Softmax
from inspector.ops.pooling.pool import AveragePool, L2Pool, MaxPool, NormPool
from inspector.ops.recurrent.layer import Direction, Recurrent
from inspector.ops.recurrent.nonlinearities import CellActivation
from inspector.ops.recurrent.operands import CellOperands, GruOperands, LstmOperands, Piece
from inspector.ops.reduction import reductions
from inspector.ops.reduction.cumulative import Cumulative
from inspector.ops.resize.grids import ScaleGrid, StepGrid
from inspector.ops.resize.resize import Resize
from inspector.ops.shape.blocks import DepthToSpace
from inspector.ops.shape.identity import Identity
from inspector.ops.shape.join import BroadcastTo, Concatenate, Split, Stack, Tile, Unstack
from inspector.ops.shape.pad import Pad
from inspector.ops.shape.reshape import Reshape, Squeeze, Transpose
from tests.ops.test_recurrent import EXTRAS, SEQUENCE_LSTM, Layer, float_lstm
from tests.support.differences import check_model, check_op
from tests.support.onnx_models import one_node, opened
from tests.support.strategies import generators
from tests.support.tflite_builder import T, single

FUSED = st.sampled_from([each for each in Activation if each is not Activation.OTHER])
A = np.array


def coin(rng):
    return bool(rng.integers(2))


def some(rng, count, top):
    return tuple(rng.integers(1, top + 1, count).tolist())


def rows(kind, field):
    """The table's rows that have a derivative."""
    modules = unary, arithmetic, reductions
    found = [row for module in modules for row in vars(module).values() if isinstance(row, kind)]
    return [row for row in dict.fromkeys(found) if getattr(row, field)]


MADE = [
    unary.leaky_relu(0.2),
    unary.scaled_elu(),
    unary.swish(0.7),
    unary.hard_sigmoid(0.3, 0.4),
    unary.continuous_elu(1.5),
    unary.thresholded_relu(0.5),
    unary.shrink(0.5, 0.2),
]


def test_unary_functions():
    x = np.random.default_rng(0).uniform(-7, 7, 400)
    for function in rows(unary.UnaryFunction, "slope") + MADE:
        with np.errstate(all="ignore"):
            defined = np.isfinite(function.apply(x - 0.05) + function.apply(x + 0.05))
        check_op(unary.Unary(function), x[defined])


@given(generators, FUSED)
def test_binary_functions(rng, fused):
    shapes = [[(3, 4), (3, 4)], [(2, 1, 4), (3, 1)], [(), (5,)], [(4, 2), ()]][rng.integers(4)]
    x, y = (A(rng.uniform(0.2, 3, shape) * rng.choice([-1, 1], shape)) for shape in shapes)
    for function in rows(arithmetic.BinaryFunction, "slopes"):
        check_op(arithmetic.Binary(function, fused), abs(x) if function.name == "power" else x, y)
    z = rng.normal(size=y.shape)
    check_op(arithmetic.Variadic(arithmetic.ADD), x, y, z)
    check_op(arithmetic.Variadic(arithmetic.MAXIMUM), x, y, z)
    check_op(arithmetic.Variadic(arithmetic.ADD, averages=True), x, y, z)
    check_op(Clamp(), x, A(-1.0), A(rng.uniform(-2, 2)))
    check_op(Clamp(low=0.5), x)


@given(generators)
def test_reductions(rng):
    x, axes = rng.uniform(0.3, 2, (2, 3, 4)), rng.integers(-3, 3, rng.integers(4))
    for reduction in [*rows(reductions.Reducer, "slope"), reductions.norm(3)]:
        check_op(reductions.Reduce(coin(rng), reduction), x, axes)
    check_op(reductions.Reduce(False, reductions.PRODUCT), x * (x > 0.7), axes)
    check_op(Cumulative(np.add, coin(rng), coin(rng)), x, A(rng.integers(3)))


def window(rng, rank, **more):
    explicit = tuple(some(rng, 2, 1) for _ in range(rank))
    padding = ["SAME", "VALID", "SAME_LOWER", explicit][rng.integers(4)]
    return Window(some(rng, rank, 3), some(rng, rank, 2), padding, **more)


@given(generators, FUSED, st.sampled_from(FilterOrder))
def test_convolutions(rng, fused, order):
    rank, first, (groups, depth, count) = rng.integers(1, 4), coin(rng), some(rng, 3, 3)
    size, sliding = some(rng, rank, 3), window(rng, rank)
    x = rng.normal(size=image_shape(2, rng.integers(5, 7, rank), groups * depth, first))
    bias = rng.normal(size=groups * count) if coin(rng) else None
    filters = order.from_ohwi(rng.normal(size=(groups * count, *size, depth)))
    check_op(Convolution(sliding, order, first, activation=fused), x, filters, bias)
    filters = order.from_ohwi(rng.normal(size=(count, *size, groups * depth)))
    check_op(
        TransposedConvolution(sliding, order, first, groups, activation=fused), x, filters, bias
    )


@given(generators)
def test_transposed_convolution_to_a_given_size(rng):
    sliding = Window(some(rng, 2, 3), (1, 1), "SAME" if coin(rng) else "VALID")
    output, size = (2, 7, 8, 3), some(rng, 2, 3)
    x = rng.normal(size=(2, *sliding.place((7, 8), size).output, 2))
    filters, bias = rng.normal(size=(3, *size, 2)), rng.normal(size=3)
    check_op(
        TransposedConvolution(sliding, shape_slot=0, slots=(2, 1, 3)), A(output), filters, x, bias
    )


@given(generators, FUSED)
def test_pools(rng, fused):
    rank, first = rng.integers(1, 3), coin(rng)
    common = window(rng, rank, rounds_up=coin(rng)), (3, 2)[:rank], fused, first
    x = rng.normal(size=image_shape(2, rng.integers(5, 8, rank), 2, first))
    for op in MaxPool(*common), AveragePool(*common, coin(rng)), L2Pool(*common):
        check_op(op, x)
    check_op(NormPool(*common, power=3), x)


def test_a_tie_in_a_max_pool_goes_to_the_first_cell():
    op, x = MaxPool(Window((2, 2), (1, 1), "VALID"), (2, 2)), np.ones((1, 2, 2, 1))
    y = op.forward(x)
    assert op.backward(BackwardContext(None, [x], [y], [y], {0}))[0].ravel().tolist() == [
        1,
        0,
        0,
        0,
    ]


@given(generators, FUSED)
def test_products(rng, fused):
    x, weights, bias = (rng.normal(size=shape) for shape in ((2, 3, 4), (5, 4), 5))
    check_op(FullyConnected(coin(rng), activation=fused), x, weights, bias)
    flips = coin(rng), coin(rng)
    left, right = (
        rng.normal(size=(*[(), (2,), (3, 1)][rng.integers(3)], *dims[:: -1 if flip else 1]))
        for dims, flip in zip(((3, 4), (4, 5)), flips, strict=True)
    )
    check_op(MatrixProduct(*flips, activation=fused), left, right, bias)
    check_op(ScaledProduct(*flips, 0.5, 2), left, right, bias)
    check_op(ScaledProduct(), x, weights[0])
    check_op(ScaledProduct(), weights[0], weights.T)


@pytest.mark.parametrize(
    "equation, shapes",
    [
        ("bik,bjk->bij", [(2, 3, 4), (2, 5, 4)]),
        ("ij,jk", [(3, 4), (4, 2)]),
        ("...ij, ...jk -> ...ki", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,k,j->k", [(3, 4), (2,), (1,)]),
        ("ij->", [(3, 4)]),
    ],
)
def test_einsum(equation, shapes):
    check_op(Einsum(equation), *map(np.random.default_rng(0).standard_normal, shapes))


@given(generators, FUSED)
def test_normalizations(rng, fused):
    x, axis = rng.normal(size=(3, 4, 5)), int(rng.integers(-3, 3))
    mean, variance, gain, shift = rng.uniform(0.5, 2, (4, x.shape[axis]))
    for op in (
        Softmax(axis, rng.uniform(0.2, 2)),
        LogSoftmax(axis),
        L2Normalization(axis, rng.uniform(0, 2)),
        LocalResponseNormalization(*some(rng, 2, 3), 1.5, 0.4, 0.75, axis),
        InputScaling(coin(rng), coin(rng)),
    ):
        check_op(op, x)
    layer_norm = LayerNormalization if coin(rng) else RMSNormalization
    check_op(layer_norm((1, 2), 0.1, axis, fused), x, gain, shift)
    check_op(layer_norm((axis,), 0.1), x, x[0] + 1)
    layer = BatchNormalization(axis, 0.01, 0.9)
    check_op(layer, x, mean, variance, gain, shift)


@given(generators)
def test_resizing(rng):
    x, size, grid = (
        rng.normal(size=(2, 4, 5, 2)),
        A(some(rng, 2, 9)),
        StepGrid(coin(rng), coin(rng)),
    )
    check_op(Resize((1, 2), grid), x, size)
    check_op(Resize((1, 2), grid, nearest=True), x, size)
    mapping = str(rng.choice(["half_pixel", "align_corners", "tf_crop_and_resize"]))
    cubic = -0.75 if coin(rng) else None
    op = Resize(
        (1, 2),
        ScaleGrid(mapping, cubic_coefficient=cubic, antialias=coin(rng)),
        operands=("region", "scales", "sizes"),
    )
    check_op(op, x, A([0.1, -0.2, 0.9, 1.1]), None, size, slots=[0])


def test_movers():
    x, y = np.random.default_rng(0).normal(size=(2, 2, 3, 4))
    margins = A([[0, 1], [2, 1], [0, 2]])
    for case in (
        (Reshape((-1, 2)), x),
        (Squeeze(), x[:1]),
        (Transpose(), x, A([-1, 0, 1])),
        (Identity(2), x, y[0]),
        (Concatenate(1), x, y[:, :2]),
        (Stack(2), x, y),
        (Unstack(1, 3), x),
        (Split(2, 2), x, A([1, -1])),
        (Tile(), x, A([2, 1, 3])),
        (BroadcastTo(), x[:, :1], A([2, 2, 5, 4])),
        (Pad(), x, margins, A(0.5)),
        (Pad("reflect"), x, margins),
        (Gather(1), x, A([[2, 2], [0, 2]])),
        (GatherNd(), x, A([[1, 2], [1, 2], [0, 0]])),
        (Select(), x > 0, y, x[0]),
        (DepthToSpace(2), x[None]),
        (TopK(1), x, A(2)),
        (ScatterAdd(), A([[3], [3]]), x, A([5, 3, 4])),
    ):
        check_op(*case)


SQUASHES = ["Tanh", "Sigmoid", "Relu"]


@given(generators)
def test_recurrent_layers_with_transposed_weights_and_no_first_state(rng):
    for kind in CellOperands, LstmOperands, GruOperands:
        names = ("activation", "gate_activation")[: 1 + (kind.gates > 1)]
        options = {name: CellActivation[rng.choice(SQUASHES).upper()] for name in names}
        options |= {"resets_after": coin(rng)} if kind is GruOperands else {}
        rows, state = 2 * kind.gates, (None,) * (1 + (kind is LstmOperands))
        shapes = {"input": (3, rows), "recurrent": (2, rows), "bias": rows}
        shapes |= {"recurrent_bias": rows} if coin(rng) else {}
        directions, weights = [], []
        for reverse in (False, True)[: 1 + coin(rng)]:
            slots = enumerate(shapes, 1 + len(weights))
            pieces = {part: (Piece(slot, transposed=True),) for slot, part in slots}
            directions.append(Direction(kind(**pieces, **options, state=state), reverse))
            weights += [rng.normal(size=shape) / 2 for shape in shapes.values()]
        op = Recurrent(tuple(directions), time_major=False, last_only=coin(rng))
        check_op(op, rng.normal(size=(2, 1, 3, 3)), *weights)


@given(generators)
def test_recurrent_layers_with_stacked_directions(rng):
    direction = str(rng.choice(["forward", "reverse", "bidirectional"]))
    ways = 1 + (direction == "bidirectional")
    for name, gates, functions in ("RNN", 1, 1), ("LSTM", 4, 3), ("GRU", 3, 2):
        layout, parts = int(coin(rng)), 1 + (gates == 4)
        state = (3, ways, 2) if layout else (ways, 3, 2)
        weights = [rng.normal(size=(ways, 2 * gates, width)) / 2 for width in (4, 2)]
        shapes = [(ways, 4 * gates), *[state] * parts, *[(ways, 6)] * (gates == 4)]
        bias, *rest = (rng.normal(size=shape) if coin(rng) else None for shape in shapes)
        lengths = rng.integers(0, 4, 3, np.int32) if coin(rng) else None
        inputs = [rng.normal(size=(3, 3, 4)), *weights, bias, lengths, *rest]
        options = {"linear_before_reset": int(coin(rng))} if name == "GRU" else {}
        options |= {"activations": rng.choice(SQUASHES, functions * ways).tolist()}
        options |= {"direction": direction, "layout": layout, "hidden_size": 2}
        model = opened(one_node(name, inputs, outputs=int(rng.integers(1, 2 + parts)), **options))
        check_op(dialect_of(model).bind(model.nodes[0]), *inputs)


@given(generators, EXTRAS, st.sampled_from(["LSTM", SEQUENCE_LSTM]))
def test_tflite_lstm(float64_lstm, rng, extras, op):
    model = inspector.load(float_lstm(Layer(rng, sizes=(2, 3, 2, 4)), op, extras))
    assert check_model(model, [rng.normal(size=model.inputs[0].shape)], each=True) >= 10


@given(generators)
def test_tflite_bidirectional_rnn(rng):
    layer, merged = Layer(rng, sizes=(2, 3, 2, 4)), coin(rng)
    layer.time_major = False  # The dialect takes a time-major one in float64 for a hybrid.
    x, extra = T(layer.sequence(2)), T(layer.sequence(2))
    operands = [x, *layer.rnn(), *layer.rnn(), extra, layer.weights(4, 2), layer.weights(4, 2)]
    outputs = [T(layer.sequence(8))] if merged else [T(layer.sequence(4)) for _ in range(2)]
    options = layer.options("TANH") | {"time_major": layer.time_major, "merge_outputs": merged}
    table = "BidirectionalSequenceRNNOptions"
    model = inspector.load(
        single("BIDIRECTIONAL_SEQUENCE_RNN", operands, outputs, table, **options)
    )
    assert check_model(model, [rng.normal(size=t.shape) for t in model.inputs], each=True) == 10
