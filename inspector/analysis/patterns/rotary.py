"""Rotary embedding: pairs of features (a, b) become (a cos − b sin, b cos + a sin)."""

from collections.abc import Iterator
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from inspector.analysis.patterns.axes import MOVES, moves_before
from inspector.analysis.patterns.dataflow import Candidate, Dataflow
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind

_ANY_LENGTH = 4099
"""Stands in for a dynamic dim. The sample is a broadcast view, so it takes no memory."""
_LOOKUPS = {*MOVES, Kind.GATHER, Kind.CONCATENATE, "gather nd", "slice", "broadcast", "tile"}
_MOST_STEPS = 16


class _PairSplit(NamedTuple):
    """The nodes that part a tensor's last axis into the first and second members of its pairs."""

    source: Tensor
    nodes: list[Node]
    is_interleaved: bool


class _PairJoin(NamedTuple):
    first: Tensor
    second: Tensor
    nodes: list[Node]
    """The last gives the joined tensor."""
    is_interleaved: bool


def rotary_embeddings(flow: Dataflow) -> Iterator[Candidate]:
    are_tables = cache(partial(_are_tables, flow))  # All layers share them.
    for node in flow.of_kind(Kind.CONCATENATE, "stack"):
        join = _join(flow, node)
        match = join and (_by_swapped_pairs(flow, join) or _by_four_products(flow, join))
        if match and are_tables(match.inputs["cos"], match.inputs["sin"]):
            _add_head_splitting(flow, match)
            yield match


def _join(flow: Dataflow, node: Node) -> _PairJoin | None:
    parts, shape = flow.varying(node), node.outputs[0].shape
    if len(parts) != 2 or len(flow.form(node).inputs) != 2 or not shape or not parts[0].shape:
        return None
    if flow.kinds[node] == Kind.CONCATENATE and shape[-1] == 2 * parts[0].shape[-1] > 2:
        return _PairJoin(parts[0], parts[1], [node], False)
    merge = flow.only_user(node.outputs[0])
    if len(shape) < 2 or shape[-1] != 2 or not merge or flow.kinds[merge] != Kind.RESHAPE:
        return None
    if merge.outputs[0].shape != (*shape[:-2], 2 * shape[-2]):
        return None
    if flow.kinds[node] == "stack":
        is_last = parts[0].shape == shape[:-1] and shape[-2] != 2
        return _PairJoin(parts[0], parts[1], [node, merge], True) if is_last else None
    added = [flow.producer(part) for part in parts]
    lifts = [n for n in added if n and flow.kinds[n] == Kind.RESHAPE and flow.varying(n)]
    flat = [flow.varying(lift)[0] for lift in lifts]
    if [each.shape for each in flat] != [shape[:-1]] * 2 or parts[0].shape[-1] != 1:
        return None
    return _PairJoin(flat[0], flat[1], [*lifts, node, merge], True)


def _features(flow: Dataflow, part: Tensor) -> tuple[Tensor, Node, list[int]] | None:
    """The tensor that a part is cut from, along its last axis only, and the features taken."""
    node = flow.producer(part)
    if not node or flow.kinds[node] not in ("slice", "split") or len(flow.varying(node)) != 1:
        return None
    x = flow.varying(node)[0]
    if not x.shape or not 0 < x.shape[-1] <= _ANY_LENGTH:
        return None
    shape = [size if size >= 0 else _ANY_LENGTH for size in x.shape]
    if 0 in shape:
        return None
    results = flow.attempt(node, {x: np.broadcast_to(np.arange(shape[-1]), shape)})
    taken = results and results[node.outputs.index(part)]
    if not isinstance(taken, np.ndarray) or list(taken.shape[:-1]) != shape[:-1]:
        return None
    return x, node, taken[(0,) * (taken.ndim - 1)].tolist()


def _pairs(
    flow: Dataflow, first: Tensor, second: Tensor, is_interleaved: bool
) -> _PairSplit | None:
    a, b = _features(flow, first), _features(flow, second)
    if not a or not b or a[0] is not b[0]:
        return None
    every = list(range(a[0].shape[-1]))
    half = len(every) // 2
    expected = (every[::2], every[1::2]) if is_interleaved else (every[:half], every[half:])
    return _PairSplit(a[0], [a[1], b[1]], is_interleaved) if (a[2], b[2]) == expected else None


def _match(pairs: _PairSplit, nodes: list[Node], cos: Tensor, sin: Tensor) -> Candidate:
    inputs = {"input": pairs.source, "cos": cos, "sin": sin}
    arguments = {"size": pairs.source.shape[-1], "interleaved": pairs.is_interleaved}
    output = nodes[-1].outputs[0]
    return Candidate(PatternKind.ROTARY_EMBEDDING, pairs.nodes + nodes, inputs, output, arguments)


def _by_swapped_pairs(flow: Dataflow, join: _PairJoin) -> Candidate | None:
    """x × cos + join(−b, a) × sin"""
    negate, swapped = flow.producer(join.first), join.nodes[-1].outputs[0]
    if not negate or flow.factor(negate) != -1:
        return None
    pairs = _pairs(flow, join.second, flow.varying(negate)[0], join.is_interleaved)
    by_sin = flow.only_user(swapped)
    sin = flow.other(by_sin, Kind.MULTIPLY, swapped)
    if not pairs or not by_sin or not sin:
        return None
    add = flow.only_user(by_sin.outputs[0])
    term = flow.other(add, Kind.ADD, by_sin.outputs[0])
    by_cos = term and flow.producer(term)
    cos = flow.other(by_cos, Kind.MULTIPLY, pairs.source)
    if not add or not by_cos or not cos:
        return None
    return _match(pairs, [negate, *join.nodes, by_sin, by_cos, add], cos, sin)


def _by_four_products(flow: Dataflow, join: _PairJoin) -> Candidate | None:
    """join(a × cos − b × sin, b × cos + a × sin)"""
    subtract, add = flow.producer(join.first), flow.producer(join.second)
    terms = (*(flow.binary(subtract, Kind.SUBTRACT) or ()), *(flow.binary(add, Kind.ADD) or ()))
    products = [node for term in terms if (node := flow.producer(term))]
    factors = [pair for node in products if (pair := flow.binary(node, Kind.MULTIPLY))]
    if len(factors) != 4 or not subtract or not add:
        return None
    for a, cos in factors[0], factors[0][::-1]:
        for b, sin in factors[1], factors[1][::-1]:
            is_rotation = {*map(frozenset, factors[2:])} == {
                frozenset({b, cos}),
                frozenset({a, sin}),
            }
            if is_rotation and (pairs := _pairs(flow, a, b, join.is_interleaved)):
                return _match(pairs, [*products, subtract, add, *join.nodes], cos, sin)
    return None


def _table(flow: Dataflow, tensor: Tensor) -> Tensor:
    """What a tensor is looked up in, repeated from or scaled from."""
    for _ in range(_MOST_STEPS):
        node = flow.producer(tensor)
        if tensor.is_constant or not node or not (x := node.input(0)):
            break
        if flow.kinds[node] == Kind.CONCATENATE and len(set(node.inputs)) > 1:
            break
        if flow.kinds[node] in _LOOKUPS or flow.kinds[node] in (Kind.CAST, Kind.IDENTITY):
            tensor = x
        elif (pair := flow.binary(node, Kind.MULTIPLY)) and 1 in (pair[0].size, pair[1].size):
            tensor = pair[pair[0].size == 1]
        else:
            break
    return flow.origin(tensor)


def _are_tables(flow: Dataflow, cos: Tensor, sin: Tensor) -> bool:
    """Whether they are the cosines and sines of the same angles, or else fed from outside."""
    tables = _table(flow, cos), _table(flow, sin)
    if tables[0] is tables[1]:
        return False
    if tables[0].is_constant and tables[1].is_constant:
        a, b = (t.real(t.storage.peek()).astype(float) for t in tables if t.storage)
        tolerance = 1e-4 if tables[0].bits > 16 else 3e-2
        if a.shape != b.shape or not a.size:
            return False
        radii = a * a + b * b
        return bool(np.ptp(radii) < tolerance * radii.max())
    first, second = map(flow.producer, tables)
    if not first or not second:
        return first is second and not any(table.is_constant for table in tables)
    angles = {flow.origin(t) for node in (first, second) for t in node.inputs if t}
    return (flow.kinds[first], flow.kinds[second]) == ("cos", "sin") and len(angles) == 1


def _add_head_splitting(flow: Dataflow, match: Candidate) -> None:
    """The reshape into heads serves only the rotation, so it would otherwise stand alone."""
    x = match.inputs["input"]
    node = flow.producer(x)
    if not node or flow.kinds[node] not in MOVES or len(flow.varying(node)) != 1:
        return
    if x not in flow.outputs and all(user in match.nodes for user in flow.users(x)):
        nodes, match.inputs["input"] = moves_before(flow, flow.varying(node)[0])
        match.nodes += [node, *nodes]
