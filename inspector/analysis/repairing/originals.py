"""Finds, in the reference, the constants that the candidate's were quantized from."""

from itertools import permutations
from typing import NamedTuple

import numpy as np

from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.requantizing import Original
from inspector.binding import dialect_of
from inspector.binding.weights import weights_of
from inspector.ir import Array, Node, Tensor
from inspector.ops.base.kinds import Kind
from inspector.targets.quantizers.layers import QuantizedLayer, layers_of

_MOST_AXES = 5


class FloatOperands(NamedTuple):
    """The reference's tensors for a layer."""

    weights: Tensor
    bias: Tensor | None
    order: tuple[int, ...]
    """The transposition from the reference's weights to the layer's."""
    original: Original


def float_operands_of(harness: RepairHarness) -> dict[QuantizedLayer, FloatOperands]:
    layers = layers_of(harness.candidate, harness.graph)
    return {layer: found for layer in layers if (found := _float_operands(harness, layer))}


def clamp_of(harness: RepairHarness, node: Node) -> tuple[float, float] | None:
    """The range, if all that one of the reference's nodes does is to clamp."""
    op, trace = dialect_of(harness.reference).try_bind(node), harness.trace
    bounds = node.inputs[1:]
    if op is None or not all(t is None or (t in trace and t.size == 1) for t in bounds):
        return None
    return op.clamp_range(*(tensor and trace.real(tensor) for tensor in bounds))


def _float_operands(harness: RepairHarness, layer: QuantizedLayer) -> FloatOperands | None:
    trace, dialect = harness.trace, dialect_of(harness.reference)
    graph = harness.reference.graphs[harness.reference_graph]
    constants = weights_of(harness.reference)
    kind = dialect_of(harness.candidate).bind(layer.node).kind
    match = harness.logical.match(layer.node.outputs[0])
    node, adds_apart = graph.producer(match.reference) if match else None, False
    while node and (op := dialect.try_bind(node)) and op.kind != kind:
        computed = [tensor for tensor in node.inputs if tensor and not constants.stored(tensor)]
        adds_apart |= op.kind == Kind.ADD
        if len(computed) != 1 or not (op.kind == Kind.ADD or clamp_of(harness, node)):
            return None
        node = graph.producer(computed[0])
    if node is None or op is None:
        return None
    if layer.axis is not None and (linear := op.linear_operands()):
        weights = node.input(linear.weights)
        bias = None if linear.bias is None or adds_apart else node.input(linear.bias)
    else:
        # A format may put scales between the operands, so the slots need not agree.
        alike = [
            t for t in node.inputs if t and constants.stored(t) and t.size == layer.weights.size
        ]
        weights, bias = alike[0] if len(alike) == 1 else node.input(layer.slot), None
    if weights is None or weights not in trace or not constants.stored(weights):
        return None
    real = trace.real(weights)
    if real.dtype.kind != "f" or not np.isfinite(real).all():
        return None
    if (order := _order(harness, real, layer)) is None:
        return None
    fits = bias and layer.bias and bias in trace and bias.size == layer.bias.size
    bias = bias if fits else None
    original = Original(real.transpose(order), bias and trace.real(bias))
    return FloatOperands(weights, bias, order, original)


def _order(harness: RepairHarness, real: Array, layer: QuantizedLayer) -> tuple[int, ...] | None:
    axes, shape = tuple(range(real.ndim)), layer.weights.shape
    if real.shape == shape and harness.reference.format == harness.candidate.format:
        return axes
    orders = permutations(axes) if real.ndim <= _MOST_AXES else [axes]
    fitting = [order for order in orders if real.transpose(order).shape == shape]
    stored = layer.real_weights
    return max(fitting, key=lambda order: (real.transpose(order) * stored).sum(), default=None)
