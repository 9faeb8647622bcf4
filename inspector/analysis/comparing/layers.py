"""A graph with the differences that converters make smoothed away.

A *value* is a tensor together with its copies in other types and axis orders. A *layer* is a node
together with the scalings and clamps after it, which another file may have fused into it.
"""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from inspector.errors import InspectorError
from inspector.ir import Array, Node, Tensor
from inspector.ops.base.kinds import Kind, LinearOperands, Trait
from inspector.ops.base.op import Op
from inspector.runtime.plan import PlanStep, plan_for
from inspector.runtime.trace import Trace

_FINGERPRINT_LENGTH = 512
_SCALINGS = (Kind.ADD, Kind.SUBTRACT, Kind.MULTIPLY, Kind.DIVIDE, Kind.BATCH_NORM)
Clamp = tuple[float, float]


def op_of(step: PlanStep | None) -> Op | None:
    """None for a node that could not be bound."""
    return None if step is None or isinstance(step.op, InspectorError) else step.op


def kind_of(step: PlanStep) -> str:
    return op.kind if (op := op_of(step)) else step.node.op


def has_trait(step: PlanStep, trait: Trait) -> bool:
    return (op := op_of(step)) is not None and trait in op.traits


def linear_operands(step: PlanStep | None) -> LinearOperands | None:
    return op.linear_operands() if (op := op_of(step)) else None


def converts(step: PlanStep) -> bool:
    """Whether the step gives the same real numbers in another encoding."""
    if kind_of(step) == Kind.CAST:
        return all(t and "float" in t.type_name for t in (step.node.input(0), *step.node.outputs))
    return kind_of(step) in (Kind.QUANTIZE, Kind.DEQUANTIZE, Kind.FAKE_QUANTIZE)


def rearranges(step: PlanStep) -> bool:
    return kind_of(step) in (Kind.RESHAPE, Kind.TRANSPOSE)


@dataclass(eq=False)
class ClampStage:
    """A layer's head or one of its clamps, and the scalings that follow it."""

    clamp: Clamp | None
    steps: list[tuple[str, Tensor]] = field(default_factory=list)
    """Each one's kind and result. A head whose result is clamped at once has none."""


@dataclass(eq=False)
class GraphLayer:
    trace: Trace
    position: int
    step: PlanStep | None
    """None for an input of the graph."""
    kind: str
    operands: list[Tensor]
    """The values that it reads, each as its first tensor."""
    constants: list[Tensor]
    stages: list[ClampStage]
    outputs: tuple[Tensor, ...]
    parents: list["GraphLayer"] = field(default_factory=list)
    children: list["GraphLayer"] = field(default_factory=list)

    @property
    def is_padding(self) -> bool:
        return self.kind == Kind.PAD

    @property
    def has_weights(self) -> bool:
        return linear_operands(self.step) is not None and bool(self.constants)

    @property
    def name(self) -> str:
        return self.outputs[0].name if self.outputs else ""

    @property
    def clamps(self) -> list[Clamp | None]:
        return [stage.clamp for stage in self.stages]

    def as_one_stage(self) -> ClampStage:
        """With each clamp taken as a part of the step before it."""
        steps: list[tuple[str, Tensor]] = []
        for stage in self.stages:
            for at, (kind, tensor) in enumerate(stage.steps):
                steps.append((steps.pop()[0] if steps and not at else kind, tensor))
        return ClampStage(None, steps)

    @cached_property
    def signature(self) -> tuple[object, ...]:
        """What matching layers have in common in any layout."""
        sizes = tuple(self.trace[t].size if t in self.trace else t.size for t in self.outputs)
        weights = self.weights.size if self.weights is not None else None
        return self.kind, len(self.operands), sizes, weights

    @cached_property
    def weights(self) -> Tensor | None:
        operands = linear_operands(self.step)
        tensor = self.step.node.input(operands.weights) if self.step and operands else None
        return tensor if tensor in self.constants else None

    @cached_property
    def fingerprint(self) -> Array:
        """A few numbers from its constants, which quantization and layout hardly change."""
        if (operands := linear_operands(self.step)) and self.weights and self.weights in self.trace:
            parts = [operands.by_channel(self.trace.real(self.weights)).sum(-1, np.float64)]
        else:
            numeric = [t for t in self.constants if t in self.trace and t.dtype.kind not in "Oc"]
            parts = [self.trace.real(tensor) for tensor in numeric]
        return subsampled(parts)

    def result_fingerprint(self) -> Array:
        """A few numbers from its result, in an order that no layout changes."""
        kept = [t for t in self.outputs if t in self.trace and t.dtype.kind not in "Oc"]
        return subsampled([np.sort(self.trace.real(tensor), axis=None) for tensor in kept])


def subsampled(parts: list[Array]) -> Array:
    thinned = [part.ravel()[:: 1 + part.size // _FINGERPRINT_LENGTH] for part in parts]
    joined = np.concatenate([np.zeros(0), *(part.astype(np.float64) for part in thinned)])
    return np.nan_to_num(joined[:_FINGERPRINT_LENGTH], posinf=0, neginf=0)


class FusedGraph:
    """The layers of the graph that `trace` ran. The run gives each tensor's actual size."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.plan = plan_for(trace.model, trace.entry.graph, trace.settings.arithmetic)
        self.first: dict[Tensor, Tensor] = {t: t for t in self.plan.graph.inputs}
        """For each tensor that depends on the inputs' values, the first tensor of its value."""
        self.copies: dict[Tensor, list[PlanStep]] = {}
        """The steps that convert or rearrange a tensor."""
        self.internal: set[Tensor] = set()
        """Integers and sums inside a dynamically quantized layer, which are not real numbers."""
        self._unscaled: set[Tensor] = set()
        self.all: list[GraphLayer] = []
        self.owner: dict[Tensor, GraphLayer] = {}
        for tensor in self.plan.graph.inputs:
            self._add(GraphLayer(trace, len(self.all), None, "input", [], [], [], (tensor,)))
        working = self._working_steps()
        readers: dict[Tensor, int] = {self.first.get(t, t): 1 for t in self.plan.graph.outputs}
        for step in working:
            for operand in self._operands(step.node):
                readers[operand] = readers.get(operand, 0) + 1
        for step in working:
            self._place(step, readers)

    def _operands(self, node: Node) -> list[Tensor]:
        return [self.first[tensor] for tensor in node.inputs if tensor in self.first]

    def _working_steps(self) -> list[PlanStep]:
        working = []
        for step in self.plan.steps:
            node, operands = step.node, self._operands(step.node)
            if has_trait(step, Trait.READS_ONLY_SHAPES) or (step.pure and not operands):
                continue
            source = node.input(0)
            if source and source in self.first and kind_of(step) == Kind.DYNAMIC_QUANTIZE:
                # Its scale and zero point count as constants of the layer that reads it.
                self.first[node.outputs[0]] = self.first[source]
                self.internal.add(node.outputs[0])
            elif source and source in self.first and len(node.outputs) == 1 and self._copies(step):
                self.first[node.outputs[0]] = self.first[source]
                self.copies.setdefault(source, []).append(step)
            else:
                self.first.update((tensor, tensor) for tensor in node.outputs)
                working.append(step)
        return working

    def _copies(self, step: PlanStep) -> bool:
        if converts(step) or rearranges(step):
            return True
        # An identity returns the very array that it was given.
        source, result = (
            t and self.trace.values.get(t) for t in (step.node.input(0), step.node.outputs[0])
        )
        plain = step.pure and has_trait(step, Trait.MOVES_DATA) and len(step.node.inputs) == 1
        return plain and source is not None and source is result

    def _place(self, step: PlanStep, readers: dict[Tensor, int]) -> None:
        node, kind, operands = step.node, kind_of(step), self._operands(step.node)
        constants = [t for t in node.inputs if t and t not in self.first and not t.is_variable]
        clamp = self._clamp(step) if len(operands) == 1 else None
        layer = self.owner[operands[0]] if len(operands) == 1 else None
        if layer and not len(layer.outputs) == len(node.outputs) == readers[operands[0]] == 1:
            layer = None
        if layer and self._rescales_sums(layer, step):
            self.internal.update(layer.outputs)
            self._unscaled.update(node.outputs if kind == Kind.CAST else ())
            layer.outputs = node.outputs
            self.owner[node.outputs[0]] = layer
            layer.stages[-1].steps.pop()
        elif layer and layer.step and (clamp or _scales(step, operands[0])):
            layer.outputs = node.outputs
            self.owner[node.outputs[0]] = layer
            if clamp:
                layer.stages.append(ClampStage(clamp))
        else:
            kind = f"clamp {clamp}" if clamp else kind
            stages = [ClampStage(None)]
            layer = GraphLayer(
                self.trace, len(self.all), step, kind, operands, constants, stages, node.outputs
            )
            self._add(layer)
        if (op := op_of(step)) and (fused := op.fused_clamp()):
            layer.stages.append(ClampStage(fused))
        if len(node.outputs) == 1:
            stage = layer.stages[-1]
            stage.steps.append((kind if stage.steps else "", node.outputs[0]))

    def _add(self, layer: GraphLayer) -> None:
        self.all.append(layer)
        self.owner.update(dict.fromkeys(layer.outputs, layer))
        for operand in layer.operands:
            parent = self.owner[operand]
            # One file pads in a node of its own what another pads inside the next layer.
            parent = parent.parents[0] if parent.is_padding and parent.parents else parent
            layer.parents.append(parent)
            parent.children.append(layer)

    def _rescales_sums(self, layer: GraphLayer, step: PlanStep) -> bool:
        """Whether the step is one of the two that turn a layer's integer sums into real numbers."""
        if kind_of(step) == Kind.CAST and linear_operands(layer.step):
            sums = layer.outputs[0]
            return sums.dtype == np.int32 and sums.quantization is None
        return kind_of(step) == Kind.MULTIPLY and layer.outputs[0] in self._unscaled

    def _clamp(self, step: PlanStep) -> Clamp | None:
        op, bounds = op_of(step), step.node.inputs[1:]
        if op is None or any(t and t not in self.trace for t in bounds):
            return None
        if step.node.input(0) not in self.first or has_trait(step, Trait.HAS_MACS):
            return None
        return op.clamp_range(*(t and self.trace.real(t) for t in bounds))


def _scales(step: PlanStep, operand: Tensor) -> bool:
    """Whether it multiplies or shifts by constants, which a converter may fold away."""
    return kind_of(step) in _SCALINGS and step.node.outputs[0].size == operand.size
