"""Summaries of nodes, models and runs."""

from inspector.summary.model import ModelSummary
from inspector.summary.node import NodeSummary, SummaryState, summarize_node
from inspector.summary.trace import TraceSummary

__all__ = ["ModelSummary", "NodeSummary", "SummaryState", "TraceSummary", "summarize_node"]
