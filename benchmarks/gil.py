"""The share of a run's processor time that is spent holding Python's global lock.

A timer that counts processor time interrupts whichever thread is running, and a compiled handler
notes whether that thread holds the lock. Other processes therefore do not disturb the figure.
"""

import ctypes
import os
import signal
import time

import numba

from benchmarks.harness import Run

_C = ctypes.CDLL(None)
_holds_gil = ctypes.CFUNCTYPE(ctypes.c_int)(("PyGILState_Check", _C))
_write = ctypes.CFUNCTYPE(ctypes.c_ssize_t, ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)(
    ("write", _C)
)
_ANSWERS = ctypes.create_string_buffer(b"ny")


def held_share(run: Run, seconds: float) -> float:
    """Repeat `run` for so many seconds of processor time. After a minute, its pipe may be full."""
    reading, writing = os.pipe()
    answers = ctypes.addressof(_ANSWERS)

    @numba.cfunc("void(intc)")
    def note(_: int) -> None:
        _write(writing, answers + _holds_gil(), 1)

    run()
    _C.signal(signal.SIGPROF, note.ctypes)
    signal.setitimer(signal.ITIMER_PROF, 1e-3, 1e-3)
    try:
        end = time.process_time() + seconds
        while time.process_time() < end:
            run()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, signal.SIG_IGN)
        os.close(writing)
    with open(reading, "rb") as pipe:
        notes = pipe.read()
    return notes.count(b"y") / len(notes)
