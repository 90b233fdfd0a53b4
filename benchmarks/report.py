"""Results as Markdown and JSON."""

import json
import platform
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from benchmarks.harness import FLOOR, FRAMEFEED, Bench, Figure, Timing

Results = Sequence[tuple[str, Timing | Figure]]

_PACKAGES = {
    *("framefeed", "av", "numba", "pillow", "simplejpeg", "torch", "torchvision", "torchcodec"),
    *("nvidia-dali-cuda130", "spdl", "decord", "albumentations", "opencv-python-headless"),
}
_TIMING_COLUMNS = (
    *("Row", "Case", "ms per", "framefeed", "Fastest peer", "Ratio", "Floor", "Target"),
    *("Error", "Others"),
)


def line(row: str, result: Timing | Figure) -> str:
    """One result as a row of its Markdown table."""
    cells = _timing_cells(result) if isinstance(result, Timing) else _figure_cells(result)
    return _table_row([row, result.name, *cells])


def markdown(bench: Bench, results: Results) -> str:
    timings = [(row, result) for row, result in results if isinstance(result, Timing)]
    figures = [(row, result) for row, result in results if isinstance(result, Figure)]
    versions = ", ".join(f"{name} {version}" for name, version in _versions().items())
    parts = [f"{_processor()}, {bench.threads} threads, median of {bench.rounds}. {versions}."]
    if timings:
        parts += [_table(_TIMING_COLUMNS, timings), _geometric_means(timings)]
    if figures:
        parts.append(_table(("Row", "Figure", "Value", "Target"), figures))
    parts += [
        f"- {row}, {timing.name}: {name} is left out ({reason})"
        for row, timing in timings
        for name, reason in timing.failures.items()
    ]
    return "\n\n".join(parts) + "\n"


def as_json(bench: Bench, results: Results) -> str:
    machine = {"processor": _processor(), "threads": bench.threads, "versions": _versions()}
    rows = [{"row": row, **asdict(result)} for row, result in results]
    return json.dumps({**machine, "results": rows}, indent=1, default=float)


def _timing_cells(timing: Timing) -> list[str]:
    def milliseconds(name: str) -> str:
        value = timing.seconds(name) * 1e3
        return f"{value:.0f}" if value >= 100 else f"{value:#.3g}"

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
        f"{timing.speedup(best):.2f}x" if best else "",
        f"{milliseconds(FLOOR)} ({1 / timing.speedup(FLOOR) - 1:+.0%})"
        if FLOOR in timing.rounds
        else "",
        f"{timing.target:g}x: {timing.verdict}",
        "" if error is None else f"{error:.2f}",
        ", ".join(others + [f"{name} failed" for name in timing.failures]),
    ]


def _figure_cells(figure: Figure) -> list[str]:
    bounds = {"at least": figure.at_least, "at most": figure.at_most}
    target = ", ".join(f"{words} {bound:g}" for words, bound in bounds.items() if bound is not None)
    verdict = "met" if figure.met else "missed"
    return [f"{figure.value:.3g} {figure.unit}", target and f"{target}: {verdict}"]


def _geometric_means(timings: Sequence[tuple[str, Timing]]) -> str:
    """Each row counts once, however many cases it has. Cases that need only tie are left out."""
    ratios: dict[str, list[float]] = {}
    for row, timing in timings:
        if timing.fastest_peer and timing.target > 1:
            ratios.setdefault(row, []).append(timing.speedup(timing.fastest_peer))
    if not ratios:
        return ""
    means = {row: statistics.geometric_mean(values) for row, values in ratios.items()}
    each = ", ".join(f"{row} {mean:.2f}x" for row, mean in means.items())
    return f"Geometric mean: {statistics.geometric_mean(means.values()):.2f}x ({each})."


def _table(columns: Sequence[str], results: Results) -> str:
    head = [_table_row(columns), _table_row(["---"] * len(columns))]
    return "\n".join(head + [line(row, result) for row, result in results])


def _table_row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _versions() -> dict[str, str]:
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    return {name: installed[name] for name in sorted(_PACKAGES & installed.keys())}


def _processor() -> str:
    description = Path("/proc/cpuinfo")
    for entry in description.read_text().splitlines() if description.exists() else ():
        if entry.startswith("model name"):
            return entry.partition(":")[2].strip()
    return platform.machine()
