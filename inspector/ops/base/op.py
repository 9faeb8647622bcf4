"""What every op offers, as five groups of members with one purpose each.

An op's annotated fields hold its arguments. It needs `kind` and `forward`; every other
member has a default that refuses, or says that it does not know.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import numpy as np

from inspector.frozen import Frozen
from inspector.ir import Array, Node, Shape
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext, as_tuple
from inspector.ops.base.kinds import LinearOperands, ProbabilityTransform, Trait
from inspector.ops.base.receptive_field import SourcePositions

if TYPE_CHECKING:
    from inspector.ops.base.worksheet import Worksheet

Product = dict[str, int]
"""Named factors, such as {"outputs": 64, "inputs each": 128}."""


class Operand(NamedTuple):
    """What is known of a value before a run. A dim, or an element, may be a `Formula`."""

    shape: Shape
    dtype: np.dtype[Any]
    value: Callable[[], Array] | None = None
    """Gives the value, if it does not depend on the model's inputs."""

    def zeros(self) -> Array:
        """A stand-in of the same shape and type that takes no memory."""
        return np.broadcast_to(np.zeros((), self.dtype), self.shape)


Operands = Sequence[Operand | None]
"""None stands for one whose shape is not known."""


class GraphWalk(Protocol):
    """Shape inference, as an op that calls other graphs sees it."""

    varying: set[int]
    """Graphs whose shapes may differ from one call or turn to the next."""

    def enter(self, index: int, own: Operands, captured: Operands = ()) -> Operands:
        """What is known of a graph's outputs, given its inputs."""


class Described:
    """What the op is. Analyses ask these, and never for its class."""

    @property
    def kind(self) -> str:
        """Equal for ops that compute the same function, whatever their format and arguments."""
        raise NotImplementedError

    @property
    def traits(self) -> Trait:
        return Trait.NONE

    def arguments(self, node: Node) -> dict[str, str]:
        """Summary entries that take more than copying an attribute, such as `pads(t,b,l,r)`."""
        return {}

    def linear_operands(self) -> LinearOperands | None:
        """Given if the op is a convolution or a matrix product."""
        return None

    def fused_clamp(self) -> tuple[float, float] | None:
        """The range that a fused activation, such as ReLU6, holds the result to."""
        return None

    def clamp_range(self, *bounds: Array | None) -> tuple[float, float] | None:
        """Given if all that the op does is to clamp. `bounds` are its operands after the first."""
        return None

    def probability_transform(self) -> ProbabilityTransform | None:
        """Given if the op turns logits into probabilities."""
        return None


class Runnable:
    """How the op computes."""

    def forward(self, *inputs: Any, **_: Any) -> Any:
        """The op on plain numbers: floats, or integers that are not quantized."""
        raise NotImplementedError

    def quantized(self, context: KernelContext) -> Kernel:
        """The kernel on stored integers. There is no fallback to float."""
        raise context.unsupported()

    def prepare(self, context: KernelContext) -> Kernel:
        """The kernel for one node. Work that needs no input value is done here, once."""
        return self.quantized(context) if context.quantized else self.forward

    @property
    def state_inputs(self) -> tuple[int, ...]:
        """Slots that hold state. The kernel returns their new values after its outputs."""
        return ()


class Sized(Runnable):
    """The shapes that the op gives, and what it costs."""

    shape_inputs: ClassVar[tuple[int, ...]] = ()
    """Slots whose values, not only their shapes, decide the shapes of the outputs."""

    def shapes(self, *inputs: Operand | None) -> list[Shape] | None:
        """The shapes of the outputs, or None if only a run can tell.

        By default the op is run on zeros, which cannot follow a named dim. A rule that is plain
        arithmetic on the dims can.
        """
        arrays: list[Array | None] = []
        for slot, operand in enumerate(inputs):
            if operand is None:
                arrays.append(None)
            elif slot not in self.shape_inputs:
                arrays.append(operand.zeros())
            elif operand.value is None:
                return None
            else:
                arrays.append(operand.value())
        return [np.shape(output) for output in as_tuple(self.forward(*arrays))]

    def shapes_through_graphs(self, walk: GraphWalk, inputs: Operands) -> Operands | None:
        """For an op that calls graphs: passes shapes into them, and gives those of its results."""
        return None

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        """The multiply-accumulates, as a sum of products. It goes with `Trait.HAS_MACS`."""
        return []

    def packed_values(self, slot: int) -> int | None:
        """How many weights an operand holds, if the op itself unpacks several from each element."""
        return None


class Differentiable:
    """How gradients pass through the op, and what it does in training."""

    frozen_inputs: ClassVar[tuple[int, ...]] = ()
    """Slots of weights that training leaves as they are."""

    def backward(self, step: BackwardContext) -> InputGradients:
        """The gradients of the inputs, from those of the results. A slot left out is refused."""
        return {}

    @property
    def statistic_inputs(self) -> tuple[int, ...]:
        """Slots that training measures instead of learning."""
        return ()

    def in_training(self, random: np.random.Generator, measures: bool) -> Op | None:
        """The op for one training pass, if it differs. One that `measures` adds statistics."""
        return None


class Explainable:
    """Where one element of the result comes from."""

    def explain(self, sheet: Worksheet) -> None:
        """Work out one element of an output on `sheet`. By default there are no steps."""

    def propagate_receptive_field(
        self, sources: SourcePositions, inputs: Sequence[Any], shape: Shape
    ) -> Any:
        """For each output element, the greatest source position among the elements that it reads.

        `inputs` are Operands and `shape` is the first output's. None means that it is not known.
        """
        return None

    def attention_probabilities(self, *inputs: Any) -> Array | None:
        """For attention, the weight that each query gives each key: (..., heads, queries, keys)."""
        return None

    def sliding(self, inputs: Sequence[Any]) -> tuple[Shape, Shape] | None:
        """The spans and strides of its window; both empty if elements keep their neighbours."""
        return None


class Op(Described, Sized, Differentiable, Explainable, Frozen):
    """An operation with its arguments."""


class DataMovement(Op):
    """An op that only moves elements about, so it treats every type alike."""

    traits = Trait.MOVES_DATA | Trait.KEEPS_RANGE

    def quantized(self, context: KernelContext) -> Kernel:
        return self.forward


class Wrapper(Op):
    """An op that adapts another's operands or results. It is what the other one is."""

    @property
    def wrapped(self) -> Op:
        raise NotImplementedError

    @property
    def kind(self) -> str:
        return self.wrapped.kind

    @property
    def traits(self) -> Trait:
        return self.wrapped.traits

    def linear_operands(self) -> LinearOperands | None:
        """A wrapper that moves the operands to other slots overrides this."""
        return self.wrapped.linear_operands()

    def fused_clamp(self) -> tuple[float, float] | None:
        return self.wrapped.fused_clamp()

    def probability_transform(self) -> ProbabilityTransform | None:
        return self.wrapped.probability_transform()
