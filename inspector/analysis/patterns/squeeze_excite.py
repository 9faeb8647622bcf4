"""Squeeze-and-excite: each channel is scaled by a gate, computed from all the channels' means."""

import math
from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from inspector.analysis.patterns.dataflow import ARITHMETIC, Candidate, Dataflow
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Node, Tensor
from inspector.ops.base.kinds import Kind

_LAYERS = Kind.CONVOLUTION, Kind.MATRIX_PRODUCT
_ACTIVATIONS = {"relu", "relu6", "clamp", "leaky relu", "swish", "hard swish", "gelu", "mish"}
_GATES = {Kind.SIGMOID, "hard sigmoid", "clamp", "relu6", "clamp to [0, 1]", *ARITHMETIC}
_LOGITS = np.array([-1e3, -1.0, 0.0, 1.0, 1e3])
_MOST_STEPS = 24


def squeeze_excites(flow: Dataflow, activations: Iterable[Candidate]) -> Iterator[Candidate]:
    """`activations` are the spelled-out ones, which may stand between the two layers."""
    by_input = {match.inputs["input"]: match for match in activations}
    for pool in flow.of_kind(Kind.MEAN, Kind.AVERAGE_POOL):
        if match := _from_pool(flow, pool, by_input):
            yield match


def _channel_axis(flow: Dataflow, pool: Node, x: Tensor) -> int | None:
    """Given if the pool averages over all of the other axes but the batch."""
    rank = len(x.shape)
    if rank < 3 or flow.plumbing.ops[pool].fused_clamp():
        return None
    for axis in 1, rank - 1:
        spatial = tuple(each for each in range(1, rank) if each != axis)
        if x.shape[axis] > 0 and _averages(flow, pool, x, spatial):
            return axis
    return None


def _averages(flow: Dataflow, pool: Node, x: Tensor, spatial: tuple[int, ...]) -> bool:
    if flow.kinds[pool] == Kind.MEAN:
        return flow.reduced_axes(pool) == spatial
    shape = [2] * len(x.shape)
    for axis in spatial:
        shape[axis] = x.shape[axis] if x.shape[axis] > 0 else 7
    if math.prod(shape) > 1 << 20 or any(pool.outputs[0].shape[a : a + 1] != (1,) for a in spatial):
        return False
    sample = np.arange(float(math.prod(shape))).reshape(shape)
    found, means = flow.attempt(pool, {x: sample}), sample.mean(spatial, keepdims=True)
    return bool(found and found[0].shape == means.shape and np.allclose(found[0], means))


def _from_pool(
    flow: Dataflow, pool: Node, activations: Mapping[Tensor, Candidate]
) -> Candidate | None:
    x = next(iter(flow.varying(pool)), None)
    if x is None or len(flow.users(x)) < 2:
        return None
    nodes, tensor = [pool], pool.outputs[0]
    layers: list[Node] = []
    gate: list[Node] = []
    while len(nodes) < _MOST_STEPS:
        if len(layers) == 1 and (inner := activations.get(tensor)):
            nodes, tensor = nodes + inner.nodes, inner.output
        user = flow.only_user(tensor)
        if user is None:
            return None
        nodes.append(user)
        if flow.other(user, Kind.MULTIPLY, tensor) is x:
            break
        if flow.varying(user) != [tensor] or not _sort_step(flow, user, layers, gate):
            return None
        tensor = user.outputs[0]
    else:
        return None
    if len(layers) != 2 or (axis := _channel_axis(flow, pool, x)) is None:
        return None
    channels = [x.shape[axis] if each == axis else 1 for each in range(1, len(x.shape))]
    if list(tensor.shape[1:]) != channels or not _is_gate(flow, gate):
        return None
    squeezed = math.prod(layers[0].outputs[0].shape[1:])
    form = "sigmoid" if Kind.SIGMOID in map(flow.kinds.get, gate) else "hard sigmoid"
    arguments = {"channels": x.shape[axis], "squeezed": squeezed, "gate": form}
    return Candidate(
        PatternKind.SQUEEZE_EXCITE, nodes, {"input": x}, nodes[-1].outputs[0], arguments
    )


def _sort_step(flow: Dataflow, node: Node, layers: list[Node], gate: list[Node]) -> bool:
    """Adds the node to the list that it belongs in, if any. False if it has no place here."""
    kind = flow.kinds[node]
    if kind in _LAYERS and not gate:
        layers.append(node)
        return len(layers) == 1 or not flow.is_clamped(node)
    is_bias = flow.binary(node, Kind.ADD) and all(t and t.size != 1 for t in flow.form(node).inputs)
    if kind == Kind.RESHAPE or (layers and not gate and (is_bias or kind == Kind.BATCH_NORM)):
        return True
    if len(layers) == 2 and kind in _GATES:
        gate.append(node)
        return True
    return len(layers) == 1 and kind in _ACTIVATIONS


def _is_gate(flow: Dataflow, nodes: list[Node]) -> bool:
    """Whether the nodes rise from 0 to 1, through a half at zero."""
    values = _LOGITS
    for node in nodes:
        found = flow.elementwise(node, {flow.varying(node)[0]: values})
        if found is None:
            return False
        values = found
    return np.allclose(values[::2], [0, 0.5, 1], atol=1e-3) and bool((np.diff(values) > 0).all())
