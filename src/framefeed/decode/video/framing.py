"""Checking that a container's records follow one another, between packets that FFmpeg has found.

Where they do not, FFmpeg searches for the next record and says nothing. Only the lengths and
counters of records are read here, never their content.
"""

import re
from collections.abc import Callable

import numpy as np

from framefeed.decode.files import Reader

_HEADER_BYTES = 20
_TRIED_PACKETS = 4
_MOST_COUNTED_BYTES = 1 << 24
_NULL_PID = 0x1FFF
TS_PACKET_SIZES = (188, 192, 204)

_AVI_CHUNK = re.compile(rb"\d\d[a-zA-Z_]{2}|ix\d\d|idx1|indx|JUNK|JUNQ")
_AVI_ENTRY = np.dtype([("id", "S4"), ("flags", "<u4"), ("offset", "<u4"), ("size", "<u4")])

_BLOCK_HEADER_BYTES = 4
_SEGMENT = 0x18538067
_EBML_PARENTS = {_SEGMENT, 0x1F43B675}  # and a cluster
_BLOCK_GROUP, _IN_BLOCK_GROUP = 0xA0, b"\xa1\xbf\x9b\xfa\xfb\x75"
_EBML_BLOCKS = {0xA3, 0xA1}
_EBML_NUMBERS = {0xBF, 0xE7, 0xA7, 0xAB, 0x9B, 0xFA, 0xFB, 0x75A2}  # of clusters and block groups
_EBML_OTHERS = {
    *(0x1A45DFA3, 0xEC, 0x5854, 0x75A1),  # the file's header, padding, and rare additions
    *(0x114D9B74, 0x1549A966, 0x1654AE6B, 0x1C53BB6B, 0x1941A469, 0x1043A770, 0x1254C367),  # tables
}


def _peek(reader: Reader, at: int, size: int = _HEADER_BYTES) -> bytes:
    reader.seek(at)
    return reader.read(size)


def _avi_step(header: bytes) -> int | None:
    if header[:4] in (b"RIFF", b"LIST"):
        return 12
    size = int.from_bytes(header[4:8], "little")
    return 8 + size + size % 2 if _AVI_CHUNK.match(header) else None


def _flv_step(header: bytes) -> int | None:
    if header[:3] == b"FLV":  # where files were joined
        return 13
    is_tag = header[0] & 0x1F in (8, 9, 18) and header[8:11] == bytes(3)
    return 15 + int.from_bytes(header[1:4]) if is_tag else None


def _ebml_element(header: bytes) -> tuple[int, int, int | None]:
    """An element's id, the length of its header, and that of its content if it is stated."""
    id_bytes = 9 - header[0].bit_length()
    size_bytes = 9 - header[id_bytes].bit_length()
    unstated = (1 << 7 * size_bytes) - 1
    size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unstated
    name = int.from_bytes(header[:id_bytes])
    return name, id_bytes + size_bytes, None if size == unstated else size


def _ebml_step(header: bytes) -> int | None:
    name, length, size = _ebml_element(header)
    if name in _EBML_PARENTS or (name == _BLOCK_GROUP and header[length] in _IN_BLOCK_GROUP):
        return length
    if size is None:
        return None
    is_block = name in _EBML_BLOCKS and 0x80 < header[length] < 0xC0  # with a likely track number
    is_known = is_block or name in _EBML_OTHERS or (name in _EBML_NUMBERS and size <= 8)
    return length + size if is_known else None


# For each format, the step from a record to the next one or into a list, which is None for what is
# no record; and the most bytes by which a record starts before its packet's position.
RECORDS: dict[str, tuple[Callable[[bytes], int | None], int]] = {
    "avi": (_avi_step, 8),
    "flv": (_flv_step, 0),
    "matroska": (_ebml_step, 9),
}


class Chain:
    """The records that lie between the packets of a stream."""

    def __init__(
        self, reader: Reader, format: str, positions: np.ndarray, sizes: np.ndarray
    ) -> None:
        self._reader, self._format = reader, format
        self._step, self._lead = RECORDS[format]
        self._positions, self._sizes = positions.tolist(), sizes.tolist()

    def can_be_followed(self) -> bool:
        """Whether a packet is all of its record, unlike one that was laced, shortened or zipped."""
        first = range(min(len(self._positions) - 1, _TRIED_PACKETS))
        if self._format == "matroska":
            return all(map(self._fills_block, first))
        return any(map(self.leads_on, first))

    def leads_on(self, number: int) -> bool:
        """Whether records lead from this packet to the next, or from the last to the file's end."""
        if number + 1 == len(self._positions):
            return self._walk(number, self._reader.size)[-1] > self._reader.size - _HEADER_BYTES
        goal = self._positions[number + 1]
        at = self._walk(number, goal - self._lead)[-1]
        return goal - self._lead <= at <= goal and self._step_at(at) is not None

    def is_whole(self, number: int) -> bool:
        """Whether this packet ends where it should: where another record starts."""
        return self._step_at(self._end(number)) is not None

    def ends_with_a_record(self) -> bool:
        return self._walk(-1, self._reader.size)[-1] == self._reader.size

    def sizes_in_table(self, stream: int) -> list[int]:
        """The sizes of a stream's packets, as the table at the end of an AVI has them."""
        for at in self._walk(-1, self._reader.size):
            if (header := _peek(self._reader, at, 8))[:4] == b"idx1":
                data = self._reader.read(int.from_bytes(header[4:], "little"))
                entries = np.frombuffer(data, _AVI_ENTRY, len(data) // _AVI_ENTRY.itemsize)
                is_ours = np.isin(entries["id"], [b"%02ddc" % stream, b"%02ddb" % stream])
                return entries["size"][is_ours & (entries["size"] > 0)].tolist()
        return []

    def _fills_block(self, number: int) -> bool:
        """A block's length ends just before it. Its last seven bits are enough to compare."""
        (stated,) = _peek(self._reader, self._positions[number] - 1, 1)
        return (stated - _BLOCK_HEADER_BYTES - self._sizes[number]) % 128 == 0

    def _end(self, number: int) -> int:
        at, size = self._positions[number], self._sizes[number]
        if self._format == "flv":
            return at + (self._step_at(at) or 0)
        return at + size + (size % 2 if self._format == "avi" else _BLOCK_HEADER_BYTES)

    def _walk(self, number: int, stop: int) -> list[int]:
        """The places of the records after this packet, until one reaches `stop` or is none."""
        places = [at := self._end(number)]
        while at < stop and (step := self._step_at(at)):
            places.append(at := at + step)
        return places

    def _step_at(self, at: int) -> int | None:
        return self._step(_peek(self._reader, at).ljust(_HEADER_BYTES, b"\0"))


def holds_units(reader: Reader, start: int, size: int, length_size: int) -> bool:
    """Whether these bytes are exactly some H.264 or HEVC units, each after its length."""
    at, stop = start, start + size
    while at < stop and (length := int.from_bytes(_peek(reader, at, length_size))):
        at += length_size + length
    return at == stop


def stated_size(reader: Reader) -> int:
    """How long an AVI or Matroska file says that it is, or 0."""
    header, at = _peek(reader, 0), 0
    if header[:4] != b"RIFF":
        at = _ebml_step(header) or 0
        name, length, size = _ebml_element(_peek(reader, at).ljust(_HEADER_BYTES, b"\0"))
        return at + length + size if name == _SEGMENT and size else 0
    while header[:4] == b"RIFF":  # one for each gigabyte
        at += 8 + int.from_bytes(header[4:8], "little")
        header = _peek(reader, at)
    return at


class Counters:
    """The counters of the transport packets of `size` bytes from `start` to the one at `last`."""

    def __init__(self, reader: Reader, start: int, last: int, size: int) -> None:
        data = _peek(reader, start, min(max(last - start, 0) + size, _MOST_COUNTED_BYTES))
        rows = np.frombuffer(data, np.uint8, len(data) // size * size).reshape(-1, size)
        rows = rows[:, 4 * (size == 192) :]  # past Blu-ray's timestamp
        sync, high, low, flags, adaptation = rows[:, :5].T.astype(int)
        pids = (high & 0x1F) << 8 | low
        in_step = np.logical_and.accumulate(sync == 0x47)
        counted = np.flatnonzero(in_step & (flags & 0x10 > 0) & (pids != _NULL_PID))
        counted = counted[pids[counted].argsort(kind="stable")]
        skips = (np.diff(pids[counted]) == 0) & (np.diff(flags[counted]) % 16 > 1)
        before, after = counted[:-1][skips], counted[1:][skips]
        starts_frame, restarts = high[after] & 0x40 > 0, flags[after] % 16 == 0
        self._spans = start + before[~restarts] * size, start + after[~restarts] * size
        # Stuffing fills what a frame leaves of its last packet.
        length = adaptation[before].clip(max=183)
        is_stuffed = (flags[before] & 0x20 > 0) & (
            (length < 2) | (rows[before, 4 + length] == 0xFF)
        )
        is_broken = ~(starts_frame & is_stuffed)
        self._broken, self._restarts = pids[after][is_broken], (starts_frame & restarts)[is_broken]

    def break_a_frame(self, pid: int, may_restart: bool) -> bool:
        """Whether this counter skips before a frame has ended. At a join, it restarts from 0."""
        return pid in self._broken[~(self._restarts & may_restart)]

    def skip_across(self, start: int, stop: int) -> bool:
        """Whether a counter skips over any of these bytes, other than to start again from 0."""
        before, after = self._spans
        return bool(((before < stop) & (after > start)).any())
