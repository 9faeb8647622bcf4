"""One step of training: forward, backward and the update."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from inspector.errors import RunError, UnsupportedError
from inspector.ir import Array, Model, Tensor
from inspector.ir.training import WeightPenalty
from inspector.runtime.executor import Settings
from inspector.runtime.learning.objective import Scoring
from inspector.runtime.learning.optimizers import Moments, UpdateRule
from inspector.runtime.learning.parameters import Parameter
from inspector.runtime.learning.samples import TrainingData
from inspector.runtime.learning.tape import Tape, TrainingMode


class State(NamedTuple):
    """Each step makes a new one, so an interrupt never finds a step half taken."""

    steps: int
    values: Mapping[Parameter, Array]
    """The real values of the weights, and of the measured statistics."""
    moments: dict[Parameter, Moments]
    """All the states share them, to halve their memory: nothing reads them after an interrupt."""

    def stored(self) -> dict[Tensor, Array]:
        return {t: v for own, real in self.values.items() for t, v in own.stored(real).items()}


@dataclass
class Trainer:
    model: Model
    samples: TrainingData
    scoring: Scoring
    weights: list[Parameter]
    rule: UpdateRule
    mode: TrainingMode
    penalties: Mapping[Tensor, WeightPenalty]
    clip_norm: float | None
    straight_through: bool

    def step(self, state: State, chosen: Array, rate: float) -> tuple[float, State]:
        """The loss of the chosen samples, and the state after learning from them."""
        try:
            loss, gradients, statistics = self._gradients(state, chosen)
        except RunError as error:
            whole = self.samples.size is None and not self.mode.measuring
            if state.steps or not whole or isinstance(error, UnsupportedError):
                raise
            # Some files leave the batch open on the input, and fix it in a reshape.
            self.samples = replace(self.samples, size=1)
            return self.step(state, chosen, rate)
        if not gradients:
            raise RunError("The loss depends on none of the weights that may train.")
        norm = math.sqrt(sum(np.square(g, dtype=np.float64).sum() for g in gradients.values()))
        if not math.isfinite(loss + norm):
            hint = "Try a lower learning_rate=" if state.steps else "Look at a run of these inputs"
            raise RunError(f"The loss or its gradient is not finite at step {state.steps}. {hint}.")
        scale = self.clip_norm / norm if self.clip_norm and norm > self.clip_norm else 1
        values = {own: statistics.get(own.tensors[0], real) for own, real in state.values.items()}
        moments = state.moments
        for weight in list(gradients):
            # Each gradient is let go as its new weight is made.
            real, gradient = values[weight], gradients.pop(weight) * scale
            if penalty := self.penalties.get(weight.tensors[0]):
                gradient = gradient + penalty.decay * real
                loss += penalty.cost * float(np.linalg.norm(real))
            values[weight], moments[weight] = self.rule.apply(
                real, gradient, moments.get(weight, (0, 0)), rate, state.steps + 1
            )
        return loss, State(state.steps + 1, values, moments)

    def _gradients(
        self, state: State, chosen: Array
    ) -> tuple[float, dict[Parameter, Array], dict[Tensor, Array]]:
        # The same arrays serve every pass of the step, so the kernels arrange them once.
        settings = Settings(replaced=state.stored())
        owners = {tensor: weight for weight in self.weights for tensor in weight.tensors}
        loss, gradients = 0.0, dict[Parameter, Array]()
        for at, count, inputs in self.samples.pieces(chosen):
            tape = Tape(self.model, settings, lambda tensor, _: tensor in owners, self.mode)
            tape.start(0, inputs)
            start = self.scoring.start(tape, at, count, len(chosen))
            found = tape.backward(start.seeds, self.straight_through)
            loss += start.value
            for tensor, weight in owners.items():
                if (gradient := found.get(id(settings.replaced[tensor]))) is not None:
                    gradient = gradient.reshape(weight.tensors[0].shape)
                    earlier = gradients.get(weight)
                    gradients[weight] = gradient if earlier is None else earlier + gradient
        return loss, gradients, tape.statistics
