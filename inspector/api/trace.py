"""The result of a run."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from inspector.display.result import Record
from inspector.runtime import trace
from inspector.runtime.run import rerun
from inspector.summary import TraceSummary


class Trace(trace.Trace):
    """Every tensor of a run. Index it with a tensor, a node, a name or an index."""

    def rerun(self, replace: Mapping[Any, Any]) -> Trace:
        """A new trace with these tensors' values replaced, and all after them computed again."""
        return rerun(self, replace)

    def summary(self) -> TraceSummary:
        return TraceSummary(self)

    def to_records(self) -> list[Record]:
        """A row for each kept tensor, with its range and its node's time."""
        return self.summary().to_records()

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
