"""Ordinary files that break other readers, and the sequential decode to hold them to."""

import os
from fractions import Fraction

import av
import numpy as np

from framefeed.decode.video.source import VideoSource
from tests.videos import add_video_stream, numbered_frame, write_video

os.environ.setdefault("SVT_LOG", "0")

FRAMES = 50
OPEN_H264 = {"x264-params": "open-gop=1:b-adapt=0"}


def remux(source, destination, edit=list, options=None):
    """Copy the video packets, after `edit` has changed their list."""
    with av.open(str(source)) as old, av.open(str(destination), "w", options=options) as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for packet in edit([packet for packet in old.demux(video=0) if packet.size]):
            packet.stream = stream
            new.mux(packet)
    return destination


def shifted(frames):
    """An edit that moves the clock on by so many frames. MP4 hides those that fall before zero."""

    def edit(packets):
        ticks = round(frames / 30 / packets[0].time_base)
        for packet in packets:
            packet.pts += ticks
            packet.dts = None if packet.dts is None else packet.dts + ticks
        return packets

    return edit


def stamped_in_decode_order(packets):
    for packet in packets:
        packet.pts = packet.dts
    return shifted(2)(packets)


def with_repeated_pts(packets):
    packets[20].pts = packets[20].dts = packets[19].pts
    return packets


def all_flagged_as_keyframes(packets):
    for packet in packets:
        packet.is_keyframe = True
    return packets


def joined(path, *parts):
    """Transport streams one after another, as `cat` joins them."""
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def numbered(first, stop, height=64, width=96):
    return [numbered_frame(number, height, width) for number in range(first, stop)]


def _encoded(**settings):
    return lambda path: write_video(path, FRAMES, **settings)


def _remuxed(edit, via=".mp4", **settings):
    def make(path):
        return remux(write_video(path.with_suffix(f".from{via}"), FRAMES, **settings), path, edit)

    return make


def _clock_jump(path):
    late = write_video(path.with_suffix(".a.ts"), 24, times=range(9000, 10_000, 40))
    return joined(path, late, write_video(path.with_suffix(".b.ts"), numbered(24, FRAMES)))


def _size_change(path):
    first = write_video(path.with_suffix(".a.ts"), 24, times=range(200, 2000, 40))
    rest = numbered(24, FRAMES, 96, 128)
    times = range(1160, 3000, 40)
    return joined(
        path, first, write_video(path.with_suffix(".b.ts"), rest, height=96, width=128, times=times)
    )


def _packed_xvid(path):
    """Each B-frame rides in the packet before it, and leaves a stub in its own place."""

    def pack(packets):
        data = [bytes(packet) for packet in packets]
        start = b"\0\0\1\xb6"
        data[0] = data[0].replace(start, b"\0\0\1\xb2DivX503b1393p" + start, 1)
        for at in range(1, len(data)):
            if packets[at].pts < packets[at - 1].pts:
                data[at - 1] += data[at]
                data[at] = start + b"\x40\x4f\xff"
        packed = [packet_of(content) for content in data]
        for at, (new, old) in enumerate(zip(packed, packets, strict=True)):
            new.pts = new.dts = at
            new.time_base, new.is_keyframe = Fraction(1, 30), old.is_keyframe
        return packed

    return _remuxed(pack, ".avi", codec="mpeg4", b_frames=1)(path)


def packet_of(data):
    packet = av.Packet(len(data))
    packet.update(data)
    return packet


UNEVEN_TIMES = np.cumsum([0, *[33, 50, 20, 100, 40] * 10]).tolist()[:FRAMES]

KINDS = {
    "b_frames.mp4": _encoded(b_frames=3),
    "no_b_frames.mp4": _encoded(b_frames=0),
    "one_gop.mp4": _encoded(gop=250),
    "all_intra.mp4": _encoded(gop=1),
    "open_gop.mp4": _encoded(options=OPEN_H264, b_frames=3, gop=10),
    "open_gop.mkv": _encoded(options=OPEN_H264, b_frames=3, gop=10),
    "open_gop.ts": _encoded(options=OPEN_H264, b_frames=3, gop=10),
    "intra_refresh.mp4": _encoded(options={"x264-params": "intra-refresh=1"}, b_frames=0),
    "interlaced.mp4": _encoded(options={"x264-params": "interlaced=1"}),
    "fragmented.mp4": _encoded(container_options={"movflags": "frag_keyframe+empty_moov"}),
    "indexed_fragments.mp4": _encoded(container_options={"movflags": "dash+global_sidx"}),
    "variable_rate.mp4": _encoded(times=UNEVEN_TIMES),
    "no_cues.mkv": _encoded(container_options={"live": "1"}),
    "h264.avi": _encoded(),
    "h264.flv": _encoded(),
    "raw.h264": _encoded(),
    "hevc_open_gop.mp4": _encoded(codec="libx265", b_frames=3, gop=10),
    "hevc_layers.mkv": _encoded(
        codec="libx265", b_frames=3, gop=24, options={"x265-params": "temporal-layers=3"}
    ),
    "hevc.ts": _encoded(codec="libx265"),
    "vp8.webm": _encoded(codec="libvpx"),
    "vp9.webm": _encoded(codec="libvpx-vp9"),
    "vp9.mp4": _encoded(codec="libvpx-vp9"),
    "av1.mp4": _encoded(codec="libsvtav1", gop=17),
    "mpeg2.ts": _encoded(codec="mpeg2video"),
    "mpeg2.mpg": _encoded(codec="mpeg2video"),
    "mpeg4.avi": _encoded(codec="mpeg4"),
    "mpeg4.mp4": _encoded(codec="mpeg4"),
    "packed_xvid.avi": _packed_xvid,
    "wmv.asf": _encoded(codec="wmv2"),
    "mjpeg.avi": _encoded(codec="mjpeg", pixel_format="yuvj420p"),
    "prores.mov": _encoded(codec="prores", pixel_format="yuv422p10le"),
    "ffv1.mkv": _encoded(codec="ffv1"),
    "animation.gif": _encoded(codec="gif", pixel_format="rgb8", fps=25),
    "late_start.mkv": _remuxed(shifted(300)),
    "stamped_in_decode_order.mp4": _remuxed(stamped_in_decode_order),
    "repeated_pts.mkv": _remuxed(with_repeated_pts, b_frames=0),
    "false_keyframes.mp4": _remuxed(all_flagged_as_keyframes),
    "false_keyframes.avi": _remuxed(all_flagged_as_keyframes, ".avi", codec="mpeg4", b_frames=0),
    "clock_jump.ts": _clock_jump,
    "size_change.ts": _size_change,
    "trimmed.mp4": _remuxed(shifted(-5)),
    "trimmed_open_gop.mp4": _remuxed(shifted(-14), options=OPEN_H264, b_frames=3, gop=10),
    "cut_in_a_gop.ts": _remuxed(lambda packets: packets[5:], ".ts"),
    "cut_at_open_gop.mkv": _remuxed(lambda packets: packets[10:], codec="libx265"),
}
FIRST_NUMBERS = {
    "trimmed.mp4": 5,
    "trimmed_open_gop.mp4": 14,
    "cut_in_a_gop.ts": 12,
    "cut_at_open_gop.mkv": 12,
}


def write_streams(path, *streams, audio=False):
    """A file of several streams, each given as (frames, first number, codec, disposition)."""
    with av.open(str(path), "w") as container:
        sound = container.add_stream("aac", 8000) if audio else None
        videos = []
        for _, _, codec, disposition in streams:
            pixel_format = "yuvj420p" if codec == "mjpeg" else "yuv420p"
            videos.append(add_video_stream(container, codec, pixel_format=pixel_format))
            videos[-1].disposition = disposition
        if sound:
            silence = av.AudioFrame.from_ndarray(np.zeros((2, 8000), np.float32), "fltp", "stereo")
            silence.sample_rate = 8000
            container.mux(sound.encode(silence) + sound.encode())
        for stream, (count, first, _, _) in zip(videos, streams, strict=True):
            for pixels in numbered(first, first + count):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, format="rgb24")))
            container.mux(stream.encode())
    return path


def fingerprint(frame):
    return hash(frame.to_ndarray(format="rgb24", threads=1).tobytes())


def decode_in_order(path, stream=0):
    """The oracle: a fingerprint of each frame of one plain pass through PyAV."""
    with av.open(str(path)) as container:
        container.streams[stream].codec_context.thread_count = 1
        return [fingerprint(frame) for frame in container.decode(container.streams[stream])]


def fingerprints(source: VideoSource, frames):
    """The same fingerprints, of what a source hands to the kernels."""
    calls = []
    source.read(
        sorted(set(frames)),
        None,
        lambda at, picture: calls.append((at, fingerprint(picture.owner))),
    )
    assert sorted(at for at, _ in calls) == sorted(set(frames))
    return [dict(calls)[frame] for frame in frames]
