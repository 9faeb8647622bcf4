"""Writes Circle's training info. Numbers are slots of the table ModelTraining."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import flatbuffers
import numpy as np

from inspector.errors import InputError
from inspector.ir import Loss, Optimizer
from inspector.loaders.circle.training import LOSSES, OPTIMIZERS, REDUCTIONS
from inspector.teaching.arguments import one_of, whole_number

_ADAM = (0.9, 0.999, 1e-7)  # beta 1, beta 2, epsilon


def training_table(
    optimizer: Any,
    loss: Any,
    learning_rate: Any,
    batch_size: int | None,
    epochs: int | None,
    reduction: Any,
    trainable: list[int],
    from_logits: bool,
) -> bytes:
    if optimizer is None or loss is None:
        # The format cannot leave them open: an absent one reads as the first choice.
        raise InputError("Training info needs both optimizer= and loss=.")
    if learning_rate is not None and not (
        isinstance(learning_rate, Real) and 0 < float(learning_rate) < math.inf
    ):
        raise InputError(f"learning_rate must be a number above 0, not {learning_rate!r}.")
    optimizer, loss = _code("optimizer", optimizer, OPTIMIZERS), _code("loss", loss, LOSSES)
    builder = flatbuffers.Builder()

    numbers = (learning_rate or 0, *(_ADAM if OPTIMIZERS[optimizer] is Optimizer.ADAM else ()))
    builder.StartObject(len(numbers))
    for slot, value in enumerate(numbers):
        builder.PrependFloat32Slot(slot, value, 0)
    optimizer_options = builder.EndObject()

    builder.StartObject(1)
    if LOSSES[loss] is not Loss.MEAN_SQUARED_ERROR:
        builder.PrependBoolSlot(0, from_logits, None)
    loss_options = builder.EndObject()
    nodes = builder.CreateNumpyVector(np.array(trainable, np.int32))

    builder.StartObject(11)
    builder.PrependUint32Slot(0, 1, 0)  # version
    for slot, code, options in ((1, optimizer, optimizer_options), (4, loss, loss_options)):
        builder.PrependInt8Slot(slot, code, None)
        builder.PrependUint8Slot(slot + 1, code + 1, None)
        builder.PrependUOffsetTRelativeSlot(slot + 2, options, 0)
    for slot, name, count in ((7, "epochs", epochs), (8, "batch_size", batch_size)):
        if count is not None:
            builder.PrependInt32Slot(slot, whole_number(name, count), 0)
    if reduction is not None:
        builder.PrependInt8Slot(9, _code("reduction", reduction, REDUCTIONS), None)
    builder.PrependUOffsetTRelativeSlot(10, nodes, 0)
    builder.Finish(builder.EndObject(), b"CTR0")
    return bytes(builder.Output())


def _code(what: str, given: Any, choices: Sequence[Any]) -> int:
    names = [choice.name.lower() for choice in choices]
    return names.index(one_of(f"In a Circle file, the {what}", given, names))
