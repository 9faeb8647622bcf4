"""A model with other tensors. The IR is immutable, so all that refers to them is copied."""

from collections.abc import Callable
from dataclasses import fields, replace
from functools import cache
from typing import Any

from inspector.ir.graph import Graph, Node
from inspector.ir.model import Model
from inspector.ir.named import Named
from inspector.ir.tensor import Tensor


def with_tensors(model: Model, change: Callable[[Tensor], Tensor]) -> Model:
    """A plain model in which each tensor is what `change` makes of it."""
    changed = cache(change)

    def all_changed(tensors: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(tensor and changed(tensor) for tensor in tensors)

    def ends(owner: Any) -> dict[str, Any]:
        return {
            f"{kind}s": Named(kind, ((name, changed(tensor)) for name, tensor in named.items()))
            for kind, named in (("input", owner.inputs), ("output", owner.outputs))
        }

    def copied_node(node: Node) -> Node:
        parts = "inputs", "outputs", "intermediates"
        new: dict[str, Any] = {part: all_changed(getattr(node, part)) for part in parts}
        return replace(node, **new)

    def copied(graph: Graph) -> Graph:
        nodes = tuple(map(copied_node, graph.nodes))
        return replace(graph, tensors=all_changed(graph.tensors), nodes=nodes, **ends(graph))

    return replace(
        Model(**{f.name: getattr(model, f.name) for f in fields(Model) if f.init}),
        graphs=tuple(map(copied, model.graphs)),
        signatures=Named("signature", ((s.name, replace(s, **ends(s))) for s in model.signatures)),
        training=replace(model.training, labels=all_changed(model.training.labels)),
    )
