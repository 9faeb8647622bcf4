"""The first module where a model and its export part."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from inspector.analysis.comparing.encoding import is_real
from inspector.analysis.comparing.export_matching import (
    EQUAL,
    all_arrangements,
    distance,
    has_modules,
    is_distinctive,
    is_export,
    unmasked,
    upstream,
)
from inspector.analysis.comparing.layers import FusedGraph
from inspector.analysis.comparing.matched_layers import MatchedLayer
from inspector.analysis.comparing.matched_models import MatchedModels
from inspector.analysis.comparing.rows import Row
from inspector.ir import Array, Node, Tensor
from inspector.ir.graph import Scope

_CLEARLY_WORSE_DB = 20.0
_MOST_RIVALS = 4
_FEWEST_VALUES = 4
"""A line fits fewer values of a channel by chance."""


class Parting(NamedTuple):
    """Everything that this module reads agrees, and what it gives does not."""

    module: str
    """Its path; empty for the model's own `forward`."""
    class_name: str
    node: Node
    """In the model that has the modules."""
    folded: tuple[str, ...] = ()
    """Other modules that are one node with it in the export, so that the fault may be theirs."""
    input: str | None = None
    """The input that differs before any module reads it. `node` is then its first reader."""

    def __str__(self) -> str:
        if self.input is not None:
            return f"The models first part at the input {self.input!r}, before any module."
        place = f"module {self.module!r} ({self.class_name})"
        place = place if self.module else "the model's own forward"
        text = f"The models first part in {place}, at its {self.node.op}."
        # Attention uses the weights of its `out_proj` without calling it.
        names = (tensor.name for tensor in self.node.inputs if tensor and tensor.is_parameter)
        lent = [n for n in names if n.rpartition(".")[0].startswith(f"{self.module}.")]
        if lent:
            text += f" That reads {' and '.join(map(repr, lent))}."
        if self.folded:
            others = " and ".join(map(repr, self.folded))
            text += f" The export merges it with {others}, so check that too."
        return text


def module_path(node: Node | None) -> str:
    return node.scope[-1].path if node and node.scope else ""


def scope_of_layer(models: MatchedModels, layer: MatchedLayer) -> tuple[Scope, ...]:
    """The modules around the reference's node, or else around the candidate's."""
    nodes = models.reference.plan.graph.producer(models.origin(layer.tensor)), layer.node
    return next((node.scope for node in nodes if node and node.scope), ())


def blamable(models: MatchedModels, layers: set[MatchedLayer]) -> set[MatchedLayer]:
    """In an export only the first is: it may reach later layers by tensors that have no match."""
    if not (models.expects_equality and is_export(*(run.model for run in models.first))):
        return layers
    return set([layer for layer in models.layers if layer in layers][:1])


def find_parting(models: MatchedModels, rows: Sequence[Row]) -> Parting | None:
    """`rows` are in the order of the run, with the outputs' last."""
    row = _first_wrong(rows)
    if row is None or not is_export(*(run.model for run in models.first)):
        return None
    sides = [
        _Gap(models.reference, row.reference, [each.reference for each in rows]),
        _Gap(models.candidate, row.tensor, [each.tensor for each in rows]),
    ]
    own, other = sides if has_modules(models.reference.trace.model) else sides[::-1]
    graph = own.side.plan.graph
    if own.end in graph.inputs and (readers := graph.consumers(own.end)):
        return Parting("", "", readers[0], input=own.end.label)
    if not own.values:
        return None
    if models.expects_equality:
        suspects = _narrowed(own.side, own.chain(own.values[0]), other)
    else:
        # After quantization, a value may have no match and yet be right.
        suspects = own.chain(own.values[-1])
    nodes = [node for tensor in suspects if (node := own.side.plan.graph.producer(tensor))]
    if not nodes:
        return None
    if models.expects_equality and (table := _changed_table(own.side, nodes[0], other.side)):
        nodes = [table]
    node = nodes[0]
    path, class_name, _ = node.scope[-1] if node.scope else ("", "", 0)
    folded = dict.fromkeys(p for p in map(module_path, nodes) if p and p != path)
    return Parting(path, class_name, node, tuple(folded))


def _first_wrong(rows: Sequence[Row]) -> Row | None:
    """A difference may start under the tolerance, and pass it only some layers later."""

    def own_db(row: Row) -> float:
        return math.inf if row.own_sqnr_db is None else row.own_sqnr_db

    for at, row in enumerate(rows):
        if row.mismatch or row.cause:
            worst = min(rows[: at + 1], key=own_db)
            inherited = not row.cause and own_db(worst) < own_db(row) - _CLEARLY_WORSE_DB
            return worst if inherited else row
    return None


class _Gap:
    """One side's values from the last ones that agree up to the first that is known not to."""

    def __init__(self, side: FusedGraph, end: Tensor, matched: Sequence[Tensor]) -> None:
        self.side = side
        self.end = end = side.first.get(end, end)
        stops = {side.first.get(tensor, tensor) for tensor in matched}
        inside = upstream(side, [end], stops) | {end}
        self.values = [t for t in side.first if t in inside and (t is end or self._counts(t))]

    def _counts(self, tensor: Tensor) -> bool:
        """Masks and indices have no match even where they are right."""
        return is_distinctive(self.side, tensor) and not self.side.owner[tensor].is_padding

    def chain(self, value: Tensor) -> list[Tensor]:
        """Its layer's head, and the scalings and clamps that an export may fold into that."""
        layer = self.side.owner[value]
        return [tensor for tensor in self.values if self.side.owner[tensor] is layer]


def _narrowed(side: FusedGraph, chain: list[Tensor], other: _Gap) -> list[Tensor]:
    """Which steps of a folded layer are to blame, by what the export's result has in common."""
    head = side.trace.real(chain[0])
    rivals = [t for t in other.values if is_real(t) and other.side.trace[t].size == head.size]
    if not is_real(chain[0]) or head.ndim < 2:
        return chain
    results = [
        way.apply(found, head.shape)
        for tensor in rivals[:_MOST_RIVALS]
        for found in [unmasked(other.side.trace.real(tensor))]
        for way in all_arrangements(tensor, found.shape, chain[0], head.shape)[:2]
    ]
    steps = [unmasked(side.trace.real(tensor)) for tensor in chain]
    for at, expected in enumerate(steps):
        if expected.shape == head.shape and any(_is_clamped(expected, x) for x in results):
            return chain[at + 1 : at + 2] or _activation_after(side, chain[at])
    if chain[1:] and any(_is_rescaled(steps[0], found) for found in results):
        # The weights are right up to a factor for each channel. A wrong bias looks the same.
        is_scaling = {t for _, t in side.owner[chain[0]].stages[0].steps}.__contains__
        return [*filter(is_scaling, chain[1:]), chain[0]]
    return chain[:1]


def _unclamped(found: Array) -> Array:
    inside: Array = (found > found.min()) & (found < found.max())
    return inside


def _is_clamped(expected: Array, found: Array) -> bool:
    clamped = np.clip(expected, found.min(), found.max())
    return bool(_unclamped(found).any()) and distance(clamped, found) <= EQUAL


def _is_rescaled(expected: Array, found: Array) -> bool:
    """Whether each channel of `found` is a line of `expected`, where no clamp has cut it."""
    fitted = False
    for x, y, inside in zip(
        *(a.swapaxes(0, 1) for a in (expected, found, _unclamped(found))), strict=True
    ):
        if inside.sum() >= _FEWEST_VALUES:
            terms = np.stack([x[inside], np.ones(inside.sum())], axis=1)
            if distance(y[inside], terms @ np.linalg.lstsq(terms, y[inside])[0]) > 10 * EQUAL:
                return False
            fitted = True
    return fitted


def _activation_after(side: FusedGraph, tensor: Tensor) -> list[Tensor]:
    """What stands where the export has a clamp. If nothing does, the layer itself is to blame."""
    readers = side.owner[tensor].children
    if len(readers) == 1 and len(readers[0].operands) == 1 and not readers[0].has_weights:
        result = readers[0].stages[0].steps[:1]
        if result and side.trace[result[0][1]].size == side.trace[tensor].size:
            return [result[0][1]]
    return [tensor]


def _changed_table(side: FusedGraph, node: Node, other: FusedGraph) -> Node | None:
    """A module that reads no input, such as a table of positions, is a constant in the export."""
    for tensor in node.inputs:
        if tensor is None or tensor in side.first or tensor not in side.trace:
            continue
        producer = side.plan.graph.producer(tensor)
        while producer and not any(each and each.is_parameter for each in producer.inputs):
            producer = side.plan.graph.producer(source) if (source := producer.input(0)) else None
        if not module_path(producer) or not is_distinctive(side, tensor):
            continue
        expected = np.sort(unmasked(side.trace.real(tensor)), axis=None)
        apart = [
            distance(expected, np.sort(unmasked(other.trace.real(each)), axis=None))
            for each in other.plan.graph.tensors
            if each not in other.first and is_real(each) and each in other.trace
            if other.trace[each].size == expected.size
        ]
        if apart and min(apart) > EQUAL:
            return producer
    return None
