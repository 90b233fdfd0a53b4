"""Reading one video."""

from collections.abc import Iterator, Sequence
from typing import Any, Self, SupportsIndex

import numpy as np

from framefeed import arrays
from framefeed.arrays import Array, Output
from framefeed.ceilings import limits
from framefeed.decode.files import FileLike
from framefeed.decode.video.source import Hdr, VideoSource
from framefeed.draws import Draws, resolve_seed
from framefeed.errors import MediaError
from framefeed.execute import Decoder, Device, evaluate_on, output_on, resolve_device
from framefeed.plan.plan import Plan
from framefeed.readers.clips import Clips
from framefeed.readers.samplers import Sampler
from framefeed.transforms.base import AnyTransform, plan_pixels

Frames = SupportsIndex | slice | Sequence[int] | Array

# Frames that are taken one after another are read a few at a time, to share the cost of a read.
_FRAMES_AT_ONCE, _PIXELS_AT_ONCE = 8, 1 << 21


class Video:
    """A video as a sequence of uint8 RGB frames, exact in any order of reading.

    It can be pickled, shared between threads and used after a fork.

    Args:
        file: A path, an fsspec URL, bytes or a file object. It is read by ranges.
        output: `"numpy"`, `"torch"` or `"jax"`. By default NumPy, or torch on a GPU.
        layout: The order of the axes, such as `"tchw"`. Single frames lack the `t`.
        stream: The stream's number in the file. By default it is the main video stream.
        orient: Whether to turn and mirror the frames as a player would.
        square_pixels: Whether to stretch the width of a video whose pixels are not square.
        hdr: `"tonemap"` makes HDR look right in SDR; `"raw"` keeps its coded values.
        device: The GPU on which to transform the frames and leave them, such as `"cuda"`.
        decoder: `"hardware"` decodes on that GPU too.

    Raises:
        MediaError: The file cannot be read, or a frame that is asked for is damaged.
    """

    def __init__(
        self,
        file: FileLike,
        *,
        output: Output | None = None,
        layout: str | None = None,
        stream: int | None = None,
        orient: bool = True,
        square_pixels: bool = False,
        hdr: Hdr = "tonemap",
        device: Device = None,
        decoder: Decoder = "cpu",
    ) -> None:
        self._gpu = resolve_device(device, decoder)
        self.output = output_on(self._gpu, output)
        self.layout = arrays.resolve_layout(layout, self.output, clip=True)
        self._source = VideoSource(
            file, stream=stream, orient=orient, square_pixels=square_pixels, hdr=hdr
        )
        self._index = self._source.index

    def __len__(self) -> int:
        return len(self._index)

    @property
    def height(self) -> int:
        """As displayed."""
        return Plan.of(self._source, 0).size[0]

    @property
    def width(self) -> int:
        """As displayed."""
        return Plan.of(self._source, 0).size[1]

    @property
    def fps(self) -> float:
        """The mean number of frames in a second."""
        return self._index.fps

    @property
    def duration(self) -> float:
        """The seconds from when the first frame appears until the last one goes."""
        return self._index.duration

    @property
    def codec(self) -> str:
        """FFmpeg's name for the codec, such as `"h264"`."""
        return self._index.codec

    @property
    def stream(self) -> int:
        """The number in the file of the stream that is read."""
        return self._index.stream

    @property
    def timestamps(self) -> np.ndarray:
        """The time at which each frame appears, in seconds from the first."""
        return self._index.timestamps

    @property
    def keyframes(self) -> np.ndarray:
        """The frames at which decoding can start. A frame costs more the further it is past one."""
        return np.unique(self._index.keyframes["frame"])

    def frames_at(self, times: Any) -> Any:
        """The index of the frame on screen at a time in seconds, or at each of several."""
        seconds = np.asarray(times, np.float64)
        outside = ~((seconds >= 0) & (seconds < self.duration))
        if outside.any():
            raise IndexError(
                f"time {seconds[outside].flat[0]:g} s is out of range for "
                f"{self._source.file.name}, which lasts {self.duration:g} s"
            )
        frames = self._index.frames_at(seconds)
        return frames if seconds.ndim else int(frames)

    def read(
        self,
        frames: Frames | None = None,
        transform: AnyTransform | None = None,
        *,
        seed: int | None = None,
    ) -> Any:
        """Some frames, or all, as `transform` makes them. Only what it needs is decoded.

        `frames` is a slice, or indices in any order and with repeats. One index gives an image.
        """
        chosen = self._resolve(slice(None) if frames is None else frames)
        if transform is None and isinstance(chosen, int):
            return self._frame(chosen)
        draws = Draws(0 if transform is None else resolve_seed(seed, self.output))
        return evaluate_on(self._gpu, plan_pixels(transform, self._plan(chosen), draws))

    def __getitem__(self, frames: Frames) -> Array:
        if frames is None or isinstance(frames, tuple):
            raise TypeError(f"a video takes an index, a slice or a list of them, not {frames!r}")
        return self.read(frames)

    def __iter__(self) -> Iterator[Array]:
        ready: dict[int, Array] = {}
        for frame in range(len(self)):
            ready = ready or self._read_on(frame)
            yield ready.pop(frame)

    def clips(
        self,
        sampler: Sampler,
        transform: AnyTransform | None = None,
        *,
        start: float | None = None,
        end: float | None = None,
        seed: int | None = None,
    ) -> Clips:
        """The clips that `sampler` chooses between `start` and `end` seconds, as a lazy sequence.

        A `seed` fixes all draws. Without one, they are made afresh for each pass or epoch.
        """
        return Clips(
            self._source,
            sampler,
            transform,
            start=start,
            end=end,
            seed=seed,
            output=self.output,
            layout=self.layout,
            gpu=self._gpu,
        )

    def close(self) -> None:
        """Release the file and the decoder. A file object that was passed in stays open."""
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return (
            f"<Video {self._source.file.name!r}: {len(self)} frames of "
            f"{self.height}x{self.width} at {self.fps:.5g} fps, {self.codec}>"
        )

    def _plan(self, frames: int | Sequence[int]) -> Plan:
        return Plan.of(self._source, frames, self.output, self.layout)

    def _frame(self, frame: int) -> Array:
        """Each result is given out once, since it is its caller's to change."""
        outlook = self._source.outlook
        if frame not in outlook.ready:
            outlook.ready = {}
            if outlook.previous is None or outlook.previous[1] != frame - 1:
                return evaluate_on(self._gpu, self._plan(frame))
            outlook.ready = self._read_on(frame)
        outlook.previous = frame, frame  # as the caller sees it, who may go on in another way
        return outlook.ready.pop(frame)

    def _read_on(self, first: int) -> dict[int, Array]:
        """This frame, and a few after it if they are sound."""
        count = _PIXELS_AT_ONCE // (self._index.height * self._index.width)
        count = min(max(count, 1), _FRAMES_AT_ONCE)
        frames = range(len(self))[first : first - first % count + count]
        later = np.zeros(len(self), bool)
        later[first + 1 :] = True
        self._source.expect(later)
        try:
            return evaluate_on(self._gpu, {frame: self._plan(frame) for frame in frames})
        except MediaError:
            return {first: evaluate_on(self._gpu, self._plan(first))}

    def _resolve(self, frames: Frames) -> int | Sequence[int]:
        length = len(self)
        if type(frames) is int and 0 <= frames < length:
            return frames
        if isinstance(frames, slice):
            return range(length)[frames]
        if isinstance(frames, range):
            limits.check_request(len(frames))
        numbers = np.asarray(frames)
        if numbers.ndim > 1 or (numbers.size and numbers.dtype.kind not in "iu"):
            raise TypeError(
                f"frames must be whole numbers, not {frames!r}; frames_at turns seconds into them"
            )
        outside = (numbers < -length) | (numbers >= length)
        if outside.any():
            raise IndexError(
                f"frame {numbers[outside].flat[0]} is out of range for "
                f"{self._source.file.name}, which has {length} frames"
            )
        return (numbers.astype(np.int64) % length).tolist()
