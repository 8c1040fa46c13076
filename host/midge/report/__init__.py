"""One self-contained HTML page about a trained model."""

from midge.report.page import report_page

__all__ = ["report_page"]
