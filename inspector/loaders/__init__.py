"""Bytes to IR. The content decides the format."""

from inspector.errors import ModelError
from inspector.ir import Model
from inspector.loaders.foreign import explain_foreign_file, foreign_kind
from inspector.loaders.source import Readable, open_source

_HEAD_BYTES = 4096


def read_model(readable: Readable, *, weights: Readable | None = None) -> Model:
    source = open_source(readable)
    head = bytes(source.read(0, min(source.size, _HEAD_BYTES)))
    weight_file = None if weights is None else open_source(weights)
    # A reader is imported only when its format is met, to keep start-up short.
    if head[4:8] == b"TFL3":
        from inspector.loaders.tflite import read_tflite

        return read_tflite(source, weight_file)
    if foreign_kind(head) is None:
        from inspector.loaders.nntrainer import looks_like_ini, read_nntrainer

        if looks_like_ini(head):
            return read_nntrainer(source, weight_file)
    raise ModelError(explain_foreign_file(source.name, head))
