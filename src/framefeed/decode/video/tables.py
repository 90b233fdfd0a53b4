"""Listing an MP4's packets from its tables, which is several times faster than reading them.

FFmpeg shares all that the tables say but the delay from decoding to display, which is looked up
here. Only a track whose every sample is played once, in order, is listed this way.
"""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import TypeAlias

import av
import numpy as np

from framefeed.decode.video.container import Container

# Attributes of `av.Packet`.
COLUMNS = ("pts", "dts", "pos", "size", "duration", "is_keyframe", "is_corrupt", "is_discard")
PACKET = np.dtype([(name, bool if name.startswith("is_") else "<i8") for name in COLUMNS])

_KEYFRAME, _DISCARD = 1, 2  # among the flags of an index entry
_MOST_MOOV_BYTES = 1 << 26
_MOST_BOXES = 64  # side by side

Read: TypeAlias = Callable[[int, int], bytes | memoryview]  # given a position and a size


class _Unusual(Exception):
    """The tables are not plain, so the packets are to be read."""


def from_tables(container: Container, first: av.Packet) -> np.ndarray | None:
    """A row of PACKET for each packet, with no durations, if the tables are plain enough."""
    entries = container.stream.index_entries
    count = len(entries)
    if first.pts is None or not count or count != container.stream.frames:
        return None
    try:
        delays = _delays(container, count)
    except _Unusual:
        return None
    listed, packets = entries[:], np.zeros(count, PACKET)
    dts, pos, size, flags = (
        np.fromiter(map(attrgetter(name), listed), np.int64, count)
        for name in ("timestamp", "pos", "size", "flags")
    )
    ends = pos + size
    if size.min() <= 0 or (pos[1:] < ends[:-1]).any() or ends[-1] > container.size:
        return None
    if (first.pos, first.dts) != (pos[0], dts[0]):
        return None
    packets["dts"], packets["pos"], packets["size"] = dts, pos, size
    # FFmpeg adds a constant where some delays are negative.
    packets["pts"] = dts - dts[0] + delays - delays[0] + first.pts
    packets["is_keyframe"], packets["is_discard"] = flags & _KEYFRAME, flags & _DISCARD
    return packets


def _delays(container: Container, count: int) -> np.ndarray:
    """For each of the `count` samples of the stream's track, its entry in the `ctts` box."""
    top = _boxes(container.read_at, container.size)
    moov = next((span for kind, span in top if kind == b"moov"), None)
    if moov is None or len(moov) > _MOST_MOOV_BYTES:
        raise _Unusual
    movie = memoryview(container.read_at(moov.start, len(moov)))
    tracks = [track for track in _find(movie, b"trak") if _id_of(track) == container.stream.id]
    if len(tracks) != 1 or _find(movie, b"mvex"):  # fragments have tables of their own
        raise _Unusual
    found = _find(tracks[0], b"mdia", b"minf", b"stbl", b"ctts")
    if not found:
        return np.zeros(count, np.int64)
    table = found[0][8:]
    if len(found) > 1 or len(table) != 8 * int.from_bytes(found[0][4:8]):
        raise _Unusual
    repeats, delays = np.frombuffer(table, ">i4").astype(np.int64).reshape(-1, 2).T
    if repeats.sum() != count or repeats.min() <= 0:
        raise _Unusual
    return delays.repeat(repeats)


def _id_of(track: memoryview) -> int | None:
    for header in _find(track, b"tkhd"):
        at = 20 if header[:1] == b"\1" else 12  # after two dates, which version 1 makes longer
        return int.from_bytes(header[at : at + 4])
    return None


def _find(data: memoryview, kind: bytes, *inner: bytes) -> list[memoryview]:
    """The contents of the boxes at this path."""
    boxes = _boxes(lambda start, size: data[start : start + size], len(data))
    found = [data[span.start : span.stop] for name, span in boxes if name == kind]
    return [box for outer in found for box in _find(outer, *inner)] if inner else found


def _boxes(read: Read, end: int) -> Iterator[tuple[bytes, range]]:
    """The kind of each box and the place of its contents."""
    at = 0
    for _ in range(_MOST_BOXES):
        if at + 8 > end:
            return
        header = bytes(read(at, 16))
        size, skip = int.from_bytes(header[:4]) or end - at, 8
        if size == 1:
            size, skip = int.from_bytes(header[8:]), 16
        if not skip <= size <= end - at:
            raise _Unusual
        yield header[4:8], range(at + skip, at + size)
        at += size
    raise _Unusual
