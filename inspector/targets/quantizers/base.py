"""The questions that a repair asks about a format's way of quantizing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from inspector.binding import dialect_of
from inspector.ir import Model, Node, Tensor
from inspector.ir.quantization import integer_range
from inspector.ops.base.kinds import Trait
from inspector.targets.quantizers.layers import QuantizedLayer


@dataclass(frozen=True)
class FloatNodes:
    """The part of a quantized graph that is to be left in float."""

    graph: int
    nodes: Collection[Node]
    """Of the quantized model."""
    originals: Collection[Node]
    """The float model's nodes that take their place."""


@dataclass(frozen=True)
class Quantizer:
    model: Model
    """The model that it made."""

    conversions: ClassVar[tuple[str, str]]
    """The ops that quantize and dequantize."""

    @property
    def tool(self) -> str:
        """Its name, as in "the model that ... builds"."""
        raise NotImplementedError

    @property
    def proviso(self) -> str:
        """What a prediction takes for granted about the build."""
        return (
            "with the same calibration: a result that a quantized node reads is still quantized "
            "with its old range"
        )

    @property
    def rounds_for_all_readers(self) -> bool:
        """Whether a tensor that one neighbour needs quantized is rounded for all its readers."""
        return False

    def scale_operands(self, node: Node) -> list[tuple[Tensor, int]]:
        """Tensors whose scale is an operand, with its slot. The zero point's is the next."""
        return []

    def channel_attributes(self, node: Node, axis: int) -> Mapping[str, Any]:
        """What a node must state to read a tensor that has a scale for each index of `axis`."""
        return {}

    def shares_scale(self, node: Node) -> bool:
        """Whether the node hands stored integers on without rescaling them."""
        op = dialect_of(self.model).try_bind(node)
        return op is not None and Trait.KEEPS_RANGE in op.traits

    def fixes_output(self, node: Node) -> bool:
        """Whether the node's kernel prescribes the scale of its result."""
        return False

    def needs_symmetry(self, tensor: Tensor) -> bool:
        """Whether an activation's zero point has to stay 0."""
        raise NotImplementedError

    def allows_channel_scales(self, layer: QuantizedLayer) -> bool:
        """Whether weights that have one scale may be given one for each channel."""
        raise NotImplementedError

    def largest_weight(self, layer: QuantizedLayer) -> int:
        return integer_range(layer.weights.dtype)[1]

    def asks_for_rounding(self, node: Node) -> bool:
        """False if the node's operands and results are quantized only for its neighbours' sake."""
        return True

    def follows_float(self, node: Node) -> bool:
        """Whether the tool leaves the node in float as soon as an operand is."""
        return False

    def recipe(self, floats: FloatNodes) -> Any:
        """The tool's own settings. Raises InputError if they cannot single the nodes out."""
        raise NotImplementedError
