"""Finding media in folders, local or behind fsspec."""

import os
from collections.abc import Iterator
from operator import attrgetter
from typing import Literal, NamedTuple
from urllib.parse import urlsplit

from framefeed.decode.stores import filesystem, is_url

Kind = Literal["image", "video"]

SUFFIXES: dict[Kind, tuple[str, ...]] = {
    "image": (
        *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".avif", ".heic", ".heif"),
        *(".bmp", ".gif", ".tif", ".tiff", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm"),
        *(".qoi", ".tga"),
    ),
    "video": (
        *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".ts", ".mts", ".m2ts", ".mpg"),
        *(".mpeg", ".vob", ".flv", ".wmv", ".asf", ".ogv", ".3gp", ".mxf", ".y4m", ".gif"),
    ),
}

# What archivers and file servers leave behind, besides names that start with a dot.
_SYSTEM_FOLDERS = frozenset({"__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "lost+found"})


class Contents(NamedTuple):
    """What a folder holds, sorted and without what is hidden."""

    files: list[str]  # at any depth, relative to the folder, with forward slashes
    folders: list[str]  # those directly inside it


def list_folder(folder: str | os.PathLike[str], suffixes: tuple[str, ...]) -> Contents:
    """The files under a path or URL whose names end in one of `suffixes`, in any case."""
    folder = os.fspath(folder)
    files, folders = [], []
    for name in _walk_remote(folder) if is_url(folder) else _walk_local(folder):
        if name.lower().endswith(suffixes):
            files.append(name)
        elif name.find("/") == len(name) - 1:
            folders.append(name[:-1])
    return Contents(files, folders)


def is_folder(location: str) -> bool:
    if not is_url(location):
        return os.path.isdir(location)
    if location.startswith(("http://", "https://")):  # asking would download the file
        return urlsplit(location).path.endswith("/")
    system, path = filesystem(location)
    return system.isdir(path)


def is_hidden(path: str) -> bool:
    """Whether a relative path is hidden, or lies in a folder that is."""
    return any(map(_is_hidden_name, path.split("/")))


def absolute(location: str | os.PathLike[str]) -> str:
    """A location that means the same after a change of directory, or in another process."""
    location = os.fspath(location)
    return location if is_url(location) else os.path.join(os.getcwd(), os.path.expanduser(location))


def join(folder: str, name: str) -> str:
    """`name` within `folder`, unless it is a URL or an absolute path already."""
    if name.startswith("/") or is_url(name):
        return name
    name = name.removeprefix("./")  # object stores would take it literally
    return folder + name if folder.endswith("/") else f"{folder}/{name}"


def _is_hidden_name(name: str) -> bool:
    return name.startswith(".") or name in _SYSTEM_FOLDERS


def _walk_local(folder: str, prefix: str = "", above: tuple[str, ...] = ()) -> Iterator[str]:
    """Sorted relative names, with a slash after a folder's. Follows links that do not loop."""
    above = (*above, os.path.realpath(folder))
    with os.scandir(folder) as entries:
        for entry in sorted(entries, key=attrgetter("name")):
            if _is_hidden_name(entry.name):
                continue
            if not entry.is_dir():
                yield prefix + entry.name
            elif os.path.realpath(entry.path) not in above:
                yield f"{prefix}{entry.name}/"
                yield from _walk_local(entry.path, f"{prefix}{entry.name}/", above)


def _walk_remote(url: str) -> Iterator[str]:
    system, path = filesystem(url)
    system.invalidate_cache()
    folder = path.rstrip("/") + "/" if path else ""
    names = set()
    for found, details in system.find(path, withdirs=True, detail=True).items():
        name = found.removeprefix(folder).rstrip("/")
        if found.startswith(folder) and name and not is_hidden(name):
            names.add(name + "/" if details["type"] == "directory" else name)
    # Folder by folder, as on a disk, so that "cat/" comes before "cat toy/".
    yield from sorted(names, key=lambda name: name.replace("/", "\0"))
