"""How far predictions are from their labels. Each loss gives one number for each sample."""

from collections.abc import Callable

import numpy as np

from inspector.ir import Array, Loss


def _by_sample(terms: Array) -> Array:
    return terms.reshape(len(terms), -1)


def _log(probabilities: Array) -> Array:
    """Finite even at 0, so that a term with a label of 0 drops out."""
    return np.log(np.maximum(probabilities, np.finfo(probabilities.dtype).tiny))


def mean_squared_error(predictions: Array, labels: Array) -> Array:
    return _by_sample(np.square(predictions - labels)).mean(axis=1)


def categorical_crossentropy(probabilities: Array, labels: Array) -> Array:
    return -_by_sample(labels * _log(probabilities)).sum(axis=1)


def binary_crossentropy(probabilities: Array, labels: Array) -> Array:
    terms = labels * _log(probabilities) + (1 - labels) * _log(1 - probabilities)
    return -_by_sample(terms).mean(axis=1)


SAMPLE_LOSSES: dict[Loss, Callable[[Array, Array], Array]] = {
    Loss.MEAN_SQUARED_ERROR: mean_squared_error,
    Loss.CATEGORICAL_CROSSENTROPY: categorical_crossentropy,
    Loss.BINARY_CROSSENTROPY: binary_crossentropy,
}
