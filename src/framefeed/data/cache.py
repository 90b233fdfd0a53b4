"""Decoded images kept in memory, up to a budget."""

import threading
from collections.abc import Sequence

from framefeed.decode.files import File
from framefeed.decode.image import open_images
from framefeed.picture import Decoded, Header, Need, Picture, Sink, Source

_OVERHEAD = 1024  # bytes of Python objects for each image, which count for thumbnails


class ImageCache:
    """Keeps the first images that fit and evicts none.

    An epoch visits every image once, so evicting the least recent would leave no hits at all.
    """

    def __init__(self, budget: float) -> None:
        self._budget = budget
        self._used = 0
        self._images: dict[int, Decoded] = {}
        self._lock = threading.Lock()

    def __contains__(self, row: int) -> bool:
        return row in self._images

    def open(self, rows: Sequence[int], files: Sequence[File]) -> list[Source]:
        """Like `open_images`, which may end early, but kept images need no file."""
        kept = [*map(self._images.get, rows)]
        missing = [file for file, image in zip(files, kept, strict=True) if not image]
        opened = iter(open_images(missing) if missing else ())
        sources: list[Source] = []
        for row, image in zip(rows, kept, strict=True):
            if image:
                sources.append(image)
            elif source := next(opened, None):
                sources.append(self._keeping_if_it_fits(source, row))
            else:
                break
        return sources

    def _keeping_if_it_fits(self, source: Source, row: int) -> Source:
        _, height, width, channels, *_ = source.header
        if self._used + height * width * channels + _OVERHEAD > self._budget:
            return _FullSize(source)
        return _Keeping(source, self, row)

    def offer(self, row: int, header: Header, picture: Picture) -> None:
        size = _OVERHEAD + sum(plane.height * abs(plane.row_stride) for plane in picture.planes)
        with self._lock:
            if self._used + size <= self._budget and row not in self._images:
                self._used += size
                self._images[row] = Decoded(header, picture)

    def __reduce__(self) -> tuple[type, tuple[float]]:
        """Pictures are addresses, which mean nothing in another process."""
        return ImageCache, (self._budget,)


class _FullSize:
    """Never decodes at reduced size, so that pixels do not depend on which images were kept."""

    def __init__(self, source: Source) -> None:
        self.header = source.header
        self._source = source

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        self._source.read(frames, need._replace(shrink=1.0), sink)


class _Keeping:
    """Decodes the whole image, whatever part is needed now, and offers it to the cache."""

    def __init__(self, source: Source, cache: ImageCache, row: int) -> None:
        self.header = source.header
        self._source = source
        self._cache = cache
        self._row = row

    def read(self, frames: Sequence[int], need: Need, sink: Sink) -> None:
        def keep(frame: int, picture: Picture) -> None:
            self._cache.offer(self._row, self.header, picture)
            sink(frame, picture)

        self._source.read(frames, Need(0, self.header.height, 0, self.header.width), keep)
