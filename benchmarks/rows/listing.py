"""The time and memory that a listing of a million rows takes."""

import json
import statistics
import subprocess
import sys
from collections.abc import Iterator

from benchmarks.harness import Bench, Figure, row

ROW_COUNT = 1_000_000

# In a new process, whose peak memory is the listing's alone.
_LOAD = """
import json, re, sys, time
from pathlib import Path
from framefeed.data.sources import read_listing

def megabytes(field):
    return int(re.search(field + r":\\s+(\\d+)", Path("/proc/self/status").read_text())[1]) / 1000

before, start = megabytes("VmRSS"), time.perf_counter()
rows = len(read_listing(sys.argv[1], "video"))
print(json.dumps([rows, time.perf_counter() - start, megabytes("VmHWM") - before]))
"""


def _path_label_lines() -> Iterator[str]:
    for n in range(ROW_COUNT):
        yield f"class {n % 700:03}/{n * 7919:011x}_000010_000020.mp4 {n % 700}\n"


def _csv_lines() -> Iterator[str]:
    yield "path,label,start,end,caption,score\n"
    for n in range(ROW_COUNT):
        start = n % 9000 / 10
        yield (
            f"videos/{n % 700:03}/{n * 7919:011x}.mp4,action {n % 700},{start},{start + 10:.1f},"
            f'"someone does thing {n}, and then does it again",{n * 7919 % 100_003 / 1000}\n'
        )


@row("listing")
def listing(bench: Bench) -> Iterator[Figure]:
    rounds = min(bench.rounds, 3)
    for name, lines in (("list", _path_label_lines()), ("CSV of 6 columns", _csv_lines())):
        path = bench.scratch / "listing.txt"
        with path.open("w") as stream:
            stream.writelines(lines)
        command = [sys.executable, "-c", _LOAD, path]
        results = [json.loads(subprocess.check_output(command)) for _ in range(rounds)]
        rows, seconds, megabytes = map(statistics.median, zip(*results, strict=True))
        assert rows == ROW_COUNT
        yield Figure(f"a million rows, {name}: time", seconds, "s", at_most=5)
        yield Figure(f"a million rows, {name}: peak memory", megabytes, "MB", at_most=200)
