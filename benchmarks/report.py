"""Results as Markdown, as a chart, and as JSON that can be read back."""

import json
import platform
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from benchmarks import chart
from benchmarks.harness import FLOOR, FRAMEFEED, MET_BY_FLOOR, MISSED, Bench, Figure, Timing

Results = dict[str, list[Timing | Figure]]  # by row

_PACKAGES = {
    *("framefeed", "av", "numba", "pillow", "torch", "torchvision", "torchcodec"),
    *("nvidia-dali-cuda130", "spdl", "decord", "albumentations", "opencv-python-headless"),
}
# The overall mean and the chart leave out the dialects, whose peers are only those they replace.
_MAIN_ROWS = (
    *("image-train", "image-eval", "image-large", "clip-train", "clip-prepared", "windows"),
    *("sparse", "memory", "flow"),
)
_SUMMARY_COLUMNS = "Row", "Over the fastest peer", "Least to most", "Cases on target"
_TIMING_COLUMNS = (
    *("Case", "ms per", "framefeed", "Fastest peer", "Ratio", "Floor", "Target", "Error"),
    "Others",
)
_FIGURE_COLUMNS = "Figure", "Value", "Target"


def line(result: Timing | Figure) -> str:
    """One result as a row of its Markdown table."""
    cells = _timing_cells(result) if isinstance(result, Timing) else _figure_cells(result)
    return _table_row([result.name, *cells])


def save(folder: Path, bench: Bench, results: Results) -> None:
    stored = {row: [asdict(result) for result in results[row]] for row in results}
    facts = {"setting": _setting(bench), "results": stored}
    (folder / "results.json").write_text(json.dumps(facts, indent=1, default=float))
    (folder / "results.md").write_text(markdown(bench, results))
    if means := _main(_means(results)):
        (folder / "results.svg").write_text(chart.svg(means))


def load(folder: Path) -> Results:
    stored = json.loads((folder / "results.json").read_text())["results"]
    return {
        row: [(Timing if "rounds" in fields else Figure)(**fields) for fields in stored[row]]
        for row in stored
    }


def markdown(bench: Bench, results: Results) -> str:
    parts = [_setting(bench), *_summary(results)]
    for row, outcomes in results.items():
        timings = [result for result in outcomes if isinstance(result, Timing)]
        figures = [result for result in outcomes if isinstance(result, Figure)]
        parts.append(f"### {row}")
        if timings:
            parts.append(_table(_TIMING_COLUMNS, map(line, timings)))
        if figures:
            parts.append(_table(_FIGURE_COLUMNS, map(line, figures)))
        parts += [
            f"- {timing.name}: {name} is left out ({reason})"
            for timing in timings
            for name, reason in timing.failures.items()
        ]
    return "\n\n".join(parts) + "\n"


def _headline(results: Results) -> dict[str, list[Timing]]:
    """The cases that are meant to be well ahead of a peer, without those that need only tie."""
    rows = {
        row: [r for r in outcomes if isinstance(r, Timing) and r.fastest_peer and r.target > 1]
        for row, outcomes in results.items()
    }
    return {row: timings for row, timings in rows.items() if timings}


def _means(results: Results) -> dict[str, float]:
    return {
        row: statistics.geometric_mean(timing.ratio for timing in timings)
        for row, timings in _headline(results).items()
    }


def _main(means: dict[str, float]) -> dict[str, float]:
    return {row: means[row] for row in _MAIN_ROWS if row in means}


def _summary(results: Results) -> list[str]:
    if not (means := _means(results)):
        return []
    lines = []
    for row, timings in _headline(results).items():
        ratios = sorted(timing.ratio for timing in timings)
        spread = f"{ratios[0]:.2f}x to {ratios[-1]:.2f}x" if len(ratios) > 1 else ""
        verdicts = [timing.verdict for timing in timings]
        met = f"{len(verdicts) - verdicts.count(MISSED)} of {len(verdicts)}"
        if by_floor := verdicts.count(MET_BY_FLOOR):
            met += f" ({by_floor} by the floor)"
        lines.append(_table_row([row, f"{means[row]:.2f}x", spread, met]))
    parts = [_table(_SUMMARY_COLUMNS, lines)]
    if main := _main(means):
        overall = statistics.geometric_mean(main.values())
        parts.append(f"The geometric mean of {', '.join(main)} is **{overall:.2f}x**.")
    return parts


def _timing_cells(timing: Timing) -> list[str]:
    def milliseconds(name: str) -> str:
        return _rounded(timing.seconds(name) * 1e3)

    best, error = timing.fastest_peer, timing.errors[FRAMEFEED]
    slower = sorted(timing.peers, key=timing.seconds)[1:]
    others = [f"{name} {milliseconds(name)}" for name in slower]
    for name, target in timing.baselines.items():
        ratio = timing.speedup(name)
        verdict = "met" if ratio >= target else "missed"
        others.append(f"{name} {milliseconds(name)} ({ratio:.1f}x; {target:g}x {verdict})")
    return [
        timing.unit,
        milliseconds(FRAMEFEED),
        f"{best} {milliseconds(best)}" if best else "",
        f"{timing.ratio:.2f}x" if best else "",
        f"{milliseconds(FLOOR)} ({1 / timing.speedup(FLOOR) - 1:+.0%})"
        if FLOOR in timing.rounds
        else "",
        f"{timing.target:g}x: {timing.verdict}",
        "" if error is None else f"{error:.2f}",
        ", ".join(others + [f"{name} failed" for name in timing.failures]),
    ]


def _figure_cells(figure: Figure) -> list[str]:
    bounds = {"at least": figure.at_least, "at most": figure.at_most}
    target = ", ".join(
        f"{words} {bound:,g}" for words, bound in bounds.items() if bound is not None
    )
    verdict = "met" if figure.met else "missed"
    return [f"{_rounded(figure.value)} {figure.unit}", target and f"{target}: {verdict}"]


def _rounded(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 99.95 or value == int(value) else f"{value:#.3g}"


def _table(columns: Sequence[str], lines: Iterable[str]) -> str:
    return "\n".join([_table_row(columns), _table_row(["---"] * len(columns)), *lines])


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _setting(bench: Bench) -> str:
    from framefeed.kernels.cpu.simd import LANES

    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = [f"{name} {installed[name]}" for name in sorted(_PACKAGES & installed.keys())]
    return (
        f"{_processor()}, kernels on {32 * LANES}-bit vectors, {bench.threads} threads, "
        f"median of {bench.rounds}. {', '.join(versions)}."
    )


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    for entry in description.read_text().splitlines() if description.exists() else ():
        if entry.startswith("model name"):
            return entry.partition(":")[2].strip()
    return platform.machine()
