"""pytorchvideo's clip samplers and its datasets of labelled videos."""

from framefeed.dialects.pytorchvideo.data.clip_sampling import (
    ClipSampler,
    ConstantClipsPerVideoSampler,
    RandomClipSampler,
    RandomMultiClipSampler,
    UniformClipSampler,
    make_clip_sampler,
)
from framefeed.dialects.pytorchvideo.data.encoded_video import EncodedVideo
from framefeed.dialects.pytorchvideo.data.labeled_video_dataset import (
    Hmdb51,
    Kinetics,
    LabeledVideoDataset,
    Ucf101,
    labeled_video_dataset,
)

__all__ = [
    "ClipSampler",
    "ConstantClipsPerVideoSampler",
    "EncodedVideo",
    "Hmdb51",
    "Kinetics",
    "LabeledVideoDataset",
    "RandomClipSampler",
    "RandomMultiClipSampler",
    "Ucf101",
    "UniformClipSampler",
    "labeled_video_dataset",
    "make_clip_sampler",
]
