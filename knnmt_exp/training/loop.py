"""The Lightning loop that all training shares: seeded, resumable, on one device or several."""

import logging
import math
import multiprocessing
import signal
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytorch_lightning as lightning
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins import TorchCheckpointIO
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException

from knnmt_exp.artifacts.files import new_file
from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.errors import UserError
from knnmt_exp.progress import progress

History = list[dict[str, float]]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Batches:
    """Asks for its plan only once iterated, when a resumed trainer knows its epoch."""

    plan: Callable[[], Sequence[Any]]
    load: Callable[[Any], Any]

    def __len__(self) -> int:
        return len(self.plan())

    def __iter__(self) -> Iterator[Any]:
        yield from map(self.load, self.plan())


class Learner(lightning.LightningModule):
    """All randomness follows from the seed and the step, so a resumed run equals an unbroken one.

    Subclasses plan and load batches, and give the mean loss of one with its size.
    """

    has_dev = False

    def __init__(self, seed: int) -> None:
        super().__init__()
        self.seed = seed
        self.history: History = []

    def train_plan(self, random: np.random.Generator) -> Sequence[Any]:
        """An epoch's batches, each as whatever `load` needs to fetch it."""
        raise NotImplementedError

    def dev_plan(self) -> Sequence[Any]:
        raise NotImplementedError

    def load(self, planned: Any) -> Any:
        raise NotImplementedError

    def loss(self, batch: Any, training: bool) -> tuple[torch.Tensor, int]:
        raise NotImplementedError

    def train_dataloader(self) -> _Batches:
        def plan() -> Sequence[Any]:
            return self._share(
                self.train_plan(np.random.default_rng([self.seed, self.current_epoch]))
            )

        return _Batches(plan, self.load)

    def val_dataloader(self) -> _Batches:
        return _Batches(self.dev_plan, self.load)  # every process scores all of dev

    def _share(self, batches: Sequence[Any]) -> list[Any]:
        """This process's batches, wrapping round so that all take the same number of steps."""
        processes = self.trainer.world_size
        padded = math.ceil(len(batches) / processes) * processes
        return [batches[i % len(batches)] for i in range(self.global_rank, padded, processes)]

    def training_step(self, batch: Any) -> torch.Tensor:
        seeds = np.random.SeedSequence([self.seed, self.global_step, self.global_rank])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        return self._logged("train_loss", *self.loss(batch, training=True))

    def validation_step(self, batch: Any) -> None:
        self._logged("dev_loss", *self.loss(batch, training=False))

    def _logged(self, name: str, loss: torch.Tensor, size: int) -> torch.Tensor:
        self.log(name, loss, on_step=False, on_epoch=True, batch_size=size, sync_dist=True)
        return loss

    def on_train_epoch_end(self) -> None:
        losses = {name: float(value) for name, value in self.trainer.callback_metrics.items()}
        self.trainer.should_stop |= not _finite(losses)
        self.history.append({"epoch": self.current_epoch + 1, **losses})

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.history = checkpoint["history"]


class _WholeCheckpoints(TorchCheckpointIO):
    """Lightning drafts in the temporary folder, and a move from another disk is not atomic."""

    def save_checkpoint(self, checkpoint: Any, path: Any, storage_options: Any = None) -> None:
        with new_file(Path(path)) as file:
            torch.save(checkpoint, file)


class _Progress(lightning.Callback):
    def on_train_start(self, trainer: lightning.Trainer, _: object) -> None:
        steps = int(trainer.estimated_stepping_batches)
        self._bar = progress("training", steps, "steps", trainer.global_step)
        self._bar.disable = not trainer.is_global_zero

    def on_train_batch_end(self, *_: object, **__: object) -> None:
        self._bar.update()

    def on_train_end(self, *_: object) -> None:
        self._bar.close()


def fit(
    learner: Learner, epochs: int, devices: int, runtime: Runtime, checkpoints: Path
) -> History:
    """Train, resuming after the last finished epoch, and leave the best epoch on dev loaded."""
    last, best = checkpoints / "last.ckpt", checkpoints / "best.ckpt"
    saving: dict[str, Any] = {"dirpath": checkpoints, "enable_version_counter": False}
    callbacks: list[lightning.Callback] = [_Progress()]
    if learner.has_dev:
        callbacks += [
            ModelCheckpoint(
                filename=best.stem, monitor="dev_loss", save_weights_only=True, **saving
            )
        ]
    callbacks += [ModelCheckpoint(filename=last.stem, save_on_train_epoch_end=True, **saving)]
    for name in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    if last.exists():
        log.info("Resuming from %s", last)
    with warnings.catch_warnings(), _standard_start_method():
        warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
        trainer = lightning.Trainer(
            accelerator=runtime.device.type,
            devices=_devices(runtime, devices),
            # Spawned, since plain DDP would start the whole command again under our cache locks.
            # Layer dropout leaves parameters unused.
            strategy="ddp_spawn_find_unused_parameters_true" if devices > 1 else "auto",
            # A Slurm job is one process, whatever Slurm says.
            plugins=[LightningEnvironment(), _WholeCheckpoints()],
            precision="bf16-mixed" if runtime.for_training.precision == "bf16" else "32-true",
            max_epochs=epochs,
            limit_val_batches=None if learner.has_dev else 0,
            num_sanity_val_steps=0,
            callbacks=callbacks,
            default_root_dir=checkpoints,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        on_interrupt = signal.getsignal(signal.SIGINT)
        try:
            trainer.fit(learner, ckpt_path=last if last.exists() else None, weights_only=True)
        except SIGTERMException:  # Lightning would exit with 0
            raise SystemExit(143) from None
        except SystemExit:  # its answer to Ctrl-C, which it then ignores
            signal.signal(signal.SIGINT, on_interrupt)
            raise KeyboardInterrupt from None
    history: History = _read(last)["history"]
    if not all(map(_finite, history)):
        raise UserError("Training diverged: the loss is not finite. Lower the learning rate.")
    learner.cpu().load_state_dict(_read(best if learner.has_dev else last)["state_dict"])
    return history


@contextmanager
def _standard_start_method() -> Iterator[None]:
    """A spawned process is told its parent's start method, and has never heard of joblib's."""
    method = multiprocessing.get_start_method(allow_none=True)
    if method not in (None, *multiprocessing.get_all_start_methods()):
        multiprocessing.set_start_method("spawn", force=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(method, force=True)


def _finite(losses: dict[str, float]) -> bool:
    return all(map(math.isfinite, losses.values()))


def _devices(runtime: Runtime, count: int) -> int | list[int]:
    if not runtime.on_gpu:
        return count
    first = runtime.device.index or 0
    if first + count > torch.cuda.device_count():
        raise UserError(f"There are not {count} GPUs from {runtime.device} on. Lower `devices`.")
    return list(range(first, first + count))


def _read(checkpoint: Path) -> Any:
    return torch.load(checkpoint, map_location="cpu", weights_only=True, mmap=True)
