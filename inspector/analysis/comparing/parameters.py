"""What the rounding of a layer's weights and bias can explain."""

from dataclasses import dataclass

import numpy as np

from inspector.analysis.comparing.encoding import FLOAT16_MAX
from inspector.analysis.comparing.layers import FusedGraph, linear_operands
from inspector.analysis.comparing.matched_layers import MatchedLayer
from inspector.analysis.comparing.matched_models import MatchedModels
from inspector.analysis.comparing.measures import finite, in_floats
from inspector.ir import Array, Tensor
from inspector.ir.quantization import integer_range
from inspector.ops.base.kinds import LinearOperands

_CONVERTERS_FLOAT16_LIMIT = 1e4
"""ONNX Runtime's converter clips weights to it."""
_VALUES_FOR_EACH_LEVEL = 8


@dataclass(frozen=True)
class LayerWeights:
    """For each output channel of a convolution or a matrix product, in real numbers."""

    stored: Tensor
    terms: int
    steps: Array
    """The distance between the levels that the weights take."""
    peaks: Array
    """The greatest magnitudes, which are the reference's where the candidate's have vanished."""
    energies: Array
    faithful: bool
    """Whether they are the reference's, but for rounding."""
    overflows: bool
    """Whether float16 could not hold them."""


def stored_constant(side: FusedGraph, tensor: Tensor) -> Tensor:
    """The constant's narrowest form, before any node that decodes it."""
    while tensor.quantization is None and (node := side.plan.graph.producer(tensor)):
        source = node.input(0)
        if source is None or source.size != tensor.size or source not in side.trace:
            break
        tensor = source
    return tensor


def usual_weight_bits(side: FusedGraph) -> int:
    bits = sorted(stored_constant(side, x.weights).bits for x in side.all if x.weights)
    return min(bits[len(bits) // 2], 8) if bits else 8


def relative_rounding(side: FusedGraph, tensor: Tensor) -> float:
    """The noise that storing a constant adds, as a share of its energy."""
    stored = stored_constant(side, tensor)
    if stored.quantization is None or not stored.size or stored.bits > 16:
        return 0.0
    real = side.trace.real(stored)
    noise = float(np.mean(stored.quantization.scales.astype(np.float64) ** 2)) / 12
    return min(noise / max(float(np.mean(real * real)), 1e-30), 1.0)


def layer_weights(models: MatchedModels, layer: MatchedLayer) -> LayerWeights | None:
    ours, theirs = models.reference, models.candidate
    own = theirs.owner.get(theirs.first[layer.tensor])
    operands = linear_operands(layer.step)
    if not (own and own.step is layer.step and operands and own.weights):
        return None
    if own.weights not in theirs.trace or not own.weights.size:
        return None

    stored, raw = stored_constant(theirs, own.weights), theirs.trace.real(own.weights)
    real = _rows(operands, in_floats(raw))
    original = _reference_weights(ours, models.origin(layer.tensor), real.shape)
    if stored.quantization is not None and stored.shape == raw.shape:
        scales = np.broadcast_to(stored.quantization.spread(raw.shape)[0], raw.shape)
        steps = _rows(operands, scales).max(axis=1) * _level_gap(theirs.trace[stored])
    elif raw.dtype.kind in "iu" and original is not None:
        # The scales of a dynamically quantized layer are operands of a later node.
        spread = real.std(axis=1)
        steps = original.std(axis=1) / np.where(spread > 0, spread, np.nan)
        steps = np.where(np.isfinite(steps), steps, finite(steps).max())
        real = (real - real.mean(axis=1, keepdims=True)) * steps[:, None]
        real += original.mean(axis=1, keepdims=True)
    else:
        levels = 2.0 ** -min(stored.bits - 1 if stored.quantization else stored.bits / 2, 24)
        steps = abs(finite(real)).max(axis=1) * levels
    peaks = abs(real).max(axis=1)
    limits = (_CONVERTERS_FLOAT16_LIMIT, FLOAT16_MAX, np.inf)
    overflows = stored.dtype == np.float16 and float(peaks.max()) in limits
    faithful = False
    if original is not None:
        peaks = np.where(peaks > 0, peaks, abs(original).max(axis=1))
        # Formats differ in the order of a sum's terms.
        apart = abs(np.sort(real, axis=1) - np.sort(original, axis=1)).max(axis=1)
        same_order = ours.trace.model.format == theirs.trace.model.format
        apart = abs(real - original).max(axis=1) if same_order else apart
        faithful = bool((apart <= 1.5 * steps + 1e-5 * peaks).all())
    energies = np.vecdot(finite(real), finite(real)).astype(np.float64)
    terms = operands.by_channel(raw).shape[-1]
    return LayerWeights(stored, terms, np.float64(steps), peaks, energies, faithful, overflows)  # type: ignore[arg-type]


def _rows(operands: LinearOperands, weights: Array) -> Array:
    """One for each output channel."""
    arranged = operands.by_channel(weights)
    return np.moveaxis(arranged, -2, 0).reshape(arranged.shape[-2], -1)


def _reference_weights(side: FusedGraph, result: Tensor, shape: tuple[int, ...]) -> Array | None:
    layer = side.owner.get(side.first.get(result, result))
    operands = linear_operands(layer.step) if layer else None
    if not (layer and operands and layer.weights and layer.weights in side.trace):
        return None
    rows = _rows(operands, in_floats(side.trace.real(layer.weights)))
    return rows if rows.shape == shape else None


def _level_gap(stored: Array) -> float:
    """Weights that were rounded to fewer bits than their type has use only every nth integer."""
    if stored.dtype.itemsize > 1:
        return 1.0
    levels = np.unique(stored.flat[:: 1 + stored.size // 4096].astype(np.int16))
    if len(levels) < 3 or stored.size < _VALUES_FOR_EACH_LEVEL * len(levels):
        return 1.0
    return float(np.quantile(np.diff(levels), 0.25, method="lower"))


def overflowed_biases(side: FusedGraph, layer: MatchedLayer) -> tuple[int, ...]:
    """The channels whose integer bias is at an end of its type, or so near that a sum wraps."""
    operands = linear_operands(layer.step)
    bias = layer.node.input(operands.bias) if layer.node and operands and operands.bias else None
    if bias is None or bias not in side.trace:
        return ()
    values = side.trace[stored_constant(side, bias)]
    if values.dtype.kind != "i":
        return ()
    limit = integer_range(values.dtype)[1]
    return tuple(np.flatnonzero(abs(values.astype(np.float64)) >= 0.99 * limit).tolist())
