"""The loop over time, and the layer that runs any cell along a sequence."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import cache_by_identity
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Operand, Product

State = tuple[Array, ...]
"""What a cell remembers, each part batch × size. The first part is also its output."""
Totals = defaultdict[str, Any]
"""The gradients of a cell's weights so far, by their part in the cell."""


class Cell(Protocol):
    """One step of a recurrence, with its weights."""

    def project(self, sequence: Array, auxiliary: Array | None = None) -> Array:
        """The inputs' share of every step. It needs no state, so it is one matrix product."""

    def step(self, projected: Array, state: State) -> State: ...


def scan(cell: Cell, projected: Array, state: State, reverse: bool = False) -> tuple[Array, State]:
    """The output at each time, and the last state. Time is the first axis."""
    outputs = np.empty((len(projected), *state[0].shape), state[0].dtype)
    times = range(len(projected))
    for time in reversed(times) if reverse else times:
        state = cell.step(projected[time], state)
        outputs[time] = state[0]
    return outputs, state


def scan_backward(
    cell: Any,
    sequences: Sequence[Array | None],
    state: State,
    reverse: bool,
    to_outputs: Array,
    to_state: State,
) -> tuple[Sequence[Array | None], State, Totals]:
    """Backpropagation through time for a float cell, from the gradients of what `scan` gives.

    Gives those of the sequences that the cell projects, of the first state and of the weights.
    """
    projected, totals = cell.project(*sequences), Totals(float)
    before = {}
    for time in range(len(projected))[:: -1 if reverse else 1]:
        before[time], state = state, cell.step(projected[time], state)
    back = np.zeros_like(projected)
    for time in reversed(before):
        to_state = to_state[0] + to_outputs[time], *to_state[1:]
        back[time], to_state = cell.step_backward(to_state, totals, projected[time], before[time])
    return cell.project_backward(back, totals, *sequences), to_state, totals


class CellOperands(Protocol):
    """Which of a node's inputs make up a cell."""

    @property
    def state(self) -> tuple[int, ...]: ...

    @property
    def output_weights(self) -> int:
        """A matrix that has one row for each output."""

    @property
    def matrices(self) -> dict[str, tuple[int, ...]]:
        """The weights that multiply a vector at each step, by their part in the cell."""

    def prepare(self, context: KernelContext) -> Callable[[Sequence[Any]], Cell]:
        """How to build the cell from the node's inputs."""

    def float_cell(self, context: KernelContext, inputs: Sequence[Any]) -> Cell:
        """The cell for inputs that are all real numbers."""

    def input_gradients(self, totals: Totals) -> InputGradients:
        """The gradients of the cell's weights, by the slots that they came from."""


class Direction(NamedTuple):
    """One pass over the sequence. `source` and `auxiliary` are the slots that it reads."""

    cell: CellOperands
    reverse: bool = False
    source: int = 0
    auxiliary: int | None = None


class Recurrent(Op):
    """A cell in each direction. An input without a time axis is a single step."""

    directions: tuple[Direction, ...]
    time_major: bool = True
    merge_outputs: bool = False

    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    @property
    def kind(self) -> str:
        return "LSTM" if len(self.directions[0].cell.state) == 2 else "RNN"

    @property
    def state_inputs(self) -> tuple[int, ...]:
        return tuple(slot for direction in self.directions for slot in direction.cell.state)

    def prepare(self, context: KernelContext) -> Kernel:
        passes = [self._prepare_pass(direction, context) for direction in self.directions]

        def kernel(*inputs: Any) -> tuple[Array, ...]:
            outputs, states = zip(*(run(inputs) for run in passes), strict=True)
            if self.merge_outputs:
                outputs = (np.concatenate(outputs, axis=-1),)
            return *outputs, *(part for state in states for part in state)

        return kernel

    def _prepare_pass(
        self, direction: Direction, context: KernelContext
    ) -> Callable[[Sequence[Any]], tuple[Array, State]]:
        build = direction.cell.prepare(context)
        cell_of = cache_by_identity(lambda *weights: build(weights))
        changing = {
            slot for d in self.directions for slot in (d.source, d.auxiliary, *d.cell.state)
        }

        def run(inputs: Sequence[Any]) -> tuple[Array, State]:
            cell = cell_of(*(None if slot in changing else x for slot, x in enumerate(inputs)))
            source, extra = inputs[direction.source], direction.auxiliary
            projected = cell.project(
                self._time_first(source), None if extra is None else self._time_first(inputs[extra])
            )
            # Files may store the state flat.
            stored = [inputs[slot] for slot in direction.cell.state]
            state = tuple(part.reshape(projected.shape[1], -1) for part in stored)
            outputs, state = scan(cell, projected, state, direction.reverse)
            return outputs[0] if source.ndim == 2 else self._time_first(outputs), tuple(
                new.reshape(old.shape) for new, old in zip(state, stored, strict=True)
            )

        return run

    def backward(self, step: BackwardContext) -> InputGradients:
        inputs, passes = step.inputs, len(self.directions)
        gradients = [step.of_result(slot) for slot in range(len(step.results))]
        if self.merge_outputs:
            widths = [len(inputs[d.cell.output_weights]) for d in self.directions]
            gradients[:1] = np.split(gradients[0], np.cumsum(widths[:-1]), axis=-1)
        to_states = dict(zip(self.state_inputs, gradients[passes:], strict=True))
        by_slot: InputGradients = defaultdict(float)
        for (operands, reverse, *slots), gradient in zip(self.directions, gradients, strict=False):
            read = [slot for slot in slots if slot is not None]
            to_outputs = self._time_first(gradient)
            state, to_state = (
                tuple(arrays[slot].reshape(to_outputs.shape[1], -1) for slot in operands.state)
                for arrays in (inputs, to_states)
            )
            cell = operands.float_cell(step.context, inputs)
            sequences = [self._time_first(inputs[slot]) for slot in read]
            back, to_state, totals = scan_backward(
                cell, sequences, state, reverse, to_outputs, to_state
            )
            found = operands.input_gradients(totals) | dict(
                zip(operands.state, to_state, strict=True)
            )
            found |= {
                slot: self._time_first(g)
                for slot, g in zip(read, back, strict=False)
                if g is not None
            }
            for slot, part in found.items():
                by_slot[slot] += part.reshape(inputs[slot].shape)
        return dict(by_slot)

    def _time_first(self, sequence: Array) -> Array:
        if sequence.ndim == 2:
            return sequence[np.newaxis]
        return sequence if self.time_major else sequence.swapaxes(0, 1)

    def shapes(self, *inputs: Any) -> list[Shape]:
        sequence: Operand = inputs[0]
        widths = [inputs[d.cell.output_weights].shape[0] for d in self.directions]
        widths = [sum(widths)] if self.merge_outputs else widths
        return [(*sequence.shape[:-1], width) for width in widths]

    def macs(self, inputs: Sequence[Shape | None], outputs: Sequence[Shape]) -> list[Product]:
        *leading, _ = inputs[0] or ()
        steps, batch = (1, *leading) if len(leading) == 1 else leading
        if len(leading) == 2 and not self.time_major:
            steps, batch = batch, steps
        return [
            {"steps": steps, "batch": batch, part: sum(math.prod(inputs[s] or ()) for s in slots)}
            for direction in self.directions
            for part, slots in direction.cell.matrices.items()
            if slots
        ]
