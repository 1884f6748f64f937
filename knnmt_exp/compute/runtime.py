"""Where the work runs, and in what precision."""

import ctypes
import platform
from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

import torch
from pydantic import Field, PositiveInt

from knnmt_exp.errors import UserError
from knnmt_exp.schema import Auto, settings

Precision = Literal["fp32", "bf16", "int8"]
CPU = torch.device("cpu")


@settings
class RuntimeSettings:
    device: Annotated[str, Field(pattern=r"^(auto|cpu|cuda(:\d+)?)$")] = "auto"
    precision: Precision | Auto = "auto"
    threads: PositiveInt | Auto = "auto"


@dataclass(frozen=True)
class Runtime:
    """Resolved settings. Only the precision counts towards an artefact's identity."""

    precision: Precision = "fp32"
    device: torch.device = field(default=CPU, compare=False)
    threads: int = field(default_factory=torch.get_num_threads, compare=False)

    @property
    def dtype(self) -> torch.dtype:
        """Of what torch computes."""
        return torch.bfloat16 if self.precision == "bf16" else torch.float32

    @property
    def on_gpu(self) -> bool:
        return self.device.type == "cuda"

    @property
    def for_training(self) -> "Runtime":
        """The runtime that training, and the recipes of what it makes, go by."""
        if self.precision != "int8":
            return self
        return replace(self, precision=_fastest_in_torch(self.device))

    def autocast(self) -> torch.autocast:
        in_bf16 = self.for_training.precision == "bf16"
        return torch.autocast(self.device.type, torch.bfloat16, enabled=in_bf16)


def resolve(wanted: RuntimeSettings) -> Runtime:
    """What each `auto` means on this machine. It changes nothing."""
    # A GPU is counted even when its driver is too old for this torch, but it is not available.
    usable = wanted.device != "cpu" and torch.cuda.is_available()
    gpus = torch.cuda.device_count() if usable else 0
    device = torch.device(("cuda" if gpus else "cpu") if wanted.device == "auto" else wanted.device)
    if device.type == "cuda":
        if (device.index or 0) >= gpus:
            raise UserError(
                f"torch can use {gpus} GPU(s), so not {device}. Try runtime.device=auto."
            )
        device = torch.device("cuda", device.index or 0)
    threads = torch.get_num_threads() if wanted.threads == "auto" else wanted.threads
    if wanted.precision == "int8" and device != CPU:
        raise UserError("runtime.precision=int8 is for CPUs. Drop it, or set runtime.device=cpu.")
    fastest: Precision = "int8" if _has(device, "avx2") else _fastest_in_torch(device)
    return Runtime(fastest if wanted.precision == "auto" else wanted.precision, device, threads)


def set_up_process(wanted: RuntimeSettings) -> None:
    """Set the whole process's threads, device and allocator. Only an entry point should."""
    runtime = resolve(wanted)
    if runtime.on_gpu:
        torch.cuda.set_device(runtime.device)
    torch.set_num_threads(runtime.threads)
    _keep_freed_memory()
    release_freed_memory()  # what an earlier job freed must count as available


def _has(device: torch.device, feature: str) -> bool:
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get(feature))


def _fastest_in_torch(device: torch.device) -> Precision:
    """bf16 only where it is native. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return "bf16" if torch.cuda.is_bf16_supported(including_emulation=False) else "fp32"
    return "bf16" if _has(device, "avx512_bf16") else "fp32"


def _keep_freed_memory() -> None:
    """Stop glibc from unmapping each large tensor, only to fault its pages in at the next step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold, arena_max = -1, -3, -8
        for option, value in ((trim_threshold, -1), (mmap_threshold, 2**30), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(option, value)


def release_freed_memory() -> None:
    """Hand back what the allocator has kept, which piles up as batch shapes vary."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
