"""Sources made of arrays, to test the executor without a decoder."""

import numpy as np

from framefeed.picture import Header, Picture, Plane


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
