"""Look inside neural-network models: draw them, run them and keep every tensor."""

from inspector.api.model import Model, load
from inspector.api.samples import sample, samples
from inspector.api.trace import Trace
from inspector.dialects.custom import register_op, unregister_op
from inspector.errors import (
    InputError,
    InspectorError,
    LimitError,
    ModelError,
    NotFoundError,
    RunError,
    RunInterrupted,
    UnsupportedError,
)
from inspector.ir import Loss, Node, Optimizer, Reduction, Tensor, TensorFormat
from inspector.ir.formats import convert_format
from inspector.limits import limits
from inspector.summary import SummaryState
from inspector.version import __version__

__all__ = [
    "InputError",
    "InspectorError",
    "LimitError",
    "Loss",
    "Model",
    "ModelError",
    "Node",
    "NotFoundError",
    "Optimizer",
    "Reduction",
    "RunError",
    "RunInterrupted",
    "SummaryState",
    "Tensor",
    "TensorFormat",
    "Trace",
    "UnsupportedError",
    "__version__",
    "convert_format",
    "limits",
    "load",
    "register_op",
    "sample",
    "samples",
    "unregister_op",
]
