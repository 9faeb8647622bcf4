"""`model.train`: from the model's training info and the user's settings to a new model."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

import numpy as np

from inspector.data.images import Scaling
from inspector.display.curve import LiveCurve, loss_curve
from inspector.display.progress import Progress
from inspector.display.result import Record, Result, Section
from inspector.errors import InputError
from inspector.formats.registry import format_of
from inspector.formats.saving import with_weights
from inspector.ir import Array, Model, Node, Optimizer
from inspector.ir.node_index import as_refs
from inspector.runtime.learning import schedules
from inspector.runtime.learning.choices import amount, choice, count, undefined
from inspector.runtime.learning.gradients import require_learnable
from inspector.runtime.learning.objective import Scoring, stated_losses
from inspector.runtime.learning.optimizers import UpdateRule
from inspector.runtime.learning.parameters import Selection
from inspector.runtime.learning.samples import TrainingData, gather, one_for_each
from inspector.runtime.learning.tape import TrainingMode
from inspector.runtime.learning.trainer import State, Trainer
from inspector.runtime.run import entry_point

AnyModel = TypeVar("AnyModel", bound=Model)

_ONE_BATCH = 32
"""So few samples make one batch, unless a size is given."""
_LIVE_CURVES: "WeakKeyDictionary[Training[Any], LiveCurve]" = WeakKeyDictionary()
"""The curve that grew during a training stays on show until its result draws the same one."""


@dataclass(frozen=True, eq=False, repr=False)
class Training(Result, Generic[AnyModel]):
    model: AnyModel
    """A new model with the trained weights."""
    losses: list[float]
    """Of each step's batch, before the step."""
    learning_rates: list[float]
    steps_per_epoch: int
    interrupted: bool
    settings: Mapping[str, Any]
    """As they were used, wherever they came from."""
    notes: tuple[str, ...]

    def to_records(self) -> list[Record]:
        return [
            {
                "step": step,
                "epoch": step // self.steps_per_epoch,
                "loss": loss,
                "learning rate": rate,
            }
            for step, (loss, rate) in enumerate(zip(self.losses, self.learning_rates, strict=True))
        ]

    def to_dict(self) -> Record:
        facts = {"settings": dict(self.settings), "interrupted": self.interrupted}
        return facts | {"notes": list(self.notes), "steps": self.to_records()}

    def sections(self) -> list[Section]:
        ends = {"first loss": self.losses[0], "last loss": self.losses[-1]} if self.losses else {}
        fields = {"steps": len(self.losses), **ends, **self.settings}
        return [Section(f"Training of {self.model.name}", self.notes, fields)]

    def _repr_html_(self) -> str:
        if live := _LIVE_CURVES.pop(self, None):
            live.erase()
        return loss_curve(self.losses, len(self.losses)) + super()._repr_html_()


def train(
    model: Model,
    inputs: Any,
    expected: Any,
    finish: Callable[[Model], AnyModel],
    *,
    steps: int | None,
    epochs: int | None,
    batch_size: int | None,
    optimizer: Any,
    learning_rate: float | None,
    schedule: Any,
    loss: Any,
    reduction: Any,
    from_logits: bool | None,
    trainable: Any,
    frozen: Any,
    clip_norm: float | None,
    seed: int,
    shuffle: bool,
    straight_through: bool,
    scaling: Scaling | None,
    progress: bool,
    **optimizer_options: Any,
) -> Training[AnyModel]:
    """See `inspector.Model.train`. `finish` turns the trained model into what the user holds."""
    require_learnable(model)
    info, entry = model.training, entry_point(model, None)
    samples, notes = gather(model, entry, inputs, scaling)
    if not callable(schedule):
        own = schedule is not None
        schedule = schedules.as_schedule(schedule if own else info.schedule or "constant")
        learning_rate = _first(learning_rate, schedules.own_first_rate(schedule) if own else None)
    elif learning_rate is not None:
        raise InputError("A schedule that is a function gives the rates, so omit learning_rate=.")
    needed = {
        "optimizer": _first(
            optimizer, None if info.optimizer is Optimizer.UNDEFINED else info.optimizer
        ),
        "learning_rate": schedule(0)
        if callable(schedule)
        else _first(learning_rate, info.learning_rate),
        "loss": _first(loss, stated_losses(model)),
        "batch_size": _first(batch_size, info.batch_size, _implied_batch(samples)),
        "steps= or epochs": _first(steps, epochs, info.epochs),
    }
    if missing := [name for name, value in needed.items() if value is None]:
        raise undefined(model.name, missing)

    batch, usable = _batching(samples, count("batch_size", needed["batch_size"]), notes)
    per_epoch = -(-usable // batch)
    total = _step_count(
        steps, epochs if steps is not None else _first(epochs, info.epochs), per_epoch
    )
    first_rate = amount("learning_rate", needed["learning_rate"])
    rate_at = schedule if callable(schedule) else schedules.rates(schedule, first_rate, total)
    scoring = Scoring.of(model, entry, expected, needed["loss"], reduction, from_logits)
    scoring = replace(scoring, labels=one_for_each(scoring.labels, len(samples)))
    rule = UpdateRule.of(
        choice("optimizer", needed["optimizer"], Optimizer), info, optimizer_options
    )
    clip_norm = _first(clip_norm, info.optimizer_options.get("clip_grad_by_norm"))

    selection = _select(model, trainable, frozen, notes)
    statistics = selection.statistics()
    if statistics and samples.size not in (None, batch):
        statistics = {}
        notes.append("A batch takes several passes, so normalization keeps its stored statistics.")
    order, dropout = np.random.default_rng(count("seed", seed, 0)).spawn(2)
    trainer = Trainer(
        model,
        samples,
        scoring,
        selection.parameters,
        rule,
        TrainingMode(dropout, statistics),
        format_of(model).weight_penalties(step.node for step in selection.steps),
        None if clip_norm is None else amount("clip_norm", clip_norm),
        straight_through,
    )
    kept = [*selection.parameters, *(own for measured in statistics.values() for own in measured)]
    batches = _batches(len(samples), usable, batch, order if shuffle else None)
    state = State(0, {own: own.initial() for own in kept}, {})
    curve = LiveCurve(total) if progress else None
    state, losses, rates = _loop(trainer, state, batches, rate_at, total, curve)

    if state.steps < total:
        notes.append(f"Interrupted after {state.steps:,} of {total:,} steps, which are kept.")
    settings = {
        "loss": str(scoring),
        "optimizer": str(rule.kind),
        "learning_rate": first_rate,
        "schedule": "a function" if callable(schedule) else schedule.kind,
        **rule.options,
        **({"clip_norm": clip_norm} if clip_norm else {}),
        "batch_size": batch,
        "seed": seed,
        "weights": sum(state.values[own].size for own in selection.parameters),
    }
    trained = finish(with_weights(model, state.stored() if state.steps else {}))
    interrupted = state.steps < total
    result = Training(trained, losses, rates, per_epoch, interrupted, settings, tuple(notes))
    if curve is not None:
        _LIVE_CURVES[result] = curve
    return result


def _loop(
    trainer: Trainer,
    state: State,
    batches: Iterator[Array],
    rate_at: schedules.Rates,
    total: int,
    curve: LiveCurve | None,
) -> tuple[State, list[float], list[float]]:
    losses: list[float] = []
    rates: list[float] = []
    with suppress(KeyboardInterrupt), np.errstate(all="ignore"), Progress("Training", total) as bar:
        for chosen in islice(batches, total):
            rates.append(amount("learning_rate", rate_at(state.steps)))
            loss, after = trainer.step(state, chosen, rates[-1])
            losses.append(loss)
            state = after
            if curve is not None:
                bar.update(state.steps)
                curve.update(losses)
    del losses[state.steps :], rates[state.steps :]
    if curve is not None:
        curve.finish(losses)
    return state, losses, rates


def _first(*candidates: Any) -> Any:
    return next((each for each in candidates if each is not None), None)


def _implied_batch(samples: TrainingData) -> int | None:
    if samples.size not in (None, 1):
        return samples.size
    return len(samples) if len(samples) <= _ONE_BATCH else None


def _batching(samples: TrainingData, wanted: int, notes: list[str]) -> tuple[int, int]:
    """The size of a batch, and how many of the samples an epoch takes."""
    size = samples.size or 1
    usable = len(samples) - len(samples) % size
    if wanted % size or not usable:
        raise InputError(
            f"The model takes {size} samples at once, "
            f"which does not suit batches of {wanted} out of {len(samples):,}."
        )
    if usable < len(samples):
        notes.append(f"The model takes {size} samples at once: each epoch takes {usable:,}.")
    return min(wanted, usable), usable


def _step_count(steps: int | None, epochs: int | None, per_epoch: int) -> int:
    """Given both, training stops at whichever comes first."""
    ends = [] if steps is None else [count("steps", steps, 0)]
    return min(ends if epochs is None else [*ends, count("epochs", epochs, 0) * per_epoch])


def _batches(
    count: int, usable: int, size: int, order: np.random.Generator | None
) -> Iterator[Array]:
    while True:
        epoch = np.arange(count) if order is None or size == count else order.permutation(count)
        yield from np.split(epoch[:usable], range(size, usable, size))


def _select(model: Model, trainable: Any, frozen: Any, notes: list[str]) -> Selection:
    def nodes(given: Any) -> list[Node]:
        return list(map(model.node, as_refs(given)))

    stated = model.training.trainable if model.training.is_defined else model.nodes
    chosen, held = nodes(_first(trainable, stated)), nodes(_first(frozen, ()))
    selection = Selection(model, chosen, held, thaws=trainable is not None)
    if not selection.parameters:
        raise InputError(
            f"No node of {model.name} that may train has weights. Name some with trainable=."
        )
    if tied := [own.tensors for own in selection.parameters if len(own.tensors) > 1]:
        names = " and ".join(repr(tensor.label) for tensor in tied[0][:2])
        notes.append(f"Tensors that share their bytes in the file train as one, such as {names}.")
    return selection
