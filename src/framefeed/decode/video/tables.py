"""Listing an MP4's packets from its tables, which is several times faster than reading them.

PyAV hands over the GIL for each packet, and twice for each entry of FFmpeg's own index. Only a
plain track is listed this way: one whose every sample is shown once, with the same parameters.
"""

from collections.abc import Callable, Iterator
from typing import TypeAlias

import av
import numpy as np

from framefeed.decode.video.container import Container

# Attributes of `av.Packet`.
COLUMNS = ("pts", "dts", "pos", "size", "duration", "is_keyframe", "is_corrupt", "is_discard")
PACKET = np.dtype([(name, bool if name.startswith("is_") else "<i8") for name in COLUMNS])

_NEEDED_TABLES = {b"stsd", b"stsz", b"stsc", b"stts"}
_PLAIN_TABLES = _NEEDED_TABLES | {b"stco", b"co64", b"ctts", b"stss", b"sdtp", b"cslg"}
_MOST_MOOV_BYTES = 1 << 26
_MOST_BOXES = 64  # side by side

Read: TypeAlias = Callable[[int, int], bytes | memoryview]  # given a position and a size
Tables: TypeAlias = dict[bytes, memoryview]


class _Unusual(Exception):
    """The tables are not plain, so the packets are to be read."""


def from_tables(container: Container, first: av.Packet) -> np.ndarray | None:
    """A row of PACKET for each packet, with no durations, if the tables are plain."""
    if first.pts is None or first.dts is None or first.is_discard:
        return None
    try:
        packets = _samples(_tables_of(container))
    except _Unusual:
        return None
    # FFmpeg moves the clocks for an edit list, and where some delays are negative.
    packets["pts"] += first.pts - packets["pts"][0]
    packets["dts"] += first.dts
    starts, ends = packets["pos"], packets["pos"] + packets["size"]
    is_plain = (
        len(packets) == len(container.stream.index_entries)
        and packets["pts"].min() == first.pts
        and starts[0] == first.pos
        and (starts[1:] >= ends[:-1]).all()
        and starts.max() <= ends[-1] <= container.size
    )
    return packets if is_plain else None


def _tables_of(container: Container) -> Tables:
    top = _boxes(container.read_at, container.size)
    moov = next((span for kind, span in top if kind == b"moov"), range(0))
    _require(len(moov) <= _MOST_MOOV_BYTES)
    movie = memoryview(container.read_at(moov.start, len(moov)))
    tracks = [track for track in _find(movie, b"trak") if _id_of(track) == container.stream.id]
    _require(len(tracks) == 1 and not _find(movie, b"mvex"))  # fragments have tables of their own
    _require(sum(map(_count_of, _find(tracks[0], b"edts", b"elst"))) <= 1)
    boxes = [box for stbl in _find(tracks[0], b"mdia", b"minf", b"stbl") for box in _contents(stbl)]
    tables = dict(boxes)
    _require(len(tables) == len(boxes) and _NEEDED_TABLES <= tables.keys() <= _PLAIN_TABLES)
    _require(_count_of(tables[b"stsd"]) == 1)
    return tables


def _samples(tables: Tables) -> np.ndarray:
    (sizes,) = _columns(tables[b"stsz"][4:], 1)  # past the size of all, if they have but one
    _require(sizes.min() > 0 and not _count_of(tables[b"stsz"]))
    count = len(sizes)
    packets = np.zeros(count, PACKET)
    packets["size"], packets["pos"] = sizes, _positions(tables, sizes)

    steps = _runs(tables[b"stts"], count)
    _require(steps.min() >= 0)
    packets["pts"] = packets["dts"] = steps.cumsum() - steps
    if b"ctts" in tables:
        packets["pts"] += _runs(tables[b"ctts"], count)

    keyframes = _columns(tables[b"stss"], 1)[0] - 1 if b"stss" in tables else np.arange(count)
    _require(keyframes[0] == 0 and keyframes[-1] < count and (keyframes[1:] > keyframes[:-1]).all())
    packets["is_keyframe"][keyframes] = True
    return packets


def _positions(tables: Tables, sizes: np.ndarray) -> np.ndarray:
    """Samples lie end to end in chunks, and each run of chunks has so many samples in each."""
    _require((b"stco" in tables) != (b"co64" in tables))
    kind, item = (b"stco", ">u4") if b"stco" in tables else (b"co64", ">i8")
    (starts,) = _columns(tables[kind], 1, item)
    firsts, lengths, descriptions = _columns(tables[b"stsc"], 3)
    _require((descriptions == 1).all())
    lengths = _expanded(np.append(firsts[1:], len(starts) + 1) - firsts, lengths, len(starts))
    chunk_of = _expanded(lengths, np.arange(len(starts)), len(sizes))
    before = sizes.cumsum() - sizes
    return before + (starts - before[lengths.cumsum() - lengths])[chunk_of]


def _columns(table: memoryview, width: int, item: str = ">i4") -> tuple[np.ndarray, ...]:
    rows = table[8:]
    _require(0 < len(rows) == _count_of(table) * width * np.dtype(item).itemsize)
    return tuple(np.frombuffer(rows, item).astype(np.int64).reshape(-1, width).T)


def _runs(table: memoryview, count: int) -> np.ndarray:
    repeats, values = _columns(table, 2)
    return _expanded(repeats, values, count)


def _expanded(repeats: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    _require(repeats.min() > 0 and repeats.sum() == count)
    return values.repeat(repeats)


def _count_of(table: memoryview) -> int:
    return int.from_bytes(table[4:8])


def _require(condition: object) -> None:
    if not condition:
        raise _Unusual


def _id_of(track: memoryview) -> int | None:
    for header in _find(track, b"tkhd"):
        at = 20 if header[:1] == b"\1" else 12  # after two dates, which version 1 makes longer
        return int.from_bytes(header[at : at + 4])
    return None


def _find(data: memoryview, kind: bytes, *inner: bytes) -> list[memoryview]:
    """The contents of the boxes at this path."""
    found = [box for name, box in _contents(data) if name == kind]
    return [box for outer in found for box in _find(outer, *inner)] if inner else found


def _contents(data: memoryview) -> list[tuple[bytes, memoryview]]:
    boxes = _boxes(lambda start, size: data[start : start + size], len(data))
    return [(kind, data[span.start : span.stop]) for kind, span in boxes]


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
        _require(skip <= size <= end - at)
        yield header[4:8], range(at + skip, at + size)
        at += size
    raise _Unusual
