"""Finds the layers that a file spells out as several nodes, by the kinds of their ops.

Each matcher starts at one telling node, such as a softmax, and looks a bounded way around it.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import numpy as np

from inspector.analysis.patterns.activations import activations
from inspector.analysis.patterns.attention import attentions
from inspector.analysis.patterns.dataflow import Candidate, Dataflow, by_index
from inspector.analysis.patterns.linear import linear_layers
from inspector.analysis.patterns.norms import norms
from inspector.analysis.patterns.plumbing import plumbing_of
from inspector.analysis.patterns.result import Pattern, PatternKind, Patterns
from inspector.analysis.patterns.rotary import rotary_embeddings
from inspector.analysis.patterns.squeeze_excite import squeeze_excites
from inspector.analysis.sizes import as_computed
from inspector.errors import InspectorError
from inspector.ir import Model, Node, Tensor
from inspector.ir.model import once_per_model
from inspector.ir.named import Named

__all__ = ["Pattern", "PatternKind", "Patterns", "patterns_of"]


@once_per_model
@np.errstate(all="ignore")
def patterns_of(model: Model) -> Patterns:
    sized = as_computed(model)
    found = []
    for graph in sized.graphs:
        with suppress(InspectorError):  # A constant cannot be read, as without its weights file.
            flow, taken = Dataflow(plumbing_of(sized, graph.index)), set[Node]()
            for match in _matches(flow):
                nodes = _enclosed(flow, match)
                if nodes and taken.isdisjoint(nodes):
                    taken |= nodes
                    found.append(_pattern(model, flow, match, nodes))
    return Patterns(tuple(sorted(found, key=lambda pattern: pattern.nodes[-1].key)))


def _matches(flow: Dataflow) -> Iterator[Candidate]:
    """Where two want the same node, the earlier one gets it."""
    curves = list(activations(flow))
    gates = squeeze_excites(flow, curves)
    return chain(
        gates, curves, norms(flow), rotary_embeddings(flow), attentions(flow), linear_layers(flow)
    )


def _enclosed(flow: Dataflow, match: Candidate) -> set[Node] | None:
    """The nodes with their own plumbing; None if something else reads a value from inside."""
    graph, plumbing, nodes = flow.graph, flow.plumbing, set(match.nodes)
    inner = [t for node in nodes for t in node.outputs if t is not match.output]
    for tensor in inner:  # The list grows along conversions.
        is_exposed = flow.origin(tensor) in match.exposed.values()
        if tensor in flow.outputs and not is_exposed:
            return None
        for user in graph.consumers(tensor):
            if user in nodes or user in plumbing.sizes:
                continue
            if not user.outputs or flow.origin(user.outputs[0]) is not user.outputs[0]:
                nodes.add(user)
                inner += user.outputs[:1]
            elif not is_exposed:
                return None
    pending = list(nodes)
    for node in pending:
        for maker in map(graph.producer, filter(None, node.inputs)):
            if maker in plumbing.sizes and maker and maker not in nodes:
                users = chain.from_iterable(map(graph.consumers, maker.outputs))
                if all(user in nodes for user in users) and flow.outputs.isdisjoint(maker.outputs):
                    nodes.add(maker)
                    pending.append(maker)
    return nodes


def _pattern(model: Model, flow: Dataflow, match: Candidate, nodes: set[Node]) -> Pattern:
    """It refers to `model`'s own nodes and tensors, and not to those of its copy with dims."""
    own = model.graphs[flow.graph.index]
    ordered = sorted(nodes, key=by_index)

    def named(what: str, tensors: dict[str, Tensor]) -> Named[Tensor]:
        return Named(what, [(role, own.tensors[t.index]) for role, t in tensors.items()])

    inputs = {role: flow.as_read(t, match.nodes) for role, t in match.inputs.items()}
    exposed = {
        role: t
        for role, t in match.exposed.items()
        if t in flow.outputs or not nodes.issuperset(flow.users(t))
    }
    return Pattern(
        match.kind,
        tuple(own.nodes[node.index] for node in ordered),
        match.arguments,
        named("input", inputs),
        named("weight", match.weights),
        named("output", {"output": match.output} | exposed),
    )
