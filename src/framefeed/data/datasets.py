"""Listings of images and videos as lazy sequences of samples."""

from array import array
from bisect import bisect_right
from collections.abc import Generator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

from framefeed.arguments import real_number
from framefeed.arrays import Output, resolve_layout
from framefeed.data.cache import ImageCache
from framefeed.data.folders import Kind
from framefeed.data.separate import Separate
from framefeed.data.sources import DataSource, Location, read_listing
from framefeed.decode.files import File
from framefeed.decode.image import open_images
from framefeed.decode.stores import is_url
from framefeed.decode.video.source import VideoSource
from framefeed.draws import Draws
from framefeed.errors import MediaError
from framefeed.plan.plan import Plan
from framefeed.readers.clips import choose_clips, plan_clips
from framefeed.readers.samplers import Sampler, clip_count
from framefeed.readers.samples import Sample, Samples
from framefeed.threads import parallel_map
from framefeed.transforms.base import AnyTransform, Transform, as_transform, sample_planner

_REMOTE_THREADS = 32
_MOST_BYTES_FETCHED_WHOLE = 1 << 22  # Sending so much takes about as long as one more request.


class Dataset(Samples):
    """What the datasets share. `classes` holds the name of each label, or is None."""

    def __init__(
        self,
        kind: Kind,
        source: DataSource,
        transform: AnyTransform | None,
        root: Location | None,
        classes: Sequence[Any] | None,
        output: Output,
        layout: str | None,
    ) -> None:
        resolve_layout(layout, output, clip=kind == "video")
        if transform is not None:
            as_transform(transform)
        self.transform = transform
        self.output = output
        self.layout = layout
        self.listing = read_listing(source, kind, root, classes)
        self.classes = self.listing.classes

    def fetch(self, row: int) -> File:
        """A row's file, with what its samples are sure to need of a remote store in memory."""
        raise NotImplementedError

    def __repr__(self) -> str:
        classes = f", {len(self.classes):,} classes" if self.classes else ""
        return f"<{type(self).__name__} of {len(self.listing):,} files{classes}>"


class ImageDataset(Dataset, Separate):
    """Images as dicts of "image", "index", "path", and "label" and other columns if there are any.

    Args:
        source: A folder, a `path label` list, a CSV file or tar shards, each local or an fsspec
            URL; or a list of paths, of (path, label) pairs, or of dicts with an "image".
        transform: Applied to the pixels, or to the whole sample if it is a dict transform.
        root: What relative paths start from. By default the folder of the list or CSV file, or
            else the current one.
        classes: The names of the labels, in order. By default those found, sorted.
        output: "numpy", "torch" or "jax".
        layout: The order of the axes, such as "chw". By default that of the `output` library.
        cache_bytes: The memory to spend on keeping decoded images, in each process.
    """

    def __init__(
        self,
        source: DataSource,
        transform: AnyTransform | None = None,
        *,
        root: Location | None = None,
        classes: Sequence[Any] | None = None,
        output: Output = "numpy",
        layout: str | None = None,
        cache_bytes: float = 0,
    ) -> None:
        real_number(cache_bytes, "cache_bytes", low=0)
        super().__init__("image", source, transform, root, classes, output, layout)
        self._cache = ImageCache(cache_bytes) if cache_bytes else None

    def __len__(self) -> int:
        return len(self.listing)

    def fetch(self, row: int) -> File:
        file = self.listing.files[row]
        return file if self._cache and row in self._cache else file.fetched()

    def plan(self, indices: Sequence[int], draws: Draws) -> Generator[Sample, None, None]:
        listing, cache = self.listing, self._cache
        files = [listing.files[index] for index in indices]
        sources = cache.open(indices, files) if cache else open_images(files)
        plan = sample_planner(self.transform, "image")
        for index, file, source in zip(indices, files, sources, strict=False):
            sample = listing.values(index)
            sample["image"] = Plan.of(source, None, self.output, self.layout)
            sample["index"], sample["path"] = index, file.name
            yield plan(sample, draws.child(index))


class VideoDataset(Dataset):
    """Clips as dicts of "video", "frame_indices", "timestamps", "index", "path", "video_index"
    and "clip_index", and "label" and other columns if there are any.

    Args:
        source: As for `ImageDataset`, with "video" in dicts. Optional "start" and "end" columns
            limit a row to that part of its video, in seconds.
        clips: Chooses each video's clips: `RandomClip`, `Windows`, `UniformFrames`, or a callable
            from (timestamps, rng) to a list of frame-index arrays. If their number depends on the
            video, every file is indexed when the length is first asked for.

    The other arguments are those of `ImageDataset`.
    """

    def __init__(
        self,
        source: DataSource,
        clips: Sampler,
        transform: AnyTransform | None = None,
        *,
        root: Location | None = None,
        classes: Sequence[Any] | None = None,
        output: Output = "numpy",
        layout: str | None = None,
    ) -> None:
        if isinstance(clips, Transform):
            raise ValueError(
                f"clips must be a sampler such as RandomClip(16), not {type(clips).__name__}; "
                "the transform comes after it"
            )
        self.clips = clips
        self.kept_together = clip_count(clips) or 1
        super().__init__("video", source, transform, root, classes, output, layout)

    def __len__(self) -> int:
        return self._first_samples[-1]

    def fetch(self, row: int) -> File:
        # A demuxer goes to and fro in a file, and a remote store makes it wait at every turn.
        return self.listing.files[row].fetched(_MOST_BYTES_FETCHED_WHOLE)

    def file_of(self, index: int) -> int:
        return bisect_right(self._first_samples, index) - 1

    def plan(self, indices: Sequence[int], draws: Draws) -> Generator[Sample, None, None]:
        row = self.file_of(indices[0])
        first, stop = self._first_samples[row : row + 2]
        file = self.fetch(row)
        values = self.listing.values(row) | {"path": file.name, "video_index": row}
        with VideoSource(file) as source:
            # No sample has a negative index, so the file's draws are unlike any of theirs.
            chosen = choose_clips(source, self.clips, draws.child(-1, row), *self.listing.span(row))
            if len(chosen) != stop - first:
                raise MediaError(
                    file.name,
                    f"it has {len(chosen)} clips, but had {stop - first} when the dataset counted "
                    "them; neither the file nor a sampler's number of clips may change",
                )
            clips = [
                (chosen[i - first], draws.child(i), values | {"index": i, "clip_index": i - first})
                for i in indices
            ]
            yield from plan_clips(source, clips, self.transform, self.output, self.layout)

    @cached_property
    def _first_samples(self) -> Sequence[int]:
        """The index of each row's first sample, and then the length."""
        rows = range(len(self.listing))
        if count := clip_count(self.clips):
            return range(0, (len(rows) + 1) * count, count)
        # Indexing is mostly waiting where the store is remote.
        threads = _REMOTE_THREADS if is_url(self.listing.files[0].name) else None
        return array("q", accumulate(parallel_map(self._count_clips, rows, threads), initial=0))

    def _count_clips(self, row: int) -> int:
        try:
            with VideoSource(self.listing.files[row]) as source:
                return len(choose_clips(source, self.clips, Draws(row), *self.listing.span(row)))
        except MediaError:
            return 1  # Loading that one sample fails in turn, to be raised or skipped there.
