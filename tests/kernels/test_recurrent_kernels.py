"""Recurrent cells and the loop over time, against the textbook's formulas on one sequence."""

import numpy as np
import pytest
from hypothesis import given

from inspector.kernels.recurrent import integer_lstm
from inspector.kernels.recurrent.cells import Matrix, RnnCell
from inspector.kernels.recurrent.gru import GruCell
from inspector.kernels.recurrent.lstm import GateNorm, LstmCell, LstmGates
from inspector.kernels.recurrent.scan import scan, scan_backward
from inspector.ops.recurrent.nonlinearities import CellActivation
from tests.support.strategies import generators

TANH, SIGMOID = CellActivation.TANH, CellActivation.SIGMOID
STEPS, BATCH, FEATURES, UNITS = 4, 3, 5, 2


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def weights(rng, gates):
    """As arrays by gate, and as a cell's arguments."""
    w, r, b = (rng.normal(size=(gates, UNITS, *dims)) for dims in ([FEATURES], [UNITS], []))
    stacked = {"input": Matrix(np.vstack(w)), "recurrent": Matrix(np.vstack(r)), "bias": b.ravel()}
    return w, r, b, stacked


def rnn(rng):
    w, r, b, stacked = weights(rng, 1)
    return RnnCell(**stacked, activation=TANH), lambda x, h: [np.tanh(w[0] @ x + r[0] @ h + b[0])]


def gru(rng):
    (w, r, b, stacked), after = weights(rng, 3), bool(rng.integers(2))

    def step(x, h):
        update, reset = (sigmoid(w[gate] @ x + r[gate] @ h + b[gate]) for gate in (0, 1))
        recalled = reset * (r[2] @ h) if after else r[2] @ (reset * h)
        return [update * h + (1 - update) * np.tanh(w[2] @ x + recalled + b[2])]

    return GruCell(**stacked, activation=TANH, gate_activation=SIGMOID, resets_after=after), step


def lstm(rng):
    (w, r, b, stacked), p = weights(rng, 4), rng.normal(size=(4, UNITS))

    def step(x, h, c):
        i, f, g, o = w @ x + r @ h + b
        c = np.clip(sigmoid(f + p[1] * c) * c + sigmoid(i + p[0] * c) * np.tanh(g), -0.9, 0.9)
        return [sigmoid(o + p[3] * c) * np.tanh(c), c]

    return LstmCell(**stacked, gates=LstmGates(TANH, SIGMOID, TANH, 0.9, p)), step


def case(rng, make):
    """The plain step, and the arguments of `scan`."""
    cell, step = make(rng)
    state = tuple(rng.normal(size=(1 + (make is lstm), BATCH, UNITS)))
    lengths = rng.integers(0, STEPS + 1, BATCH) if rng.integers(2) else None
    x = rng.normal(size=(STEPS, BATCH, FEATURES))
    return step, cell, x, state, bool(rng.integers(2)), lengths


@pytest.mark.parametrize("make", [rnn, gru, lstm])
@given(generators)
def test_each_sequence_steps_alone(make, rng):
    step, cell, x, first, reverse, lengths = case(rng, make)
    outputs, last = scan(cell, [x], first, reverse, lengths)
    for row, length in enumerate([STEPS] * BATCH if lengths is None else lengths):
        state, expected = [part[row] * (length > 0) for part in first], np.zeros((STEPS, UNITS))
        for time in range(length)[:: -1 if reverse else 1]:
            state = step(x[time, row], *state)
            expected[time] = state[0]
        np.testing.assert_allclose(outputs[:, row], expected, atol=1e-12)
        np.testing.assert_allclose([part[row] for part in last], state, atol=1e-12)


@given(generators)
def test_what_lies_past_a_sequence_has_no_bearing_on_the_gradients(rng):
    _, cell, x, first, reverse, _ = case(rng, lstm)
    arriving = rng.normal(size=(STEPS, BATCH, UNITS)), first
    lengths, spoiled = np.array([STEPS, 2, 0]), x.copy()
    spoiled[2:, 1] = spoiled[:, 2] = np.nan
    clean, other = (
        scan_backward(cell, [each], first, reverse, lengths, *arriving) for each in (x, spoiled)
    )
    np.testing.assert_equal(other, clean)
    assert clean[2]["input"].any()
    assert not clean[0][0][np.isnan(spoiled)].any()


@given(generators)
def test_a_gate_is_normalized_over_its_units(rng):
    sums, gains, shifts = rng.normal(size=(3, 4, 6))
    expected = [(row - row.mean()) / row.std() * gains[1] + shifts[1] for row in sums]
    np.testing.assert_allclose(GateNorm(gains, shifts).apply(sums, 1), expected, atol=1e-5)


@pytest.mark.parametrize("rescaler", [integer_lstm.rescaler, integer_lstm.vector_rescaler])
@given(generators)
def test_an_integer_matrix_rescales_its_exact_sums(rescaler, rng):
    w, x, bias = (rng.integers(-128, 128, shape) for shape in ((3, 5), (2, 5), 3))
    found = integer_lstm.IntegerMatrix.of(w, 7, bias, rescaler(0.003)).times(x)
    for row, unit in np.ndindex(found.shape):
        total = sum((x[row, at] - 7) * w[unit, at] for at in range(5)) + bias[unit]
        assert abs(found[row, unit] - total * 0.003) < 0.51


@pytest.mark.parametrize("tables", [integer_lstm.gemmlowp_tables, integer_lstm.interpolated_tables])
@given(generators)
def test_integer_gates_follow_the_float_ones(tables, rng):
    """The sums have 12 fraction bits, the memory 11, and the output 15."""
    sums, memory = rng.integers(-(2**14), 2**14, (2, 4, 6)), rng.integers(-(2**12), 2**12, (2, 6))
    rescalers = (integer_lstm.rescaler(2.0**power) for power in (-15, -19, -15))
    hidden, kept = integer_lstm.IntegerGates(*tables(4), *rescalers).update(sums, memory)
    expected = LstmGates(TANH, SIGMOID, TANH).update(sums / 2**12, memory / 2**11)
    np.testing.assert_allclose([hidden / 2**15, kept / 2**11], expected, atol=2e-3)


@given(generators)
def test_integer_normalization_follows_the_float_one(rng):
    sums, gains = rng.integers(-9000, 9000, (2, 16)), rng.integers(500, 2000, 16)
    norm = integer_lstm.IntegerNorm(gains, 2**10 * gains, integer_lstm.rescaler(1.0), 1)
    expected = [((row - row.mean()) / row.std() + 1) * gains for row in sums]
    np.testing.assert_allclose(norm.apply(sums), expected, atol=2)
