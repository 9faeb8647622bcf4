"""The layers that ONNX Runtime's optimizer and quantizers write, beyond the fused standard ones."""

from inspector.formats.onnx.bindings import recurrent
from inspector.formats.onnx.bindings.common import flag, option, refusal
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.base.wrappers import WithMovedAxis
from inspector.ops.indexing.token_embedding import (
    BlockQuantizedGather,
    NormalizedEmbedding,
    QuantizedEmbedding,
)
from inspector.ops.linear.matmul import ScaledProduct
from inspector.ops.quantization.dynamic import DynamicLstmOperands, DynamicProduct
from inspector.ops.quantization.packed_product import PackedProduct


def _fused_product(node: Node) -> Op:
    product = ScaledProduct(flag(node, "transA"), flag(node, "transB"), option(node, "alpha", 1.0))
    slots = tuple(slot for slot, side in enumerate("AB") if flag(node, f"transBatch{side}"))
    return WithMovedAxis(product, slots, 0, -2) if slots else product


def _packed_product(node: Node) -> Op:
    options, bits = node.attributes, option(node, "bits", 4)
    if bits not in (2, 4, 8):
        raise refusal(f"weights of {bits} bits")
    return PackedProduct(options["N"], options["K"], bits, options["block_size"])


def _packed_gather(node: Node) -> Op:
    table, bits = node.inputs[0], option(node, "bits", 4)
    if bits not in (2, 4, 8) or table is None:
        raise refusal(f"a table of {bits} bits")
    return BlockQuantizedGather(
        option(node, "gather_axis", 0),
        option(node, "quantize_axis", 1),
        option(node, "block_size", 128),
        bits if table.type_name == "uint8" else None,
        table.size,
    )


_EMBEDDING_WEIGHTS = ("words", "positions", "segments", "gain", "shift")

OPERATORS = {
    "FusedMatMul": Operator(
        Family.DENSE, "a b", "A scaled product of matrices, perhaps transposed.", _fused_product
    ),
    "DynamicQuantizeMatMul": Operator(
        Family.DENSE,
        "input weights weights_scale weights_zero_point bias",
        "Quantizes its input on the fly, and multiplies it by 8-bit weights.",
        DynamicProduct(True),
    ),
    "MatMulIntegerToFloat": Operator(
        Family.DENSE,
        "a b a_scale b_scale a_zero_point b_zero_point bias",
        "Multiplies 8-bit matrices into real values.",
        DynamicProduct(False),
    ),
    "MatMulNBits": Operator(
        Family.DENSE,
        "input weights scales zero_points blocks bias",
        "Multiplies by weights of a few bits, with a scale for each block.",
        _packed_product,
    ),
    "DynamicQuantizeLSTM": Operator(
        Family.RECURRENT,
        f"{recurrent.OPERATORS['LSTM'].roles} weights_scale weights_zero_point recurrent_scale "
        "recurrent_zero_point",
        "An LSTM with 8-bit weights, which quantizes its inputs and outputs on the fly.",
        lambda node: recurrent.lstm(node, DynamicLstmOperands, transposed=True),
    ),
    "GatherBlockQuantized": Operator(
        Family.SHAPE,
        "table indices scales zero_points",
        "Looks up rows of a table of a few bits, with a scale for each block.",
        _packed_gather,
    ),
    "QEmbedLayerNormalization": Operator(
        Family.NORMALIZATION,
        f"ids segment_ids {' '.join(_EMBEDDING_WEIGHTS)} mask "
        + " ".join(f"{w}_{part}" for part in ("scale", "zero_point") for w in _EMBEDDING_WEIGHTS),
        "Looks up the 8-bit embeddings of each token, adds them and normalizes the sum.",
        lambda node: QuantizedEmbedding(option(node, "epsilon", 1e-12), len(node.outputs)),
    ),
    "EmbedLayerNormalization": Operator(
        Family.NORMALIZATION,
        "ids segment_ids words positions segments gain shift mask position_ids",
        "Looks up the embeddings of each token, adds them and normalizes the sum.",
        lambda node: NormalizedEmbedding(option(node, "epsilon", 1e-12), len(node.outputs)),
    ),
}
