"""Training info as labelled text."""

from inspector.display.text import format_value
from inspector.ir import Model


def training_fields(model: Model) -> dict[str, str]:
    info = model.training
    fields = {
        "optimizer": info.optimizer,
        "learning rate": info.learning_rate,
        "loss": info.loss,
        "reduction": info.reduction,
        "batch size": info.batch_size,
        "epochs": info.epochs,
        "trainable nodes": info.trainable or None,
    }
    return {k: "UNDEFINED" if value is None else format_value(value) for k, value in fields.items()}
