"""An open video, which any thread may read and which survives a fork."""

import threading
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from av.codec.hwaccel import HWAccel

from framefeed.ceilings import limits
from framefeed.decode.files import File, FileLike
from framefeed.decode.video.cache import index_of
from framefeed.decode.video.container import ffmpeg_errors
from framefeed.decode.video.cursor import Burst
from framefeed.decode.video.pictures import picture_of, pictures_of
from framefeed.decode.video.pool import ReaderPool
from framefeed.decode.video.reading import Deliver
from framefeed.decode.video.schedule import Run, divide, is_worth_threads, runs_by_gop
from framefeed.errors import MediaError
from framefeed.picture import Header, Need, Orientation, Receiver, Sink
from framefeed.threads import parallel_map, thread_count

Hdr = Literal["tonemap", "raw"]
_UNSHARED = ("outlook", "_pools")


class _Outlook(threading.local):
    """What one thread's reads of a video have been, and will be."""

    def __init__(self) -> None:
        self.later: np.ndarray | None = None  # marks the frames wanted after the next read
        self.previous: tuple[int, int] | None = None  # the first and last frame of the last read
        self.finished: dict[Any, Any] = {}  # the executor's results that later clips will reuse
        self.ready: dict[int, Any] = {}  # the results for frames that a `Video` has read ahead


class VideoSource:
    """A `picture.Source` for one video stream. The options are those of `framefeed.Video`."""

    def __init__(
        self,
        file: FileLike,
        *,
        stream: int | None = None,
        orient: bool = True,
        square_pixels: bool = False,
        hdr: Hdr = "tonemap",
    ) -> None:
        if hdr not in ("tonemap", "raw"):
            raise ValueError(f'hdr must be "tonemap" or "raw", not {hdr!r}')
        self.file = File.of(file)
        self.index = index = index_of(self.file, stream)
        self.header = Header(
            len(index),
            index.height,
            index.width,
            orientation=index.orientation if orient else Orientation(),
            pixel_aspect=index.pixel_aspect if square_pixels else 1.0,
        )
        limits.check_frame(self.file.name, index.height, index.width)
        limits.check_frame(
            self.file.name, index.height, round(index.width * self.header.pixel_aspect)
        )
        self.tonemap = hdr == "tonemap"
        self._closed = False
        self._start_afresh()

    def expect(self, later: np.ndarray) -> None:
        """Mark the frames that this thread will want after its next read, to decode them once."""
        self.outlook.later = later

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        def deliver(burst: Burst) -> None:
            for number, frame in burst.items():
                sink(number, picture_of(frame, self.index, self.tonemap))

        self.decode(frames, deliver)

    def read_bursts(self, frames: Sequence[int], receive: Receiver) -> None:
        """`read`, with as many frames in each picture as are decoded together and are alike."""

        def deliver(burst: Burst) -> None:
            for picture, slots in pictures_of(burst, self.index, self.tonemap):
                receive(picture, slots)

        self.decode(frames, deliver)

    def decode(
        self, frames: Sequence[int], deliver: Deliver, hwaccel: HWAccel | None = None
    ) -> None:
        """`read`, but with FFmpeg's own frames, which lie on a GPU if `hwaccel` puts them there."""
        if self._closed:
            raise ValueError(f"{self.file.name} is closed")
        if not len(frames):
            return None
        self._check_request(frames)
        if hwaccel not in self._pools:
            self._pools.setdefault(hwaccel, ReaderPool(self.file, self.index, hwaccel))
        readers = self._pools[hwaccel]

        def read_share(frames: Sequence[int]) -> None:
            with ffmpeg_errors(self.file.name), readers.lend(frames[0]) as reader:
                reader.read(frames, later, 1 if hwaccel else thread_count(), deliver)

        later = self._later(frames)
        shares = self._shares(frames) if later is None and not hwaccel else [frames]
        if len(shares) == 1:
            return read_share(frames)
        try:
            parallel_map(read_share, shares)
        finally:
            readers.shrink(1)

    def close(self) -> None:
        self._closed, self.outlook = True, _Outlook()
        for readers in list(self._pools.values()):
            readers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _UNSHARED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.outlook = _Outlook()
        self._pools: dict[HWAccel | None, ReaderPool] = {}

    def _check_request(self, frames: Sequence[int]) -> None:
        limits.check_request(len(frames))
        held = len(self.index.packet_of)
        if frames[-1] >= held:
            cause = f"the file is cut short after {held} of {len(self.index)} frames"
            raise MediaError(self.file.name, cause, next(int(f) for f in frames if f >= held))

    def _later(self, frames: Sequence[int]) -> np.ndarray | None:
        """The frames that reads after this one will want: as announced, or else as it seems."""
        outlook = self.outlook
        later, previous = outlook.later, outlook.previous
        outlook.later, outlook.previous = None, (frames[0], frames[-1])
        if later is not None:
            return later
        if previous is None or frames[0] < previous[0] or frames[-1] <= previous[1]:
            return None
        if frames[0] > previous[1] + 1 and frames[0] >= self.index.gop_end(previous[1] + 1):
            return None
        # Two reads in a row have moved forward, with no GOP between them: more will follow.
        later = np.zeros(len(self.index), bool)
        later[frames[0] if frames[0] <= previous[1] else frames[-1] + 1 :] = True
        return later

    def _shares(self, frames: Sequence[int]) -> list[Sequence[int]]:
        """Whole GOPs for several threads, or all of the frames for one decoder."""
        threads = thread_count()
        runs: list[Run] = runs_by_gop(self.index, frames) if threads > 1 else []
        if len(runs) < 2 or not is_worth_threads(self.index, runs):
            return [frames]
        return [[frame for run in share for frame in run.frames] for share in divide(runs, threads)]
