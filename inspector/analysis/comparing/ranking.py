"""What each layer's own error costs the outputs.

The errors are added to the reference's tensors, and the reference is run from there on. So the
noise that one layer causes at the outputs is measured apart from every other's.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.causes import (
    SMALL,
    ErrorFactors,
    Symptom,
    has_fixed_range,
    range_groups,
)
from inspector.analysis.comparing.encoding import encode
from inspector.analysis.comparing.matched_layers import MatchedLayer
from inspector.analysis.comparing.matched_models import MatchedModels, keeping
from inspector.analysis.comparing.measures import difference, finite, in_floats
from inspector.analysis.comparing.outputs import logits_of
from inspector.analysis.comparing.own_error import OwnError, Probe, by_channel
from inspector.errors import InspectorError
from inspector.ir import Array, Tensor
from inspector.runtime.batches import dequantized, map_in_threads

_FAULT_DB = 3.0
"""A symptom that costs this much is a fault: it makes half of the outputs' noise."""
_MILD_FAULT_DB = 6.0
_MILD_NOISE = 1e-3
"""Of the signal. Mild clipping that leaves 30 dB is no fault, however precise the rest is."""
_CANCELLING, _DOUBT = 10, 3
"""Where errors cancel that many times over, the healthy noise is known only to that factor."""
_NEGLIGIBLE = 0.25
"""Of the noise that a healthy model has."""
_MOST_RUNS = 48
_FIRST_GROUPS = 8
_MOST_HEALTHY_RUNS = 8
_FEWEST_SMALL_VALUES = 8
_LEAST_NOISE = 1e-14
_Group = tuple[list[Symptom], Array]
"""Some symptoms, and the noise that they make together."""


class NoiseTarget(NamedTuple):
    """Where noise is measured: a tensor of the reference, or its small values."""

    tensor: Tensor
    axis: int | None = None
    small: Array | None = None
    logits: int | None = None
    """For probabilities, the target before them. They judge only the layers after that one."""


class Costs(NamedTuple):
    by_layer: dict[MatchedLayer, float]
    faults: list[Symptom]
    """The costliest first."""


class Ranking:
    def __init__(
        self, models: MatchedModels, probes: list[Probe], own: dict[MatchedLayer, OwnError]
    ) -> None:
        self._models, self._probes, self._own = models, probes, own
        self._threads = models.gains_from_threads(probes[0].run.reference.size)
        self._targets = self._find_targets()
        self._runner = keeping(models.runners[0], (target.tensor for target in self._targets))
        self._signal = self._summed(lambda p, t: finite(in_floats(p.run.reference.real(t))))
        self._actual = self._summed(self._actual_error)

    def costs(self, symptoms: list[Symptom]) -> Costs:
        if not self._targets:
            return Costs({}, [])
        remaining = {layer: x for each in symptoms for layer, x in each.remaining.items()}
        healthy = self._noise([dict.fromkeys(self._own, 1.0) | remaining])[0]
        healthy = np.maximum(
            np.minimum(healthy, self._actual), _LEAST_NOISE * self._signal + 1e-300
        )
        measured, unsorted = self._of_symptoms(symptoms, healthy)
        order = sorted(measured, key=lambda symptom: -self._cost(measured[symptom], healthy))
        # Errors may cancel, as where two layers were rescaled against each other, or overlap, as
        # where two clip the same peaks. So neither one nor all can cost more than was lost.
        total = sum(measured.values(), unsorted)
        doubt = np.where(total > _CANCELLING * self._actual, _DOUBT, 1)
        lost = (self._actual - doubt * healthy).clip(min=0)
        noises = {symptom: np.minimum(noise, lost) for symptom, noise in measured.items()}
        share = np.where(np.isfinite(total) & (total > lost), lost / total, 1)
        # Each fault stands out from all that is not one. So faults do not hide each other.
        rest, faults = healthy + unsorted * share, order.copy()
        while weak := [each for each in faults if not self._is_fault(each, noises[each], rest)]:
            faults.remove(weak[-1])
            rest = rest + measured[weak[-1]] * share
        by_layer: dict[MatchedLayer, float] = {}
        for symptom in order:
            others = rest
            if symptom not in faults:
                others = np.maximum(rest - measured[symptom] * share, healthy)
            by_layer.setdefault(symptom.layer, self._cost_of(symptom, noises[symptom], others))
        if not any(fault.layer.node for fault in faults):
            by_layer |= self._of_healthy_layers({*remaining, *by_layer}, rest)
        return Costs(by_layer, sorted(faults, key=lambda fault: -by_layer[fault.layer]))

    def _is_fault(self, symptom: Symptom, noise: Array, rest: Array) -> bool:
        if not symptom.mild:
            return self._cost(noise, rest) >= (_MILD_FAULT_DB if symptom.common else _FAULT_DB)
        noticeable = self._cost(noise, _MILD_NOISE * self._signal) >= _FAULT_DB
        return noticeable and self._cost_of(symptom, noise, rest) >= _MILD_FAULT_DB

    def _cost_of(self, symptom: Symptom, noise: Array, rest: Array) -> float:
        if not symptom.mild:
            return self._cost(noise, rest)
        # Clipping the logits of classes that are out of the question does no harm.
        is_output = np.ones(len(noise), bool)
        is_output[[target.logits for target in self._targets if target.logits is not None]] = False
        at_outputs = 10 * math.log10(1 + (noise / rest)[is_output].max())
        return min(self._cost(noise, rest), at_outputs)

    def _of_symptoms(
        self, symptoms: list[Symptom], healthy: Array
    ) -> tuple[dict[Symptom, Array], Array]:
        """Each one's noise, found by halving the costliest group; and that of the groups left."""
        noises: dict[Symptom, Array] = {}
        groups: list[_Group] = []
        # Too many to measure one by one are split at once, which spares the runs of the halves.
        count = _FIRST_GROUPS if len(symptoms) > _MOST_RUNS else min(len(symptoms), 1)
        pending, runs = _split(symptoms, count), 0
        while pending:
            removed = (
                {x: np.sqrt(1 - left**2) for each in group for x, left in each.remaining.items()}
                for group in pending
            )
            for group, noise in zip(pending, self._noise(removed), strict=True):
                if len(group) == 1:
                    noises[group[0]] = noise
                else:
                    groups.append((group, noise))
            runs += len(pending)
            groups.sort(key=lambda item: self._cost(item[1], healthy))
            pending = []
            if groups and self._may_hold_a_fault(groups, healthy, _MOST_RUNS - runs):
                pending = _split(groups.pop()[0], 2)
        return noises, sum((noise for _, noise in groups), np.zeros_like(healthy))

    def _may_hold_a_fault(self, groups: list[_Group], healthy: Array, runs: int) -> bool:
        """Whether it pays to halve the last and costliest group, with so many runs left."""
        costliest = groups[-1][1]
        if runs <= 0 or self._cost(costliest, healthy) <= 10 * math.log10(1 + _NEGLIGIBLE):
            return False
        # A fault has to stand out from the groups that the runs will not get to the bottom of.
        unreached = np.zeros_like(healthy)
        for group, noise in reversed(groups):
            if runs <= 0:
                unreached = unreached + noise
            runs -= 2 * (len(group).bit_length() - 1)
        return not unreached.any() or self._cost(costliest, unreached) >= _FAULT_DB

    def _of_healthy_layers(
        self, measured: set[MatchedLayer], total: Array
    ) -> dict[MatchedLayer, float]:
        """The cost of the layers with the most own error, and of the last."""
        groups = {
            setter: [layer for layer in group if layer in self._own]
            for setter, group in range_groups(self._models.layers).items()
            if setter in self._own and setter not in measured and not has_fixed_range(setter)
        }

        def share(setter: MatchedLayer) -> float:
            sums = (self._own[layer].total for layer in groups[setter])
            return sum(each.noise / each.signal for each in sums if each.signal)

        noisy = [setter for setter in groups if share(setter)]
        chosen = list(dict.fromkeys([*noisy[-1:], *sorted(noisy, key=share, reverse=True)]))
        chosen = chosen[:_MOST_HEALTHY_RUNS]
        noises = self._noise(dict.fromkeys(groups[setter], 1.0) for setter in chosen)
        others = sum(noises, np.zeros_like(total))
        return {
            setter: self._cost(noise, np.maximum(np.maximum(total, others) - noise, total / 100))
            for setter, noise in zip(chosen, noises, strict=True)
        }

    def _cost(self, noise: Array, rest: Array) -> float:
        """In dB, at the target that suffers most."""
        ratios = [
            np.nan_to_num(noise[at] / rest[at], nan=0, posinf=math.inf)
            for at, target in enumerate(self._targets)
            if target.logits is None or not noise[target.logits]
        ]
        return 10 * math.log10(1 + max(ratios))

    def _noise(self, trials: Iterable[ErrorFactors]) -> list[Array]:
        """For each trial, the noise at each target."""
        jobs = [(factors, probe) for factors in trials for probe in self._probes]
        found = list(map_in_threads(lambda job: self._trial(*job), jobs, self._threads))
        count = len(self._probes)
        return [np.sum(found[at : at + count], axis=0) for at in range(0, len(found), count)]

    def _trial(self, factors: ErrorFactors, probe: Probe) -> Array:
        models, before = self._models, probe.run.reference
        added: dict[Tensor, Array] = {}
        for layer, share in factors.items():
            if layer in probe.errors and layer in probe.pinned and self._own[layer].total.noise:
                error = probe.errors[layer]
                if np.ndim(share) or share != 1:
                    factor = _along(share, self._own[layer].axis, error.ndim).astype(np.float32)
                    error = np.where(factor > 0, error * factor, 0)
                origin = models.origin(layer.tensor)
                error = models.to_reference(layer.tensor, error, probe.run)
                added[origin] = added[origin] + error if origin in added else error
        edits = {tensor: partial(_with_error, tensor, error) for tensor, error in added.items()}
        inputs = [before[tensor] for tensor in self._runner.plan.graph.inputs]
        try:
            after = self._runner.run(inputs, edits, before)
        except InspectorError:
            return np.full(len(self._targets), math.inf)

        def error_at(tensor: Tensor) -> Array:
            if after[tensor].shape != before[tensor].shape:
                return in_floats(before.real(tensor))
            return difference(after.real(tensor), before.real(tensor))

        return np.array([probe.weight * _energy(error_at(t.tensor), t) for t in self._targets])

    def _summed(self, values: Callable[[Probe, Tensor], Array]) -> Array:
        return np.array(
            [
                sum(p.weight * _energy(values(p, target.tensor), target) for p in self._probes)
                for target in self._targets
            ]
        )

    def _actual_error(self, probe: Probe, tensor: Tensor) -> Array:
        """The candidate's accumulated error, arranged as the reference's; infinite if unknown."""
        models, expected = self._models, probe.run.reference.real(tensor)
        same = [layer for layer in probe.errors if models.origin(layer.tensor) is tensor]
        if not same:
            return np.full(expected.shape, math.inf)
        found = probe.run.candidate.real(same[-1].tensor)
        return difference(models.to_reference(same[-1].tensor, found, probe.run), expected)

    def _find_targets(self) -> list[NoiseTarget]:
        models, targets = self._models, list[NoiseTarget]()
        origins = dict.fromkeys(models.origin(layer.tensor) for layer in self._own)
        last_copy = {models.reference.first.get(tensor): tensor for tensor in origins}

        def measured(tensor: Tensor) -> Tensor:
            """The copy of its value that the candidate has too."""
            value = models.reference.first.get(tensor)
            return tensor if tensor in origins or value is None else last_copy.get(value, tensor)

        for pair in models.outputs:
            output = pair.match.reference
            if any(output not in probe.run.reference for probe in self._probes):
                continue
            source, at = logits_of(models.reference, output), len(targets)
            targets.append(NoiseTarget(measured(source)))
            if source is not output:
                targets.append(NoiseTarget(measured(output), logits=at))
            else:
                targets += self._small_values(measured(output))
        return targets

    def _small_values(self, tensor: Tensor) -> list[NoiseTarget]:
        """Such as a detector's scores beside its boxes, whose loss one SQNR would hide."""
        parts = [finite(in_floats(probe.run.reference.real(tensor))) for probe in self._probes]
        if len({part.shape[1:] for part in parts}) > 1 or not parts[0].size:
            return []
        values, found = np.concatenate(parts), []
        for axis in range(1, values.ndim):
            count = values.size // values.shape[axis]
            size = np.sqrt(by_channel(values, values, axis))
            nonzero = (values != 0).astype(np.float32)
            dense = by_channel(nonzero, nonzero, axis) > 0.9 * count
            small = dense & (size < SMALL * size.max())
            if count > 1 and count * small.sum() >= _FEWEST_SMALL_VALUES:
                found.append(NoiseTarget(tensor, axis, small))
        return found


def _split(symptoms: list[Symptom], count: int) -> list[list[Symptom]]:
    size = len(symptoms)
    return [symptoms[at * size // count : (at + 1) * size // count] for at in range(count)]


def _with_error(tensor: Tensor, error: Array, stored: Array) -> Array:
    return encode(tensor, dequantized(tensor, stored) + error)


def _along(factors: Array | float, axis: int | None, rank: int) -> Array:
    return np.reshape(factors, [-1 if at == axis else 1 for at in range(rank)])


def _energy(values: Array, target: NoiseTarget) -> float:
    sums = by_channel(values, values, target.axis)
    return float(sums.sum() if target.small is None else sums[target.small].sum())
