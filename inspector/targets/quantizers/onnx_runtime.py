"""ONNX's QDQ and QOperator forms, and the settings of ONNX Runtime's tools."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from inspector.binding import dialect_of
from inspector.binding.weights import weights_of
from inspector.errors import InputError
from inspector.formats.onnx.loader.annotations import scale_operands
from inspector.ir import Node, Tensor
from inspector.targets.quantizers.base import FloatNodes, Quantizer
from inspector.targets.quantizers.layers import QuantizedLayer, layers_of

_FIRST_OPSET_WITH_AXIS = 13
_REDUCED_RANGE = 64
_FOLLOWS_FLOAT = frozenset(
    "Clip Flatten MaxPool Relu Reshape Resize Squeeze Transpose Unsqueeze".split()
)
_FOLLOWS_FLOAT_IN_QDQ = _FOLLOWS_FLOAT | {"AveragePool", "Slice"}
_FOLLOWS_FLOAT_IN_QOPERATOR = _FOLLOWS_FLOAT | {
    "Pad",
    "QLinearConcat",
    "QLinearGlobalAveragePool",
}
_QUANTIZED_IN_QDQ = _FOLLOWS_FLOAT_IN_QDQ.union(
    """Add ArgMax BatchNormalization Concat Conv ConvTranspose CumSum EmbedLayerNormalization Gather
    GatherElements Gemm GlobalAveragePool InstanceNormalization LayerNormalization LeakyRelu MatMul
    Mul Pad Sigmoid Softmax Split TopK Where""".split()
)
"""What `quantize_static` quantizes by default."""


class OnnxRuntimeQuantizer(Quantizer):
    conversions = "QuantizeLinear", "DequantizeLinear"

    @cached_property
    def _ops(self) -> set[str]:
        return {node.op for node in self.model.nodes}

    @cached_property
    def _activations(self) -> list[Tensor]:
        return [t for t in self.model.tensors if t.quantization and not t.is_constant]

    @property
    def _is_float16(self) -> bool:
        tensors = self.model.tensors
        return not any(t.quantization or t.bits < 16 for t in tensors if t.is_constant) and any(
            t.type_name == "float16" for t in tensors
        )

    @property
    def tool(self) -> str:
        if self._is_float16:
            return "ONNX Runtime's convert_float_to_float16"
        dynamic = "DynamicQuantizeLinear" in self._ops
        return f"ONNX Runtime's quantize_{'dynamic' if dynamic else 'static'}"

    @property
    def proviso(self) -> str:
        casts = "once the pairs of casts that it leaves between float32 nodes are removed"
        return casts if self._is_float16 else super().proviso

    @cached_property
    def rounds_for_all_readers(self) -> bool:
        return not any(op.startswith(("QLinear", "QGemm")) for op in self._ops)

    def scale_operands(self, node: Node) -> list[tuple[Tensor, int]]:
        return scale_operands(node)

    def channel_attributes(self, node: Node, axis: int) -> Mapping[str, Any]:
        return {"axis": axis} if node.op == "DequantizeLinear" else {}

    def shares_scale(self, node: Node) -> bool:
        return not scale_operands(node) and super().shares_scale(node)

    def needs_symmetry(self, tensor: Tensor) -> bool:
        """A model with no other zero point was made for a runtime that has none, like TensorRT."""
        signed = tensor.type_name.startswith("int")
        return signed and all(
            t.quantization and t.quantization.symmetric for t in self._activations
        )

    def allows_channel_scales(self, layer: QuantizedLayer) -> bool:
        own = layer.weights.quantization
        if own is None or not own.symmetric or not layer.weights.type_name.startswith("int"):
            return False
        is_matrix = len(layer.weights.shape) == 2 or "MatMul" not in layer.node.op
        decoded = layer.node.input(layer.slot) is not layer.weights
        return is_matrix and (not decoded or layer.node.version >= _FIRST_OPSET_WITH_AXIS)

    def largest_weight(self, layer: QuantizedLayer) -> int:
        reduced = layer.axis is not None and layer.weights.type_name == "int8" and self._is_reduced
        return _REDUCED_RANGE if reduced else super().largest_weight(layer)

    @cached_property
    def _is_reduced(self) -> bool:
        """`reduce_range` keeps weights to 7 bits, for processors whose sums can saturate."""
        filters = [each.weights.data for each in layers_of(self.model, 0) if each.axis is not None]
        ends = (abs(int(end)) for w in filters if w is not None for end in (w.min(), w.max()))
        return max(ends, default=0) == _REDUCED_RANGE

    def asks_for_rounding(self, node: Node) -> bool:
        is_qdq = self.rounds_for_all_readers and "DequantizeLinear" in self._ops
        return not is_qdq or node.op in _QUANTIZED_IN_QDQ

    def follows_float(self, node: Node) -> bool:
        qdq = self.rounds_for_all_readers
        followers = _FOLLOWS_FLOAT_IN_QDQ if qdq else _FOLLOWS_FLOAT_IN_QOPERATOR
        return bool(self._activations) and node.op in followers

    def recipe(self, floats: FloatNodes) -> dict[str, Any]:
        nodes = [*floats.originals, *filter(self._is_in_float, self.model.nodes)]
        if unnamed := [node for node in nodes if not node.name]:
            raise InputError(
                f"{self.tool} picks nodes by name, and {unnamed[0].label} has none. "
                "Name the float model's nodes, and quantize it again."
            )
        names = list(dict.fromkeys(node.name for node in nodes))
        if self._is_float16:
            return {"node_block_list": names}
        if "DynamicQuantizeLinear" in self._ops:
            # It first splits each Gemm into a MatMul, which it renames, and an Add.
            names += [f"{node.name}_MatMul" for node in nodes if node.op == "Gemm"]
        layers = layers_of(self.model, floats.graph)
        per_channel = any(layer.weights.quantization.axes for layer in layers)  # type: ignore[union-attr]
        return {"nodes_to_exclude": names} | ({"per_channel": True} if per_channel else {})

    def _is_in_float(self, node: Node) -> bool:
        """A layer that the tool had been told to leave alone."""
        op = dialect_of(self.model).try_bind(node)
        linear = op and op.linear_operands()
        operand = linear and node.input(linear.weights)
        weights = operand and weights_of(self.model).stored(operand)
        return bool(node.name and weights and weights.type_name == "float32")
