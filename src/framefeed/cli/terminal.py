"""Lines for the terminal: results on stdout, all else on stderr, and file names as plain text."""

import logging
import sys


def result(line: str) -> None:
    encoding = sys.stdout.encoding  # It may not hold every letter.
    print(printable(line).encode(encoding, "backslashreplace").decode(encoding), flush=True)


def note(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def fields(values: dict[str, str], indent: str = "") -> None:
    """Print names and values in two columns."""
    width = max(map(len, values))
    for name, value in values.items():
        result(f"{indent}{name:{width}}  {value}")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


class NoteHandler(logging.Handler):
    """Shows each message once, though a loader skips the same file in every epoch."""

    def __init__(self) -> None:
        super().__init__()
        self._shown: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._shown:
            self._shown.add(message)
            note(message)


def printable(line: str) -> str:
    """A file's name may hold line breaks, terminal escapes, or bytes that are not text."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
