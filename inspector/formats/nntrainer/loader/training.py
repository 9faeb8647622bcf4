"""The Model, Optimizer and LearningRateScheduler sections."""

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import Any

from inspector.formats.nntrainer.loader.syntax import IniSection, word
from inspector.formats.nntrainer.loader.values import (
    REQUIRED,
    Key,
    boolean,
    connection,
    count,
    number,
    one_of,
    read_key,
    read_keys,
    real,
    several,
    whole,
)
from inspector.ir import Optimizer, TrainingInfo
from inspector.ir.training import Schedule

_DECAY = {"decay_rate": Key(number), "decay_steps": Key(count)}
_MOMENTS = {"beta1": Key(real(1), 0.9), "beta2": Key(real(1), 0.999)}
_ADAM = {"learning_rate": Key(number, 1e-3)} | _MOMENTS
_OPTIMIZERS = {
    "sgd": {"learning_rate": Key(number, 1e-4)},
    "adam": _ADAM | {"epsilon": Key(number, 1e-7), "torch_ref": Key(boolean, False)},
    "adamw": _ADAM
    | {"epsilon": Key(number, 1e-8), "weight_decay": Key(number, 0.0), "torch_ref": Key(boolean)},
}
_RATE, _STEPS = Key(number, REQUIRED), Key(count, REQUIRED)
_FALLING = {"max_learning_rate": _RATE, "min_learning_rate": _RATE, "decay_steps": _STEPS}
_SCHEDULES = {
    "constant": {"learning_rate": _RATE},
    "exponential": {"learning_rate": _RATE, "decay_rate": _RATE, "decay_steps": _STEPS},
    "step": {
        "learning_rate": Key(several(number), REQUIRED),
        "iteration": Key(several(whole(0)), REQUIRED),
    },
    "cosine": _FALLING,
    "linear": _FALLING,
}
_LEGACY = ("learning_rate", "decay_rate", "decay_steps", "beta1", "beta2", "epsilon")
"""Optimizer keys that old files put in Model, where they count only beside `optimizer`."""
_WITHOUT_EFFECT = (
    "type tensor_type tensor_format continue_train save_best_path loss_scale memory_optimization "
    "memory_swap memory_swap_path memory_swap_lookahead fsu fsu_path fsu_lookahead"
).split()
_MODEL_KEYS = {
    "epochs": Key(whole(0), 1),
    "batch_size": Key(count, 1),
    "loss": Key(one_of(("mse", "cross", "cross_softmax", "cross_sigmoid"))),
    "save_path": Key(str),
    "input_layers": Key(several(connection)),
    "label_layers": Key(several(connection)),
    "clip_grad_by_norm": Key(number),
    "model_tensor_type": Key(one_of(["fp32-fp32"])),
    "optimizer": Key(one_of(_OPTIMIZERS)),
} | dict.fromkeys((*_LEGACY, *_WITHOUT_EFFECT), Key(word))


def model_settings(sections: Mapping[str, IniSection]) -> dict[str, Any]:
    return read_keys(sections["model"], _MODEL_KEYS) if "model" in sections else {}


def read_training(
    sections: Mapping[str, IniSection], settings: Mapping[str, Any], notes: list[str]
) -> TrainingInfo:
    """All but what depends on the layers: the loss, the labels and the trainable nodes."""
    model = sections.get("model")
    if model is None:
        notes.append("The file has no [Model] section, so nntrainer takes it only as a backbone.")
        return TrainingInfo()
    if settings.get("tensor_format", "nchw") != "nchw":
        notes.append("nntrainer ignores tensor_format in a .ini file: the dims are NCHW.")
    defaults = {"epochs", "batch_size"}.difference(model.values)
    optimizer, schedule = Optimizer.UNDEFINED, None
    options: dict[str, Any] = {}
    if section := _optimizer_section(sections, notes):
        kind, options = _typed(section, _OPTIMIZERS, "adam", _DECAY)
        optimizer = Optimizer[kind.upper()]
        defaults |= options.keys() - section.values.keys()
        defaults |= set() if "type" in section.values else {"optimizer"}
        schedule = _decay(section, options)
    rate = options.pop("learning_rate", None)
    if scheduler := sections.get("learningratescheduler"):
        rate, schedule = _schedule(scheduler)
        defaults.discard("learning_rate")
    if "clip_grad_by_norm" in settings:
        options["clip_grad_by_norm"] = settings["clip_grad_by_norm"]
    return TrainingInfo(
        optimizer,
        learning_rate=rate,
        batch_size=settings["batch_size"],
        epochs=settings["epochs"],
        optimizer_options=MappingProxyType(options),
        schedule=schedule,
        defaults=frozenset(defaults),
    )


def _optimizer_section(sections: Mapping[str, IniSection], notes: list[str]) -> IniSection | None:
    model = sections["model"]
    legacy = {key: value for key, value in model.values.items() if key in _LEGACY}
    if "optimizer" not in model.values:
        if legacy:
            notes.append(f"nntrainer ignores {', '.join(legacy)} in [Model] without optimizer=.")
        return sections.get("optimizer")
    if "optimizer" in sections:
        raise model.error("optimizer", "the file also has an [Optimizer] section. Keep one of them")
    kind = word(model.values["optimizer"])
    taken = {key: value for key, value in legacy.items() if key in _OPTIMIZERS[kind] | _DECAY}
    return replace(model, values={"type": kind} | taken)


def _typed(
    section: IniSection,
    kinds: Mapping[str, dict[str, Key]],
    default: str | None,
    common: dict[str, Key],
) -> tuple[str, dict[str, Any]]:
    """A section whose `type` decides its other keys."""
    written = section.values.get("type", default)
    if written is None:
        raise section.error("type", "the key is missing")
    kind = read_key(section, "type", one_of(kinds), written)
    options = read_keys(section, {"type": Key(word)} | kinds[kind] | common)
    options.pop("type", None)
    return kind, options


def _decay(section: IniSection, options: dict[str, Any]) -> Schedule | None:
    """Takes the keys of an exponential schedule out of an optimizer's options."""
    decay = {key: options.pop(key) for key in _DECAY if key in options}
    if len(decay) == 1:
        (missing,) = _DECAY.keys() - decay.keys()
        raise section.error(missing, "the key is missing: decay_rate and decay_steps go together")
    return Schedule("exponential", MappingProxyType(decay)) if decay else None


def _schedule(section: IniSection) -> tuple[float, Schedule]:
    """The first rate, and how it goes on."""
    kind, options = _typed(section, _SCHEDULES, None, {})
    if kind == "step":
        rates = options["learning_rate"]
        if len(rates) != len(options["iteration"]) + 1:
            raise section.error(
                "iteration", "there must be one boundary fewer than there are rates"
            )
        rate = rates[0]
    else:
        rate = options.pop("learning_rate", options.get("max_learning_rate"))
    return rate, Schedule(kind, MappingProxyType(options))
