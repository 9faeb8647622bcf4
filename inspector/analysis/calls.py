"""How a model's graphs call each other."""

from inspector.ir import Graph, Model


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


def graph_label(model: Model, graph: Graph) -> str:
    signature = next((s.name for s in model.signatures if s.graph == graph.index), "")
    return signature or graph.name or (f"graph {graph.index}" if graph.index else "main")
