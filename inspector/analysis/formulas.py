"""Cost and memory as formulas of a model's dynamic dims."""

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from typing import Any

from inspector.analysis.sizes import Sizes
from inspector.binding.named_dims import formulas_of
from inspector.binding.propagation import FoundShapes, is_open
from inspector.display.text import listed
from inspector.errors import InputError
from inspector.ir import Graph, Model, Shape, Tensor
from inspector.ir.formula import (
    Formula,
    factors_of,
    is_polynomial,
    leading_terms,
    maximum,
    names_in,
    never_below,
    substitute,
)
from inspector.ir.model import once_per_model

_LONGEST_TEXT, _MOST_SHOWN = 100, 4
"""A longer formula is shown by its leading terms."""
_NEGLIGIBLE, _CLOSE = 0.01, 0.05


@dataclass(frozen=True, repr=False)
class CountFormula:
    """A count of MACs or bytes that depends on dynamic dims. It prints rounded.

    >>> from inspector.ir.formula import named
    >>> sequence = named("sequence")
    >>> macs = CountFormula((10_616_832 * sequence + 4608 * sequence * sequence,))
    >>> macs
    10.6 M × sequence + 4,608 × sequence²
    >>> macs.at(sequence=128)
    1434451968
    """

    candidates: tuple[Any, ...]
    """The count is the largest of these."""
    at_least: bool = False
    """Whether some of it is left out, because only a run can tell."""

    @property
    def names(self) -> list[str]:
        return sorted(names_in(self.candidates))

    @property
    def exact(self) -> str:
        """With every digit, as Python would write it."""
        texts = list(map(str, self.candidates))
        return texts[0] if len(texts) == 1 else f"max({', '.join(texts)})"

    def at(self, sizes: Mapping[str, int] | None = None, /, **more: int) -> int:
        """The count, given a size for each of its `names`."""
        given = {**(sizes or {}), **more}
        if missing := [name for name in self.names if name not in given]:
            raise InputError(f"The formula also needs a size for {listed(missing)}.")
        return max(substitute(each, given) for each in self.candidates)

    def __repr__(self) -> str:
        return _text(self.candidates, self.at_least)


@lru_cache(maxsize=4096)
def _text(counts: tuple[Any, ...], at_least: bool) -> str:
    if _is_long(counts) and (leading := _leading(counts)):
        return f"about {_largest_text(leading)}" + " or more" * at_least
    return "at least " * at_least + _largest_text(counts)


def _is_long(counts: Sequence[Any]) -> bool:
    """Its factors alone often tell, which saves writing it out."""
    least = sum(len(factor) for count in counts for factor in factors_of(count))
    if len(counts) > _MOST_SHOWN or least > _LONGEST_TEXT:
        return True
    return len(_largest_text(counts)) > _LONGEST_TEXT


def _leading(counts: Sequence[Any]) -> list[Any]:
    """A few short formulas whose largest is close to that of `counts`; none if there are none."""
    probes, kept = _probes(sorted(names_in(counts))), list[Any]()
    peaks = [max(substitute(each, at) for each in counts) for at in probes]
    for at, peak in zip(probes, peaks, strict=True):
        if all(substitute(each, at) < (1 - _NEGLIGIBLE) * peak for each in kept):
            kept.append(next(each for each in counts if substitute(each, at) == peak))
    leading = [leading_terms(each, probes, _NEGLIGIBLE) for each in kept]
    found = [max((substitute(each, at) for each in leading), default=0) for at in probes]
    is_close = all(abs(a - b) <= _CLOSE * b for a, b in zip(found, peaks, strict=True))
    return leading if is_close else []


def _largest_text(counts: Sequence[Any]) -> str:
    texts = [f"{each:,}" for each in counts]
    return texts[0] if len(texts) == 1 else f"max({'; '.join(texts)})"


def _probes(names: Sequence[str]) -> list[dict[str, int]]:
    """Sizes at which to compare formulas: all dims alike, and each one far above the others."""
    alike = [dict.fromkeys(names, size) for size in (128, 512, 2048, 32768)]
    return alike + [alike[0] | {name: 32768} for name in names]


def formula_of(count: Any, at_least: bool = False) -> CountFormula | None:
    """None for a count that no dim bears on."""
    return CountFormula((count,), at_least) if isinstance(count, Formula) else None


def largest(counts: Iterable[Any]) -> Any:
    return reduce(maximum, _contenders(frozenset(counts)))


def peak_formula(counts: Iterable[Any], at_least: bool) -> CountFormula | None:
    """Only among polynomials is it quick to prove that a count is never the largest."""
    distinct = frozenset(counts)
    kept = _contenders(distinct) if all(map(is_polynomial, distinct)) else distinct
    return CountFormula(tuple(sorted(kept, key=str)), at_least) if names_in(kept) else None


def _contenders(counts: frozenset[Any]) -> list[Any]:
    """The counts that may be the largest at some size, with the largest at usual sizes first."""
    names = sorted(names_in(counts))
    probes = [*_probes(names), dict.fromkeys(names, 1)]
    values = {count: [substitute(count, at) for at in probes] for count in sorted(counts, key=str)}

    def covers(high: Any, low: Any) -> bool:
        return all(map(operator.ge, values[high], values[low])) and never_below(high, low)

    kept: list[Any] = []
    for count in sorted(values, key=values.__getitem__, reverse=True):
        if not any(covers(other, count) for other in kept):
            kept.append(count)
    return kept


class FormulaSizes(Sizes):
    """Sizes in which a dim may be a formula of the inputs' dynamic dims."""

    def __reduce__(self) -> Any:
        return FormulaSizes, (self._model,)

    @cached_property
    def _found(self) -> FoundShapes:
        return formulas_of(self._model)

    @cached_property
    def names(self) -> frozenset[str]:
        inputs = (tensor for graph in self.entries for tensor in graph.inputs)
        operands = filter(None, map(self._found.known.get, inputs))
        return names_in(dim for operand in operands for dim in operand.shape)

    def shape(self, tensor: Tensor) -> Shape | None:
        if tensor not in self._found.known and is_open(tensor):
            return None
        shape = super().shape(tensor)
        return shape if shape is None or names_in(shape) <= self.names else None

    @property
    def has_formulas(self) -> bool:
        """Its own figures are the formulas."""
        return False

    def graph_is_unsettled(self, graph: Graph) -> bool:
        return False


@once_per_model
def formula_sizes_of(model: Model) -> FormulaSizes:
    return FormulaSizes(model)
