"""Commands that write something for each video: where it goes, and when it is up to date."""

import hashlib
import json
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Protocol
from urllib.parse import urlsplit

from framefeed import atomic
from framefeed.cli.inputs import Inputs
from framefeed.cli.terminal import note, result
from framefeed.data import folders
from framefeed.data.tasks import Advance, run_tasks
from framefeed.decode.files import File
from framefeed.decode.stores import is_url
from framefeed.decode.video.source import VideoSource
from framefeed.draws import Draws
from framefeed.errors import MediaError

_FORMAT, _VERSION = "framefeed", 1
_OUTSIDE = "_outside"
_UNSAFE = re.compile(r"^\.|[\\?\0]|^[A-Za-z]:")  # in one part of a name
_FILE_SUFFIXES = (*folders.SUFFIXES["video"], ".npy", ".npz", ".flo")
_FOLDER_MEMBER = re.compile(r"\d{6,}\.flo|\.DS_Store")

Span = tuple[float | None, float | None]


class Job(NamedTuple):
    """One video, or a part of it, and where its result goes."""

    source: File
    span: Span
    name: str  # within the destination
    target: Path

    @property
    def record(self) -> Path:
        """The JSON file that says what the target holds and how it was made."""
        return self.target.with_name(f"{self.target.name}.json")

    def draws(self, seed: int) -> Draws:
        """They follow the name, so adding videos to a folder changes no other's result."""
        return Draws(seed).child(int(_digest(self.name), 16))


class Writer(Protocol):
    """What a command makes of each video. It can be sent to another machine."""

    @property
    def suffix(self) -> str: ...

    @property
    def settings(self) -> dict[str, Any]:
        """All that decides the result, as plain JSON."""

    def write(
        self, video: VideoSource, job: Job, advance: Advance, record: Callable[[Any], None]
    ) -> None:
        """Write the target atomically, and `record` its frames just before it takes its name."""


def write_each(
    writer: Writer,
    inputs: Inputs,
    destination: Path,
    title: str,
    overwrite: bool,
    threads: int | None,
    ray: bool,
) -> bool:
    """Only with `overwrite` are results of other settings replaced."""
    jobs = plan_jobs(inputs, destination, writer.suffix)
    # A forgotten option is then one error, and not one for each video.
    if not overwrite and (first := next((job for job in jobs if job.target.exists()), None)):
        with suppress(MediaError):  # Its own job will say what is wrong with it.
            if problem := _other_settings(writer, first, _earlier_record(first)):
                raise ValueError(problem)
    destination.mkdir(parents=True, exist_ok=True)
    atomic.remove_abandoned(destination)
    return run_and_report(partial(_bring_up_to_date, writer, overwrite), jobs, title, threads, ray)


def run_and_report(
    work: Callable[[Any, Advance], bool],
    jobs: Sequence[Any],
    title: str,
    threads: int | None,
    ray: bool,
) -> bool:
    """Print each job's `target` or its error, and return whether there was no error.

    `work` returns whether it had to write the target.
    """

    def report(job: Any, outcome: bool | MediaError) -> None:
        if isinstance(outcome, MediaError):
            note(f"Error: {outcome}")
        else:
            result(str(job.target))

    outcomes = run_tasks(work, jobs, title, threads=threads, ray=ray, report=report)
    written, kept = outcomes.count(True), outcomes.count(False)
    failed = len(outcomes) - written - kept
    note(f"{written:,} written, {kept:,} up to date, {failed:,} failed.")
    return not failed


def require_folder(destination: Path) -> None:
    """Notice a destination that was left out, or was meant as the name of one result."""
    named_as_file = destination.name.lower().endswith(_FILE_SUFFIXES)
    if destination.is_file() or (named_as_file and not destination.is_dir()):
        raise ValueError(f"{destination} names a file; end the command with the folder to write to")


def plan_jobs(inputs: Inputs, destination: Path, suffix: str) -> list[Job]:
    """A job for each distinct row, with a target inside `destination` that no other has."""
    require_folder(destination)
    inputs.require_outside(destination)
    destination, listing, base = destination.absolute(), inputs.listing(), inputs.base()
    jobs: dict[str, Job] = {}
    for row in range(len(listing)):
        file, span = listing.files[row], listing.span(row)
        name = _name_within(base, file.name) + _span_in_name(span)
        first = jobs.setdefault(name, Job(file, span, name, destination / f"{name}{suffix}"))
        if first.source is not file and _identity(first.source) != _identity(file):
            raise ValueError(
                f"{first.source.name} and {file.name} would both become {first.target}"
            )
    _protect_sources(list(jobs.values()))
    return list(jobs.values())


def _protect_sources(jobs: Sequence[Job]) -> None:
    """Refuse to replace a video, or a folder of `.flo` files that one has been put in."""
    sources = [Path(job.source.path).resolve() for job in jobs if job.source.path]
    in_use = {*sources, *(folder for source in sources for folder in source.parents)}
    for job in jobs:
        if job.target.exists() and job.target.resolve() in in_use:
            raise ValueError(f"{job.target} is or holds an input; choose another destination")


def _name_within(base: str, location: str) -> str:
    """The path from `base`. A file that is not plainly below it gets a folder for strays."""
    prefix = base.rstrip("/") + "/"
    parts = [part for part in location.removeprefix(prefix).split("/") if part not in ("", ".")]
    if location.startswith(prefix) and parts and not any(map(_UNSAFE.search, parts)):
        return "/".join(parts)
    name = posixpath.basename(urlsplit(location).path if is_url(location) else location)
    return f"{_OUTSIDE}/{_digest(location)}-{_UNSAFE.sub('_', name)}"


def _span_in_name(span: Span) -> str:
    start, end = span
    if start is None and end is None:
        return ""
    return f"@{start or 0:.15g}-{'end' if end is None else f'{end:.15g}'}"


def _identity(file: File) -> str:
    with suppress(MediaError):  # Its own job will say what is wrong with it.
        return file.stamp() or file.name
    return file.name


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]


def _bring_up_to_date(writer: Writer, overwrite: bool, job: Job, advance: Advance) -> bool:
    stamp = job.source.stamp()
    recipe = {
        "format": _FORMAT,
        "version": _VERSION,
        "source": job.source.name,
        "source_version": stamp and _digest(stamp),
        "start": job.span[0],
        "end": job.span[1],
        "settings": writer.settings,
    }
    earlier = _earlier_record(job)
    # Its source is this video, though perhaps spelled `./a.mp4` then and `a.mp4` now.
    is_alike = all(earlier.get(key) == recipe[key] for key in recipe.keys() - {"source"})
    if stamp and is_alike and job.target.exists():
        return False
    if not overwrite and (problem := _other_settings(writer, job, earlier)):
        raise MediaError(job.source.name, problem)
    if stranger := _stranger_in(job.target):
        raise MediaError(job.source.name, f"{stranger} is in the way; move or delete it")

    def record(frames: Any) -> None:
        # In this order, a target never stands beside a record of other content.
        _remove(job.target)
        times = {"frame_indices": frames, "timestamps": video.index.timestamps[frames].tolist()}
        with atomic.writing(job.record) as file:
            file.write(json.dumps(recipe | times).encode())

    with VideoSource(job.source) as video:
        try:
            writer.write(video, job, advance, record)
        except ValueError as error:  # such as a crop that is too large for this video
            raise MediaError(job.source.name, str(error)) from error
    return True


def _earlier_record(job: Job) -> dict[str, Any]:
    """What an earlier run wrote. Only its own results for the same video may be replaced."""
    if not os.path.lexists(job.record) and not os.path.lexists(job.target):
        return {}
    try:
        record = json.loads(job.record.read_bytes())
    except (FileNotFoundError, IsADirectoryError, ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or record.get("format") != _FORMAT:
        taken = job.target if os.path.lexists(job.target) else job.record
        raise MediaError(job.source.name, f"{taken} is in the way; move or delete it")
    if record.get("version") != _VERSION:
        raise MediaError(
            job.source.name,
            f"{job.record} has version {record.get('version')}, but this framefeed writes version "
            f"{_VERSION}; upgrade it, or choose another destination",
        )
    if _canonical(str(record.get("source"))) != _canonical(job.source.name):
        raise MediaError(
            job.source.name,
            f"{job.target} was made from {record.get('source')}; delete it and its .json, or "
            "choose another destination",
        )
    return record


def _other_settings(writer: Writer, job: Job, earlier: dict[str, Any]) -> str | None:
    """What to say if the target exists, and was made with settings that are not the writer's."""
    settings = earlier.get("settings")
    if not job.target.exists() or not isinstance(settings, dict):
        return None
    for key, value in writer.settings.items():
        if settings.get(key) != value:
            return (
                f"{job.target} was made with {key} {settings.get(key)}; give the same options to "
                "resume, --overwrite to replace it, or another destination"
            )
    return None


def _stranger_in(target: Path) -> Path | None:
    """A file that somebody has put in a folder of `.flo` files, and that would go with it."""
    members = target.iterdir() if target.is_dir() else ()
    return next((path for path in members if not _FOLDER_MEMBER.fullmatch(path.name)), None)


def _canonical(location: str) -> str:
    return location if is_url(location) else os.path.realpath(folders.absolute(location))


def _remove(path: Path) -> None:
    """A folder leaves its name at once, so that a kill cannot leave half of it there."""
    if path.is_dir() and not path.is_symlink():
        atomic.remove_folder(path)
    else:
        path.unlink(missing_ok=True)
