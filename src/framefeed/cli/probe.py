"""`framefeed probe`: what a file really holds."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, cast

import av
import numpy as np

from framefeed.cli.kinds import MEDIA_SUFFIXES, kind_of
from framefeed.cli.terminal import fields, note, result
from framefeed.data import folders
from framefeed.data.folders import Kind
from framefeed.data.shards import is_shard
from framefeed.decode.files import File
from framefeed.decode.image import open_image
from framefeed.decode.video.source import VideoSource
from framefeed.errors import MediaError
from framefeed.picture import BT601, BT709, BT2020, Need, Orientation, Picture, Source
from framefeed.plan.plan import Plan

_MATRICES = {BT601: "bt601", BT709: "bt709", BT2020: "bt2020"}

# Clockwise degrees, and whether a left-right mirror comes after the turn.
_TURNS = {
    Orientation(): (0, False),
    Orientation(flip_horizontal=True): (0, True),
    Orientation(transpose=True, flip_horizontal=True): (90, False),
    Orientation(transpose=True): (90, True),
    Orientation(flip_vertical=True, flip_horizontal=True): (180, False),
    Orientation(flip_vertical=True): (180, True),
    Orientation(transpose=True, flip_vertical=True): (270, False),
    Orientation(transpose=True, flip_vertical=True, flip_horizontal=True): (270, True),
}


def probe(sources: Sequence[str], as_json: bool) -> bool:
    """Describe each file, and return whether all could be read."""
    all_read = True
    for name in _files_in(sources):
        try:
            facts = describe(File.of(name), kind_of(name) or "video")
        except MediaError as error:
            note(f"Error: {error}")
            all_read = False
            continue
        if as_json:
            result(json.dumps(facts))
        else:
            result(name)
            fields(_in_words(facts), indent="  ")
    return all_read


def describe(file: File, kind: Kind) -> dict[str, Any]:
    if kind == "image":
        return {"path": file.name, "kind": kind, **_geometry(open_image(file))}
    with VideoSource(file) as source:
        index = source.index
        keyframes = np.unique(index.keyframes["frame"])
        return {
            "path": file.name,
            "kind": kind,
            **_geometry(source),
            "pixel_aspect": index.pixel_aspect,
            "codec": index.codec,
            "stream": index.stream,
            "frames": len(index),
            "duration": index.duration,
            "fps": index.fps,
            "variable_rate": _varies(index.timestamps),
            "keyframes": len(keyframes),
            "mean_keyframe_gap": len(index) / len(keyframes),
            "longest_keyframe_gap": int(np.diff(keyframes, append=len(index)).max()),
            **_color(source),
        }


def _files_in(sources: Sequence[str]) -> Iterator[str]:
    for source in sources:
        if is_shard(source):  # FFmpeg would describe the first stream that it found in one.
            raise ValueError(f"{source} is a shard; `framefeed check` reads those")
        if not folders.is_folder(source):
            yield source
        elif names := folders.list_folder(source, MEDIA_SUFFIXES).files:
            yield from (folders.join(source, name) for name in names)
        else:
            raise ValueError(f"{source} holds no images or videos")


def _geometry(source: Source) -> dict[str, Any]:
    height, width = Plan.of(source, 0).size
    rotation, mirrored = _TURNS[source.header.orientation]
    return {"height": height, "width": width, "rotation": rotation, "mirrored": mirrored}


def _varies(timestamps: np.ndarray) -> bool:
    """Rounding to milliseconds makes even a constant rate's steps differ a little."""
    steps = np.diff(timestamps)
    return len(steps) > 1 and bool(np.ptp(steps) > max(0.0011, 0.1 * np.median(steps)))


def _color(source: VideoSource) -> dict[str, Any]:
    """How the first frame is converted to RGB, whatever the container claims."""
    pictures: list[Picture] = []
    whole = Need(0, source.header.height, 0, source.header.width)
    source.read([0], whole, lambda _, picture: pictures.append(picture))
    encoding, frame = pictures[0].encoding, cast(av.VideoFrame, pictures[0].owner)
    is_yuv = "u" in encoding.components
    return {
        "pixel_format": frame.format.name,
        "bit_depth": encoding.depth,
        "matrix": _MATRICES.get(encoding.luma_shares, "other") if is_yuv else None,
        "range": "full" if encoding.full_range else "limited",
        "hdr": encoding.hdr,
    }


def _in_words(facts: dict[str, Any]) -> dict[str, str]:
    words = {"size": "{height} high, {width} wide".format_map(facts)}
    if facts.get("pixel_aspect", 1) != 1:
        words["size"] += f"; stored pixels are {facts['pixel_aspect']:.3g} times as wide as high"
    turn = f"{facts['rotation']} degrees clockwise" if facts["rotation"] else "none"
    words["rotation"] = turn + (", mirrored" if facts["mirrored"] else "")
    if facts["kind"] == "image":
        return words
    color = [facts["pixel_format"], facts["matrix"], f"{facts['range']} range"]
    color.append(facts["hdr"] and f"HDR ({facts['hdr'].upper()})")
    return {
        "frames": "{frames:,} in {duration:,.3f} s".format_map(facts),
        "rate": f"{facts['fps']:.5g} fps" + (" on average" if facts["variable_rate"] else ""),
        **words,
        "codec": "{codec}, in stream {stream}".format_map(facts),
        "keyframes": "{keyframes:,}: one in {mean_keyframe_gap:.1f} frames, at most "
        "{longest_keyframe_gap:,} apart".format_map(facts),
        "colour": ", ".join(filter(None, color)),
    }
