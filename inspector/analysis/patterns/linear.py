"""A product with constant weights, with the nodes that rescale it, add its bias and reshape it."""

from collections.abc import Iterator

from inspector.analysis.patterns.dataflow import Candidate, Dataflow
from inspector.analysis.patterns.plumbing import dims_of, is_float
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind

DYNAMIC_QUANTIZE = "dynamic quantize"


def linear_layers(flow: Dataflow) -> Iterator[Candidate]:
    for product in flow.of_kind(Kind.MATRIX_PRODUCT):
        if match := _product(flow, product):
            _add_bias(flow, match)
            _add_flattening(flow, match)
            if len(match.nodes) > 1:
                yield match


def _product(flow: Dataflow, node: Node) -> Candidate | None:
    slots = flow.plumbing.ops[node].linear_operands()
    if slots is None or flow.is_clamped(node):
        return None
    x, weights, result = node.input(slots.input), node.input(slots.weights), node.outputs[0]
    if not (x and weights and weights in flow.constants and len(weights.shape) == 2):
        return None
    axis = slots.channel_axis(2)
    sizes = {"in_features": weights.shape[1 - axis], "out_features": weights.shape[axis]}
    if not _is_plain(flow, node) or min(sizes.values()) < 1:
        return None
    match = Candidate(PatternKind.LINEAR, [node], {"input": flow.origin(x)}, result, sizes)
    match.weights["weights"] = weights
    if slots.bias is not None and (bias := node.input(slots.bias)):
        if not _is_per_feature(flow, bias, match):
            return None
        match.weights["bias"] = bias
    if flow.kind_of(x) == DYNAMIC_QUANTIZE:
        return match if _add_rescaling(flow, match) else None
    return match if is_float(result) or result.bits <= 16 else None


def _is_plain(flow: Dataflow, node: Node) -> bool:
    """Whether the product neither transposes its first operand nor scales its terms."""
    op = flow.plumbing.ops[node]
    defaults = {"transposes_left": False, "alpha": 1, "beta": 1}
    return all(getattr(op, name, default) == default for name, default in defaults.items())


def _add_rescaling(flow: Dataflow, match: Candidate) -> bool:
    """The integer sums are cast, and multiplied by the input's scale times the weights'."""
    quantize, cast = flow.producer(match.inputs["input"]), flow.only_user(match.output)
    if not quantize or len(quantize.outputs) != 3 or not cast or flow.kinds[cast] != Kind.CAST:
        return False
    _, scale, zero_point = quantize.outputs
    rescale = flow.only_user(cast.outputs[0])
    scales = flow.other(rescale, Kind.MULTIPLY, cast.outputs[0])
    combine = scales and flow.producer(scales)
    own = flow.other(combine, Kind.MULTIPLY, scale)
    if not (rescale and combine and own and zero_point in match.nodes[0].inputs):
        return False
    if not is_float(cast.outputs[0]) or not _is_per_feature(flow, own, match, or_single=True):
        return False
    product = match.nodes[0]
    match.weights["scale"] = own
    if own_zero_point := product.input(product.inputs.index(zero_point) + 1):
        match.weights["zero_point"] = own_zero_point
    match.nodes += [combine, cast, rescale]
    if flow.only_user(quantize.outputs[0]) and flow.only_user(scale):
        match.nodes.append(quantize)
    match.inputs["input"], match.output = flow.varying(quantize)[0], rescale.outputs[0]
    return True


def _is_per_feature(
    flow: Dataflow, tensor: Tensor, match: Candidate, or_single: bool = False
) -> bool:
    count = match.arguments["out_features"]
    fits = tensor.size == count and tensor.shape[-1:] in ((count,), ())
    return tensor in flow.constants and (fits or (or_single and tensor.size == 1))


def _add_bias(flow: Dataflow, match: Candidate) -> None:
    nodes, result = [], match.output
    user = flow.only_user(result)
    if user and _regroups_rows(flow, user):
        nodes, result = [user], user.outputs[0]
        user = flow.only_user(result)
    if "bias" in match.weights or not user:
        return
    bias = flow.other(user, Kind.ADD, result)
    if bias and _is_per_feature(flow, bias, match):
        match.nodes += [*nodes, user]
        match.weights["bias"], match.output = bias, user.outputs[0]


def _regroups_rows(flow: Dataflow, node: Node) -> bool:
    x, result = node.input(0), node.outputs[0]
    if flow.kinds[node] != Kind.RESHAPE or not x or not x.shape or not result.shape:
        return False
    return x.shape[-1] == result.shape[-1] > 0


def _add_flattening(flow: Dataflow, match: Candidate) -> None:
    """Some products take only matrices, so the rows are flattened before and restored after."""
    x = match.inputs["input"]
    before, after = flow.producer(x), flow.only_user(match.output)
    if not before or flow.kinds[before] != Kind.RESHAPE or not flow.only_user(x):
        return
    if not _regroups_rows(flow, before) or flow.kind_of(flow.varying(before)[0]) == Kind.RESHAPE:
        # The flattening is part of an earlier reshape, such as the one that merges heads.
        if after and len(x.shape) == 2 and _regroups_rows(flow, after):
            match.nodes.append(after)
            match.output = after.outputs[0]
        return
    source = flow.varying(before)[0]
    nodes, result = [before], match.output
    if after and _regroups_rows(flow, after):
        nodes, result = [before, after], after.outputs[0]
    if dims_of(source)[:-1] == dims_of(result)[:-1]:
        match.nodes += nodes
        match.inputs["input"], match.output = source, result
