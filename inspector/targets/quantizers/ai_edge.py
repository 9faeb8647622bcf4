"""TFLite's and Circle's scales, and the recipes of ai-edge-quantizer."""

import re
from collections import Counter
from typing import Any, NamedTuple

from inspector.binding import dialect_of
from inspector.binding.weights import weights_of
from inspector.errors import InputError
from inspector.ir import Node, Tensor
from inspector.targets import int8_spec
from inspector.targets.quantizers.base import FloatNodes, Quantizer
from inspector.targets.quantizers.layers import QuantizedLayer

_SHARES_SCALE = int8_spec.KEEPS_QUANTIZATION.union(
    """
    DYNAMIC_UPDATE_SLICE GATHER_ND MIRROR_PAD PACK REDUCE_MAX REDUCE_MIN RESIZE_NEAREST_NEIGHBOR
    SELECT SELECT_V2
    """.split()
)
Rule = dict[str, Any]


class _Scheme(NamedTuple):
    """How one layer is quantized."""

    activation_bits: int | None
    weight_bits: int = 8
    granularity: str = "CHANNELWISE"
    dequantizes: bool = False


class AiEdgeQuantizer(Quantizer):
    conversions = "QUANTIZE", "DEQUANTIZE"
    tool = "ai-edge-quantizer"

    def shares_scale(self, node: Node) -> bool:
        return node.op in _SHARES_SCALE or super().shares_scale(node)

    def fixes_output(self, node: Node) -> bool:
        return node.op in int8_spec.FIXED_OUTPUT

    def needs_symmetry(self, tensor: Tensor) -> bool:
        return tensor.bits == 16

    def allows_channel_scales(self, layer: QuantizedLayer) -> bool:
        decoded = layer.node.input(layer.slot) is not layer.weights
        signed = layer.weights.type_name.startswith("int")
        return signed and (decoded or (layer.node.op in int8_spec.WEIGHTED and bool(layer.source)))

    def recipe(self, floats: FloatNodes) -> list[Rule]:
        """Later rules override earlier ones."""
        graph = self.model.graphs[floats.graph]
        widths = [t.bits for t in graph.tensors if t.quantization and not t.is_constant]
        bits = Counter(widths).most_common(1)[0][0] if widths else None
        schemes = {node: self._scheme(node) for node in graph.nodes if self._has_weights(node)}
        common = Counter(filter(None, schemes.values())).most_common(1)
        usual = common[0][0] if common else _Scheme(bits)
        rules = [_rule(".*", "*", usual)]
        if usual.activation_bits and usual.weight_bits != 8:
            # Only a few ops take narrow weights, and the tool skips a rule that an op cannot take.
            rules.insert(0, _rule(".*", "*", _Scheme(usual.activation_bits)))
        for node, scheme in schemes.items():
            if scheme != usual and node not in floats.nodes:
                rules.append(_rule(_scope(node), "*", scheme))
        rules += [_rule(_scope(node), "*", None) for node in floats.originals]
        if not any(tensor.quantization for tensor in graph.inputs):
            rules.append(_rule(".*", "INPUT", None))
        outputs = [t for t in graph.outputs if t.quantization]
        if not outputs or any(graph.producer(t) in floats.nodes for t in outputs):
            rules.append(_rule(".*", "OUTPUT", None))
        return rules

    def _has_weights(self, node: Node) -> bool:
        op = dialect_of(self.model).try_bind(node)
        linear = op and op.linear_operands()
        operand = linear and node.input(linear.weights)
        return bool(operand and weights_of(self.model).stored(operand))

    def _scheme(self, node: Node) -> _Scheme | None:
        linear = dialect_of(self.model).bind(node).linear_operands()
        assert linear is not None
        source, operand = node.input(linear.input), node.input(linear.weights)
        weights = operand and weights_of(self.model).stored(operand)
        if source is None or weights is None or (own := weights.quantization) is None:
            return None
        one_channel = weights.shape[linear.channel_axis(len(weights.shape))] == 1
        granularity = "TENSORWISE" if own.per_tensor and not one_channel else "CHANNELWISE"
        if own.block_shape:
            granularity = f"BLOCKWISE_{max(own.block_shape)}"
        bits = source.bits if source.quantization else None
        return _Scheme(bits, weights.bits, granularity, weights is not operand)


def _scope(node: Node) -> str:
    """The tool knows a node by the names of its results, each followed by a semicolon."""
    names = "".join(f"{tensor.name};" for tensor in node.outputs if tensor.name)
    if not names:
        raise InputError(f"A recipe needs a name for the result of {node.label}, which has none.")
    return f"^{re.escape(names)}$"


def _rule(regex: str, operation: str, scheme: _Scheme | None) -> Rule:
    rule: Rule = {"regex": regex, "operation": operation, "algorithm_key": "no_quantize"}
    if scheme is None:
        return rule

    def tensor_config(bits: int, symmetric: bool, granularity: str) -> Rule:
        return {
            "num_bits": bits,
            "symmetric": symmetric,
            "granularity": granularity,
            "dtype": "INT",
        }

    config = {
        "weight_tensor_config": tensor_config(scheme.weight_bits, True, scheme.granularity),
        "compute_precision": "FLOAT" if scheme.dequantizes else "INTEGER",
        "explicit_dequantize": scheme.dequantizes,
    }
    if bits := scheme.activation_bits:
        config["activation_tensor_config"] = tensor_config(bits, bits == 16, "TENSORWISE")
    return rule | {"algorithm_key": "min_max_uniform_quantize", "op_config": config}
