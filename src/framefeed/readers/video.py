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

_PIXELS_AT_ONCE = 1 << 21  # when iterating: small frames share the cost of a read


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
        plan = Plan.of(self._source, chosen, self.output, self.layout)
        draws = Draws(0 if transform is None else resolve_seed(seed, self.output))
        return evaluate_on(self._gpu, plan_pixels(transform, plan, draws))

    def __getitem__(self, frames: Frames) -> Array:
        if frames is None or isinstance(frames, tuple):
            raise TypeError(f"a video takes an index, a slice or a list of them, not {frames!r}")
        return self.read(frames)

    def __iter__(self) -> Iterator[Array]:
        frames = range(len(self))
        count = max(min(_PIXELS_AT_ONCE // (self._index.height * self._index.width), 16), 1)
        for first in frames[::count]:
            some, later = frames[first : first + count], np.ones(len(frames), bool)
            later[: some.stop] = False
            self._source.expect(later)
            plans = [Plan.of(self._source, frame, self.output, self.layout) for frame in some]
            try:
                pictures = evaluate_on(self._gpu, plans)
            except MediaError:  # Those before the damage come first.
                pictures = map(self.read, some)
            yield from pictures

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
