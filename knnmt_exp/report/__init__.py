"""Finished runs as a web page, tables and figures. Reads result files only."""

from knnmt_exp.report.page import ReportSettings, write_report

__all__ = ["ReportSettings", "write_report"]
