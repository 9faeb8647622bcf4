"""Nodes that nothing needs, and stored shapes that disagree with inferred ones."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from inspector.analysis.checks.finding import Finding, all_nodes, error, warning
from inspector.analysis.sizes import is_open, sizes_of
from inspector.dialects import dialect_of
from inspector.dialects.shapes import accepts_shape
from inspector.display.text import counted, listed
from inspector.errors import MALFORMED, InspectorError, ModelError
from inspector.ir import Model, Node, Tensor, dims_text
from inspector.ops.base import Operand


def unused_findings(model: Model) -> Iterator[Finding]:
    for graph in model.graphs:
        needed: set[Tensor] = set(graph.outputs)
        pending = [
            node
            for node in graph.nodes
            if not needed.isdisjoint(node.outputs) or _has_effects(model, node)
        ]
        used = set(pending)
        while pending:
            for tensor in filter(None, pending.pop().inputs):
                producer = graph.producer(tensor)
                if producer and producer not in used:
                    used.add(producer)
                    pending.append(producer)
        if unused := [node for node in graph.nodes if node not in used]:
            names = listed(f"{node.index} ({node.op})" for node in unused)
            message = f"No output depends on {counted(len(unused), 'node')}: {names}."
            yield warning("unused-nodes", message, *unused)


def _has_effects(model: Model, node: Node) -> bool:
    """An op that we do not know might do anything."""
    if not node.outputs or node.subgraphs or not dialect_of(model).knows(node):
        return True
    return any(tensor and tensor.is_variable for tensor in (*node.inputs, *node.outputs))


def shape_findings(model: Model) -> Iterator[Finding]:
    """Each node is judged on its inputs as stored, so one wrong shape does not spread."""
    dialect, sizes = dialect_of(model), sizes_of(model)
    wrong: set[Tensor | None] = set()
    for node in all_nodes(model):
        op, tensors = dialect.try_bind(node), [t for t in node.inputs if t is not None]
        if op is None or not wrong.isdisjoint(tensors):
            continue
        if any(t.size is None or sizes.shape(t) != t.shape for t in tensors):
            continue
        # A dynamic dim is stored as 1, which need not suit the op.
        if (sizes.unsettled or not sizes.assumed) and any(map(is_open, tensors)):
            continue
        operands = [
            t and Operand(t.shape, t.dtype, partial(getattr, t, "data") if t.is_constant else None)
            for t in node.inputs
        ]
        try:
            with np.errstate(all="ignore"):
                inferred = op.shapes(*operands)
        except (ModelError, ValueError, LookupError) as fault:
            dims = ", ".join(dims_text(tensor.shape) for tensor in tensors)
            message = f"It cannot take inputs of {dims}: {str(fault).rstrip('.')}."
            yield error("shape-mismatch", message, node)
            continue
        except (InspectorError, NotImplementedError, *MALFORMED):
            continue  # Not a matter of shapes.
        for tensor, shape in zip(node.outputs, inferred or (), strict=False):
            if not _agrees(tensor, tuple(shape)):
                wrong.add(tensor)
                message = (
                    f"{tensor.label!r} is stored as {tensor.dims}, but its inputs make it "
                    f"{dims_text(shape)}."
                )
                yield error("shape-mismatch", message, node)


def _agrees(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    # No dims at all is how some converters leave a shape to the runtime.
    return not tensor.shape or accepts_shape(tensor, shape)
