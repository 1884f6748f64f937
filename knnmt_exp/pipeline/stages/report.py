"""Turn finished runs into a web page, tables and figures."""

from pathlib import Path
from typing import TypedDict

from knnmt_exp.artifacts.cache import Cache
from knnmt_exp.errors import UserError
from knnmt_exp.pipeline.settings import Settings
from knnmt_exp.pipeline.stage import Stage
from knnmt_exp.report.page import write_report


class Reported(TypedDict):
    page: str


class Report(Stage[Reported]):
    accepts = ("report", "baseline")

    def run(self, cache: Cache) -> Reported:
        settings = self.settings
        if isinstance(settings.baseline, dict):
            raise UserError('A report names its baseline in words, such as "combiner=fixed".')
        folder, encoding = settings.output_dir or Path(), settings.data.encoding
        defaults = Settings().to_dict()
        page = write_report(settings.report, folder, encoding, defaults, settings.baseline)
        return {"page": str(page)}

    def show(self, result: Reported) -> str:
        return f"Saved {result['page']}"
