"""Nodes that one format spells out, and another keeps within a layer or has no need of."""

from collections.abc import Mapping

from inspector.analysis.comparing.arrangement import by_layout
from inspector.analysis.diffing.labels import DiffSide
from inspector.errors import InspectorError
from inspector.ir import Graph, Node
from inspector.ops.base.activation import Activation
from inspector.ops.base.kinds import Kind


def absorb(
    side: DiffSide, other: DiffSide, graph: Graph, matched: Mapping[Node, Node]
) -> set[Node]:
    """The unmatched nodes that are no change by themselves. Activations go to `side.fused`."""
    absorbed = set()
    for node in graph.nodes:
        source = node.input(0)
        if node in matched or source is None or len(node.outputs) != 1:
            continue
        layer = graph.producer(source)
        if _changes_layout(side, node) and node.outputs[0] not in graph.outputs:
            absorbed.add(node)
        elif (
            layer is not None
            and layer in matched
            and _has_fused_clamp(other, matched[layer])
            and not _has_fused_clamp(side, layer)
            and graph.consumers(source) == (node,)
            and source not in graph.outputs
            and side.encoding(source) == side.encoding(node.outputs[0])
            and (activation := _as_activation(side, node))
        ):
            side.fused[layer] = activation
            absorbed.add(node)
    return absorbed


def _has_fused_clamp(side: DiffSide, node: Node) -> bool:
    op = side.dialect.try_bind(node)
    return bool(op and op.fused_clamp())


def _as_activation(side: DiffSide, node: Node) -> Activation | None:
    """The fused activation that does what the node does."""
    op, bounds = side.dialect.try_bind(node), node.inputs[1:]
    if op is None or any(t and (t.size != 1 or not t.is_constant) for t in bounds):
        return None
    try:
        clamp = op.clamp_range(*(tensor.data if tensor else None for tensor in bounds))
    except InspectorError:
        return None
    return next((each for each in Activation if clamp and each.clamp == clamp), None)


def _changes_layout(side: DiffSide, node: Node) -> bool:
    """A transposition between known layouts. The nodes that read it are judged by theirs."""
    source, op = node.input(0), side.dialect.try_bind(node)
    arrangement = source and by_layout(source, node.outputs[0])
    return bool(arrangement and arrangement.order and op and op.kind == Kind.TRANSPOSE)
