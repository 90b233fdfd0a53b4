"""Writing RGB frames as an MP4 file that any player shows."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import av
import numpy as np

_X264 = {"preset": "veryfast", "crf": "18"}
_BT601 = 6  # in ITU-T H.273; the matrix that FFmpeg converts RGB with


def write_movie(path: str, frames: Iterable[np.ndarray], fps: float) -> None:
    """An odd height or width grows by one repeated pixel, as 4:2:0 needs."""
    # By path, since PyAV hides the cause when a file object fails to write.
    with _plain_os_errors(), av.open(f"file:{path}", "w", format="mp4") as container:
        stream = container.add_stream("libx264", Fraction(fps).limit_denominator(1001), _X264)
        encoder = stream.codec_context
        encoder.colorspace = _BT601
        for number, frame in enumerate(frames):
            height, width, _ = frame.shape
            even = np.pad(frame, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
            if number == 0:
                encoder.height, encoder.width, _ = even.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


@contextmanager
def _plain_os_errors() -> Iterator[None]:
    """PyAV's own have a file name that cannot be set to that of the finished file."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror) from None
