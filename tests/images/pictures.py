"""Generated photos, and a decoder's pictures read back as arrays."""

import ctypes
import io

import numpy as np
from PIL import Image

from framefeed.picture import Need


def photo(height, width, seed=0):
    """Blotches of colour at several scales, with the falling spectrum of a natural picture."""
    rng = np.random.default_rng(seed)
    total = np.zeros((height, width, 3))
    for scale in (2, 8, 32):
        noise = rng.integers(0, 256, (height // scale + 2, width // scale + 2, 3), np.uint8)
        total += scale**0.5 * np.asarray(Image.fromarray(noise).resize((width, height)))
    return Image.fromarray((total / (2**0.5 + 8**0.5 + 32**0.5)).astype(np.uint8))


def encoded(image, kind="JPEG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def pillow_rgb(data):
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGBA"))[..., :3]


def picture_of(source, need=None):
    pictures = []
    need = need or Need(0, source.header.height, 0, source.header.width)
    source.read([0], need, lambda frame, picture: pictures.append((frame, picture)))
    ((frame, picture),) = pictures
    assert frame == 0
    return picture


def rgb_of(picture):
    """The rows that a picture holds, as RGB from 0 to 255."""
    (plane,) = picture.planes
    rows = [
        ctypes.string_at(
            plane.address + row * plane.row_stride,
            plane.width * plane.channels * plane.dtype.storage.itemsize,
        )
        for row in range(plane.height)
    ]
    values = np.frombuffer(b"".join(rows), plane.dtype.storage)
    values = values.reshape(plane.height, plane.width, plane.channels)
    letters = picture.encoding.components
    channels = [letters.index("y" if "y" in letters else letter) for letter in "rgb"]
    return values[..., channels] * (255 / (2**picture.encoding.depth - 1))
