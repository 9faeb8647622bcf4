"""Settings as users type them."""

import math
from enum import Enum
from numbers import Integral, Real
from typing import Any, TypeVar

from inspector.errors import InputError

Choice = TypeVar("Choice", bound=Enum)

_SHORT_NAMES = {
    "MSE": "MEAN_SQUARED_ERROR",
    "CCE": "CATEGORICAL_CROSSENTROPY",
    "CROSSENTROPY": "CATEGORICAL_CROSSENTROPY",
    "BCE": "BINARY_CROSSENTROPY",
    "MEAN": "SUM_OVER_BATCH_SIZE",
}


def choice(name: str, given: Any, kind: type[Choice]) -> Choice:
    """A member, or its name in any case."""
    word = str(given).upper().replace("CROSS_ENTROPY", "CROSSENTROPY")
    word = _SHORT_NAMES.get(word, word)
    if word not in kind.__members__ or word == "UNDEFINED":
        listed = ", ".join(own.lower() for own in kind.__members__ if own != "UNDEFINED")
        raise InputError(f"{name}= is one of {listed}; not {given!r}.")
    return kind[word]


def count(name: str, given: Any, least: int = 1) -> int:
    if not isinstance(given, Integral) or isinstance(given, bool) or int(given) < least:
        raise InputError(f"{name}= is a whole number of at least {least}, not {given!r}.")
    return int(given)


def amount(name: str, given: Any, below: float = math.inf) -> float:
    if not isinstance(given, Real) or not 0 <= float(given) < below:
        top = f" and below {below}" * math.isfinite(below)
        raise InputError(f"{name}= is a number of at least 0{top}, not {given!r}.")
    return float(given)


def undefined(model: str, names: list[str]) -> InputError:
    listed = ", ".join(f"{name}=" for name in names)
    return InputError(f"{model} leaves these settings undefined, so pass them: {listed}.")
