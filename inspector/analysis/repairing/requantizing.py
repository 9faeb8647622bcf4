"""The edit "set these ranges", with everything that has to follow from it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from inspector.analysis.repairing.operands import GraphEdit
from inspector.analysis.repairing.ties import Tie
from inspector.formats.saving import as_requantized
from inspector.ir import Array, Model, Quantization, Tensor
from inspector.ir.quantization import integer_range
from inspector.targets.quantizers import quantizer_of
from inspector.targets.quantizers.base import Quantizer
from inspector.targets.quantizers.layers import QuantizedLayer, layers_of

_LARGEST_BIAS = 2.0**30
"""Half of int32, which leaves the other half to the sum that it is added to."""


class Original(NamedTuple):
    """A layer's constants before they were quantized, laid out as the layer has them."""

    weights: Array
    bias: Array | None


def requantized(
    model: Model,
    graph: int,
    ranges: Mapping[Tie, Quantization],
    weights: Mapping[QuantizedLayer, Quantization],
    originals: Mapping[QuantizedLayer, Original],
) -> Model:
    """The model with other scales for some activations and some layers' weights.

    A bias is redone wherever one of its two scales changes, and a channel whose bias would not
    fit is given coarser weights. The real values come from `originals`, or else from the model.
    """
    edit = GraphEdit(model, graph)
    for tie, quantization in ranges.items():
        _set_range(edit, tie, quantization)
    sharing: dict[Tensor, list[QuantizedLayer]] = {}
    for layer in layers_of(model, graph):
        sharing.setdefault(layer.weights, []).append(layer)
    for layers in sharing.values():
        wanted = next((weights[layer] for layer in layers if layer in weights), None)
        if wanted or any(layer.bias and layer.source in edit.quantizations for layer in layers):
            _redo_layers(edit, layers, wanted, originals)
    _write_scale_operands(edit, quantizer_of(model), graph)
    return as_requantized(model, edit.applied())


def stored_weights(quantization: Quantization, real: Array, tensor: Tensor) -> Array:
    """Symmetric weights leave the lowest integer out, which optimized kernels overflow on."""
    stored = quantization.quantize(real, tensor.dtype)
    if tensor.type_name == "int8" and quantization.symmetric:
        return np.maximum(stored, np.int8(-127))
    return stored


def _set_range(edit: GraphEdit, tie: Tie, quantization: Quantization) -> None:
    edit.quantizations.update(dict.fromkeys(tie.tensors, quantization))
    for node, slot in tie.constants:
        constant = node.inputs[slot]
        assert constant is not None and constant.data is not None
        real = (constant if constant.quantization else tie.tensors[0]).real(constant.data)
        stored = quantization.quantize(real, constant.dtype)
        if constant.quantization:
            edit.quantizations[constant], edit.values[constant] = quantization, stored
        else:
            edit.operands[node.index, slot] = stored


def _redo_layers(
    edit: GraphEdit,
    layers: list[QuantizedLayer],
    wanted: Quantization | None,
    originals: Mapping[QuantizedLayer, Original],
) -> None:
    """`layers` share their weights."""
    tensor = layers[0].weights
    quantization = wanted or tensor.quantization
    assert quantization is not None
    biased = {
        layer: (_real_bias(layer, originals), edit.quantizations.get(source, source.quantization))
        for layer in layers
        if layer.bias and (source := layer.source) and source.quantization
    }
    scales = quantization.scales
    for layer, (bias, source_steps) in biased.items():
        if layer.bias and layer.bias.bits == 32:
            least = abs(bias) / (source_steps.scale * _LARGEST_BIAS)
            scales = np.maximum(scales, least if least.size == scales.size else least.max())
    if wanted or (scales > quantization.scales).any():
        scales = scales.astype(np.float32)
        quantization = Quantization.of(scales, quantization.zero_points, quantization.axis)
        known = next((originals[layer] for layer in layers if layer in originals), None)
        real = known.weights if known else layers[0].real_weights
        edit.quantizations[tensor] = quantization
        edit.values[tensor] = stored_weights(quantization, real, tensor)
    for layer, (bias, source_steps) in biased.items():
        assert layer.bias is not None
        step = source_steps.scales * quantization.scales
        stored = np.rint(np.divide(bias, step, out=np.zeros_like(bias), where=step > 0))
        stored = stored.clip(*integer_range(layer.bias.dtype)).astype(layer.bias.dtype)
        edit.values[layer.bias] = stored.reshape(layer.bias.shape)
        if layer.bias.quantization:
            axis = len(layer.bias.shape) - 1
            edit.quantizations[layer.bias] = Quantization.of(step, np.zeros(step.size, int), axis)


def _real_bias(layer: QuantizedLayer, originals: Mapping[QuantizedLayer, Original]) -> Array:
    known = originals.get(layer)
    if known and known.bias is not None:
        return known.bias.astype(np.float64).ravel()
    return layer.real_bias


def _write_scale_operands(edit: GraphEdit, quantizer: Quantizer, graph: int) -> None:
    """For formats in which each node that reads or writes a tensor is told its scale."""
    for node in quantizer.model.graphs[graph].nodes:
        for tensor, slot in quantizer.scale_operands(node):
            if (new := edit.quantizations.get(tensor)) is None:
                continue
            scale, zero_point = node.input(slot), node.input(slot + 1)
            assert scale is not None
            shape = scale.shape if scale.size == new.scales.size else new.scales.shape
            edit.operands[node.index, slot] = new.scales.astype(scale.dtype).reshape(shape)
            if zero_point or not new.symmetric:
                shape = zero_point.shape if zero_point and shape == scale.shape else shape
                points = new.zero_points[: int(np.prod(shape))]
                edit.operands[node.index, slot + 1] = points.astype(tensor.dtype).reshape(shape)
            if new.axis is not None and scale.size == 1:
                edit.attributes[node.index] = quantizer.channel_attributes(node, new.axis)
