"""Decoding on the GPU, with the CPU's decoders behind it for whatever that cannot take."""

import logging
import threading
import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary, WeakSet

from framefeed.decode.hardware import nvdec, nvjpeg
from framefeed.decode.hardware.refusal import Refusal
from framefeed.decode.image.jpeg import Jpeg
from framefeed.decode.video.source import VideoSource
from framefeed.picture import Need, Picture, Sink, Source

if TYPE_CHECKING:
    import torch

_log = logging.getLogger("framefeed")

# Why each open video has gone to the CPU, so that its later reads go straight there.
_refused: WeakKeyDictionary[VideoSource, str] = WeakKeyDictionary()


def check_libraries() -> None:
    """Either will do, since few programs read both videos and JPEGs."""
    if (for_video := nvdec.what_is_missing()) and (for_jpeg := nvjpeg.what_is_missing()):
        raise RuntimeError(f'decoder="hardware" has no decoder: {for_video}; {for_jpeg}')


class HardwareDecoder:
    """A `HardwareReader`. Call it with the device of `stream` current."""

    def __init__(self, stream: "torch.cuda.Stream") -> None:
        self.fallbacks = 0
        self._stream = stream
        self._lock = threading.Lock()
        self._counted: WeakSet[VideoSource] = WeakSet()

    def read(self, source: Source, frames: Sequence[int], need: Need, sink: Sink) -> None:
        missing = set(frames)

        def take(frame: int, picture: Picture) -> None:
            sink(frame, picture)
            missing.discard(frame)

        try:
            self._read_on_gpu(source, frames, need, take)
        except Refusal as refusal:
            reason = str(refusal)
        else:
            return
        source.read(sorted(missing), need, sink)  # If the file is to blame, this says how.
        self._count(source, reason)

    def _read_on_gpu(self, source: Source, frames: Sequence[int], need: Need, sink: Sink) -> None:
        if isinstance(source, Jpeg):
            _require(nvjpeg.what_is_missing())
            sink(0, nvjpeg.decode(source, need, self._stream))
        elif not isinstance(source, VideoSource):
            raise Refusal("it is not a plain JPEG")
        elif source in _refused:
            raise Refusal(_refused[source])
        else:
            _require(nvdec.what_is_missing())
            nvdec.read(source, frames, sink, self._stream)

    def _count(self, source: Source, reason: str) -> None:
        with self._lock:
            if isinstance(source, VideoSource):
                if source in self._counted:
                    return
                self._counted.add(source)
                _refused[source] = reason
            self.fallbacks += 1
        name = getattr(getattr(source, "file", source), "name", "an image")
        _log.info("%s is decoded on the CPU: %s", name, reason)


def _require(what_is_missing: str | None) -> None:
    if what_is_missing:
        warnings.warn(f"decoding on the CPU: {what_is_missing}", RuntimeWarning, stacklevel=1)
        raise Refusal(what_is_missing)
