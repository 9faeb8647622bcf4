"""Arithmetic on formulas of named dims gives what the same op gives on the numbers."""

import numpy as np
import pytest

from inspector.ir.formula import Undecided, maximum, named, substitute
from inspector.ops.base.op import Operand
from inspector.ops.base.shapes import broadcast_shapes
from inspector.ops.elementwise import arithmetic, unary
from inspector.ops.elementwise.arithmetic import Binary, Variadic
from inspector.ops.elementwise.cast import Cast
from inspector.ops.elementwise.clamp import Clamp
from inspector.ops.reduction import reductions
from inspector.ops.reduction.cumulative import Cumulative
from inspector.ops.reduction.reductions import Reduce
from inspector.ops.signal.fourier import ShortTimeFourier

N, M = named("n"), named("m")
SIZES = np.array([N, N - 5, 2 - 3 * N, 6 * N, 7], object)
PAIRS = "ADD SUBTRACT MULTIPLY DIVIDE FLOOR_DIVIDE FLOOR_MODULO REMAINDER MAXIMUM MINIMUM".split()
CASES = [
    *((Binary(getattr(arithmetic, name)), other) for name in PAIRS for other in (3, -2)),
    *((Reduce(False, getattr(reductions, name)), 0) for name in ("SUM", "PRODUCT", "MAXIMUM")),
    (Reduce(True, reductions.UNBOUNDED_MINIMUM), 0),
    (Binary(arithmetic.POWER), 2),
    (Variadic(arithmetic.MAXIMUM), 2, 4),
    (Clamp(), 0, 4),
    (Cumulative(np.add), 0),
    (Cast(np.dtype(np.int32)),),
    (unary.Unary(unary.ABSOLUTE),),
    (unary.Unary(unary.NEGATIVE),),
]


def at(n, formulas):
    return np.vectorize(lambda size: substitute(size, {"n": n}))(formulas)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0].kind)
def test_formulas_agree_with_numbers(case):
    op, *others = case[0], *map(np.array, case[1:])
    formulas = op.forward(SIZES, *others)
    for n in range(1, 12):
        assert at(n, formulas).tolist() == op.forward(at(n, SIZES), *others).tolist()


def test_comparisons_are_decided_or_refused():
    shape = np.array([N, N - 4, -1], object)
    assert Binary(arithmetic.EQUAL).forward(shape, np.array(-1)).tolist() == [False, False, True]
    assert Binary(arithmetic.GREATER).forward(np.array(N, object), np.array(0)).dtype == bool
    for op in Binary(arithmetic.EQUAL), Binary(arithmetic.LESS), Binary(arithmetic.BITWISE_OR):
        with pytest.raises(Undecided):
            op.forward(shape, np.array(2))
    with pytest.raises(Undecided):
        Cast(np.dtype(np.float32)).forward(shape)


def test_broadcasting():
    assert broadcast_shapes((N, 1, N, N, 1), (M, M, 4, 1)) == (N, M, maximum(N, M), 4, 1)
    with pytest.raises(ValueError, match="mismatch"):
        broadcast_shapes((N, 2), (N, 3))


def test_the_frames_of_a_signal():
    op, step, window = ShortTimeFourier(True), np.array(3), np.ones(8)
    signal = Operand((2, N, 1), window.dtype)
    (shape,) = op.shapes(signal, Operand((), step.dtype, step.view), Operand((8,), window.dtype))
    for n in range(8, 16):
        assert tuple(at(n, shape)) == op.forward(np.ones((2, n, 1)), step, window).shape
