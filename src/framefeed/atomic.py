"""Writing files that appear whole or not at all."""

import os
import re
import secrets
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def writing(path: str | os.PathLike[str], *, durable: bool = True) -> Iterator[BinaryIO]:
    """A new file that replaces `path` if the block succeeds. Missing folders are made.

    Until then it has a hidden name, which only a killed process leaves behind. Unless it
    is `durable`, a power cut may keep the name and lose the content.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_prefix()}{os.getpid()}-{secrets.token_hex(6)}.partial")
    try:
        with open(partial, "x+b") as file:
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException as error:
        with suppress(OSError):
            partial.unlink()
        if isinstance(error, OSError) and error.errno and error.filename in (None, str(partial)):
            error.filename = str(path)
        raise


def remove_abandoned(folder: str | os.PathLike[str]) -> None:
    """Delete what this machine's killed processes were writing, in `folder` and below."""
    pattern = re.compile(re.escape(_prefix()) + r"(\d{1,9})-[0-9a-f]+\.partial")
    for parent, _, names in os.walk(folder):
        for match in filter(None, map(pattern.fullmatch, names)):
            if not _is_running(int(match[1])):
                Path(parent, match[0]).unlink(missing_ok=True)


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
