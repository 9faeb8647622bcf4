"""The TFLite reader."""

from inspector.loaders.tflite.reader import read_tflite

__all__ = ["read_tflite"]
