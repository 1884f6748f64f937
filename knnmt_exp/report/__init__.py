"""Finished runs as a web page, tables and figures. Reads result files only."""
