"""Read damaged copies of generated files. Each must give a result or a clear error.

Any other exception, a crash, a hang or a runaway allocation is a failure. A case depends only on
the seed and its number, so `--first N --count 1` repeats it.
"""

import argparse
import faulthandler
import mmap
import os
import random
import resource
import signal
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

import framefeed as ff
from tests.fuzz.damage import damaged
from tests.fuzz.specimens import make_specimens

SHARES = {"jpeg": 30, "image": 15, "video": 15, "listing": 22, "shard": 8, "cache": 4, "flo": 6}
CPU_SECONDS, SECONDS = 5, 60  # for one case
SPARE_BYTES = 1 << 30
FRAME_PIXELS = 1 << 22  # so that a frame within the limit is also within the time


class Cases:
    def __init__(self, seed, families, scratch):
        self._seed, self._scratch = seed, scratch
        self._specimens = make_specimens(scratch)
        self._shares = {family: SHARES[family] for family in families}
        (scratch / "damaged").mkdir()

    def warm_up(self):
        """Imports and compiling happen here, and not on a case's clock."""
        for family in self._shares:
            for specimen in self._specimens[family]:
                self._read(specimen, specimen.data, random.Random(0))

    def draw(self, number):
        rng = random.Random(f"{self._seed} {number}")
        (family,) = rng.choices(list(self._shares), self._shares.values())
        specimen = rng.choice(self._specimens[family])
        return specimen, damaged(specimen.data, rng), rng

    def run(self, number):
        self._read(*self.draw(number))

    def _read(self, specimen, data, rng):
        path = self._scratch / "damaged" / specimen.name
        path.write_bytes(data)
        try:
            specimen.read(path, rng)
        finally:
            path.unlink()


def failures(cases, numbers):
    """The number and cause of each failure. Cases run in a child, and a new one follows a death."""
    current = np.frombuffer(mmap.mmap(-1, 8), np.int64)
    while numbers:
        current[0] = numbers[0]
        reader, writer = os.pipe()
        if not (child := os.fork()):
            _run_until_failure(cases, numbers, current, writer)
        os.close(writer)
        with open(reader) as pipe:
            cause = pipe.read()
        ending = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if ending == 0:
            return
        yield int(current[0]), cause if ending > 0 else f"{signal.strsignal(-ending)}\n{cause}"
        numbers = range(current[0] + 1, numbers.stop)


def _run_until_failure(cases, numbers, current, report):
    try:
        faulthandler.enable(report)
        for timer in (signal.SIGPROF, signal.SIGALRM):
            faulthandler.register(timer, report, chain=True)
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * mmap.PAGESIZE
        resource.setrlimit(resource.RLIMIT_AS, (mapped + SPARE_BYTES,) * 2)
        for number in numbers:
            current[0] = number
            signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
            signal.alarm(SECONDS)
            cases.run(number)
    except BaseException:
        os.write(report, traceback.format_exc().encode(errors="replace"))
        os._exit(1)
    os._exit(0)


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--families", nargs="+", choices=SHARES, default=list(SHARES))
    parser.add_argument("--keep", type=Path, help="a folder for the files that fail")
    options = parser.parse_args()

    os.environ["FRAMEFEED_INDEX_CACHE"] = ""
    warnings.simplefilter("ignore")
    ff.limits.frame_pixels = FRAME_PIXELS
    failed = 0
    with tempfile.TemporaryDirectory(prefix="framefeed-fuzz-") as scratch:
        cases = Cases(options.seed, options.families, Path(scratch))
        cases.warm_up()
        for number, cause in failures(cases, range(options.first, options.first + options.count)):
            specimen, data, _ = cases.draw(number)
            print(f"Case {number}, from {specimen.name}: {cause}", flush=True)
            failed += 1
            if options.keep:
                options.keep.mkdir(parents=True, exist_ok=True)
                (options.keep / f"{number} {specimen.name}").write_bytes(data)
    print(f"{failed:,} of {options.count:,} cases failed.")
    sys.exit(failed > 0)


if __name__ == "__main__":
    main()
