"""The two models' outputs, paired as a user gets them, and the one that holds class scores."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from inspector.analysis.comparing.arrangement import Arrangement, arrangements
from inspector.analysis.comparing.encoding import is_real
from inspector.analysis.comparing.layers import FusedGraph, linear_operands, op_of
from inspector.analysis.comparing.matching import Matches, TensorMatch, io_names, match_io
from inspector.analysis.comparing.measures import is_numeric
from inspector.analysis.matches import unique_in_both
from inspector.data.labels import class_scores
from inspector.errors import InputError
from inspector.ir import Tensor, dims_text
from inspector.ops.base.kinds import Kind
from inspector.ops.base.op import Op

_SCORE_NAMES = re.compile("logit|class|score|prob", re.IGNORECASE)
_OTHER_NAMES = re.compile("box|embed|feature|hidden|pooler|regress|landmark|recon", re.IGNORECASE)
_BOX = 4


@dataclass(frozen=True)
class OutputPair:
    name: str
    tensor: Tensor
    """The candidate's."""
    match: TensorMatch
    """With the reference's output, in whichever way the two graphs came by them."""


def pair_outputs(
    ours: FusedGraph, theirs: FusedGraph, matches: Matches
) -> tuple[list[OutputPair], list[str]]:
    """The pairs, in the candidate's order, and a sentence for each output that is amiss."""
    left, right = (
        {t: name for t, name in io_names(trace, "outputs").items() if t in trace}
        for trace in (ours.trace, theirs.trace)
    )
    names = left | right

    def size(tensor: Tensor) -> int:
        return (ours if tensor in left else theirs).trace[tensor].size

    def same_value(reference: Tensor, tensor: Tensor) -> bool:
        matched = matches[tensor].reference if tensor in matches else None
        return matched in ours.first and ours.first[matched] is ours.first.get(reference)

    found: dict[Tensor, Tensor] = {}

    def free() -> tuple[dict[Tensor, str], dict[Tensor, str]]:
        rest = {t: name for t, name in left.items() if t not in found.values()}
        return rest, {t: name for t, name in right.items() if t not in found}

    # A name is how a user asks for an output, unless both its place and its value say otherwise.
    found |= {b: a for a, b in zip(left, right, strict=False) if same_value(a, b)}
    found |= {b: a for a, b in unique_in_both(*free(), lambda t: (names[t], size(t))) if names[a]}
    for tensor in free()[1]:
        if same := [each for each in free()[0] if same_value(each, tensor)]:
            found[tensor] = same[0]
    found |= {b: a for a, b in match_io(*free(), size)}

    problems = [
        f"The candidate has no output like the reference's {name!r} ({tensor.dims})."
        for tensor, name in free()[0].items()
    ]
    pairs = []
    for tensor, reference in ((t, found[t]) for t in right if t in found):
        if not (is_numeric(tensor) and is_numeric(reference)):
            continue
        have, want = ours.trace[reference].shape, theirs.trace[tensor].shape
        match = matches.get(tensor)
        ways = arrangements(reference, have, tensor, want)
        same_format = ours.trace.model.format == theirs.trace.model.format
        if have == want and (same_format or not (match and same_value(reference, tensor))):
            match = TensorMatch(reference)
        elif not (match and same_value(reference, tensor)):
            match = TensorMatch(reference, ways[0] if ways else Arrangement())
        pairs.append(OutputPair(right[tensor], tensor, match))
        made_by = [_producer_label(side, t) for side, t in ((ours, reference), (theirs, tensor))]
        if same_format and [d for d in have if d != 1] != [d for d in want if d != 1]:
            problems.append(
                f"The output {right[tensor]!r} is {dims_text(want)}, "
                f"and the reference's is {dims_text(have)}."
            )
        elif tensor in matches and not same_value(reference, tensor):
            problems.append(
                f"The output {right[tensor]!r} is not the reference's: it comes from {made_by[1]}, "
                f"and the reference's comes from {made_by[0]}."
            )
    return pairs, problems


def _producer_label(side: FusedGraph, tensor: Tensor) -> str:
    node = side.plan.graph.producer(side.first.get(tensor, tensor))
    return node.label if node else "an input"


def _back_from(side: FusedGraph, tensor: Tensor) -> Iterator[tuple[Tensor, Op | None]]:
    """The tensor's value with the op that makes it, then the same for that op's first operand."""
    producers = {t: step for step in side.plan.steps for t in step.node.outputs}
    while tensor in side.first and (step := producers.get(side.first[tensor])):
        yield tensor, op_of(step)
        if (source := step.node.input(0)) is None:
            return
        tensor = source
    yield tensor, None


def logits_of(side: FusedGraph, output: Tensor) -> Tensor:
    """The tensor before any arg max, softmax or sigmoid that makes the output; else itself.

    Those turn a small error into a large one in the few samples that lie near a boundary.
    """
    for tensor, op in _back_from(side, output):
        is_softmax = op is not None and op.kind in (Kind.SOFTMAX, Kind.LOG_SOFTMAX)
        if is_real(tensor) and not is_softmax and not (op and op.probability_transform()):
            return tensor if tensor in side.trace else output
    return output


def find_scores(
    ours: FusedGraph,
    theirs: FusedGraph,
    pairs: list[OutputPair],
    chosen: str | int | None,
    labelled: bool,
) -> OutputPair | None:
    """The output that holds class scores: the `chosen` one, or the likeliest."""
    real = (pair for pair in pairs if is_real(pair.tensor))
    rows = {pair: class_scores(theirs.trace.real(pair.tensor).astype("f")) for pair in real}
    classes = {pair: scores.shape[1] for pair, scores in rows.items() if scores is not None}
    if chosen is not None:
        return _chosen(ours, pairs, classes, chosen)
    inputs = {value.size for value in ours.trace.inputs}

    def likelihood(pair: OutputPair) -> int:
        """From 1 up, the output is taken for class scores even if no labels say so."""
        layer = ours.owner.get(ours.first.get(pair.match.reference, pair.match.reference))
        names = f"{pair.name} {pair.match.reference.name}"
        for side, tensor in ((ours, pair.match.reference), (theirs, pair.tensor)):
            outputs = list(side.trace.model.outputs)
            labels = side.trace.model.output_labels
            if tensor in outputs and len(labels.get(outputs.index(tensor), ())) == classes[pair]:
                return 3 + (layer is not None and layer.kind == Kind.SOFTMAX)
        if layer is None:
            return 0
        if layer.kind in (Kind.SOFTMAX, Kind.LOG_SOFTMAX):
            return 4
        # A detector gives one score for each anchor, beside the boxes.
        per_anchor = len(pairs) > 1 and theirs.trace[pair.tensor].shape[1:] == (classes[pair], 1)
        if _OTHER_NAMES.search(names) or len(layer.stages) > 1 or per_anchor:
            return -1
        if _SCORE_NAMES.search(pair.name):
            return 2
        is_head = linear_operands(layer.step) or layer.kind in (Kind.SIGMOID, Kind.MEAN)
        is_head = is_head or layer.kind == Kind.AVERAGE_POOL
        other_size = classes[pair] == _BOX or theirs.trace[pair.tensor].size in inputs
        return int(bool(is_head) and not other_size and len(pairs) == 1)

    best = max(classes, key=lambda pair: (likelihood(pair), -classes[pair]), default=None)
    return best if best and (labelled or likelihood(best) > 0) else None


def own_scores(layers: FusedGraph, labelled: bool) -> Tensor | None:
    """The same for one model."""
    outputs = layers.trace.entry.outputs.items()
    pairs = [OutputPair(name, t, TensorMatch(t)) for name, t in outputs if t in layers.trace]
    found = find_scores(layers, layers, pairs, None, labelled)
    return found.tensor if found else None


def _chosen(
    ours: FusedGraph, pairs: list[OutputPair], classes: dict[OutputPair, int], chosen: str | int
) -> OutputPair:
    """By either model's name for it, or by its place among the reference's outputs."""
    names = io_names(ours.trace, "outputs")
    for pair in pairs:
        value = ours.first.get(pair.match.reference)
        known: list[str | int] = [pair.name, pair.tensor.name]
        for at, (tensor, name) in enumerate(names.items()):
            known += [at, name, tensor.name] if ours.first.get(tensor) is value else []
        if chosen in known and pair not in classes:
            raise InputError(f"The output {pair.name!r} ({pair.tensor.dims}) is not class scores.")
        if chosen in known:
            return pair
    listed = ", ".join(repr(pair.name) for pair in pairs) or "none"
    raise InputError(f"scores={chosen!r} is not an output that both models have: {listed}.")
