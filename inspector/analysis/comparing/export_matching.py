"""Matching a model with its export, which folds, splits and respells its layers.

Structure only suggests matches there, so the values decide. The candidate is run, and each result
that has a match is replaced by the reference's, so that rounding does not add up and the two come
together again after a fault.
"""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import permutations
from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.arrangement import Arrangement, arrangements
from inspector.analysis.comparing.encoding import encode, is_real
from inspector.analysis.comparing.feeding import ModelPair, PairedSample
from inspector.analysis.comparing.layers import FusedGraph, has_trait
from inspector.analysis.comparing.matching import Matches, TensorMatch, with_copies
from inspector.errors import InspectorError
from inspector.ir import Array, Model, Shape, Tensor
from inspector.ops.base.kinds import Kind, Trait
from inspector.runtime.batches import BatchRunner

EQUAL = 1e-5
"""The relative distance that float32's rounding in one layer stays under."""
_NEAR = 0.1
"""The same for quantization."""
_ALIKE = 0.7
"""The same for a layer with a fault. Unrelated values are at about 1.4."""
_SUBSAMPLE_SIZE = 2048
_TIED = 1e-9
_MASKED = 1e30
_MOST_AXES = 5
_EXTREMES = (Kind.MAX, Kind.MIN)


def has_modules(model: Model) -> bool:
    return any(node.scope for node in model.graphs[0].nodes)


def is_export(reference: Model, candidate: Model) -> bool:
    """Whether one is written in modules, and the other is in another format."""
    return reference.format != candidate.format and any(map(has_modules, (reference, candidate)))


def most_varied_sample(pair: ModelPair, samples: list[PairedSample]) -> PairedSample:
    """The one to match on. On a blank one, too many of an export's tensors look alike."""
    if not is_export(pair.reference, pair.candidate):
        return samples[0]
    return max(samples, key=lambda fed: sum(len(np.unique(each)) for each in fed.reference))


def unmasked(values: Array) -> Array:
    """Without the huge numbers of an attention mask, which would hide all others."""
    values = values.astype(np.float32, copy=False)
    return np.where(abs(values) < _MASKED, values, np.float32(0))


def is_distinctive(side: FusedGraph, tensor: Tensor) -> bool:
    """Whether its values could not be another tensor's by chance, as those of a mask could."""
    if not is_real(tensor) or tensor not in side.trace or tensor in side.internal:
        return False
    values = side.trace[tensor]
    return values.size > 2 and bool(((values > values.min()) & (values < values.max())).any())


def distance(expected: Array, found: Array) -> float:
    return float(np.linalg.norm(found - expected)) / (float(np.linalg.norm(expected)) or 1)


def all_arrangements(source: Tensor, have: Shape, target: Tensor, want: Shape) -> list[Arrangement]:
    """The likely ones, and then those that also merge or split axes."""
    orders = permutations(range(len(have))) if len(have) <= _MOST_AXES else ()
    moved = {tuple(axis for axis in order if have[axis] != 1): order for order in orders}
    likely = arrangements(source, have, target, want)
    return [*likely, Arrangement(), *map(Arrangement, moved.values())]


def upstream(
    side: FusedGraph, tensors: Iterable[Tensor], stops: Container[Tensor] = ()
) -> set[Tensor]:
    """The values that these are computed from, back to the `stops`, which are left out."""
    found: set[Tensor] = set()
    pending = list(tensors)
    while pending:
        producer = side.plan.graph.producer(pending.pop())
        inputs = producer.inputs if producer else ()
        for operand in (side.first[tensor] for tensor in inputs if tensor in side.first):
            if operand not in found and operand not in stops:
                found.add(operand)
                pending.append(operand)
    return found


def match_export(ours: FusedGraph, theirs: FusedGraph, suggested: Matches) -> Matches:
    """The matches that the values bear out, and the suggested ones that they do not refute."""
    lossy = _is_lossy(ours, theirs)
    matcher = _ValueMatcher(ours, theirs, _NEAR if lossy else EQUAL)
    inputs = {t: suggested[t] for t in theirs.plan.graph.inputs if t in suggested}
    equal = matcher.sweep({}).equal
    settled = {*equal, *inputs, *upstream(theirs, equal)}
    guesses = {
        t: match for t, match in suggested.items() if t not in settled and theirs.first.get(t) is t
    }
    guesses |= matcher.nearest(settled, equal, _NEAR if lossy else _ALIKE)
    # Of two guesses for one tensor, the later is the one by value.
    guesses = dict({ours.first.get(m.reference): (t, m) for t, m in guesses.items()}.values())
    if lossy:
        # Rounding would hide that a sum before its bias is not the result before the batch norm.
        stages = (stage for layer in theirs.all for stage in layer.stages)
        halfway = {tensor for stage in stages for _, tensor in stage.steps[:-1]}
        guesses = {t: match for t, match in guesses.items() if t not in halfway}
    if guesses:
        # A wrong guess spoils the layer after it, which agrees once the guess is taken back.
        failing = (first := matcher.sweep(guesses)).failing
        second = matcher.sweep(guesses | first.matches(), failing)
        mended = (failing - second.failing) | (second.equal.keys() - first.equal.keys())
        stops = {*guesses, *first.equal} - failing
        refuted = upstream(theirs, mended, stops) & second.failing
        guesses = {t: match for t, match in guesses.items() if t not in refuted}
        equal = matcher.sweep(guesses).equal if refuted else first.equal
    matches = inputs | _one_to_one(equal, suggested)
    taken = {ours.first[match.reference] for match in matches.values()}
    for tensor, match in guesses.items():
        if tensor not in equal and match.reference not in taken:
            matches[tensor] = match
    if not lossy:
        matches |= _hidden_differences(ours, theirs, equal)
    return with_copies(ours, theirs, matches)


def with_hidden_differences(ours: FusedGraph, theirs: FusedGraph, matches: Matches) -> Matches:
    """For models that are matched by structure, where one may have a layer that the other lacks."""
    if _is_lossy(ours, theirs):
        return matches
    options = {
        tensor: [match]
        for tensor, match in matches.items()
        if theirs.first.get(tensor) is tensor and match.reference in ours.first
    }
    hidden = _hidden_differences(ours, theirs, options)
    return with_copies(ours, theirs, matches | hidden) if hidden else matches


def _is_lossy(*sides: FusedGraph) -> bool:
    tensors = (tensor for side in sides for tensor in side.plan.graph.tensors)
    return any(tensor.bits < 32 and tensor.type_name != "bool" for tensor in tensors)


def _hidden_differences(
    ours: FusedGraph, theirs: FusedGraph, equal: dict[Tensor, list[TensorMatch]]
) -> Matches:
    """A maximum or a slice may agree though what it reads does not, so that is matched too.

    Where one side lacks a layer, this takes the place of the match with the layer before.
    """
    found: Matches = {}
    for result, match in ((t, match) for t, options in equal.items() for match in options):
        source, target = _downsampled_from(ours, match.reference), _downsampled_from(theirs, result)
        if source is None or target is None:
            continue
        is_matched = any(ours.first[each.reference] is source for each in equal.get(target, ()))
        # A converter may move a clamp across a pool.
        clamps = ours.owner[ours.first[match.reference]].clamps, theirs.owner[result].clamps
        if is_matched or clamps[0] != clamps[1]:
            continue
        expected, values = unmasked(ours.trace.real(source)), unmasked(theirs.trace.real(target))
        if expected.size != values.size:
            continue
        if distance(np.sort(expected, axis=None), np.sort(values, axis=None)) > EQUAL:
            ways = all_arrangements(source, expected.shape, target, values.shape)
            apart = [distance(way.apply(expected, values.shape), values) for way in ways]
            found[target] = TensorMatch(source, ways[int(np.argmin(apart))])
    return found


def _downsampled_from(side: FusedGraph, result: Tensor) -> Tensor | None:
    """The value of which `result` only keeps a part, as a pool or a slice does."""
    layer = side.owner[result := side.first[result]]
    if layer.step is None or result not in layer.step.node.outputs:
        return None
    # Not any reduction: an export's variance ends in a mean of other values.
    if not (has_trait(layer.step, Trait.KEEPS_RANGE) or layer.kind in _EXTREMES):
        return None
    source = next(iter(layer.operands), None)
    if source is None or not (source in side.trace and result in side.trace) or not is_real(source):
        return None
    return source if side.trace[source].size > side.trace[result].size else None


class _Sweep(NamedTuple):
    equal: dict[Tensor, list[TensorMatch]]
    """For a tensor of the candidate, the reference's that are closest, in the order of the run."""
    failing: set[Tensor]
    """The guesses that do not agree."""

    def matches(self) -> Matches:
        return {tensor: options[-1] for tensor, options in self.equal.items()}


class _ValueMatcher:
    def __init__(self, ours: FusedGraph, theirs: FusedGraph, agreement: float) -> None:
        self._ours, self._theirs, self._agreement = ours, theirs, agreement
        self._runner = BatchRunner(theirs.trace)
        self._copies: dict[Tensor, list[Tensor]] = {}
        for tensor, first in ours.first.items():
            if tensor in ours.trace:
                self._copies.setdefault(first, []).append(tensor)
        self._by_size: dict[int, list[tuple[Tensor, float]]] = {}
        for tensor in self._copies:
            if is_distinctive(ours, tensor):
                values = self._expected(tensor)
                self._by_size.setdefault(values.size, []).append((tensor, _norm(values)))
        made = (t for t, first in theirs.first.items() if t is first and theirs.owner[t].step)
        self._searched = {tensor for tensor in made if is_distinctive(theirs, tensor)}

    def sweep(self, guesses: Matches, only_checked: Container[Tensor] = ()) -> _Sweep:
        """One run of the candidate. A guess is put in place unless it is `only_checked`."""
        found = _Sweep({}, set())

        def visit(tensor: Tensor, stored: Array) -> Array:
            values = unmasked(tensor.real(stored[0]))
            if options := self._equal_to(tensor, values):
                found.equal[tensor] = options
            if not (match := options[-1] if options else guesses.get(tensor)):
                return stored
            expected = self._ours.trace.real(match.reference)
            if expected.size != values.size:
                return stored
            expected = match.arrangement.apply(expected, values.shape)
            if not options and distance(unmasked(expected), values) > self._agreement:
                found.failing.add(tensor)
                if tensor in only_checked:
                    return stored
            return encode(tensor, expected[None])

        visited = self._searched | set(filter(is_real, guesses))
        inputs = [self._theirs.trace[tensor][None] for tensor in self._theirs.plan.graph.inputs]
        # A wrong guess may lead to indices that a node refuses.
        with suppress(InspectorError):
            self._runner.run(inputs, {tensor: partial(visit, tensor) for tensor in visited})
        return found

    def nearest(
        self, settled: set[Tensor], equal: dict[Tensor, list[TensorMatch]], most: float
    ) -> Matches:
        """Among the tensors that are left, the pairs that are each other's nearest."""
        ours, theirs = self._ours, self._theirs
        taken = {ours.first[match.reference] for options in equal.values() for match in options}
        taken |= upstream(ours, taken)
        subsamples: dict[tuple[TensorMatch, Shape], Array] = {}
        pairs: list[tuple[float, Tensor, TensorMatch]] = []
        for tensor in (t for t in theirs.first if t in self._searched and t not in settled):
            values = theirs.trace.real(tensor)
            found = _subsampled(values)
            rivals = (t for t, _ in self._by_size.get(values.size, ()) if t not in taken)
            for copy in (each for rival in rivals for each in self._copies[rival]):
                for way in arrangements(copy, ours.trace[copy].shape, tensor, values.shape)[:3]:
                    if (key := (TensorMatch(copy, way), values.shape)) not in subsamples:
                        arranged = way.apply(ours.trace.real(copy), values.shape)
                        subsamples[key] = _subsampled(arranged)
                    if (apart := distance(subsamples[key], found)) < most:
                        pairs.append((apart, tensor, key[0]))
        matches: Matches = {}
        seen: set[Tensor] = set()
        for _, tensor, match in sorted(pairs, key=lambda pair: pair[0]):
            if seen.isdisjoint(both := (tensor, ours.first[match.reference])):
                matches[tensor] = match
            seen.update(both)
        return matches

    def _expected(self, tensor: Tensor) -> Array:
        return unmasked(self._ours.trace.real(tensor))

    def _equal_to(self, tensor: Tensor, values: Array) -> list[TensorMatch]:
        norm = _norm(values)
        alike = (
            each
            for each, own in self._by_size.get(values.size, ())
            if abs(own - norm) <= EQUAL * own
        )
        found = [hit for each in alike if (hit := next(self._fits(each, tensor, values), None))]
        least = min((apart for apart, _ in found), default=0)
        return [match for apart, match in found if apart <= least + _TIED]

    def _fits(
        self, first: Tensor, tensor: Tensor, values: Array
    ) -> Iterator[tuple[float, TensorMatch]]:
        for copy in self._copies[first]:
            expected = self._expected(copy)
            for way in all_arrangements(copy, expected.shape, tensor, values.shape):
                if (apart := distance(way.apply(expected, values.shape), values)) <= EQUAL:
                    yield apart, TensorMatch(copy, way)


def _subsampled(values: Array) -> Array:
    """Evenly spread, but with no fixed step, which might keep to one channel."""
    return unmasked(
        values.flat[np.linspace(0, values.size - 1, min(values.size, _SUBSAMPLE_SIZE), dtype=int)]
    )


def _norm(values: Array) -> float:
    return float(np.sqrt(np.square(values).sum(dtype=np.float64)))


def _one_to_one(equal: dict[Tensor, list[TensorMatch]], suggested: Matches) -> Matches:
    """Several tensors are equal where a clamp or a mask happens to do nothing to this sample.

    On other samples they part, and it is the last of them that both sides go on with.
    """
    rivals: dict[Tensor, list[Tensor]] = {}
    for tensor, options in equal.items():
        rivals.setdefault(options[-1].reference, []).append(tensor)
    matches: Matches = {}
    for tensors in rivals.values():
        for tensor in reversed(tensors):
            taken = {matches[each].reference for each in tensors if each in matches}
            free = [match for match in equal[tensor] if match.reference not in taken]
            hint = suggested[tensor].reference if tensor in suggested else None
            hinted = [match for match in free if match.reference is hint]
            if hinted or tensor is tensors[-1]:
                matches[tensor] = (hinted or free)[-1]
    return matches
