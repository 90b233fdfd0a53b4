"""Reading packets by number. Seeking is only ever a shortcut: each landing is checked."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain

import av
import numpy as np

from framefeed.decode.video.container import Container
from framefeed.decode.video.index import UNKNOWN, Index
from framefeed.errors import MediaError

_SEEK_BY_BYTES = {"mpegts", "mpeg", "h264", "hevc", "m4v", "mpegvideo"}
# Side data that the packets after it depend on, even past a keyframe.
_LASTING_SIDE_DATA = ("new_extradata", "palette")


class Packets:
    """The packets of a container that has just been opened. `number` is that of the next."""

    def __init__(self, container: Container, index: Index) -> None:
        self.number = 0
        self._container = container
        self._sizes = memoryview(index.packet_sizes)
        self._upcoming = container.packets()

    def read(self) -> av.Packet:
        packet = next(self._upcoming, None)
        if packet is None or packet.size != self._sizes[self.number]:
            raise MediaError(self._container.name, "the file has changed since it was opened")
        self.number += 1
        return packet

    def seek(self, keyframe: np.void) -> bool:
        """Make `keyframe` the next packet. If that fails, the container is of no further use."""
        number, _, position, pts, dts = keyframe.item()
        if number == self.number:
            return True
        if position == UNKNOWN:
            return False
        demuxer, stream = self._container.demuxer, self._container.stream
        attempts = [(position, True)] if demuxer.format.name in _SEEK_BY_BYTES else []
        attempts += [(stamp, False) for stamp in dict.fromkeys((pts, dts)) if stamp != UNKNOWN]
        for offset, by_bytes in attempts:
            with suppress(av.FFmpegError):
                demuxer.seek(offset, stream=stream, unsupported_byte_offset=by_bytes)
                self._upcoming = self._container.packets()
                if self._find(number, position, pts):
                    return True
        return False

    def wind_to(self, number: int) -> None:
        """Read on until packet `number` is the next."""
        packets = _carry_side_data(self._upcoming)
        for _ in range(number - self.number):
            next(packets, None)
        self._put_back(next(packets, None), number)

    def _find(self, number: int, position: int, pts: int) -> bool:
        """Read on to this packet, since a seek may land early. False if it landed late."""
        for packet in _carry_side_data(self._upcoming):
            if packet.pos is not None and packet.pos > position:
                break
            # An edit list can play the same bytes twice. Made-up timestamps differ after a seek.
            is_on_time = packet.pts == pts or not self._container.is_mp4
            if packet.pos == position and packet.size == self._sizes[number] and is_on_time:
                self._put_back(packet, number)
                return True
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
