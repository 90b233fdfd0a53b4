"""Indexes kept in memory and on disk, so that a known file opens without a scan.

An entry is named after the file's stamp, so a changed file finds none. Entries are checksummed, so
one that is half written counts as damaged. Whatever goes wrong here costs a scan and nothing else.
"""

import hashlib
import json
import os
import threading
import zlib
from collections import OrderedDict
from contextlib import suppress
from dataclasses import fields
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from numpy.typing import DTypeLike

from framefeed.decode.files import File
from framefeed.decode.video.index import KEYFRAME, Index
from framefeed.decode.video.scan import scan
from framefeed.picture import Orientation

MEMORY_BYTES = 1 << 27
DISK_BYTES = 1 << 31

_VERSION = 8  # of the entries' layout and of the rules in `scan`
_FOLDERS = 256  # each is pruned by itself, so that no writer ever lists the whole cache
_BLOCK_BYTES = 4096
_ARRAYS: dict[str, DTypeLike] = {
    "ticks": "<i8",
    "keyframes": KEYFRAME,
    "packet_of": "<i4",
    "packet_sizes": "<i4",
    "gaps": "<i4",
    "new_parameters": "<i4",
}


def index_of(file: File, stream: int | None) -> Index:
    """The index of a video stream, scanned only if no cache has it."""
    stamp = file.stamp()
    if stamp is None:
        return scan(file, stream)
    identity = repr((_VERSION, av.__version__, stamp, stream))
    key = hashlib.blake2b(identity.encode(), digest_size=16).hexdigest()
    if (index := _recent.get(key)) is not None:
        return index
    path = _path_of(key)
    if path is None or (index := _load(path)) is None:
        index = scan(file, stream)
        if path is not None:
            with suppress(OSError):
                _save(path, index)
    _recent.add(key, index)
    return index


def forget() -> None:
    """Empty the cache in memory."""
    global _recent
    _recent = _Recent()


class _Recent:
    """The indexes used last, within MEMORY_BYTES."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._indexes: OrderedDict[str, Index] = OrderedDict()
        self._bytes = 0

    def get(self, key: str) -> Index | None:
        with self.lock:
            if key in self._indexes:
                self._indexes.move_to_end(key)
            return self._indexes.get(key)

    def add(self, key: str, index: Index) -> None:
        with self.lock:
            if self._indexes.setdefault(key, index) is index:
                self._bytes += _footprint(index)
            while self._bytes > MEMORY_BYTES:
                self._bytes -= _footprint(self._indexes.popitem(last=False)[1])


def _footprint(index: Index) -> int:
    """Twice the stored arrays, since as much again is derived from them, and their objects."""
    return 2 * sum(getattr(index, name).nbytes for name in _ARRAYS) + 2048


def _path_of(key: str) -> str | None:
    root = os.environ.get("FRAMEFEED_INDEX_CACHE")
    if root is None:
        caches = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
        root = os.path.join(caches, "framefeed", "indexes")
    return f"{root}/{key[:2]}/{key[2:]}.index" if root else None


def _load(path: str) -> Index | None:
    try:
        with open(path, "rb", buffering=0) as file:
            line, _, data = zlib.decompress(file.read()).partition(b"\n")
    except zlib.error:
        _delete(path)
        return None
    except OSError:
        return None
    facts, offset = json.loads(line), 0
    for name, dtype in _ARRAYS.items():
        facts[name] = np.frombuffer(data, dtype, facts[name], offset)
        offset += facts[name].nbytes
    facts["orientation"] = Orientation(*facts["orientation"])
    facts["time_base"] = Fraction(facts["time_base"])
    return Index(**facts)


def _save(path: str, index: Index) -> None:
    facts = {field.name: getattr(index, field.name) for field in fields(index)}
    arrays = [np.asarray(facts[name], dtype).tobytes() for name, dtype in _ARRAYS.items()]
    facts |= {name: len(facts[name]) for name in _ARRAYS} | {"time_base": str(index.time_base)}
    entry = zlib.compress(b"".join([json.dumps(facts).encode(), b"\n", *arrays]), level=1)

    folder = os.path.dirname(path)
    if not os.path.isdir(folder):
        os.makedirs(folder, exist_ok=True)
    with open(path, "xb", buffering=0) as file:
        file.write(entry)
    # Listing a folder costs more than a scan, so do it once for each sixteenth of it written.
    share = DISK_BYTES // _FOLDERS
    if zlib.crc32(os.fsencode(path)) % max(1, share // 16) < _on_disk(len(entry)):
        _prune(path, share)


def _prune(newest: str, share: int) -> None:
    """Delete the oldest entries beside `newest` until their folder is within its share."""
    entries = []
    for path in Path(newest).parent.glob("*.index"):
        with suppress(OSError):  # another process is pruning too
            status = path.stat()
            entries.append((status.st_mtime_ns, _on_disk(status.st_size), path))
    total = 0
    for _, size, path in sorted(entries, reverse=True):
        total += size
        if total > share and path != Path(newest):
            _delete(path)


def _delete(path: str | Path) -> None:
    with suppress(OSError):
        os.unlink(path)


def _on_disk(size: int) -> int:
    return -(-size // _BLOCK_BYTES) * _BLOCK_BYTES


def _unlock_after_fork() -> None:
    """The thread that held the lock did not come along, and may have left its work half done."""
    if _recent.lock.locked():
        forget()


_recent = _Recent()
os.register_at_fork(after_in_child=_unlock_after_fork)
