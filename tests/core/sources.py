"""Sources made of arrays, to test the executor without a decoder."""

import numpy as np

from framefeed.picture import Header, Picture, Plane
from tests import reference


class FakeVideo:
    """Gives the same planes for each frame, or a picture for each, and records what is asked."""

    def __init__(self, pictures, height, width, **header):
        self.pictures = pictures
        self.header = Header(len(pictures), height, width, **header)
        self.reads = []

    def read(self, frames, need, sink):
        self.reads.append((list(frames), need))
        for frame in reversed(frames):
            sink(frame, self.pictures[frame])


def picture(planes, **fields):
    return Picture(tuple(map(Plane.of, planes)), planes, **fields)


def rgb_video(frames, **header):
    pictures = [picture([np.ascontiguousarray(frame)]) for frame in frames]
    return FakeVideo(pictures, *frames.shape[1:3], **header)


def yuv_video(size, encoding, interleaved=False):
    """A source of random planes, and their R'G'B' signal."""
    rng = np.random.default_rng(0)
    dtype = np.uint8 if encoding.depth == 8 else np.uint16
    small = [-(-side // factor) for side, factor in zip(size, encoding.subsampling, strict=True)]
    luma = rng.integers(0, 2**encoding.depth, (*size, 1), dtype=dtype)
    chroma = rng.integers(0, 2**encoding.depth, (*small, 2), dtype=dtype)
    planes = [luma, chroma] if interleaved else [luma, chroma[..., :1], chroma[..., 1:]]
    planes = [plane << encoding.padding_bits for plane in planes]
    full = reference.upsample_chroma(chroma, size, encoding.subsampling, encoding.siting)
    signal = reference.yuv_to_signal(
        np.dstack([luma, full]), encoding.luma_shares, encoding.depth, encoding.full_range
    )
    return FakeVideo([picture(planes, encoding=encoding)], *size), signal
