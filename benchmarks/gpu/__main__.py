"""Measure the GPU rows, and write them as Markdown."""

import argparse
import os
import sys
import tempfile
import traceback
from pathlib import Path

import torch

from benchmarks import report
from benchmarks.gpu.rows import ROWS, Setting
from benchmarks.harness import Bench, Case, Figure, Timing, measure
from framefeed.execute import resolve_device
from framefeed.threads import core_count


def main() -> None:
    options = _options()
    try:
        gpu = resolve_device(options.device)
    except (ImportError, RuntimeError) as error:
        sys.exit(str(error))
    card = torch.cuda.get_device_name() if gpu else "A rehearsal with no GPU"
    print(card)
    results: dict[str, list[Timing | Figure]] = {}
    broken = []
    with tempfile.TemporaryDirectory(prefix="framefeed-bench-") as folder:
        os.environ["FRAMEFEED_INDEX_CACHE"] = os.path.join(folder, "index")
        bench = Bench(Path(folder), Path(folder), options.threads, options.rounds)
        setting = Setting(bench, options.device, options.scale)
        for name in options.rows or ROWS:
            try:
                for item in ROWS[name](setting):
                    result = measure(item, bench.rounds) if isinstance(item, Case) else item
                    results.setdefault(name, []).append(result)
                    print(report.line(result), flush=True)
            except Exception:
                traceback.print_exc()
                broken.append(name)
    options.output.mkdir(parents=True, exist_ok=True)
    (options.output / "results.md").write_text(f"{card}. {report.markdown(bench, results)}")
    print(f"Written to {options.output}")
    if broken:
        sys.exit(f"These rows did not finish: {', '.join(broken)}")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS)
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda", help="cpu rehearses")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=int, default=8, help="1 for a quick check")
    parser.add_argument("--threads", type=int, default=core_count())
    parser.add_argument("--output", type=Path, default=Path("build/bench-cuda"))
    return parser.parse_args()


if __name__ == "__main__":
    main()
