"""Keeping Ctrl-C from being lost inside FFmpeg.

Python raises it in the next function to run, which is often one that FFmpeg calls to read. PyAV
then drops it as unraisable, and FFmpeg takes the failed read for the end of the file.
"""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

lost: dict[int, BaseException] = {}  # by thread


@contextmanager
def kept() -> Iterator[None]:
    """Raise what PyAV drops in this block, at its end if `raise_lost` has not done so sooner."""
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    usual = sys.unraisablehook

    def hook(report: "sys.UnraisableHookArgs") -> None:
        if isinstance(report.exc_value, KeyboardInterrupt):
            lost[threading.get_ident()] = report.exc_value
        else:
            usual(report)

    try:
        sys.unraisablehook = hook
        yield
    finally:
        sys.unraisablehook = usual
        raise_lost()


def raise_lost() -> None:
    if interrupt := lost.pop(threading.get_ident(), None):
        raise interrupt from None
