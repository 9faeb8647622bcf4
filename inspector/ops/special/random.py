"""Ops that draw random numbers."""

import math
from typing import Any

import numpy as np

from inspector.errors import ModelError
from inspector.ir import Array, Shape
from inspector.kernels.arrays import reserve
from inspector.kernels.random_bits import philox, threefry
from inspector.ops.base.context import RunContext
from inspector.ops.base.kinds import Trait
from inspector.ops.base.op import Op


def _counters(start: Any, words: int, words_each: int) -> Array:
    reserve((words, 4), np.uint64)
    return np.arange(-(-words // words_each), dtype=np.uint64) + np.uint64(start)


class Sampler(Op):
    """Its place in the stream is state: a run that carries state over draws new numbers."""

    name: str
    key: int
    stream: int
    traits = Trait.USES_CONTEXT

    def _draw(self, run: RunContext, count: int, blocks_used: int | None = None) -> Array:
        start = int(run.resources.get(self.name, 0))
        counters = _counters(start, count, 4)
        used = len(counters) if blocks_used is None else blocks_used
        run.resources[self.name] = np.array(start + used)
        return philox(self.key, counters, self.stream)[:count]


class RandomUniform(Sampler):
    shape_inputs = (0,)

    kind = "random uniform"

    def forward(self, run: RunContext, shape: Array) -> Array:
        return self._sample(run, math.prod(shape.tolist())).reshape(shape)

    def _sample(self, run: RunContext, count: int) -> Array:
        return (self._draw(run, count) & 2**23 - 1).astype(np.float32) / 2**23

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        return inputs[0].value and [tuple(inputs[0].value())]


class RandomNormal(RandomUniform):
    kind = "random normal"

    def _sample(self, run: RunContext, count: int) -> Array:
        """Box-Muller: two uniform numbers give a radius and an angle."""
        pairs = super()._sample(run, count + count % 2).reshape(-1, 2)
        radius = np.sqrt(-2 * np.log(np.maximum(pairs[:, :1], 1e-7)))
        angle = 2 * np.pi * pairs[:, 1:]
        return (radius * np.hstack([np.sin(angle), np.cos(angle)])).reshape(-1)[:count]


class Multinomial(Sampler):
    shape_inputs = (1,)

    kind = "multinomial"

    def forward(self, run: RunContext, logits: Array, samples: Array) -> Array:
        batch, count = len(logits), samples.item()
        # TensorFlow skips far more of the stream than it uses.
        words = self._draw(run, 2 * batch * count, batch * -(-count // 4) * 2048)
        high, low = words.astype(np.uint64).reshape(-1, 2).T
        uniform = (((high & 2**20 - 1) << 32 | low) / 2**52).reshape(batch, count)
        logits = np.where(np.isfinite(logits), logits.astype(np.float64), -np.inf)
        top = logits.max(axis=1, keepdims=True, initial=np.finfo(np.float32).min)
        totals = np.exp(logits - top).cumsum(axis=1)
        picks = [
            np.searchsorted(row, shares * row[-1], side="right")
            for row, shares in zip(totals, uniform, strict=True)
        ]
        return np.array(picks, np.int64).reshape(batch, count)

    def shapes(self, *inputs: Any) -> list[Shape] | None:
        return inputs[1].value and [(inputs[0].shape[0], inputs[1].value().item())]


class RandomBits(Op):
    """Takes a state (key, counter and perhaps a stream); gives the next state and the bits."""

    shape: Shape
    dtype: np.dtype[Any]
    use_threefry: bool = False

    kind = "random bits"

    def forward(self, state: Array) -> tuple[Array, Array]:
        if state.dtype != np.uint64 or state.shape not in ((2,), (3,)) or self.dtype.itemsize < 4:
            raise ModelError("it needs a state of 2 or 3 uint64, and gives 32 or 64-bit integers")
        key, start, *stream = state.tolist()
        count = math.prod(self.shape) * self.dtype.itemsize // 4
        counters = _counters(start, count, 2 if self.use_threefry else 4)
        if self.use_threefry:
            words = threefry(key, counters)
        else:
            words = philox(key, counters, stream[0] if stream else key)
        following = np.array([key, (start + len(counters)) % 2**64, *stream], np.uint64)
        return following, words[:count].view(self.dtype).reshape(self.shape)

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape, self.shape]


class SeededNoise(Op):
    """ONNX fixes no generator. Ours gives the same numbers on each run that starts afresh."""

    name: str
    seed: tuple[int, ...]
    distribution: str
    parameters: tuple[float, float]
    shape: Shape | None
    """None takes the operand's."""
    dtype: np.dtype[Any] | None

    traits = Trait.USES_CONTEXT

    @property
    def kind(self) -> str:
        return f"random {self.distribution}"

    def forward(self, run: RunContext, like: Any = None) -> Array:
        shape = like.shape if self.shape is None else self.shape
        reserve(shape, np.float64)
        draws = int(run.resources.get(self.name, 0))
        run.resources[self.name] = np.array(draws + 1)
        draw = getattr(np.random.default_rng([*self.seed, draws]), self.distribution)
        return draw(*self.parameters, shape).astype(
            self.dtype or (np.float32 if like is None else like.dtype)
        )

    def shapes(self, *inputs: Any) -> list[Shape]:
        return [inputs[0].shape if self.shape is None else self.shape]
