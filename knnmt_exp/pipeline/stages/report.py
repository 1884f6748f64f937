"""Turn finished runs into a web page, tables and figures."""

from pathlib import Path
from typing import TypedDict

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.pipeline.stage import Stage
from knnmt_exp.report.page import write_report


class Reported(TypedDict):
    page: str


class Report(Stage[Reported]):
    accepts = ("report",)

    def run(self, cache: Cache) -> Reported:
        settings = self.settings
        page = write_report(settings.report, settings.output_dir or Path(), settings.data.encoding)
        return {"page": str(page)}

    def show(self, result: Reported) -> str:
        return f"Saved {result['page']}"
