"""The orientation in EXIF data. Pillow's general reader takes ten times as long to find it."""

import struct

from framefeed.picture import Orientation

PREFIX = b"Exif\0\0"
ORIENTATION_TAG = 0x0112
UPRIGHT = Orientation()

_ORIENTATIONS = {
    2: Orientation(flip_horizontal=True),
    3: Orientation(flip_vertical=True, flip_horizontal=True),
    4: Orientation(flip_vertical=True),
    5: Orientation(transpose=True),
    6: Orientation(transpose=True, flip_horizontal=True),
    7: Orientation(transpose=True, flip_vertical=True, flip_horizontal=True),
    8: Orientation(transpose=True, flip_vertical=True),
}
_BYTE_ORDERS = {b"II": "<", b"MM": ">"}
_INTEGER_TYPES = {1: "B", 3: "H", 4: "I", 8: "h", 9: "i"}
_ENTRY_BYTES = 12


def orientation(exif: bytes) -> Orientation:
    """What `exif` says, or upright if it is silent or damaged, as viewers have it."""
    tiff = exif.removeprefix(PREFIX)
    try:
        order = _BYTE_ORDERS[tiff[:2]]
        (directory,) = struct.unpack_from(order + "I", tiff, 4)
        (count,) = struct.unpack_from(order + "H", tiff, directory)
        for entry in range(directory + 2, directory + 2 + count * _ENTRY_BYTES, _ENTRY_BYTES):
            tag, kind = struct.unpack_from(order + "HH", tiff, entry)
            if tag == ORIENTATION_TAG:
                return numbered(*struct.unpack_from(order + _INTEGER_TYPES[kind], tiff, entry + 8))
    except (KeyError, struct.error):
        pass
    return UPRIGHT


def numbered(number: int) -> Orientation:
    """The orientation that the tag's value stands for."""
    return _ORIENTATIONS.get(number, UPRIGHT)


def undoing(number: int) -> Orientation:
    """The orientation that turns displayed pixels back into stored ones."""
    return numbered({6: 8, 8: 6}.get(number, number))
