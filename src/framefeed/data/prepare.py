"""Rewriting a folder of videos as small MP4 files that decode fast at any position."""

import hashlib
import logging
import os
import posixpath
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, Self
from urllib.parse import urlsplit

import av
import numpy as np

from framefeed import atomic
from framefeed.data import folders
from framefeed.data.tasks import Advance, run_tasks
from framefeed.data.transcode import transcode
from framefeed.decode.files import File
from framefeed.decode.stores import is_url
from framefeed.decode.video import interrupts
from framefeed.decode.video.source import VideoSource
from framefeed.errors import MediaError
from framefeed.threads import thread_count

_MARK = "framefeed prepare "  # starts the comment of each file written
_FAILURES_SHOWN = 20

_log = logging.getLogger("framefeed")


class Prepared(NamedTuple):
    """What a call of `prepare` did."""

    written: list[Path]
    kept: list[Path]  # up to date from an earlier call
    failures: list[MediaError]


class Task(NamedTuple):
    """One video to prepare. It can be sent to another process or machine."""

    source: File
    target: Path
    short_side: int


class _Origin(NamedTuple):
    """What a copy's comment says of its source, as digests, so that it gives no path away."""

    place: str
    size: str
    recipe: str

    @classmethod
    def of(cls, task: Task) -> Self:
        source = task.source
        with source.open() as file:
            place = os.path.realpath(source.path) if source.path else source.name
            facts = place, file.size, (task.short_side, source.stamp())
        return cls(*(hashlib.sha256(ascii(fact).encode()).hexdigest()[:16] for fact in facts))


def prepare(
    source: str | os.PathLike[str],
    destination: str | os.PathLike[str],
    *,
    short_side: int = 320,
    threads: int | None = None,
    on_error: Literal["raise", "skip"] = "raise",
    ray: bool = False,
) -> Prepared:
    """Copy the videos in a folder to `destination`, as MP4 files that give clips much faster.

    The copies keep the folder structure, frame count, timestamps, orientation and colours. They
    are lossy, have no audio, and are no larger than `short_side` on their short side. Calling this
    again does only what is missing or out of date.

    An unreadable video does not stop the rest. Its `MediaError` is raised at the end, or with
    `on_error="skip"` only logged and returned. With `ray`, the videos are spread over a Ray
    cluster, whose machines must share both folders.
    """
    if on_error not in ("raise", "skip"):
        raise ValueError(f'on_error must be "raise" or "skip", not {on_error!r}')
    threads = thread_count(threads)
    tasks = set_up(source, destination, short_side)
    outcomes = run_tasks(prepare_video, tasks, "Preparing", threads=threads, ray=ray)
    result = Prepared(
        [task.target for task, outcome in zip(tasks, outcomes, strict=True) if outcome is True],
        [task.target for task, outcome in zip(tasks, outcomes, strict=True) if outcome is False],
        [outcome for outcome in outcomes if isinstance(outcome, MediaError)],
    )
    if result.failures and on_error == "raise":
        raise _summary(result.failures, len(tasks))
    for failure in result.failures:
        _log.warning("skipped %s", failure)
    return result


def set_up(
    source: str | os.PathLike[str], destination: str | os.PathLike[str], short_side: int
) -> list[Task]:
    """Check the arguments, make the destination ready, and list the work."""
    if not isinstance(short_side, int) or short_side < 2 or short_side % 2:
        raise ValueError(f"short_side must be an even number of at least 2, not {short_side!r}")
    source, root = folders.absolute(source), Path(folders.absolute(atomic.local_path(destination)))
    if folders.is_folder(source):
        _check_apart(source, root)
        names, classes = folders.list_folder(source, folders.SUFFIXES["video"])
        files = [File.of(folders.join(source, name)) for name in names]
        if not files:
            raise ValueError(f"{source} holds no videos")
    else:
        files, classes = [File.of(source)], []
        files[0].open().close()  # so that a mistyped folder is reported as missing
        names = [posixpath.basename(urlsplit(source).path if is_url(source) else source)]
        if not names[0].lower().endswith(folders.SUFFIXES["video"]):
            raise ValueError(f"{source} is not a folder or a video; pass the folder of the videos")
    # Even a class with no readable video keeps its folder, or the labels after it would shift.
    for name in ("", *classes):
        (root / name).mkdir(parents=True, exist_ok=True)
    atomic.remove_abandoned(root)
    tasks = [
        Task(file, root / name, short_side)
        for file, name in zip(files, _target_names(names), strict=True)
    ]
    for task, name in zip(tasks, names, strict=True):
        _rename_earlier_copy(task, root / name)
    return tasks


def prepare_video(task: Task, advance: Advance) -> bool:
    """Write the task's target, unless it is up to date. Return whether it was written."""
    origin = _Origin.of(task)
    if task.target.exists():
        if task.source.path and task.target.samefile(task.source.path):
            raise ValueError(f"{task.target} is the source itself; choose another destination")
        earlier = _origin_of(task.target)
        if earlier == origin:
            return False
        # An edit keeps a source's place, and a move its size.
        if earlier.place != origin.place and earlier.size != origin.size:
            raise FileExistsError(
                f"{task.target} was prepared from another video than {task.source.name}; "
                "choose another destination, or delete it first"
            )
    with VideoSource(task.source) as video, atomic.writing(task.target) as file:
        transcode(video, file.name, task.short_side, _MARK + " ".join(origin), advance)
        with VideoSource(file) as copy:
            before, after = video.index.timestamps, copy.index.timestamps
        if len(before) != len(after) or not np.allclose(before, after, rtol=0, atol=1e-6):
            raise MediaError(task.source.name, "an MP4 file cannot hold its timestamps")
    return True


def _check_apart(source: str, destination: Path) -> None:
    if not is_url(source):
        one, other = Path(source).resolve(), destination.resolve()
        if one.is_relative_to(other) or other.is_relative_to(one):
            raise ValueError(f"{destination} overlaps {source}; choose a folder beside the source")


def _target_names(names: Sequence[str]) -> list[str]:
    """Each name with .mp4 in place of its suffix, or after it where two would otherwise meet."""
    stems = [posixpath.splitext(name)[0] for name in names]
    uses = Counter(stems)
    targets = [
        f"{stem if uses[stem] == 1 or name.endswith('.mp4') else name}.mp4"
        for name, stem in zip(names, stems, strict=True)
    ]
    target, count = Counter(targets).most_common(1)[0]
    if count > 1:
        raise ValueError(f"two videos would both become {target}; rename one")
    return targets


def _rename_earlier_copy(task: Task, namesake: Path) -> None:
    """A target's name changes as videos with its stem come and go. No duplicate may stay."""
    for path in (namesake.with_suffix(".mp4"), Path(f"{namesake}.mp4")):
        if path != task.target and path.exists() and not task.target.exists():
            with suppress(FileExistsError, MediaError):
                if _origin_of(path).place == _Origin.of(task).place:
                    path.rename(task.target)


def _origin_of(path: Path) -> _Origin:
    """Where a prepared file came from. Any other file is somebody's own, not to be replaced."""
    options = {"codec_whitelist": "none"}  # or opening would decode
    try:
        with (
            interrupts.kept(),
            File.of(path).open() as file,
            av.open(file, format="mp4", options=options) as video,
        ):
            comment = video.metadata.get("comment", "")
    except (av.FFmpegError, UnicodeError):
        comment = ""
    digests = comment.removeprefix(_MARK).split()
    if not comment.startswith(_MARK) or len(digests) != len(_Origin._fields):
        raise FileExistsError(f"{path} is not a prepared video; move or delete it first")
    return _Origin(*digests)


def _summary(failures: Sequence[MediaError], total: int) -> MediaError:
    first, *others = failures
    first.add_note(
        f"{len(failures)} of {total} videos could not be read; the rest are prepared. "
        'Pass on_error="skip" to do without them.'
    )
    for failure in others[:_FAILURES_SHOWN]:
        first.add_note(str(failure))
    return first
