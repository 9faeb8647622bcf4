"""The candidate's graph with its conversions looked through.

A *value* is a tensor together with its quantized and dequantized copies, and goes by the first of
them. A *compute node* makes a new value from the inputs.
"""

from inspector.analysis.comparing.layers import converts, kind_of
from inspector.analysis.comparing.matching import Matches, TensorMatch
from inspector.ir import Model, Node, Tensor
from inspector.ops.base.context import Arithmetic
from inspector.ops.base.kinds import Kind
from inspector.runtime.plan import PlanStep, plan_for


class LogicalGraph:
    def __init__(self, model: Model, graph: int, matches: Matches) -> None:
        self.graph = model.graphs[graph]
        self.value_of = {tensor: tensor for tensor in self.graph.inputs}
        self.copies = {tensor: [tensor] for tensor in self.graph.inputs}
        """For each value, its tensors in the order that they are computed."""
        self.compute_nodes: list[Node] = []
        self.readers: dict[Tensor, list[Node]] = {}
        """For each value, the compute nodes that read it."""
        for step in plan_for(model, graph, Arithmetic.LITERT).steps:
            if not step.constant:
                self._add(step)
        self.matches: dict[Tensor, TensorMatch] = {}
        """By value. Where a clamp is left to the quantizer's range, the match is the clamp's."""
        for value, tensors in self.copies.items():
            direct = [matches[t] for t in tensors if t in matches and matches[t].source is None]
            if direct:
                self.matches[value] = direct[-1]

    def _add(self, step: PlanStep) -> None:
        node, source = step.node, step.node.input(0)
        if source is not None and source in self.value_of and _converts(step):
            self.value_of[node.outputs[0]] = self.value_of[source]
            self.copies[self.value_of[source]].append(node.outputs[0])
            return
        self.compute_nodes.append(node)
        for value in self.operands(node):
            self.readers.setdefault(value, []).append(node)
        for tensor in node.outputs:
            self.value_of[tensor], self.copies[tensor] = tensor, [tensor]

    def operands(self, node: Node) -> list[Tensor]:
        """The values that the node reads."""
        return list(dict.fromkeys(self.value_of[t] for t in node.inputs if t in self.value_of))

    def producer(self, tensor: Tensor) -> Node | None:
        """The compute node that makes the tensor's value. An input has none."""
        return self.graph.producer(self.value_of[tensor])

    def match(self, tensor: Tensor) -> TensorMatch | None:
        return self.matches.get(self.value_of.get(tensor, tensor))

    def rounded(self, value: Tensor) -> Tensor:
        """The first copy that is stored in fewer bits than float32, or else the value itself."""
        return next((t for t in self.copies[value] if t.quantization or t.bits < 32), value)


def _converts(step: PlanStep) -> bool:
    """A fake quantization stays in float, so there is no scale of a tensor to repair."""
    return converts(step) and len(step.node.outputs) == 1 and kind_of(step) != Kind.FAKE_QUANTIZE
