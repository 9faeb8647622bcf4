"""Nodes, graphs and signatures."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, final

from inspector.ir.immutable import GraphElement, Immutable
from inspector.ir.named import Named
from inspector.ir.tensor import Tensor


class Scope(NamedTuple):
    """One call of a module of the program that the model was exported from."""

    path: str
    """From the model down, such as `layer1.0.conv1`."""
    class_name: str
    call: int = 0
    """How many calls of the module came before."""


class ModuleResult(NamedTuple):
    """A tensor that one call of a module returns."""

    scope: tuple[Scope, ...]
    key: str
    """Its place in what the module returns, such as `[1][0]`; empty for a lone tensor."""
    tensor_name: str


@final
class Node(GraphElement, frozen=True):
    """One operation, in the file's own words. Its identity is (graph, index)."""

    graph: int
    index: int
    op: str
    name: str
    inputs: tuple[Tensor | None, ...]
    """In the file's order; an omitted operand keeps its slot as None."""
    outputs: tuple[Tensor, ...]
    attributes: Mapping[str, Any]
    domain: str = ""
    """Empty for the format's own ops; `custom`, or the file's word, for the others."""
    version: int = 1
    subgraphs: tuple[int, ...] = ()
    """The graphs that this node calls: branches, loop bodies, decompositions."""
    intermediates: tuple[Tensor, ...] = ()
    """Tensors that only describe the quantization of steps inside the op."""
    undecoded: tuple[str, ...] = ()
    """What the loader could not make sense of, in words."""
    captures: tuple[tuple[int, ...], ...] = ()
    """For each subgraph, the slots of the outer values that it uses by name, as ONNX's can.

    They follow the file's own operands here, and the subgraph takes them as its last inputs.
    """
    scope: tuple[Scope, ...] = ()
    """The modules that it was written in, outermost first, if the file tells them."""

    @property
    def key(self) -> tuple[int, int]:
        return self.graph, self.index

    @property
    def label(self) -> str:
        """How messages refer to the node."""
        place = f" of graph {self.graph}" if self.graph else ""
        return f"node {self.index}{place} ({self.op})"

    def input(self, slot: int) -> Tensor | None:
        """The operand in `slot`, or None if it is omitted or left off the end."""
        return self.inputs[slot] if slot < len(self.inputs) else None

    def __repr__(self) -> str:
        return f"<Node {self.index} {self.op!r} {self.name!r}>"


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Immutable):
    index: int
    name: str
    tensors: tuple[Tensor, ...]
    """A tensor's position here is its `index`."""
    nodes: tuple[Node, ...]
    inputs: Named[Tensor]
    outputs: Named[Tensor]
    module_results: tuple[ModuleResult, ...] = ()
    """Only for the modules whose nodes do not tell what they return."""

    def producer(self, tensor: Tensor) -> Node | None:
        return self._producers.get(tensor)

    def consumers(self, tensor: Tensor) -> tuple[Node, ...]:
        return self._consumers.get(tensor, ())

    @cached_property
    def _producers(self) -> dict[Tensor, Node]:
        return {tensor: node for node in self.nodes for tensor in node.outputs}

    @cached_property
    def _consumers(self) -> dict[Tensor | None, tuple[Node, ...]]:
        found: dict[Tensor | None, list[Node]] = {}
        for node in self.nodes:
            for tensor in dict.fromkeys(node.inputs):
                found.setdefault(tensor, []).append(node)
        return {tensor: tuple(nodes) for tensor, nodes in found.items()}

    def __repr__(self) -> str:
        return f"<Graph {self.index} {self.name!r}: {len(self.nodes)} nodes>"


@dataclass(frozen=True, eq=False)
class Signature(Immutable):
    """An entry point: a graph, with its own names and order for the inputs and outputs."""

    name: str
    graph: int
    inputs: Named[Tensor]
    outputs: Named[Tensor]
