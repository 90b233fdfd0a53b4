"""The `framefeed` command."""

import logging
import signal
import sys
from collections.abc import Sequence

from framefeed.cli.commands import app
from framefeed.cli.terminal import NoteHandler, note
from framefeed.errors import MediaError

# What the library raises for bad input or a bad environment. Anything else is a bug.
_EXPECTED = (MediaError, ValueError, OSError, ImportError, MemoryError, RuntimeError)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit with its status."""
    log, handler = logging.getLogger("framefeed"), NoteHandler()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    # A scheduler's SIGTERM then tidies up as Ctrl-C does.
    on_terminate = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="framefeed")
    except _EXPECTED as error:
        note(f"Error: {_describe(error)}")
        sys.exit(1)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    lines = (str(error) or type(error).__name__).splitlines()
    return " ".join(line.strip() for line in lines)
