"""An iterable dataset of clips, whose transform is planned before anything is decoded."""

import logging
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import groupby, islice
from typing import Any, Self

import torch
from torch.utils.data import IterableDataset, RandomSampler, get_worker_info

from framefeed.data.sources import Location
from framefeed.dialects.pytorchvideo.data.clip_sampling import ClipSampler, Seconds
from framefeed.dialects.pytorchvideo.data.encoded_video import EncodedVideo
from framefeed.dialects.pytorchvideo.data.labeled_video_paths import (
    LabeledVideoPaths,
    hmdb51_paths,
)
from framefeed.dialects.pytorchvideo.transforms.structure import Compose
from framefeed.draws import Draws, resolve_seed
from framefeed.errors import MediaError
from framefeed.execute import evaluate
from framefeed.plan.plan import Plan
from framefeed.transforms.base import AnyTransform

_log = logging.getLogger(__name__)


class LabeledVideoDataset(IterableDataset):
    """Yields a dict for each clip of each video, shared among a DataLoader's workers.

    A sample holds "video" (float32 CTHW, 0..255), "video_name", "video_index", "clip_index",
    "aug_index" and the video's own dict. `transform` takes the whole sample, and may return None
    to drop it. Unreadable videos are logged and skipped; ten in a row raise `RuntimeError`.

    Args:
        labeled_video_paths: A sequence of (path, dict) pairs.
        clip_sampler: Chooses the clips of each video.
        video_sampler: Called with that sequence, to make the sampler that orders the videos.
        decode_audio: Has no effect: samples never hold audio.
        decoder: Has no effect.
    """

    _MAX_CONSECUTIVE_FAILURES = 10

    def __init__(
        self,
        labeled_video_paths: Any,
        clip_sampler: ClipSampler,
        video_sampler: Callable[..., Any] = RandomSampler,
        transform: AnyTransform | None = None,
        decode_audio: bool = True,
        decoder: str = "pyav",
    ) -> None:
        self._labeled_videos = labeled_video_paths
        self._clip_sampler = clip_sampler
        self._transform = transform
        self.video_sampler = video_sampler(labeled_video_paths)
        self._passes = 0
        self._samples: Iterator[Any] | None = None

    @property
    def num_videos(self) -> int:
        return len(self.video_sampler)

    def __iter__(self) -> Self:
        self._samples = None
        return self

    def __next__(self) -> Any:
        self._samples = self._samples or self._one_pass()
        return next(self._samples)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_samples": None}

    def _one_pass(self) -> Iterator[Any]:
        transform = Compose([self._transform] if self._transform else [])
        failures = 0
        for video_index in self._own_videos():
            try:
                for sample in self._samples_of(video_index, transform):
                    failures = 0
                    if sample is not None:
                        yield sample
            except MediaError as error:
                failures += 1
                if failures >= self._MAX_CONSECUTIVE_FAILURES:
                    raise RuntimeError(
                        f"{failures} videos in a row could not be read; the last was {error}"
                    ) from error
                _log.warning("Skipping %s", error)

    def _own_videos(self) -> Iterator[int]:
        """This worker's run of the order, on which all workers must agree."""
        self._passes += 1
        worker, sampler = get_worker_info(), self.video_sampler
        if worker is None:
            return iter(sampler)
        if type(sampler) is RandomSampler:
            # Persistent workers keep their seed from one epoch to the next.
            seed = Draws(worker.seed - worker.id).child(self._passes).bits()
            sampler.generator = torch.Generator().manual_seed(seed)
        share, spare = divmod(len(sampler), worker.num_workers)
        start, stop = (at * share + min(at, spare) for at in (worker.id, worker.id + 1))
        return islice(sampler, start, stop)

    def _samples_of(self, video_index: int, transform: Compose) -> Iterator[Any]:
        path, known = self._labeled_videos[video_index]
        with closing(EncodedVideo.from_path(path)) as video:
            clips = self._clips_of(video, known)
            # The views of one span are evaluated together, so that it is decoded once.
            for span, views in groupby(clips, key=lambda clip: clip[:2]):
                shared = {
                    "video": _plan_span(video, path, *span),
                    "video_name": video.name,
                    "video_index": video_index,
                }
                samples = [
                    {**shared, "clip_index": clip_index, "aug_index": aug_index, **(known or {})}
                    for _, _, clip_index, aug_index, _ in views
                ]
                draws = Draws(resolve_seed(None, "torch"))
                yield from evaluate(
                    [transform.plan(sample, draws.child(at)) for at, sample in enumerate(samples)]
                )

    def _clips_of(self, video: EncodedVideo, known: Any) -> Iterator[Any]:
        end, is_last = 0.0, False
        self._clip_sampler.reset()
        while not is_last:
            clip = self._clip_sampler(end, video.duration, known)
            yield clip
            _, end, _, _, is_last = clip
            is_last = is_last[-1] if isinstance(is_last, list) else is_last


def _plan_span(
    video: EncodedVideo, path: Any, start: Seconds | list[Seconds], end: Any
) -> Plan | list[Any]:
    if isinstance(start, list):
        return [_plan_span(video, path, *span) for span in zip(start, end, strict=True)]
    if plan := video.plan_clip(start, end):
        return plan
    raise MediaError(str(path), f"it has no frames from {float(start):g} s to {float(end):g} s")


def labeled_video_dataset(
    data_path: Location,
    clip_sampler: ClipSampler,
    video_sampler: Callable[..., Any] = RandomSampler,
    transform: AnyTransform | None = None,
    video_path_prefix: Location = "",
    decode_audio: bool = True,
    decoder: str = "pyav",
) -> LabeledVideoDataset:
    """The dataset of a folder for each class, or of a file with lines of `path label`."""
    paths = LabeledVideoPaths.from_path(data_path)
    paths.path_prefix = video_path_prefix
    return LabeledVideoDataset(paths, clip_sampler, video_sampler, transform, decode_audio, decoder)


Kinetics = Ucf101 = labeled_video_dataset


def Hmdb51(
    data_path: Location,
    clip_sampler: ClipSampler,
    video_sampler: Callable[..., Any] = RandomSampler,
    transform: AnyTransform | None = None,
    video_path_prefix: Location = "",
    split_id: int = 1,
    split_type: str = "train",
    decode_audio: bool = True,
    decoder: str = "pyav",
) -> LabeledVideoDataset:
    """HMDB51, from its folder of split files. Labels are the names of the actions."""
    paths = hmdb51_paths(data_path, split_id, split_type, video_path_prefix)
    return LabeledVideoDataset(paths, clip_sampler, video_sampler, transform, decode_audio, decoder)
