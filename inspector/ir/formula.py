"""Sizes that are formulas of named dims, such as `2 * sequence + 1` or `(height + 1) // 2`.

A `Formula` does arithmetic as an int does, so a shape rule that is written for numbers works on
it unchanged. Where a rule needs the number itself, `Undecided` is raised.
"""

from __future__ import annotations

import math
import operator
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from numbers import Integral
from typing import Any, NamedTuple, NoReturn

import numpy as np

_LARGEST_DIM = 2**31 - 2
"""A named dim lies between 1 and this. Exporters write "to the end" as 2³¹ − 1 or more."""
UNKNOWN_PREFIX = "?"
"""Starts the name of a size that only a run can tell. Unlike a named dim, it can be 0."""
ANY_INTEGER_PREFIX = "??"
"""Starts the name of a number that is no size, and so can be negative."""

_DIVISIBLE = 2**12 * 3**2 * 5**2 * 7
"""A multiple of the usual strides and patch sizes."""
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")

_cached = lru_cache(maxsize=4096, typed=True)
"""A model has few distinct formulas, and does the same sums with them in each layer."""


class Undecided(Exception):
    """The answer depends on the size of a named dim."""


class _Call(NamedTuple):
    """A part of a formula that is no polynomial: `//`, `min` or `max`."""

    function: str
    left: Any
    right: Any
    text: str

    def __str__(self) -> str:
        return self.text

    def __hash__(self) -> int:
        return hash(self.text)


_Factor = str | _Call
_Monomial = tuple[_Factor, ...]


@dataclass(frozen=True, repr=False)
class Formula:
    """A sum of products with whole coefficients. Arithmetic gives an int once no name is left.

    >>> height = named("height")
    >>> (height - 3 + 2) // 2 + 1
    (height + 1) // 2
    >>> substitute(_, {"height": 224})
    112
    """

    terms: tuple[tuple[_Monomial, int], ...]
    """Highest degree first. Two formulas are equal if their terms are."""

    @cached_property
    def names(self) -> frozenset[str]:
        found: set[str] = set()
        for factor in (factor for monomial, _ in self.terms for factor in monomial):
            found |= {factor} if isinstance(factor, str) else names_in(factor[1:3])
        return frozenset(found)

    @cached_property
    def is_unknown(self) -> bool:
        """Whether it rests on a size that only a run can tell."""
        return any(name.startswith(UNKNOWN_PREFIX) for name in self.names)

    @cached_property
    def _hash(self) -> int:
        return hash(self.terms)

    def __hash__(self) -> int:
        return self._hash

    def __reduce__(self) -> tuple[Any, ...]:
        return Formula, (self.terms,)  # Names hash differently in another process.

    def __add__(self, other: Any) -> Any:
        return _add(self, other) if _is_size(other) else NotImplemented

    def __mul__(self, other: Any) -> Any:
        return _multiply(self, other) if _is_size(other) else NotImplemented

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __floordiv__(self, other: Any) -> Any:
        return _floor_divide(self, other) if _is_size(other) else NotImplemented

    def __rfloordiv__(self, other: Any) -> Any:
        return _floor_divide(other, self) if _is_size(other) else NotImplemented

    def __mod__(self, other: Any) -> Any:
        return self - self // other * other

    def __rmod__(self, other: Any) -> Any:
        return other - other // self * self

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self, other: Any) -> tuple[Any, Any]:
        return other // self, other % self

    def __lt__(self, other: Any) -> bool:
        return _is_negative(self - other)

    def __gt__(self, other: Any) -> bool:
        return _is_negative(other - self)

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __bool__(self) -> bool:
        low, high = bounds(self)
        return low > 0 or high < 0 or self._undecided()

    def _undecided(self, *_: Any) -> NoReturn:
        raise Undecided(str(self))

    __index__ = __int__ = __float__ = __truediv__ = __rtruediv__ = _undecided

    def __repr__(self) -> str:
        return self._text

    def __format__(self, spec: str) -> str:
        """With `,`, as a count is shown: `10.6 M × sequence + 4,608 × sequence²`."""
        return _readable(self) if spec == "," else format(self._text, spec)

    @cached_property
    def _text(self) -> str:
        text = ""
        for monomial, coefficient in self.terms:
            factors = [str(factor) for factor in monomial]
            if abs(coefficient) != 1 or not factors:
                factors.insert(0, str(abs(coefficient)))
            if len(factors) > 1 or (coefficient < 0 and not text):
                factors = [*map(_bracketed, factors)]
            text += (" - " if coefficient < 0 else " + ") + " * ".join(factors)
        return text[3:] if text[1] == "+" else f"-{text[3:]}"


def named(name: str) -> Any:
    """The dim with this name."""
    return Formula((((name,), 1),))


def size_array(sizes: Sequence[Any]) -> np.ndarray[Any, np.dtype[Any]]:
    """A vector of int64, or of objects if there is a formula among the sizes."""
    return np.array(sizes, object if names_in(sizes) else np.int64)


def names_in(sizes: Iterable[Any]) -> frozenset[str]:
    return frozenset().union(*(size.names for size in sizes if isinstance(size, Formula)))


def total(sizes: Iterable[Any]) -> Any:
    """As `sum`, but without a formula for each partial sum."""
    number, terms = 0, list[tuple[_Monomial, int]]()
    for size in sizes:
        if isinstance(size, Formula):
            terms += size.terms
        else:
            number += size
    return _sum([*terms, *_terms(number)]) if terms else number


def factors_of(size: Any) -> set[str]:
    """The text of each name, division, `min` and `max` that its terms multiply."""
    return {str(factor) for monomial, _ in _terms(size) for factor in monomial}


def substitute(size: Any, values: Mapping[str, Any]) -> Any:
    """`size` with numbers, or other formulas, in place of some names."""
    return _substituted(size, tuple(values.items())) if isinstance(size, Formula) else int(size)


@_cached
def _substituted(size: Formula, values: tuple[tuple[str, Any], ...]) -> Any:
    given, products = dict(values), []
    for factors, product in size.terms:
        for factor in factors:
            if isinstance(factor, str):
                product *= given[factor] if factor in given else named(factor)
            else:
                product *= _called(factor, values)
        products.append(product)
    return total(products)


@_cached
def _called(call: _Call, values: tuple[tuple[str, Any], ...]) -> Any:
    given = dict(values)
    return _FUNCTIONS[call.function](substitute(call.left, given), substitute(call.right, given))


def leading_terms(size: Any, probes: Sequence[Mapping[str, int]], share: float) -> Any:
    """`size`, as if its divisions left nothing over, and without the terms that are small.

    A term is small if it is under `share` of the whole at each of the `probes`.
    """
    scaled = substitute(size, {name: named(name) * _DIVISIBLE for name in names_in([size])})
    size = _sum((m, round(n / _DIVISIBLE ** len(m))) for m, n in _terms(scaled))
    totals = [(at, share * substitute(size, at)) for at in probes]
    terms = (_sum([term]) for term in _terms(size))
    return total(
        term for term in terms if any(abs(substitute(term, at)) >= least for at, least in totals)
    )


def is_polynomial(size: Any) -> bool:
    return all(isinstance(factor, str) for monomial, _ in _terms(size) for factor in monomial)


def maximum(a: Any, b: Any) -> Any:
    """As `max`, but it gives a formula where the names decide."""
    return _extreme("max", a, b)


def minimum(a: Any, b: Any) -> Any:
    """As `min`, but it gives a formula where the names decide."""
    return _extreme("min", a, b)


@_cached
def bounds(size: Any) -> tuple[int, int]:
    """Two numbers that it always lies between."""
    low = high = 0
    for monomial, coefficient in _terms(size):
        ends = [coefficient]
        for factor in monomial:
            ends = [end * other for end in (min(ends), max(ends)) for other in _range_of(factor)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _range_of(factor: _Factor) -> tuple[int, int]:
    if isinstance(factor, str):
        if factor.startswith(ANY_INTEGER_PREFIX):
            return -(2**63), 2**63
        return 0 if factor.startswith(UNKNOWN_PREFIX) else 1, _LARGEST_DIM
    left, right = bounds(factor.left), bounds(factor.right)
    if factor.function == "//" and right[0] <= 0:
        largest = max(map(abs, left))
        return -largest, largest
    ends = [_FUNCTIONS[factor.function](a, b) for a in left for b in right]
    return min(ends), max(ends)


def _is_negative(size: Any) -> bool:
    low, high = bounds(size)
    if low < 0 <= high:
        raise Undecided(str(size))
    return high < 0


def never_below(high: Any, low: Any) -> bool:
    """Whether that is certain. It sees that `n²` is never below `n`, which `bounds` does not."""
    upper, lower = _from_one(high), _from_one(low)
    if upper is None or lower is None:
        rest = _from_one(high - low)
        return bounds(high - low)[0] >= 0 if rest is None else min(rest.values(), default=0) >= 0
    return all(upper.get(monomial, 0) >= lower.get(monomial, 0) for monomial in upper | lower)


@_cached
def _from_one(size: Any) -> dict[_Monomial, int] | None:
    """A polynomial's coefficients, once each name stands for how far its dim is above 1."""
    if not is_polynomial(size):
        return None
    return dict(_terms(substitute(size, {name: named(name) + 1 for name in names_in([size])})))


def _never_above(a: Any, b: Any) -> bool:
    def sides(size: Any, function: str) -> list[Any]:
        call = _lone_call(size)
        return [size, *(call[1:3] if call and call.function == function else ())]

    return any(_least(high - low) >= 0 for low in sides(a, "min") for high in sides(b, "max"))


def _least(size: Any) -> int:
    """A lower bound that sees divisions cancel, as in `2 * ((n + 3) // 4) - (n + 1) // 2`."""
    plain = bounds(size)[0]
    for monomial, n in _terms(size) if plain < 0 else ():
        match monomial:
            case [_Call("//", left, int(divisor))]:
                # divisor × (left // divisor) lies between left − divisor + 1 and left.
                rest = size - _sum([(monomial, n)])
                scaled = divisor * rest + n * (left - (divisor - 1) * (n > 0))
                return max(plain, -(-_least(scaled) // divisor))
    return plain


@_cached
def _extreme(function: str, a: Any, b: Any) -> Any:
    for low, high in (a, b), (b, a):
        if _never_above(low, high):
            return high if function == "max" else low
    return _call(function, *sorted((a, b), key=str))


@_cached
def _floor_divide(a: Any, b: Any) -> Any:
    if isinstance(b, Formula):
        quotient = _exact_quotient(a, b)
        return _call("//", a, b) if quotient is None else quotient
    b = int(b)
    if b < 0:
        return -a // -b
    if all(n < 0 for monomial, n in a.terms if monomial):
        return -((b - 1 - a) // b)  # So -(-x // 2), which rounds up, reads (x + 1) // 2.
    whole = _sum((monomial, n // b) for monomial, n in a.terms if not monomial or n % b == 0)
    rest = a - whole * b
    if not isinstance(rest, Formula):
        return whole
    common = math.gcd(b, *(n for monomial, n in rest.terms if monomial))
    rest, b = _sum((monomial, n // common) for monomial, n in rest.terms), b // common
    offset = dict(rest.terms).get((), 0)
    inner = _lone_call(rest - offset)
    if inner and inner.function == "//" and isinstance(inner.right, int):
        return whole + (inner.left + offset * inner.right) // (inner.right * b)
    return whole + _call("//", rest, b)


@_cached
def _add(a: Formula, b: Any) -> Any:
    return a if b == 0 else _sum([*a.terms, *_terms(b)])


@_cached
def _multiply(a: Formula, b: Any) -> Any:
    return _sum((x + y, m * n) for x, m in a.terms for y, n in _terms(b))


def _exact_quotient(a: Any, b: Formula) -> Any:
    """By long division; None if something is left over."""
    quotient, (divisor, scale) = 0, b.terms[0]
    while terms := _terms(a):
        monomial, coefficient = terms[0]
        factors = Counter(monomial)
        factors.subtract(divisor)
        if coefficient % scale or -factors:
            return None
        step = _sum([(tuple(factors.elements()), coefficient // scale)])
        quotient, a = quotient + step, a - step * b
    return quotient


def _call(function: str, left: Any, right: Any) -> Any:
    if function == "//":
        text = f"{_bracketed(str(left))} // {_bracketed(str(right))}"
    else:
        text = f"{function}({left}, {right})"
    return _sum([((_Call(function, left, right, text),), 1)])


def _lone_call(size: Any) -> _Call | None:
    match _terms(size):
        case [[[_Call() as call], 1]]:
            return call
    return None


def _sum(terms: Iterable[tuple[_Monomial, int]]) -> Any:
    totals: dict[_Monomial, int] = {}
    for factors, coefficient in terms:
        monomial = tuple(sorted(factors, key=str)) if len(factors) > 1 else factors
        totals[monomial] = totals.get(monomial, 0) + coefficient
    left = [term for term in totals.items() if term[1]]
    if not any(monomial for monomial, _ in left):
        return totals.get((), 0)
    return Formula(tuple(sorted(left, key=lambda term: (-len(term[0]), [*map(str, term[0])]))))


def _terms(size: Any) -> tuple[tuple[_Monomial, int], ...]:
    if isinstance(size, Formula):
        return size.terms
    return (((), int(size)),) if size else ()


def _is_size(value: Any) -> bool:
    if isinstance(value, float):
        raise Undecided(f"a formula with {value}")
    return isinstance(value, (Formula, int, Integral))


def _short_count(count: int) -> str:
    """From a million on, it is rounded to three digits: `10.6 M`."""
    rounded = float(f"{count:.3g}")
    for letter, size in (("T", 10**12), ("G", 10**9), ("M", 10**6)):
        if rounded >= size:
            return f"{rounded / size:,g} {letter}"
    return f"{count:,}"


@_cached
def _readable(size: Any) -> str:
    """Lowest degree first. A name that all terms have once, as a batch does, is taken out."""
    terms = _terms(size)
    for name in sorted(names_in([size])):
        counts = [monomial.count(name) for monomial, _ in terms]
        if max(counts) == 1 and sum(counts) > 1:
            inner = _sum(
                (tuple(factor for factor in monomial if factor != name), n)
                for monomial, n in terms
                if name in monomial
            )
            if names_in([inner]) and all(n > 0 for _, n in terms):
                rest = size - inner * named(name)
                tail = f" + {_readable(rest)}" if rest != 0 else ""
                return f"{_bracketed(name)} × ({_readable(inner)}){tail}"
    text = ""
    for monomial, coefficient in sorted(terms, key=lambda term: (term[1] < 0, len(term[0]))):
        factors = [
            _factor_text(factor) + (str(power).translate(_SUPERSCRIPTS) if power > 1 else "")
            for factor, power in Counter(monomial).items()
        ]
        if abs(coefficient) != 1 or not factors:
            factors.insert(0, _short_count(abs(coefficient)))
        text += (" − " if coefficient < 0 else " + ") + " × ".join(factors)
    return text.removeprefix(" + ").strip()


def _factor_text(factor: _Factor) -> str:
    is_enclosed = isinstance(factor, _Call) and factor.function != "//"
    return str(factor) if is_enclosed else _bracketed(str(factor))


def _bracketed(text: str) -> str:
    return f"({text})" if " " in text or text.startswith("-") else text


_FUNCTIONS: dict[str, Callable[[Any, Any], Any]] = {
    "//": operator.floordiv,
    "min": minimum,
    "max": maximum,
}
