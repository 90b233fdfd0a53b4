"""Input past a limit is refused at once: these run with little memory and time to spare."""

import struct
import subprocess
import sys
import zlib

import pytest

from tests.images.pictures import encoded, photo
from tests.videos import write_video

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")

# Each call, and what its refusal must mention.
CALLS = {
    'ff.read_image("huge.jpg", T.Resize(8))': "frame_pixels",
    'ff.read_image("huge.png", T.Resize(8))': "frame_pixels",
    'ff.read_image("huge.bmp", T.Resize(8))': "frame_pixels",
    'ff.Video("huge.avi")': "frame_pixels",
    'ff.prepare("huge.avi", "out")': "frame_pixels",
    'read_flo("huge.flo")': "frame_pixels",
    'ff.read_image("sparse.jpg")': "output_bytes",
    'ff.read_image("a.jpg", T.Resize(10**6))': "output_bytes",
    'ff.read_image("a.jpg", T.Pad(10**6))': "output_bytes",
    'ff.read_image("a.jpg", T.Compose([T.Resize(10**6), T.GaussianBlur(3)]))': "output_bytes",
    'ff.apply(T.Resize(20_000), ["a.jpg"] * 100)': "output_bytes",
    'next(iter(ff.Loader(ff.ImageDataset(["a.jpg"] * 999, T.Resize(4000)), 999)))': "output_bytes",
    'ff.Video("a.mp4").read([0] * 500_000, T.Resize(224))': "output_bytes",
    "ff.optical_flow(np.broadcast_to(np.uint8(0), (9999, 2160, 3840, 3)))": "output_bytes",
    'ff.Video("a.mp4")[np.zeros(1 << 21, int)]': "request_frames",
    'ff.Video("a.mp4").clips(ff.RandomClip(10**10, short="repeat"))[0]': "request_frames",
    'ff.Video("a.mp4").clips(ff.RandomClip(2, count=10**10))[0]': "request_frames",
    'ff.Video("a.mp4").clips(ff.UniformFrames(fps=1e12))[0]': "request_frames",
    'ff.Video("a.mp4").clips(ff.Windows(2, fps=1e12))[0]': "request_frames",
    "T.UniformTemporalSubsample(10**10)(np.zeros((2, 8, 8, 3), np.uint8))": "request_frames",
}

CAPPED = """
import os, resource, sys
import numpy as np
import framefeed as ff
import framefeed.transforms as T
from framefeed.flow import read_flo

ff.Video("a.mp4")[0], ff.read_image("a.jpg"), [getattr(ff, name) for name in ff.__all__]
for call in sys.argv[1:]:
    if child := os.fork():
        os.waitpid(child, 0)
        print(flush=True)
        continue
    mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (mapped + (400 << 20),) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (3, 3))
    try:
        eval(call)
    except Exception as error:
        print(repr(error), end="", flush=True)
    os._exit(0)
"""


def with_numbers(data, at, layout, *numbers):
    return data[:at] + struct.pack(layout, *numbers) + data[at + struct.calcsize(layout) :]


def write_files(folder):
    image = photo(16, 16)
    jpeg, png = encoded(image), with_numbers(encoded(image, "PNG"), 16, ">II", 10**5, 10**5)
    huge_jpeg = with_numbers(jpeg, jpeg.index(b"\xff\xc0") + 5, ">HH", 60_000, 60_000)
    avi = write_video(folder / "a.avi", 2, codec="mjpeg", pixel_format="yuvj420p").read_bytes()
    files = {
        "a.jpg": jpeg,
        "huge.jpg": huge_jpeg,
        "huge.png": with_numbers(png, 29, ">I", zlib.crc32(png[12:29])),
        "huge.bmp": with_numbers(encoded(image, "BMP"), 18, "<ii", 10**5, 10**5),
        "huge.avi": with_numbers(avi, avi.index(b"strf") + 12, "<ii", 20_000, 20_000),
    }
    for name, data in files.items():
        (folder / name).write_bytes(data)
    write_video(folder / "a.mp4", 4)
    holes = {
        "sparse.jpg": (jpeg, 1 << 35),
        "huge.flo": (struct.pack("<4sii", b"PIEH", 20_000, 20_000), 8 * 20_000**2),
    }
    for name, (start, size) in holes.items():
        with open(folder / name, "wb") as file:
            file.write(start)
            file.truncate(len(start) + size)


@pytest.fixture(scope="module")
def refusals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    write_files(folder)
    report = subprocess.check_output([sys.executable, "-c", CAPPED, *CALLS], cwd=folder, text=True)
    return dict(zip(CALLS, report.splitlines(), strict=True))


@pytest.mark.parametrize("call", CALLS)
def test_the_refusal_names_the_limit(refusals, call):
    assert refusals[call].startswith(("MediaError", "ValueError"))
    assert f"framefeed.limits.{CALLS[call]}" in refusals[call]
