"""`python -m knnmt_exp`. Imports nothing heavy, so that `--help` answers at once."""

import ast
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

from knnmt_exp.cli.arguments import hide_key, quote_text
from knnmt_exp.cli.hooks import JobError
from knnmt_exp.cli.messages import CONF, PACKAGE, disk_error_in, explained, is_launchers
from knnmt_exp.errors import UserError

FULL_ERROR = "HYDRA_FULL_ERROR"
log = logging.getLogger(__name__)


def _first_set(*values: object) -> object:
    return next(value for value in values if value is not None)


def _stages() -> str:
    """Each stage's name and first line, read without importing it."""
    files = sorted(PACKAGE.glob("*/stages/[!_]*.py"), key=lambda file: file.name)
    summaries = {file.stem: ast.get_docstring(ast.parse(file.read_bytes())) for file in files}
    return "\n".join(f"  {name:15}{summary}" for name, summary in summaries.items())


OmegaConf.register_new_resolver("first_set", _first_set, replace=True)
OmegaConf.register_new_resolver("unless_set", lambda a, b: None if a else b, replace=True)
OmegaConf.register_new_resolver("stages", _stages, replace=True)


def job(config: DictConfig) -> None:
    """One job, in this process or in a launcher's."""
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    from knnmt_exp.cli.job import record_failure, run_job

    in_sweep = HydraConfig.get().mode == RunMode.MULTIRUN  # Hydra shows only its first error
    try:
        return run_job(config)
    except MissingMandatoryValue as error:
        message = f"These settings need {error.full_key}=... as well."
    except (UserError, OmegaConfBaseException) as error:
        message = str(error)
    except OSError as error:
        message = f"{error}\nFinished work is kept: mend this and run again."
    except Exception as error:
        if in_sweep:
            log.exception("This job failed unexpectedly.")
            record_failure(config, repr(error))
        raise
    if in_sweep:
        log.error("This job failed: %s", message)
        record_failure(config, message)
    # Raised out here: Hydra keeps it, and the first error's frames would pin a GPU's memory.
    raise JobError(message)


def _check(arguments: list[str]) -> None:
    """The mistakes at which Hydra itself would stumble."""
    for name, _, value in (argument.partition("=") for argument in arguments):
        if name == "output_dir" and Path(value).is_file():
            raise JobError(f"output_dir={value} is a file. Name a folder.")
        if name == "sweep" and "," in value:
            each = ", then ".join(f"sweep={each}" for each in value.split(","))
            raise JobError(f"Run one named sweep at a time: {each}. One report will hold them all.")


def main() -> None:
    # Hydra refuses a -m that stands between two settings.
    arguments = sorted(sys.argv[1:], key=lambda argument: argument not in ("-m", "--multirun"))
    sys.argv[1:] = quote_text(list(map(hide_key, arguments)))
    wants_trace = os.environ.get(FULL_ERROR) == "1"
    os.environ[FULL_ERROR] = "1"  # so that Hydra leaves the reporting to us
    logging.raiseExceptions = wants_trace  # or a full disk gives a traceback for each line logged
    try:
        _check(arguments)
        hydra.main(str(CONF), "config", version_base="1.3")(job)()
    except KeyboardInterrupt:
        print("Interrupted. Run the same command to go on from here.", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        is_known = isinstance(error, CompactHydraException) or is_launchers(error)
        if wants_trace or not (is_known or disk_error_in(error)):
            raise
        print(explained(error), file=sys.stderr)
        sys.exit(1)
    finally:
        logging.raiseExceptions = True
        if not wants_trace:
            del os.environ[FULL_ERROR]
