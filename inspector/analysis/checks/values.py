"""Weights that are not numbers, and channels whose weights are all zero."""

from collections.abc import Callable, Hashable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from inspector.analysis.checks.finding import Finding, all_nodes, error, warning
from inspector.analysis.parameters import weight_tensors
from inspector.analysis.sizes import storage_key
from inspector.binding import Family, dialect_of
from inspector.binding.weights import weights_of
from inspector.display.text import counted, listed
from inspector.errors import MALFORMED, InspectorError, ModelError
from inspector.ir import Array, Model, Node, Tensor
from inspector.ops.base.kinds import Kind, LinearOperands
from inspector.ops.base.op import Op

_NEGLIGIBLE = 1e-4
_MOST_FOLLOWED = 16
_LAYERS = {Family.CONVOLUTION, Family.DENSE, Family.RECURRENT, Family.NORMALIZATION}


def value_findings(model: Model, notes: list[str]) -> Iterator[Finding]:
    seen: set[Hashable] = set()
    decoders, unread = weights_of(model).decoders, []
    zero_channels: dict[tuple[Tensor, int], Array | None] = {}
    dead: list[tuple[Node, _Layer, Array]] = []
    read = lru_cache(maxsize=2)(_values)  # A layer's weights are read once for both checks.
    for node in all_nodes(model):
        if layer := _layer(model, node):
            if (use := (layer.weights, layer.channel_axis)) not in zero_channels:
                zero_channels[use] = _zero_channels(layer, read)
            if (channels := zero_channels[use]) is not None:
                dead.append((node, layer, channels))
        if node in decoders and model.graphs[node.graph].consumers(node.outputs[0]):
            continue
        for tensor in weight_tensors(model, node).values():
            if tensor.dtype.hasobject or (key := storage_key(tensor)) in seen:
                continue
            seen.add(key)
            try:
                yield from _non_finite(model, node, tensor, read(tensor))
            except InspectorError as fault:
                if tensor.storage and tensor.storage.place and not tensor.storage.place[0]:
                    yield error("unreadable-weights", str(fault), node)
                else:  # They are in a file of their own, which a user need not have.
                    unread.append(str(fault))
    if unread:
        notes.append(f"{counted(len(unread), 'weight')} could not be checked: {unread[0]}")
    yield from _dead_channels(model, dead, notes)


def _values(tensor: Tensor) -> Array:
    if tensor.storage is None or tensor.size is None:
        raise ModelError(f"{tensor.label!r} has no values of a fixed shape.")
    return tensor.storage.peek()


def _non_finite(model: Model, node: Node, tensor: Tensor, values: Array) -> Iterator[Finding]:
    if tensor.dtype.kind in "iub" or np.isfinite(values).all():
        return
    if count := int(np.count_nonzero(np.isnan(values))):
        yield error("non-finite-weights", f"{tensor.label!r} holds {counted(count, 'NaN')}.", node)
        return
    # Attention masks add -inf on purpose, and a bound or a fill value may be infinite.
    meant = values.size == 1 or not (values == np.inf).any()
    if not meant or dialect_of(model).operator(node).family in _LAYERS:
        infinite = counted(int(np.count_nonzero(np.isinf(values))), "infinite value")
        yield error("non-finite-weights", f"{tensor.label!r} holds {infinite}.", node)


class _Layer(NamedTuple):
    """A convolution or a matrix product whose weights are in the file."""

    op: Op
    operands: LinearOperands
    weights: Tensor
    bias: Tensor | None

    @property
    def channel_axis(self) -> int:
        return self.operands.channel_axis(len(self.weights.shape))

    def mixes(self, channels: int) -> bool:
        """Whether each output takes all the input's channels; a grouped convolution's do not."""
        if self.op.kind == Kind.MATRIX_PRODUCT:
            return True
        shape = self.weights.shape
        axis = 1 - self.channel_axis if self.operands.channels_first else len(shape) - 1
        return axis != self.channel_axis and shape[axis] == channels


def _layer(model: Model, node: Node) -> _Layer | None:
    op = dialect_of(model).try_bind(node)
    if op is None or (operands := op.linear_operands()) is None:
        return None
    stored = weight_tensors(model, node)
    weights, used = stored.get(operands.weights), node.input(operands.weights)
    if not (weights and used and weights.size and weights.shape == used.shape and used.shape[1:]):
        return None
    bias = None if operands.bias is None else stored.get(operands.bias)
    return _Layer(op, operands, weights, bias)


def _zero_channels(layer: _Layer, read: Callable[[Tensor], Array]) -> Array | None:
    """None if there are none, or if the weights cannot be read."""
    tensor, axis = layer.weights, layer.channel_axis
    try:
        values, quantization = read(tensor), tensor.quantization
        asymmetric = quantization is not None and not quantization.symmetric
        first = tuple(slice(None) if at == axis else 0 for at in range(values.ndim))
        if not asymmetric and (values[first] != 0).all():
            return None  # One weight of each channel has told.
        nonzero = (tensor.real(values) if asymmetric else values) != 0
        used = nonzero.any(axis=tuple(at for at in range(values.ndim) if at != axis))
    except (InspectorError, *MALFORMED):
        return None
    return None if np.count_nonzero(used) == used.size else ~used


def _dead_channels(
    model: Model, found: list[tuple[Node, _Layer, Array]], notes: list[str]
) -> Iterator[Finding]:
    idle: dict[Node, int] = {}
    for node, layer, dead in found:
        try:
            harmless = _switched_off(layer) | _ignored(model, node, len(dead))
            missed = dead & ~harmless
        except (InspectorError, *MALFORMED):
            continue
        if missed.any():
            message = (
                f"All weights are zero in {missed.sum():,} of its {len(dead):,} output channels: "
                f"{listed(np.flatnonzero(missed))}."
            )
            yield warning("dead-channels", message, node)
        else:
            idle[node] = int(dead.sum())
    if idle:
        notes.append(
            f"Training left {counted(sum(idle.values()), 'channel')} unused, in nodes "
            f"{listed(node.index for node in idle)}. That is harmless; narrower layers would be "
            "smaller."
        )


def _switched_off(layer: _Layer) -> Array:
    """Channels that were empty before quantization, and that a negative bias holds at zero."""
    bias, quantization = layer.bias, layer.weights.quantization
    if not bias or not quantization or layer.op.fused_clamp() is None:
        return np.array(False)
    scales = quantization.scales
    if scales.size != bias.size:
        return np.array(False)
    return (scales < _NEGLIGIBLE * scales.max()) & (_values(bias).reshape(-1) < 0)


def _ignored(model: Model, node: Node, channels: int) -> Array:
    """The channels to which the next layers give next to no weight."""
    graph, ignored = model.graphs[node.graph], np.ones(channels, bool)
    carriers = [node.outputs[0]]
    for tensor in carriers:  # The list grows along nodes that keep the channels apart.
        users = graph.consumers(tensor)
        if tensor in graph.outputs or len(carriers) + len(users) > _MOST_FOLLOWED:
            return np.zeros(channels, bool)
        for user in users:
            reliance = _reliance(model, user, channels)
            if reliance is None:
                carriers += user.outputs
            else:
                ignored &= reliance <= _NEGLIGIBLE * reliance.max()
    return ignored


def _reliance(model: Model, node: Node, channels: int) -> Array | None:
    """The largest weight that a layer gives each input channel; None if it does not mix them."""
    if (layer := _layer(model, node)) is None or not layer.mixes(channels):
        return None
    weights = layer.weights.real(_values(layer.weights)).astype(np.float32)
    terms = np.abs(layer.operands.by_channel(weights))
    return np.ones(channels) if terms.shape[-1] % channels else terms.reshape(-1, channels).max(0)
