"""ArrayFeatureExtractor, with which a scikit-learn export picks columns and looks up its label."""

import numpy as np
import onnx
import pytest

import inspector
from inspector.ops.indexing.gather import GatherColumns
from tests.support.differences import check_op
from tests.support.onnx_models import assert_runs_alike, one_node, opened, parsed

DOMAIN = "ai.onnx.ml"


def with_domain(model):
    model.opset_import.append(onnx.helper.make_opsetid(DOMAIN, 1))
    return model


def extractor(values, indices):
    inputs = [values, np.array(indices, np.int64)]
    return with_domain(one_node("ArrayFeatureExtractor", inputs, domain=DOMAIN))


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32, np.int64])
@pytest.mark.parametrize("shape", [(5,), (3, 5), (2, 3, 5)])
@pytest.mark.parametrize("indices", [2, [4, 0, 4], [[1, 3], [0, 1]]])
def test_it_runs_as_onnx_runtime_does(dtype, shape, indices):
    values = np.random.default_rng(0).uniform(-99, 99, shape).astype(dtype)
    assert_runs_alike(extractor(values, indices), {"x0": values})


@pytest.mark.parametrize("shape", [(5,), (2, 3, 5)])
def test_a_column_that_is_picked_twice_gets_both_gradients(shape):
    check_op(GatherColumns(), np.random.default_rng(0).normal(size=shape), np.array([[4, 0, 4]]))


@pytest.mark.parametrize("index", [-1, 5])
def test_an_index_outside_the_row_stops_the_run(index):
    values = np.zeros((3, 5), np.float32)
    with pytest.raises(inspector.InspectorError, match=r"ArrayFeatureExtractor.*index"):
        opened(extractor(values, [index])).run(values)


def test_a_classifier_looks_up_its_labels_for_any_batch():
    text = """g (float[batch, 3] scores) => (int64[batch] label) {
        best = ArgMax<axis = 1>(scores)
        row = ai.onnx.ml.ArrayFeatureExtractor(classes, best)
        label = Reshape(row, flat)
    }"""
    model = with_domain(parsed(text, classes=[10, 20, 30], flat=[-1]))
    trace = assert_runs_alike(model, {"scores": np.eye(3, dtype=np.float32)[[2, 0, 1, 2]]})
    assert trace.outputs[0].tolist() == [30, 10, 20, 30]
    assert trace.model.nodes[1].outputs[0].shape_signature == (1, "batch")
    assert "copied from" in str(trace.explain("row", (0, 0)))
