"""The changes worth trying: ranges that do not suit the samples, and constants that are off."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto

import numpy as np

from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.originals import clamp_of
from inspector.analysis.repairing.requantizing import Original, stored_weights
from inspector.analysis.repairing.ties import Interval, Tie, range_of
from inspector.binding import dialect_of
from inspector.ir import Array, Quantization
from inspector.ir.quantization import integer_range
from inspector.targets.quantizers.layers import QuantizedLayer

# How many times too narrow or too wide a range is, for a change to be worth a try, or clearly due.
_NARROW, _CLEARLY_NARROW = 1.03, 1.6
_WIDE, _CLEARLY_WIDE = 1.5, 3.0
_MOST_HEADROOM = 0.25
_STRETCHES = (0.94, 0.97, 1.03, 1.07, 1.12)
_CLEARLY_FINER_DB = 4.0
_RELATED_DB = 10.0
_BIAS_TOLERANCE = 0.02
_PROBABILITIES = 0.0, 255 / 256
"""It makes the scale a power of two, which integer softmax kernels count on."""


class Need(Enum):
    CLEAR = auto()
    """The change is made unless it harms."""
    SLIGHT = auto()
    """Calibration on other samples could explain it, so it has to help."""
    UPGRADE = auto()
    """The quantizer was asked for one scale, so a scale for each channel has to help."""


@dataclass(frozen=True, eq=False)
class Proposal:
    target: Tie | QuantizedLayer
    quantization: Quantization
    need: Need
    severity_db: float
    """Roughly how much of the target's own error it removes."""
    reason: str


def is_calibration_set(harness: RepairHarness, ties: list[Tie]) -> bool:
    """Whether most of the model's ranges are exactly those of the samples."""
    fits = []
    for tie in ties:
        extremes, own = harness.extremes(tie.tensors), tie.tensors[0].quantization
        if extremes is None or own is None:
            continue
        lows, highs = extremes
        # Any samples give the same range where a clamp, such as ReLU6, sets it.
        if np.count_nonzero(highs == highs.max()) < len(highs) / 2 and highs.max() % 1:
            exact = tie.quantization_for(float(lows.min()), float(highs.max()))
            fits.append(math.isclose(own.scale, exact.scale, rel_tol=1e-4))
    return sum(fits) >= max(len(fits) / 2, 2)


def range_proposal(harness: RepairHarness, tie: Tie, exact: bool) -> Proposal | None:
    """An `exact` range leaves no room for other samples, as the quantizer's own would not."""
    if (extremes := harness.extremes(tie.tensors)) is None:
        return None
    lows, highs = extremes
    low, high = float(lows.min()), float(highs.max())
    if high - low < np.finfo(np.float32).tiny * 2**16:
        return None  # Samples that leave a tensor at zero say nothing about its range.
    wanted = tie.quantization_for(*_with_headroom(harness, tie, lows, highs, 0 if exact else 1))
    covered, widths = [], []
    for tensor in tie.tensors:
        assert tensor.quantization is not None
        (least, most), step = range_of(tensor), tensor.quantization.scale
        covered.append(max(min(high, most + step) - max(low, least - step), 0) / (high - low))
        widths.append(step / wanted.scale)
    narrow = 1 / max(min(covered), 1e-6) if np.isfinite(covered).all() else 1e6
    wide = max(widths)
    seen = f"the samples span {low:.3g} to {high:.3g}"
    if wide > max(_WIDE, narrow):
        need = Need.CLEAR if wide > _CLEARLY_WIDE or narrow > _CLEARLY_NARROW else Need.SLIGHT
        return Proposal(tie, wanted, need, 20 * math.log10(wide), f"too wide: {seen}")
    if narrow > _NARROW:
        need = Need.CLEAR if narrow > _CLEARLY_NARROW else Need.SLIGHT
        # Clipping costs far more than rounding does.
        return Proposal(tie, wanted, need, 60 * math.log10(narrow), f"too narrow: {seen}")
    if len({str(tensor.quantization) for tensor in tie.tensors}) > 1:
        return Proposal(tie, wanted, Need.CLEAR, 0.0, "tensors that must share a scale did not")
    return None


def nearby_ranges(harness: RepairHarness, proposal: Proposal) -> list[Proposal]:
    """Others that suit the samples as well.

    A value that is common, such as a background's, rounds the same way in every sample. So two
    ranges a few percent apart can differ by several dB at the outputs.
    """
    tie = proposal.target
    if not isinstance(tie, Tie) or (extremes := harness.extremes(tie.tensors)) is None:
        return []
    ranges = (_with_headroom(harness, tie, *extremes, stretch) for stretch in _STRETCHES)
    distinct = dict.fromkeys(ranges).keys() - {_with_headroom(harness, tie, *extremes)}
    return [replace(proposal, quantization=tie.quantization_for(*r)) for r in sorted(distinct)]


def _with_headroom(
    harness: RepairHarness, tie: Tie, lows: Array, highs: Array, stretch: float = 1.0
) -> Interval:
    """Leaves room for samples yet to come: more if these are few, or their extremes vary."""

    def end(peaks: Array) -> float:
        most = float(peaks.max())
        spread = min(most - float(np.quantile(peaks, 0.9)), _MOST_HEADROOM * most)
        return max(most, stretch * (most + max(spread, most / len(peaks))))

    low, high = -end(-lows), end(highs)
    graph = harness.reference.graphs[harness.reference_graph]
    for match in filter(None, map(harness.logical.match, tie.tensors)):
        node = graph.producer(match.reference)
        if node is None or (op := dialect_of(harness.reference).try_bind(node)) is None:
            continue
        transform = op.probability_transform()
        if transform and transform.axis is not None and lows.min() >= 0 and highs.max() <= 1:
            return _PROBABILITIES
        # A quantizer may have dropped the clamp, and left its work to the ends of the range.
        clamp = (0, 1) if transform else op.fused_clamp() or clamp_of(harness, node)
        if clamp:
            low = max(low, clamp[0]) if lows.min() >= clamp[0] else low
            high = min(high, clamp[1]) if highs.max() <= clamp[1] else high
    return low, high


def is_related(layer: QuantizedLayer, original: Original) -> bool:
    """Whether the weights are a rounding of the reference's, so that its bias suits them."""
    noise = np.square(layer.real_weights - original.weights).sum()
    return bool(noise * 10 ** (_RELATED_DB / 10) <= np.square(original.weights).sum())


def weight_proposals(
    harness: RepairHarness, layer: QuantizedLayer, original: Original, new_input_range: bool
) -> Iterator[Proposal]:
    """A new range for the layer's input brings a new bias with it, so that needs no proposal."""
    own, real = layer.weights.quantization, original.weights
    assert own is not None
    quantizer = harness.quantizer
    most = quantizer.largest_weight(layer)

    def rounded(quantization: Quantization) -> Array:
        return quantization.dequantize(stored_weights(quantization, real, layer.weights))

    fresh = _fitted(layer, real, own.axis, most)
    best = rounded(fresh)
    if (gain := _finer_db(layer, real, layer.real_weights, best)) > _CLEARLY_FINER_DB:
        coarse = (own.scales > 1.5 * fresh.scales).any()
        reason = "too coarse" if coarse else "not those of the reference"
        yield Proposal(layer, fresh, Need.CLEAR, gain, f"the weights were {reason}")
    elif not new_input_range and _bias_is_off(layer, original):
        assert layer.bias is not None
        overflowed = abs(np.asarray(layer.bias.data, np.float64)).max() >= 2**31 - 128
        reason = "overflowed" if overflowed else "was not that of the reference"
        yield Proposal(layer, fresh, Need.CLEAR, 20.0, f"the bias {reason}")
    splits = own.per_tensor and layer.axis is not None
    if splits and quantizer.allows_channel_scales(layer):
        by_channel = _fitted(layer, real, layer.axis, most)
        if (gain := _finer_db(layer, real, best, rounded(by_channel))) > _CLEARLY_FINER_DB:
            reason = "channels of very different sizes shared one scale"
            yield Proposal(layer, by_channel, Need.UPGRADE, gain, reason)


def _fitted(layer: QuantizedLayer, real: Array, axis: int | None, most: int) -> Quantization:
    own = layer.weights.quantization
    assert own is not None
    others = tuple(at for at in range(real.ndim) if at != axis)
    low, high = np.ravel(real.min(others, initial=0)), np.ravel(real.max(others, initial=0))
    least = integer_range(layer.weights.dtype)[0]
    # Kernels take one zero point for all channels, so such weights keep theirs.
    centred = (own.symmetric and least < 0) or (axis is not None and np.ptp(own.zero_points) == 0)
    if centred:
        point = int(own.zero_points[0])
        scales = np.maximum(-low / max(min(point - least, most), 1), high / max(most - point, 1))
    else:
        scales = (high - low) / (most - least)
    usable = scales >= np.finfo(np.float32).tiny
    scales = np.where(usable, scales, scales.max() if usable.any() else 1).astype(np.float32)
    points = np.full(scales.size, point) if centred else least + np.rint(-low / scales)
    return Quantization.of(scales, points.astype(np.int64), axis)


def _finer_db(layer: QuantizedLayer, real: Array, before: Array, after: Array) -> float:
    """The larger of the gains over all weights, and with each channel counted by its own size."""
    others = tuple(at for at in range(real.ndim) if at != layer.axis)
    old, new, size = (
        np.square(part, dtype=np.float64).sum(others)
        for part in (before - real, after - real, real)
    )
    # A channel that is next to nothing is dead, and one that rounds exactly has no ratio.
    size = np.maximum(size, 1e-6 * size.max()) + 1e-60
    floor = 1e-7 * size
    ratios = (((old + floor) / by).sum() / ((new + floor) / by).sum() for by in (1, size))
    return 10 * math.log10(max(ratios))


def _bias_is_off(layer: QuantizedLayer, original: Original) -> bool:
    if layer.bias is None or original.bias is None:
        return False
    wanted = original.bias.ravel()
    allowed = np.maximum(2 * layer.bias_step, _BIAS_TOLERANCE * abs(wanted).max())
    return bool((abs(layer.real_bias - wanted) > allowed).any())
