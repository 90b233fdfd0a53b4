"""Captioned pictures laid out as a contact sheet, still or moving."""

import math
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageDraw, ImageFont

from framefeed import atomic

_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP", ".gif": "GIF"}
_MOST_FRAMES_IN_A_ROW = 8
_GAP, _CAPTION_HEIGHT = 4, 20
_PAPER, _INK = (24, 24, 27), (228, 228, 231)
_MARK = "framefeed contact sheet"  # in the metadata of each


class Strip(NamedTuple):
    caption: str
    frames: Sequence[np.ndarray]  # each uint8 (H, W, 3); an image is one frame


def format_of(path: Path) -> str:
    if path.suffix.lower() not in _FORMATS:
        raise ValueError(f"the name {path} must end in one of {', '.join(_FORMATS)}")
    return _FORMATS[path.suffix.lower()]


def is_sheet(path: Path) -> bool:
    return path.is_file() and _MARK.encode() in path.read_bytes()


def save_sheet(
    strips: Sequence[Strip], path: Path, frame_seconds: float = 0.1, columns: int | None = None
) -> None:
    """A GIF plays the strips side by side. Other formats give each clip a row of its frames."""
    longest = max(len(strip.frames) for strip in strips)
    square = columns or math.ceil(math.sqrt(len(strips)))
    options = {}
    if format_of(path) == "GIF":
        sheet, *later = (
            _lay_out([_moment(strip, at, longest) for strip in strips], square)
            for at in range(longest)
        )
        # Browsers slow down anything quicker than 20 ms.
        duration = max(round(1000 * frame_seconds), 20)
        options = {"save_all": True, "append_images": later, "duration": duration, "loop": 0}
    else:
        sheet = _lay_out(strips, square if longest == 1 else columns or 1)
    exif = Image.Exif()
    exif[ExifTags.Base.Software] = _MARK  # A GIF has no EXIF, and takes the comment.
    with atomic.writing(path) as file:
        sheet.save(file, format_of(path), quality=90, exif=exif, comment=_MARK, **options)


def _moment(strip: Strip, step: int, steps: int) -> Strip:
    return strip._replace(frames=[strip.frames[step * len(strip.frames) // steps]])


def _lay_out(strips: Sequence[Strip], columns: int) -> Image.Image:
    rows = [_some_of(strip.frames) for strip in strips]
    height = max(picture.height for row in rows for picture in row) + _CAPTION_HEIGHT + _GAP
    width = max(sum(picture.width + _GAP for picture in row) for row in rows)
    size = columns * width + _GAP, math.ceil(len(rows) / columns) * height
    sheet = Image.new("RGB", size, _PAPER)
    for number, (strip, row) in enumerate(zip(strips, rows, strict=True)):
        left, top = number % columns * width + _GAP, number // columns * height
        sheet.paste(_caption(strip.caption, width - _GAP), (left, top))
        for picture in row:
            sheet.paste(picture, (left, top + _CAPTION_HEIGHT))
            left += picture.width + _GAP
    return sheet


def _some_of(frames: Sequence[np.ndarray]) -> list[Image.Image]:
    shown = np.linspace(0, len(frames) - 1, min(len(frames), _MOST_FRAMES_IN_A_ROW))
    return [Image.fromarray(frames[round(at)]) for at in shown]


def _caption(text: str, width: int) -> Image.Image:
    """Pillow's own font has only ASCII, so accents are dropped and other letters escaped."""
    letters = unicodedata.normalize("NFKD", text)
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    text = plain.encode("ascii", "backslashreplace").decode()
    label = Image.new("RGB", (width, _CAPTION_HEIGHT), _PAPER)
    ImageDraw.Draw(label).text((0, 3), text, _INK, ImageFont.load_default(13))
    return label
