"""`python -m knnmt_exp`. Imports nothing heavy, so that `--help` answers at once."""

import logging
import os
import sys
from pathlib import Path

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from knnmt_exp.cli.arguments import quote_text
from knnmt_exp.errors import UserError

PACKAGE = Path(__file__).resolve().parent.parent
# A wheel holds conf/ inside the package; a checkout holds it alongside.
CONF = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
log = logging.getLogger(__name__)


def _first_set(*values: object) -> object:
    return next(value for value in values if value is not None)


OmegaConf.register_new_resolver("first_set", _first_set, replace=True)


class JobError(CompactHydraException):
    """Hydra prints this kind of error without a traceback."""


def job(config: DictConfig) -> None:
    """One job, in this process or in a launcher's."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from knnmt_exp.cli.job import run_job

    try:
        run_job(config)
    except MissingMandatoryValue as error:
        raise _failure(f"These settings need {error.full_key}=... as well.") from None
    except (UserError, OmegaConfBaseException) as error:
        raise _failure(str(error)) from None
    except OSError as error:
        raise _failure(f"{error}\nFinished work is kept: mend this and run again.") from None


def _failure(message: str) -> JobError:
    if HydraConfig.get().mode == RunMode.MULTIRUN:  # Hydra shows only a sweep's first error
        log.error("This job failed: %s", message)
    return JobError(message)


def main() -> None:
    sys.argv[1:] = quote_text(sys.argv[1:])
    try:
        hydra.main(str(CONF), "config", version_base="1.3")(job)()
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on from here.", file=sys.stderr)
        sys.exit(130)
