"""Choosing where plans run. Nothing of CUDA is imported or touched until a GPU is asked for."""

import re
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from framefeed.arrays import Output
from framefeed.plan.job import Backend

if TYPE_CHECKING:
    from framefeed.kernels.cuda.backend import CudaBackend

Device = Any  # None, "cpu", "cuda", such as "cuda:1", a GPU's number, or a torch.device
Decoder = Literal["cpu", "hardware"]

_INSTALL = 'pip install "framefeed[cuda]"'


class Gpu(NamedTuple):
    """A GPU that is there, and whether it is to decode files too."""

    number: int
    decodes: bool = False

    def backend(self, *, alongside: bool = False) -> "CudaBackend":
        """A back end on this thread's stream, or on one that runs `alongside` it."""
        from framefeed.kernels.cuda.backend import CudaBackend
        from framefeed.kernels.cuda.card import Card

        card = Card.alongside(self.number) if alongside else Card.in_turn(self.number)
        if not self.decodes:
            return CudaBackend(card)
        from framefeed.decode.hardware import HardwareDecoder

        return CudaBackend(card, HardwareDecoder(card.stream))


def new_backend() -> Backend:
    """A back end on the CPU."""
    return _cpu_backend_type()()


def resolve_device(device: Device, decoder: Decoder = "cpu") -> Gpu | None:
    """The GPU that `device=` names, or None for the CPU. What is missing is said at once."""
    if device is None and decoder == "cpu":
        return None
    if decoder not in ("cpu", "hardware"):
        raise ValueError(f'decoder must be "cpu" or "hardware", not {decoder!r}')
    name = f"cuda:{device}" if type(device) is int else str(device)
    if device is None or name == "cpu":
        if decoder == "hardware":
            raise ValueError('decoder="hardware" decodes on a GPU: pass device="cuda" with it')
        return None
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", name, re.ASCII)):
        raise ValueError(f'device must be "cpu", "cuda" or such as "cuda:1", not {device!r}')
    number = _check_gpu(name, None if match[1] is None else int(match[1]))
    if decoder == "hardware":
        from framefeed.decode.hardware import check_libraries

        check_libraries()
    return Gpu(number, decoder == "hardware")


def output_on(gpu: Gpu | None, output: Output | None) -> Output:
    """What `output=` means on a device. Left out, it is NumPy on the CPU and torch on a GPU."""
    if gpu is None:
        return "numpy" if output is None else output
    if output not in (None, "torch"):
        raise ValueError(f'results on a GPU are tensors: pass output="torch", not "{output}"')
    return "torch"


def _check_gpu(name: str, number: int | None) -> int:
    if missing := [package for package in ("torch", "triton") if not find_spec(package)]:
        raise ModuleNotFoundError(f'device="{name}" needs {" and ".join(missing)}: {_INSTALL}')
    import torch

    if not torch.cuda.is_available():
        cause = (
            "torch finds no NVIDIA GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES"
            if torch.version.cuda
            else f"torch {torch.__version__} was built without CUDA; install a build that has it"
        )
        raise RuntimeError(f'device="{name}" needs a GPU, but {cause}')
    if number is None:
        return torch.cuda.current_device()
    if number >= (count := torch.cuda.device_count()):
        raise ValueError(f'there is no device "{name}": the last GPU is "cuda:{count - 1}"')
    return number


@cache  # An import statement takes a microsecond each time.
def _cpu_backend_type() -> type[Backend]:
    from framefeed.kernels.cpu.backend import CpuBackend

    return CpuBackend
