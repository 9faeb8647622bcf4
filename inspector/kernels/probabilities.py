"""From float logits to probabilities, and to their logarithms."""

import numpy as np

from inspector.ir import Array
from inspector.kernels.arrays import in_single_precision, widened


@in_single_precision
def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(−x))"""
    denominator = np.exp(-x)
    denominator += 1
    return 1 / denominator


def log_softmax(logits: Array, axis: int) -> Array:
    """x − log(the sum of exp(x) along `axis`)"""
    shifted = widened(logits) - logits.max(axis, keepdims=True, initial=-np.inf)
    # The largest logit's exp is 1. Kept out of the sum, it cannot swallow the small ones.
    tops = shifted == 0
    rest = np.exp(shifted).sum(axis, keepdims=True, where=~tops)
    shifted -= np.log1p(rest + (tops.sum(axis, shifted.dtype, keepdims=True) - 1))
    return shifted.astype(logits.dtype, copy=False)
