"""A run that remembers its steps, and the walk back along them.

Gradients belong to arrays, not to tensors, and are keyed by the array's id. So each turn of a loop
has its own, and they cross into a called graph along with the arrays.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from inspector.binding import dialect_of
from inspector.errors import RunError, UnsupportedError
from inspector.ir import Array, Model, Node, Tensor
from inspector.ir.quantization import integer_range
from inspector.kernels.arrays import is_float, widened
from inspector.ops.base.backward import BackwardContext, no_backward, summed_to
from inspector.ops.base.context import HasForward, KernelContext, as_tuple
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.runtime.executor import Execution, Settings, Values, stopped, unless_a_bug
from inspector.runtime.plan import Plan, PlanStep

Found = dict[int, Array]
"""Gradients, by the id of the array that they belong to."""


class Use(NamedTuple):
    """One step that was taken. With no op, each result is the input in its place, handed on."""

    op: Op | None
    step: PlanStep | None
    inputs: Sequence[Any]
    results: Sequence[Array]


class TrainingMode(NamedTuple):
    random: np.random.Generator
    measuring: Collection[Node]
    """The nodes that go by the batch's statistics rather than the stored ones."""


class Tape(Execution):
    """Only the steps that depend on a tensor that `is_source` accepts are walked back."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        is_source: Callable[[Tensor, Array], bool],
        mode: TrainingMode | None = None,
    ) -> None:
        super().__init__(model, settings)
        self.statistics: dict[Tensor, Array] = {}
        """The new values of those that were measured."""
        self.held: set[int] = set()
        """Arrays that an op takes as fixed, such as indices and scales."""
        self.arithmetic = dialect_of(model).arithmetic or settings.arithmetic
        self._is_source = is_source
        self._mode = mode
        self._uses: list[Use] = []
        self._active: set[int] = set()
        self._seen: dict[int, Any] = {}
        """Holding on to each array keeps its id from being used again."""
        self._made_by: dict[int, Use] = {}

    def call(self, graph: int, inputs: Sequence[Array]) -> list[Array]:
        return super().call(graph, self._handed_on(inputs) if self._callers else inputs)

    def apply(self, op: HasForward, *inputs: Array) -> tuple[Array, ...]:
        assert isinstance(op, Op)
        results = tuple(result.view() for result in super().apply(op, *inputs))
        step = PlanStep(self._callers[-1], op, (), pure=True, constant=False)
        self._record(Use(op, step, inputs, results), any(map(self.is_active, inputs)))
        return results

    def _handed_on(self, arrays: Sequence[Array]) -> list[Array]:
        views = [array.view() for array in arrays]
        for array, view in zip(arrays, views, strict=True):
            self._record(Use(None, None, [array], [view]), id(array) in self._active)
        return views

    def _steps(self, plan: Plan) -> list[PlanStep]:
        return plan.steps  # The folded ones too: they lead back to the weights in the file.

    def _take_steps(self, plan: Plan, steps: list[PlanStep], values: Values) -> None:
        super()._take_steps(plan, steps, values)
        for tensor in plan.graph.outputs:
            self._notice(tensor, self._value(plan, values, tensor))

    def _take(self, plan: Plan, step: PlanStep, values: Values) -> None:
        node, op, earlier = step.node, step.op, len(self._uses)
        inputs = [self._notice(t, self._value(plan, values, t)) for t in node.inputs]
        if self._mode is not None and isinstance(op, Op):
            op = op.in_training(self._mode.random, node in self._mode.measuring) or op
        if op is not step.op:
            self._take_in_training(op, step, inputs, values)
        elif not (step.constant and all(tensor in values for tensor in step.results)):
            super()._take(plan, step, values)
        assert isinstance(op, Op)
        results = [values[tensor] for tensor in step.results]
        if Trait.PASSES_THROUGH in op.traits:
            results = self._handed_on(results)
        elif inputs or Trait.USES_CONTEXT in op.traits:
            results = [each.view() if id(each) in self._seen else each for each in results]
            depends = any(id(each) in self._active for each in inputs) or len(self._uses) > earlier
            self._record(
                Use(op, step, inputs, results), depends and Trait.READS_ONLY_SHAPES not in op.traits
            )
        values.update(zip(step.results, results, strict=True))

    def _take_in_training(self, op: Any, step: PlanStep, inputs: list[Any], values: Values) -> None:
        assert isinstance(step.op, Op)
        results = as_tuple(op.forward(*inputs))
        values.update(zip(step.results, results, strict=False))
        for slot, value in zip(step.op.statistic_inputs, results[len(step.results) :], strict=True):
            self.statistics[KernelContext(step.node).input(slot)] = value

    def _notice(self, tensor: Tensor | None, value: Any) -> Any:
        self._seen[id(value)] = value
        if tensor is not None and self._is_source(tensor, value):
            self._active.add(id(value))
        return value

    def _record(self, use: Use, active: bool) -> None:
        for result in use.results:
            self._seen[id(result)], self._made_by[id(result)] = result, use
        if active:
            self._uses.append(use)
            self._active.update(id(result) for result in use.results if result.dtype != bool)

    def is_active(self, value: Array) -> bool:
        return id(value) in self._active

    def maker(self, value: Array) -> Use | None:
        return self._made_by.get(id(value))

    def context(self, node: Node) -> KernelContext:
        return KernelContext(node, self.arithmetic)

    def backward(self, seeds: Iterable[tuple[Array, Array]], straight_through: bool) -> Found:
        """All the gradients that follow from those of some arrays."""
        found: Found = {}
        for value, gradient in seeds:
            add(found, value, gradient)
        with np.errstate(all="ignore"):
            for use in reversed(self._uses):
                arriving = [found.get(id(result)) for result in use.results]
                if all(gradient is None for gradient in arriving):
                    continue
                if use.step is None:
                    add(found, use.inputs[0], found[id(use.results[0])])
                    continue
                try:
                    self._step_back(use, arriving, found, straight_through)
                except Exception as error:
                    error = unless_a_bug(error, use.step.node, dialect_of(self._model))
                    kind = UnsupportedError if isinstance(error, UnsupportedError) else RunError
                    raise stopped("gradient", use.step.node, error, kind) from error
        return found

    def _step_back(
        self, use: Use, arriving: list[Array | None], found: Found, straight_through: bool
    ) -> None:
        op, step, inputs, results = use
        assert op is not None and step is not None and isinstance(step.op, Op)
        context = self.context(step.node)
        wanted = {slot for slot, value in enumerate(inputs) if id(value) in self._active}
        fixed = wanted.intersection(op.shape_inputs)
        reached = (each for each, own in zip(results, arriving, strict=True) if own is not None)
        integer = (
            context.quantized
            or Trait.ROUNDS in op.traits
            or not all(is_float(r.dtype) for r in reached)
        )
        if integer and not straight_through:
            raise _integer_refusal()
        if Trait.USES_CONTEXT in op.traits:
            raise no_backward()
        backward = BackwardContext(
            context,
            _real(context, step.node.inputs, inputs),
            _real(context, step.results, results),
            arriving,
            frozenset(wanted - fixed),
        )
        gradients = (
            op.backward(_unrounded(op, backward) if context.quantized else backward)
            if backward.wanted
            else {}
        )
        if not backward.wanted <= gradients.keys():
            raise no_backward()
        for slot in wanted:
            if slot in fixed or gradients[slot] is None:
                self.held.add(id(inputs[slot]))
            elif is_float(inputs[slot].dtype) or straight_through:
                add(found, inputs[slot], summed_to(np.asarray(gradients[slot]), inputs[slot].shape))
            else:
                raise _integer_refusal()


def add(found: Found, value: Array, gradient: Array) -> None:
    """An array that is used several times gets the sum. Gradients are float32 at the least."""
    gradient = gradient.astype(np.float64 if value.dtype == np.float64 else np.float32, copy=False)
    earlier = found.get(id(value))
    found[id(value)] = gradient if earlier is None else np.asarray(earlier + gradient)


def _real(
    context: KernelContext, tensors: Sequence[Tensor | None], values: Sequence[Any]
) -> list[Any]:
    if context.quantized:
        values = [t and t.real(value) for t, value in zip(tensors, values, strict=True)]
    return [None if value is None else widened(value) for value in values]


def _unrounded(op: Op, backward: BackwardContext) -> BackwardContext:
    """The straight-through estimate: the op in floats, with nothing back from beyond its range."""
    results, arriving = backward.results, list(backward.arriving)
    with suppress(NotImplementedError):
        results = as_tuple(op.forward(*backward.inputs))
    for slot, (tensor, result) in enumerate(
        zip(backward.context.node.outputs, results, strict=False)
    ):
        if tensor.quantization is not None and (gradient := arriving[slot]) is not None:
            low, high = integer_range(tensor.dtype)
            scales, zero_points = tensor.quantization.spread(result.shape)
            steps = result / scales + zero_points
            arriving[slot] = gradient * ((steps > low - 1) & (steps <= high + 1))
    return BackwardContext(backward.context, backward.inputs, results, arriving, backward.wanted)


def _integer_refusal() -> UnsupportedError:
    return UnsupportedError(
        "it computes with integers, which have no gradient. "
        "Pass straight_through=True for an estimate that ignores the rounding"
    )
