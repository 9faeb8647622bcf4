"""One table a format: what each of the file's ops is called, takes and means."""

from dataclasses import replace
from importlib import import_module

from inspector.dialects.table import Dialect, Family, Operator
from inspector.ir import Model

__all__ = ["Dialect", "Family", "Operator", "dialect_of"]


def dialect_of(model: Model) -> Dialect:
    """The model's own copy of its format's dialect, which remembers the ops that it has bound."""
    return model.derived("dialect", lambda: replace(_table(model.format)))


def _table(file_format: str) -> Dialect:
    """Each format's package is imported when first needed, to keep start-up short."""
    return import_module(f"inspector.dialects.{file_format}").DIALECT
