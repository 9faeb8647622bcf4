"""Sizes and counts, as people type them."""

import re
from decimal import Decimal

from inspector.errors import InputError

Amount = int | float | str

_AMOUNT = re.compile(
    r"(?P<number>(?:\d{1,3}(?:[, ]\d{3})+|\d[\d_]*|(?=\.\d))(?:\.\d+)?(?:e\+?\d\d?)?)"
    r"\s*(?P<unit>[a-z]*)"
)
# A bare K or M is binary, as in a linker script. KB is 1,000: the reading that is safe in a budget.
_BYTE_UNITS = {"": 1, "b": 1, "byte": 1, "bytes": 1} | {
    prefix + suffix: base**power
    for power, prefix in enumerate("kmgt", 1)
    for suffix, base in (("", 1024), ("i", 1024), ("ib", 1024), ("b", 1000))
}
_COUNT_UNITS = {
    prefix + suffix: 1000**power
    for prefix, power in (("", 0), ("k", 1), ("m", 2), ("g", 3), ("b", 3), ("t", 4))
    for suffix in ("", "mac", "macs")
}


def parse_bytes(size: Amount) -> int:
    return _parse(size, _BYTE_UNITS, "a size such as 262144, 256KiB or 1.5MB")


def parse_count(count: Amount) -> int:
    return _parse(count, _COUNT_UNITS, "a count such as 500000, 500k or 10M")


def _parse(amount: Amount, units: dict[str, int], wanted: str) -> int:
    text = str(amount).strip().lower()
    if re.fullmatch("0x[0-9a-f]+", text):
        return int(text, 16)
    found = _AMOUNT.fullmatch(text)
    if found is None or found["unit"] not in units:
        raise InputError(f"{amount!r} is not {wanted}.")
    return int(Decimal(re.sub("[, _]", "", found["number"])) * units[found["unit"]])
