"""Bytes to IR. The content decides the format."""

from inspector.errors import ModelError
from inspector.ir import Model
from inspector.loaders.foreign import explain_foreign_file
from inspector.loaders.source import Readable, open_source

_HEAD_BYTES = 4096


def read_model(readable: Readable, *, weights: Readable | None = None) -> Model:
    source = open_source(readable)
    head = bytes(source.read(0, min(source.size, _HEAD_BYTES)))
    # A reader is imported only when its format is met, to keep start-up short.
    if head[4:8] == b"TFL3":
        from inspector.loaders.tflite import read_tflite

        return read_tflite(source, None if weights is None else open_source(weights))
    raise ModelError(explain_foreign_file(source.name, head))
