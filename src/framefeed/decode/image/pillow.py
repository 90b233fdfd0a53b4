"""Every image but HEIC that no faster decoder takes."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, TiffImagePlugin

from framefeed.ceilings import limits
from framefeed.decode.image import exif
from framefeed.errors import MediaError
from framefeed.picture import Encoding, Header, Need, Orientation, Picture, Plane, Sink

# Named one by one, since Pillow also knows formats that it hands to other programs, such as EPS.
_FORMATS = (
    *("PNG", "JPEG", "WEBP", "AVIF", "TIFF", "GIF", "BMP", "PPM"),
    *("JPEG2000", "QOI", "PSD", "DDS", "SGI", "PCX", "TGA"),
)
_COMPONENTS = {"L": "y", "LA": "ya", "RGB": "rgb", "RGBA": "rgba", "RGBX": "rgbx"}


class PillowImage:
    """The first frame or page of a file."""

    def __init__(self, name: str, data: bytes, orient: bool) -> None:
        self._name = name
        self._data = data
        image = self._open()
        limits.check_frame(name, image.height, image.width)
        self._depth = self._depth_of(image)
        self._unread = [image]
        self.header = Header(
            None, image.height, image.width, orientation=_orientation(image, orient)
        )

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        # Pillow keeps what it decodes, so each read has an image of its own to drop.
        try:
            image = self._unread.pop()
        except IndexError:
            image = self._open()
        sink(0, self._decode(image))

    def _open(self) -> Image.Image:
        try:
            return Image.open(io.BytesIO(self._data), formats=_FORMATS)
        except Exception as error:
            raise self._failure(error) from error

    def _decode(self, image: Image.Image) -> Picture:
        try:
            if self._depth > 8:
                pixels, components = np.asarray(image).astype(np.uint16), "y"
            else:
                image.load()
                if image.mode not in _COMPONENTS:
                    image.info.pop("transparency", None)  # or Pillow warns that it is dropped
                    image = image.convert("RGB")
                pixels, components = np.asarray(image), _COMPONENTS[image.mode]
        except Exception as error:
            raise self._failure(error) from error
        if pixels.shape[:2] != (self.header.height, self.header.width):
            raise MediaError(self._name, "the image is not of the size that its header gives")
        return Picture(
            (Plane.of(np.atleast_3d(pixels)),), pixels, Encoding(components, self._depth)
        )

    def _depth_of(self, image: Image.Image) -> int:
        """Pillow brings colour down to 8 bits, but leaves grey as deep as it is."""
        if image.mode.startswith("I;16") or (image.mode, image.format) == ("I", "PPM"):
            if isinstance(image, TiffImagePlugin.TiffImageFile):
                return image.tag_v2[TiffImagePlugin.BITSPERSAMPLE][0]
            return 16
        if image.mode in ("I", "F"):
            raise MediaError(
                self._name,
                "its signed, 32-bit or floating-point values have no set black and white; "
                "load and scale it yourself, and pass the array to the transform",
            )
        return 8

    def _failure(self, error: Exception) -> MediaError:
        """Any exception counts, since Pillow's readers raise all kinds at damaged files."""
        if isinstance(error, Image.UnidentifiedImageError):
            cause = "it is not an image in a known format, or its header is damaged"
        elif isinstance(error, Image.DecompressionBombError):
            cause = (
                "it is over Pillow's limit on pixels; "
                "raise PIL.Image.MAX_IMAGE_PIXELS and framefeed.limits.frame_pixels to read it"
            )
        else:
            cause = f"the image is damaged or cut short ({error})"
        return MediaError(self._name, cause)


def _orientation(image: Image.Image, orient: bool) -> Orientation:
    if isinstance(image, TiffImagePlugin.TiffImageFile):  # which Pillow turns upright itself
        return exif.UPRIGHT if orient else exif.undoing(image.tag_v2.get(exif.ORIENTATION_TAG, 1))
    tags = image.info.get("exif")
    return exif.orientation(tags) if orient and isinstance(tags, bytes) else exif.UPRIGHT
