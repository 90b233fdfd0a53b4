"""`framefeed check`: decoding a whole dataset, to find the files that would stop a run."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from framefeed.cli.chains import parse_sampler
from framefeed.cli.inputs import Inputs
from framefeed.cli.terminal import counted, note, result
from framefeed.data.folders import Kind
from framefeed.data.listing import Listing
from framefeed.data.tasks import Advance, run_tasks
from framefeed.decode.image import open_image
from framefeed.decode.video.source import VideoSource
from framefeed.draws import Draws
from framefeed.errors import MediaError
from framefeed.picture import Need, Source
from framefeed.readers.clips import choose_clips
from framefeed.readers.samplers import Sampler, UniformFrames

_FRAMES_PER_READ = 1 << 14
_JOURNAL_TITLE = b"framefeed check journal 1\n"


def check(
    inputs: Inputs, clips: str | None, journal: Path | None, threads: int | None, ray: bool
) -> bool:
    """Print a line for each file that cannot be read, and return whether all can."""
    sampler = UniformFrames(1) if clips is None else parse_sampler(clips)
    listing = inputs.listing()
    with _journal_at(journal) as (passed, record):

        def report(row: int, outcome: Any) -> None:
            if isinstance(outcome, MediaError):
                result(str(outcome))
            elif outcome is not None and outcome not in passed:
                record(outcome)

        checker = _Checker(listing, inputs.kind, sampler, passed if journal else None)
        rows = range(len(listing))
        outcomes = run_tasks(checker, rows, "Checking", threads=threads, ray=ray, report=report)
    failed = sum(isinstance(outcome, MediaError) for outcome in outcomes)
    earlier = sum(outcome in passed for outcome in outcomes)
    summary = f"Checked {counted(len(rows), inputs.kind)}: {failed:,} unreadable"
    note(summary + (f", {earlier:,} known from the journal." if earlier else "."))
    return not failed


@dataclass(frozen=True)
class _Checker:
    listing: Listing
    kind: Kind
    sampler: Sampler
    passed: frozenset[str] | None  # None if there is no journal

    def __call__(self, row: int, advance: Advance) -> str | None:
        """Decode a row's file, or its part of it. Return the journal's line for it, if any."""
        file, span = self.listing.files[row], self.listing.span(row)
        line = None
        if self.passed is not None and (stamp := file.stamp()):
            line = json.dumps([stamp, span, repr(self.sampler)])
            if line in self.passed:
                return line
        self.listing.files.attachments(row)  # A shard's damaged JSON stops a run too.
        if self.kind == "image":
            _decode(open_image(file), range(1), advance)
        else:
            with VideoSource(file) as source:
                choose_clips(source, self.sampler, Draws(0), *span)
                _decode(source, range(*source.index.frames_between(*span)), advance)
        return line


def _decode(source: Source, frames: range, advance: Advance) -> None:
    whole = Need(0, source.header.height, 0, source.header.width)
    for start in range(0, len(frames), _FRAMES_PER_READ):
        part = frames[start : start + _FRAMES_PER_READ]
        source.read(part, whole, lambda frame, picture: advance(1 / len(frames)))


@contextmanager
def _journal_at(path: Path | None) -> Iterator[tuple[frozenset[str], Any]]:
    """The lines of the files that have passed before, and a function that adds one."""
    if path is None:
        yield frozenset(), None
        return
    with open(path, "a+b", buffering=0) as file:
        file.seek(0)
        title = file.read(len(_JOURNAL_TITLE))
        if not _JOURNAL_TITLE.startswith(title):
            raise ValueError(f"{path} is not a journal of `framefeed check`; choose another name")
        passed = frozenset(file.read().decode("ascii", "replace").split("\n"))
        file.write(_JOURNAL_TITLE[len(title) :])
        # A line that a kill cut short matches no file, and the next one starts afresh.
        yield passed, lambda line: file.write(f"\n{line}".encode())
