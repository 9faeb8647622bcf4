import numpy as np
import pytest

from inspector import check_answer


@pytest.mark.parametrize(
    ("answer", "expected", "state", "says"),
    [
        (..., 3, "unanswered", "Replace each"),
        ([[1, ...], [None, 2]], np.eye(2), "unanswered", "Replace each"),
        (0, 0.0, "right", ""),
        (np.uint8(3), 200, "wrong", "3 is too low"),
        (float("nan"), 3, "wrong", "not it"),
        ("3", 3, "wrong", "made of numbers"),
        (len, 3, "wrong", "made of numbers"),
        ([3, 3], 3, "wrong", "should be one number, but it is a list of 2"),
        ([[1], [1, 2]], np.eye(2), "wrong", "differ in length"),
        ([[1, 0], [1, 1]], np.eye(2), "wrong", "1 of 4 places, first at index [1, 0]"),
        ("add", "ADD", "right", ""),
        (5, "ADD", "wrong", "not 5"),
    ],
)
def test_values(answer, expected, state, says):
    verdict = check_answer(answer, expected, "a nudge")
    assert (verdict.state, bool(verdict)) == (state, state == "right") and says in repr(verdict)
    assert ("a nudge" in verdict._repr_html_()) == (state != "right")


def test_tolerance_and_known_mistakes():
    assert check_answer(1.04, 1, tolerance=0.05) and not check_answer(1.06, 1, tolerance=0.05)
    assert check_answer(2, 1, "general", mistakes=[(3, "three"), (2, "two")]).hint == "two"


def test_functions_may_fail_or_write_to_their_arguments():
    def check(answer):
        return check_answer(answer, np.negative, cases=[[values], [values]])

    values = np.arange(3)
    assert check(lambda x: np.negative(x, out=x)) and values.tolist() == [0, 1, 2]
    assert "IndexError" in check(lambda x: x[9]).message
    assert {check(f).state for f in (..., lambda x: None, lambda x: x.size + ...)} == {"unanswered"}


def test_an_answer_stays_text():
    assert "<script>" not in check_answer("<script>", "x", "<script>")._repr_html_()
