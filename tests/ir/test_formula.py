import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inspector.ir.formula import Undecided, bounds, maximum, minimum, named, never_below, substitute

A, B = named("a"), named("b")
FUNCTIONS = [operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod]
EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b"]) | st.integers(-6, 9),
    lambda inner: st.tuples(st.sampled_from([*FUNCTIONS, minimum, maximum]), inner, inner),
    max_leaves=7,
)


def evaluate(expression, values):
    if isinstance(expression, tuple):
        return expression[0](*(evaluate(side, values) for side in expression[1:]))
    return values.get(expression, expression)


@settings(max_examples=500)
@given(EXPRESSIONS, st.integers(1, 40), st.integers(1, 40))
def test_a_formula_gives_what_the_numbers_give(expression, a, b):
    sizes = {"a": a, "b": b}
    try:
        expected = evaluate(expression, sizes)
    except ZeroDivisionError:
        return
    formula = evaluate(expression, {"a": A, "b": B})
    assert substitute(formula, sizes) == expected
    assert eval(str(formula), dict(sizes)) == expected
    low, high = bounds(formula)
    assert low <= expected <= high


@settings(max_examples=300)
@given(EXPRESSIONS, EXPRESSIONS, st.integers(1, 40), st.integers(1, 40))
def test_a_formula_that_is_never_below_another_is_not_at_any_size(high, low, a, b):
    try:
        numbers = [evaluate(each, {"a": a, "b": b}) for each in (high, low)]
    except ZeroDivisionError:
        return
    if never_below(*(evaluate(each, {"a": A, "b": B}) for each in (high, low))):
        assert numbers[0] >= numbers[1]


@settings(max_examples=300)
@given(st.lists(st.integers(1, 9), min_size=6, max_size=6))
def test_the_larger_of_two_divisions_is_right_at_every_size(numbers):
    def sides(size):
        p, q, r, s, t, u = numbers
        return p * ((size + q) // r), s * ((size + t) // u)

    largest = maximum(*sides(A))
    assert all(substitute(largest, {"a": size}) == max(sides(size)) for size in range(1, 150))


def test_a_square_is_never_below_its_side():
    assert never_below(A * A, A)
    assert never_below(A * B + A // 2, B + A // 2)
    assert not never_below(A * A, 2 * A)


@pytest.mark.parametrize(
    ("formula", "text"),
    [
        (A * B * 384 // (A * 12), "32 * b"),
        ((A + B) * A * 4 // (A + B), "4 * a"),
        (-(-A // 2), "(a + 1) // 2"),
        (((A + 1) // 2 + 1) // 2, "(a + 3) // 4"),
        (A + B - A, "b"),
        (minimum(A, 2**63 - 1), "a"),
        (maximum(A, minimum(A, 512)), "a"),
        (maximum((A + 15) // 16, 2 * ((A + 31) // 32)), "2 * ((a + 31) // 32)"),
        (maximum((A + 1) // 2, 2 * (A // 4)), "(a + 1) // 2"),
        (maximum((A + 1) // 2, 2 * ((A + 2) // 4)), "max((a + 1) // 2, 2 * ((a + 2) // 4))"),
    ],
)
def test_formulas_are_simplified(formula, text):
    assert str(formula) == text


def test_only_what_holds_for_every_size_is_decided():
    assert A > 0
    assert A + B >= 2
    for question in (lambda: A > 1, lambda: A < B, lambda: range(A), lambda: bool(A - 1)):
        with pytest.raises(Undecided):
            question()
