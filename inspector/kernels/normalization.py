"""The statistics that normalizations take, and their gradient."""

import numpy as np

from inspector.ir import Array


def moments(x: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    """mean(x) and mean((x - mean(x))²). Both keep `axes`, with size 1."""
    mean = x.mean(axes, keepdims=True)
    return mean, np.square(x - mean).mean(axes, keepdims=True)


def mean_square(x: Array, axes: tuple[int, ...]) -> Array:
    """mean(x²), which keeps `axes`. On contiguous rows, a dot product spares the squares."""
    if axes in ((-1,), (x.ndim - 1,)) and x.dtype.kind == "f" and x.flags.c_contiguous:
        return np.vecdot(x, x)[..., None] / x.shape[-1]
    return np.square(x).mean(axes, keepdims=True)


def standardize_backward(
    gradient: Array, x: Array, axes: tuple[int, ...], epsilon: float, subtracts_mean: bool = True
) -> tuple[Array, Array]:
    """z = (x - mean) / sqrt(variance + epsilon), and the gradient of x given that of z."""
    if subtracts_mean:
        x = x - x.mean(axes, keepdims=True)
    deviation = np.sqrt(np.square(x).mean(axes, keepdims=True) + epsilon)
    z = x / deviation
    # Each value also moves the variance and the mean, and through them all the others.
    back = gradient - z * (gradient * z).mean(axes, keepdims=True)
    if subtracts_mean:
        back -= gradient.mean(axes, keepdims=True)
    return z, back / deviation


def window_sums(x: Array, axis: int, before: int, after: int) -> Array:
    """y[i] = x[i - before] + … + x[i + after] along `axis`, as far as x goes."""
    terms = np.moveaxis(x, axis, 0)
    total = terms.copy(order="K") if after >= 0 else np.zeros_like(terms)
    for distance in range(1, min(before + 1, len(terms))):
        total[distance:] += terms[:-distance]
    for distance in range(1, min(after + 1, len(terms))):
        total[:-distance] += terms[distance:]
    return np.moveaxis(total, 0, axis)
