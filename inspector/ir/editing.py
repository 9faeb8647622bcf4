"""Edits. The IR is immutable, so each gives a new tensor, graph or model."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import msgspec

from inspector.ir.arrays import Array
from inspector.ir.graph import Graph, Node
from inspector.ir.model import Model, recast
from inspector.ir.named import Named
from inspector.ir.tensor import Storage, Tensor

edited = msgspec.structs.replace
"""A node or a tensor with some fields changed, as in `edited(tensor, name="x")`."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EditedStorage(Storage):
    loaded: Storage


def with_values(tensor: Tensor, values: Array) -> Tensor:
    """A constant with other values. It remembers the storage that it was loaded with."""
    old = tensor.storage.loaded if isinstance(tensor.storage, EditedStorage) else tensor.storage
    if old is None or values.tobytes() == old.array.tobytes():
        return edited(tensor, storage=old)
    new = EditedStorage(values.view, old.nbytes, old.place, old.sparse, loaded=old)
    return edited(tensor, storage=new)


def constants_of(model: Model) -> Iterator[tuple[Tensor, Storage]]:
    return ((t, t.storage) for graph in model.graphs for t in graph.tensors if t.storage)


def with_replaced(graph: Graph, new: Mapping[Any, Tensor]) -> Graph:
    """The graph with other tensors in place of some. Nodes that use none of those are shared."""

    def swapped(tensors: tuple[Any, ...]) -> tuple[Any, ...]:
        return tuple(map(new.get, tensors, tensors))

    def rewired(node: Node) -> Node:
        inputs, outputs = swapped(node.inputs), swapped(node.outputs)
        intermediates = node.intermediates and swapped(node.intermediates)
        if (inputs, outputs, intermediates) == (node.inputs, node.outputs, node.intermediates):
            return node
        return edited(node, inputs=inputs, outputs=outputs, intermediates=intermediates)

    if not new:
        return graph
    nodes = tuple(map(rewired, graph.nodes))
    ends = _ends(graph, lambda tensor: new.get(tensor, tensor))
    return replace(graph, tensors=swapped(graph.tensors), nodes=nodes, **ends)


def with_tensors(model: Model, change: Callable[[Tensor], Tensor]) -> Model:
    """A plain model in which each tensor is what `change` makes of it."""
    changed = cache(change)
    graphs = (with_replaced(g, {t: changed(t) for t in g.tensors}) for g in model.graphs)
    signatures = ((s.name, replace(s, **_ends(s, changed))) for s in model.signatures)
    return replace(
        recast(model, Model),
        graphs=tuple(graphs),
        signatures=Named("signature", signatures),
        training=replace(model.training, labels=tuple(map(changed, model.training.labels))),
    )


def _ends(owner: Any, change: Callable[[Tensor], Tensor]) -> dict[str, Any]:
    return {
        f"{kind}s": Named(kind, ((name, change(tensor)) for name, tensor in named.items()))
        for kind, named in (("input", owner.inputs), ("output", owner.outputs))
    }
