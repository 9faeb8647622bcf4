"""Circle, the TFLite variant of Samsung's ONE: only what differs is here."""

from inspector.ir import Model
from inspector.loaders.circle.schema import CIRCLE
from inspector.loaders.circle.training import with_training
from inspector.loaders.source import Source
from inspector.loaders.tflite.reader import read_flatbuffer


def read_circle(source: Source, weights: Source | None = None, first_graph: int = 0) -> Model:
    return with_training(read_flatbuffer(CIRCLE, source, weights, first_graph))
