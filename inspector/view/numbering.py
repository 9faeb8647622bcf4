"""One number for each node and tensor of a model, whichever graph it is in."""

from itertools import accumulate

from inspector.ir import Model, Node, Tensor
from inspector.ir.model import once_per_model


class Numbering:
    def __init__(self, model: Model) -> None:
        graphs = model.graphs
        self.nodes = [node for graph in graphs for node in graph.nodes]
        self.tensors = [tensor for graph in graphs for tensor in graph.tensors]
        self.first_nodes = [0, *accumulate(len(graph.nodes) for graph in graphs)]
        self.first_tensors = [0, *accumulate(len(graph.tensors) for graph in graphs)]

    def node(self, node: Node) -> int:
        return self.first_nodes[node.graph] + node.index

    def tensor(self, tensor: Tensor) -> int:
        return self.first_tensors[tensor.graph] + tensor.index


@once_per_model
def numbering_of(model: Model) -> Numbering:
    return Numbering(model)
