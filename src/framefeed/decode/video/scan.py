"""Building an index: from the packets alone where they tell the truth, else by decoding them."""

from contextlib import closing
from itertools import chain, islice

import numpy as np

from framefeed.decode.files import File
from framefeed.decode.video.container import (
    MAX_REORDER_DEPTH,
    Container,
    ffmpeg_errors,
)
from framefeed.decode.video.glance import declared_depth, first_look
from framefeed.decode.video.index import HIDDEN, KEYFRAME, Index, frames_of_packets
from framefeed.decode.video.listing import Listing, list_packets
from framefeed.decode.video.timing import ascends, extend_past_cut, time_frames
from framefeed.errors import MediaError

_MAX_REORDERING = 32  # frames; any more is a jump in the clock
_NO_PIXELS = {"skip_loop_filter": "all", "skip_idct": "all"}


def scan(file: File, stream: int | None) -> Index:
    """The index of a video stream: the main one, if `stream` is None."""
    with ffmpeg_errors(file.name):
        with closing(Container(file, stream)) as container:
            upcoming = container.readable_packets()
            if (first := next(upcoming, None)) is None:
                raise MediaError(file.name, "its video stream has no frames")
            look = first_look(container, first)
            listing = list_packets(container, chain([first], upcoming))
        packets = listing.packets
        is_key = packets["is_keyframe"].copy()
        packet_of = None if look.may_hold_fields else _order_by_timestamps(listing)
        depth = 0
        # Careless muxers stamp packets in the order of decoding.
        if look.may_reorder and (packet_of is None or ascends(packets["pts"])):
            depth = declared_depth(file, listing.stream)
            packet_of = None if depth else packet_of
        decoded = packet_of is None
        if packet_of is None:
            packet_of, starts_afresh = _order_by_decoding(file, listing)
            is_key &= starts_afresh

    timing = time_frames(packets, packet_of, listing.clock, depth)
    present = len(packet_of)
    if listing.lost:
        timing, present = extend_past_cut(timing, listing.lost, packets["dts"][-1])
    packet_of = packet_of[:present].astype(np.int32)
    return Index(
        stream=listing.stream,
        codec=listing.codec.canonical_name,
        codec_long_name=listing.codec.long_name,
        height=look.height,
        width=look.width,
        orientation=look.orientation,
        pixel_aspect=look.pixel_aspect,
        colour_tags=look.colour_tags,
        decoded=decoded,
        packet_of=packet_of,
        packet_sizes=packets["size"].astype(np.int32),
        before_gaps=_before_gaps(packets),
        keyframes=_keyframes(packets, packet_of, is_key),
        **timing._asdict(),
    )


def _order_by_timestamps(listing: Listing) -> np.ndarray | None:
    """The packet of each frame, if the packets' timestamps can be believed."""
    packets = listing.packets
    pts, is_key = packets["pts"], packets["is_keyframe"]
    shown = np.flatnonzero(~packets["is_discard"])
    if not (listing.trusted and len(shown) and is_key[0]) or packets["is_corrupt"].any():
        return None
    order = pts[shown].argsort(kind="stable")
    packet_of = shown[order]
    if not ascends(pts[packet_of]) or pts[packet_of[0]] < pts[0]:
        return None
    if np.abs(order - np.arange(len(order))).max() > _MAX_REORDERING:
        return None
    # Where the clock jumps back, a keyframe is shown before frames that were decoded before it.
    newest = np.maximum.accumulate(pts[shown])
    return None if (is_key[shown] & (pts[shown] < newest)).any() else packet_of


def _order_by_decoding(file: File, listing: Listing) -> tuple[np.ndarray, np.ndarray]:
    """The packet of each frame, and for each packet whether its frame needs no earlier one."""
    packets = listing.packets
    starts_afresh = np.zeros(len(packets), bool)
    sound: list[int] = []
    failed: set[int] = set()
    with closing(Container(file, listing.stream)) as container:
        container.open_decoder(reorder_depth=MAX_REORDER_DEPTH, options=_NO_PIXELS)
        for packet, frame in container.decode(islice(container.readable_packets(), len(packets))):
            if frame is None:
                failed.add(packet)
            else:
                sound.append(packet)
                starts_afresh[packet] = frame.key_frame
    if not sound:
        raise MediaError(file.name, "none of its frames can be decoded")

    # A damaged frame keeps its number. Failures before the first frame are what a cut left behind.
    damaged: list[int] = []
    for packet in sorted(set(range(sound[0], len(packets))).difference(sound)):
        # Decoders drop without a word the B-frames that refer to a frame which failed.
        if packet in failed or damaged[-1:] == [packet - 1]:
            damaged.append(packet)
    if ascends(packets["pts"][sound]):
        places = packets["pts"][sound].searchsorted(packets["pts"][damaged])
    else:
        places = np.searchsorted(np.maximum.accumulate(sound), damaged)
    return np.insert(sound, places, damaged), starts_afresh


def _before_gaps(packets: np.ndarray) -> np.ndarray:
    """Where a transport stream's counters and its clock both skip, in the middle of a GOP.

    The packet there may be partial, and those after it lack their references. Decoders often say
    nothing of either.
    """
    if not packets["is_corrupt"][:-1].any():
        return np.empty(0, np.int32)
    steps = np.diff(packets["dts"].astype(float))
    jumps = (steps < 0) | (steps > 1.5 * np.median(steps))
    # FFmpeg's mark falls on one of the two packets before the gap.
    marked = np.convolve(packets["is_corrupt"], [1, 1])[: len(steps)] > 0
    return np.flatnonzero(jumps & marked & ~packets["is_keyframe"][1:]).astype(np.int32)


def _keyframes(packets: np.ndarray, packet_of: np.ndarray, is_key: np.ndarray) -> np.ndarray:
    frame_of = frames_of_packets(packet_of, len(packets))
    # A keyframe that an edit list hides starts the first frame that is shown after it.
    shown_or_never = np.where(frame_of == HIDDEN, len(packet_of), frame_of)
    first_shown = np.minimum.accumulate(shown_or_never[::-1])[::-1]
    starts = np.where(frame_of == HIDDEN, first_shown, frame_of)

    numbers = np.flatnonzero(is_key)
    if not len(numbers) or starts[numbers[0]] > 0:  # the stream begins in the middle of a GOP
        numbers = np.union1d([0], numbers)
        starts[0] = 0
    keyframes = np.empty(len(numbers), KEYFRAME)
    keyframes["packet"] = numbers
    keyframes["frame"] = np.maximum.accumulate(starts[numbers])
    for field in ("pos", "pts", "dts"):
        keyframes[field] = packets[field][numbers]
    return keyframes
