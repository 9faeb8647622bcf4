"""The error that each layer adds when everything before it is right.

The candidate is run with every layer's result replaced by the reference's, which it has to round
and clip. That loss belongs to the layer that made the value, so the reference is run on the same
rounded values, and a layer's own error is the difference between the two results.
"""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from inspector.analysis.comparing.encoding import clamped, encode, stored_alike
from inspector.analysis.comparing.layers import linear_operands
from inspector.analysis.comparing.matched_layers import MatchedLayer
from inspector.analysis.comparing.matched_models import BatchRun, MatchedModels, keeping
from inspector.analysis.comparing.measures import Error, difference, finite, in_floats
from inspector.errors import InspectorError
from inspector.ir import Array, Tensor
from inspector.ops.base.kinds import Kind
from inspector.runtime.batches import Batch, BatchRunner, dequantized


@dataclass
class OwnError:
    """Sums of squares for each channel, over weighted samples."""

    total: Error
    axis: int | None
    """The channels', counted with the axis of samples."""
    count: float
    """Of the values in one channel."""
    signal: Array
    nonzero: Array
    noise: Array
    clipping: float
    """From the reference's values that lie outside the representable range."""
    rounding: Array
    """What rounding alone would add to the reference's result."""
    in_range: Array
    """Without the clipping: the rounding, and what the layer's weights and arithmetic add."""

    def merge(self, other: "OwnError") -> None:
        self.total.merge(other.total)
        if self.signal.shape != other.signal.shape:
            self._join_channels()
            other._join_channels()
        for name in ("count", "clipping", *_BY_CHANNEL):
            setattr(self, name, getattr(self, name) + getattr(other, name))

    def _join_channels(self) -> None:
        """For a tensor whose channels are not the same in every sample."""
        self.axis, self.count = None, self.count * self.signal.size
        for name in _BY_CHANNEL:
            setattr(self, name, getattr(self, name).sum(keepdims=True))


_BY_CHANNEL = ("signal", "nonzero", "noise", "rounding", "in_range")


@dataclass(frozen=True, eq=False)
class Probe:
    """Some samples of the subset, with each layer's own error on them."""

    run: BatchRun
    weight: float
    errors: dict[MatchedLayer, Array]
    sums: dict[MatchedLayer, OwnError]
    pinned: set[MatchedLayer]
    """The layers whose error is not also a part of the next one's."""


def probe(models: MatchedModels, run: BatchRun, weight: float) -> Probe:
    maybe = {layer: models.expected(layer.tensor, run) for layer in models.layers}
    expected = {layer: value for layer, value in maybe.items() if value is not None}
    if models.on_device:
        # The device cannot be given our values, so our nodes are given the device's.
        stored = {layer.tensor: run.candidate[layer.tensor] for layer in expected}
        found = dict(stored)
    else:
        stored = {layer.tensor: encode(layer.tensor, value) for layer, value in expected.items()}
        found = _results_given(models.runners[1], run.candidate, stored)
    rounded = {layer: dequantized(layer.tensor, stored[layer.tensor]) for layer in expected}
    chains = _chains(models, list(expected))
    pins = {
        origin: encode(origin, models.to_reference(chain[-1].tensor, rounded[chain[-1]], run))
        for origin, chain in chains.items()
    }
    if all(rounded[layer] is value for layer, value in expected.items()):
        results = {origin: run.reference[origin] for origin in pins}  # Nothing was rounded.
    else:
        results = _results_given(models.runners[0], run.reference, pins)
    errors, sums = {}, {}
    for layer, value in expected.items():
        tensor, origin = layer.tensor, models.origin(layer.tensor)
        if layer.step is None:
            ideal, actual = value, rounded[layer]
            if models.on_device:
                actual = run.candidate.real(tensor)
        elif tensor not in found or origin not in results:
            continue
        else:
            result = dequantized(origin, results[origin])
            if layer is not chains[origin][0] and (source := layer.operands[0]) in rounded:
                result = models.to_reference(source.tensor, rounded[source], run)
            moved = models.to_candidate(tensor, result, run)
            if moved is None:
                continue
            ideal, actual = moved, dequantized(tensor, found.pop(tensor))
        if actual.shape == value.shape:
            axis = _channel_axis(layer, run.candidate)
            errors[layer], sums[layer] = _measured(layer, value, ideal, actual, axis, weight)
    return Probe(run, weight, errors, sums, {x for chain in chains.values() for x in chain})


def _chains(models: MatchedModels, layers: list[MatchedLayer]) -> dict[Tensor, list[MatchedLayer]]:
    """For each tensor of the reference: its layer, and the copies that all its readers get."""
    readers = dict.fromkeys(models.layers, 0)
    for layer in models.layers:
        for operand in layer.operands:
            readers[operand] = readers.get(operand, 0) + 1
    chains: dict[Tensor, list[MatchedLayer]] = {}
    for layer in layers:
        chain = chains.setdefault(models.origin(layer.tensor), [])
        if not chain or (chain[-1] in layer.operands and readers[chain[-1]] == 1):
            chain.append(layer)
    return chains


def _results_given(
    runner: BatchRunner, batch: Batch, given: dict[Tensor, Array]
) -> dict[Tensor, Array]:
    """What each of the `given` tensors comes to, when the nodes before it read the given ones."""
    results: dict[Tensor, Array] = {}

    def swap(tensor: Tensor, result: Array) -> Array:
        # Where two models differ in a few layers, most results need no memory of their own.
        is_same = result.dtype.kind == "f" and np.array_equal(result, given[tensor])
        results[tensor] = given[tensor] if is_same else result
        return given[tensor]

    edits: dict[Tensor, Callable[[Array], Array]] = {t: partial(swap, t) for t in given}
    # A dump may hold values, such as indices, that a node refuses. Later rows then have no figure.
    with suppress(InspectorError):
        inputs = [batch[t] for t in runner.plan.graph.inputs]
        keeping(runner, ()).run(inputs, edits, start=batch.start)
    return results


def _channel_axis(layer: MatchedLayer, batch: Batch) -> int | None:
    shape = batch.shape(layer.tensor)
    if layer.node and layer.kind == Kind.CONCATENATE:
        parts = [batch.shape(t) for t in layer.node.inputs if t and t in batch]
        part = next((each for each in parts if len(each) == len(shape)), shape)
        if joined := [axis for axis, dim in enumerate(shape) if dim != part[axis]]:
            return 1 + joined[0]
    axes, operands = layer.tensor.layout.axes, linear_operands(layer.step)
    if "C" in axes and len(axes) == len(shape):
        return 1 + axes.index("C")
    return 2 if operands and operands.channels_first else len(shape) or None


def by_channel(left: Array, right: Array, axis: int | None) -> Array:
    """The sums of the products over every axis but one."""
    if left.dtype.kind == "c" or right.dtype.kind == "c":
        left, right = abs(left), abs(right)
    axes = list(range(left.ndim))
    kept = [] if axis is None else [axis]
    sums = np.einsum(left, axes, right, axes, kept)
    if not math.isfinite(sums.sum()):
        sums = np.einsum(left, axes, right, axes, kept, dtype=np.float64)
    return np.atleast_1d(sums).astype(np.float64)


def _measured(
    layer: MatchedLayer,
    expected: Array,
    ideal: Array,
    actual: Array,
    axis: int | None,
    weight: float,
) -> tuple[Array, OwnError]:
    """`ideal` is the reference's result and `actual` the candidate's, from the same operands."""

    def energy(values: Array) -> Array:
        return weight * by_channel(values, values, axis)

    tensor, expected, ideal = layer.tensor, in_floats(expected), in_floats(ideal)
    within = clamped(tensor, ideal)
    error = in_range = difference(actual, within)
    signal, nonzero = energy(finite(expected)), energy((expected != 0).astype(np.float32))
    noise = in_range_noise = energy(in_range)
    rounding, clipping = np.zeros_like(noise), 0.0
    if tensor.quantization is not None or tensor.bits == 16:
        rounding = energy(finite(dequantized(tensor, encode(tensor, within)) - within))
    inherits = layer.keeps_range and all(stored_alike(x.tensor, tensor) for x in layer.operands)
    if tensor.quantization is not None and not inherits:
        lost = difference(clamped(tensor, expected), expected)
        if lost.any():
            error = in_range + lost
            noise, clipping = energy(error), float(energy(lost).sum())
    total = Error()
    total.add_samples(expected, error, weight)
    if not total.largest:
        error = np.broadcast_to(error.dtype.type(0), error.shape)  # It takes no memory.
    count = weight * expected.size / max(signal.size, 1)
    return error, OwnError(
        total, axis, count, signal, nonzero, noise, clipping, rounding, in_range_noise
    )
