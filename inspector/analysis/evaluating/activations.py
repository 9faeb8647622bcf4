"""Each tensor's range and each layer's dead channels, over all the samples."""

from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.layers import FusedGraph, GraphLayer, linear_operands
from inspector.ir import Array, Node, Tensor
from inspector.runtime.batches import Batch, dequantized
from inspector.runtime.trace import Trace

Extremes = dict[Tensor, tuple[Array, Array]]
"""The least and the greatest real value: of each channel for a layer's result, else of all."""


class ValueRange(NamedTuple):
    low: float
    high: float


class DeadChannels(NamedTuple):
    """The channels that held one and the same value everywhere, for every sample."""

    dead: tuple[int, ...]
    channels: int


class Activations:
    def __init__(self, first: Trace) -> None:
        layers = FusedGraph(first)
        self.tensors = [t for t in layers.first if t in first and _is_number(t)]
        self._layers = {
            layer.outputs[0]: (layer.step.node, axis)
            for layer in layers.all
            if layer.step and layer.outputs[0] in self.tensors
            if (axis := _channel_axis(layer)) is not None
        }
        self._flat = {
            t for t, (_, at) in self._layers.items() if first[t].size == first[t].shape[at]
        }
        self._extremes: Extremes = {}

    def measure(self, batch: Batch) -> Extremes:
        """Touches no state, so that threads can call it."""
        found = {}
        for tensor in self.tensors:
            values = batch[tensor]
            if not values.size:
                continue
            coarse = tensor.quantization is None or tensor.quantization.per_tensor
            values = values if coarse else dequantized(tensor, values)
            # NumPy reduces long rows far faster than it does a few channels.
            ends = np.stack([values.min(axis=0), values.max(axis=0)])
            kept = self._layers[tensor][1] + 1 if tensor in self._layers else None
            others = tuple(axis for axis in range(ends.ndim) if axis != kept)
            low, high = (np.atleast_1d(end) for end in (ends.min(others), ends.max(others)))
            found[tensor] = (tensor.real(low), tensor.real(high)) if coarse else (low, high)
        return found

    def add(self, found: Extremes) -> None:
        for tensor, (low, high) in found.items():
            least, greatest = self._extremes.get(tensor, (low, high))
            self._extremes[tensor] = np.minimum(least, low), np.maximum(greatest, high)

    def ranges(self) -> dict[Tensor, ValueRange]:
        return {
            t: ValueRange(float(a.min()), float(b.max())) for t, (a, b) in self._extremes.items()
        }

    def dead_channels(self, samples: int) -> dict[Node, DeadChannels]:
        """One sample gives a dense layer one value a channel, which says nothing."""
        layers = {
            t: node for t, (node, _) in self._layers.items() if samples > 1 or t not in self._flat
        }
        ends = ((layers[t], *each) for t, each in self._extremes.items() if t in layers)
        return {
            node: DeadChannels(tuple(np.flatnonzero(low == high).tolist()), len(low))
            for node, low, high in ends
        }


def _is_number(tensor: Tensor) -> bool:
    return "int" in tensor.type_name or "float" in tensor.type_name


def _channel_axis(layer: GraphLayer) -> int | None:
    """That of the layer's result, after any bias, scaling and clamp."""
    operands = linear_operands(layer.step)
    if operands is None or layer.weights is None or layer.step is None:
        return None
    made, final = (layer.trace[t].shape for t in (layer.step.node.outputs[0], layer.outputs[0]))
    # Where a reshape lies between the node and its clamp, the channels cannot be told.
    return None if made != final or not made else 1 if operands.channels_first else len(made) - 1
