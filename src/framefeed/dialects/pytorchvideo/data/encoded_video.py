"""A video that is read by spans of seconds."""

from fractions import Fraction
from pathlib import PurePosixPath
from typing import Any, Self

from framefeed.decode.files import FileLike
from framefeed.decode.video.source import VideoSource
from framefeed.dialects.pytorchvideo.data.clip_sampling import Seconds
from framefeed.dtypes import Dtype
from framefeed.execute import evaluate
from framefeed.plan.plan import Plan


class EncodedVideo:
    """An open video. Audio is never decoded, and every `decoder` means framefeed's own."""

    def __init__(self, file: FileLike) -> None:
        self._source = VideoSource(file)

    @classmethod
    def from_path(
        cls, file_path: FileLike, decode_audio: bool = True, decoder: str = "pyav"
    ) -> Self:
        return cls(file_path)

    @property
    def name(self) -> str:
        """The file's name, without its folder."""
        return PurePosixPath(self._source.file.name).name

    @property
    def duration(self) -> Fraction:
        """Seconds, as a whole number of ticks of the video's clock."""
        index = self._source.index
        return round(index.duration / index.time_base) * index.time_base

    def get_clip(self, start_sec: Seconds, end_sec: Seconds) -> dict[str, Any]:
        """Under "video", the frames of this span as float32 CTHW in 0..255, or None if none."""
        return {"video": evaluate(self.plan_clip(start_sec, end_sec)), "audio": None}

    def plan_clip(self, start_sec: Seconds, end_sec: Seconds) -> Plan | None:
        """The same frames, not yet decoded."""
        frames = range(*self._source.index.frames_between(float(start_sec), float(end_sec)))
        return Plan.of(self._source, frames, "torch").as_float(Dtype.FLOAT32) if frames else None

    def close(self) -> None:
        self._source.close()
