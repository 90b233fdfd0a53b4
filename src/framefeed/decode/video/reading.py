"""Delivering the frames of one read after another, falling back when a shortcut fails."""

from collections.abc import Callable, Sequence
from itertools import compress, islice
from operator import attrgetter

import numpy as np
from av.codec.hwaccel import HWAccel

from framefeed.ceilings import limits
from framefeed.decode.files import File
from framefeed.decode.video.cursor import Burst, Cursor, Spoiled
from framefeed.decode.video.index import Index
from framefeed.decode.video.schedule import Run, is_worth_threads, join, runs_by_gop
from framefeed.errors import MediaError

KEPT_BYTES = 1 << 29
_MAX_DECODER_THREADS = 12
_MOST_BITS_ON_A_GPU = 24  # for each pixel, as in P010

Deliver = Callable[[Burst], None]

_size_of = attrgetter("height", "width")


class Reader:
    """A cursor, and the frames from it that later reads will want. One thread uses it at a time."""

    def __init__(self, file: File, index: Index, hwaccel: HWAccel | None) -> None:
        self._file, self._hwaccel = file, hwaccel
        self._index = index  # less the keyframes that have proved false
        self._cursor: Cursor | None = None
        self._careful = False
        self._kept: Burst = {}

    def has_a_head_start(self, frame: int) -> bool:
        if frame in self._kept:
            return True
        run = runs_by_gop(self._index, [frame])[0]
        return self._cursor is not None and self._cursor.is_on_the_way(run)

    def read(
        self, frames: Sequence[int], later: np.ndarray | None, threads: int, deliver: Deliver
    ) -> None:
        """Deliver `frames`. `later` marks those of the video that the next reads may want."""
        missing = set(frames)
        is_later = (lambda frame: False) if later is None else later.data.__getitem__

        def take(burst: Burst) -> None:
            if due := _only(burst, missing.__contains__):
                missing.difference_update(due)
                for size in set(map(_size_of, due.values())):
                    limits.check_frame(self._file.name, *size)
                deliver(due)
            if later is not None and (spare := _only(burst, is_later)):
                self._keep(spare)

        def is_wanted(frame: int) -> bool:
            return frame in missing or bool(is_later(frame))

        kept, self._kept = self._kept, {}
        take(kept)
        del kept
        if not missing:
            return
        runs = runs_by_gop(self._index, sorted(missing))
        if later is not None:
            runs[:-1] = [self._with_rest_of_gop(run, later) for run in runs[:-1]]
        runs = join(runs)
        if later is None and not is_worth_threads(self._index, runs):
            threads = 1
        for run in runs:
            stay = run is runs[-1] and later is not None and self._leads_on(run, later)
            try:
                self._decode(run, is_wanted, take, stay, threads, self._careful)
            except Spoiled as spoiled:
                if self._hwaccel:  # which refuses sound streams too: the CPU must be the judge
                    raise self._damage(run.frames, spoiled) from spoiled
                failure = spoiled.packet
            else:
                continue
            index = self._index
            if left := [frame for frame in run.frames if frame in missing]:
                self._recover(left, missing, take)
            # Unless damage further on or a false keyframe was to blame, a shortcut was.
            self._careful |= failure <= run.last and self._index is index

    def close(self) -> None:
        self._kept.clear()
        self._close_cursor()

    def _keep(self, burst: Burst) -> None:
        largest = max(burst.values(), key=_size_of)
        bits = largest.format.padded_bits_per_pixel or _MOST_BITS_ON_A_GPU
        room = KEPT_BYTES * 8 // (largest.height * largest.width * bits) - len(self._kept)
        self._kept.update(islice(burst.items(), max(room, 0)))

    def _leads_on(self, run: Run, later: np.ndarray) -> bool:
        """Whether later reads want frames that are cheaper to reach from the end of `run`."""
        return any(later.data[run.frames[0] : self._index.gop_end(run.frames[-1]) + 1])

    def _with_rest_of_gop(self, run: Run, later: np.ndarray) -> Run:
        """`run`, going on to what later reads want of its GOP, so that none has to come back."""
        first = run.frames[-1] + 1
        rest = first + np.flatnonzero(later[first : self._index.gop_end(run.frames[-1])])
        if not len(rest):
            return run
        last = max(run.last, int(self._index.packet_of[rest].max()))
        return Run(run.keyframe, last, run.frames + rest.tolist())

    def _decode(
        self,
        run: Run,
        is_wanted: Callable[[int], bool],
        take: Deliver,
        stay: bool = False,
        threads: int = 1,
        careful: bool = True,
    ) -> None:
        # One thread more than cores makes up for the time that they spend waiting on each other.
        threads = 1 if threads == 1 else min(threads + 1, _MAX_DECODER_THREADS)
        cursor = self._cursor
        suits = cursor is not None and cursor.careful == careful
        if cursor is None or not (
            suits and (cursor.threads == threads or cursor.is_on_the_way(run))
        ):
            self._close_cursor()
            cursor = self._cursor = Cursor(self._file, self._index, threads, careful, self._hwaccel)
        try:
            for burst in cursor.decode(run, is_wanted, stay):
                take(burst)
                burst.clear()  # so that the decoder can use that memory again
        except BaseException:
            self._close_cursor()
            raise

    def _recover(self, frames: list[int], missing: set[int], take: Deliver) -> None:
        """Decode carefully, GOP by GOP, from earlier keyframes if need be, or name the damage."""
        index = self._index
        runs = runs_by_gop(index, frames)[::-1]
        while runs:
            run = runs.pop()
            try:
                self._decode(run, missing.__contains__, take)
            except Spoiled as spoiled:
                left = [frame for frame in run.frames if frame in missing]
                if not left:
                    continue
                if spoiled.packet != run.start or run.start == index.keyframes["packet"][0]:
                    raise self._damage(left, spoiled) from spoiled
                index = index.without_keyframes([run.start])
                runs += runs_by_gop(index, left)[::-1]
        self._index = index

    def _damage(self, frames: list[int], spoiled: Spoiled) -> MediaError:
        after = (frame for frame in frames if self._index.packet_of[frame] >= spoiled.packet)
        frame, origin = next(after, frames[0]), self._index.frame_of[spoiled.packet]
        place = "" if origin == frame or origin < 0 else f" at frame {origin}, which this one needs"
        return MediaError(self._file.name, f"the video is damaged{place}: {spoiled.cause}", frame)

    def _close_cursor(self) -> None:
        if self._cursor is not None:
            self._cursor.close()
            self._cursor = None


def _only(burst: Burst, is_chosen: Callable[[int], object]) -> Burst:
    return dict(compress(burst.items(), map(is_chosen, burst)))
