"""The other ways in, each against the peers' nearest match."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

import framefeed as ff
from benchmarks import clips, photos, work
from benchmarks.harness import Bench, Case, mean_error, row
from framefeed.threads import allow_threads


@row("interfaces")
def interfaces(bench: Bench) -> Iterator[Case]:
    yield from _photo_cases(bench)
    yield from _video_cases(bench)


def _photo_cases(bench: Bench) -> Iterator[Case]:
    import cv2
    import torchvision
    from PIL import Image

    from benchmarks.peers import images

    workload = photos.Workload(bench, photos.small(bench) * 2, train=False)
    paths, batch, threads = workload.paths, workload.batch, bench.threads

    def read_image(photo: images.Photo) -> Any:
        return ff.read_image(photo[0], workload.transform, output="torch")

    def apply() -> Any:
        return work.last(
            ff.apply(workload.transform, paths[at : at + batch], threads=threads, output="torch")
            for at in range(0, len(paths), batch)
        )

    yield workload.case("read_image, in threads", framefeed=workload.batched(read_image), target=1)
    yield workload.case("apply, on paths", framefeed=apply, target=1)

    loader = images.in_dataloader(workload.dataset, batch, threads)
    peers = {
        peer: images.in_dataloader(
            images.Loaded(images.LOADS[peer], workload.photos), batch, threads
        )
        for peer in ("torchvision", "Albumentations", "OpenCV")
    }
    yield workload.case(
        "all in torch's DataLoader", framefeed=lambda: loader()["image"], peers=peers, target=1
    )

    reads = {
        "OpenCV": lambda path: cv2.imread(path, cv2.IMREAD_COLOR_RGB),
        "torchvision": lambda path: torchvision.io.decode_image(path, "RGB").permute(1, 2, 0),
    }
    expected = Image.open(paths[-1]).convert("RGB")
    yield Case(
        "read_image, no transform",
        len(paths),
        "photo",
        work.in_threads(ff.read_image, paths, threads),
        {peer: work.in_threads(read, paths, threads) for peer, read in reads.items()},
        lambda contender, pixels: mean_error(pixels, expected, 0.5),
        target=1,
    )


def _video_cases(bench: Bench) -> Iterator[Case]:
    import av
    import torch
    from torchcodec.decoders import VideoDecoder

    files = ["bikes_640x272_h264.mp4", "bottles_640x360_40s.mp4"] * 8
    workload = clips.Workload(bench, files, ff.RandomClip(16, step=4), train=False)
    transform = work.evaluation()

    def open_clip(clip: Any) -> Any:
        with allow_threads(1), ff.Video(clip.path, output="torch", layout="tchw") as video:
            return video.read(clip.frames, transform)

    shape = workload.batch, 16, 3, work.SIZE, work.SIZE
    ours = work.into_batches(open_clip, workload.clips, shape, bench.threads)
    yield workload.case(
        "Video.read, in threads", framefeed=clips.unindexed(ours, workload.paths), target=1
    )

    (path,), count = clips.copies(bench, ["cockatoo_720p_h264.mp4"]), 120

    def sliced() -> np.ndarray:
        with allow_threads(bench.threads), ff.Video(path) as video:
            return video[:count][-1]

    def with_torchcodec() -> Any:
        options = {"num_ffmpeg_threads": bench.threads, "seek_mode": "approximate"}
        return VideoDecoder(path, dimension_order="NHWC", **options)[:count][-1]

    def with_decord() -> Any:
        import decord

        reader = decord.VideoReader(path, num_threads=bench.threads)
        return torch.from_dlpack(reader.get_batch(range(count)).to_dlpack())[-1]

    with av.open(path) as container:
        frame = work.last(islice(container.decode(video=0), count))
    expected = frame.to_ndarray(format="rgb24", interpolation=clips.EXACT_COLOUR)
    yield Case(
        "a slice of a 720p Video, no transform",
        count,
        "frame",
        clips.unindexed(sliced, [path]),
        {"torchcodec": with_torchcodec, "decord": with_decord},
        lambda contender, pixels: mean_error(pixels, expected, clips.OUR_ERROR),
        target=1,
    )
