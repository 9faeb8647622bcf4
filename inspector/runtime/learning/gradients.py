"""`model.gradients`, and its result."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from inspector.binding.weights import weights_of
from inspector.data.images import Scaling
from inspector.data.inputs import Feeder
from inspector.display.result import Record, Section
from inspector.display.showable import Showable
from inspector.errors import InputError, NotFoundError, UnsupportedError
from inspector.formats.registry import format_of
from inspector.ir import Array, Model, Node, Signature, Tensor, read_only
from inspector.ir.model import TensorRef
from inspector.ir.node_index import as_refs
from inspector.kernels.arrays import is_float
from inspector.runtime.executor import Settings
from inspector.runtime.learning.choices import undefined
from inspector.runtime.learning.objective import ChosenElement, Scoring, stated_losses
from inspector.runtime.learning.samples import gather, one_for_each
from inspector.runtime.learning.tape import Found, Tape
from inspector.runtime.run import entry_point
from inspector.runtime.trace import Trace


@dataclass(frozen=True, eq=False, repr=False)
class Gradients(Showable):
    """Index it with a tensor, a node, a name or an index. Its arrays are read-only."""

    loss: float
    """The number whose gradients these are: the loss, or the value of the chosen element."""
    target: str
    """That number, in words."""
    values: Mapping[Tensor, Array]
    """Each tensor's gradient, in its shape. For a quantized tensor, by its real values."""
    trace: Trace
    """The run. If the samples took several passes, the last of them."""
    notes: tuple[str, ...]
    settings: Mapping[str, Any]
    """The arguments that would hold for another input too, which the expected values do not."""

    def __getitem__(self, ref: TensorRef) -> Array:
        tensor = self.trace.tensor(ref)
        if tensor not in self.values:
            raise NotFoundError(
                f"There is no gradient for {tensor.label!r}: it holds integers, is taken as fixed, "
                "was left out by wrt=, or had no part in the run."
            )
        return self.values[tensor]

    def _on_graph(self) -> tuple[Model, dict[str, Any]]:
        return self.trace.model, {"gradients": self}

    def __contains__(self, ref: TensorRef) -> bool:
        return ref in self.trace and self.trace.tensor(ref) in self.values

    def __iter__(self) -> Iterator[Tensor]:
        return iter(self.values)

    @cached_property
    def sizes(self) -> Mapping[Node, float]:
        """For each node, the root mean square of the gradients of its outputs."""
        return self._by_node(lambda node: node.outputs)

    @cached_property
    def weight_sizes(self) -> Mapping[Node, float]:
        """The same for its weights, if it has any."""
        weights = weights_of(self.trace.model)
        return self._by_node(lambda node: [t for t in node.inputs if t and weights.stored(t)])

    def _by_node(self, tensors: Callable[[Node], Iterable[Tensor]]) -> Mapping[Node, float]:
        model, sizes = self.trace.model, {}
        decoders = weights_of(model).decoders
        for node in (node for graph in model.graphs for node in graph.nodes):
            arrays = [self.values[tensor] for tensor in tensors(node) if tensor in self.values]
            if node not in decoders and (count := sum(array.size for array in arrays)):
                total = sum(np.square(array, dtype=np.float64).sum() for array in arrays)
                sizes[node] = float(np.sqrt(total / count))
        return MappingProxyType(sizes)

    def saliency(self, input: TensorRef | None = None) -> Array:
        """The gradient's magnitude on an input, by default the first, in the input's shape.

        For an image it is the greatest over the channels, whose axis is left with a size of 1.

        >>> float_model.gradients(image).saliency().shape
        (1, 28, 28, 1)
        """
        tensor = self.trace.entry.inputs[0] if input is None else self.trace.tensor(input)
        sizes, axes = abs(self[tensor]), tensor.layout.name
        if "C" in axes and len(axes) == len(tensor.shape):
            sizes = sizes.max(axes.index("C") - len(axes), keepdims=True)
        return sizes

    def to_records(self) -> list[Record]:
        return [
            {
                "graph": node.graph or None,
                "node": node.index,
                "op": node.op,
                "output gradient (rms)": self.sizes.get(node),
                "weight gradient (rms)": self.weight_sizes.get(node),
                "name": node.name,
            }
            for node in sorted({*self.sizes, *self.weight_sizes}, key=lambda node: node.key)
        ]

    def to_dict(self) -> Record:
        facts = {"loss": self.loss, "target": self.target, "notes": list(self.notes)}
        return facts | {"nodes": self.to_records()}

    def sections(self) -> list[Section]:
        fields = {"of": self.target, "value": self.loss}
        title = f"Gradients in {self.trace.model.name}"
        return [Section(title, self.notes, fields, self.to_records())]


def require_learnable(model: Model) -> None:
    if format_of(model).per_sample:
        raise UnsupportedError(f"{model.name} is a data pipeline, which has no gradients.")


def gradients(
    model: Model,
    inputs: Any,
    expected: Any = None,
    *,
    loss: Any = None,
    reduction: Any = None,
    from_logits: bool | None = None,
    of: TensorRef | None = None,
    element: Any = None,
    wrt: Iterable[TensorRef] | TensorRef | None = None,
    straight_through: bool = False,
    signature: str | None = None,
    scaling: Scaling | None = None,
    trace_type: type[Trace] = Trace,
) -> Gradients:
    """See `inspector.Model.gradients`."""
    require_learnable(model)
    entry = entry_point(model, signature)
    blank = trace_type(model, entry, Settings(), [], {}, {})
    objective: Scoring | ChosenElement
    if expected is None:
        if (loss, reduction, from_logits) != (None, None, None):
            raise InputError("A loss needs the expected values.")
        objective = ChosenElement(entry.outputs[0] if of is None else blank.tensor(of), element)
    elif of is not None or element is not None:
        raise InputError("Pass either the expected values, or of= and element=.")
    else:
        loss = stated_losses(model) if loss is None else loss
        if loss is None:
            raise undefined(model.name, ["loss"])
        objective = Scoring.of(model, entry, expected, loss, reduction, from_logits)
    sources = None if wrt is None else set(map(blank.tensor, as_refs(wrt)))

    def is_source(tensor: Tensor, value: Array) -> bool:
        if sources is not None:
            return tensor in sources
        if tensor.quantization is None or is_float(value.dtype):
            return is_float(value.dtype)
        return straight_through if tensor.is_constant else tensor in entry.inputs

    passes, batch, notes = _passes(model, entry, inputs, scaling)
    if isinstance(objective, Scoring) and len(passes) > 1:
        objective = replace(objective, labels=one_for_each(objective.labels, batch))
    total, totals = 0.0, _Totals(weights_of(model).stored)
    for at, samples, arrays in passes:
        tape = Tape(model, blank.settings, is_source)
        tape.start(entry.graph, arrays)
        samples = samples or _batch_size(arrays, tape, entry)
        start = objective.start(tape, at, samples, batch or samples)
        total += start.value
        totals.add(tape, start.walk_back(tape, straight_through))
    notes += ["Integer ops pass a straight-through estimate."] * straight_through
    notes += [f"The samples took {len(passes)} passes."] * (len(passes) > 1)
    trace = replace(blank, frames=tape.frames, times=tape.seconds, state=tape.resources)
    trace.notes = (*model.notes, *notes, *tape.notes)
    settings = {"of": of, "element": element, "wrt": sources, "straight_through": straight_through}
    return Gradients(total, str(objective), totals.joined(), trace, trace.notes, settings)


def _passes(
    model: Model, entry: Signature, inputs: Any, scaling: Scaling | None
) -> tuple[list[tuple[Any, int, list[Array]]], int, list[str]]:
    """What a run takes is one pass, whose number of samples only the output tells."""
    feeder = Feeder(model, scaling)
    try:
        return [(..., 0, feeder.inputs(entry, inputs))], 0, feeder.notes
    except InputError:
        samples, notes = gather(model, entry, inputs, scaling)
    passes = list(samples.pieces(np.arange(len(samples))))
    return passes if len(passes) > 1 else [(..., *passes[0][1:])], len(samples), notes


def _batch_size(inputs: Sequence[Array], tape: Tape, entry: Signature) -> int:
    """The first axis counts samples if an input and an output agree on it."""
    output = tape.frames[0].values[entry.outputs[0]]
    agrees = any(x.ndim > 1 and x.shape[:1] == output.shape[:1] for x in inputs)
    return max(len(output), 1) if agrees else 1


class _Totals:
    """Over several passes, a weight's gradients add up and an activation's make a batch."""

    def __init__(self, is_weight: Callable[[Tensor], Any]) -> None:
        self._is_weight = is_weight
        self._parts: dict[Tensor, list[Array]] = {}

    def add(self, tape: Tape, found: Found) -> None:
        last = {t: value for frame in tape.frames for t, value in frame.values.items() if t}
        passes: dict[Tensor, dict[int, Array]] = {}
        for frame in tape.frames:
            for tensor, value in frame.values.items():
                if tensor and self._is_weight(tensor) and id(value) in found:
                    passes.setdefault(tensor, {})[id(value)] = found[id(value)]
        for tensor, value in last.items():
            gradient: Any = found.get(id(value))
            if len(passes.get(tensor, ())) > 1:
                gradient = sum(passes[tensor].values())
            if tensor.is_variable or not tape.is_active(value):
                continue
            if gradient is None:
                if id(value) in tape.held or not (is_float(value.dtype) or tensor.quantization):
                    continue
                gradient = np.zeros(value.shape, np.float32)
            parts = self._parts.setdefault(tensor, [])
            parts.append(parts.pop() + gradient if parts and self._is_weight(tensor) else gradient)

    def joined(self) -> Mapping[Tensor, Array]:
        def join(parts: list[Array]) -> Array:
            batch = np.concatenate(list(map(np.atleast_1d, parts))) if parts[1:] else parts[0]
            return read_only(np.asarray(batch))

        alike = {t: p for t, p in self._parts.items() if len({g.shape[1:] for g in p}) == 1}
        return MappingProxyType({tensor: join(parts) for tensor, parts in alike.items()})
