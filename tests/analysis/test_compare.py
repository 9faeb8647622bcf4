"""Planted faults are found, whatever the names, layouts and samples look like."""

import json
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import inspector
from samples.make_faulty import faulty, rescale
from tests.support.quantizers import pictures
from tests.support.tflite_builder import Graph, Op, T, build, const, pack, unpack

FLOAT, INT8 = inspector.sample("digits_float"), inspector.sample("digits_int8")
FAULTY = inspector.sample("digits_int8_faulty")
X, Y = FLOAT.example_inputs, FLOAT.example_labels
WEIGHTED = ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "UNIDIRECTIONAL_SEQUENCE_LSTM")
RANDOM = np.random.default_rng(0)


def planted(path, node, fault):
    model = unpack(bytearray(Path(path).read_bytes()))
    graph = model.subgraphs[0]
    weights = graph.tensors[graph.operators[node].inputs[1]]
    if fault == "scrambled":
        buffer = model.buffers[weights.buffer]
        buffer.data = np.random.default_rng(0).permutation(buffer.data)
    elif fault == "scale":
        weights.quantization.scale = weights.quantization.scale * 3
    else:
        rescale(model, node, 1 / 8)
    for tensor in graph.tensors:
        tensor.name = ""
    return pack(model)


def missed(reference, path, samples, fault, every=1):
    layers = [node.index for node in inspector.load(path).nodes if node.op in WEIGHTED][::every]
    found = {at: inspector.compare(reference, planted(path, at, fault), samples) for at in layers}
    assert not any(comparison.unmatched for comparison in found.values())
    return {at: c.ranked[:2] for at, c in found.items() if c.worst.node.index != at}


@pytest.mark.parametrize("fault", ["scrambled", "scale", "clipped"])
def test_a_fault_in_each_layer_is_found(fault):
    assert missed(FLOAT, INT8.origin.path, X[:3], fault) == {}


@pytest.mark.parametrize("fault", ["scrambled", "scale", "clipped"])
@pytest.mark.parametrize(
    ("pair", "top", "every"),
    [
        (("pretrainedResnet", "pretrainedResnet_quant"), 255, 1),
        (("vww_96_float", "vww_96_int8"), 1, 3),
        (("trained_lstm", "trained_lstm_int8"), 1, 1),
    ],
)
def test_faults_in_real_models_are_found(models, pair, top, every, fault):
    reference, path = (models / f"tflite/real/{name}.tflite" for name in pair)
    reference = inspector.load(reference)
    shape = reference.inputs[0].shape[1:]
    # White noise is so unlike a photo that the sound model's own ranges would clip it.
    samples = (
        pictures(4, *shape) if len(shape) == 3 else np.random.default_rng(0).random((1, *shape))
    )
    assert missed(reference, path, top * samples.astype(np.float32), fault, every) == {}


def test_figures_are_those_of_the_traces():
    row = inspector.compare(FLOAT, INT8, X[:4]).rows[4]
    ours, theirs = (np.float64([m.run(x).real(m.nodes[4]) for x in X[:4]]) for m in (FLOAT, INT8))
    noise = theirs - ours
    assert row.sqnr_db == pytest.approx(10 * np.log10((ours**2).sum() / (noise**2).sum()))
    assert row.levels_used == len(np.unique(theirs))


@pytest.mark.parametrize(("reference", "samples"), [(FLOAT, X[:1]), (INT8, X[:4])])
def test_the_largest_error_is_exactly_that_of_the_traces(reference, samples):
    """Floats are judged one at a time, since some processors round a batch's sums otherwise."""
    rows = inspector.compare(reference, FAULTY, samples).rows
    (row,) = (row for row in rows if row.node.index == 4)
    ours, theirs = ([m.run(x).real(m.nodes[4]) for x in samples] for m in (reference, FAULTY))
    assert row.max_error == abs(np.subtract(theirs, ours)).max() > 0


def test_the_faulty_sample_and_what_if():
    assert faulty(INT8.origin.path.read_bytes()) == FAULTY.origin.path.read_bytes()
    comparison = inspector.compare(FLOAT, FAULTY, X, Y)
    assert (comparison.reference_accuracy, comparison.candidate_accuracy) == (1, 0.9)
    assert comparison.worst.node.index == 2
    assert comparison.what_if([comparison.worst, 3, 5]).after.accuracy == 1
    assert comparison.what_if([]).gain_db == 0
    assert comparison.what_if(range(11)).after.sqnr_db > 100


def test_samples_and_labels_as_people_have_them(tmp_path):
    for at in range(11):
        Image.fromarray(np.uint8(np.rint(X[at, ..., 0] * 255))).save(tmp_path / f"{at}.PNG")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    names = [FLOAT.class_names[label] for label in Y[:11]]
    (tmp_path / "y.txt").write_text("\r\n".join(names), "utf-8-sig")
    (tmp_path / "y.csv").write_text(
        "file,label\n" + "".join(f"{i}.PNG,{Y[i]}\n" for i in range(11))
    )
    np.savez(tmp_path / ".all.npz", x=X[:11], y=Y[:11])
    for samples, labels in [
        (tmp_path, tmp_path / "y.txt"),
        (tmp_path, tmp_path / "y.csv"),
        (tmp_path / ".all.npz", None),
        (X[:11], np.eye(10)[Y[:11]]),
        (iter([(X[:6], Y[:6]), (X[6:11], Y[6:11])]), None),
    ]:
        comparison = inspector.compare(FLOAT, INT8, samples, labels)
        assert (comparison.samples, comparison.candidate_accuracy) == (11, 1)
    with pytest.raises(inspector.InputError, match="generator"):
        comparison.what_if(0)
    for samples, labels, cause in [([], None, "no samples"), (X[:2], Y, "more labels")]:
        with pytest.raises(inspector.InputError, match=cause):
            inspector.compare(FLOAT, INT8, samples, labels)


def test_fused_ops_and_channel_order():
    weights = const(RANDOM.normal(size=(4, 1, 1, 4)).astype(np.float32))
    bias = const(np.zeros(4, np.float32))

    def conv(x, y, fused):
        fields = {"stride_h": 1, "stride_w": 1, "fused_activation_function": fused}
        return Op("CONV_2D", [x, weights, bias], [y], "Conv2DOptions", fields)

    x, moved, before, after = (T((1, 4, 4, 4), name=n) for n in ("x", "moved", "conv", "relu"))
    transpose = Op("TRANSPOSE", [x, const(np.int32([0, 2, 3, 1]))], [moved])
    apart = build(Graph([transpose, conv(moved, before, "NONE"), Op("RELU", [before], [after])]))
    fused = build(Graph([conv(x, before, "RELU")]))
    samples = RANDOM.normal(size=(2, 4, 4, 4)).astype(np.float32)
    for pair in ((apart, fused), (fused, apart)):
        comparison = inspector.compare(*pair, samples)
        last = comparison.rows[-1]
        assert {last.tensor.name, last.reference.name} == {"conv", "relu"}
        assert last.sqnr_db == last.own_sqnr_db == np.inf
        assert [item.tensor.name for item in comparison.unmatched] == ["conv"]
        assert comparison.what_if(last).after.sqnr_db == np.inf


def test_siblings_with_swapped_names_and_order():
    x, weights = T((1, 8)), [const(w) for w in RANDOM.normal(size=(2, 8, 8)).astype(np.float32)]

    def model(order):
        outputs = [T((1, 8), name=name) for name in "qk"]
        ops = [
            Op("FULLY_CONNECTED", [x, weights[at], None], [y], "FullyConnectedOptions")
            for at, y in zip(order, outputs, strict=True)
        ]
        return build(Graph([*ops, Op("ADD", outputs, [T((1, 8))])]))

    comparison = inspector.compare(model([0, 1]), model([1, 0]), np.ones((1, 8), np.float32))
    assert [row.reference.name for row in comparison.rows[:2]] == ["k", "q"]


def test_two_arithmetics():
    comparison = inspector.compare(INT8, INT8, X, arithmetic=("litert", "tflite-micro"))
    assert comparison.first_mismatch.node.op == "FULLY_CONNECTED"
    assert inspector.compare(INT8.run(X[0]), INT8.run(X[0])).first_mismatch is None


def test_the_command(command):
    pair = "sample:digits_float", "sample:digits_int8_faulty"
    found = json.loads(
        command(
            "compare", *pair, "--json", "--in-float", "worst", "--in-float", "3", "--in-float", "5"
        ).out
    )
    assert (found["worst"]["node"], found["what_if"]["after"]["accuracy"]) == (2, 1)
    assert "second model" in command("compare", pair[0], status=2).err


def test_channels_first_input_padding_and_a_spelled_out_op():
    first, second = (const(w) for w in RANDOM.normal(size=(2, 3, 3, 3, 3)).astype(np.float32))
    bias, shape = const(np.zeros(3, np.float32)), (1, 5, 5, 3)
    ops = []

    def add(code, *inputs, shape=shape, options=None, **fields):
        ops.append(Op(code, list(inputs), [T(shape)], options, fields))
        return ops[-1].outputs[0]

    def conv(x, weights, padding="SAME"):
        fields = {"stride_h": 1, "stride_w": 1, "padding": padding}
        return add("CONV_2D", x, weights, bias, options="Conv2DOptions", **fields)

    conv(add("HARD_SWISH", conv(T(shape), first)), second)
    whole, ops = build(Graph(ops)), []
    x = conv(add("TRANSPOSE", T((1, 3, 5, 5)), const(np.int32([0, 2, 3, 1]))), first)
    gate = add("RELU6", add("ADD", x, const(np.float32([3]))))
    x = add("DIV", add("MUL", x, gate), const(np.float32([6])))
    pads = const(np.int32([[0, 0], [1, 1], [1, 1], [0, 0]]))
    conv(add("PAD", x, pads, shape=(1, 7, 7, 3)), second, "VALID")
    samples = RANDOM.normal(size=(2, 5, 5, 3)).astype(np.float32)
    for pair in ((whole, build(Graph(ops))), (build(Graph(ops)), whole)):
        comparison = inspector.compare(*pair, samples)
        assert min(min(row.sqnr_db, row.own_sqnr_db) for row in comparison.rows) > 100
        assert len(comparison.unmatched) == 4
        assert comparison.what_if([row.node for row in comparison.rows]).after.sqnr_db > 100
    assert [row.node.op for row in comparison.rows] == ["CONV_2D", "HARD_SWISH", "CONV_2D"]
