"""Looking at what a command has written."""

import json
from pathlib import Path


def contents(folder):
    """The bytes of each file below a folder, hidden ones included."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def record_of(target):
    return json.loads(Path(f"{target}.json").read_text())


def damage(path):
    """Zero the middle of a file, which leaves a video's index whole."""
    data = bytearray(path.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    path.write_bytes(data)
