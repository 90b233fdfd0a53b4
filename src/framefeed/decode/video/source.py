"""An open video, which any thread may read and which survives a fork."""

import threading
from collections.abc import Sequence
from typing import Any, Literal, Self

import av
import numpy as np

from framefeed.ceilings import limits
from framefeed.decode.files import File, FileLike
from framefeed.decode.video.cache import index_of
from framefeed.decode.video.container import ffmpeg_errors
from framefeed.decode.video.pictures import picture_of
from framefeed.decode.video.pool import ReaderPool
from framefeed.decode.video.schedule import Run, divide, is_worth_threads, runs_by_gop
from framefeed.errors import MediaError
from framefeed.picture import Header, Need, Orientation, Sink
from framefeed.threads import parallel_map, thread_count

Hdr = Literal["tonemap", "raw"]
_UNSHARED = ("_outlook", "_readers")


class _Outlook(threading.local):
    later: np.ndarray | None = None
    previous: tuple[int, int] | None = None  # the first and last frame of this thread's last read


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
        self._tonemap = hdr == "tonemap"
        self._outlook = _Outlook()
        self._readers = ReaderPool(self.file, index)

    def expect(self, later: np.ndarray) -> None:
        """Mark the frames that this thread will want after its next read, to decode them once."""
        self._outlook.later = later

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        if self._readers.closed:
            raise ValueError(f"{self.file.name} is closed")
        if not len(frames):
            return None
        limits.check_request(len(frames))
        index = self.index
        if frames[-1] >= len(index.packet_of):
            first = next(frame for frame in frames if frame >= len(index.packet_of))
            cause = f"the file is cut short after {len(index.packet_of)} of {len(index)} frames"
            raise MediaError(self.file.name, cause, int(first))

        def deliver(frame: int, picture: av.VideoFrame) -> None:
            limits.check_frame(self.file.name, picture.height, picture.width)
            sink(
                frame, picture_of(picture, index.codec, (index.height, index.width), self._tonemap)
            )

        def read_share(frames: Sequence[int]) -> None:
            with ffmpeg_errors(self.file.name), self._readers.lend(frames[0]) as reader:
                reader.read(frames, later, thread_count(), deliver)

        later = self._later(frames)
        shares = self._shares(frames) if later is None else [frames]
        if len(shares) == 1:
            return read_share(frames)
        try:
            parallel_map(read_share, shares)
        finally:
            self._readers.shrink(1)

    def close(self) -> None:
        self._readers.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _UNSHARED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._outlook = _Outlook()
        self._readers = ReaderPool(self.file, self.index)

    def _later(self, frames: Sequence[int]) -> np.ndarray | None:
        """The frames that reads after this one will want: as announced, or else as it seems."""
        outlook = self._outlook
        later, previous = outlook.later, outlook.previous
        outlook.later, outlook.previous = None, (frames[0], frames[-1])
        if later is not None:
            return later
        if previous is None or frames[0] < previous[0] or frames[-1] <= previous[1]:
            return None
        gops = self.index.keyframe_before(np.array([previous[1] + 1, frames[0]]))
        if gops[1] > gops[0]:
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
