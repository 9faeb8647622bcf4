"""Layers whose own error is far more than their types call for, and why.

A symptom is not yet a fault: `ranking` finds out what it costs the outputs.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from inspector.analysis.comparing.encoding import (
    FLOAT16_MAX,
    representable_range,
    step_of,
    stored_alike,
)
from inspector.analysis.comparing.matched_layers import MatchedLayer
from inspector.analysis.comparing.matched_models import MatchedModels
from inspector.analysis.comparing.measures import RangeUse, ratio_db
from inspector.analysis.comparing.own_error import OwnError
from inspector.analysis.comparing.parameters import (
    LayerWeights,
    layer_weights,
    overflowed_biases,
    relative_rounding,
    usual_weight_bits,
)
from inspector.analysis.comparing.rows import Cause
from inspector.display.text import counted
from inspector.ir import Array
from inspector.ops.base.kinds import Kind

SMALL = 1 / 24
"""Beside the largest values, int8 leaves those of this size about 15 dB."""

_SMALLER = 1 / 6
"""Where most of a tensor's values are this much smaller than the rest, they may matter too."""
_TOO_NARROW = 2.0
"""How many times the range the values need. Calibration on other samples misses by less."""
_OFTEN_CLIPPED = 0.25
_TOO_WIDE = 3.0
_UNSEEN = 2.0
"""One sample may leave out this many times its own span. More samples leave out less."""
_COARSE = 6.0
"""How many times finer a channel's own scale would be."""
_VANISHING = 4.0
"""With fewer steps up to a channel's peak, most of its weights round to zero."""
_CANCELLED = 0.03
"""Of the signal. Int8 weights mostly add about the square of this."""
_UNEXPLAINED = 8.0
"""How many times the noise that rounding is expected to add."""
_FIXED_SPANS = {Kind.SOFTMAX: 1.0, Kind.SIGMOID: 1.0, Kind.TANH: 2.0, Kind.LOG_SOFTMAX: 16.0}
_OF_UNEVEN_CHANNELS = Cause.MIXED_MAGNITUDES, Cause.COARSE_WEIGHTS
_MOST_LISTED = 8
ErrorFactors = dict[MatchedLayer, Array | float]
"""A factor for each layer's own error: one for all its channels, or one for each."""


@dataclass(eq=False)
class Symptom:
    layer: MatchedLayer
    cause: Cause
    explanation: str
    remaining: ErrorFactors = field(default_factory=dict)
    """For each layer that it harms, the factor by which a cure would shrink the own error."""
    channels: tuple[int, ...] = ()
    mild: bool = False
    """Whether it is what calibration on other samples often leaves."""
    common: bool = False
    """Whether sound models often have it, so that it has to cost more to be a fault."""


def has_fixed_range(layer: MatchedLayer) -> bool:
    """Whether the range is that of the function, so that no better one was to be had."""
    low, high = representable_range(layer.tensor) or (0, math.inf)
    # A symmetric type spends half of its range on numbers that cannot occur.
    span = high - low if layer.kind == Kind.TANH or high < -low / 2 else high
    return span <= 1.02 * _FIXED_SPANS.get(layer.kind, 0)  # type: ignore[call-overload]


def range_groups(layers: Sequence[MatchedLayer]) -> dict[MatchedLayer, list[MatchedLayer]]:
    """The layers that share each scale, by the one where it is set."""
    groups: dict[MatchedLayer, list[MatchedLayer]] = {}
    for layer in layers:
        tied = [groups[operand] for operand in layer.tied_operands if operand in groups]
        group = groups[layer] = tied[0] if tied else []
        for other in tied[1:]:
            if other is not group and other:
                group += other
                groups.update(dict.fromkeys(other, group))
                other.clear()
        group.append(layer)
    distinct = {id(group): group for group in groups.values()}.values()
    # A concatenation makes its inputs take one scale that fits them all.
    return {next((x for x in g if x.kind == Kind.CONCATENATE), g[0]): g for g in distinct}


class Diagnosis:
    def __init__(
        self,
        models: MatchedModels,
        own: dict[MatchedLayer, OwnError],
        ranges: dict[MatchedLayer, RangeUse],
        tolerance: float,
        degraded: bool,
        samples: int,
    ) -> None:
        """Four-bit weights throughout, or a clipped peak, count only if `degraded`."""
        self._models, self._own, self._ranges = models, own, ranges
        self._tolerance, self._degraded, self._samples = tolerance, degraded, samples
        self._weight_levels = 2 ** (7 if degraded else usual_weight_bits(models.candidate) - 1) - 1

    def symptoms(self) -> list[Symptom]:
        of_range: dict[MatchedLayer, Symptom] = {}
        for setter, group in range_groups(self._models.layers).items():
            members = [layer for layer in group if layer in self._own]
            if setter in self._own and (symptom := self._of_range(setter, members)):
                of_range.update(dict.fromkeys(members, symptom))
        found = list(dict.fromkeys(of_range.values()))
        of_scale = {x: s for x, s in of_range.items() if s.cause is not Cause.MIXED_MAGNITUDES}
        rescaled = {
            operand
            for reader in self._own
            if reader.keeps_range
            for operand in reader.operands
            if not stored_alike(reader.tensor, operand.tensor)
        }
        for layer, own in self._own.items():
            if layer.step is None or not (examined := self._of_layer(layer, own)):
                continue
            (symptom, inherited), shared = examined, of_range.get(layer)
            before = next((of_scale[x] for x in layer.operands if x in of_scale), None)
            if shared and shared.cause is Cause.RANGE_TOO_WIDE and self._lacks_clamp(layer):
                shared.remaining[layer] = 0.0
                continue
            if shared and (shared.cause, symptom.cause) == _OF_UNEVEN_CHANNELS:
                symptom.remaining[layer] = shared.remaining[layer]
            follows_from_input = inherited and before is not None
            from_range = own.clipping + own.rounding.sum()
            if shared and not follows_from_input and from_range > own.in_range.sum() / 2:
                continue
            if shared:
                shared.remaining.pop(layer, None)
            if before and follows_from_input:
                # A pool, or a bias, was left with the scale that its input had before.
                before.remaining[layer] = symptom.remaining[layer]
                continue
            found.append(symptom)
            if layer in rescaled:
                of_scale[layer] = symptom
        return [symptom for symptom in found if symptom.remaining]

    def _lacks_clamp(self, layer: MatchedLayer) -> bool:
        """Whether the range has to do the work of a clamp, such as ReLU6, that was dropped."""
        ours, theirs = self._models.reference, self._models.candidate
        reference = ours.owner[ours.first[self._models.origin(layer.tensor)]]
        return len(theirs.owner[theirs.first[layer.tensor]].stages) < len(reference.stages)

    def _of_range(self, setter: MatchedLayer, members: list[MatchedLayer]) -> Symptom | None:
        tensor, ends = setter.tensor, representable_range(setter.tensor)
        if ends is None or stored_alike(self._models.matches[tensor].reference, tensor):
            return None
        low = min(0, *(self._ranges[layer].low for layer in members))
        high = max(0, *(self._ranges[layer].high for layer in members))
        if not (high > low and ends[1] > ends[0]):
            return None
        needed = (high - low) / (ends[1] - ends[0])
        if abs(ends[0] + ends[1]) <= 2 * step_of(tensor):
            needed = max(high, -low) / ends[1]
        figures = (
            f"The range is {ends[0]:.3g} to {ends[1]:.3g}, "
            f"and the values run from {low:.3g} to {high:.3g}"
        )
        clipped = max(self._ranges[layer].clipped or 0 for layer in members)
        sums = [self._own[layer] for layer in members]
        clipping = sum(own.clipping for own in sums)
        cured = sum(own.nonzero.sum() for own in sums) * (needed * step_of(tensor)) ** 2 / 12
        covered = (min(high, ends[1]) - max(low, ends[0])) / (high - low)
        if clipping > 2 * cured:
            uneven = self._of_magnitudes(setter, members) if covered > 1 / _TOO_NARROW else None
            if uneven and not uneven.common and _suffer_most(uneven.channels, self._own[setter]):
                # A wider range would spare a few peaks, and lose the small values altogether.
                return uneven
            share = f"{clipped:.1%}" if clipped >= 0.001 else "a few"
            factor = math.sqrt(cured / (clipping + cured))
            text = f"{figures}, so it clips {share} of them."
            # Among few values, such as one sample's logits, a large share may be chance.
            often = _OFTEN_CLIPPED + 1 / math.sqrt(max(self._own[setter].total.count, 1))
            mild = covered > 1 / _TOO_NARROW and clipped < often and not self._degraded
            remaining: ErrorFactors = dict.fromkeys(members, factor)
            return Symptom(setter, Cause.RANGE_TOO_NARROW, text, remaining, mild=mild)
        if has_fixed_range(setter):
            return None
        if needed < 1 / _TOO_WIDE:
            use = self._ranges[setter]
            used = f", so they use {use.levels_used:,} of its {use.levels:,} levels"
            text = f"{figures}{used if use.levels_used else ''}."
            remaining = {x: self._without_rounding(x, needed) for x in members}
            mild = needed * (1 + _UNSEEN / self._samples) > 1 / _TOO_WIDE and not self._degraded
            return Symptom(setter, Cause.RANGE_TOO_WIDE, text, remaining, mild=mild)
        return self._of_magnitudes(setter, members)

    def _without_rounding(self, layer: MatchedLayer, finer: Array | float) -> Array:
        """What is left of each channel's error when its steps are `finer` times as large."""
        own = self._own[layer]
        removed = np.minimum(own.rounding, own.noise) * (1 - finer**2)
        return np.sqrt(np.nan_to_num(1 - removed / own.noise, nan=1))

    def _of_magnitudes(self, setter: MatchedLayer, members: list[MatchedLayer]) -> Symptom | None:
        def sizes(own: OwnError) -> Array:
            """Of each channel's values, leaving out its zeros."""
            return np.sqrt(own.signal / own.nonzero.clip(min=1))

        own = self._own[setter]
        size, step = sizes(own), step_of(setter.tensor)
        largest = float(size.max(initial=0))
        tiny = (size > 0) & (size < min(SMALL * largest, 4 * step))
        small = (size > 0) & (size < min(_SMALLER * largest, 8 * step))
        if not small.any():
            return None
        half = own.nonzero.sum() / 2
        # Any hidden layer has a few faint channels.
        graph = self._models.candidate.plan.graph
        ends = {self._models.candidate.first.get(tensor) for tensor in graph.outputs}
        is_end = any(self._models.candidate.first[x.tensor] in ends for x in members)
        is_clear = own.nonzero[tiny].sum() >= half or (
            tiny.any() and (setter.kind == Kind.CONCATENATE or is_end)
        )
        limit = _SMALLER
        if own.nonzero[small].sum() < half:
            if not is_clear:
                return None
            small, limit = tiny, SMALL
        remaining: ErrorFactors = {}
        for layer in members:
            ratio = sizes(self._own[layer]) / largest
            remaining[layer] = self._without_rounding(layer, np.where(ratio < limit, ratio, 1))
        # Weights with one scale are coarse for those channels too, and one cure serves both.
        weights = layer_weights(self._models, setter) if setter.step else None
        if weights and weights.faithful and (coarse := self._coarse(setter, own, weights)):
            left = remaining[setter] ** 2 + coarse.remaining[setter] ** 2 - 1
            remaining[setter] = np.sqrt(np.maximum(left, 0))
        channels = tuple(np.flatnonzero(small).tolist())
        text = (
            f"Values of about {np.median(size[small]):.3g}, in {_listed(channels)}, are stored in "
            f"steps of {step:.3g}, which suit others of about {largest:.3g}."
        )
        return Symptom(
            setter, Cause.MIXED_MAGNITUDES, text, remaining, channels, common=not is_clear
        )

    def _of_layer(self, layer: MatchedLayer, own: OwnError) -> tuple[Symptom, bool] | None:
        """The symptom, and whether a wrong scale of the layer's input would explain it."""
        tensor, signal, noise = layer.tensor, own.signal.sum(), own.in_range.sum()
        use = self._ranges[layer]
        if tensor.dtype == np.float16 and max(use.high, -use.low) > FLOAT16_MAX:
            text = f"Its values reach {max(use.high, -use.low):.3g}, and float16 ends at 65,504."
            return Symptom(layer, Cause.FLOAT16_OVERFLOW, text, {layer: 0.0}), False
        rounding = np.maximum(own.rounding, own.nonzero * step_of(tensor) ** 2 / 12)
        floor = self._arithmetic_noise(layer) * signal
        if noise <= floor or (own.in_range <= 2 * rounding + floor / rounding.size).all():
            return None
        weights = layer_weights(self._models, layer)
        from_weights, from_input = self._expected_noise(layer, own, weights)
        explained = rounding.sum() + from_weights + from_input + floor
        found = None
        if noise > _UNEXPLAINED * explained - 4 * rounding.sum():
            factor = math.sqrt(explained / noise)
            found = self._unexplained(layer, own, weights, factor)
        elif weights and from_input > max(from_weights, signal * SMALL**2):
            text = "Its input is quantized on the fly, and its largest values set the scale."
            factor = math.sqrt(1 - from_input / explained)
            found = Symptom(layer, Cause.MIXED_MAGNITUDES, text, {layer: factor})
        elif weights:
            found = self._coarse(layer, own, weights) or self._cancelling(layer, own, weights)
        inherited = weights.faithful if weights else layer.keeps_range
        if found is None:
            return None
        return found, inherited and found.cause is Cause.DIFFERENT_WEIGHTS_OR_OP

    def _arithmetic_noise(self, layer: MatchedLayer) -> float:
        """What steps inside the layer may add, as a share of the signal."""
        node, reference = layer.node, self._models.matches[layer.tensor].reference
        assert node is not None
        if self._models.expects_equality:
            return self._tolerance**2
        results = [tensor for each in layer.includes for tensor in each.outputs]
        has_state = any(tensor and tensor.is_variable for tensor in node.inputs)
        if has_state or node.subgraphs or any(tensor.quantization for tensor in results):
            return 10**-2.5
        rounds = any(t and t.bits < 32 for t in (*node.inputs, layer.tensor, reference))
        return 1e-5 if rounds else 1e-6

    def _expected_noise(
        self, layer: MatchedLayer, own: OwnError, weights: LayerWeights | None
    ) -> tuple[float, float]:
        """From rounding the layer's constants, and from rounding its input on the fly."""
        side = self._models.candidate
        nodes = [node for node in (layer.node, *layer.includes) if node]
        if weights is None or not layer.operands or layer.operands[0] not in self._own:
            constants = {t for node in nodes for t in node.inputs if t and t not in side.first}
            shares = [relative_rounding(side, t) for t in constants if t in side.trace]
            has_bytes = any(t.bits <= 8 and t.dtype.kind in "iu" and t.size != 1 for t in constants)
            return (sum(shares) + has_bytes * 1e-4) * float(own.signal.sum()), 0.0
        source, use = self._own[layer.operands[0]].total, self._ranges[layer.operands[0]]
        outputs = own.total.count
        power = source.signal / max(source.count, 1)
        from_weights = outputs * weights.terms * power * float(np.mean(weights.steps**2)) / 12
        operand = layer.operands[0].tensor
        reads_integers = weights.stored in nodes[0].inputs and weights.stored.bits <= 8
        if operand.quantization is not None or not reads_integers:
            return from_weights, 0.0
        step = (max(use.high, 0) - min(use.low, 0)) / 255
        return from_weights, outputs * float(weights.energies.mean()) * step**2 / 12

    def _unexplained(
        self, layer: MatchedLayer, own: OwnError, weights: LayerWeights | None, factor: float
    ) -> Symptom:
        remaining: ErrorFactors = {layer: factor}
        channels = overflowed_biases(self._models.candidate, layer)
        if _hold_most_noise(channels, own):
            text = f"The bias of {_listed(channels)} is too large for its integers at its scale."
            return Symptom(layer, Cause.BIAS_OVERFLOW, text, remaining, channels)
        if (weights and weights.overflows) or (
            layer.tensor.dtype == np.float16 and not math.isfinite(own.total.noise)
        ):
            text = "Its weights, or numbers on the way to its result, are too large for float16."
            return Symptom(layer, Cause.FLOAT16_OVERFLOW, text, remaining)
        # Weights that all round to zero are not noise, but they are coarse.
        coarse = self._coarse(layer, own, weights) if weights and weights.faithful else None
        if weights and coarse and _hold_most_noise(coarse.channels, own):
            levels = (weights.peaks / weights.steps)[list(coarse.channels)]
            if np.median(levels) < _VANISHING:
                return coarse
        agreement = ratio_db(own.signal.sum(), own.in_range.sum())
        text = (
            f"On the same input it agrees with the reference to only {agreement:.0f} dB, "
            "which rounding does not explain."
        )
        if weights and weights.faithful:
            text += " Its weights are the reference's, so check its bias and its options."
        return Symptom(layer, Cause.DIFFERENT_WEIGHTS_OR_OP, text, remaining)

    def _coarse(self, layer: MatchedLayer, own: OwnError, weights: LayerWeights) -> Symptom | None:
        if weights.stored.dtype.kind == "f" or weights.steps.shape != own.in_range.shape:
            return None
        finer = np.nan_to_num(weights.peaks / self._weight_levels / weights.steps, nan=1)
        coarse = (weights.peaks > 0) & (finer < 1 / _COARSE)
        if not coarse.any():
            return None
        removed = (own.in_range - own.rounding).clip(0, own.noise) * coarse * (1 - finer**2)
        remaining = np.sqrt(np.nan_to_num(1 - removed / own.noise, nan=1))
        channels = tuple(np.flatnonzero(coarse).tolist())
        levels = 1 + 2 * round(float(np.median((weights.peaks / weights.steps)[coarse])))
        text = f"The weights of {_listed(channels)} have only about {counted(levels, 'level')}"
        quantization = weights.stored.quantization
        if weights.stored.bits < 8:
            text += f", as they are {weights.stored.type_name}"
        elif quantization and quantization.per_tensor and not coarse.all():
            text += ", as one scale serves all channels"
        return Symptom(layer, Cause.COARSE_WEIGHTS, f"{text}.", {layer: remaining}, channels)

    def _cancelling(
        self, layer: MatchedLayer, own: OwnError, weights: LayerWeights
    ) -> Symptom | None:
        """Sums that are far smaller than their terms need finer weights than usual."""
        signal, noise = own.signal.sum(), own.in_range.sum() - own.rounding.sum()
        if not (self._degraded and weights.stored.bits == 8 and noise > _CANCELLED * signal):
            return None
        text = (
            "The terms of its sums nearly cancel, so rounding its weights to "
            f"{weights.stored.type_name} leaves only {ratio_db(signal, noise):.0f} dB."
        )
        factor = math.sqrt(_CANCELLED**2 * signal / noise)
        return Symptom(layer, Cause.COARSE_WEIGHTS, text, {layer: factor})


def _hold_most_noise(channels: Sequence[int], own: OwnError) -> bool:
    known = [channel for channel in channels if channel < own.in_range.size]
    return bool(own.in_range[known].sum() > own.in_range.sum() / 2)


def _suffer_most(channels: Sequence[int], own: OwnError) -> bool:
    """Whether they are most channels, and have far more error for their size than the others."""
    chosen = np.isin(np.arange(own.noise.size), channels)
    ours, others = (own.noise[part].sum() / own.signal[part].sum() for part in (chosen, ~chosen))
    return bool(chosen.mean() >= 0.5 and ours > _UNEXPLAINED * others)


def _listed(channels: Sequence[int]) -> str:
    shown = ", ".join(map(str, channels[:_MOST_LISTED]))
    rest = f" and {len(channels) - _MOST_LISTED:,} more" if len(channels) > _MOST_LISTED else ""
    return f"channel{'s' * (len(channels) > 1)} {shown}{rest}"
