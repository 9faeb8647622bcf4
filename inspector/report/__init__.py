"""The explorer as one offline HTML file."""

from inspector.report.page import InlineReport, render_report

__all__ = ["InlineReport", "render_report"]
