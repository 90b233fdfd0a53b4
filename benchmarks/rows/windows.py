"""What a window must cost beyond its decoding, with every thread busy on the same."""

import statistics
from collections.abc import Callable, Iterable, Iterator

import numpy as np
from numba import types

from benchmarks import work
from benchmarks.harness import Bench, Figure, Run, interleave, row
from benchmarks.rows.videos import HD, SMALL, STRIDE, WINDOW
from framefeed import memory
from framefeed.decode.video.source import VideoSource
from framefeed.draws import Draws
from framefeed.execute import evaluate
from framefeed.kernels.cpu import simd
from framefeed.kernels.cpu.backend import CpuBackend
from framefeed.kernels.cpu.simd import LANES
from framefeed.kernels.jit import kernel
from framefeed.plan.job import Job
from framefeed.plan.plan import Plan
from framefeed.threads import allow_threads
from framefeed.transforms.base import plan_pixels

_WINDOWS = 64


@row("windows-parts")
def windows_parts(bench: Bench) -> Iterator[Figure]:
    """The least for a window is the floor, its new frames' kernel and half of the writing."""

    def figure(name: str, task: Callable[[], Run]) -> Figure:
        tasks = [task() for _ in range(2 * bench.threads)] * (_WINDOWS // 2 // bench.threads)
        run = work.in_threads(lambda each: each(), tasks, bench.threads)
        run()
        seconds = statistics.median(interleave({name: run}, bench.rounds)[name])
        return Figure(name, 1000 * seconds / len(tasks), "ms")

    yield figure(f"writing a window's {WINDOW} frames, past the cache", _writing)
    for size, name in {"340x256": SMALL[0], "720p": HD[0]}.items():
        path = str(bench.media / "videos" / name)
        yield figure(f"the kernel on its {STRIDE} new frames, {size}", lambda p=path: _drawing(p))


def _writing() -> Run:
    window = memory.empty((WINDOW * 3 * work.SIZE**2,), np.float32)
    return lambda: _stream_ones(window)


@kernel(types.float32[::1])
def _stream_ones(values: np.ndarray) -> None:
    for at in range(0, len(values), LANES):
        simd.stream(simd.advance(values, at), simd.splat(np.float32(1), LANES))


def _drawing(path: str) -> Run:
    """The jobs of some frames again, which keep their decoded pictures alive."""
    recorded: list[Job] = []

    class Recorder(CpuBackend):
        def run_all(self, jobs: Iterable[Job]) -> None:
            recorded.extend(jobs)

    with VideoSource(path) as source, allow_threads(1):
        plan = Plan.of(source, range(STRIDE), layout="tchw")
        evaluate(plan_pixels(work.evaluation(), plan, Draws(0)), None, Recorder())
    return lambda: CpuBackend().run_all(recorded)
