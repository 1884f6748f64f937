"""Apart from the report, so that other stages need not import matplotlib."""

from pathlib import Path

from knnmt_exp.schema import settings


@settings
class ReportSettings:
    runs: Path = Path("multirun")
    news: Path | None = None
