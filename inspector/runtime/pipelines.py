"""Running a data pipeline: its graph describes one sample, and many steps cannot be computed."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from inspector.errors import InputError, InspectorError, RunError
from inspector.ir import Array, Node, Tensor
from inspector.kernels.arrays import reserve
from inspector.ops.base.context import Kernel, as_tuple
from inspector.runtime.executor import Execution, Values
from inspector.runtime.plan import Plan, PlanStep


class PipelineExecution(Execution):
    _batch: int | None = None

    def start(self, graph: int, inputs: Sequence[Array]) -> None:
        # A pipeline's inputs are the outputs of its source nodes, so they replace those.
        fed = dict(zip(self._model.graphs[graph].inputs, inputs, strict=True))
        self._settings = replace(self._settings, replaced={**fed, **self._settings.replaced})
        self._batch = _batch_size(self._settings.replaced)
        super().start(graph, inputs)

    def _steps(self, plan: Plan) -> list[PlanStep]:
        return _steps_to_take(plan, self._settings.replaced, self._settings.until)

    def _kernel(self, plan: Plan, step: PlanStep) -> Kernel:
        kernel = super()._kernel(plan, step)
        if self._batch is None:
            return kernel
        return _for_each_sample(kernel, self._batch, step.uses_context)

    def _reusable(self, plan: Plan) -> tuple[Values, ...]:
        return ()  # Even its constants depend on the size of the batch.


def _batch_size(given: Mapping[Tensor, Array]) -> int | None:
    """The length of the values' extra leading axis, or None if each is one sample."""
    batched = [t for t, value in given.items() if t.has_rank and value.ndim == len(t.shape) + 1]
    if not batched:
        return None
    size = len(given[batched[0]])
    if not size:
        raise InputError(f"The batch given for {batched[0].label!r} is empty.")
    for tensor, value in given.items():
        if value.shape[:1] != (size,) or (tensor.has_rank and value.ndim == len(tensor.shape)):
            raise InputError(
                f"The value for {batched[0].label!r} is a batch of {size}, so {tensor.label!r} "
                f"needs a leading axis of {size} too, but its value has the shape {value.shape}."
            )
    return size


def _for_each_sample(kernel: Kernel, size: int, takes_context: bool) -> Kernel:
    def on_batch(*inputs: Any) -> tuple[Array, ...]:
        context, batches = inputs[:takes_context], inputs[takes_context:]
        rows = []
        for at in range(size):
            rows.append(as_tuple(kernel(*context, *(batch[at, ...] for batch in batches))))
            if at == 0:
                reserve((size, sum(result.nbytes for result in rows[0])), np.uint8)
        columns = list(zip(*rows, strict=True))
        if any(len({sample.shape for sample in column}) > 1 for column in columns):
            raise RunError("its samples come out in different shapes. Run them one at a time")
        return tuple(map(np.stack, columns))

    return on_batch


def _steps_to_take(plan: Plan, given: Collection[Tensor], until: Node | None) -> list[PlanStep]:
    """All but the steps that cannot run and that only lead to given values.

    So a decoded image stands in for the reader as well as for the decoder.
    """
    needed: set[Tensor | None] = set(plan.graph.outputs if until is None else until.outputs)
    for step in reversed(plan.steps):
        if any(tensor in needed and tensor not in given for tensor in step.results):
            needed.update(step.node.inputs)
    missing: set[Tensor] = set()
    steps = []
    for step in plan.steps:
        wanted = [tensor for tensor in step.results if tensor not in given]
        stuck = isinstance(step.op, InspectorError) or not missing.isdisjoint(step.node.inputs)
        if stuck and needed.isdisjoint(wanted) and step.node is not until:
            missing.update(wanted)
        else:
            steps.append(step)
    return steps
