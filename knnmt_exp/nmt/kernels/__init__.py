"""The few operations that a transformer is made of, in a form for CPUs and a form in torch."""

from knnmt_exp.compute.runtime import Runtime
from knnmt_exp.nmt.kernels.base import Kernels
from knnmt_exp.nmt.kernels.torch_form import TorchKernels


def kernels_for(runtime: Runtime) -> Kernels:
    if runtime.device.type != "cpu":
        return TorchKernels(runtime)
    from knnmt_exp.nmt.kernels.cpu.form import CpuKernels  # numba is slow to import

    return CpuKernels(runtime)
