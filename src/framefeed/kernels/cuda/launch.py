"""The one way in which kernels are started."""

import threading
from typing import Any

# Triton would compile a new kernel in each thread that met it. A launch takes microseconds.
_launching = threading.Lock()


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **options: Any) -> None:
    """Queue a kernel on this thread's current device and stream."""
    with _launching:  # Whether multiplies and adds fuse by default depends on Triton's version.
        kernel[grid](*arguments, enable_fp_fusion=True, **options)
