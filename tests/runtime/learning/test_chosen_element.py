import numpy as np
import pytest

from inspector.errors import InputError
from tests.support.onnx_models import one_node, opened

X = np.ones((1, 4), np.float32)


@pytest.mark.parametrize("element", [1, (0, 1), [0, 1], np.array([0, 1])])
def test_an_index_may_be_any_sequence(element):
    model = opened(one_node("Relu", [X]))
    assert model.gradients(X, element=element)[model.inputs[0]].tolist() == [[0, 1, 0, 0]]


@pytest.mark.parametrize("element", [4, (), (0, 1, 2), (0, 2**70)])
def test_an_element_that_is_not_there_is_named(element):
    with pytest.raises(InputError, match="has no element"):
        opened(one_node("Relu", [X])).gradients(X, element=element)
