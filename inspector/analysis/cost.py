"""Multiply-accumulates, parameters and bytes, for each node, each group and the model."""

import math
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache, reduce
from typing import Any, NamedTuple

from inspector.analysis.calls import callees_first, graph_label
from inspector.analysis.formulas import CountFormula, formula_of, formula_sizes_of
from inspector.analysis.parameters import parameter_counts, weight_tensors
from inspector.analysis.scopes import name_scopes
from inspector.analysis.sizes import Sizes, sizes_of, storage_key, stored_bytes
from inspector.binding import Dialect, Family, dialect_of
from inspector.binding.weights import weights_of
from inspector.display.result import Record, Section, Unabridged
from inspector.display.showable import Showable
from inspector.display.text import bytes_text, counted, listed
from inspector.errors import MALFORMED, InspectorError
from inspector.ir import Model, Node
from inspector.ir.formula import Undecided, maximum, total
from inspector.ir.model import NodeRef, once_per_model
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op

Grouping = Mapping[str, Iterable[Any]]
"""Nodes by group label, each given as itself, its index or its name. Groups may overlap."""

# An op of any other family has no dot products, whether or not it can be bound.
_MAY_MULTIPLY = {Family.CONVOLUTION, Family.DENSE, Family.RECURRENT, Family.CONTROL, Family.OTHER}


class NodeCost(NamedTuple):
    node: Node
    macs: int | None
    """The node's own; None if they are not known."""
    formula: str
    """How `macs` comes about, or why it is not known."""
    parameters: int
    weight_bytes: int
    """Like `parameters`, this leaves out weights that an earlier node has counted."""
    output_bytes: int | None
    called_macs: int = 0
    """What the graphs that it calls add to a run."""
    at_least: bool = False
    """Whether its MACs are only a lower bound."""
    output_at_least: bool = False

    def record(self) -> Record:
        return {
            "graph": self.node.graph,
            "node": self.node.index,
            "op": self.node.op,
            "macs": self.macs,
            "at_least": self.at_least,
            "parameters": self.parameters,
            "weight_bytes": self.weight_bytes,
            "output_bytes": self.output_bytes,
            "output_at_least": self.output_at_least,
            "formula": self.formula,
        }


class GroupCost(NamedTuple):
    group: str
    nodes: int
    macs: int
    at_least: bool
    parameters: int
    weight_bytes: int
    output_bytes: int
    output_at_least: bool


@dataclass(frozen=True, repr=False)
class Cost(Showable):
    model: Model
    rows: tuple[NodeCost, ...]
    """One for each node of each graph, in the file's order."""
    entries: Mapping[int, GroupCost]
    """One run of each graph that nothing calls, by graph index."""
    sizes: Sizes = field(compare=False)
    grouping: Grouping | None = field(default=None, compare=False)

    @property
    def macs(self) -> int:
        """For one run of the main graph, with the graphs that it calls."""
        return self.entries[0].macs

    @property
    def at_least(self) -> bool:
        """Whether `macs` is only a lower bound. `notes` says why."""
        return self.entries[0].at_least

    @property
    def macs_formula(self) -> CountFormula | None:
        """`macs` for any size of the dynamic dims; None unless one besides the batch counts."""
        general = self.in_formulas
        return None if general is None else formula_of(general.macs, general.at_least)

    @cached_property
    def in_formulas(self) -> "Cost | None":
        """The same cost, in which a figure that rests on dynamic dims is a formula of them."""
        if not self.sizes.has_formulas:
            return None
        return replace(_count_in_formulas(self.model), grouping=self.grouping)

    @property
    def batch(self) -> int | None:
        """How many samples the figures are for, if that is known to be more than one."""
        return self.sizes.batch

    @property
    def parameters(self) -> int:
        """With any that the file declares and no node reads."""
        graph = self.model.graphs[0]
        unused = (t.size or 0 for t in graph.tensors if t.is_parameter and not graph.consumers(t))
        return sum(row.parameters for row in self.rows) + sum(unused)

    @property
    def weight_bytes(self) -> int:
        return sum(row.weight_bytes for row in self.rows)

    @property
    def unknown(self) -> list[Node]:
        return [row.node for row in self.rows if row.macs is None]

    @property
    def notes(self) -> list[str]:
        notes = self.sizes.notes
        if unknown := self.unknown:
            ops = listed(node.op for node in unknown)
            notes.append(f"The MACs are not known for {counted(len(unknown), 'node')}: {ops}.")
        return notes + [
            f"{row.node.label} {row.formula}."
            for row in self.rows
            if row.called_macs and _kind(self.model, row.node) != Kind.CALL
        ]

    def __getitem__(self, node: NodeRef) -> NodeCost:
        own = isinstance(node, Node) and self._by_node.get(node)
        return own or self._by_node[self.model.node(node)]

    def formulas_at(self, node: NodeRef) -> tuple[CountFormula | None, CountFormula | None]:
        """As `macs_formula`, for a node's MACs with those that it calls, and its output bytes.

        >>> model.cost().formulas_at(0)  # No dim has a name.
        (None, None)
        """
        if self.in_formulas is None:
            return None, None
        row = self.in_formulas[node]
        macs = None if row.macs is None else row.macs + row.called_macs
        return formula_of(macs, row.at_least), formula_of(row.output_bytes, row.output_at_least)

    def total(self, nodes: Iterable[NodeRef], label: str = "") -> GroupCost:
        """The cost of some nodes, with the MACs of the graphs that they call.

        >>> model.cost().total([0, 1]).macs
        56448
        """
        rows = {row.node: row for row in map(self.__getitem__, nodes)}
        return _total(label, list(rows.values()))

    @cached_property
    def groups(self) -> list[GroupCost]:
        grouping = name_scopes(self.model.nodes) if self.grouping is None else self.grouping
        return [self.total(nodes, str(label)) for label, nodes in grouping.items()]

    @cached_property
    def _by_node(self) -> dict[Node, NodeCost]:
        return {row.node: row for row in self.rows}

    @property
    def _shown(self) -> "Cost":
        """With formulas, unless only a run can tell the MACs, where a lower bound says more."""
        general = self.in_formulas
        return general if general and (self.macs_formula or not general.at_least) else self

    def _on_graph(self) -> tuple[Any, dict[str, Any]]:
        return self.model, {"cost": self, "tab": "Cost"}

    def totals(self) -> list[Section]:
        """The sections before the table of nodes."""
        fields = {
            "MACs": f"{'at least ' * self.at_least}{self.macs:,}",
            "parameters": f"{self.parameters:,}",
            "weights": bytes_text(self.weight_bytes),
        }
        if formula := self.macs_formula:
            fields = {"MACs": str(formula), "MACs, as assumed": f"{self.macs:,}"} | {
                label: text for label, text in fields.items() if label != "MACs"
            }
        sections = [Section(f"Cost of {self.model.name}", self.notes, fields)]
        shown = self._shown
        entries = list(shown.entries.values()) if len(self.entries) > 1 else []
        for title, groups in (("Entry points", entries), ("Groups", shown.groups)):
            if groups:
                rows = [_readable(group._asdict()) for group in groups]
                sections.append(Section(title, rows=rows))
        return sections

    def sections(self) -> list[Section]:
        return [*self.totals(), Section("Nodes", rows=self.table(self.rows))]

    def table(self, rows: Iterable[NodeCost]) -> list[Record]:
        shown = self._shown
        blank = {"graph": None} if len(self.model.graphs) == 1 else {}
        return [_readable(shown[row.node].record()) | blank for row in rows]

    def to_records(self) -> list[Record]:
        general = (self.in_formulas or self).rows
        return [row.record() | _formulas(own) for row, own in zip(self.rows, general, strict=True)]

    def to_dict(self) -> Record:
        general = self.in_formulas or self
        return {
            "name": self.model.name,
            "macs": self.macs,
            "at_least": self.at_least,
            "macs_formula": _formulas(general.entries[0])["macs_formula"],
            "batch": self.batch,
            "parameters": self.parameters,
            "weight_bytes": self.weight_bytes,
            "notes": self.notes,
            "entries": [
                {"graph": at, **entry._asdict(), **_formulas(general.entries[at])}
                for at, entry in self.entries.items()
            ],
            "groups": [
                group._asdict() | _formulas(own)
                for group, own in zip(self.groups, general.groups, strict=True)
            ],
            "nodes": self.to_records(),
        }


def _formulas(cost: NodeCost | GroupCost) -> Record:
    """With every digit; None where a figure is a plain number, or is not known in full."""
    macs = None if cost.at_least else formula_of(cost.macs)
    output_bytes = None if cost.output_at_least else formula_of(cost.output_bytes)
    return {
        "macs_formula": macs and macs.exact,
        "output_bytes_formula": output_bytes and output_bytes.exact,
    }


def _readable(record: Record) -> Record:
    """In a table, each flag for a lower bound stands beside its figure, and only where it holds."""
    flags = {"at_least": "macs", "output_at_least": "output_bytes"}
    texts = {key: Unabridged(f) for key in flags.values() if (f := formula_of(record[key]))}
    return (
        record
        | texts
        | {
            flag: "yes" * (record[flag] and record[figure] is not None)
            for flag, figure in flags.items()
        }
    )


def cost_of(model: Model, groups: Grouping | None = None) -> Cost:
    """The groups are the name scopes, unless others are given."""
    cost = _count(model)
    if groups is None:
        return cost
    return replace(cost, grouping={k: list(map(model.node, v)) for k, v in groups.items()})


@once_per_model
def _count(model: Model) -> Cost:
    return cost_with(model, sizes_of(model))


@once_per_model
def _count_in_formulas(model: Model) -> Cost:
    return cost_with(model, formula_sizes_of(model))


def cost_with(model: Model, sizes: Sizes) -> Cost:
    dialect, weights = dialect_of(model), _weights_by_node(model)
    rows = [[_row(dialect, sizes, n, *weights[n]) for n in graph.nodes] for graph in model.graphs]
    totals: dict[int, GroupCost] = {}
    for graph in callees_first(model):
        own = rows[graph.index] = [
            _with_calls(model, row, totals) if row.node.subgraphs else row
            for row in rows[graph.index]
        ]
        totals[graph.index] = _total(graph_label(model, graph), own)
    entries = {
        graph.index: totals[graph.index]._replace(at_least=True)
        if sizes.graph_is_unsettled(graph)
        else totals[graph.index]
        for graph in sizes.entries
    }
    return Cost(model, tuple(row for own in rows for row in own), entries, sizes)


def _row(
    dialect: Dialect, sizes: Sizes, node: Node, parameters: int, weight_bytes: int
) -> NodeCost:
    op = dialect.try_bind(node)
    results = [sizes.nbytes(tensor) for tensor in node.outputs]
    output_bytes = None if None in results else total(results)
    macs, formula = _macs(dialect, sizes, node, op)
    at_least, inexact = macs is None, output_bytes is None
    if sizes.varies(node.graph):
        operands = filter(None, (*node.inputs, *node.outputs))
        at_least |= bool(formula) and any(map(sizes.may_be_larger, operands))
        inexact |= any(map(sizes.may_be_larger, node.outputs))
    return NodeCost(
        node, macs, formula, parameters, weight_bytes, output_bytes, 0, at_least, inexact
    )


@once_per_model
def _weights_by_node(model: Model) -> dict[Node, tuple[int, int]]:
    seen = set[Hashable]()
    return {n: _new_weights(model, n, seen) for graph in model.graphs for n in graph.nodes}


def _new_weights(model: Model, node: Node, seen: set[Hashable]) -> tuple[int, int]:
    """The parameters and bytes of the weights that are not `seen` yet."""
    weights, stored = weights_of(model), weight_tensors(model, node)
    if node in weights.decoders and model.graphs[node.graph].consumers(node.outputs[0]):
        # The weight belongs to the node that uses it; any scales stay with the decoder.
        stored = {at: t for at, t in stored.items() if t is not weights.stored(node.outputs[0])}
    uncounted = {}
    for slot, tensor in stored.items():
        if (key := storage_key(tensor)) not in seen:
            seen.add(key)
            uncounted[slot] = tensor
    if not uncounted:
        return 0, 0
    parameters = sum(parameter_counts(model, node, dialect_of(model).try_bind(node), uncounted))
    return parameters, sum(map(stored_bytes, uncounted.values()))


def _macs(dialect: Dialect, sizes: Sizes, node: Node, op: Op | None) -> tuple[int | None, str]:
    if op is None:
        is_source = dialect.knows(node) and not node.inputs
        may_multiply = not is_source and dialect.operator(node).family in _MAY_MULTIPLY
        return (None, "unknown: there is no formula for this op") if may_multiply else (0, "")
    if Trait.HAS_MACS not in op.traits:
        return 0, ""
    inputs = [tensor and sizes.shape(tensor) for tensor in node.inputs]
    outputs = [shape for shape in map(sizes.shape, node.outputs) if shape is not None]
    if inputs.count(None) > node.inputs.count(None) or len(outputs) < len(node.outputs):
        return None, "unknown: only a run can tell its shapes"
    try:
        with dialect.blaming(node):
            products = op.macs(inputs, outputs)
    except (InspectorError, *MALFORMED):
        return None, "unknown: its shapes do not suit the op"
    except Undecided:
        return None, "unknown: only a run can tell its shapes"
    return _summed(*[tuple(product.items()) for product in products])


@lru_cache(maxsize=256)
def _summed(*products: tuple[tuple[str, int], ...]) -> tuple[int, str]:
    terms = (" × ".join(f"{_factor(n)} {name}" for name, n in product) for product in products)
    return sum(math.prod(n for _, n in product) for product in products), " + ".join(terms)


def _factor(count: Any) -> str:
    return f"({count:,})" if formula_of(count) else f"{count:,}"


def _kind(model: Model, node: Node) -> str | None:
    op = dialect_of(model).try_bind(node)
    return op.kind if op else None


def _with_calls(model: Model, row: NodeCost, totals: Mapping[int, GroupCost]) -> NodeCost:
    called = [totals[index] for index in row.node.subgraphs if index in totals]
    if len(called) < len(row.node.subgraphs):
        return row._replace(macs=None, at_least=True, formula="unknown: it calls itself")
    macs, at_least = sum(g.macs for g in called), any(g.at_least for g in called)
    match _kind(model, row.node):
        case "call once":
            return row._replace(formula="runs once, at start-up")
        case Kind.BRANCH:
            macs = reduce(maximum, (g.macs for g in called))
            formula = f"takes a branch; the costliest has {macs:,} MACs"
        case Kind.CALL:
            formula = f"calls a graph of {macs:,} MACs"
        case _:
            formula = f"repeats {macs:,} MACs; one turn is counted"
            at_least |= macs != 0
    formula = row.formula or formula
    return row._replace(called_macs=macs, at_least=at_least or row.at_least, formula=formula)


def _total(label: str, rows: list[NodeCost]) -> GroupCost:
    return GroupCost(
        label,
        len(rows),
        total(row.macs for row in rows if row.macs is not None)
        + total(row.called_macs for row in rows),
        any(row.at_least for row in rows),
        sum(row.parameters for row in rows),
        sum(row.weight_bytes for row in rows),
        total(row.output_bytes for row in rows if row.output_bytes is not None),
        any(row.output_at_least for row in rows),
    )
