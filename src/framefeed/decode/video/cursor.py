"""A decoder at a known place in a video, which lets out only the frames that it can vouch for.

Decoding leaves the processor's caches cold, and Python at a third of its speed. So each step is
taken for many packets before the next begins, and frames come out in bursts.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

import av
import numpy as np
from av.codec.hwaccel import HWAccel

from framefeed.decode.files import File
from framefeed.decode.video.container import (
    MAX_REORDER_DEPTH,
    Container,
    packet_holding,
    packet_number,
)
from framefeed.decode.video.index import HIDDEN, Index, Keyframe
from framefeed.decode.video.packets import Packets
from framefeed.decode.video.parts import Parts
from framefeed.decode.video.schedule import Run

Burst = dict[int, av.VideoFrame]  # by frame, in order

_BURST_PIXELS = 1 << 22  # whose frames stay in the last-level cache until they are drawn
_LONGEST_BURST = 64
# glibc keeps twice as much free memory as the largest block that it has yet had back. Without this
# one, whose pages are never touched, each new decoder would fault in the frames of a burst afresh.
np.empty(4 * _BURST_PIXELS, np.uint8)

# The decoders that can be told, packet by packet, to skip a frame that no other refers to.
_SKIPPING_CODECS = {"h264", "hevc", "mpeg1video", "mpeg2video", "vp8"}
_SURELY_SKIPPING_CODECS = {"h264"}  # whose packets say outright that nothing refers to them
_NO_PICTURE = b"\0\0\0\1\x09"  # an H.264 delimiter, after a length or a start code alike


class Spoiled(Exception):
    """A packet did not give its frame, whole and in its turn."""

    def __init__(self, packet: int, cause: str) -> None:
        super().__init__(packet, cause)
        self.packet = packet
        self.cause = cause


class Cursor:
    """An open container and its decoder. After any exception it can only be closed.

    A `careful` cursor takes no shortcut that could fail, so what it finds wrong is wrong with the
    file. Any other may give up on a sound one.
    """

    def __init__(
        self, file: File, index: Index, threads: int, careful: bool, hwaccel: HWAccel | None
    ) -> None:
        self.threads, self.careful = threads, careful
        self._file, self._index, self._hwaccel = file, index, hwaccel
        # Memory views give plain ints, and faster than arrays give their own.
        self._frame_of = index.frame_of.data
        self._packet_of = index.packet_of.data
        self._horizon = index.horizon.data
        self._gaps = set(index.gaps.tolist())
        skipping_codecs = _SURELY_SKIPPING_CODECS if careful else _SKIPPING_CODECS
        self._skips = not index.decoded and index.codec in skipping_codecs
        # A careful cursor must find the first fault first, and a GPU has few frames to spare.
        self._burst = 1 if careful or hwaccel else _burst_length(index, threads)
        self._start: int | None = None  # the keyframe since which the decoder has run, if it does
        self._first = 0  # the frames before this one need an earlier keyframe
        self._newest = HIDDEN  # the last frame to have come out
        self._awaited: set[int] = set()  # the frames that are sure to come out
        self._waiting: deque[tuple[int, av.VideoFrame]] = deque()
        self._open()

    def is_on_the_way(self, run: Run) -> bool:
        """Whether decoding on from here gives the run's frames, and sooner than starting anew."""
        if self._start is None or not self._start <= run.start <= self._packets.number:
            return False
        under_way = self._awaited.union(frame for frame, _ in self._waiting)
        next_packet = self._packets.number
        return all(f in under_way or self._packet_of[f] >= next_packet for f in run.frames)

    def decode(self, run: Run, is_wanted: Callable[[int], bool], stay: bool) -> Iterator[Burst]:
        """Yield the run's frames in order, and the other wanted ones that come out among them.

        The last frames come out only if the decoder is drained, which loses its place, or fed more
        packets. `stay` chooses the second.
        """
        if not self.is_on_the_way(run):
            self._restart(run.keyframe)
        end = len(self._frame_of) if stay else run.last + 1
        goal = max(self._horizon[run.last], run.frames[-1])
        try:
            while (first := self._packets.number) < end:
                count = min(max(run.last + 1 - first, 1), self._burst)
                packets = self._packets.read(count, run.last)
                skips = self._admit(first, packets, is_wanted)
                self._receive(first, self._feed(first, packets, skips), is_wanted)
                if stay and self._newest >= goal:
                    break
                if 2 * len(self._waiting) > self._burst:
                    yield self._confirmed()
            else:
                self._drain(is_wanted)
        except Spoiled:
            yield self._confirmed()
            raise
        yield self._confirmed()

    def close(self) -> None:
        self._waiting.clear()
        self._container.close()

    def _open(self) -> None:
        self._container = Container(self._file, self._index.stream, self._hwaccel)
        self._packets = Packets(self._container, self._index)
        self._parts = Parts(self._container, self._index.parameters)
        self._is_skipping = False
        # Extra depth holds each frame back until its thread has finished marking any damage.
        depth = MAX_REORDER_DEPTH if self._index.decoded else self._index.reorder_depth
        try:
            self._decoder = self._container.open_decoder(
                threads=self.threads,
                reorder_depth=depth + self.threads - 1,
                fussy=self.threads > 1 and not self.careful,
            )
        except BaseException:
            self._container.close()
            raise

    def _reopen(self) -> None:
        self._container.close()
        self._open()

    def _restart(self, keyframe: Keyframe) -> None:
        start = keyframe.packet
        if start < self._packets.number and not self._parts.can_go_back:
            self._reopen()
        if (self.careful or self._index.decoded) and self._packets.number == 0 < start:
            self._prime()
        if not self._packets.seek(keyframe):
            self._reopen()
            self._packets.wind_to(start)
        self._decoder.flush_buffers()
        self._parts.restart()
        self._start, self._first, self._newest = start, keyframe.frame, HIDDEN
        self._awaited.clear()
        self._waiting.clear()

    def _prime(self) -> None:
        """Some streams state their parameters, or their encoder's quirks, only at the start."""
        with suppress(av.FFmpegError):
            self._decoder.decode(*self._packets.read(1))

    def _admit(
        self, first: int, packets: list[av.Packet], is_wanted: Callable[[int], bool]
    ) -> list[bool]:
        """Check the packets from number `first` on, and say of each whether it may be skipped."""
        skips = []
        for number, packet in enumerate(packets, first):
            packet.pts = number  # it comes back on the packet's frame
            frame = self._frame_of[number]
            is_reachable = frame >= self._first
            if packet.is_corrupt and is_reachable and self._container.marks_only_cuts:
                raise Spoiled(number, "the file is cut short")  # which decoders may not notice
            if number in self._gaps and not 0 < number == self._start:
                raise Spoiled(number, "a stretch is missing from the file")
            if packet.is_keyframe:
                self._parts.note(number, packet)
            skip = self._skips and number != self._start and not (is_reachable and is_wanted(frame))
            if is_reachable and not skip:
                self._awaited.add(frame)
            skips.append(skip)
        return skips

    def _feed(
        self, first: int, packets: list[av.Packet], skips: list[bool]
    ) -> list[list[av.VideoFrame]]:
        """What comes out of the decoder after each packet."""
        decoder, outputs = self._decoder, []
        for packet, skip in zip(packets, skips, strict=True):
            if skip != self._is_skipping:
                decoder.skip_frame, self._is_skipping = "NONREF" if skip else "DEFAULT", skip
            try:
                outputs.append(decoder.decode(packet))
            except av.FFmpegError as error:
                if not self._may_fail(number := first + len(outputs)):
                    raise self._refusal(number, error) from error
                outputs.append([])
        return outputs

    def _may_fail(self, packet: int) -> bool:
        """What needs an earlier keyframe may. What an edit list hides may be needed."""
        frame = self._frame_of[packet]
        is_hidden = frame == HIDDEN and not self._index.decoded
        return frame < self._first and not is_hidden and self.threads == 1

    def _drain(self, is_wanted: Callable[[int], bool]) -> None:
        last = self._packets.number - 1
        try:
            pictures = [*self._wait_for_threads(), *self._decoder.decode(None)]
        except av.FFmpegError as error:
            raise self._refusal(last, error) from error
        self._receive(last, [pictures], is_wanted)
        if self._awaited:
            raise self._loss()
        self._start, self._newest = None, len(self._packet_of)  # No frame is still to come.

    def _wait_for_threads(self) -> Iterator[av.VideoFrame]:
        """Or H.264 would drain its last frames before their threads have marked any damage."""
        if self.threads > 1 and self._index.codec == "h264":
            self._decoder.skip_frame, self._is_skipping = "NONREF", True  # so that none is an error
            for _ in range(self.threads - 1):
                yield from self._decoder.decode(packet_holding(_NO_PICTURE))

    def _receive(
        self, first: int, outputs: list[list[av.VideoFrame]], is_wanted: Callable[[int], bool]
    ) -> None:
        """Check the frames that came out after each packet from number `first` on."""
        awaited, following = self._awaited, None  # which leaves no room for a lost frame
        for fed, pictures in enumerate(outputs, first):
            for picture in pictures:
                frame = self._frame_from(packet := packet_number(picture, fed))
                if frame < self._first:
                    continue
                if picture.is_corrupt:
                    raise Spoiled(packet, "the decoder had to paint over damage")
                if packet == self._start and frame > 0 and not picture.key_frame:
                    raise Spoiled(packet, "a keyframe depends on earlier frames")
                awaited.discard(frame)
                if frame <= self._newest:
                    raise Spoiled(packet, "frames come out in another order than their timestamps")
                if frame != following and awaited and min(awaited) < frame:
                    raise self._loss()
                self._newest, following = frame, frame + 1
                if is_wanted(frame):
                    self._parts.mend(packet, picture)
                    self._waiting.append((frame, picture))

    def _confirmed(self) -> Burst:
        """Release each frame for which all that were decoded before it have passed.

        A frame can come out before the damaged one that it was predicted from.
        """
        waiting, burst = self._waiting, {}
        while waiting and self._horizon[self._packet_of[waiting[0][0]]] <= self._newest:
            frame, burst[frame] = waiting.popleft()
        return burst

    def _frame_from(self, packet: int) -> int:
        following = self._newest + 1
        if 0 < following < len(self._packet_of) and self._packet_of[following] == packet:
            return following  # which need not be the first frame of that packet
        return self._frame_of[packet]

    def _refusal(self, packet: int, error: av.FFmpegError) -> Spoiled:
        self._container.check_frame_size()
        return Spoiled(packet, f"the decoder refused its data ({error.strerror})")

    def _loss(self) -> Spoiled:
        return Spoiled(self._packet_of[min(self._awaited)], "the decoder gave no picture")


def _burst_length(index: Index, threads: int) -> int:
    """A decoder's threads have only a packet each to go on with while a burst is drawn."""
    longest = _LONGEST_BURST if threads == 1 else threads
    return min(max(_BURST_PIXELS // (index.height * index.width), 1), longest)
