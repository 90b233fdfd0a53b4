"""Giving each part of a joined video its own colour tags.

Decoders keep the last tags that they saw, and put them on frames that state none. So where a
keyframe brings other parameters than the video's first, a decoder with no past is asked instead.
"""

import zlib
from collections import deque
from contextlib import closing, suppress
from functools import cached_property
from typing import NamedTuple

import av
from av.bitstream import BitStreamFilterContext

from framefeed.decode.video.container import Container, max_pixels, packet_holding
from framefeed.decode.video.pictures import UNTAGGED, ColourTags, colour_tags_of, retag

# For each codec whose tags linger, the filters that make a keyframe stand alone and mark its
# parameter sets or sequence header.
_FILTERS = {
    "h264": "h264_mp4toannexb,extract_extradata",
    "hevc": "hevc_mp4toannexb,extract_extradata",
    "av1": "extract_extradata",
    "mpeg2video": "extract_extradata",
    "mpeg4": "extract_extradata",
}
# In MP4 and its like, units follow their lengths. By first byte: the mask, and an SPS's value.
_SEQUENCE_SETS = {"h264": (0x1F, 7), "hevc": (0x7E, 33 << 1)}
_PARTS_IN_A_DECODER = 128  # more than it can hold frames, and a burst of packets besides
_HASTY = {"skip_loop_filter": "all", "skip_idct": "all", "flags2": "+showall"}


class _Part(NamedTuple):
    start: int  # packet
    digest: int  # of its parameters
    keyframe: av.Packet


class Parts:
    """Follows the packets that go to a container's decoder, and mends the frames that come out."""

    def __init__(self, container: Container, first_digest: int) -> None:
        self._container = container
        self._keyframes = Keyframes(container)
        self._first_digest = first_digest
        self._container_tags = colour_tags_of(container.stream.codec_context)
        self._parts: deque[_Part] = deque(maxlen=_PARTS_IN_A_DECODER)  # since the first
        self._tags: dict[int, ColourTags | None] = {}  # by digest

    @property
    def can_go_back(self) -> bool:
        """Whether the decoder is still fit for earlier keyframes, which may not restate theirs."""
        return not (self._parts and (self._tags or not self._first_digest))

    def restart(self) -> None:
        """Packets will come from elsewhere, to a decoder that keeps its last parameters."""
        if self._parts:
            last = self._parts.pop()
            self._parts.clear()
            self._parts.append(last._replace(start=0))

    def note(self, number: int, keyframe: av.Packet) -> None:
        digest, alone = self._keyframes.news(keyframe)
        current = self._parts[-1].digest if self._parts else self._first_digest
        if alone is not None and digest != current:
            self._parts.append(_Part(number, digest, alone))

    def mend(self, number: int, picture: av.VideoFrame) -> None:
        if not self._parts or colour_tags_of(picture) == UNTAGGED:
            return
        # Even a frame of the first part may have been given later tags on its way out.
        part = next((part for part in reversed(self._parts) if part.start <= number), None)
        digest = self._first_digest if part is None else part.digest
        if digest not in self._tags:
            stated = self._stated_first if part is None else self._stated_in(part.keyframe)
            self._tags[digest] = stated and self._filled(stated)
        if tags := self._tags[digest]:
            retag(picture, tags)

    def _filled(self, stated: ColourTags) -> ColourTags:
        """A container's tags fill in for a part's, unless they only repeat the first part's."""
        fields = zip(stated, UNTAGGED, self._container_tags, self._stated_first, strict=True)
        return ColourTags._make(
            outer if own == none and outer != first else own for own, none, outer, first in fields
        )

    @cached_property
    def _stated_first(self) -> ColourTags:
        with closing(Container(self._container.file, self._container.stream.index)) as again:
            first = next((packet for packet in again.packets() if packet.is_keyframe), None)
            alone = None if first is None else Keyframes(again).isolate(first)
        return (None if alone is None else self._stated_in(alone)) or UNTAGGED

    def _stated_in(self, alone: av.Packet) -> ColourTags | None:
        decoder = av.CodecContext.create(self._container.stream.codec_context.codec)
        assert isinstance(decoder, av.VideoCodecContext)
        decoder.options = {"max_pixels": max_pixels(), **_HASTY}
        decoder.thread_count = 1
        with suppress(av.FFmpegError):
            for frame in decoder.decode(alone) or decoder.decode(None):
                return colour_tags_of(frame)
        return None


class Keyframes:
    """Takes a stream's keyframes out of their container."""

    def __init__(self, container: Container) -> None:
        self._stream = container.stream
        decoder = container.stream.codec_context
        self._codec = decoder.codec.canonical_name
        self._has_lengths = (
            self._codec in _SEQUENCE_SETS and (decoder.extradata or b"")[:1] == b"\1"
        )

    def news(self, keyframe: av.Packet) -> tuple[int, av.Packet | None]:
        """If it brings parameters, their digest and the keyframe alone. Else 0 and None."""
        alone = self.isolate(keyframe) if self._may_bring_parameters(keyframe) else None
        if alone is None or not alone.has_sidedata("new_extradata"):
            return 0, None
        return zlib.crc32(alone.get_sidedata("new_extradata")), alone

    def isolate(self, keyframe: av.Packet) -> av.Packet | None:
        """A packet that needs nothing from the container."""
        copy = packet_holding(memoryview(keyframe))  # for a filter to use up
        if keyframe.has_sidedata("new_extradata"):
            copy.set_sidedata(keyframe.get_sidedata("new_extradata"))
        with suppress(av.FFmpegError):  # damage is for the decoder to report
            return next(iter(self._filter.filter(copy)), None)
        return None

    @cached_property
    def _filter(self) -> BitStreamFilterContext:
        return BitStreamFilterContext(_FILTERS[self._codec], self._stream)

    def _may_bring_parameters(self, keyframe: av.Packet) -> bool:
        """Most keyframes do not, and filtering them would cost a short read several percent."""
        if not self._has_lengths or keyframe.has_sidedata("new_extradata"):
            return self._codec in _FILTERS
        (mask, sequence_set), data, at = _SEQUENCE_SETS[self._codec], memoryview(keyframe), 0
        while at + 4 < len(data):
            if data[at + 4] & mask == sequence_set:
                return True
            at += 4 + int.from_bytes(data[at : at + 4])
        return False
