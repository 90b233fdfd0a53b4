"""Which packet holds which frame, when it is shown, and where decoding can start."""

from bisect import bisect_right
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from framefeed.picture import Orientation

UNKNOWN = -(1 << 63)  # a position or a timestamp that the container does not give
HIDDEN = -1  # the frame of a packet that shows none


class Keyframe(NamedTuple):
    """Where decoding can start. The last three are for finding the packet."""

    packet: int
    frame: int  # the first that decoding from there gives
    pos: int
    pts: int
    dts: int


KEYFRAME = np.dtype([(field, "<i8") for field in Keyframe._fields])


@dataclass(frozen=True, eq=False)
class Index:
    """All that is known of a video stream without decoding it again.

    Packets are numbered in the order of decoding, frames in the order of display.
    """

    stream: int
    codec: str
    codec_long_name: str
    height: int
    width: int
    orientation: Orientation
    pixel_aspect: float
    parameters: int  # a digest of any that the first packet brings
    time_base: Fraction
    fps: float
    duration: float
    decoded: bool  # whether it took decoding every packet to tell which give frames
    ticks: np.ndarray  # for each frame, its timestamp in units of `time_base`
    packet_of: np.ndarray  # for each frame, as far as the file goes if it is cut short
    packet_sizes: np.ndarray
    gaps: np.ndarray  # the packets that no decoder can reach, since bytes before them are lost
    new_parameters: np.ndarray  # the packets that no seek may pass, since it would miss those
    keyframes: np.ndarray  # of KEYFRAME; the first starts frame 0

    def __len__(self) -> int:
        return len(self.ticks)

    @cached_property
    def timestamps(self) -> np.ndarray:
        """Each frame's time in seconds from the first."""
        elapsed = (self.ticks - self.ticks[0]).astype(np.float64)
        seconds = elapsed * self.time_base.numerator / self.time_base.denominator
        seconds.flags.writeable = False
        return seconds

    @cached_property
    def frame_of(self) -> np.ndarray:
        """For each packet, the first frame that it gives, or HIDDEN."""
        return frames_of_packets(self.packet_of, len(self.packet_sizes))

    @cached_property
    def horizon(self) -> np.ndarray:
        """For each packet, the last frame shown of those decoded up to it."""
        return np.maximum.accumulate(self.frame_of)

    @cached_property
    def reorder_depth(self) -> int:
        """The most frames that are decoded before another but shown after it."""
        shown = self.frame_of[self.frame_of != HIDDEN]
        return int((np.arange(len(shown)) - shown).max())

    def frames_at(self, seconds: np.ndarray) -> np.ndarray:
        """The frames on screen at these times."""
        return self.timestamps.searchsorted(seconds + self._slack(seconds), "right") - 1

    def frames_between(self, start: float | None, end: float | None) -> tuple[int, int]:
        """The half-open range of the frames that appear from `start` until `end` seconds."""
        bounds = np.array([start or 0, self.duration if end is None else min(end, self.duration)])
        first, stop = self.timestamps.searchsorted(bounds - self._slack(bounds)).tolist()
        return first, len(self) if end is None else stop

    def _slack(self, seconds: np.ndarray) -> np.ndarray:
        """What rounding may have cost: a time to float32, or a timestamp to a fine clock's tick."""
        tick = float(self.time_base)
        is_fine = tick <= 1e-3 and tick * self.fps < 0.5
        return np.abs(seconds) * 2.0**-23 + (tick / 2 if is_fine else 0)

    def gop_end(self, frame: int) -> int:
        """The next keyframe after `frame`, or else the number of frames that the file holds."""
        starts = self.keyframes["frame"].data
        following = bisect_right(starts, frame)
        return starts[following] if following < len(starts) else len(self.packet_of)

    def without_keyframes(self, packets: list[int]) -> "Index":
        return replace(self, keyframes=self.keyframes[~np.isin(self.keyframes["packet"], packets)])


def frames_of_packets(packet_of: np.ndarray, packets: int) -> np.ndarray:
    frame_of = np.full(packets, HIDDEN, np.int32)
    # Backwards, so that the first of a packet's frames is the last to be written.
    frame_of[packet_of[::-1]] = np.arange(len(packet_of))[::-1]
    return frame_of
