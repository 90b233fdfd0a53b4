"""The training recipe on tensors, photos and clips; optical flow; and scaling over the cores."""

import os
import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch

import framefeed as ff
from benchmarks import work
from benchmarks.gpu import media, peers
from benchmarks.harness import FRAMEFEED, Bench, Case, Figure, Run, interleave, mean_error
from benchmarks.work import View

# In levels of 255, against framefeed on the CPU. Some peers resize or convert colour coarsely.
OUR_ERROR, PEER_ERROR = 0.5, 12.0


@dataclass(frozen=True)
class Setting:
    bench: Bench
    device: str
    scale: int  # The amounts of work are multiples of this.

    def finished(self, run: Run) -> Run:
        """`run`, and then a wait for all that it has queued."""

        def run_and_wait() -> Any:
            result = run()
            if self.device != "cpu":
                torch.cuda.synchronize()
            return result

        return run_and_wait

    def case(
        self, name: str, items: int, unit: str, ours: Run, others: Mapping[str, Run], expected: Any
    ) -> Case:
        def check(contender: str, batch: torch.Tensor) -> float:
            allowed = OUR_ERROR if contender == FRAMEFEED else PEER_ERROR
            return mean_error(work.levels(batch.cpu()), work.levels(expected), allowed)

        timed = {peer: self.finished(run) for peer, run in others.items()}
        target = 1.0 if "DALI" in others else 2.0
        return Case(name, items, unit, self.finished(ours), timed, check, target=target)

    def seconds(self, run: Run) -> float:
        run()
        return statistics.median(interleave({"": self.finished(run)}, self.bench.rounds)[""])


def transforms(setting: Setting) -> Iterator[Case]:
    paths = _photos(setting)[: 16 * setting.scale]
    images = [ff.read_image(path, output="torch") for path in paths]
    with ff.Video(_videos(setting, 360, 640)[0], output="torch", layout="tchw") as video:
        clips = [video[at : at + 16] for at in range(2 * setting.scale)]
    yield _in_memory(setting, "a ragged batch of photos", "photo", images, "chw")
    yield _in_memory(setting, "clips of 16x360x640", "clip", clips, "tchw")


def photos(setting: Setting) -> Iterator[Case | Figure]:
    def dataset(transform: Any) -> Any:
        return ff.ImageDataset(_photos(setting), transform, output="torch")

    def others(batches: Any) -> dict[str, Run]:
        return {"torchvision": peers.torchvision_photos(batches, setting.device)}

    yield from _from_files(setting, "photo", "image", _photos(setting), dataset, 16, others)


def clips(setting: Setting) -> Iterator[Case | Figure]:
    def others(batches: Any) -> dict[str, Run]:
        return {
            "torchcodec": peers.torchcodec_clips(batches, setting.device, setting.bench.threads)
        }

    for height, width in ((256, 340), (720, 1280), (1080, 1920))[: setting.scale]:
        paths, sampler = _videos(setting, height, width), ff.RandomClip(16, step=4)

        def dataset(transform: Any, paths: Any = paths, sampler: Any = sampler) -> Any:
            return ff.VideoDataset(paths, sampler, transform, output="torch", layout="tchw")

        yield from _from_files(setting, f"{height}p clip", "video", paths, dataset, 2, others)


def flow(setting: Setting) -> Iterator[Figure]:
    with ff.Video(_videos(setting, 360, 640)[0], output="torch") as video:
        frames = video[: 2 * setting.scale + 1]
    on_device, pairs = frames.to(setting.device), frames.shape[1] - 1
    for preset in ("fast", "balanced", "accurate"):

        def run(frames: torch.Tensor = on_device, preset: Any = preset) -> torch.Tensor:
            return ff.optical_flow(frames, preset=preset)

        yield Figure(f"{preset}, 360x640", setting.seconds(run) / pairs * 1e3, "ms a pair")
        distance = (run().cpu() - run(frames)).norm(dim=0).mean().item()
        yield Figure(f"{preset}, from the CPU's", distance, "px", at_most=0.05)


def scaling(setting: Setting) -> Iterator[Figure]:
    """The CPU back end, which a machine with many cores can say more about."""
    dataset = ff.ImageDataset(_photos(setting), work.training(), output="torch")
    counts = [2**power for power in range(setting.bench.threads.bit_length())]
    alone, *others = (setting.seconds(work.through_loader(dataset, "image", 64, n)) for n in counts)
    for threads, seconds in zip(counts[1:], others, strict=True):
        yield Figure(f"photos on {threads} CPU threads", alone / seconds, "x one thread")


ROWS = {row.__name__: row for row in (transforms, photos, clips, flow, scaling)}


@cache
def _photos(setting: Setting) -> list[str]:
    return media.photos(setting.bench.scratch, 128 * setting.scale)


@cache
def _videos(setting: Setting, height: int, width: int) -> list[str]:
    return media.videos(setting.bench.scratch, 8 * setting.scale, height, width)


def _in_memory(setting: Setting, name: str, unit: str, items: Sequence[Any], layout: str) -> Case:
    views: list[View] = []
    expected = ff.apply(work.recording(views), items, seed=0, threads=1, layout=layout)
    given, transform = [item.to(setting.device) for item in items], work.training()
    return setting.case(
        name,
        len(items),
        unit,
        lambda: ff.apply(transform, given, seed=0, layout=layout),
        {"torchvision": lambda: peers.torchvision_views(given, views)},
        expected,
    )


def _from_files(
    setting: Setting,
    unit: str,
    key: str,
    paths: Sequence[str],
    dataset: Callable[[Any], Any],
    least_batch: int,
    others: Callable[[Any], dict[str, Run]],
) -> Iterator[Case | Figure]:
    """With each decoder: against the peers from torch, and then against DALI."""
    views: list[View] = []
    size, frames = least_batch * setting.scale, []
    for batch in ff.Loader(dataset(work.recording(views)), size, seed=0, threads=1):
        frames += batch["frame_indices"].tolist() if key == "video" else [None] * size
    samples = [peers.Sample(*fields) for fields in zip(paths, views, frames, strict=True)]
    batches = [samples[start : start + size] for start in range(0, len(samples), size)]
    rivals = others(batches), {"DALI": peers.dali(batches, setting.device, setting.bench.threads)}

    for decoder in ("cpu",) if setting.device == "cpu" else ("cpu", "hardware"):
        options = {"threads": setting.bench.threads, "device": setting.device, "decoder": decoder}
        loader = ff.Loader(dataset(work.training()), size, seed=0, **options)

        def ours(loader: ff.Loader = loader) -> torch.Tensor:
            for path in paths if key == "video" else ():
                os.utime(path)  # so that the index cache never helps
            loader.set_epoch(0)
            return work.last(loader)[key]

        for rival in rivals:
            name = f"{unit}s, decoder={decoder}, against {', '.join(rival)}"
            yield setting.case(name, len(samples), unit, ours, rival, np.asarray(batch[key]))
        if decoder == "hardware":
            yield Figure(f"{unit}s left to the CPU", loader.stats().fallbacks, "files", at_most=0)
