"""Branches, loops, functions and sequences."""

from dataclasses import replace

from inspector.formats.onnx.bindings.common import Binder, flag, option, refusal
from inspector.formats.table import Family, Operator
from inspector.ir import Node
from inspector.ops.base.op import Op
from inspector.ops.control import branches, calls, loops, sequences
from inspector.ops.control.optional import IsPresent
from inspector.ops.shape.identity import Identity
from inspector.ops.shape.join import Concatenate, Stack


def _body(node: Node, name: str = "body") -> loops.LoopBody:
    graph = node.attributes[name]
    return loops.LoopBody(graph, node.captures[node.subgraphs.index(graph)])


def _branch(node: Node) -> Op:
    first, second = _body(node, "then_branch"), _body(node, "else_branch")
    return branches.If(first.graph, second.graph, (first.captures, second.captures))


def _loop(node: Node) -> Op:
    body = _body(node)
    stacked = node.outputs[len(body.own(node.inputs)[2:]) :]
    empty = tuple(((0, *(max(dim, 0) for dim in t.shape[1:])), t.dtype) for t in stacked)
    return loops.Loop(body, empty)


def _scan(node: Node) -> Op:
    body, count = _body(node), node.attributes["num_scan_inputs"]

    def sweeps(side: str, count: int) -> tuple[tuple[int, bool], ...]:
        axes, backward = (
            option(node, f"scan_{side}_{what}", (0,) * count) for what in ("axes", "directions")
        )
        return tuple(zip(axes, map(bool, backward), strict=True))

    states = len(body.own(node.inputs)) - count
    if node.version < 9:
        reads = tuple((0, bool(back)) for back in option(node, "directions", (0,) * count))
        writes = sweeps("output", len(node.outputs) - states + 1)
        return loops.BatchedScan(loops.Scan(body, reads, writes))
    return loops.Scan(body, sweeps("input", count), sweeps("output", len(node.outputs) - states))


def _call(node: Node) -> Op:
    if not node.subgraphs:
        raise refusal(f"{node.op} with these types and options")
    omitted = tuple(slot for slot, tensor in enumerate(node.inputs) if tensor is None)
    return calls.CallGraph(node.subgraphs[-1], tuple(bool(t.name) for t in node.outputs), omitted)


FUNCTION = Operator(Family.CONTROL, "", "A function that the model defines as a graph.", _call)


def _defined(family: Family, roles: str, about: str) -> Operator:
    return replace(FUNCTION, family=family, roles=roles, about=about)


def _control(roles: str, about: str, bind: Binder) -> Operator:
    return Operator(Family.CONTROL, roles, about, bind)


_LOSS = "scores labels weights"

OPERATORS = {
    "If": _control(
        "condition outer*",
        "Runs one of two graphs, as the condition is true or false.",
        _branch,
    ),
    "Loop": _control(
        "most_turns condition values*", "Passes values through a graph again and again.", _loop
    ),
    "Scan": _control("values*", "Runs a graph on each slice of some sequences.", _scan),
    "SequenceMap": _control("values*", "Runs a graph on each item of a sequence.", None),
    "SequenceEmpty": _control("", "A sequence of no tensors.", sequences.MakeSequence()),
    "SequenceConstruct": _control("items*", "A sequence of its inputs.", sequences.MakeSequence()),
    "SequenceLength": _control("sequence", "How many items there are.", sequences.SequenceLength()),
    "SequenceAt": _control("sequence position", "One item of a sequence.", sequences.SequenceAt()),
    "SequenceInsert": _control(
        "sequence item position", "A sequence with one more item.", sequences.SequenceInsert()
    ),
    "SequenceErase": _control(
        "sequence position", "A sequence without one item.", sequences.SequenceErase()
    ),
    "SplitToSequence": _control(
        "input lengths",
        "Cuts a tensor into a sequence.",
        lambda node: sequences.SplitToSequence(
            option(node, "axis", 0), flag(node, "keepdims", True)
        ),
    ),
    "ConcatFromSequence": _control(
        "sequence",
        "Joins the items of a sequence into one tensor.",
        lambda node: sequences.JoinSequence(
            (Stack if flag(node, "new_axis") else Concatenate)(node.attributes["axis"])
        ),
    ),
    "Optional": _control("input", "A value that may be absent.", None),
    "OptionalHasElement": _control("input", "Whether a value is present.", IsPresent()),
    "OptionalGetElement": _control("input", "A value that must be present.", Identity()),
    "LinearAttention": _defined(
        Family.RECURRENT, "query key value past_state decay beta", "Attention as a running state."
    ),
    "GroupedMatMul": _defined(
        Family.DENSE, "input weights groups bias", "Multiplies each row by its groups' weights."
    ),
    "CausalConvWithState": _defined(
        Family.CONVOLUTION, "input filter bias past_state", "Convolves over the past alone."
    ),
    "GeGLU": _defined(Family.ACTIVATION, "a b", "gelu(a) × b."),
    "SwiGLU": _defined(Family.ACTIVATION, "a b", "swish(a) × b."),
    "MeanVarianceNormalization": _defined(
        Family.NORMALIZATION, "input", "Brings values to a mean of 0 and a variance of 1."
    ),
    "LogCumSumExp": _defined(Family.REDUCTION, "input", "The log of running totals of exps."),
    "NegativeLogLikelihoodLoss": _defined(
        Family.REDUCTION, _LOSS, "The loss of log-probabilities against labels."
    ),
    "SoftmaxCrossEntropyLoss": _defined(
        Family.REDUCTION, _LOSS, "The loss of logits against labels."
    ),
    "AffineGrid": _defined(Family.SHAPE, "matrices size", "A grid of points under an affine map."),
    "CenterCropPad": _defined(Family.SHAPE, "input shape", "Crops or pads around the centre."),
    "Pack": _defined(Family.QUANTIZATION, "input", "Packs several small integers into each."),
    "Unpack": _defined(Family.QUANTIZATION, "input count", "Undoes Pack."),
    **{
        f"{name}Window": _defined(Family.OTHER, "size", f"A {name} window.")
        for name in ("Blackman", "Hamming", "Hann")
    },
}
