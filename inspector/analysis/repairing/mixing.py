"""The model that the quantizer would build if it left some nodes in float.

Those nodes are the reference's. Where one meets a quantized neighbour, the value is converted with
the range that calibration gave it, just as in a real build.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.analysis.comparing.arrangement import Arrangement
from inspector.analysis.comparing.encoding import encode
from inspector.analysis.repairing.harness import RepairHarness
from inspector.analysis.repairing.recalibrating import recalibrated
from inspector.binding import dialect_of
from inspector.errors import InputError, UnsupportedError
from inspector.ir import Array, Graph, Model, Named, Node, Signature, Tensor
from inspector.ir.editing import edited
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.op import Op
from inspector.targets.quantizers.base import FloatNodes


def with_followers(harness: RepairHarness, nodes: Iterable[Node]) -> frozenset[Node]:
    """The nodes that are in float if these are, because they cannot be told apart or split."""
    logical, quantizer = harness.logical, harness.quantizer
    chosen: set[Node] = set()
    for node in nodes:
        if node.graph != harness.graph:
            raise InputError(f"{node.label} is not in the graph that was compared.")
        if node.outputs and node.outputs[0] in logical.value_of:
            chosen.update(filter(None, [logical.producer(node.outputs[0])]))
    for node in logical.compute_nodes if chosen else ():
        fed = [value for value in logical.operands(node) if logical.producer(value) in chosen]
        if fed and (quantizer.follows_float(node) or any(v not in logical.matches for v in fed)):
            chosen.add(node)
    for node in reversed(logical.compute_nodes):
        for value in logical.operands(node) if node in chosen else ():
            producer = logical.producer(value)
            is_inside = value not in logical.matches and chosen.issuperset(logical.readers[value])
            if producer and is_inside:
                chosen.add(producer)
    for value, readers in logical.readers.items():
        around = {*readers, *filter(None, [logical.producer(value)])}
        rest = around - chosen
        if rest != around and logical.rounded(value).quantization:
            chosen.update(() if any(map(quantizer.asks_for_rounding, rest)) else rest)
    return frozenset(chosen)


def is_rounded(harness: RepairHarness, value: Tensor, chosen: frozenset[Node]) -> bool:
    """Whether a reader in float, or the user, gets the value only after it was rounded."""
    logical = harness.logical
    producer = logical.producer(value)
    if producer not in chosen and (producer or logical.rounded(value) is value):
        return True
    shared = harness.quantizer.rounds_for_all_readers
    is_shared = shared and logical.rounded(value).quantization is not None
    return is_shared and not chosen.issuperset(logical.readers.get(value, ()))


class _Conversion(Op):
    """From one tensor's encoding and axis order to another's."""

    source: Tensor
    target: Tensor
    order: tuple[int, ...] | None

    kind = "conversion"

    def forward(self, *inputs: Any, **_: Any) -> Array:
        real = self.source.real(inputs[0])
        real = real if self.order is None else real.transpose(self.order)
        shape = self.target.shape
        if real.size == self.target.size:
            real = real.reshape(shape)
        elif real.ndim != len(shape) and self.target.has_rank:
            real = real.reshape(-1, *shape[1:])
        return encode(self.target, real[None])[0, ...]

    def prepare(self, context: KernelContext) -> Kernel:
        return self.forward


class MixedPrecision:
    """`model` has the candidate's nodes, but for the chosen ones."""

    def __init__(self, harness: RepairHarness, chosen: frozenset[Node]) -> None:
        self._harness, self._logical, self._chosen = harness, harness.logical, chosen
        self._base = recalibrated(harness, chosen)
        self._graph = self._base.graphs[harness.graph]
        self._reference = harness.reference.graphs[harness.reference_graph]
        self._tensors: list[Tensor] = []
        self._nodes: list[Node] = []
        self._ops: dict[Node, Op] = {}
        self._own: dict[Tensor, Tensor] = {}
        """By the candidate's tensor, the one that stands for it here."""
        self._exact: dict[Tensor, Tensor] = {}
        """By the reference's tensor, the one that its node computes here."""
        self._entries: dict[Tensor, Tensor] = {}
        """By the reference's tensor, the one that its readers get here."""
        self._values: dict[Tensor, Tensor] = {}
        """By the reference's tensor, the candidate's latest value that matches it."""
        self._originals: list[Node] = []
        self.model = self._built()
        self.floats = FloatNodes(harness.graph, chosen, tuple(self._originals))

    def _built(self) -> Model:
        logical = self._logical
        inputs = [(name, self._operand(t)) for name, t in logical.graph.inputs.items()]
        self._note_values(logical.graph.inputs)
        for node in logical.graph.nodes:
            if node in self._chosen:
                self._take_from_reference(node)
            else:
                operands = [tensor and self._operand(tensor) for tensor in self._in_base(node)]
                results = [self._operand(tensor) for tensor in node.outputs]
                self._append(self._graph.nodes[node.index], operands, results)
            self._note_values(node.outputs)
        outputs = [(name, self._output(t)) for name, t in logical.graph.outputs.items()]
        graph = self._pruned(Named("input", inputs), Named("output", outputs))
        graphs = tuple(graph if g.index == graph.index else g for g in self._base.graphs)
        entry = self._harness.models.first.candidate.entry.name
        signature = Signature(entry, graph.index, graph.inputs, graph.outputs)
        signatures = Named("signature", [(entry, signature)] if entry else [])
        model = Model(self._base.format, self._base.origin, graphs, signatures)
        for node, op in self._ops.items():
            dialect_of(model).adopt(node, op)
        return model

    def _in_base(self, node: Node) -> list[Tensor | None]:
        """The node's operands. A constant that recalibration added is not the candidate's."""
        known = self._logical.graph.tensors
        operands = self._graph.nodes[node.index].inputs
        return [known[t.index] if t and t.index < len(known) else t for t in operands]

    def _note_values(self, tensors: Iterable[Tensor]) -> None:
        for tensor in tensors:
            if match := self._logical.matches.get(tensor):
                self._values[match.reference] = tensor
                self._entries.pop(match.reference, None)

    def _new(self, like: Tensor, **changes: Any) -> Tensor:
        place = {"graph": self._graph.index, "index": len(self._tensors)}
        self._tensors.append(edited(like, **place, **changes))
        return self._tensors[-1]

    def _append(
        self, like: Node, inputs: list[Tensor | None], outputs: list[Tensor], op: Op | None = None
    ) -> None:
        ends = {"inputs": tuple(inputs), "outputs": tuple(outputs)}
        self._nodes.append(edited(like, graph=self._graph.index, **ends))
        if op:
            self._ops[self._nodes[-1]] = op

    def _convert(self, source: Tensor, target: Tensor, order: tuple[int, ...] | None) -> Tensor:
        name = self._harness.quantizer.conversions[target.quantization is None]
        node = Node(0, 0, name, target.name, (), (), {})
        self._append(node, [source], [target], _Conversion(source, target, order))
        return target

    def _converted(self, source: Tensor, like: Tensor, order: tuple[int, ...] | None) -> Tensor:
        forms = ((t.dtype, t.shape, t.quantization) for t in (source, like))
        if order is None and next(forms) == next(forms):
            return source
        return self._convert(source, self._new(like), order)

    def _operand(self, tensor: Tensor) -> Tensor:
        if tensor not in self._own:
            self._own[tensor] = self._new(self._graph.tensors[tensor.index])
        return self._own[tensor]

    def _take_from_reference(self, node: Node) -> None:
        for tensor in node.outputs:
            if match := self._logical.matches.get(tensor):
                exact, like = self._computed(match.reference), self._graph.tensors[tensor.index]
                self._own[tensor] = self._converted(exact, like, match.arrangement.order)

    def _computed(self, wanted: Tensor) -> Tensor:
        """Adds the reference's nodes from the nearest values that the candidate has."""
        if wanted in self._values:
            return self._entry(wanted)
        needed: set[Node] = set()
        pending: list[Tensor | None] = [wanted]
        while pending:
            tensor = pending.pop()
            if tensor and tensor not in self._values and tensor not in self._exact:
                node = self._reference.producer(tensor)
                if node and node not in needed and not tensor.is_constant:
                    needed.add(node)
                    pending += node.inputs
        for node in sorted(needed, key=lambda node: node.index):
            if node.subgraphs:
                raise UnsupportedError(f"{node.label} calls other graphs, so it cannot be moved.")
            operands = [tensor and self._entry(tensor) for tensor in node.inputs]
            self._exact.update((tensor, self._new(tensor)) for tensor in node.outputs)
            op = dialect_of(self._harness.reference).try_bind(node)
            self._append(node, operands, [self._exact[t] for t in node.outputs], op)
            self._originals.append(node)
        return self._entry(wanted)

    def _entry(self, tensor: Tensor) -> Tensor:
        value = self._values.get(tensor)
        rounded = value is not None and is_rounded(self._harness, value, self._chosen)
        if tensor in self._exact and not rounded:
            return self._exact[tensor]
        if tensor not in self._entries:
            if value is None:
                self._entries[tensor] = self._new(tensor)
            else:
                source = self._operand(self._logical.rounded(value) if rounded else value)
                order = _inverse(self._logical.matches[value].arrangement)
                self._entries[tensor] = self._converted(source, tensor, order)
        return self._entries[tensor]

    def _output(self, tensor: Tensor) -> Tensor:
        value = self._logical.value_of.get(tensor)
        match = value and self._logical.matches.get(value)
        if value is None or match is None or self._logical.producer(value) not in self._chosen:
            return self._operand(tensor)
        if is_rounded(self._harness, value, self._chosen):
            return self._operand(tensor)
        like = edited(match.reference, shape=tensor.shape, shape_signature=tensor.shape_signature)
        return self._converted(self._computed(match.reference), like, match.arrangement.order)

    def _pruned(self, inputs: Named[Tensor], outputs: Named[Tensor]) -> Graph:
        """Without what no output needs, and numbered afresh."""
        needed: set[Tensor | None] = {*inputs, *outputs}
        kept = []
        for node in reversed(self._nodes):
            if not node.outputs or not needed.isdisjoint(node.outputs):
                needed.update(node.inputs, node.outputs)
                kept.append(node)
        used = (tensor for tensor in self._tensors if tensor in needed)
        new = {tensor: edited(tensor, index=at) for at, tensor in enumerate(used)}
        nodes, ops = [], {}
        for at, node in enumerate(reversed(kept)):
            operands = tuple(tensor and new[tensor] for tensor in node.inputs)
            results = tuple(new[tensor] for tensor in node.outputs)
            nodes.append(edited(node, index=at, inputs=operands, outputs=results))
            if node in self._ops:
                ops[nodes[-1]] = self._ops[node]
        self._ops = ops
        return replace(
            self._graph,
            tensors=tuple(new.values()),
            nodes=tuple(nodes),
            inputs=Named("input", ((name, new[t]) for name, t in inputs.items())),
            outputs=Named("output", ((name, new[t]) for name, t in outputs.items())),
        )


def _inverse(arrangement: Arrangement) -> tuple[int, ...] | None:
    return arrangement.order and tuple(np.argsort(arrangement.order).tolist())
