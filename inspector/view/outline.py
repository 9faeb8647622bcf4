"""The tree of groups that a model is drawn as."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from inspector.analysis.calls import graph_label
from inspector.binding.weights import weights_of
from inspector.ir import Graph, Model, Node
from inspector.ir.model import once_per_model
from inspector.view.divider import divided, scopes_of
from inspector.view.folding import Folding
from inspector.view.groups import Group, Member, Role


class Outline:
    """The groups of a model. The first ones are its graphs, and share those graphs' numbers.

    The others are numbered from `first_number`, so that two outlines can share a catalog.
    """

    def __init__(
        self, model: Model, roots: Sequence[Group], folding: Folding, first_number: int
    ) -> None:
        self.folding, self.folded = folding, folding.into
        self.home: dict[Node, Group] = {}
        """The group that shows each node."""
        self.callers: dict[int, Node] = {}
        self.groups = list(roots)
        for at, group in enumerate(self.groups):  # The list grows as groups are found.
            group.index = at if at < len(roots) else first_number + at - len(roots)
            for member in group.members:
                if isinstance(member, Group):
                    member.parent = group
                    self.groups.append(member)
                else:
                    self.home[member] = group
                    for called in member.subgraphs:
                        self.callers.setdefault(called, member)
        self.home.update({node: self.home[shown] for node, shown in self.folded.items()})
        for home, count in Counter(self.home.values()).items():
            for group in home.outwards():
                group.size += count
        self._size_scopes(model)

    def _size_scopes(self, model: Model) -> None:
        """A group that is a scope counts that scope's nodes, as the table of costs does.

        What several scopes share, such as a constant or a mask, may be drawn with another.
        """
        named = [group for group in self.groups if group.scope and group.role is not Role.RUN]
        aside = {node for group in self.groups if group.role is Role.SIDE for node in group.nodes}
        for graph in {group.graph for group in named}:
            scopes = scopes_of(model, graph)
            own = [n for n in scopes if n not in self.folded and n not in aside]
            depths = {len(group.scope) for group in named}
            every = _by_scope(scopes.values(), depths)
            drawn = _by_scope(map(scopes.__getitem__, own), depths)
            for group in (group for group in named if group.graph == graph):
                if drawn[group.scope] == len(set(group.nodes) - aside):
                    group.size = every[group.scope]
        for run in (group for group in self.groups if group.role is Role.RUN):
            run.size = sum(block.size for block in run.members if isinstance(block, Group))

    def trail(self, group: Group) -> list[Group]:
        """The way down to `group`, through the nodes that call its graph."""
        trail: dict[Group, None] = {}
        step: Group | None = group
        while step is not None and step not in trail:
            trail[step] = None
            caller = self.callers.get(step.graph) if step.graph else None
            step = step.parent or (caller and self.home[caller])
        return list(reversed(trail))


def _by_scope(paths: Iterable[list[str]], depths: set[int]) -> defaultdict[tuple[str, ...], int]:
    """How many of the paths lie within each scope of these depths."""
    counts = defaultdict[tuple[str, ...], int](int)
    for path, count in Counter(map(tuple, paths)).items():
        for depth in depths:
            if depth <= len(path):
                counts[path[:depth]] += count
    return counts


def root_group(model: Model, graph: Graph, nodes: list[Node], cards: list[Member]) -> Group:
    return Group(
        Role.GRAPH, graph_label(model, graph), graph.index, nodes, divided(model, graph, cards)
    )


@once_per_model
def outline_of(model: Model) -> Outline:
    """The file as it is: each node has a card, except those that only decode a weight."""
    folding, roots = Folding(), []
    for graph in model.graphs:
        folding.fold_into_users(graph, weights_of(model).decoders)
        nodes = [node for node in graph.nodes if node not in folding.into]
        roots.append(root_group(model, graph, nodes, [*nodes]))
    return Outline(model, roots, folding, len(roots))
