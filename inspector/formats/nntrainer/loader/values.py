"""The kinds of value that a key takes."""

import math
import re
from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from inspector.formats.nntrainer.loader.syntax import IniSection, word
from inspector.ir import Shape

Parse = Callable[[str], Any]
"""Raises a ValueError that says what it expected."""

REQUIRED = object()
_LARGEST = 2**31 - 1


class Key(NamedTuple):
    parse: Parse
    default: Any = None
    """None if the key may simply be absent."""


class Connection(NamedTuple):
    layer: str
    output: int = 0


def read_keys(section: IniSection, keys: Mapping[str, Key]) -> dict[str, Any]:
    """The section's values in its own order, then the defaults of the keys that it lacks."""
    found = {}
    for name, written in section.values.items():
        if name not in keys:
            hint = did_you_mean(name, keys) or f"It takes: {', '.join(keys)}"
            raise section.error(name, f"this section has no such key. {hint}")
        found[name] = read_key(section, name, keys[name].parse, written)
    for name, key in keys.items():
        if name not in found and key.default is not None:
            if key.default is REQUIRED:
                raise section.error(name, "the key is missing")
            found[name] = key.default
    return found


def did_you_mean(typed: str, choices: Collection[str]) -> str:
    import difflib

    near = difflib.get_close_matches(typed, choices, 1)
    return f"Did you mean {near[0]}?" if near else ""


def read_key(section: IniSection, name: str, parse: Parse, written: str) -> Any:
    if not written:
        raise section.error(name, "the value is empty")
    try:
        return parse(written)
    except ValueError as error:
        raise section.error(name, f"expected {error}, not {written[:80]!r}") from None


def whole(least: int, most: int = _LARGEST) -> Parse:
    def parse(text: str) -> int:
        digits = re.fullmatch(r"\+?0*([0-9]{1,10})(?:\.0*)?", word(text))
        if not digits or not least <= int(digits[1]) <= most:
            raise ValueError(f"a whole number from {least} to {most:,}")
        return int(digits[1])

    return parse


def real(most: float = math.inf) -> Parse:
    def parse(text: str) -> float:
        number = re.fullmatch(
            r"(\+?(?:[0-9]++\.?[0-9]*+|\.[0-9]++)(?:e[-+]?[0-9]+)?)f?", word(text)
        )
        if not number or float(number[1]) > min(most, 3.4e38):
            raise ValueError(f"a number from 0 {'up' if most == math.inf else f'to {most:g}'}")
        return float(number[1])

    return parse


def one_of(choices: Collection[str]) -> Parse:
    def parse(text: str) -> str:
        if word(text) not in choices:
            raise ValueError(" or ".join(choices))
        return word(text)

    return parse


def boolean(text: str) -> bool:
    return one_of(("true", "false"))(text) == "true"


def several(item: Parse, *counts: int, separator: str = ",") -> Parse:
    """A list, of one of these lengths if any are given."""

    def parse(text: str) -> tuple[Any, ...]:
        parts = text.split(separator)
        if counts and len(parts) not in counts:
            raise ValueError(f"{' or '.join(map(str, counts))} values with {separator!r} between")
        return tuple(map(item, parts))

    return parse


count = whole(1)
number = real()


def dims(text: str) -> Shape:
    """C:H:W. Missing dims at the left are 1, and a batch before them is ignored."""
    return (1, 1, *several(count, 1, 2, 3, 4, separator=":")(text))[-3:]


def connection(text: str) -> Connection:
    parts = re.fullmatch(r"([^()]+)(?:\(([0-9]{1,4})\))?", word(text))
    if not parts:
        raise ValueError("layer names such as `a, b(1)`")
    return Connection(parts[1], int(parts[2] or 0))


def padding(words: tuple[str, ...], *counts: int) -> Parse:
    def parse(text: str) -> str | Shape:
        if word(text) in words:
            return word(text)
        try:
            return several(whole(0), *counts)(text)
        except ValueError:
            lengths = " or ".join(map(str, counts))
            raise ValueError(f"{', '.join(words)}, or {lengths} whole numbers") from None

    return parse
