"""Compile pickled launches for a GPU that is not there: `python compiler.py FILE CAPABILITY`.

They go the way of any launch, through Triton's binder and its compiler to a cubin.
"""

import pickle
import sys
from importlib import import_module
from pathlib import Path

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver


class AbsentDriver:
    def __init__(self, capability):
        self.target = GPUTarget("cuda", capability, 32)

    def get_current_target(self):
        return self.target

    def get_current_device(self):
        return 0

    def get_current_stream(self, device):
        return 0


def as_argument(value):
    return torch.empty(1, dtype=value) if isinstance(value, torch.dtype) else value


def at_other_sizes(kernel, arguments):
    """By default, Triton has a variant for each integer that is 1, and for multiples of 16."""
    for parameter, value in zip(kernel.params, arguments, strict=False):
        is_size = type(value) is int and not parameter.is_constexpr
        yield (16 if value == 1 else 1) if is_size else as_argument(value)


if __name__ == "__main__":
    driver.set_active(AbsentDriver(int(sys.argv[2])))
    for module, name, arguments, options in pickle.loads(Path(sys.argv[1]).read_bytes()):
        kernel = getattr(import_module(module), name)
        options = {key: as_argument(value) for key, value in options.items()}
        compiled = kernel.warmup(*map(as_argument, arguments), grid=(1,), **options)
        assert compiled.asm["cubin"].startswith(b"\x7fELF")
        assert f".target sm_{sys.argv[2]}" in compiled.asm["ptx"]
        again = kernel.warmup(*at_other_sizes(kernel, arguments), grid=(1,), **options)
        assert again is compiled, f"{name} would be compiled anew for each size"
        print(name, flush=True)
