"""Which of a model's constants training changes."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from inspector.ir import Array, Model, Node, Tensor, read_only
from inspector.ir.quantization import integer_range
from inspector.kernels.arrays import is_float, widened
from inspector.ops.base.context import Arithmetic
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.runtime.plan import PlanStep, plan_for


@dataclass(frozen=True, eq=False)
class Parameter:
    """Tensors that share their bytes in the file, and so are one weight."""

    tensors: tuple[Tensor, ...]

    def initial(self) -> Array:
        """Training keeps real numbers in float32 at the least, so that small steps add up."""
        first = self.tensors[0]
        assert first.data is not None
        return widened(first.real(first.data))

    def stored(self, real: Array) -> dict[Tensor, Array]:
        """Rounded as the file holds them. Each pass runs on these, as the saved model will."""
        first = self.tensors[0]
        if first.quantization is None:
            values = np.asarray(real, first.dtype)
        else:
            values = first.quantization.quantize(real, first.dtype)
            low, high = integer_range(first.dtype)
            if low < 0 and first.quantization.symmetric:
                # Kernels count on -127 to 127, and the like. A file that has -128 keeps its own.
                assert first.data is not None
                stray = (values == low) & (first.data != low)
                values = np.where(stray, np.array(-high).astype(first.dtype), values)
        return {tensor: read_only(values.reshape(tensor.shape)) for tensor in self.tensors}


class Selection:
    """The weights of the `trainable` nodes, but for any that a `frozen` node uses too."""

    def __init__(
        self, model: Model, trainable: Iterable[Node], frozen: Collection[Node], thaws: bool = False
    ) -> None:
        """With `thaws`, the parameters that the file has frozen train too."""
        self._model = model
        plans = [plan_for(model, graph.index, Arithmetic.LITERT) for graph in model.graphs]
        self._scales_are_own = plans[0].arithmetic.is_tflite
        self._steps = {step.node: step for plan in plans for step in plan.steps}
        self._folded = {t: s for s in self._steps.values() if s.constant for t in s.results}
        held = self._with_called(frozen)
        self.steps = [step for step in self._with_called(trainable) if step not in held]
        used = (weight for step in self.steps for weight in self._weights(step))
        weights = {weight: None for weight in used if thaws or not weight.is_frozen}
        for weight in (weight for step in held for weight in self._weights(step)):
            weights.pop(weight, None)
        self.parameters = self._tied(weights)

    def statistics(self) -> dict[Node, list[Parameter]]:
        """The nodes that measure a batch in training, with what they keep of it."""
        found = {}
        for step in self.steps:
            slots = step.op.statistic_inputs if isinstance(step.op, Op) else ()
            tensors = [t for t in map(step.node.input, slots) if t and t.is_constant]
            if slots and len(tensors) == len(slots):
                found[step.node] = [Parameter((tensor,)) for tensor in tensors]
        return found

    def _with_called(self, nodes: Iterable[Node]) -> dict[PlanStep, None]:
        found: dict[PlanStep, None] = {}
        waiting = list(nodes)[::-1]
        while waiting:
            step = self._steps[waiting.pop()]
            if (
                step not in found
                and isinstance(step.op, Op)
                and Trait.PASSES_THROUGH in step.op.traits
            ):
                waiting += [
                    n for graph in step.node.subgraphs for n in self._model.graphs[graph].nodes
                ]
            found[step] = None
        return found

    def _weights(self, step: PlanStep) -> Iterator[Tensor]:
        """The constants in the file that a node uses, directly or once they are decoded."""
        if not isinstance(step.op, Op):
            return
        if step.constant:
            yield from (
                tensor
                for tensor in _operands(step)
                if tensor.is_parameter and self._is_real(tensor)
            )
            return
        waiting, seen = _operands(step), set()
        while waiting:
            tensor = waiting.pop()
            if tensor in seen:
                continue
            seen.add(tensor)
            if not tensor.is_constant:
                waiting += _operands(self._folded[tensor]) if tensor in self._folded else []
            elif self._is_real(tensor) and _is_learned(tensor, step.op):
                yield tensor

    def _is_real(self, tensor: Tensor) -> bool:
        quantized = tensor.quantization is not None
        return self._scales_are_own if quantized else is_float(tensor.dtype)

    def _tied(self, weights: Collection[Tensor]) -> list[Parameter]:
        def identity(tensor: Tensor) -> Hashable:
            place = tensor.storage and tensor.storage.place
            return (place, tensor.dtype, tensor.size, str(tensor.quantization)) if place else tensor

        groups = defaultdict(list)
        for tensor in weights:
            groups[identity(tensor)].append(tensor)
        # Other signatures' graphs keep up with the weights that they share.
        used = {t for step in self._with_called(self._model.nodes) for t in step.node.inputs}
        for tensor in (tensor for graph in self._model.graphs for tensor in graph.tensors):
            if tensor.is_constant and tensor not in used and identity(tensor) in groups:
                groups[identity(tensor)].append(tensor)
        return [Parameter(tuple(tensors)) for tensors in groups.values()]


def _is_learned(tensor: Tensor, op: Op) -> bool:
    if tensor.is_parameter is not None:
        return tensor.is_parameter
    return (tensor.size or 0) > (Trait.LEARNS_SCALARS not in op.traits)


def _operands(step: PlanStep) -> list[Tensor]:
    assert isinstance(step.op, Op)
    others = {*step.op.shape_inputs, *step.op.statistic_inputs, *step.op.frozen_inputs}
    return [t for slot, t in enumerate(step.node.inputs) if t is not None and slot not in others]
