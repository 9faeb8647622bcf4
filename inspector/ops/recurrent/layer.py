"""The recurrent layer: state[t] = cell(x[t], state[t − 1]), in one direction or in both."""

import math
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.recurrent.scan import RecurrentCell, State, scan, scan_backward
from inspector.ops.base.backward import BackwardContext, InputGradients
from inspector.ops.base.context import Kernel, KernelContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op, Product
from inspector.ops.recurrent.operands import CellOperands


class Direction(NamedTuple):
    """One pass over the sequence."""

    cell: CellOperands
    reverse: bool = False
    sources: tuple[int, ...] = (0,)
    """The slot of the sequence that it reads, and perhaps that of an auxiliary one."""


class Joined(Enum):
    """How the directions' outputs come out."""

    APART = auto()
    SIDE_BY_SIDE = auto()
    STACKED = auto()
    """Along a new axis after that of time."""


class Recurrent(Op):
    """An RNN, a GRU or an LSTM. Its results are every step's outputs, then the last state."""

    directions: tuple[Direction, ...]
    time_major: bool = True
    joined: Joined = Joined.SIDE_BY_SIDE
    last_only: bool = False
    """Keep the last step only. A reverse pass has seen just that one step by then."""
    lengths: int | None = None
    """The slot that tells how long each sequence of the batch is."""
    keeps_state: bool = False
    """Each direction updates state tensors of its own, and an input without time is one step.

    Otherwise each part of the state has the directions stacked, as an operand and as a result.
    """
    state_outputs: int = 0
    """How many parts of a stacked state are results."""

    traits = Trait.LEARNS_SCALARS | Trait.HAS_MACS

    @property
    def kind(self) -> str:
        return self.directions[0].cell.kind

    @property
    def state_inputs(self) -> tuple[int, ...]:
        slots = (slot for direction in self.directions for slot in direction.cell.state)
        return tuple(filter(None, slots)) if self.keeps_state else ()

    def forward(self, *inputs: Any) -> tuple[Array, ...]:
        return self._run([direction.cell.float_cell for direction in self.directions], *inputs)

    def prepare(self, context: KernelContext) -> Kernel:
        return partial(self._run, [each.cell.prepare(context) for each in self.directions])

    def _run(self, cells: Sequence[Callable[..., RecurrentCell]], *inputs: Any) -> Any:
        outputs, states = [], []
        for way, (operands, reverse, sources) in enumerate(self.directions):
            sequences = [self._time_first(inputs[slot]) for slot in sources]
            state = self._first_state(way, inputs, sequences[0])
            lengths = None if self.lengths is None else inputs[self.lengths]
            steps, state = scan(cells[way](inputs), sequences, state, reverse, lengths)
            outputs.append(self._like(inputs[0], steps[-1:] if self.last_only else steps))
            if self.keeps_state:
                stored = zip(state, operands.state, strict=True)
                state = tuple(part.reshape(inputs[slot or 0].shape) for part, slot in stored)
            states.append(state)
        if self.joined is Joined.SIDE_BY_SIDE and len(outputs) > 1:
            outputs = [np.concatenate(outputs, axis=-1)]
        elif self.joined is Joined.STACKED:
            outputs = [np.stack(outputs, self._state_axis + 1)]
        if self.keeps_state:
            return *outputs, *(part for state in states for part in state)
        parts = list(zip(*states, strict=True))[: self.state_outputs]
        return *outputs, *(np.stack(part, self._state_axis) for part in parts)

    def backward(self, step: BackwardContext) -> InputGradients:
        inputs, ways = step.inputs, len(self.directions)
        arriving = [step.of_result(slot) for slot in range(len(step.results))]
        if self.joined is Joined.SIDE_BY_SIDE:
            widths = self._widths([np.shape(each) for each in inputs])
            arriving[:1] = np.split(arriving[0], np.cumsum(widths[:-1]), axis=-1)
        elif self.joined is Joined.STACKED:
            arriving[:1] = np.moveaxis(arriving[0], self._state_axis + 1, 0)
        found = {
            at: np.zeros(x.shape, step.y.dtype) for at, x in enumerate(inputs) if x is not None
        }
        lengths = None if self.lengths is None else inputs[self.lengths]
        for way, (operands, reverse, sources) in enumerate(self.directions):
            sequences = [self._time_first(inputs[slot]) for slot in sources]
            state = self._first_state(way, inputs, sequences[0])
            to_outputs, batch = self._time_first(arriving[way]), len(state[0])
            dropped = len(sequences[0]) - len(to_outputs)
            to_outputs = np.pad(to_outputs, [(dropped, 0), (0, 0), (0, 0)])
            # The state's results follow the outputs: direction by direction, or stacked.
            to_ends = arriving[ways + way * len(state) * self.keeps_state :][: len(state)]
            to_state = [self._own(way, part, batch) for part in to_ends]
            to_state += map(np.zeros_like, state[len(to_state) :])
            cell = operands.float_cell(inputs)
            to_sequences, to_start, totals = scan_backward(
                cell, sequences, state, reverse, lengths, to_outputs, tuple(to_state)
            )
            operands.add_gradients(found, totals)
            for source, gradient in zip(sources, to_sequences, strict=False):
                if gradient is not None:
                    self._time_first(found[source])[...] += gradient
            for slot, gradient in zip(operands.state, to_start, strict=True):
                if slot is not None:
                    self._own(way, found[slot], batch)[...] += gradient
        return found

    def shapes(self, *inputs: Any) -> list[Shape]:
        *leading, _ = inputs[0].shape
        if self.last_only:
            leading[0 if self.time_major else -1] = 1
        widths = self._widths([operand and operand.shape for operand in inputs])
        if self.joined is Joined.APART:
            return [(*leading, width) for width in widths]
        steps, state = [*leading, sum(widths)], [self._steps_and_batch(leading)[1], widths[0]]
        if self.joined is Joined.STACKED:
            steps[-1] = widths[0]
            steps.insert(self._state_axis + 1, len(widths))
        state.insert(self._state_axis, len(widths))
        return [tuple(steps), *[tuple(state)] * self.state_outputs]

    def macs(self, inputs: Sequence[Any], outputs: Sequence[Shape]) -> list[Product]:
        steps, batch = self._steps_and_batch(inputs[0][:-1])
        return [
            {"steps": steps, "batch": batch, part: sum(math.prod(p.shape(inputs)) for p in pieces)}
            for direction in self.directions
            for part, pieces in direction.cell.matrices.items()
            if pieces
        ]

    @property
    def _state_axis(self) -> int:
        """Where a stacked state has its directions."""
        return 0 if self.time_major else 1

    def _widths(self, shapes: Sequence[Any]) -> list[int]:
        return [direction.cell.recurrent[0].shape(shapes)[-1] for direction in self.directions]

    def _steps_and_batch(self, leading: Sequence[int]) -> tuple[int, int]:
        """From the input's dims but the last. Batch-major, the batch may have several axes."""
        if len(leading) == 1 and self.keeps_state:
            return 1, leading[0]
        steps, batch = leading if self.time_major else (leading[-1], math.prod(leading[:-1]))
        return steps, batch

    def _time_first(self, x: Array) -> Array:
        """A view of steps × batch × features."""
        steps, batch = self._steps_and_batch(x.shape[:-1])
        if self.time_major:
            return x.reshape(steps, batch, x.shape[-1])
        return x.reshape(batch, steps, x.shape[-1]).swapaxes(0, 1)

    def _like(self, x: Array, steps: Array) -> Array:
        """Undoes `_time_first`, for the outputs of `x`."""
        if x.ndim == 2:
            return steps[0]
        if self.time_major:
            return steps
        return steps.swapaxes(0, 1).reshape(*x.shape[:-2], len(steps), steps.shape[-1])

    def _own(self, way: int, part: Array, batch: int) -> Array:
        """One direction's view of a part of the state. A state tensor may be stored flat."""
        if self.keeps_state:
            return part.reshape(batch, -1)
        return part.swapaxes(0, self._state_axis)[way]

    def _first_state(self, way: int, inputs: Sequence[Any], sequence: Array) -> State:
        operands, (steps, batch, _) = self.directions[way].cell, sequence.shape
        if self.keeps_state:
            return tuple([self._own(way, inputs[slot or 0], batch) for slot in operands.state])
        units = operands.recurrent[0].of(inputs).shape[-1]
        reserve((steps, batch, operands.gates * units), sequence.dtype)
        return tuple(
            np.zeros((batch, units), sequence.dtype)
            if slot is None
            else self._own(way, inputs[slot], batch)
            for slot in operands.state
        )
