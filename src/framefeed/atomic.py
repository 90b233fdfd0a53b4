"""Writing files and folders that appear whole or not at all."""

import os
import re
import secrets
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


def local_path(location: str | os.PathLike[str]) -> Path:
    """A place to write to. Taken as a path, a URL would become a folder such as `s3:`."""
    if re.match(r"\w[\w+.:-]+:/", os.fspath(location)):  # A Path has lost the URL's second slash.
        raise ValueError(f"{location}: the destination must be a local path, not a URL")
    return Path(location)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A new file that replaces `path` if the block succeeds. Missing folders are made.

    Until then it has a hidden name, which only a killed process leaves behind.
    """
    with _partial_for(Path(path)) as partial, open(partial, "x+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def writing_folder(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A new, hidden folder that becomes `path` if the block succeeds. It replaces no files."""
    with _partial_for(Path(path)) as partial:
        partial.mkdir()
        yield partial


def remove_folder(path: str | os.PathLike[str]) -> None:
    """Delete a folder, which loses its name before any of its files."""
    _delete(Path(path).rename(_hidden_beside(Path(path))))


def remove_abandoned(folder: str | os.PathLike[str]) -> None:
    """Delete what this machine's killed processes were writing, in `folder` and below."""
    pattern = re.compile(re.escape(_prefix()) + r"(\d{1,9})-[0-9a-f]+\.partial")
    for parent, folders, files in os.walk(folder):
        for match in filter(None, map(pattern.fullmatch, folders + files)):
            if not _is_running(int(match[1])):
                _delete(Path(parent, match[0]))


@contextmanager
def _partial_for(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = _hidden_beside(path)
    try:
        yield partial
        os.replace(partial, path)
    except BaseException as error:
        with suppress(OSError):
            _delete(partial)
        if isinstance(error, OSError) and error.errno:
            error.filename = str(error.filename or path).replace(str(partial), str(path))
        raise


def _hidden_beside(path: Path) -> Path:
    return path.with_name(f"{_prefix()}{os.getpid()}-{secrets.token_hex(6)}.partial")


def _delete(path: Path) -> None:
    with suppress(FileNotFoundError):  # another process is tidying too
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _prefix() -> str:
    return f".framefeed-{socket.gethostname()}-"


def _is_running(process: int) -> bool:
    try:
        os.kill(process, 0)  # signal 0 only asks
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True
