"""GELU, SiLU and hard swish: arithmetic around one curve, judged by its values on a grid."""

import math
from collections.abc import Iterator

import numpy as np

from inspector.analysis.patterns.dataflow import ARITHMETIC, Candidate, Dataflow, by_index
from inspector.analysis.patterns.result import PatternKind
from inspector.ir import Array, Node, Tensor
from inspector.ops.base.kinds import Kind

_X = np.concatenate([np.linspace(-7, 7, 57) + 0.01, [-1e3, -30, 30, 1e3]])
_ERF_GELU = _X / 2 * (1 + np.array([math.erf(x / math.sqrt(2)) for x in _X]))
_TANH_GELU = _X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (_X + 0.044715 * _X**3)))
_SILU = _X / 2 * (1 + np.tanh(_X / 2))
_HARD_SWISH = _X * np.clip(_X + 3, 0, 6) / 6

_Activation = tuple[PatternKind, dict[str, str], Array]
_HARD: _Activation = PatternKind.HARD_SWISH, {}, _HARD_SWISH
_BY_CURVE: dict[str, _Activation] = {
    "erf": (PatternKind.GELU, {"form": "erf"}, _ERF_GELU),
    Kind.TANH: (PatternKind.GELU, {"form": "tanh"}, _TANH_GELU),
    Kind.SIGMOID: (PatternKind.SILU, {}, _SILU),
    **dict.fromkeys(["hard sigmoid", "clamp", "relu6", "clamp to [0, 1]"], _HARD),
}
_POLYNOMIAL = {*ARITHMETIC, Kind.POWER, "square"}
_MOST_NODES = 12
_MOST_STEPS_AFTER = 4


def activations(flow: Dataflow) -> Iterator[Candidate]:
    curves = [(node, _BY_CURVE[flow.kinds[node]]) for node in flow.of_kind(*_BY_CURVE)]
    curves += [(n, _HARD) for n in flow.of_kind(Kind.ADD) if flow.plumbing.ops[n].fused_clamp()]
    return filter(None, (_around(flow, curve, formula) for curve, formula in curves))


def _around(flow: Dataflow, curve: Node, formula: _Activation) -> Candidate | None:
    kind, arguments, expected = formula
    last, is_gated = curve, False
    for _ in range(_MOST_STEPS_AFTER):
        user = flow.only_user(last.outputs[0])
        if user is None or flow.kinds[user] not in ARITHMETIC:
            return None
        last, is_product = user, flow.kinds[user] in (Kind.MULTIPLY, Kind.DIVIDE)
        is_gated |= is_product and len(flow.varying(user)) == 2
        for x, nodes in _functions_of_one_tensor(flow, last, curve) if is_gated else ():
            if _agrees(flow, x, nodes, expected):
                return Candidate(kind, nodes, {"input": x}, last.outputs[0], dict(arguments))
    return None


def _functions_of_one_tensor(
    flow: Dataflow, last: Node, curve: Node
) -> Iterator[tuple[Tensor, list[Node]]]:
    """Walks back from `last`, and stops wherever all that was passed depends on one tensor."""
    nodes, needed = [last], set(flow.varying(last))
    while len(nodes) < _MOST_NODES and (makers := [n for t in needed if (n := flow.producer(t))]):
        node = max(makers, key=by_index)
        if node is not curve and flow.kinds[node] not in _POLYNOMIAL:
            return
        nodes.insert(0, node)
        needed = needed - {*node.outputs} | {*flow.varying(node)}
        if len(needed) == 1 and curve in nodes:
            yield next(iter(needed)), list(nodes)


def _agrees(flow: Dataflow, x: Tensor, nodes: list[Node], expected: Array) -> bool:
    values = {x: _X}
    for node in nodes:
        found = flow.elementwise(node, values)
        if found is None:
            return False
        values[node.outputs[0]] = found
    # The constants are rounded to the file's type.
    tolerance = {"float16": 1e-3, "bfloat16": 8e-3}.get(nodes[-1].outputs[0].type_name, 2e-6)
    error = abs(values[nodes[-1].outputs[0]] - expected)
    return bool((error <= tolerance * np.maximum(abs(_X), 1)).all())
