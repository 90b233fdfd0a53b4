"""Reading packets by number. Seeking is only ever a shortcut: each landing is checked."""

from bisect import bisect
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Final

import av

from framefeed.decode.video.container import Container
from framefeed.decode.video.index import UNKNOWN, Index, Keyframe
from framefeed.errors import MediaError

_SEEK_BY_BYTES = {"mpegts", "mpeg", "h264", "hevc", "m4v", "mpegvideo"}
# Side data that the packets after it depend on, even past a keyframe.
_LASTING_SIDE_DATA: Final = ("new_extradata", "palette")
_MOST_AHEAD, _MOST_BYTES_AHEAD = 64, 1 << 20


class Packets:
    """The packets of a container that has just been opened. `number` is that of the next."""

    def __init__(self, container: Container, index: Index) -> None:
        self.number = 0
        self._container = container
        self._time_base = container.stream.time_base or 1
        self._sizes = index.packet_sizes.data
        self._barriers = index.new_parameters.tolist()
        self._upcoming = container.packets()
        self._ahead: list[av.Packet] = []

    def read(self, count: int, last: int = 0) -> list[av.Packet]:
        """The next `count` packets. All up to `last` must be read before any seek."""
        ahead, start = self._ahead, self.number
        if len(ahead) < count:
            # Decoding drives the demuxer out of the cache, so taking turns triples its cost.
            sizes = self._sizes[start : last + 1][:_MOST_AHEAD]
            worthwhile = min(len(sizes), _MOST_BYTES_AHEAD // max(sizes, default=1))
            ahead += islice(self._upcoming, max(worthwhile, count) - len(ahead))
        packets, self._ahead = ahead[:count], ahead[count:]
        self.number += count
        if [packet.size for packet in packets] != self._sizes[start : self.number].tolist():
            raise MediaError(self._container.name, "the file has changed since it was opened")
        return packets

    def seek(self, keyframe: Keyframe) -> bool:
        """Make `keyframe` the next packet. If that fails, the container is of no further use."""
        if keyframe.packet == self.number:
            return True
        number = keyframe.packet
        if bisect(self._barriers, self.number - 1) != bisect(self._barriers, number):
            if number > self.number:
                self.wind_to(number)
            return number == self.number
        demuxer, stream = self._container.demuxer, self._container.stream
        for offset, by_bytes in self._ways_to(keyframe):
            with suppress(av.FFmpegError):
                demuxer.seek(offset, stream=stream, unsupported_byte_offset=by_bytes)
                self._upcoming = self._container.packets()
                if self._find(keyframe):
                    return True
        return False

    def wind_to(self, number: int) -> None:
        """Read on until packet `number` is the next."""
        packets = _carry_side_data(self._upcoming)
        for _ in range(number - self.number):
            next(packets, None)
        self._put_back(next(packets, None), number)

    def _ways_to(self, keyframe: Keyframe) -> Iterator[tuple[int, bool]]:
        """Offsets to seek to, and whether each is in bytes. Formats differ in which works."""
        _, _, position, pts, dts = keyframe
        if position != UNKNOWN and self._container.format in _SEEK_BY_BYTES:
            yield position, True
        if pts != UNKNOWN:
            yield pts, False
        if dts != UNKNOWN:
            yield dts, False
            yield max(dts - int(1 / self._time_base), UNKNOWN), False

    def _find(self, keyframe: Keyframe) -> bool:
        """Read on to this packet, since a seek may land early. False if it landed late."""
        number, _, position, pts, _ = keyframe
        for packet in _carry_side_data(self._upcoming):
            if position == UNKNOWN:  # as for most packets of an MPEG program stream
                is_there, is_past = packet.pts == pts, (packet.dts or 0) > pts
            else:
                # An edit list can play the same bytes twice. Elsewhere, pts may be made up anew.
                is_on_time = packet.pts == pts or not self._container.is_mp4
                is_there = packet.pos == position and is_on_time
                is_past = (packet.pos or 0) > position
            if is_there and packet.size == self._sizes[number]:
                self._put_back(packet, number)
                return True
            if is_past:
                break
        return False

    def _put_back(self, packet: av.Packet | None, number: int) -> None:
        self._upcoming = chain([] if packet is None else [packet], self._upcoming)
        self.number = number


def _carry_side_data(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    """Give each packet the lasting side data of those before it, which may be thrown away."""
    lasting = {}
    for packet in packets:
        for kind in _LASTING_SIDE_DATA:
            if packet.has_sidedata(kind):
                lasting[kind] = packet.get_sidedata(kind)
            elif kind in lasting:
                packet.set_sidedata(lasting[kind])
        yield packet
