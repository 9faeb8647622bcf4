"""The nodes that read quantized constants, whichever way the format spells that."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inspector.binding import dialect_of
from inspector.binding.weights import weights_of
from inspector.ir import Array, Model, Node, Tensor
from inspector.ir.model import once_per_model
from inspector.ops.base.kinds import Kind, Trait


@dataclass(frozen=True, eq=False)
class QuantizedLayer:
    node: Node
    slot: int
    """Of the weights."""
    weights: Tensor
    """As the file stores them, before any node decodes them."""
    axis: int | None = None
    """The weights' channel axis. None for a constant that is not a convolution's or product's."""
    source: Tensor | None = None
    """The quantized input, if the sums are taken in integers."""
    bias: Tensor | None = None
    """Given if it is stored in steps of the input's scale × the weights'."""

    @property
    def real_weights(self) -> Array:
        return self.weights.real(np.asarray(self.weights.data))

    @property
    def bias_step(self) -> Array:
        assert self.source and self.source.quantization and self.weights.quantization
        return self.source.quantization.scales * self.weights.quantization.scales

    @property
    def real_bias(self) -> Array:
        """What the kernel adds, whatever scale the bias itself states."""
        assert self.bias is not None
        return np.asarray(self.bias.data, np.float64).ravel() * self.bias_step


def quantized_form(model: Model, tensor: Tensor | None) -> Tensor | None:
    """The tensor if it is quantized, or the one that it was dequantized from."""
    if tensor is None or tensor.quantization is not None:
        return tensor
    producer = model.graphs[tensor.graph].producer(tensor)
    op = producer and dialect_of(model).try_bind(producer)
    source = producer.input(0) if producer and op and op.kind == Kind.DEQUANTIZE else None
    return source if source and source.quantization else None


@once_per_model
def layers_of(model: Model, graph: int) -> tuple[QuantizedLayer, ...]:
    return tuple(layer for node in model.graphs[graph].nodes for layer in _layers(model, node))


def _layers(model: Model, node: Node) -> Iterator[QuantizedLayer]:
    op, weights = dialect_of(model).try_bind(node), weights_of(model)
    if op is None or node in weights.decoders or node.subgraphs or op.state_inputs:
        return

    def stored(slot: int | None) -> Tensor | None:
        tensor = None if slot is None else node.input(slot)
        constant = tensor and weights.stored(tensor)
        return constant if constant and constant.storage and not constant.storage.sparse else None

    def is_quantized(tensor: Tensor) -> bool:
        own = tensor.quantization
        return own is not None and tensor.bits <= 16 and (own.per_tensor or own.axis is not None)

    linear = op.linear_operands()
    if linear and (filters := stored(linear.weights)):
        if is_quantized(filters):
            source, bias = quantized_form(model, node.input(linear.input)), stored(linear.bias)
            source = source if source and source.quantization.per_tensor else None  # type: ignore[union-attr]
            bias = bias if source and bias and bias.dtype.kind == "i" and bias.bits >= 32 else None
            axis = linear.channel_axis(len(filters.shape)) % max(len(filters.shape), 1)
            yield QuantizedLayer(node, linear.weights, filters, axis, source, bias)
    elif Trait.KEEPS_RANGE not in op.traits:
        for slot in range(len(node.inputs)):
            if (constant := stored(slot)) and is_quantized(constant):
                yield QuantizedLayer(node, slot, constant)
