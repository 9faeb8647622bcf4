"""How the learning rate changes from step to step. The formulas are nntrainer's."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from typing import Any

from inspector.errors import InputError
from inspector.ir.training import Schedule
from inspector.runtime.learning.choices import amount, count

Rates = Callable[[int], float]
"""From the step, counted from 0."""

_FALLING = {"decay_steps", "min_learning_rate", "max_learning_rate"}
_OPTIONS = {
    "constant": set(),
    "exponential": {"decay_steps", "decay_rate"},
    "step": {"learning_rate", "iteration"},
    "cosine": _FALLING,
    "linear": _FALLING,
}


def as_schedule(given: Any) -> Schedule:
    """From a kind, or a dict of `kind` and the options."""
    if isinstance(given, Mapping):
        options = {name: value for name, value in given.items() if name != "kind"}
        given = Schedule(given.get("kind", ""), options)
    schedule = given if isinstance(given, Schedule) else Schedule(str(given).lower())
    if schedule.kind not in _OPTIONS:
        raise InputError(
            f"A schedule's kind is one of {', '.join(_OPTIONS)}; not {schedule.kind!r}."
        )
    if strays := schedule.options.keys() - _OPTIONS[schedule.kind]:
        raise InputError(f"The {schedule.kind} schedule has no option {min(strays)!r}.")
    return schedule


def own_first_rate(schedule: Schedule) -> Any:
    """None unless the schedule itself gives its rates."""
    listed = schedule.options.get("learning_rate")
    return (
        listed[0]
        if isinstance(listed, list | tuple) and listed
        else schedule.options.get("max_learning_rate")
    )


def rates(schedule: Schedule, first: float, steps: int) -> Rates:
    """A schedule that gives its own rates is scaled so as to start at `first`."""
    options, own = schedule.options, own_first_rate(schedule)
    scale = first / own if own else 1
    period = count("decay_steps", options.get("decay_steps", max(steps, 1)))
    last = scale * amount("min_learning_rate", options.get("min_learning_rate", 0))
    match schedule.kind:
        case "exponential":
            decay = amount("decay_rate", options.get("decay_rate"))
            return lambda step: first * decay ** (step / period)
        case "step":
            listed, ends = options.get("learning_rate"), options.get("iteration")
            lists = isinstance(listed, list | tuple) and isinstance(ends, list | tuple)
            if not lists or len(listed) != len(ends) + 1 or list(ends) != sorted(ends):  # type: ignore[arg-type]
                raise InputError(
                    "A step schedule needs the lists learning_rate and iteration: "
                    "the last step of each rate but the last, in rising order."
                )
            return lambda step: (
                scale * options["learning_rate"][bisect_left(options["iteration"], step)]
            )
        case "cosine":
            return lambda step: (
                last + (first - last) * math.cos(math.pi / 2 * (step % period) / period) ** 2
            )
        case "linear":
            return lambda step: last + (first - last) * max(1 - step / period, 0)
    return lambda step: first
