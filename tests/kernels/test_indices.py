"""A model's indices against plain loops."""

import numpy as np
import pytest
from hypothesis import given

from inspector.errors import ModelError, RunError
from inspector.kernels.indices import brackets, coordinates, element_index, in_range
from tests.support.strategies import generators

X = np.arange(24).reshape(2, 3, 4)


@pytest.mark.parametrize("from_end", [False, True])
def test_just_the_indices_of_an_axis_are_in_range(from_end):
    for index in range(-5, 6):
        indices = np.array([0, index])
        if index in range(-3 * from_end, 3):
            assert in_range(indices, 3, from_end) is indices
        else:
            with pytest.raises(RunError, match=f"index {index} is out of range"):
                in_range(indices, 3, from_end)
    assert in_range(np.zeros(0, int), 0).size == 0


@given(generators)
def test_the_last_axis_lists_coordinates(rng):
    dims = np.array(X.shape[: rng.integers(1, 4)])
    indices = rng.integers(-dims, dims, (5, len(dims)))
    expected = [X[tuple(row)].tolist() for row in indices]
    assert X[coordinates(indices, X.shape, from_end=True)].tolist() == expected
    assert X[element_index(X.shape, indices, None)].tolist() == expected


@pytest.mark.parametrize("length", [0, 4])
def test_coordinates_must_fit_the_rank(length):
    with pytest.raises(ModelError, match="do not fit"):
        coordinates(np.zeros((2, length), int), X.shape)


@given(generators)
def test_an_index_replaces_one_coordinate_of_its_own_place(rng):
    axis = int(rng.integers(-3, 3))
    indices = rng.integers(-X.shape[axis], X.shape[axis], (2, 2, 3))
    found = X[element_index(X.shape, indices, axis)]
    for place in np.ndindex(indices.shape):
        source = list(place)
        source[axis] = indices[place]
        assert found[place] == X[tuple(source)]


def test_an_omitted_entry_takes_its_whole_axis():
    rows = np.array([2, 0])
    assert X[brackets([None, rows])].tolist() == [[list(x[i]) for i in rows] for x in X]
