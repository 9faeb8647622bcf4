"""What a file says about how to train it."""

from dataclasses import dataclass
from enum import Enum, auto

from inspector.ir.tensor import Tensor


class _Choice(Enum):
    def __str__(self) -> str:
        return self.name


class Optimizer(_Choice):
    UNDEFINED = auto()
    SGD = auto()
    ADAM = auto()
    ADAMW = auto()


class Loss(_Choice):
    UNDEFINED = auto()
    MEAN_SQUARED_ERROR = auto()
    CATEGORICAL_CROSSENTROPY = auto()
    SPARSE_CATEGORICAL_CROSSENTROPY = auto()
    BINARY_CROSSENTROPY = auto()


class Reduction(_Choice):
    UNDEFINED = auto()
    SUM_OVER_BATCH_SIZE = auto()
    SUM = auto()


@dataclass(frozen=True)
class TrainingInfo:
    """What the file does not say is UNDEFINED, None or empty."""

    optimizer: Optimizer = Optimizer.UNDEFINED
    loss: Loss = Loss.UNDEFINED
    reduction: Reduction = Reduction.UNDEFINED
    learning_rate: float | None = None
    batch_size: int | None = None
    epochs: int | None = None
    trainable: tuple[int, ...] = ()
    """Indices of the main graph's nodes whose weights train."""
    labels: tuple[Tensor, ...] = ()
