"""Attention: a softmax between two products, with the nodes that split and merge its heads."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from inspector.analysis.patterns import axes
from inspector.analysis.patterns.axes import MOVES, AxisParts, holds_just, layout_of, moved
from inspector.analysis.patterns.contractions import PRODUCTS, contraction_of
from inspector.analysis.patterns.dataflow import Candidate, Dataflow, shortest
from inspector.analysis.patterns.plumbing import dims_of
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind

_MOST_STEPS = 16
_HIDING = -1e4
"""A score this low leaves its key no weight. BERT's first masks used this very number."""


@dataclass
class _HeadInput:
    """The query, the key or the value, traced back to where its heads are split."""

    source: Tensor
    nodes: list[Node] = field(default_factory=list)
    factor: float = 1.0
    repeats: int = 1
    """How many heads share each of its own."""


@dataclass
class _ScorePath:
    product: Node
    steps: list[Node]
    """From the product to the softmax."""
    factor: float
    masks: list[Tensor]
    softcap: float | None


def attentions(flow: Dataflow) -> Iterator[Candidate]:
    for node in flow.of_kind(Kind.SOFTMAX):
        if match := _spelled_out(flow, node):
            yield match
    for node in flow.of_kind(Kind.ATTENTION):
        if (match := _around_one_op(flow, node)) and len(match.nodes) > 1:
            yield match


def _operand(flow: Dataflow, tensor: Tensor, may_scale: bool) -> _HeadInput:
    found = _HeadInput(flow.origin(tensor))
    while len(found.nodes) < _MOST_STEPS:
        nodes, found.source = axes.moves_before(flow, found.source)
        found.nodes += nodes
        node = flow.producer(found.source)
        if not node or not flow.only_user(found.source):
            break
        if may_scale and (factor := flow.factor(node)):
            found.factor *= factor
        elif repeats := _head_repeats(flow, node):
            found.repeats *= repeats
        else:
            break
        found.nodes.append(node)
        found.source = flow.varying(node)[0]
    return found


def _head_repeats(flow: Dataflow, node: Node) -> int | None:
    """Grouped-query attention broadcasts (batch, key heads, 1, keys, size) along its third axis."""
    x, result = node.input(0), node.outputs[0]
    if flow.kinds[node] not in ("broadcast", "tile") or not x or len(flow.varying(node)) != 1:
        return None
    before, after = dims_of(x), dims_of(result)
    if len(before) != 5 or before[2] != 1 or before[:2] + before[3:] != after[:2] + after[3:]:
        return None
    return result.shape[2] if result.shape[2] > 0 else None


def _scores(flow: Dataflow, tensor: Tensor, budget: list[int]) -> _ScorePath | None:
    """Walks back from the softmax. An addition has two ways back, so the steps are counted."""
    node, budget[0] = flow.producer(tensor), budget[0] - 1
    if node is None or budget[0] < 0 or not flow.only_user(tensor):
        return None
    kind = flow.kinds[node]
    if kind in PRODUCTS:
        return _ScorePath(node, [], 1.0, [], None) if len(flow.varying(node)) == 2 else None
    for earlier, mask in _ways_back(flow, node):
        if found := _scores(flow, earlier, budget):
            found.steps.append(node)
            if mask:
                found.masks.append(mask)
            elif kind not in MOVES and not _add_scaling(flow, found, node):
                return None
            return found
    return None


def _ways_back(flow: Dataflow, node: Node) -> list[tuple[Tensor, Tensor | None]]:
    """The operands that may be the scores, each with the mask that it would be given."""
    kind = flow.kinds[node]
    if pair := flow.binary(node, Kind.ADD):
        return [pair, pair[::-1]]
    if kind == "select" and len(node.inputs) == 3:
        condition, a, b = (t and flow.origin(t) for t in node.inputs)
        sides = (a, b), (b, a)
        return [(x, condition) for x, fill in sides if x and _number(flow, fill) <= _HIDING]
    if kind in (*MOVES, Kind.TANH) or flow.factor(node):
        return [(x, None) for x in flow.varying(node)[:1]]
    return []


def _number(flow: Dataflow, tensor: Tensor | None) -> float:
    value = flow.plumbing.value(tensor) if tensor and tensor.size == 1 else None
    if tensor is None or value is None or value.dtype == object:
        return math.nan
    return float(tensor.real(value).item())


def _add_scaling(flow: Dataflow, scores: _ScorePath, node: Node) -> bool:
    """Scaling and soft-capping come before any mask."""
    if scores.masks:
        return False
    if flow.kinds[node] == Kind.TANH:
        is_first, scores.softcap = scores.softcap is None, 1.0
        return is_first
    factor = flow.factor(node) or math.nan
    scores.factor *= factor
    scores.softcap = scores.softcap and scores.softcap * factor
    return True


def _softmax_axis(flow: Dataflow, node: Node) -> tuple[int, float] | None:
    """Its one axis, and what it multiplies the scores by."""
    x = node.inputs[0]
    if x is None or not 2 <= len(x.shape) <= 6:
        return None
    sample = np.zeros((2,) * len(x.shape))
    sample.flat[0] = 1
    found = flow.attempt(node, {flow.origin(x): sample})
    if not found or found[0].shape != sample.shape or not 0.5 < (top := found[0].flat[0]) < 1:
        return None
    along = [axis for axis in range(sample.ndim) if abs(found[0].sum(axis) - 1).max() < 1e-9]
    return (along[0], math.log(top / (1 - top))) if along else None


def _after_softmax(flow: Dataflow, softmax: Node) -> tuple[list[Node], Node] | None:
    """The steps from the softmax to the product that weights the values, and that product."""
    steps, tensor = [], softmax.outputs[0]
    users = {flow.kinds[user]: user for user in flow.users(tensor)[:3]}
    if users.keys() == {"is NaN", "select"}:  # A query that may see no key gives zeros.
        test, select = users["is NaN"], users["select"]
        condition, fill, kept = (t and flow.origin(t) for t in map(select.input, range(3)))
        if (condition, _number(flow, fill), kept) != (test.outputs[0], 0, tensor):
            return None
        steps, tensor = [test, select], select.outputs[0]
    steps += axes.moves_after(flow, tensor)
    users_after = flow.users(steps[-1].outputs[0] if steps else tensor)
    products = [user for user in users_after if flow.kinds[user] in PRODUCTS]
    return (steps, products[0]) if len(products) == 1 else None


def _followed(flow: Dataflow, layout: AxisParts | None, steps: list[Node]) -> AxisParts | None:
    for node in steps:
        if layout is None:
            break
        if flow.kinds[node] in MOVES:
            layout = moved(flow, node, layout)
        elif len(node.outputs[0].shape) != len(layout):
            return None
    return layout


def _spelled_out(flow: Dataflow, softmax: Node) -> Candidate | None:
    logits = softmax.input(0)
    scores = logits and _scores(flow, logits, [2 * _MOST_STEPS])
    after = scores and _after_softmax(flow, softmax)
    if not scores or not after:
        return None
    steps, mix = after
    first, second = contraction_of(flow, scores.product), contraction_of(flow, mix)
    normalized = _softmax_axis(flow, softmax)
    if not first or not second or not normalized or second.factor != 1:
        return None
    raw = scores.product.outputs[0]
    at_softmax = _followed(flow, layout_of(raw, first.roles("left", "right")), scores.steps)
    at_mix = _followed(flow, at_softmax, steps)
    if at_softmax is None or at_mix is None:
        return None
    keys = next((r for r in ("right", "left") if holds_just(at_softmax, normalized[0], r)), None)
    side = int(flow.varying(mix)[1] is [softmax, *steps][-1].outputs[0])
    if keys is None or not _weights_values(at_mix, second.terms[side], keys):
        return None

    tensors = flow.varying(scores.product)
    size = tensors[0].shape[first.terms[0].index("k")]
    query, key = (_operand(flow, t, True) for t in tensors[:: 1 if keys == "right" else -1])
    values = flow.varying(mix)[1 - side]
    value = _operand(flow, values, False)
    scale = first.factor * scores.factor * normalized[1] * query.factor * key.factor
    if not 0 < scale < math.inf or (
        abs(normalized[1] - 1) > 1e-9 and (scores.masks or scores.softcap)
    ):
        return None
    nodes = [scores.product, *scores.steps, softmax, *steps, mix]
    match = _joined(flow, nodes, mix, {"query": query, "key": key, "value": value})
    match.inputs |= {f"mask{at or ''}": mask for at, mask in enumerate(scores.masks)}
    is_split = Kind.RESHAPE in map(flow.kinds.get, [*query.nodes, *key.nodes, *value.nodes])
    roles = second.roles(*["query", "value"][:: -1 if side else 1])
    heads, sharing = _heads(flow, mix, roles, is_split)
    sharing *= key.repeats
    if len(raw.shape) == 4 and heads == raw.shape[first.result.index("A")]:
        at = int(keys == "right")  # The product may broadcast one key head.
        is_shared = dict(zip(first.terms[at], tensors[at].shape, strict=True)).get("A") == 1
        sharing = heads if is_shared else sharing
    match.arguments = _arguments(heads, heads and heads // sharing, size, scale)
    if scores.softcap:
        match.arguments["softcap"] = shortest(scores.softcap)
    match.exposed = {"probabilities": softmax.outputs[0]}
    return match


def _weights_values(layout: AxisParts, term: str, keys: str) -> bool:
    """Whether the keys are summed over, and the heads and the queries have not changed places."""
    roles = dict.fromkeys("ij", "left" if keys == "right" else "right") | {"k": keys}
    axes_kept = (holds_just(layout, at, roles[x]) for at, x in enumerate(term) if x in roles)
    return len(layout) == len(term) and all(axes_kept)


def _heads(flow: Dataflow, mix: Node, roles: list[str], is_split: bool) -> tuple[int | None, int]:
    """How many heads there are, and how many of them lie among the queries of one key head."""
    result = mix.outputs[0]
    queries = dims_of(result)[roles.index("query")]
    merged = _followed(flow, layout_of(result, roles), axes.moves_after(flow, result)) or []
    for axis in merged:
        if len(axis) > 1 and axis[-1].role == "value":
            count = math.prod(factor.size for factor in axis if factor.role != "value")
            sharing = math.prod(factor.size for factor in axis if factor.role == "query")
            # An axis that takes in all the queries flattens the result, and merges no heads.
            if isinstance(count, int) and (sharing == 1 or sharing != queries):
                return count, sharing
    if len(result.shape) == 4:
        _, heads = (size for size, role in zip(result.shape, roles, strict=True) if role == "batch")
        return heads if heads > 0 else None, 1
    return (None if is_split or len(result.shape) > 4 else 1), 1


def _arguments(heads: int | None, key_heads: int | None, size: int, scale: float) -> dict[str, Any]:
    """What cannot be told is left out."""
    counts = {"heads": heads, "key_heads": key_heads != heads and key_heads, "head_size": size}
    return {name: n for name, n in counts.items() if n and n > 0} | {"scale": shortest(scale)}


def _joined(
    flow: Dataflow, core: list[Node], last: Node, operands: dict[str, _HeadInput]
) -> Candidate:
    merge = axes.moves_after(flow, last.outputs[0])
    nodes = [*(node for each in operands.values() for node in each.nodes), *core, *merge]
    inputs = {role: each.source for role, each in operands.items()}
    return Candidate(PatternKind.ATTENTION, nodes, inputs, [last, *merge][-1].outputs[0])


def _around_one_op(flow: Dataflow, node: Node) -> Candidate | None:
    """The attention op on (batch, heads, positions, size) leaves the splitting to other nodes."""
    op, tensors = flow.plumbing.ops[node], [t for t in node.inputs[:3] if t and len(t.shape) == 4]
    scale_for = getattr(op, "scale_for", None)
    if scale_for is None or len(tensors) != 3 or tensors[0].shape[-1] < 1:
        return None
    query, key, value = (_operand(flow, t, False) for t in tensors)
    match = _joined(flow, [node], node, {"query": query, "key": key, "value": value})
    if mask := node.input(3):
        match.inputs["mask"] = flow.origin(mask)
    _, heads, _, size = tensors[0].shape
    match.arguments = _arguments(heads, tensors[1].shape[1] // key.repeats, size, scale_for(size))
    match.arguments |= {
        name: getattr(op, name) for name in ("causal", "softcap") if getattr(op, name)
    }
    if (window := getattr(op, "window", (None, None))) != (None, None):
        match.arguments["window"] = window
    return match
