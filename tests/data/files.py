"""Small datasets on disk, in which every picture shows which one it is."""

import io
import os
import tarfile
import threading

import numpy as np
from PIL import Image

import framefeed.transforms as T
from tests.videos import numbered_frame

AUGMENT = T.Compose([T.RandomResizedCrop(16), T.RandomHorizontalFlip()])


def write_images(root, count, bad=(), classes=2):
    """Numbered JPEGs in class folders, whose sorted order is that of their numbers."""
    for number in range(count):
        path = root / f"class{number * classes // count}" / f"{number:05}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"not an image" if number in bad else numbered_jpeg(number))
    return root


def numbered_jpeg(number):
    stream = io.BytesIO()
    Image.fromarray(numbered_frame(number, 32, 48)).save(stream, "JPEG", quality=90)
    return stream.getvalue()


def write_tar(path, members):
    with tarfile.open(path, "w") as archive:
        for name, data in members.items():
            info = tarfile.TarInfo(name)
            info.size = len(data)
            archive.addfile(info, io.BytesIO(data))
    return path


def plain(batches):
    """Batches as lists and dicts, which compare with `==`."""
    return [{key: np.asarray(value).tolist() for key, value in batch.items()} for batch in batches]


def indices_of(batches):
    return [int(index) for batch in batches for index in batch["index"]]


def open_resources():
    """The threads and file descriptors of this process."""
    return threading.active_count(), len(os.listdir("/dev/fd"))
