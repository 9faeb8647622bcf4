"""How a model's graphs call each other."""

from inspector.ir import Graph, Model, Node, Tensor


def callees_first(model: Model) -> list[Graph]:
    order, seen = [], set()
    stack = [(graph, False) for graph in model.graphs]
    while stack:
        graph, expanded = stack.pop()
        if expanded:
            order.append(graph)
        elif graph not in seen:
            seen.add(graph)
            stack.append((graph, True))
            stack += [(model.graphs[at], False) for node in graph.nodes for at in node.subgraphs]
    return order


def entry_label(model: Model, graph: Graph) -> str:
    names = (signature.name for signature in model.signatures if signature.graph == graph.index)
    return next(names, graph.name) or f"graph {graph.index}"


def used_tensors(model: Model, node: Node) -> list[Tensor]:
    """A node's operands, and the outer values that its graphs use directly, as in ONNX."""
    used = [tensor for tensor in node.inputs if tensor is not None]
    if node.subgraphs:
        captured = model.derived("captured", lambda: _captured(model))
        used += [tensor for index in node.subgraphs for tensor in captured[index]]
    return used


def _captured(model: Model) -> dict[int, set[Tensor]]:
    captured: dict[int, set[Tensor]] = {}
    for graph in callees_first(model):
        used: set[Tensor | None] = set(graph.outputs)
        for node in graph.nodes:
            used.update(node.inputs, *(captured.get(index, ()) for index in node.subgraphs))
        captured[graph.index] = {t for t in used if t is not None and t.graph != graph.index}
    return captured
