"""What a diff found."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from inspector.analysis.cost import cost_of
from inspector.analysis.diffing.differences import Difference
from inspector.display.plain import json_safe
from inspector.display.result import Record, Section
from inspector.display.showable import Showable
from inspector.display.text import shorten
from inspector.ir import Model, Node

_NAME_WIDTH = 32
_FIGURES = {"macs": "MACs", "parameters": "parameters", "weight_bytes": "weight bytes"}


@dataclass(frozen=True, repr=False)
class Change:
    kind: Literal["added", "removed", "changed"]
    new: Node | None
    """The node in the second model."""
    old: Node | None
    """The node in the first."""
    differences: tuple[Difference, ...] = ()
    follows: Node | None = None
    precedes: Node | None = None
    """For a removed node: the nodes of the second model that it stood between. None at an end."""

    @property
    def node(self) -> Node:
        """The second model's node, or the first's if it was removed."""
        node = self.new or self.old
        assert node is not None
        return node

    def details(self) -> list[str]:
        if self.kind != "removed":
            return [str(difference) for difference in self.differences] or [""]
        after = f", after {self.follows.label}" if self.follows else ""
        return [f"was node {self.node.index}{after}"]

    def __repr__(self) -> str:
        return f"<{self.kind} {self.node.label}: {'; '.join(self.details())}".rstrip(": ") + ">"


class Amount(NamedTuple):
    before: int
    after: int

    @property
    def change(self) -> int:
        return self.after - self.before

    def __str__(self) -> str:
        if not self.change:
            return f"{self.after:,}, unchanged"
        share = f", {self.change / self.before:+.1%}" if self.before else ""
        return f"{self.before:,} → {self.after:,} ({self.change:+,}{share})"


@dataclass(frozen=True, repr=False)
class Diff(Showable):
    a: Model
    b: Model
    changes: tuple[Change, ...]
    """One for each node that was added, removed or changed, in `b`'s order."""
    general: tuple[Difference, ...]
    """Differences in the inputs, outputs, signatures, opsets, metadata and training."""
    twins: Mapping[Node, Node]
    """The node of `b` for each node of `a` that is still there."""
    noise: tuple[Change, ...] = ()
    """Floats that differ only by rounding. They are not among the changes."""

    @property
    def rows(self) -> tuple[Change, ...]:
        return self.changes

    @property
    def added(self) -> list[Change]:
        return [change for change in self.changes if change.kind == "added"]

    @property
    def removed(self) -> list[Change]:
        return [change for change in self.changes if change.kind == "removed"]

    @property
    def changed(self) -> list[Change]:
        return [change for change in self.changes if change.kind == "changed"]

    @property
    def identical(self) -> bool:
        """Names, numbering, the order of the nodes, the format and float noise do not count."""
        return not (self.changes or self.general)

    @cached_property
    def cost(self) -> dict[str, Amount]:
        """`macs`, `parameters` and `weight_bytes`."""
        costs = cost_of(self.a), cost_of(self.b)
        return {name: Amount(*(getattr(cost, name) for cost in costs)) for name in _FIGURES}

    @property
    def at_least(self) -> bool:
        """Whether either model's MACs are only a lower bound."""
        return cost_of(self.a).at_least or cost_of(self.b).at_least

    def macs_change(self, change: Change) -> int | None:
        """How many more MACs the change takes. None if it is not known.

        >>> found = inspector.diff(float_model, model)
        >>> found.macs_change(found.changed[0])
        0
        """
        before = cost_of(self.a)[change.old].macs if change.old else 0
        after = cost_of(self.b)[change.new].macs if change.new else 0
        return None if before is None or after is None else after - before

    def by_node(self) -> dict[Node, str]:
        """`added` or `changed` for nodes of `b`, as an overlay takes it.

        >>> inspector.diff(float_model, model).by_node()[model.nodes[0]]
        'changed'
        """
        return {change.new: change.kind for change in self.changes if change.new}

    def _on_graph(self) -> tuple[Any, dict[str, Any]]:
        return self.b, {"diff": self}

    def sections(self) -> list[Section]:
        counts = {"added": self.added, "removed": self.removed, "changed": self.changed}
        tally = ", ".join(f"{len(changes):,} {kind}" for kind, changes in counts.items())
        lines = ["No differences."] if self.identical else [f"Nodes: {tally}."]
        if self.noise:
            lines[0] = "No differences beyond float noise." if self.identical else lines[0]
            largest = max(d.max_change or 0 for change in self.noise for d in change.differences)
            size = f", by up to {largest:.2g}" if largest else ""
            lines.append(
                f"Set apart: rounding moves floats in {len(self.noise):,} of the nodes{size}."
            )
        if self.a.format != self.b.format:
            lines.append(f"The formats are {self.a.format} and {self.b.format}.")
        lines += map(str, self.general)
        figures = {title: str(self.cost[name]) for name, title in _FIGURES.items()}
        figures["MACs"] += "; these are lower bounds" * self.at_least
        rows = [
            {
                "change": "" if at else change.kind,
                "graph": change.node.graph or None,
                "node": change.new and change.new.index,
                "op": "" if at else change.node.op,
                "name": "" if at else shorten(change.node.name, _NAME_WIDTH),
                "MACs": None if at else self.macs_change(change) or None,
                "what": detail,
            }
            for change in self.changes
            for at, detail in enumerate(change.details())
        ]
        head = Section(f"From {self.a.name} to {self.b.name}", lines, figures)
        return [head, Section("Changes", rows=rows)] if rows else [head]

    def to_records(self) -> list[Record]:
        return self._records(self.changes)

    def _records(self, changes: tuple[Change, ...]) -> list[Record]:
        return [
            {
                "kind": change.kind,
                "graph": change.node.graph,
                "node": change.new and change.new.index,
                "old_node": change.old and change.old.index,
                "op": change.node.op,
                "name": change.node.name,
                "follows": change.follows and change.follows.index,
                "precedes": change.precedes and change.precedes.index,
                "macs_change": self.macs_change(change),
                "differences": [difference._asdict() for difference in change.differences],
            }
            for change in changes
        ]

    def to_dict(self) -> Record:
        cost = {name: both._asdict() | {"change": both.change} for name, both in self.cost.items()}
        return json_safe(
            {
                "a": self.a.name,
                "b": self.b.name,
                "identical": self.identical,
                "cost": cost | {"at_least": self.at_least},
                "general": [difference._asdict() for difference in self.general],
                "changes": self.to_records(),
                "noise": self._records(self.noise),
            }
        )
