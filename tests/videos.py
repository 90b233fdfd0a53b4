"""Test videos in which every frame shows its own number."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

_BITS = 16
_QUIET = {"libx265": {"x265-params": "log-level=none:pools=none:frame-threads=1"}}
_FAST = {
    "libx264": {"preset": "veryfast", "sc_threshold": "0"},
    "libx265": {"preset": "ultrafast"},
    "libvpx": {"cpu-used": "8", "b": "500k"},
    "libvpx-vp9": {"cpu-used": "8", "b": "500k"},
    "libsvtav1": {"preset": "12"},
    "mpeg4": {"qmax": "4", "sc_threshold": "1000000000"},
    "mpeg2video": {"qmax": "4", "sc_threshold": "1000000000"},
}


def numbered_frame(number, height=64, width=96):
    """RGB pixels: the number in binary across the top half, and drifting colours below."""
    rows, columns = np.mgrid[:height, :width]
    phases = (columns + 2 * number)[..., None] / [5, 9, 14] + rows[..., None] / [11, -7, 6]
    pixels = (128 + 90 * np.sin(phases)).astype(np.uint8)
    bit = (rows * 4 // height) * 8 + columns * 8 // width
    painted = bit < _BITS
    pixels[painted] = np.where(number >> bit[painted] & 1, 235, 20)[:, None]
    return pixels


def numbers_of(frames):
    """The numbers shown by (T, H, W, C) uint8 frames of any size, or by one (H, W, C) frame."""
    frames = np.asarray(frames)
    height, width = frames.shape[-3:-1]
    bit = np.arange(_BITS)
    rows, columns = (2 * (bit // 8) + 1) * height // 8, (2 * (bit % 8) + 1) * width // 16
    lit = frames[..., rows, columns, :].mean(axis=-1) > 128
    return (lit << bit).sum(axis=-1).tolist()


def write_video(
    path,
    frames=30,
    *,
    height=64,
    width=96,
    fps=30,
    codec="libx264",
    pixel_format="yuv420p",
    gop=12,
    b_frames=2,
    options=None,
    container_options=None,
    times=None,
    display_matrix=None,
    **context,
):
    """Write numbered frames to `path`, whose suffix names the container, and return it.

    `frames` is a count, or else RGB arrays or `av.VideoFrame`s to write instead. `times` gives
    each frame's time in milliseconds. Other keywords, such as `colorspace`, are set on the encoder.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(frames, int):
        frames = (numbered_frame(number, height, width) for number in range(frames))
    with av.open(str(path), "w", options=container_options) as container:
        stream = add_video_stream(container, codec, fps, height, width, options, pixel_format)
        encoder = stream.codec_context
        encoder.gop_size = gop
        if codec in ("libx264", "libx265", "mpeg4", "mpeg2video"):
            encoder.max_b_frames = b_frames
        encoder.time_base = 1 / Fraction(fps) if times is None else Fraction(1, 1000)
        for name, value in context.items():
            setattr(encoder, name, value)
        if display_matrix is not None:
            stream.set_display_matrix(display_matrix)
        for number, frame in enumerate(frames):
            if isinstance(frame, np.ndarray):
                frame = av.VideoFrame.from_ndarray(frame, format="rgb24")
            frame.pts = number if times is None else times[number]
            frame.time_base = encoder.time_base
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def add_video_stream(
    container, codec="libx264", fps=30, height=64, width=96, options=None, pixel_format="yuv420p"
):
    """A quick, quiet, single-threaded encoder that puts keyframes only where `gop_size` says."""
    settings = _FAST.get(codec, {}) | (options or {})
    for name, quiet in _QUIET.get(codec, {}).items():
        settings[name] = ":".join(filter(None, [quiet, settings.get(name)]))
    stream = container.add_stream(codec, Fraction(fps), options=settings)
    encoder = stream.codec_context
    encoder.height, encoder.width, encoder.pix_fmt = height, width, pixel_format
    encoder.thread_count = 1
    return stream
