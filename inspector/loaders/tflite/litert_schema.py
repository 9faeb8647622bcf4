"""TFLite's schema: the package of version 2.18, and what LiteRT has added since."""

import tflite

from inspector.loaders.tflite.schema import Schema

TFLITE = Schema(
    title="TFLite",
    package=tflite,
    # Old files fill only the first field; new ones put 127 there when the code does not fit.
    op_code=max,
    quantization_forms={2: "blockwise", 3: "multi-axis"},
    newer_names={
        "TensorType": {19: "INT2", 20: "UINT4", 21: "FLOAT8_E4M3FN", 22: "FLOAT8_E5M2"},
        "BuiltinOperator": {209: "STABLEHLO_CASE"},
        "BuiltinOptions2": {23: "StablehloCaseOptions"},
    },
    newer_fields={
        "StablehloCaseOptions": {"branch_subgraph_indices": lambda table: table.numbers(0, "i")},
        "FullyConnectedOptions": {"quant_spec": lambda table: table.blob(5) or None},
    },
)
