"""Ops that hold samples back from one run to the next."""

from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Trait
from inspector.ops.signal.spectrum import SignalOp, saturated


class StatefulSignalOp(SignalOp):
    name: str
    """Of its state among the run's resources."""

    traits = Trait.USES_CONTEXT

    def held(self, run: RunContext, shape: Shape, dtype: Any) -> Array:
        """The state, which starts as zeros."""
        reserve(shape, dtype)
        return run.resources[self.name] if self.name in run.resources else np.zeros(shape, dtype)


class Delay(StatefulSignalOp):
    length: int

    kind = "delay"

    def forward(self, run: RunContext, x: Array) -> Array:
        queue = np.concatenate([self.held(run, (*x.shape[:-1], self.length), x.dtype), x], axis=-1)
        run.resources[self.name] = queue[..., x.shape[-1] :]
        return queue[..., : x.shape[-1]]


class Framer(StatefulSignalOp):
    """A frame for each step of new samples, and whether all of them are whole yet."""

    size: int
    step: int
    prefill: bool

    kind = "framer"

    def forward(self, run: RunContext, x: Array) -> tuple[Array, Array]:
        *outer, length = x.shape
        if length % self.step or self.step > self.size:
            raise ModelError(f"the step must divide {length} and be at most {self.size}")
        count = length // self.step
        reserve((*outer, count, self.size), x.dtype)
        before = self.held(run, (*outer, self.prefill * (self.size - self.step)), x.dtype)
        queue = np.concatenate([before, x], axis=-1)
        whole = max((queue.shape[-1] - self.size) // self.step + 1, 0)
        frames = np.zeros((*outer, count, self.size), x.dtype)
        places = self.step * np.arange(whole)[:, np.newaxis] + np.arange(self.size)
        frames[..., count - whole :, :] = queue[..., places]
        run.resources[self.name] = queue[..., whole * self.step :]
        return frames, np.array(whole == count)

    def shapes(self, *inputs: Any) -> list[Shape]:
        *outer, length = inputs[0].shape
        return [(*outer, length // self.step, self.size), ()]


class Stacker(StatefulSignalOp):
    """Neighbouring frames end to end, and whether they are new. The first frame pads the start."""

    channels: int
    left: int
    right: int
    step: int

    kind = "stacker"

    @property
    def _size(self) -> int:
        return self.channels * (self.left + 1 + self.right)

    def forward(self, run: RunContext, x: Array) -> tuple[Array, Array]:
        if x.shape != (self.channels,) or self.step * self.channels > self._size:
            raise ModelError(f"it takes {self.channels} values, and a step within its context")
        reserve((self._size,), x.dtype)
        start = np.tile(x, self.left), np.zeros(self._size, x.dtype)
        before, stack = run.resources.get(self.name, start)
        queue = np.concatenate([before, x])
        is_full = len(queue) == self._size
        if is_full:
            stack, queue = queue, queue[self.step * self.channels :]
        run.resources[self.name] = queue, stack
        return stack, np.array(is_full)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [(self._size,), ()]


class OverlapAdd(StatefulSignalOp):
    step: int

    kind = "overlap and add"
    takes = ("float32", "int16")

    def forward(self, run: RunContext, x: Array) -> Array:
        *outer, _, size = x.shape
        if self.step > size:
            raise ModelError(f"the step must be at most {size}")
        pending, finished = self.held(run, (*outer, size), x.dtype), []
        for frame in np.moveaxis(x, -2, 0):
            is_float = x.dtype.kind == "f"
            sums = pending + frame if is_float else saturated(pending.astype(np.int32) + frame)
            finished.append(sums[..., : self.step])
            pending = np.concatenate([sums[..., self.step :], np.zeros_like(finished[-1])], axis=-1)
        run.resources[self.name] = pending
        return np.concatenate(finished, axis=-1)

    def shapes(self, *inputs: Any) -> list[Shape]:
        *outer, count, _ = inputs[0].shape
        return [(*outer, count * self.step)]
