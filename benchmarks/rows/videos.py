"""From videos' files to batches."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice, pairwise
from typing import Any

import framefeed as ff
from benchmarks import clips, work
from benchmarks.harness import Baseline, Bench, Case, mean_error, row
from framefeed.threads import allow_threads

SMALL = ["kinetics_340x256_a.mp4", "kinetics_568x320_yoga.mp4", "kinetics_portrait_cake.mp4"]
HD = ["dog_720p_h264.mp4", "cups_720p_h264.mp4", "cockatoo_720p_h264.mp4"]
FULL_HD = ["graffiti_1080p60_h264.mp4"]
NO_B_FRAMES = ["bunny_720p_h264.mp4"]
FORMATS = {
    "HEVC 1080p": ["coast_1080p_hevc.mp4"] * 2,
    "VP9 642x642": ["bunny_642x642_vp9.webm"] * 4,
    "H.264 10-bit": ["h264_10bit.mp4"] * 4,
    "AV1 360p": ["av1_360p.mkv"] * 4,
    "HEVC HDR10 320x180": ["nasa_hdr10_hevc.mp4"] * 8,
    "AV1 HDR10 1080p": ["forest_1080p_av1_hdr10.mp4"] * 2,
    "HEVC 4K": ["waterfall_4k_portrait_hevc.mp4"] * 2,
}
WINDOW, STRIDE = 32, 16
# These have come behind the other peers on large frames, where their turns would take minutes.
TRAILING = ("decord", "torchcodec (decoder transforms)")


@row("clip-train")
def clip_train(bench: Bench) -> Iterator[Case]:
    sets = {
        "720p": (HD * 2)[:4],
        "1080p": FULL_HD * 2,
        "720p, no B-frames": NO_B_FRAMES * 2,
    }
    yield _training(bench, SMALL[:1] * 8).case("340x256")
    for name, files in sets.items():
        yield _training(bench, files).case(name, TRAILING)


@row("clip-prepared")
def clip_prepared(bench: Bench) -> Iterator[Case]:
    from benchmarks.peers.videos import with_spdl, with_torchcodec

    def prepared(names: list[str]) -> list[Any]:
        folder = bench.scratch / "prepared"
        return [ff.prepare(bench.media / "videos" / name, folder).written[0] for name in names]

    yield _training(bench, prepared(SMALL) * 4).case("from Kinetics")

    # The first clips of the two workloads are the same frames and crops of the same videos.
    workload, originals = _training(bench, prepared(HD) * 4), _training(bench, (HD * 2)[:4])
    baselines = {
        f"{peer} on the originals": Baseline(originals.batched(opener), 8, len(originals.clips))
        for peer, opener in {"torchcodec": with_torchcodec, "SPDL": with_spdl}.items()
    }

    def check(contender: str, batch: Any) -> float | None:
        return (originals if contender in baselines else workload).check(contender, batch)

    yield workload.case("from 720p", baselines=baselines, check=check)


@row("sparse")
def sparse(bench: Bench) -> Iterator[Case]:
    sets = {
        "Kinetics": (SMALL * 2)[:4],
        "640x360, 40 s": ["bottles_640x360_40s.mp4"] * 2,
        "720p": HD[:2],
    }
    for name, files in sets.items():
        yield clips.Workload(bench, files, ff.UniformFrames(16), train=False).case(name, TRAILING)


@row("clip-formats")
def clip_formats(bench: Bench) -> Iterator[Case]:
    """Shorter clips, and only from the first seconds, since 4K takes long."""
    for name, files in FORMATS.items():
        workload = clips.Workload(bench, files, ff.RandomClip(12, step=2), train=True, end=1.5)
        # OpenCV takes seconds to tone-map each clip.
        yield workload.case(name, ["decord"] + ["OpenCV"] * ("HDR" in name), target=1)


@row("video-reads")
def video_reads(bench: Bench) -> Iterator[Case]:
    """`Video` with no transform, on all threads, opening included."""
    import av

    from benchmarks.peers.videos import SEQUENCES

    def case(name: str, path: str, items: int, unit: str, use: Any, frame: int | None) -> Case:
        def ours() -> Any:
            with allow_threads(bench.threads), ff.Video(path) as video:
                return use(video)

        def check(contender: str, result: Any) -> float | None:
            with av.open(path) as container:
                if frame is None:
                    assert result == container.streams.video[0].frames
                    return None
                decoded = work.last(islice(container.decode(video=0), frame + 1))
            expected = decoded.to_ndarray(format="rgb24", interpolation=clips.EXACT_COLOUR)
            pixels = result.asnumpy() if hasattr(result, "asnumpy") else result
            return mean_error(pixels, expected, clips.OUR_ERROR)

        def theirs(opener: Any) -> Any:
            return use(opener(path, bench.threads))

        peers = {peer: partial(theirs, opener) for peer, opener in SEQUENCES.items()}
        return Case(name, items, unit, clips.unindexed(ours, [path]), peers, check, target=1)

    def each(frames: Sequence[int]) -> Callable[[Any], Any]:
        return lambda video: work.last(video[frame] for frame in frames)

    small, large = clips.copies(bench, [SMALL[0], HD[1]])
    for size, path in {"340x256": small, "720p": large}.items():
        yield case(f"opening, {size}", path, 1, "file", len, None)
        yield case(
            f"iterating, {size}", path, 120, "frame", lambda v: work.last(islice(v, 120)), 119
        )
        yield case(f"frame by frame, {size}", path, 120, "frame", each(range(120)), 119)
        yield case(f"scattered frames, {size}", path, 4, "frame", each([70, 20, 270, 9]), 9)


@row("windows")
def windows(bench: Bench) -> Iterator[Case]:
    yield _windows_case(bench, "340x256", clips.copies(bench, SMALL[:1] * 2), ())
    yield _windows_case(bench, "720p", clips.copies(bench, HD[:2]), TRAILING[:1])


def _training(bench: Bench, files: list[Any]) -> clips.Workload:
    return clips.Workload(bench, files, ff.RandomClip(16, step=4), train=True)


def _windows_case(bench: Bench, name: str, paths: list[str], without: Sequence[str]) -> Case:
    """A thread to each video. Peers are streamed by hand, so that they too do each frame once."""
    from benchmarks.peers.steps import keep_to_one_thread
    from benchmarks.peers.videos import OPENERS, seeking_in_float

    keep_to_one_thread()
    videos, every_window = [], []
    for path in paths:
        with ff.Video(path) as video:
            view, count = work.View(video.height, video.width), len(video) // STRIDE * STRIDE
        whole = clips.clip_of(path, list(range(count)), view)
        videos.append(whole)
        for start in range(0, count - WINDOW + 1, STRIDE):
            span = slice(start, start + WINDOW)
            every_window.append(whole._replace(frames=whole.frames[span], times=whole.times[span]))

    sampler = ff.Windows(WINDOW, stride=STRIDE)

    def ours() -> Any:
        dataset = ff.VideoDataset(paths, sampler, work.evaluation(), output="torch", layout="tchw")
        return work.through_loader(dataset, "video", 1, bench.threads)()[0]

    # Early and late windows alike, ending with the one that is checked.
    some = every_window[::-9][::-1]
    seeking = Baseline(work.in_threads(seeking_in_float, some, bench.threads), 10, len(some))
    return Case(
        name,
        len(every_window),
        "window",
        clips.unindexed(ours, paths),
        {
            peer: work.in_threads(partial(_stream, opener), videos, bench.threads)
            for peer, opener in OPENERS.items()
            if peer not in without
        },
        lambda contender, window: clips.check_clip(contender, window, every_window[-1]),
        clips.floor(videos, bench.threads),
        baselines={"seeking, in float": seeking},
    )


def _stream(opener: Callable[[Any], Any], video: Any) -> Any:
    """Make each window from its two halves, and return the last."""
    import torch

    from benchmarks.peers.steps import torch_normalize

    read = opener(video)
    starts = range(0, len(video.frames), STRIDE)
    halves = (torch_normalize(read(video.frames[start : start + STRIDE])) for start in starts)
    return work.last(torch.cat(pair) for pair in pairwise(halves))
