"""Each pattern's own formula, to judge what its nodes computed in a run."""

import math
from itertools import product

import numpy as np

erf = np.vectorize(math.erf)


def linear(found, x, weights, bias=0.0, scale=1.0, zero_point=0.0):
    weights = (weights - zero_point) * scale
    sizes = found["in_features"], found["out_features"]
    # A square matrix may be stored either way round.
    return [x.reshape(-1, sizes[0]) @ w + bias for w in (weights, weights.T) if w.shape == sizes]


def rms_norm(found, x, gain=1.0, shift=0.0):
    return [
        x / np.sqrt((x * x).mean(found["axes"], keepdims=True) + found["epsilon"]) * gain + shift
    ]


def layer_norm(found, x, **parameters):
    return rms_norm(found, x - x.mean(found["axes"], keepdims=True), **parameters)


def group_norm(found, x, gain=1.0, shift=0.0):
    first = np.moveaxis(x, found["channel_axis"], 1)
    [y] = layer_norm({**found, "axes": (2,)}, first.reshape(len(x), found["groups"], -1))
    y = np.moveaxis(y.reshape(first.shape), 1, -1) * np.ravel(gain) + np.ravel(shift)
    return [np.moveaxis(y, -1, found["channel_axis"])]


def gelu(found, x):
    if found["form"] == "erf":
        return [x / 2 * (1 + erf(x / 2**0.5))]
    return [x / 2 * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))]


def silu(found, x):
    return [x / (1 + np.exp(-x))]


def hard_swish(found, x):
    return [x * np.clip(x + 3, 0, 6) / 6]


def head_layouts(x, count, size):
    """The ways that a tensor may hold (1, count, positions, size)."""
    return [
        x.reshape(1, -1, count, size).swapaxes(1, 2),
        x.reshape(1, count, -1, size),
        x.reshape(1, count, size, -1).swapaxes(2, 3),
    ]


def rotary_embedding(found, x, cos, sin):
    size = found["size"]
    a, b = (np.s_[::2], np.s_[1::2]) if found["interleaved"] else np.split(np.arange(size), 2)
    cos, sin = (t.reshape(-1, t.shape[-1]) for t in (cos, sin))
    turn = cos + 1j * sin if cos.shape[-1] < size else (cos + 1j * sin)[:, a]
    results = []
    for heads in head_layouts(x, x.size // size // len(cos), size):
        turned, y = (heads[..., a] + 1j * heads[..., b]) * turn, np.empty_like(heads)
        y[..., a], y[..., b] = turned.real, turned.imag
        results += [y, y.swapaxes(1, 2)]
    return results


def with_mask(scores, mask):
    """A condition may be true for the keys that are seen, or for those that are hidden."""
    if np.asarray(mask).dtype == bool:
        return [np.where(seen, scores, -1e30) for seen in (mask, ~mask)]
    return [scores + mask]


def attention(found, query, key, value, mask=0.0, mask1=0.0):
    heads, size = found["heads"], found["head_size"]
    shared = found.get("key_heads", heads)
    results = []
    for q, k in product(head_layouts(query, heads, size), head_layouts(key, shared, size)):
        scores = q @ k.repeat(heads // shared, 1).swapaxes(2, 3) * found["scale"]
        if cap := found.get("softcap"):
            scores = cap * np.tanh(scores / cap)
        if found.get("causal"):
            mask = np.tri(*scores.shape[2:], dtype=bool)
        for masked in (
            twice for once in with_mask(scores, mask) for twice in with_mask(once, mask1)
        ):
            exps = np.exp(masked - masked.max(-1, keepdims=True))
            for v in head_layouts(value, shared, size):
                y = exps / exps.sum(-1, keepdims=True) @ v.repeat(heads // shared, 1)
                results += [y, y.swapaxes(1, 2), y.swapaxes(2, 3)]
    return results


def squeeze_excite(found, x, y):
    """Each channel is scaled by one number from 0 to 1."""
    results = []
    for axis in 1, x.ndim - 1:
        if x.shape[axis] == found["channels"]:
            rest = tuple(each for each in range(1, x.ndim) if each != axis)
            gate = (x * y).sum(rest, keepdims=True) / ((x * x).sum(rest, keepdims=True) + 1e-30)
            results.append(x * gate.clip(0, 1))
    return results


def pattern_error(trace, pattern):
    """Relative to the largest output, for a run on a batch of one."""

    def real(tensor):
        value = tensor.real(tensor.data if tensor.is_constant else trace[tensor])
        return value if value.dtype == bool else value.astype(float)

    named = (*pattern.inputs.items(), *pattern.weights.items())
    operands = {role.replace("input", "x"): real(tensor) for role, tensor in named}
    y = real(pattern.outputs["output"])
    if pattern.kind == "squeeze_excite":
        operands["y"] = y
    candidates = globals()[pattern.kind](pattern.arguments, **operands)
    return min(abs(each.ravel() - y.ravel()).max() for each in candidates) / (abs(y).max() or 1)
