"""What a node does, in words that are the same in every format."""

from inspector.ir import Node
from inspector.ops.arithmetic import Binary
from inspector.ops.base import Op
from inspector.ops.dense import FullyConnected, MatrixProduct
from inspector.ops.reductions import Reduce
from inspector.ops.unary import Unary


def kind_of(node: Node, op: Op | None) -> str:
    """Equal for nodes that compute the same function, whatever their arguments."""
    match op:
        case None:
            return node.op
        case FullyConnected() | MatrixProduct():
            return "matrix product"
        case Unary() | Binary():
            return op.function.name
        case Reduce():
            return f"reduce to {op.reduction.name}"
    return type(op).__name__
