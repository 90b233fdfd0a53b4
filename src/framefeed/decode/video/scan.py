"""Building an index: from the packets alone where they tell the truth, else by decoding them."""

from contextlib import closing
from itertools import chain, islice, pairwise

import numpy as np

from framefeed.decode.files import File
from framefeed.decode.video.container import (
    MAX_REORDER_DEPTH,
    Container,
    ffmpeg_errors,
)
from framefeed.decode.video.gaps import find_gaps
from framefeed.decode.video.glance import declared_depth, first_look
from framefeed.decode.video.index import HIDDEN, KEYFRAME, UNKNOWN, Index, frames_of_packets
from framefeed.decode.video.listing import Listing, list_packets
from framefeed.decode.video.parts import Keyframes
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
            parameters, _ = Keyframes(container).news(first)
            look = first_look(container, first)
            listing = list_packets(container, chain([first], upcoming))
            found = find_gaps(container, listing.packets)
        packets = listing.packets
        is_key = packets["is_keyframe"].copy()
        partial = [gap.packet for gap in found if not gap.is_whole]
        is_key[partial] = False
        following = [gap.packet + 1 for gap in found if gap.packet + 1 < len(packets)]
        gaps = np.array(sorted({*partial, *following}), np.int32)
        packet_of = None if look.may_hold_fields else _order_by_timestamps(listing)
        depth = 0
        # Careless muxers stamp packets in the order of decoding.
        if look.may_reorder and (packet_of is None or ascends(packets["pts"])):
            depth = declared_depth(file, listing.stream)
            packet_of = None if depth else packet_of
        decoded = packet_of is None
        if packet_of is None:
            packet_of, starts_afresh = _order_by_decoding(file, listing, gaps, is_key)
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
        parameters=parameters,
        decoded=decoded,
        packet_of=packet_of,
        packet_sizes=packets["size"].astype(np.int32),
        gaps=gaps,
        new_parameters=np.array(listing.new_parameters, np.int32),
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


def _order_by_decoding(
    file: File, listing: Listing, gaps: np.ndarray, is_key: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The packet of each frame, and for each packet whether its frame needs no earlier one."""
    packets = listing.packets
    starts_afresh = np.zeros(len(packets), bool)
    sound: list[int] = []
    failed: set[int] = set()
    with closing(Container(file, listing.stream)) as container:
        decoder = container.open_decoder(reorder_depth=MAX_REORDER_DEPTH, options=_NO_PIXELS)
        upcoming = container.readable_packets()
        # Across a gap, a decoder would shuffle the spoiled frames in among those before it.
        for start, stop in pairwise(np.union1d(gaps, [0, len(packets)]).tolist()):
            spoiled = int(np.append(is_key[start:stop], True).argmax()) if start in gaps else 0
            failed.update(range(start, start + spoiled))
            for place, frame in container.decode(islice(upcoming, spoiled, stop - start)):
                packet = start + spoiled + place
                if frame is None:
                    failed.add(packet)
                else:
                    sound.append(packet)
                    starts_afresh[packet] = frame.key_frame
            decoder.flush_buffers()
    if not sound:
        raise MediaError(file.name, "none of its frames can be decoded")

    # A damaged frame keeps its number. Failures before the first frame are what a cut left behind.
    damaged: list[int] = []
    for packet in sorted(
        set(range(min(sound[0], gaps.min(initial=sound[0])), len(packets))).difference(sound)
    ):
        # Decoders drop without a word the B-frames that refer to a frame which failed.
        if packet in failed or damaged[-1:] == [packet - 1]:
            damaged.append(packet)
    places = np.searchsorted(np.maximum.accumulate(sound), damaged)
    if ascends(shown := packets["pts"][sound]):
        due = packets["pts"][damaged]
        places = np.where(due == UNKNOWN, places, shown.searchsorted(due))
    return np.insert(sound, places, damaged), starts_afresh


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
