"""Small, sound files of every kind that framefeed reads, each with the way to read it."""

import io
import os
import tarfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import pillow_heif
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from framefeed.data.sources import read_listing
from framefeed.decode.video import cache
from framefeed.flow import read_flo, write_flo
from tests.images.pictures import encoded, photo
from tests.videos import write_video


class Specimen(NamedTuple):
    name: str
    data: bytes
    # Takes the path of a damaged copy and a `random.Random`. A clear refusal is no failure.
    read: Callable


def make_specimens(folder):
    """The specimens of each family. Those of the cache refer to files left in `folder`."""
    return {
        "jpeg": [Specimen(name, data, _read_image) for name, data in _jpegs().items()],
        "image": [Specimen(name, data, _read_image) for name, data in _images().items()],
        "video": [Specimen(path.name, path.read_bytes(), _read_video) for path in _videos(folder)],
        "listing": [Specimen(name, text.encode(), _list) for name, text in _LISTINGS.items()],
        "shard": [Specimen(name, _shard(form), _list) for name, form in _TAR_FORMATS.items()],
        "cache": [_cache_entry(folder)],
        "flo": [_flo(folder)],
    }


def _turned():
    tags = Image.Exif()
    tags[0x010F], tags[0x0112] = "maker", 6
    return tags.tobytes()


def _jpegs():
    image = photo(72, 88)
    return {
        "420.jpg": encoded(image),
        "444.jpg": encoded(image, subsampling=0, optimize=True),
        "turned.jpg": encoded(image, exif=_turned()),
        "progressive.jpg": encoded(image, progressive=True),
        "restarts.jpg": encoded(image, restart_marker_rows=1),
        "many restarts.jpg": encoded(image, subsampling=1, restart_marker_blocks=3),
        "grey.jpg": encoded(image.convert("L"), restart_marker_blocks=4),
        "cmyk.jpg": encoded(image.convert("CMYK")),
    }


def _images():
    large, small = photo(64, 72), photo(20, 24)
    deep = Image.fromarray(np.asarray(small.convert("L")).astype(np.uint16) * 257)
    heic = io.BytesIO()
    pillow_heif.from_pillow(small).save(heic)
    return {
        "photo.png": encoded(large, "PNG"),
        "turned.png": encoded(small.convert("RGBA"), "PNG", exif=_turned()),
        "palette.png": encoded(small.convert("P"), "PNG", transparency=3),
        "deep.png": encoded(deep, "PNG"),
        "lossy.webp": encoded(large, "WEBP"),
        "turned.webp": encoded(small, "WEBP", lossless=True, exif=_turned()),
        "turned.tiff": encoded(small, "TIFF", exif=_turned()),
        "deep.tiff": encoded(deep, "TIFF"),
        "photo.heic": heic.getvalue(),
        **{f"photo.{kind}": encoded(small, kind) for kind in ("avif", "bmp", "gif", "ppm")},
    }


def _read_image(path, rng):
    size, output = rng.randint(1, 40), rng.randint(1, 12)
    transform, shape = rng.choice(
        [
            (T.RandomResizedCrop(size), (size, size, 3)),
            (T.Resize((output, output)), (output, output, 3)),
            (T.CenterCrop(size), (size, size, 3)),
        ]
    )
    with suppress(ff.MediaError):
        pixels = ff.read_image(path, transform, seed=rng.randrange(99), orient=rng.random() < 0.8)
        assert pixels.shape == shape


def _videos(folder):
    fragments = {"movflags": "frag_keyframe+empty_moov"}
    kinds = {
        "h264.mp4": {},
        "tables first.mp4": {"container_options": {"movflags": "faststart"}},
        "fragmented.mp4": {"container_options": fragments},
        "hevc.mp4": {"codec": "libx265"},
        "h264.mkv": {},
        "h264.ts": {},
        "vp9.webm": {"codec": "libvpx-vp9"},
        "mpeg4.avi": {"codec": "mpeg4"},
    }
    # The same bytes each time: no random identifiers.
    exact = {"fflags": "bitexact"}
    for name, options in kinds.items():
        options["container_options"] = options.get("container_options", {}) | exact
        yield write_video(folder / name, 10, width=64, gop=4, **options)


def _read_video(path, rng):
    with suppress(ff.MediaError), ff.Video(path) as video:
        assert len(video) == len(video.timestamps) > 0
        assert (np.diff(video.timestamps) >= 0).all()
        assert 0 < video.fps < np.inf
        assert video.timestamps[-1] <= video.duration < np.inf
        frames = [rng.randrange(len(video)) for _ in range(3)]
        assert video.read(frames, T.Resize((8, 8))).shape == (3, 8, 8, 3)


_LISTINGS = {
    "labels.txt": "cat/a.mp4 0\ncat/b c.mp4 0\n# a remark\ndog/é.mp4 1\n",
    "paths.txt": 'a.mp4\r\n"b, c.mp4"\r\nd/e.avi\r\n',
    "segments.csv": (
        "path,label,start,end,caption,score\n"
        'a.mp4,cat,0.5,2,"a cat, ""asleep""",0.25\nb.mp4,dog,00:01:02,00:01:05.5,"two\nlines",3\n'
    ),
    "sheet.csv": "\ufeffClips\n\nvideo;class;start;end\na.mp4;1;0;1\nb.mp4;2;1;2\n",
    "kinetics.csv": "label,youtube_id,time_start,time_end,split\nrun,abcdefghijk,10,20,train\n",
}
_TAR_FORMATS = {"gnu.tar": tarfile.GNU_FORMAT, "pax.tar": tarfile.PAX_FORMAT}


def _shard(form):
    members = {"mp4": b"pixels", "cls": b"3", "json": b'{"tags": [1]}', "txt": b"caption"}
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=form) as archive:
        for key in ("a", "long é" * 20):
            for extension, data in members.items():
                member = tarfile.TarInfo(f"{key}.{extension}")
                member.size = len(data)
                archive.addfile(member, io.BytesIO(data))
        size = archive.offset + 2 * tarfile.BLOCKSIZE
    return stream.getvalue()[:size]


def _list(path, rng):
    """Only the listing is read: a damaged one may name any file or address."""
    try:
        listing = read_listing(path, "video")
        for row in range(len(listing)):
            listing.values(row), listing.span(row), listing.files[row]
    except (ff.MediaError, ValueError, FileNotFoundError) as error:
        if str(path.parent) not in str(error):
            raise AssertionError("the error does not name the file") from error


def _cache_entry(folder):
    video = write_video(folder / "cached.mp4", 10, height=32, width=48, gop=4)

    def open_video():
        cache.forget()
        with (
            mock.patch.dict(os.environ, FRAMEFEED_INDEX_CACHE=str(folder / "indexes")),
            ff.Video(video) as opened,
        ):
            return opened.timestamps.tolist(), opened[[9, 2]].tobytes()

    def read(expected, entry, path, rng):
        entry.write_bytes(path.read_bytes())
        assert open_video() == expected

    expected = open_video()
    (entry,) = Path(folder, "indexes").rglob("*.index")
    return Specimen("entry.index", entry.read_bytes(), partial(read, expected, entry))


def _flo(folder):
    def read(path, rng):
        with suppress(ff.MediaError):
            assert read_flo(path).nbytes == path.stat().st_size - 12

    write_flo(folder / "field.flo", np.random.default_rng(0).normal(size=(5, 7, 2)))
    return Specimen("field.flo", (folder / "field.flo").read_bytes(), read)
