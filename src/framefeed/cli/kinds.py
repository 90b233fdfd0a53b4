"""Telling images from videos by their names."""

from urllib.parse import urlsplit

from framefeed.data.folders import SUFFIXES, Kind
from framefeed.decode.stores import is_url

KINDS: tuple[Kind, ...] = ("video", "image")  # in this order, since a GIF is both
MEDIA_SUFFIXES = SUFFIXES["video"] + SUFFIXES["image"]


def is_kind(name: str, kind: Kind) -> bool:
    return (urlsplit(name).path if is_url(name) else name).lower().endswith(SUFFIXES[kind])


def kind_of(name: str) -> Kind | None:
    return next((kind for kind in KINDS if is_kind(name, kind)), None)
