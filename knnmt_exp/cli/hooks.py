"""Where we step into Hydra's launch of a run or a sweep."""

import sys
from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import CompactHydraException, HydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from knnmt_exp.cli.messages import explained
from knnmt_exp.errors import UserError


class JobError(CompactHydraException):
    """A job's failure, with all that the user needs in its message."""


class _Explained(JobReturn):
    """Hydra's own would first print all of the job's overrides."""

    @property  # type: ignore[misc]
    def return_value(self) -> Any:
        raise self._return_value


class Hooks(Callback):
    def on_multirun_start(self, config: DictConfig, **_: Any) -> None:
        from knnmt_exp.cli.effects import require_effects

        try:
            require_effects(config.hydra)
        except (UserError, HydraException) as error:
            print(explained(error), file=sys.stderr)
            sys.exit(1)  # Hydra would make a mere warning of an exception

    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        if job_return.status == JobStatus.FAILED and isinstance(job_return._return_value, JobError):
            job_return.__class__ = _Explained
