"""One thing that is wrong with a model."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from inspector.display.result import Record
from inspector.ir import Model, Node


class Severity(StrEnum):
    ERROR = auto()
    """The model gives wrong results, cannot run on the target, or is over a limit."""
    WARNING = auto()
    """The model works, but wastes time, memory or accuracy."""


@dataclass(frozen=True)
class Finding:
    check: str
    """A fixed word for scripts, such as `float-island`."""
    severity: Severity
    message: str
    nodes: tuple[Node, ...] = ()

    @property
    def node(self) -> Node | None:
        """The first of its nodes; None if it is about the whole model."""
        return self.nodes[0] if self.nodes else None

    def record(self) -> Record:
        node = self.node
        return {
            "severity": self.severity.value,
            "check": self.check,
            "graph": node and node.graph,
            "node": node and node.index,
            "op": node and node.op,
            "message": self.message,
        }


def error(check: str, message: str, *nodes: Node) -> Finding:
    return Finding(check, Severity.ERROR, message, nodes)


def warning(check: str, message: str, *nodes: Node) -> Finding:
    return Finding(check, Severity.WARNING, message, nodes)


def all_nodes(model: Model) -> Iterator[Node]:
    return (node for graph in model.graphs for node in graph.nodes)
