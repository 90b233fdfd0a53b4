"""What a row is made of, and how it is timed."""

import gc
import statistics
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

FRAMEFEED = "framefeed"
FLOOR = "floor"
NEAR_FLOOR = 1.15
FAR_BEHIND = 1.4
MET, MET_BY_FLOOR, MISSED = "met", "met by the floor", "missed"

Run = Callable[[], Any]


@dataclass(frozen=True)
class Bench:
    """What every row is given."""

    media: Path  # holds photos/, videos/, image-formats/ and flow/
    scratch: Path  # shared by the rows, and deleted after them
    threads: int
    rounds: int


class Baseline(NamedTuple):
    """A common way to do the work that is no contender for the fastest."""

    run: Run
    target: float  # the ratio to reach against it
    items: int | None = None  # if it is so slow that it does only a share of the case's


@dataclass(frozen=True)
class Case:
    """One workload. Each run does all of it once and returns what `check` needs.

    The first call of each run is not timed: it warms up, and its result is checked.
    """

    name: str
    items: int
    unit: str  # what an item is, such as "photo"
    framefeed: Run
    peers: Mapping[str, Run]
    # Given a contender's name and result; raises AssertionError, or returns the error to report.
    check: Callable[[str, Any], float | None]
    floor: Run | None = None  # the decoding library alone; not checked
    target: float = 2.0  # times the fastest peer's speed
    baselines: Mapping[str, Baseline] = field(default_factory=dict)


@dataclass(frozen=True)
class Figure:
    """A number that a row measures by itself, and the bound on it."""

    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool:
        under = self.at_most is None or self.value <= self.at_most
        return under and (self.at_least is None or self.value >= self.at_least)


@dataclass(frozen=True)
class Timing:
    """The outcome of a case."""

    name: str
    unit: str
    target: float
    peers: list[str]
    baselines: dict[str, float]  # the ratio to reach against each
    rounds: dict[str, list[float]]  # seconds for each item
    errors: dict[str, float | None]
    failures: dict[str, str]  # contenders that could not run, or whose pixels were wrong

    def seconds(self, contender: str) -> float:
        return statistics.median(self.rounds[contender])

    def speedup(self, contender: str) -> float:
        return self.seconds(contender) / self.seconds(FRAMEFEED)

    @property
    def fastest_peer(self) -> str | None:
        return min(self.peers, key=self.seconds, default=None)

    @property
    def ratio(self) -> float:
        """framefeed's speed over that of the fastest peer."""
        return min(map(self.speedup, self.peers))

    @property
    def verdict(self) -> str:
        if not self.peers:
            return "no peer"
        if self.ratio >= self.target:
            return MET
        if FLOOR in self.rounds and self.ratio >= 1:
            over_floor = 1 / self.speedup(FLOOR)
            if self.ratio * over_floor < self.target and over_floor <= NEAR_FLOOR:
                return MET_BY_FLOOR
        return MISSED


Row = Callable[[Bench], Iterator[Case | Figure]]
ROWS: dict[str, Row] = {}


def row(name: str) -> Callable[[Row], Row]:
    """Register a generator of cases and figures. Each is measured before the generator resumes."""
    return lambda generator: ROWS.setdefault(name, generator)


def measure(case: Case, rounds: int) -> Timing:
    """Check each contender, then time them. A peer that fails is reported and left out."""
    runs = {FRAMEFEED: case.framefeed}
    errors = {FRAMEFEED: case.check(FRAMEFEED, case.framefeed())}
    failures = {}
    others = {**case.peers, **{name: baseline.run for name, baseline in case.baselines.items()}}
    for name, run in others.items():
        try:
            errors[name] = case.check(name, run())
            runs[name] = run
        except Exception as error:
            failures[name] = f"{type(error).__name__}: {error}".splitlines()[0]
    if case.floor:
        case.floor()
        runs[FLOOR] = case.floor
    peers = [name for name in case.peers if name in runs]
    baselines = {name: baseline for name, baseline in case.baselines.items() if name in runs}
    items = dict.fromkeys(runs, case.items)
    items |= {name: baseline.items for name, baseline in baselines.items() if baseline.items}
    seconds = interleave(runs, rounds, peers)
    return Timing(
        case.name,
        case.unit,
        case.target,
        peers,
        {name: baseline.target for name, baseline in baselines.items()},
        {name: [total / items[name] for total in totals] for name, totals in seconds.items()},
        errors,
        failures,
    )


def interleave(
    runs: Mapping[str, Run], rounds: int, peers: Sequence[str] = ()
) -> dict[str, list[float]]:
    """The seconds of each run in each round. They take turns, so that drift falls on all alike.

    One of `peers` that is far behind the fastest of them sits out the remaining rounds.
    """
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    gc.collect()
    gc.freeze()  # or whoever triggers a collection pays for every module that a peer imported
    try:
        for _ in range(rounds):
            for name, run in runs.items():
                start = time.perf_counter()
                run()
                seconds[name].append(time.perf_counter() - start)
            best = {name: min(seconds[name]) for name in peers}
            behind = {name for name in peers if best[name] > FAR_BEHIND * min(best.values())}
            runs = {name: run for name, run in runs.items() if name not in behind}
    finally:
        gc.unfreeze()
    return seconds


def mean_error(actual: Any, expected: Any, at_most: float) -> float:
    """The mean absolute difference of two arrays or tensors, which must be within `at_most`."""
    actual, expected = np.asarray(actual, np.float32), np.asarray(expected, np.float32)
    assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
    error = float(np.abs(actual - expected).mean())
    assert error <= at_most, f"mean error {error:.2f}, over {at_most}"
    return error
