"""NVIDIA DALI's serialized pipelines."""

from inspector.loaders.dali.reader import read_dali

__all__ = ["read_dali"]
