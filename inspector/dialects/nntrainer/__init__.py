"""nntrainer's layers. TFLite's ops are known too, since a backbone may be made of them."""

from inspector.dialects import tflite
from inspector.dialects.nntrainer.graph import complete
from inspector.dialects.nntrainer.layers import OPERATORS
from inspector.dialects.table import Dialect

DIALECT = Dialect(
    "nntrainer",
    {**tflite.DIALECT.operators, **{("", op): entry for op, entry in OPERATORS.items()}},
    labels={**tflite.DIALECT.labels, "kernel_size": "filter", "pool_size": "filter"},
    unset=tflite.DIALECT.unset,
    complete=complete,
)
