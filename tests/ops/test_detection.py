import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given
from hypothesis import strategies as st

import inspector
from tests.support.judge import assert_matches, assert_same, random_inputs
from tests.support.oracles import reference
from tests.support.strategies import generators
from tests.support.tflite_builder import Graph, Op, T, build, const, single


@pytest.mark.parametrize("sigma", [None, 0.0, 0.4])
@given(generators, st.integers(1, 40), st.integers(1, 12), st.booleans())
def test_non_max_suppression(sigma, rng, count, most, ties):
    limits = [const(most, "int32")]
    limits += [const(value, "float32") for value in (rng.uniform(0.1, 0.9), rng.uniform(0, 0.5))]
    outputs = [T((most,), "int32"), T((), "int32")]
    if sigma is not None:
        limits.append(const(sigma, "float32"))
        outputs.insert(1, T((most,)))
    op = f"NON_MAX_SUPPRESSION_V{4 if sigma is None else 5}"
    boxes, scores = rng.random((count, 4), np.float32), rng.random(count, np.float32)
    if ties:
        boxes, scores = boxes.round(1), scores.round(1)
    content = single(op, [T(boxes.shape), T(scores.shape), *limits], outputs)
    assert_matches(content, [boxes, scores], ["litert"])


def detector(rng, dtype, regular, classes_each):
    count, classes, most = map(int, rng.integers((1, classes_each, 1), (60, 7, 9)))
    options = {
        "max_detections": most,
        "max_classes_per_detection": classes_each,
        "detections_per_class": int(rng.integers(1, 5)),
        "use_regular_nms": regular,
        "nms_score_threshold": rng.uniform(0, 0.7),
        "nms_iou_threshold": rng.uniform(0.1, 0.7),
        "num_classes": classes,
    } | {"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0}
    shapes = (1, count, int(rng.choice([4, 6]))), (1, count, classes + int(rng.integers(2)))
    if dtype == "uint8":
        inputs = [T(shapes[0], dtype, None, 0.02, 130), T(shapes[1], dtype, None, 1 / 256)]
        inputs.append(const(rng.integers(20, 256, (count, 4)), dtype, scale=1 / 255))
    else:
        inputs = [*map(T, shapes), const(rng.uniform(0.1, 1, (count, 4)), dtype)]
    places = most * classes_each
    outputs = [T((1, places, 4)), T((1, places)), T((1, places)), T((1,))]
    custom = bytes(flexbuffers.Dumps(options))
    return build(Graph([Op("TFLite_Detection_PostProcess", inputs, outputs, custom=custom)]))


@pytest.mark.parametrize(
    ("arithmetic", "dtype", "regular", "classes_each"),
    [
        ("litert", "float32", True, 1),
        ("litert", "float32", False, 1),
        ("litert", "uint8", True, 1),
        ("litert", "uint8", False, 1),
        ("litert", "uint8", False, 3),
        ("tflite-micro", "float32", True, 1),
        ("tflite-micro", "float32", False, 1),
    ],
)
@given(generators, st.booleans())
def test_detection_post_process(arithmetic, dtype, regular, classes_each, rng, ties):
    content = detector(rng, dtype, regular, classes_each)
    model = inspector.load(content)
    encodings, scores = random_inputs(model, rng.integers(1000))
    if ties:
        scores = scores & 0xC0 if dtype == "uint8" else scores.round(1)
    (expected,) = reference(arithmetic, content, [encodings, scores])
    trace = model.run([encodings, scores], arithmetic=arithmetic)
    *tables, count = model.outputs
    assert_same(trace[count], expected[count.index])
    # The fast form leaves the unused places uninitialized.
    used = None if regular else int(trace[count].item()) * classes_each
    for tensor in tables:
        assert trace[tensor].shape == expected[tensor.index].shape
        assert_same(trace[tensor][:, :used], expected[tensor.index][:, :used])
        assert regular or not trace[tensor][:, used:].any()
