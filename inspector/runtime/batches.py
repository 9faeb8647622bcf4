"""Running a model over a data set: several samples at a time, on two threads.

A batch stacks its samples along a new first axis, so the model's own batch size does not matter.
Each node still gives what it would give each sample alone. Its kernel is called once for the whole
batch only where that has been seen to give the same results, and otherwise once for each sample.
"""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from inspector.binding.user_kernels import registered_op
from inspector.errors import InspectorError, RunError
from inspector.formats.registry import format_of
from inspector.ir import Array, Shape, Tensor, read_only
from inspector.ops.base.context import Kernel, as_tuple
from inspector.ops.base.kinds import Kind, Trait
from inspector.ops.base.op import Op
from inspector.runtime.executor import Execution, Values
from inspector.runtime.pipelines import PipelineExecution
from inspector.runtime.plan import Plan, PlanStep, plan_for
from inspector.runtime.trace import Trace

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
State = Mapping[Hashable, Any]
Edits = Mapping[Tensor, Callable[[Array], Array]]
"""For some tensors, what turns their stacked stored values into those that later nodes read."""

_BATCH_SIZES = (16, 8, 4)
_VALUES_IN_A_BATCH = 2_000_000
_THREADS = 2
_VALUES_WORTH_A_THREAD = 10_000
"""For each node. With fewer, threads only queue for the interpreter."""
_FLOAT_ROUNDING = 1e-4


@dataclass(frozen=True, eq=False)
class Batch:
    """The tensors of some samples. Indexing gives an array of (samples, *the tensor's shape)."""

    size: int
    values: Values
    stacked: set[Tensor]
    """The other values are the same for every sample, and have no axis for them."""
    notes: tuple[str, ...] = ()
    start: State | None = None
    """For a frame of a stream, the state that it started from."""

    @classmethod
    def of(cls, trace: Trace) -> "Batch":
        return cls(1, dict(trace.values.items()), set(), trace.notes)

    def __contains__(self, tensor: Tensor) -> bool:
        return tensor in self.values

    def __getitem__(self, tensor: Tensor) -> Array:
        value = self.values[tensor]
        if tensor in self.stacked:
            return value
        return value[None] if self.size == 1 else np.broadcast_to(value, (self.size, *value.shape))

    def shape(self, tensor: Tensor) -> Shape:
        """For one sample."""
        return self[tensor].shape[1:]

    def real(self, tensor: Tensor) -> Array:
        return dequantized(tensor, self[tensor])


def dequantized(tensor: Tensor, stacked: Array) -> Array:
    """As `Tensor.real`, for values with a first axis of samples."""
    if tensor.quantization is None:
        return stacked
    scales, zero_points = tensor.quantization.spread(stacked.shape[1:])
    real: Array = stacked.astype(np.float32 if stacked.dtype.itemsize <= 2 else np.float64)
    real -= zero_points.astype(real.dtype)
    real *= scales
    return real.astype(np.float32, copy=False)


class BatchRunner:
    """Runs further samples as `first`, the run of one sample, was run."""

    def __init__(self, first: Trace, keep: Iterable[Tensor] | None = None) -> None:
        self.model = first.model
        self.settings = replace(first.settings, keep=None if keep is None else frozenset(keep))
        self.plan = plan_for(first.model, first.entry.graph, first.settings.arithmetic)
        self.merges: dict[tuple[PlanStep, tuple[Shape, ...]], bool] = {}
        """Whether one call of a step's kernel serves a batch, by the shapes of its operands."""
        steps = [step for step in self.plan.steps if not step.constant]
        computed = [first.values[t] for s in steps for t in s.node.outputs if t in first.values]
        self.values_per_sample = max(sum(value.size for value in computed), 1)
        self._values_per_node = self.values_per_sample / max(len(steps), 1)
        self._input_size = max(sum(value.size for value in first.inputs), 1)
        # A user's kernel may keep state; called graphs and resources belong to one sample.
        self._has_user_kernels = any(registered_op(step.node) for step in steps)
        self._runs_singly = format_of(self.model).per_sample or any(
            step.uses_context for step in steps
        )

    def batch_size(self, inputs: Sequence[Array]) -> int:
        """For samples as large as this one."""
        if self._runs_singly or self._has_user_kernels:
            return 1
        growth = max(sum(value.size for value in inputs) / self._input_size, 1)
        fitting = _VALUES_IN_A_BATCH / (self.values_per_sample * growth)
        return next((size for size in _BATCH_SIZES if size <= fitting), 1)

    def gains_from_threads(self, batch_size: int) -> bool:
        large = self._values_per_node * batch_size >= _VALUES_WORTH_A_THREAD
        return large and not self._has_user_kernels

    def run(
        self,
        inputs: Sequence[Array],
        edits: Edits | None = None,
        earlier: Batch | None = None,
        start: State | None = None,
    ) -> Batch:
        """`inputs` are stored values, stacked, in the graph's order.

        `earlier` is a run on the same inputs: nodes that no edit leads to are not run again.
        `start` is the state that a lone sample starts from; by default, that of `earlier`.
        """
        size, graph, edits = len(inputs[0]) if inputs else 1, self.plan.graph, edits or {}
        kind = _PipelineBatchExecution if format_of(self.model).per_sample else _BatchExecution
        execution = kind(self, size, edits, earlier)
        if start is None and earlier is not None:
            start = earlier.start
        if start is not None:
            execution.resources = dict(start)
        given = []
        for tensor, value in zip(graph.inputs, inputs, strict=True):
            if earlier is None or tensor in edits:
                value = edits[tensor](value) if tensor in edits else value
                given.append(execution.held(tensor, value))
            else:
                given.append(execution.reused(tensor, earlier))
        execution.start(graph.index, given)
        values, notes = execution.frames[0].values, tuple(execution.notes)
        return Batch(size, values, execution.stacked, notes, start)


class _BatchExecution(Execution):
    def __init__(self, runner: BatchRunner, size: int, edits: Edits, earlier: Batch | None) -> None:
        super().__init__(runner.model, runner.settings)
        self.stacked: set[Tensor] = set()
        self._merges, self._size, self._edits, self._before = runner.merges, size, edits, earlier

    def held(self, tensor: Tensor, stacked: Array) -> Array:
        """A lone sample runs as it would without a batch."""
        if self._size == 1:
            return read_only(stacked[0, ...])
        self.stacked.add(tensor)
        return read_only(stacked.view())

    def reused(self, tensor: Tensor, earlier: Batch) -> Array:
        if tensor in earlier.stacked:
            self.stacked.add(tensor)
        return earlier.values[tensor]

    def _take(self, plan: Plan, step: PlanStep, values: Values) -> None:
        before = None if self._callers or not step.pure or step.constant else self._before
        if before and all(values.get(t) is before.values.get(t) for t in step.node.inputs):
            values.update((tensor, self.reused(tensor, before)) for tensor in step.results)
        else:
            super()._take(plan, step, values)
        for tensor in step.node.outputs:
            if edit := self._edits.get(tensor):
                value = Batch(self._size, values, self.stacked)[tensor]
                values[tensor] = self.held(tensor, edit(value))

    def _kernel(self, plan: Plan, step: PlanStep) -> Kernel:
        kernel = super()._kernel(plan, step)
        if self.stacked.isdisjoint(step.node.inputs):
            return kernel
        return partial(self._on_batch, step, kernel)

    def _on_batch(self, step: PlanStep, kernel: Kernel, *inputs: Any) -> tuple[Array, ...]:
        assert isinstance(step.op, Op)
        size, stacked = self._size, [tensor in self.stacked for tensor in step.node.inputs]

        def alone(at: int) -> tuple[Array, ...]:
            own = (x[at, ...] if has else x for x, has in zip(inputs, stacked, strict=True))
            return tuple(map(np.asarray, as_tuple(kernel(*own))))

        def merged() -> tuple[Array, ...]:
            own = (_joined(x) if has else x for x, has in zip(inputs, stacked, strict=True))
            return tuple(_split(np.asarray(y), size) for y in as_tuple(kernel(*own)))

        if Trait.READS_ONLY_SHAPES in step.op.traits:
            return alone(0)
        self.stacked.update(step.results)
        if step.op.kind == Kind.RESHAPE and len(step.results) == 1 and not any(stacked[1:]):
            return (inputs[0].reshape(size, *alone(0)[0].shape),)
        key = step, tuple(x.shape[1:] for x, has in zip(inputs, stacked, strict=True) if has)
        # An op that rounds floats on the fly may take one scale from all that it is given.
        may_merge = size > 2 and step.pure and Trait.ROUNDS not in step.op.traits
        if may_merge and self._merges.get(key):
            return merged()
        if may_merge and key not in self._merges:
            first, last = alone(0), alone(size - 1)
            results = _if_alike(merged, first, last)
            # Samples that give one result would not show it if the kernel mixed them.
            if results is None or not any(map(np.array_equal, first, last)):
                self._merges[key] = results is not None
            if results is not None:
                return results
        columns = list(zip(*map(alone, range(size)), strict=True))
        if any(len({sample.shape for sample in column}) > 1 for column in columns):
            raise RunError("its samples come out in different shapes")
        return tuple(map(np.stack, columns))


class _PipelineBatchExecution(_BatchExecution, PipelineExecution):
    pass


def _joined(stacked: Array) -> Array:
    """The samples end to end along their own first axis."""
    return stacked.reshape(math.prod(stacked.shape[:2]), *stacked.shape[2:])


def _split(joined: Array, size: int) -> Array:
    return joined.reshape(size, joined.shape[0] // size, *joined.shape[1:])


def _if_alike(
    merged: Callable[[], tuple[Array, ...]], first: tuple[Array, ...], last: tuple[Array, ...]
) -> tuple[Array, ...] | None:
    """The merged call's results, if they hold those of the first and the last sample alone."""

    def alike(found: Array, expected: Array) -> bool:
        if found.shape != expected.shape or found.dtype.kind != "f":
            return np.array_equal(found, expected)
        allowed = _FLOAT_ROUNDING * abs(expected).max(initial=0)
        return bool(abs(found - expected).max(initial=0) <= allowed < np.inf)

    try:
        results = merged()
    except (InspectorError, ValueError, LookupError):
        return None
    ends = zip(results, first, last, strict=True)
    return results if all(alike(y[0], a) and alike(y[-1], b) for y, a, b in ends) else None


def stacked_inputs(samples: Iterable[Sequence[Array]]) -> list[Array]:
    """From each sample's inputs to each input's samples."""
    return [np.stack(column) for column in zip(*samples, strict=True)]


def in_batches(
    samples: Iterable[Item], inputs: Callable[[Item], Sequence[Array]], size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Runs of neighbours whose inputs have the same shapes, each of at most `size` samples."""
    batch: list[Item] = []
    shapes, most = None, 0
    for sample in samples:
        own = [(value.shape, value.dtype) for value in inputs(sample)]
        if batch and own != shapes:
            yield batch
            batch = []
        if not batch:
            shapes, most = own, size(sample)
        batch.append(sample)
        if len(batch) == most:
            yield batch
            batch = []
    if batch:
        yield batch


def map_batches(
    job: Callable[[list[Item]], Outcome], batches: Iterable[list[Item]], threads: bool
) -> Iterator[Outcome]:
    """The job's outcomes, in order. The samples of a batch that fails are tried one at a time."""

    def attempt(batch: list[Item]) -> list[Outcome]:
        try:
            return [job(batch)]
        except InspectorError:
            if len(batch) == 1:
                raise
        return [job([sample]) for sample in batch]

    for outcomes in map_in_threads(attempt, batches, threads):
        yield from outcomes


def map_in_threads(
    job: Callable[[Item], Outcome], items: Iterable[Item], threads: bool
) -> Iterator[Outcome]:
    """As `map`. Items are read in the caller's thread, and only a few ahead."""

    def quietly(item: Item) -> Outcome:
        with np.errstate(all="ignore"):
            return job(item)

    if not threads:
        yield from map(quietly, items)
        return
    pool = ThreadPoolExecutor(_THREADS)
    # Each thread's matrix products would otherwise fight the other's for every core.
    blas = _blas_libraries()
    cores = max((library["num_threads"] for library in blas.info()), default=1)
    shared = blas.limit(limits=max(cores // _THREADS, 1))
    try:
        futures = (pool.submit(quietly, item) for item in items)
        pending: deque[Future[Outcome]] = deque(islice(futures, _THREADS + 1))
        while pending:
            outcome = pending.popleft().result()
            pending.extend(islice(futures, 1))
            yield outcome
    finally:
        pool.shutdown(cancel_futures=True)
        shared.restore_original_limits()


@cache
def _blas_libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # type: ignore[import-untyped]

    return ThreadpoolController().select(user_api="blas")
