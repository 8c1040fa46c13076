"""One self-contained HTML page about a trained model."""

from midge.report.page import write_report

__all__ = ["write_report"]
