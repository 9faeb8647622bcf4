"""Which nodes get no card of their own, and how the edges run past them."""

from collections.abc import Collection
from typing import Any

from inspector.analysis.patterns import Pattern, PatternKind
from inspector.analysis.patterns.dataflow import by_index
from inspector.analysis.patterns.linear import DYNAMIC_QUANTIZE
from inspector.analysis.patterns.plumbing import Plumbing, is_float
from inspector.ir import Graph, Node, Tensor
from inspector.ops.base.kinds import Kind, Trait

_FEW_NODES = 40
"""In a graph this small, even a node that does nothing may be what the reader came to see."""
_FEW_ELEMENTS = 64
_KEEP_SHAPES_KNOWN = {Kind.RESHAPE, Kind.DEQUANTIZE, Kind.CAST, "maximum"}


class Folding:
    def __init__(self) -> None:
        self.into: dict[Node, Node] = {}
        """For each folded node, the node whose card stands for it."""
        self.copies: dict[Tensor, list[Tensor]] = {}
        """What the conversions that are folded into an edge make of its tensor."""
        self.shape_arithmetic: set[Node] = set()
        self._origins: dict[Tensor, Tensor] = {}

    def origin(self, tensor: Tensor) -> Tensor:
        """The tensor at the start of the edge that carries this one."""
        return self._origins.get(tensor, tensor)

    def users(self, graph: Graph, tensor: Tensor) -> list[Node]:
        """The drawn nodes at the ends of a tensor's edges."""
        carried = tensor, *self.copies.get(tensor, ())
        return [user for t in carried for user in graph.consumers(t) if user not in self.into]

    def fold_into_users(self, graph: Graph, nodes: Collection[Node]) -> None:
        """Each goes with its first user, unless it has none or gives an output of the graph."""
        outputs, into = set(graph.outputs), self.into
        for node in filter(nodes.__contains__, reversed(graph.nodes)):
            if node not in into and outputs.isdisjoint(node.outputs):
                users = next(filter(None, map(graph.consumers, node.outputs)), ())
                if users and users[0].index > node.index:
                    into[node] = into.get(users[0], users[0])

    def fold_plumbing(
        self, plumbing: Plumbing, patterns: Collection[Pattern], decoders: Collection[Node]
    ) -> None:
        graph = plumbing.graph
        conversions = self._fold_conversions(plumbing, patterns, decoders)
        sizes = plumbing.sizes - _leading_to_outputs(plumbing)
        # Exporters make some tensors just to read their shape.
        for node in sorted(plumbing.of_kind(*_KEEP_SHAPES_KNOWN), key=by_index, reverse=True):
            users = graph.consumers(node.outputs[0])
            is_unseen = node not in self.into and users and sizes.issuperset(users)
            if is_unseen and node.outputs[0] not in graph.outputs:
                sizes.add(node)
        settings: set[Any] = {None, *decoders, *sizes}
        for node in sorted(plumbing.constants - settings, key=by_index):
            makers = map(graph.producer, filter(None, node.inputs))
            if settings.issuperset(makers) and _only_restates(plumbing, node):
                settings.add(node)
        self.fold_into_users(graph, settings | conversions)
        self.shape_arithmetic |= sizes & self.into.keys()

    def _fold_conversions(
        self, plumbing: Plumbing, patterns: Collection[Pattern], decoders: Collection[Node]
    ) -> set[Node]:
        """Each goes with the node whose result it converts. Gives those of the graph's inputs."""
        graph, of_inputs = plumbing.graph, set()
        is_crowded = bool(patterns) and len(graph.nodes) > _FEW_NODES
        linear = {node for p in patterns if p.kind is PatternKind.LINEAR for node in p.nodes}
        quantizers = plumbing.of_kind(DYNAMIC_QUANTIZE)
        for node in sorted([*plumbing.conversions, *quantizers], key=by_index):
            if not (x := node.input(0)) or not _is_on_edge(plumbing, node, is_crowded, linear):
                continue
            origin = self.origin(x)
            if maker := graph.producer(origin):
                if maker.index >= node.index or maker in decoders or origin in plumbing.settings:
                    continue
                self.into[node] = maker
            elif _ends_in_a_card(plumbing, node):
                of_inputs.add(node)
            else:
                continue
            self._origins.update(dict.fromkeys(node.outputs, origin))
            self.copies.setdefault(origin, []).extend(node.outputs)
        return of_inputs


def _is_on_edge(plumbing: Plumbing, node: Node, is_crowded: bool, linear: set[Node]) -> bool:
    graph, kind, x = plumbing.graph, plumbing.kinds[node], node.inputs[0]
    if kind == DYNAMIC_QUANTIZE and node not in linear:  # Several linear layers share it.
        users = [user for t in node.outputs for user in graph.consumers(t)]
        return bool(users) and linear.issuperset(users)
    if node not in plumbing.conversions or x is None:
        return False
    if kind == Kind.QUANTIZE:
        return _starts_pair(plumbing, node)
    if kind == Kind.DEQUANTIZE:
        return _starts_pair(plumbing, graph.producer(x))
    return is_crowded and x.dtype == node.outputs[0].dtype


def _starts_pair(plumbing: Plumbing, node: Node | None) -> bool:
    if not node or plumbing.kinds[node] != Kind.QUANTIZE or node not in plumbing.conversions:
        return False
    users = plumbing.graph.consumers(node.outputs[0])
    return bool(users) and all(plumbing.kinds[user] == Kind.DEQUANTIZE for user in users)


def _ends_in_a_card(plumbing: Plumbing, conversion: Node) -> bool:
    """Whether no chain of conversions from here ends unused or as an output of the graph."""
    graph, chain = plumbing.graph, [conversion]
    for node in chain:
        users = graph.consumers(node.outputs[0])
        if not users or node.outputs[0] in graph.outputs:
            return False
        chain += [
            user for user in users if user in plumbing.conversions and user.index > node.index
        ]
    return True


def _leading_to_outputs(plumbing: Plumbing) -> set[Node]:
    """Shape arithmetic that the graph gives out is its work, and not its plumbing."""
    found, tensors = set[Node](), list(plumbing.graph.outputs)
    for tensor in tensors:
        node = plumbing.graph.producer(tensor)
        if node and node in plumbing.sizes and node not in found:
            found.add(node)
            tensors += filter(None, node.inputs)
    return found


def _only_restates(plumbing: Plumbing, node: Node) -> bool:
    """Whether a node on constants just rearranges a weight, or works out a setting."""
    result = node.outputs[0]
    is_setting = result.size is not None and result.size <= (
        1 if is_float(result) else _FEW_ELEMENTS
    )
    return Trait.MOVES_DATA in plumbing.ops[node].traits or (is_setting and not result.quantization)
