"""How processor time grows with ten times the usual frame size, length and number of files."""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import av
from PIL import Image

import framefeed as ff
from benchmarks import clips, photos, work
from benchmarks.harness import Bench, Figure, row

FACTOR = 10
ALLOWED = 13  # since larger inputs also fall out of the processor's caches


@row("growth")
def growth(bench: Bench) -> Iterator[Figure]:
    def figure(name: str, read: Callable[[Any], Any], inputs: list[Any]) -> Figure:
        usual, large = (_least_seconds(read, given, bench.rounds) for given in inputs)
        return Figure(name, large / usual, "times", at_most=ALLOWED)

    def photo(path: Path) -> Any:
        return ff.read_image(path, work.evaluation())

    def index(path: Path) -> Any:
        return clips.unindexed(lambda: ff.Video(path).close(), [str(path)])()

    def windows(path: Path) -> Any:
        with ff.Video(path) as video:
            return work.last(video.clips(ff.Windows(8), work.training(32)))

    def epoch(folder: Path) -> Any:
        dataset = ff.ImageDataset(folder, work.training(32))
        return work.last(ff.Loader(dataset, 64, shuffle=True, threads=1))

    for suffix in (".jpg", ".png"):
        files = [_tiled(bench, copies, suffix) for copies in (1, FACTOR)]
        yield figure(f"ten times the pixels: a {suffix} photo", photo, files)
    files = [_looped(bench, copies) for copies in (1, FACTOR)]
    yield figure("ten times the length: indexing", index, files)
    yield figure("ten times the length: every window", windows, files)
    folders = [_folder(bench, 500 * copies) for copies in (1, FACTOR)]
    yield figure("ten times the files: listing and an epoch", epoch, folders)


def _least_seconds(read: Callable[[Any], Any], given: Any, rounds: int) -> float:
    def once() -> float:
        start = time.process_time()
        read(given)
        return time.process_time() - start

    return min(once() for _ in range(min(rounds, 2) + 1))


def _tiled(bench: Bench, copies: int, suffix: str) -> Path:
    tile = Image.open(photos.small(bench)[0]).convert("RGB").resize((800, 600))
    rows, columns = (2, copies // 2) if copies > 1 else (1, 1)
    canvas = Image.new("RGB", (columns * tile.width, rows * tile.height))
    for number in range(copies):
        canvas.paste(tile, (number % columns * tile.width, number // columns * tile.height))
    path = bench.scratch / f"tiled-{copies}{suffix}"
    canvas.save(path, compress_level=1)
    return path


def _looped(bench: Bench, copies: int) -> Path:
    """Ten seconds of video, so many times over."""
    source, path = bench.media / "videos/kinetics_340x256_a.mp4", bench.scratch / f"{copies}x.mp4"
    with av.open(path, "w") as looped, av.open(source) as template:
        stream = looped.add_stream_from_template(template.streams.video[0])
        for copy in range(copies):
            with av.open(source) as original:
                offset = copy * original.streams.video[0].duration
                for packet in filter(lambda packet: packet.size, original.demux(video=0)):
                    packet.pts, packet.dts = packet.pts + offset, packet.dts + offset
                    packet.stream = stream
                    looped.mux(packet)
    return path


def _folder(bench: Bench, count: int) -> Path:
    (thumbnail,) = photos.converted(bench, ".jpg", 1, side=32)
    folder = bench.scratch / f"{count}-files"
    for number in range(count):
        (folder / str(number // 100)).mkdir(parents=True, exist_ok=True)
        os.link(thumbnail, folder / str(number // 100) / f"{number}.jpg")
    return folder
