import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

PLANTED = """
import ctypes
from tests.fuzz import __main__ as fuzz

class Planted:
    def run(self, number):
        if number == 1: ctypes.string_at(0)
        if number == 3: bytearray(1 << 31)
        if number == 4: [][0]
        while number == 6: pass

fuzz.CPU_SECONDS = 0.2
for number, cause in fuzz.failures(Planted(), range(8)):
    print(number, cause)
"""


def python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)


def test_damaged_files_give_results_or_clear_errors():
    run = python("-m", "tests.fuzz", "--count", "3000")
    assert run.stdout == "0 of 3,000 cases failed.\n", run.stdout + run.stderr[-2000:]


def test_crashes_allocations_errors_and_hangs_are_noticed():
    report = python("-c", PLANTED).stdout
    for sign in ("1 Segmentation fault", "MemoryError", "IndexError", "6 Profiling timer"):
        assert sign in report
