"""A run's tokens, and a decoder's scores for the next one."""

from contextlib import suppress

import numpy as np

from inspector.analysis.answers.not_finite import with_every_tensor
from inspector.data.text import inputs_by_role, token_text
from inspector.errors import InspectorError
from inspector.ir import Array, Tensor
from inspector.runtime.trace import Trace

_MOST_SPARE_ROWS = 1024
"""A vocabulary is often padded to a round size."""
_NO_WEIGHT = 1e-6


def token_input(trace: Trace) -> Tensor | None:
    if trace.model.tokenizer is None:
        return None
    found = inputs_by_role(trace.entry).get("tokens", [])
    return found[0] if len(found) == 1 and found[0] in trace and trace[found[0]].size else None


def tokens_of(trace: Trace) -> list[str]:
    """The first sample's. Padding is an empty string."""
    if (tensor := token_input(trace)) is None:
        return []
    numbers, used = np.atleast_2d(trace[tensor])[0].tolist(), _used(trace, tensor)
    return [
        token_text(trace.model.tokenizer, n) if used[at] else "" for at, n in enumerate(numbers)
    ]


def _used(trace: Trace, tokens: Tensor, sample: int = 0) -> Array:
    length = np.atleast_2d(trace[tokens]).shape[1]
    for mask in inputs_by_role(trace.entry).get("mask", ()):
        if trace[mask].ndim == 2 and trace[mask].shape[1] >= length:
            return np.asarray(trace[mask][sample, -length:] != 0)
    return np.ones(length, bool)


def next_token_scores(trace: Trace, output: Tensor) -> Array | None:
    """As (samples, vocabulary), if this is a decoder's output with a score for each token."""
    if (tokens := token_input(trace)) is None or trace[output].ndim < 2:
        return None
    real, (samples, length) = trace.real(output), np.atleast_2d(trace[tokens]).shape
    spare = real.shape[-1] - trace.model.tokenizer.get_vocab_size()
    positions = real.size // max(samples * real.shape[-1], 1)
    if real.dtype.kind != "f" or positions not in (1, length) or real.ndim > 3:
        return None
    if not 0 <= spare <= min(_MOST_SPARE_ROWS, real.shape[-1] // 20) or _looks_ahead(trace):
        return None
    rows = real.reshape(samples, positions, -1)
    ends = [np.flatnonzero(_used(trace, tokens, at)).max(initial=0) for at in range(samples)]
    return np.asarray(rows[np.arange(samples), np.minimum(ends, positions - 1)])


def _looks_ahead(trace: Trace) -> bool:
    """An encoder such as BERT scores the token at each place, and not the one after it."""
    from inspector.analysis.attention import attention_nodes, attention_probabilities

    for node in attention_nodes(trace.model)[:1]:
        with suppress(InspectorError):
            weights = attention_probabilities(with_every_tensor(trace), node)
            queries, keys = weights.shape[-2:]
            real = np.array([bool(token) for token in tokens_of(trace)])
            first = weights.reshape(-1, queries, keys)[0]
            ahead = np.triu(first, 1 + keys - queries)
            return bool(
                (ahead[real] if len(real) == queries else ahead).max(initial=0) > _NO_WEIGHT
            )
    return False


def token_axes(trace: Trace, tensor: Tensor) -> list[int]:
    """The axes that run over the tokens. Where sizes alone leave a doubt, there are none."""
    if (tokens := token_input(trace)) is None or tensor not in trace.values:
        return []
    shape, length = trace[tensor].shape, np.atleast_2d(trace[tokens]).shape[1]
    fitting = [axis for axis, size in enumerate(shape) if size == length > 1]
    name, dims = (tokens.shape_signature or [None])[-1], tensor.shape_signature or ()
    if isinstance(name, str) and name in dims and len(dims) == len(shape):
        return [axis for axis in fitting if dims[axis] == name]
    is_square = fitting == [len(shape) - 2, len(shape) - 1] and len(shape) == 4
    return fitting if len(fitting) == 1 or is_square else []
