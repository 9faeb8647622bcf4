"""Layer, RMS and group norm, each found from the root of its variance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from inspector.analysis.patterns.dataflow import Candidate, Dataflow, shortest
from inspector.analysis.patterns.plumbing import dims_of
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind

_SUM = "reduce to sum"
_LARGEST_EPSILON = 0.1
_MOST_STEPS = 4


@dataclass
class _MeanNodes:
    of: Tensor
    axes: tuple[int, ...]
    nodes: list[Node]


def norms(flow: Dataflow) -> Iterator[Candidate]:
    for root in flow.of_kind("square root", "inverse square root", Kind.POWER):
        if (match := _standardization(flow, root)) and _complete(flow, match):
            yield match
    for node in flow.of_kind(Kind.INSTANCE_NORM):
        if (match := _plain_instance_norm(flow, node)) and _as_group_norm(flow, match):
            yield match


def _mean(flow: Dataflow, tensor: Tensor) -> _MeanNodes | None:
    """The mean that a tensor holds, perhaps as a scaled sum, and perhaps reshaped since."""
    nodes: list[Node] = []
    factor = 1.0
    while (node := flow.producer(tensor)) and len(nodes) < _MOST_STEPS and flow.varying(node):
        nodes.append(node)
        tensor, kind = flow.varying(node)[0], flow.kinds[node]
        if kind in (Kind.MEAN, _SUM):
            axes = flow.reduced_axes(node)
            if not axes or all(tensor.shape[axis] == 1 for axis in axes):
                return None
            count = math.prod(max(tensor.shape[axis], 0) for axis in axes) if kind == _SUM else 1
            return _MeanNodes(tensor, axes, nodes) if abs(factor * count - 1) < 1e-6 else None
        if kind != Kind.RESHAPE and not (factor := factor * (flow.factor(node) or 0)):
            break
    return None


def _lines_up(statistic: Tensor, x: Tensor, axes: tuple[int, ...]) -> bool:
    """Whether each statistic broadcasts over the very elements that it was taken of."""
    kept = [1 if axis in axes else dim for axis, dim in enumerate(x.shape_signature or x.shape)]
    dims = statistic.shape_signature or statistic.shape
    return statistic.has_rank and [1] * (len(kept) - len(dims)) + list(dims) == kept


def _deviations(flow: Dataflow, node: Node | None, kind: str) -> tuple[Tensor, _MeanNodes] | None:
    """The mean as it is used and as it is made, if the node takes it from its own tensor."""
    pair = flow.binary(node, kind)
    mean = pair and _mean(flow, pair[1])
    if pair and mean and mean.of is pair[0] and _lines_up(pair[1], mean.of, mean.axes):
        return pair[1], mean
    return None


def _variance(flow: Dataflow, root: Node) -> tuple[_MeanNodes, float] | None:
    """The mean of squares under a root, and the epsilon that is added to it."""
    nodes, tensor, epsilon = [root], flow.varying(root)[0], 0.0
    while (node := flow.producer(tensor)) and len(nodes) < _MOST_STEPS:
        if flow.kinds[node] != Kind.RESHAPE:
            factor, offset = flow.affine(node, is_signed=False) or (0, 0)
            if epsilon or abs(factor - 1) > 1e-9 or not 0 <= offset <= _LARGEST_EPSILON:
                break
            epsilon = offset
        nodes.append(node)
        tensor = flow.varying(node)[0]
    mean = _mean(flow, tensor)
    return (_MeanNodes(mean.of, mean.axes, mean.nodes + nodes), epsilon) if mean else None


def _standardization(flow: Dataflow, root: Node) -> Candidate | None:
    found = _variance(flow, root) if len(set(flow.varying(root))) == 1 else None
    square = found and flow.producer(found[0].of)
    if not (found and square and (power := flow.exponent(root)) and abs(power) == 0.5):
        return None
    variance, epsilon = found
    nodes = [*variance.nodes, square]
    if flow.exponent(square) == 2:
        x = flow.varying(square)[0]
        centring = _deviations(flow, subtract := flow.producer(x), Kind.SUBTRACT)
    elif centring := _deviations(flow, subtract := square, "squared difference"):
        x = centring[1].of
    else:
        return None
    kind, mean = PatternKind.RMS_NORM, None
    if centring and subtract and centring[1].axes == variance.axes:
        kind, mean, x = PatternKind.LAYER_NORM, centring[0], centring[1].of
        nodes += [subtract, *centring[1].nodes]
    elif subtract is square:
        return None
    arguments = {"axes": variance.axes, "epsilon": shortest(epsilon)}
    match = Candidate(kind, nodes, {"input": x}, root.outputs[0], arguments)
    return match if _add_division(flow, match, mean, power < 0) else None


def _add_division(flow: Dataflow, match: Candidate, mean: Tensor | None, is_inverse: bool) -> bool:
    """Goes on from the deviation, or its inverse, to the standardized values."""
    x = match.inputs["input"]
    while (user := flow.only_user(match.output)) and user not in match.nodes:
        if flow.kinds[user] != Kind.RESHAPE:
            if flow.exponent(user) != -1:
                break
            is_inverse = not is_inverse
        _take(match, user)
    if not _lines_up(match.output, x, match.arguments["axes"]):
        return False
    if is_inverse:
        _add_parameter(flow, match, "gain", Kind.MULTIPLY, None)
        if mean and len(flow.users(match.output)) == 2:
            return _add_folded_mean(flow, match, mean)
    user = flow.only_user(match.output)
    pair = flow.binary(user, Kind.DIVIDE)
    divided = pair[0] if pair and pair[1] is match.output else None
    values = flow.other(user, Kind.MULTIPLY, match.output) if is_inverse else divided
    if not user or not values:
        return False
    _take(match, user)
    if mean is None:
        return values is x
    subtract = flow.producer(values)
    match.nodes += filter(None, [subtract])
    return flow.binary(subtract, Kind.SUBTRACT) == (x, mean)


def _add_folded_mean(flow: Dataflow, match: Candidate, mean: Tensor) -> bool:
    """TensorFlow writes x × k + (shift − mean × k)."""
    scaled = {flow.other(n, Kind.MULTIPLY, match.output): n for n in flow.users(match.output)}
    if scaled.keys() != {match.inputs["input"], mean}:
        return False
    values, centre = scaled[match.inputs["input"]].outputs[0], scaled[mean].outputs[0]
    subtract, add = flow.only_user(centre), flow.only_user(values)
    if not subtract or not add or flow.other(add, Kind.ADD, values) is not subtract.outputs[0]:
        return False
    if flow.factor(subtract) != -1:
        pair = flow.binary(subtract, Kind.SUBTRACT)
        if not pair or pair[0] not in flow.constants:
            return False
        match.weights["shift"] = pair[0]
    match.nodes += [*scaled.values(), subtract]
    _take(match, add)
    return True


def _take(match: Candidate, node: Node) -> None:
    match.nodes.append(node)
    match.output = node.outputs[0]


def _varies_along(parameter: Tensor, rank: int) -> set[int]:
    first = rank - len(parameter.shape)
    return {axis for axis, size in enumerate(parameter.shape, first) if size != 1}


def _add_parameter(
    flow: Dataflow, match: Candidate, role: str, kind: str, axes: tuple[int, ...] | None
) -> bool:
    """Takes in a gain or a shift that runs along `axes`. False if it runs along others."""
    user = flow.only_user(match.output)
    parameter = flow.other(user, kind, match.output)
    if role in match.weights or not (user and parameter and parameter in flow.constants):
        return True
    if axes is not None:
        along = _varies_along(parameter, len(match.output.shape))
        if not along or not along <= set(axes):
            return not along
    match.weights[role] = parameter
    _take(match, user)
    return True


def _add_parameters(flow: Dataflow, match: Candidate, axes: tuple[int, ...]) -> bool:
    fits = "shift" in match.weights or _add_parameter(flow, match, "gain", Kind.MULTIPLY, axes)
    if fits and match.kind is not PatternKind.RMS_NORM:
        _add_parameter(flow, match, "shift", Kind.ADD, axes)
    return fits or bool(match.weights)


def _complete(flow: Dataflow, match: Candidate) -> bool:
    if match.kind is PatternKind.LAYER_NORM and _as_group_norm(flow, match):
        return True
    axes, rank = match.arguments["axes"], len(match.inputs["input"].shape)
    # Statistics over the batch, or over an image's rows and columns alone, make other norms.
    if (axes[0] == 0 and rank > 1) or (len(axes) > 1 and axes != tuple(range(axes[0], rank))):
        return False
    if any(not _varies_along(each, rank) <= set(axes) for each in match.weights.values()):
        return False
    return _add_parameters(flow, match, axes)


def _plain_instance_norm(flow: Dataflow, node: Node) -> Candidate | None:
    """PyTorch's exporters write a group norm as an instance norm of the regrouped channels."""
    x, epsilon = node.input(0), getattr(flow.plumbing.ops[node], "epsilon", None)
    if x is None or epsilon is None or len(x.shape) != 3 or x.shape[1] < 1:
        return None
    sample = np.sin(np.arange(3.0 * x.shape[1])).reshape(1, -1, 3)
    found = flow.attempt(node, {flow.origin(x): sample})
    standard = (sample - sample.mean(2, keepdims=True)) / np.sqrt(
        sample.var(2)[..., None] + epsilon
    )
    if not found or not np.allclose(found[0], standard):
        return None
    arguments = {"axes": (2,), "epsilon": shortest(epsilon)}
    inputs = {"input": flow.origin(x)}
    return Candidate(PatternKind.GROUP_NORM, [node], inputs, node.outputs[0], arguments)


def _as_group_norm(flow: Dataflow, match: Candidate) -> bool:
    """Turns the match into a group norm, if it lies between a reshape into groups and one back."""
    grouped, axes = match.inputs["input"], match.arguments["axes"]
    split, rank = flow.producer(grouped), len(grouped.shape)
    kept = [axis for axis in range(rank) if axis not in axes]
    if not split or flow.kinds[split] != Kind.RESHAPE or len(kept) != 2 or kept[0]:
        return False
    x, group_axis = flow.varying(split)[0], kept[1]
    groups, dims = grouped.shape[group_axis], dims_of(x)
    if len(dims) < 2 or groups < 1 or dims[0] != dims_of(grouped)[0] or dims == dims_of(grouped):
        return False
    if group_axis == 1 and x.shape[1] > 0 and x.shape[1] % groups == 0:
        channel_axis = 1
    elif group_axis == rank - 2 and groups * grouped.shape[-1] == x.shape[-1] > 0:
        channel_axis = len(dims) - 1
    else:
        return False
    inner = Candidate(
        match.kind, [split, *match.nodes], {}, match.output, weights={**match.weights}
    )
    within = (group_axis, group_axis + 1) if rank > len(dims) else (group_axis,)
    _add_parameters(flow, inner, within)
    merge = flow.only_user(inner.output)
    if not merge or flow.kinds[merge] != Kind.RESHAPE or dims_of(merge.outputs[0]) != dims:
        return False
    if any(not _varies_along(each, rank) <= set(within) for each in inner.weights.values()):
        return False
    _take(inner, merge)
    _add_parameters(flow, inner, (channel_axis,))
    match.kind, match.nodes, match.inputs = PatternKind.GROUP_NORM, inner.nodes, {"input": x}
    match.output, match.weights = inner.output, inner.weights
    epsilon = match.arguments["epsilon"]
    match.arguments = {"groups": groups, "channel_axis": channel_axis, "epsilon": epsilon}
    return True
