"""Nodes that nothing needs, and stored shapes and types that disagree with inferred ones."""

from collections.abc import Iterator
from itertools import filterfalse

import numpy as np

from inspector.analysis.checks.finding import Finding, all_nodes, error, warning
from inspector.analysis.sizes import is_open, sizes_of
from inspector.binding import dialect_of
from inspector.binding.propagation import accepts_shape, stored_operand
from inspector.display.text import counted, listed
from inspector.errors import MALFORMED, InspectorError, ModelError
from inspector.ir import Model, Node, Shape, Tensor, dims_text
from inspector.ops.base.op import Operand
from inspector.targets import int8_spec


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


def type_findings(model: Model) -> Iterator[Finding]:
    if model.format in int8_spec.FORMATS:
        return  # Their runtimes retype such a result without complaint, as `model.notes` says.
    for node in all_nodes(model):
        for tensor in node.outputs:
            if tensor.declared_bits is not None:
                message = (
                    f"The file gives {tensor.label!r} another type than the {tensor.type_name} "
                    "that its inputs make it."
                )
                yield error("type-mismatch", message, node)


@np.errstate(all="ignore")
def shape_findings(model: Model) -> list[Finding]:
    """Each node is judged on its inputs as stored, so one wrong shape does not spread."""
    dialect, operands, found = dialect_of(model), _operands(model), []
    for node in filterfalse(sizes_of(model).confirms, all_nodes(model)):
        op = dialect.try_bind(node)
        if op is None or not all(map(operands.__contains__, node.inputs)):
            continue
        try:
            with dialect.blaming(node):
                inferred = op.shapes(*map(operands.get, node.inputs))
        except (ModelError, ValueError, LookupError) as fault:
            dims = ", ".join(dims_text(tensor.shape) for tensor in filter(None, node.inputs))
            message = f"It cannot take inputs of {dims}: {str(fault).rstrip('.')}."
            found.append(error("shape-mismatch", message, node))
            continue
        except (InspectorError, NotImplementedError, *MALFORMED):
            continue  # Not a matter of shapes.
        for tensor, shape in zip(node.outputs, map(tuple, inferred or ()), strict=False):
            if not _agrees(tensor, shape):
                operands.pop(tensor, None)
                found.append(_wrong_shape(node, tensor, shape))
    return [*found, *_stale_dims(model, {finding.node for finding in found})]


def _stale_dims(model: Model, reported: set[Node | None]) -> Iterator[Finding]:
    """Fixed dims that are wrong beside a dynamic one, where they first appear."""
    sizes = sizes_of(model)
    for node in all_nodes(model):
        if node not in reported and not any(t and sizes.is_stale(t) for t in node.inputs):
            for tensor in filter(sizes.is_stale, node.outputs):
                yield _wrong_shape(node, tensor, sizes.shape(tensor) or ())


def _wrong_shape(node: Node, tensor: Tensor, shape: Shape) -> Finding:
    stored = f"{tensor.label!r} is stored as {tensor.dims}"
    return error("shape-mismatch", f"{stored}, but its inputs make it {dims_text(shape)}.", node)


def _operands(model: Model) -> dict[Tensor | None, Operand | None]:
    """The tensors whose stored shapes an op can be held to, and None for an omitted one."""
    sizes = sizes_of(model)
    # A dynamic dim is stored as 1, which need not suit the op.
    only_fixed = sizes.unsettled or not sizes.assumed
    return {None: None} | {
        t: stored_operand(t)
        for graph in model.graphs
        for t in graph.tensors
        if t.size is not None and sizes.shape(t) == t.shape and not (only_fixed and is_open(t))
    }


def _agrees(tensor: Tensor, shape: tuple[int, ...]) -> bool:
    # No dims at all is how some converters leave a shape to the runtime.
    return not tensor.shape or accepts_shape(tensor, shape)
