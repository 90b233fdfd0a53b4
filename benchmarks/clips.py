"""Cases that go from videos' files to batches."""

import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation

import framefeed as ff
from benchmarks import work
from benchmarks.harness import FRAMEFEED, Bench, Case, Run, mean_error
from benchmarks.work import SIZE, View

# In levels of 255. The reference converts colour with swscale, which is itself up to 2.5 off.
OUR_ERROR, PEER_ERROR = 2.0, 8.0

EXACT_COLOUR = Interpolation.BILINEAR | Interpolation.ACCURATE_RND | Interpolation.FULL_CHR_H_INT
_HDR_TRANSFERS = (16, 18)


def copies(bench: Bench, files: Sequence[str | Path]) -> list[str]:
    """A file of its own for each sample, so that no index is shared between samples."""
    folder = Path(tempfile.mkdtemp(dir=bench.scratch))
    originals = [bench.media / "videos" / file for file in files]
    return [
        str(shutil.copyfile(original, folder / f"{number}-{original.name}"))
        for number, original in enumerate(originals)
    ]


def unindexed(run: Run, paths: Sequence[str]) -> Run:
    """`run` on files that look changed, so that framefeed's index cache never helps it."""

    def cold() -> Any:
        for path in paths:
            os.utime(path)
        return run()

    return cold


class Workload:
    """One clip of each video, with the frames and view that a loader's first epoch draws."""

    def __init__(
        self, bench: Bench, files: Sequence[str | Path], sampler: Any, train: bool, **columns: Any
    ) -> None:
        from benchmarks.peers.steps import keep_to_one_thread

        keep_to_one_thread()
        self.threads, self.batch = bench.threads, min(len(files), 4)
        self.paths = copies(bench, files)
        rows = [{"video": path, **columns} for path in self.paths]
        transform = work.training() if train else work.evaluation()
        self.dataset = ff.VideoDataset(rows, sampler, transform, output="torch", layout="tchw")

        views: list[View] = []
        recorded = ff.VideoDataset(rows, sampler, work.recording(views))
        frames = [batch["frame_indices"][0] for batch in ff.Loader(recorded, seed=0, threads=1)]
        self.clips = [
            clip_of(path, numbers.tolist(), view if train else View(view.height, view.width))
            for path, numbers, view in zip(self.paths, frames, views, strict=True)
        ]

    def case(self, name: str, without: Sequence[str] = (), **changes: Any) -> Case:
        """`Loader` against the peers, unless `changes` to the case say otherwise."""
        from benchmarks.peers.videos import OPENERS

        peers = {
            peer: self.batched(opener) for peer, opener in OPENERS.items() if peer not in without
        }
        ours = work.through_loader(self.dataset, "video", self.batch, self.threads)
        ours = unindexed(ours, self.paths)
        least = floor(self.clips, self.threads)
        return replace(
            Case(name, len(self.clips), "clip", ours, peers, self.check, least), **changes
        )

    def batched(self, opener: Callable[[Any], Any]) -> Run:
        from benchmarks.peers.steps import torch_normalize

        return work.into_batches(
            lambda clip: torch_normalize(opener(clip)(clip.frames)),
            self.clips,
            (self.batch, len(self.clips[0].frames), 3, SIZE, SIZE),
            self.threads,
        )

    def check(self, contender: str, batch: Any) -> float | None:
        return check_clip(contender, batch[-1], self.clips[-1])


def clip_of(path: str, frames: list[int], view: View) -> Any:
    from benchmarks.peers.videos import Clip

    with av.open(path) as container:
        packets = _packets(container)
        times = sorted(float(packet.pts * packet.time_base) for packet in packets)
        needed = _needed(packets, frames)
    is_spread = needed[-1] - needed[0] >= 1.25 * len(needed)
    return Clip(path, frames, view, [times[frame] for frame in frames], is_spread)


def check_clip(contender: str, pixels: Any, clip: Any) -> float | None:
    """Against one sequential decode by PyAV, resized by Pillow."""
    actual = work.levels(pixels)
    expected, is_hdr = _reference(clip.path, tuple(clip.frames), clip.view)
    if is_hdr:  # which framefeed tone-maps and the others do not, so only the shapes agree
        likeness = np.corrcoef(actual.mean(1).ravel(), expected.mean(1).ravel())[0, 1]
        assert likeness > 0.9, f"correlation {likeness:.2f} with the coded picture"
        return None
    return mean_error(actual, expected, OUR_ERROR if contender == FRAMEFEED else PEER_ERROR)


def floor(clips: Sequence[Any], threads: int) -> Run:
    """FFmpeg on packets in memory, skipping every frame that nothing wanted refers to."""

    def job(clip: Any) -> tuple[str, bytes | None, list[tuple[av.Packet, str]]]:
        with av.open(clip.path) as container:
            packets, stream = _packets(container), container.streams.video[0].codec_context
            shown = sorted(packet.pts for packet in packets)
            wanted = {shown[frame] for frame in clip.frames}
            needed = [packets[number] for number in _needed(packets, clip.frames)]
            skips = ["DEFAULT" if packet.pts in wanted else "NONREF" for packet in needed]
            return stream.name, stream.extradata, list(zip(needed, skips, strict=True))

    def decode(job: tuple[str, bytes | None, list[tuple[av.Packet, str]]]) -> None:
        codec, extradata, packets = job
        decoder = av.CodecContext.create(codec, "r")
        decoder.thread_count, decoder.extradata = 1, extradata
        decoder.open()
        for packet, skip in packets:
            decoder.skip_frame = skip
            decoder.decode(packet)
        decoder.decode(None)

    return work.in_threads(decode, [job(clip) for clip in clips], threads)


def _packets(container: av.container.InputContainer) -> list[av.Packet]:
    return [packet for packet in container.demux(video=0) if packet.size]


def _needed(packets: Sequence[av.Packet], frames: Sequence[int]) -> list[int]:
    """The numbers of the packets from each frame's keyframe to the frame."""
    packet_of = np.argsort([packet.pts for packet in packets])
    keyframes = [number for number, packet in enumerate(packets) if packet.is_keyframe]
    needed: set[int] = set()
    for number in packet_of[frames]:
        pts = packets[number].pts
        start = max(key for key in keyframes if key <= number and packets[key].pts <= pts)
        needed.update(range(start, number + 1))
    return sorted(needed)


@cache
def _reference(path: str, frames: tuple[int, ...], view: View) -> tuple[np.ndarray, bool]:
    pictures = []
    with av.open(path) as container:
        container.streams.video[0].thread_type = "AUTO"
        for number, frame in zip(range(frames[-1] + 1), container.decode(video=0), strict=False):
            if number in frames:
                image = frame.to_image(interpolation=EXACT_COLOUR)
                pictures.append(view.reference(image))
    return np.stack(pictures), frame.color_trc in _HDR_TRANSFERS
