"""The loop over time, which is the first axis, and backpropagation through it."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from inspector.ir import Array
from inspector.kernels.indices import in_range

State = tuple[Array, ...]
"""What a cell remembers, each part batch × size. The first part is also its output."""
WeightGradients = defaultdict[str, Any]
"""The sums so far, by the weights' part in the cell."""


class RecurrentCell(Protocol):
    """One step of a recurrence, with its weights."""

    def project(self, sequence: Array, auxiliary: Array | None = None) -> Array:
        """The inputs' share of every step. It needs no state, so it is one matrix product."""

    def step(self, projected: Array, state: State) -> State: ...


def scan(
    cell: RecurrentCell,
    sequences: Sequence[Array],
    state: State,
    reverse: bool,
    lengths: Array | None = None,
) -> tuple[Array, State]:
    """state[t] = step(x[t], state[t − 1]). Gives the output at each time, and the last state.

    Past its length, a sequence's outputs are zero. One of no length ends in a state of zeros.
    """
    steps = len(sequences[0])
    outputs = np.zeros((steps, *state[0].shape), state[0].dtype)
    if lengths is None or (lengths == steps).all():
        projected = cell.project(*sequences)
        for time in range(steps)[:: -1 if reverse else 1]:
            state = cell.step(projected[time], state)
            outputs[time] = state[0]
        return outputs, state
    longest = int(in_range(lengths, steps + 1).max())
    state = _where(lengths > 0, state)
    projected = cell.project(*(x[:longest] for x in sequences)) if longest else outputs
    # The sequences step together, because a cell may quantize all its rows by one scale. In ONNX
    # Runtime, the last output of a sequence that has just ended still bears on that scale.
    for step in range(longest):
        (rows,) = np.nonzero(lengths >= step)
        times = lengths[rows] - 1 - step if reverse else np.full(len(rows), step)
        ends = cell.step(projected[times, rows], tuple(part[rows] for part in state))
        live = lengths[rows] > step
        outputs[times[live], rows[live]] = ends[0][live]
        for part, end in zip(state, ends, strict=True):
            part[rows[live]] = end[live]
    return outputs, state


def scan_backward(
    cell: Any,
    sequences: Sequence[Array],
    state: State,
    reverse: bool,
    lengths: Array | None,
    to_outputs: Array,
    to_state: State,
) -> tuple[Sequence[Array | None], State, WeightGradients]:
    """Backpropagation through time for a float cell, from the gradients of what `scan` gives.

    Gives those of the sequences, of the first state and of the weights.
    """
    times = range(len(to_outputs))[:: -1 if reverse else 1]
    live: Any = [None] * len(times)
    if lengths is not None:
        live = np.arange(len(times))[:, None] < lengths
        sequences, to_state = _where(live, sequences), _where(lengths > 0, to_state)
    projected, totals, before = cell.project(*sequences), WeightGradients(float), {}
    for time in times:
        before[time], state = state, _where(live[time], cell.step(projected[time], state), state)
    back = np.zeros_like(projected)
    for time in reversed(times):
        arriving = _where(live[time], (to_state[0] + to_outputs[time], *to_state[1:]))
        back[time], passed = cell.step_backward(arriving, totals, projected[time], before[time])
        to_state = _where(live[time], passed, to_state)
    return cell.project_backward(back, totals, *sequences), to_state, totals


def _where(rows: Array | None, parts: Sequence[Array], others: Sequence[Any] = (0, 0)) -> State:
    """Each part in the chosen rows, which by default are all, and its other in the rest."""
    if rows is None:
        return tuple(parts)
    return tuple(np.where(rows[..., None], *pair) for pair in zip(parts, others, strict=False))
