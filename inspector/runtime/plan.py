"""What is worked out once for a graph: kernels, order, constants and lifetimes."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from inspector.binding import dialect_of
from inspector.binding.user_kernels import registered_op, registry
from inspector.errors import InspectorError
from inspector.ir import Graph, Model, Node, Tensor
from inspector.ir.formats import UNKNOWN_TYPE
from inspector.ir.model import once_per_model
from inspector.ops.base.context import Arithmetic, Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op
from inspector.targets.kernel_reading import as_read


@dataclass(slots=True, eq=False)
class PlanStep:
    node: Node
    op: Op | InspectorError
    """Or why there is none, to be raised when a run gets here."""
    results: tuple[Tensor, ...]
    """The outputs, then the state tensors that the op updates."""
    pure: bool
    """Its results follow from its inputs alone."""
    constant: bool
    """It is pure and its inputs are constant, so one evaluation serves every run."""
    uses_context: bool = False
    kernel: Kernel | None = None


class Plan:
    def __init__(self, model: Model, graph: Graph, arithmetic: Arithmetic) -> None:
        self._model = model
        self.graph = graph
        self.arithmetic = arithmetic
        self.revision = registry.revision
        self.constants: dict[Tensor | None, Any] = {None: None}
        """Weights and folded values, filled in as runs first need them."""
        self.variables = [tensor for tensor in graph.tensors if tensor.is_variable]
        self.steps: list[PlanStep] = []
        self.notes: list[str] = []
        self.dialect = dialect = dialect_of(model)
        fixed = {t for t in graph.tensors if t.is_constant}.difference(graph.inputs)
        for node in graph.nodes:
            op: Op | InspectorError
            try:
                op = registered_op(node) or dialect.bind(as_read(model, node, arithmetic))
            except InspectorError as error:
                self.steps.append(PlanStep(node, error, node.outputs, pure=False, constant=False))
                continue
            state = tuple(filter(None, map(node.input, op.state_inputs)))
            uses_context = Trait.USES_CONTEXT in op.traits
            pure = not state and not uses_context
            constant = pure and all(tensor is None or tensor in fixed for tensor in node.inputs)
            if constant:
                fixed.update(node.outputs)
            self.steps.append(
                PlanStep(node, op, node.outputs + state, pure, constant, uses_context)
            )

    def kernel(self, step: PlanStep) -> Kernel:
        if isinstance(step.op, InspectorError):
            raise type(step.op)(*step.op.args)
        node = as_read(self._model, step.node, self.arithmetic)
        step.kernel = step.op.prepare(KernelContext(node, self.arithmetic, self.notes))
        return step.kernel

    def unfolded_steps(self) -> list[PlanStep]:
        """The steps that a run has to take, given the constants that are folded so far."""
        folded = self.constants
        return [s for s in self.steps if not (s.constant and s.results and s.results[-1] in folded)]

    def is_scratch(self, tensor: Tensor) -> bool:
        """Working memory that a compiler such as Vela sets aside for a custom op of its own."""
        if self.graph.producer(tensor) or tensor.type_name == UNKNOWN_TYPE or tensor.size is None:
            return False
        users = self.graph.consumers(tensor)
        return bool(users) and all(n.domain and not self.dialect.operator(n).bind for n in users)

    @cached_property
    def last_uses(self) -> dict[PlanStep, list[Tensor]]:
        """The tensors that nothing needs once each step is done."""
        last = {t: step for step in self.steps for t in (*step.node.inputs, *step.results) if t}
        needed_after = {*self.graph.outputs, *self.variables}
        dying: dict[PlanStep, list[Tensor]] = {}
        for tensor, step in last.items():
            if tensor not in needed_after:
                dying.setdefault(step, []).append(tensor)
        return dying


@once_per_model
def _plans(model: Model) -> dict[tuple[int, Arithmetic], Plan]:
    return {}


def plan_for(model: Model, graph: int, arithmetic: Arithmetic) -> Plan:
    arithmetic = dialect_of(model).arithmetic or arithmetic
    plans = _plans(model)
    plan = plans.get((graph, arithmetic))
    if plan is None or plan.revision != registry.revision:
        plan = plans[graph, arithmetic] = Plan(model, model.graphs[graph], arithmetic)
    return plan
