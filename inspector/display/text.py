"""Values as short text."""

from collections.abc import Iterable, Mapping
from enum import Enum
from html import escape
from typing import Any

import numpy as np

from inspector.errors import printable as printable

_LIST_ITEMS = 24
_BYTES_SHOWN = 24
_MOST_LISTED = 6


def as_html(text: str) -> str:
    return escape(printable(text))


def encodable(text: str) -> str:
    """A file's name or a command's argument may hold bytes that are not UTF-8; they become `?`."""
    return text.encode(errors="replace").decode()


def shorten(text: str, width: int) -> str:
    """Cut the middle: names tend to differ at their ends."""
    if len(text) <= width:
        return text
    head = (width - 1) // 3
    return f"{text[:head]}…{text[head + 1 - width :]}"


def format_bytes(count: int) -> str:
    for unit, size in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    return f"{count} B"


def bytes_text(count: int) -> str:
    return f"{count:,} B ({format_bytes(count)})" if count >= 1024 else f"{count:,} B"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(items: Iterable[object]) -> str:
    """The first few distinct items."""
    distinct = list(dict.fromkeys(map(str, items)))
    rest = len(distinct) - _MOST_LISTED
    return ", ".join(distinct[:_MOST_LISTED]) + f" and {rest:,} more" * (rest > 0)


def format_value(value: Any) -> str:
    """An attribute or a metadata entry. Lists print as `2,2`."""
    if type(value) is int:
        return str(value)
    match value:
        case str():
            return value
        case bool() | np.bool_():
            return str(value).lower()
        case Enum():
            return value.name
        case float() | np.floating():
            # Files hold float32, whose 0.1 would print as 0.10000000149 if taken for a double.
            with np.errstate(over="ignore"):
                return str(np.float32(value) if float(np.float32(value)) == value else value)
        case bytes():
            rest = "…" if len(value) > _BYTES_SHOWN else ""
            return f"{len(value):,} bytes: {value[:_BYTES_SHOWN].hex(' ')}{rest}"
        case Mapping():
            return "{" + ", ".join(f"{k}: {format_value(v)}" for k, v in value.items()) + "}"
        case np.ndarray():
            head = value.flat[:_LIST_ITEMS]
            return _format_list(
                head.tolist() if head.dtype.kind in "iu" else list(head), value.size
            )
        case tuple() | list():
            return _format_list(value[:_LIST_ITEMS], len(value))
    return str(value)


def _format_list(head: Any, length: int) -> str:
    parts = [
        f"[{format_value(item)}]" if isinstance(item, tuple | list) else format_value(item)
        for item in head
    ]
    rest = f",… ({length:,} in all)" if length > len(head) else ""
    return ",".join(parts) + rest if parts else "[]"
