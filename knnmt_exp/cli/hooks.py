"""Where we step into Hydra's launch of a run or a sweep."""

from typing import Any

from hydra.core.utils import JobReturn, JobStatus
from hydra.errors import CompactHydraException
from hydra.experimental.callback import Callback
from omegaconf import DictConfig


class JobError(CompactHydraException):
    """A job's failure, with all that the user needs in its message."""


class _Explained(JobReturn):
    """Hydra's own would first print all of the job's overrides."""

    @property  # type: ignore[misc]
    def return_value(self) -> Any:
        raise self._return_value


class Hooks(Callback):
    def on_job_end(self, config: DictConfig, job_return: JobReturn, **_: Any) -> None:
        if job_return.status == JobStatus.FAILED and isinstance(job_return._return_value, JobError):
            job_return.__class__ = _Explained
