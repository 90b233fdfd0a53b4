"""HEIC through pillow-heif, the `heif` extra."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from framefeed.ceilings import limits
from framefeed.errors import MediaError
from framefeed.picture import Encoding, Header, Need, Picture, Plane, Sink

_HEVC_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs"}
_COMPONENTS = {1: "y", 2: "ya", 3: "rgb", 4: "rgba"}


def recognises(data: bytes) -> bool:
    """Whether the file lists a brand of HEVC images. AVIF shares the generic brands."""
    if data[4:8] != b"ftyp":
        return False
    brands = data[8 : min(int.from_bytes(data[:4]), 256)]
    return any(brands[start : start + 4] in _HEVC_BRANDS for start in range(0, len(brands), 4))


class Heif:
    """The primary image, always upright: libheif offers no way to leave it as stored."""

    def __init__(self, name: str, data: bytes) -> None:
        self._name = name
        self._data = data
        width, height = self._open().size
        limits.check_frame(name, height, width)
        self.header = Header(None, height, width)

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        image = self._open()
        try:
            pixels = np.atleast_3d(np.asarray(image))[:, : image.size[0]]
        except Exception as error:
            raise self._failure(error) from error
        if pixels.shape[:2] != (self.header.height, self.header.width):
            raise MediaError(self._name, "the image is not of the size that its header gives")
        depth = image.info["bit_depth"] if pixels.itemsize > 1 else 8
        encoding = Encoding(_COMPONENTS[pixels.shape[2]], depth)
        sink(0, Picture((Plane.of(pixels),), (pixels, image), encoding))

    def _open(self) -> Any:
        try:
            from pillow_heif import open_heif
        except ImportError:
            raise MediaError(
                self._name,
                "it is HEIC, which needs framefeed's 'heif' extra; install that, or pillow-heif",
            ) from None
        try:
            file = open_heif(self._data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
            return file[file.primary_index]
        except Exception as error:
            raise self._failure(error) from error

    def _failure(self, error: Exception) -> MediaError:
        return MediaError(self._name, f"the HEIC image is damaged or cut short ({error})")
