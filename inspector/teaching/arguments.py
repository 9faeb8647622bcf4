"""Checks of what a learner types."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from inspector.errors import InputError
from inspector.ir import Shape

Pair = int | Sequence[int]


def one_of(what: str, given: Any, choices: Sequence[str]) -> str:
    """The choice that `given`, a name in any case or an enum, stands for."""
    for choice in choices:
        if choice.lower() == str(given).lower():
            return choice
    raise InputError(f"{what} must be one of {', '.join(choices)}; not {given!r}.")


def whole_numbers(what: str, given: Any, least: int = 1) -> Shape:
    try:
        numbers = tuple(map(operator.index, given if np.iterable(given) else [given]))
    except TypeError:
        numbers = ()
    if not numbers or min(numbers) < least or max(numbers) >= 1 << 31:
        raise InputError(f"{what} takes whole numbers from {least} up, not {given!r}.")
    return numbers


def whole_number(what: str, given: Any) -> int:
    return whole_numbers(what, [given])[0]


def pair(what: str, given: Pair) -> Shape:
    numbers = whole_numbers(what, given)
    if len(numbers) > 2:
        raise InputError(f"{what} takes one number or (height, width), not {given!r}.")
    return numbers[0], numbers[-1]
