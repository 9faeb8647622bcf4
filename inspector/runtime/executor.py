"""The loop that takes a graph's steps. It names no op."""

import math
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from time import perf_counter
from typing import Any

import numpy as np

from inspector.display.progress import Progress
from inspector.errors import InspectorError, LimitError, ModelError, RunError, UnsupportedError
from inspector.formats.table import Dialect
from inspector.ir import Array, Model, Node, Tensor, read_only
from inspector.ir.formats import UNKNOWN_TYPE
from inspector.kernels.arrays import is_float
from inspector.limits import limits
from inspector.ops.base.context import Arithmetic, HasForward, Kernel, as_tuple
from inspector.runtime.plan import Plan, PlanStep, plan_for
from inspector.runtime.precision import in_working_precision

Values = dict[Tensor | None, Any]


@cache
def _raise_malloc_trim_threshold() -> None:
    """glibc keeps free memory for reuse up to twice the largest block that it has seen freed.

    Left at a tensor's size, it gives each trace back to the system, and the next run spends a third
    of its time in page faults. This block is never touched, so it costs nothing.
    """
    np.empty(31 << 20, np.uint8)


@dataclass(eq=False)
class Frame:
    """One pass through one graph."""

    graph: int
    caller: Node | None
    values: Values


@dataclass(frozen=True)
class Settings:
    arithmetic: Arithmetic = Arithmetic.LITERT
    until: Node | None = None
    keep: frozenset[Tensor] | None = None
    """None keeps everything."""
    replaced: Mapping[Tensor, Array] = field(default_factory=dict)
    state: Mapping[Hashable, Any] = field(default_factory=dict)
    """Variable tensors by (graph, index), and resources by name."""
    keep_not_finite: bool = False
    """Whether a tensor with a NaN or an infinity is kept in any case. It takes a pass over each."""


class _ReachedUntil(Exception):
    pass


class Execution:
    """One run. It is also the `RunContext` that ops see."""

    def __init__(
        self,
        model: Model,
        settings: Settings,
        progress: Progress | None = None,
        earlier: Values | None = None,
    ) -> None:
        self.resources = dict(settings.state)
        self.frames: list[Frame] = []
        self.seconds: dict[Node, float] = {}
        self.notes: dict[str, None] = {}
        self._model = model
        self._settings = settings
        self._progress = progress
        self._earlier = earlier or {}
        self._callers: list[Node] = []
        self._iterations = 0
        self._bytes = 0
        self._most_bytes = limits.in_force("run_bytes")

    def start(self, graph: int, inputs: Sequence[Array]) -> None:
        _raise_malloc_trim_threshold()
        # Overflow, 1/0 and NaN are results to look at, as they are in the runtimes.
        with np.errstate(all="ignore"), suppress(_ReachedUntil):
            self.call(graph, inputs)

    def count_iteration(self) -> None:
        self._iterations += 1
        limits.enforce("loop_iterations", self._iterations, "Loop iterations in one run")

    def apply(self, op: HasForward, *inputs: Array) -> tuple[Array, ...]:
        return as_tuple(op.forward(*inputs))

    def call(self, graph: int, inputs: Sequence[Array]) -> list[Array]:
        limits.enforce("nesting", len(self._callers), "Depth of graphs that call graphs")
        settings = self._settings
        plan = plan_for(self._model, graph, settings.arithmetic)
        if len(inputs) != len(plan.graph.inputs):
            raise ModelError(f"graph {graph} takes {len(plan.graph.inputs)} inputs")
        # A replaced weight invalidates what was folded from it, so nothing is taken as folded.
        values: Values = {None: None} if settings.replaced else dict(plan.constants)
        for tensor in plan.variables:
            carried = self.resources.get(tensor.key)
            values[tensor] = _initial_state(tensor) if carried is None else carried
        values.update(zip(plan.graph.inputs, inputs, strict=True))
        values.update((t, value) for t, value in settings.replaced.items() if t.graph == graph)
        frame = Frame(graph, self._callers[-1] if self._callers else None, values)
        self.frames.append(frame)
        try:
            self._take_steps(plan, self._steps(plan), values)
        finally:
            self.notes.update(dict.fromkeys(plan.notes))
            self.resources.update((tensor.key, values[tensor]) for tensor in plan.variables)
        outputs = [self._value(plan, values, tensor) for tensor in plan.graph.outputs]
        if settings.keep is not None and frame.caller is not None:
            frame.values = {t: value for t, value in values.items() if t in settings.keep}
            if not frame.values and self.frames[-1] is frame:
                self.frames.pop()
        return outputs

    def _take_steps(self, plan: Plan, steps: list[PlanStep], values: Values) -> None:
        settings, seconds, progress = self._settings, self.seconds, self._progress
        take = self._take_with_replacements if settings.replaced else self._take
        started = perf_counter()
        for step in steps:
            node = step.node
            try:
                take(plan, step, values)
            except _ReachedUntil:
                raise
            except Exception as error:
                if getattr(error, "node", None) is not None:
                    raise  # A node in a called graph has the blame already.
                error = unless_a_bug(error, node, plan.dialect)
                kind = type(error) if isinstance(error, RunError | LimitError) else RunError
                raise stopped("run", node, error, kind) from error
            finished = perf_counter()
            if not step.constant:
                seconds[node] = seconds.get(node, 0.0) + finished - started
            started = finished
            if node is settings.until:
                raise _ReachedUntil
            if settings.keep is not None:
                for tensor in plan.last_uses.get(step, ()):
                    if settings.keep_not_finite and not is_finite(values.get(tensor)):
                        continue
                    if tensor not in settings.keep and tensor not in plan.constants:
                        self._bytes -= getattr(values.pop(tensor, None), "nbytes", 0)
            if progress is not None and finished > progress.due:
                progress.update(None if self._callers else node.index + 1)

    def _take(self, plan: Plan, step: PlanStep, values: Values) -> None:
        try:
            inputs = [*map(values.__getitem__, step.node.inputs)]
        except KeyError:
            inputs = [self._value(plan, values, tensor) for tensor in step.node.inputs]
        kernel = self._kernel(plan, step)
        if step.uses_context:
            self._callers.append(step.node)
            results = kernel(self, *inputs)
            self._callers.pop()
        else:
            results = kernel(*inputs)
        results = results if isinstance(results, tuple) else (results,)
        if len(results) != len(step.results):
            raise ModelError(f"it gives {len(results)} results, not {len(step.results)}")
        for tensor, result in zip(step.results, results):  # noqa: B905
            if type(result) is not np.ndarray or result.dtype is not tensor.dtype:
                result = _as_stored(tensor, result)
            result.setflags(write=False)
            values[tensor] = result
            if step.constant and not self._settings.replaced:
                plan.constants[tensor] = result
            else:
                self._bytes += result.nbytes
        if self._bytes > self._most_bytes:
            limits.enforce("run_bytes", self._bytes, "Bytes held by the run (see keep=)")

    def _steps(self, plan: Plan) -> list[PlanStep]:
        everything = self._settings.replaced or self._settings.until is not None
        return plan.steps if everything else plan.unfolded_steps()

    def _kernel(self, plan: Plan, step: PlanStep) -> Kernel:
        if step.kernel is None:
            step.kernel = in_working_precision(plan.kernel(step), plan, step, self._callers)
        return step.kernel

    def _reusable(self, plan: Plan) -> tuple[Values, ...]:
        """Earlier results, which still hold where they came from the very same arrays."""
        return plan.constants, self._earlier

    def _take_with_replacements(self, plan: Plan, step: PlanStep, values: Values) -> None:
        replaced = self._settings.replaced
        if step.results and all(t in replaced and not t.is_variable for t in step.results):
            return  # This is how a run gets past an op that has no kernel.
        inputs = {tensor: self._value(plan, values, tensor) for tensor in step.node.inputs}
        for known in self._reusable(plan) if step.pure else ():
            same = all(known.get(tensor) is value for tensor, value in inputs.items())
            if same and all(tensor in known for tensor in step.results):
                values.update((tensor, known[tensor]) for tensor in step.results)
                break
        else:
            self._take(plan, step, values)
        values.update(
            (tensor, replaced[tensor]) for tensor in step.node.outputs if tensor in replaced
        )

    def _value(self, plan: Plan, values: Values, tensor: Tensor | None) -> Any:
        if tensor is not None and tensor not in values:
            if tensor.storage is None and tensor.size != 0:
                if not plan.is_scratch(tensor):
                    raise ModelError(f"{tensor.label!r} is used before any node has computed it")
                return values.setdefault(tensor, _initial_state(tensor))
            stored = tensor.data if tensor.storage else np.empty(tensor.shape, tensor.dtype)
            values[tensor] = plan.constants[tensor] = stored
        return values[tensor]


def is_finite(value: Any) -> bool:
    floats = isinstance(value, np.ndarray) and is_float(value.dtype)
    return not floats or bool(np.isfinite(value).all())


def _as_stored(tensor: Tensor, result: Any) -> Array:
    array = np.asarray(result)
    if array.dtype != tensor.dtype and tensor.type_name != UNKNOWN_TYPE:
        # A wider float or integer is narrowed; a float never becomes an integer unnoticed.
        kinds = {"f" if is_float(each) else each.kind for each in (array.dtype, tensor.dtype)}
        if len(kinds) > 1 and kinds != {"i", "u"}:
            raise UnsupportedError(f"it gives {array.dtype}, but the file says {tensor.type_name}")
        array = array.astype(tensor.dtype)
    return array


def _initial_state(tensor: Tensor) -> Array:
    """Real zero. The runtimes apply the zero point to int8 state only."""
    if tensor.size is None:
        raise ModelError(f"The state {tensor.label!r} cannot have the dims {tensor.dims}.")
    size = math.prod(max(dim, 1) for dim in tensor.shape) * tensor.dtype.itemsize
    limits.enforce("run_bytes", size, f"Bytes of the state {tensor.label!r}")
    quantization = tensor.quantization if tensor.dtype == np.int8 else None
    zero = 0 if quantization is None else quantization.zero_point
    return read_only(np.full(tensor.shape, zero, tensor.dtype))


def unless_a_bug(error: Exception, node: Node, dialect: Dialect) -> Exception:
    """The error to report for the node. A bug of ours is raised as it is."""
    try:
        with dialect.blaming(node):
            raise error
    except (TypeError, AttributeError):
        raise
    except Exception as reported:
        return reported


def stopped(what: str, node: Node, error: Exception, kind: type[InspectorError]) -> InspectorError:
    """The same failure, saying which node it happened at."""
    cause = str(error) if isinstance(error, InspectorError) else f"{type(error).__name__}: {error}"
    blamed = kind(f"The {what} stopped at {node.label}: {cause.rstrip('.')}.")
    blamed.node = node
    return blamed
