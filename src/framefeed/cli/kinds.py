"""Telling images from videos by their names."""

from urllib.parse import urlsplit

from framefeed.data.folders import SUFFIXES, Kind
from framefeed.decode.stores import is_url

KINDS: tuple[Kind, ...] = ("video", "image")  # in this order, since a GIF is both
MEDIA_SUFFIXES = SUFFIXES["video"] + SUFFIXES["image"]


def kind_of(name: str) -> Kind | None:
    path = (urlsplit(name).path if is_url(name) else name).lower()
    return next((kind for kind in KINDS if path.endswith(SUFFIXES[kind])), None)
