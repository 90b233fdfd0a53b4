"""Run the rows, printing each result as it comes, and write them all as Markdown, SVG and JSON."""

import argparse
import ctypes
import importlib
import os
import pkgutil
import sys
import tempfile
import time
import traceback
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import report, rows
from benchmarks.harness import ROWS, Bench, Case, Figure, Timing, measure

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def main() -> None:
    for module in pkgutil.iter_modules(rows.__path__):
        importlib.import_module(f"{rows.__name__}.{module.name}")
    options = _options()
    options.output.mkdir(parents=True, exist_ok=True)
    _keep_freed_memory()
    results = report.load(options.output) if options.update else {}
    broken = []
    with tempfile.TemporaryDirectory(prefix="framefeed-bench-") as scratch:
        os.environ["FRAMEFEED_INDEX_CACHE"] = os.path.join(scratch, "index")
        bench = Bench(options.media.resolve(), Path(scratch), options.threads, options.rounds)
        for name in options.rows:
            start = time.perf_counter()
            results[name] = []
            try:
                for result in _results(name, bench, options.case):
                    results[name].append(result)
                    print(name, report.line(result), flush=True)
            except Exception:
                traceback.print_exc()
                broken.append(name)
            print(f"{name} took {time.perf_counter() - start:.0f} s", file=sys.stderr)
            report.save(options.output, bench, results)
    print(f"\n{report.markdown(bench, results)}\nWritten to {options.output}")
    if broken:
        sys.exit(f"These rows did not finish: {', '.join(broken)}")


def _keep_freed_memory() -> None:
    """Left alone, glibc makes peers pay for fresh pages, by amounts that depend on earlier rows."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, (1 << 31) - 1)
        mallopt(_M_MMAP_THRESHOLD, 1 << 25)  # the most that it allows


def _results(name: str, bench: Bench, wanted: str) -> Iterator[Timing | Figure]:
    for item in ROWS[name](bench):
        if wanted in item.name:
            yield measure(item, bench.rounds) if isinstance(item, Case) else item


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("media", type=Path, help="holds photos/, videos/, image-formats/, flow/")
    parser.add_argument("rows", nargs="*", help=f"names or patterns, of: {', '.join(ROWS)}")
    parser.add_argument("--case", default="", help="only the cases with this in their names")
    parser.add_argument("--rounds", type=int, default=5, help="1 for a quick check")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--output", type=Path, default=Path("build/bench"))
    parser.add_argument("--update", action="store_true", help="keep the output's other rows")
    options = parser.parse_args()
    if not options.media.is_dir():
        parser.error(f"{options.media} is not a folder")
    chosen = []
    for pattern in " ".join(options.rows or ["*"]).replace(",", " ").split():
        if not (matches := [name for name in ROWS if fnmatch(name, pattern)]):
            parser.error(f"no row is named {pattern}; the rows are {', '.join(ROWS)}")
        chosen += matches
    options.rows = list(dict.fromkeys(chosen))
    return options


if __name__ == "__main__":
    main()
