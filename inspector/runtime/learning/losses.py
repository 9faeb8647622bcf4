"""How far predictions are from their labels. Each loss gives one number for each sample."""

from collections.abc import Callable

import numpy as np

from inspector.ir import Array, Loss
from inspector.kernels.probabilities import log_softmax, sigmoid
from inspector.ops.base.kinds import ProbabilityTransform


def _by_sample(terms: Array) -> Array:
    return terms.reshape(len(terms), -1)


def _positive(probabilities: Array) -> Array:
    """Never quite 0, so that a term with a label of 0 drops out."""
    return np.maximum(probabilities, np.finfo(probabilities.dtype).tiny)


def _log(probabilities: Array) -> Array:
    return np.log(_positive(probabilities))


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

_SLOPES: dict[Loss, Callable[[Array, Array], Array]] = {
    Loss.MEAN_SQUARED_ERROR: lambda p, y: 2 * (p - y) / p[0].size,
    Loss.CATEGORICAL_CROSSENTROPY: lambda p, y: -y / _positive(p),
    Loss.BINARY_CROSSENTROPY: lambda p, y: (
        ((1 - y) / _positive(1 - p) - y / _positive(p)) / p[0].size
    ),
}


def score(loss: Loss, predictions: Array, labels: Array, samples: int) -> tuple[float, Array]:
    """The sum of the samples' losses, and its gradient."""
    rows = predictions.reshape(samples, -1), labels.reshape(samples, -1)
    return float(SAMPLE_LOSSES[loss](*rows).sum()), _SLOPES[loss](*rows).reshape(predictions.shape)


def score_logits(
    transform: ProbabilityTransform, logits: Array, labels: Array, samples: int
) -> tuple[float, Array]:
    """The same for the cross-entropy of the transform's probabilities, without forming them.

    A probability that rounds to 0 would lose both the loss and the gradient.
    """
    if transform.axis is None:
        count = logits.size // samples
        terms = np.logaddexp(logits, 0) - labels * logits
        return float(terms.sum(dtype=np.float64)) / count, (sigmoid(logits) - labels) / count
    logs = log_softmax(logits * transform.scale, transform.axis)
    gradient = np.exp(logs) * labels.sum(transform.axis, keepdims=True) - labels
    total = (labels * logs).sum(dtype=np.float64, where=labels != 0)
    return -float(total), gradient * transform.scale
