"""Exercises that check themselves. A missing or wrong answer gets a hint, never an exception."""

import io
from collections.abc import Callable, Iterable, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np

from inspector.arguments import checked
from inspector.display.text import as_html
from inspector.errors import InputError
from inspector.teaching.answers import brief, difference, holds, plain

_LOOKS = {
    "right": ("✓ Right.", "#2e9e5b"),
    "wrong": ("✗ Not yet.", "#e8890c"),
    "unanswered": ("Your turn.", "#3884ff"),
}
_UNANSWERED = "Replace each ... with your answer, and run the cell again."
_NONE = "The answer is None, which is what print gives, or a function without return."
_USE_RETURN = "print only shows a value. To hand it back, write return in place of print."


@dataclass(frozen=True, repr=False)
class Feedback:
    state: str
    """`right`, `wrong` or `unanswered`."""
    message: str = ""
    hint: str = ""

    def __bool__(self) -> bool:
        return self.state == "right"

    def __repr__(self) -> str:
        hint = f"\nHint: {self.hint}" if self.hint else ""
        return f"{_LOOKS[self.state][0]} {self.message}".strip() + hint

    def _repr_html_(self) -> str:
        heading, colour = _LOOKS[self.state]
        style = f"padding:.5em .8em;border-left:4px solid {colour};background:{colour}22"
        hint = f"<br><i>Hint:</i> {as_html(self.hint)}" if self.hint else ""
        return f'<div style="{style}"><b>{heading}</b> {as_html(self.message)}{hint}</div>'


@checked
def check_answer(
    answer: Any,
    expected: Any,
    hint: str = "",
    *,
    mistakes: Iterable[tuple[Any, str]] = (),
    cases: Iterable[Sequence[Any]] | None = None,
    tolerance: float = 0.0,
) -> Feedback:
    """Compare a student's answer with the expected one, without giving that away.

    `...` or None, also within a tuple or list, is an answer not yet given.
    mistakes: pairs of a likely wrong answer and the hint for it. With `cases`, the wrong answer
        is a function that makes the mistake, or the class of an exception that it leads to.
    cases: lists of arguments. `answer` and `expected` are then functions to call with each.
    tolerance: how far a number may be from the expected one.

    >>> bool(inspector.check_answer(3 * 3 * 8, 72))
    True
    """
    if cases is not None:
        if not callable(expected):
            raise InputError("With cases, expected must be a function.")
        return _check_function(answer, expected, hint, list(mistakes), list(cases), tolerance)
    answer = plain(answer)
    if holds(answer, ...):
        return Feedback("unanswered", _UNANSWERED, hint)
    if holds(answer, None):
        return Feedback("unanswered", _NONE, hint)
    if not (wrong := difference(answer, expected, tolerance)):
        return Feedback("right")
    fitting = (why for mistake, why in mistakes if not difference(answer, mistake, tolerance))
    return Feedback("wrong", wrong, next(fitting, hint))


@dataclass(frozen=True)
class _Outcome:
    """Of one call of a function."""

    result: Any
    error: Exception | None
    printed: str

    @classmethod
    def of(cls, function: Any, case: Sequence[Any]) -> "_Outcome":
        with redirect_stdout(io.StringIO()) as output:
            try:
                return cls(plain(function(*map(_copy, case))), None, output.getvalue())
            except Exception as error:
                return cls(None, error, output.getvalue())

    def shows(self, mistake: Any, case: Sequence[Any], tolerance: float) -> bool:
        """A mistake is a function that makes it, or the class of the error that it leads to."""
        if isinstance(mistake, type) and issubclass(mistake, Exception):
            return isinstance(self.error, mistake)
        if self.error is not None:
            return False
        with np.errstate(all="ignore"):
            made = _Outcome.of(mistake, case)
        return made.error is None and not difference(self.result, made.result, tolerance)


def _check_function(
    answer: Any,
    expected: Callable[..., Any],
    hint: str,
    mistakes: list[tuple[Any, str]],
    cases: list[Sequence[Any]],
    tolerance: float,
) -> Feedback:
    if answer is None or answer is ...:
        return Feedback("unanswered", _UNANSWERED, hint)
    if not callable(answer):
        return Feedback("wrong", f"The answer is a function, and {brief(answer)} is not.", hint)
    outcomes = [_Outcome.of(answer, case) for case in cases]

    def fit(mistake: Any) -> int:
        pairs = zip(outcomes, cases, strict=True)
        return sum(outcome.shows(mistake, case, tolerance) for outcome, case in pairs)

    for outcome, case in zip(outcomes, cases, strict=True):
        print(outcome.printed, end="")
        call = f"{getattr(answer, '__name__', 'answer')}({', '.join(map(brief, case))})"
        if holds(outcome.result, ...) or "ellipsis" in str(outcome.error).lower():
            return Feedback("unanswered", _UNANSWERED, hint)
        if outcome.error is None and outcome.result is None:
            if outcome.printed:
                return Feedback("wrong", f"{call} prints, but returns nothing.", _USE_RETURN)
            return Feedback("unanswered", f"{call} returns nothing. End it with return.", hint)
        if wrong := _fault(call, outcome, expected(*case), tolerance):
            # Two mistakes can give the same on one case, so the other cases decide between them.
            likely = [each for each in mistakes if outcome.shows(each[0], case, tolerance)]
            _, why = max(likely, key=lambda each: fit(each[0]), default=(None, hint))
            return Feedback("wrong", wrong, why)
    return Feedback("right", f"All {len(cases)} cases agree." if cases[1:] else "")


def _fault(call: str, outcome: _Outcome, wanted: Any, tolerance: float) -> str:
    if outcome.error is not None:
        return f"{call} raised {type(outcome.error).__name__}: {outcome.error}"
    given = outcome.result
    wrong = difference(given, wanted, tolerance)
    one_number = isinstance(given, int | float | np.number | np.ndarray) and np.size(given) == 1
    if wrong and one_number and np.ndim(wanted) == 0:
        wrong = f"It gives {brief(np.asarray(given).item())}, not {brief(wanted)}."
    return wrong and f"{call}: {wrong}"


def _copy(argument: Any) -> Any:
    """So that an answer that writes to an argument cannot spoil the next call."""
    if isinstance(argument, list):
        return [_copy(each) for each in argument]
    return argument.copy() if isinstance(argument, np.ndarray) else argument
