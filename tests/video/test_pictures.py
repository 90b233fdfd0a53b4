"""Colours, orientation, shape and the choice of stream."""

from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

import framefeed as ff
import framefeed.transforms as T
from framefeed.dtypes import Dtype
from framefeed.kernels.cpu.shortcuts import plain_video
from framefeed.picture import Encoding
from framefeed.plan.plan import Plan
from tests import reference
from tests.core.sources import FakeVideo, picture
from tests.core.test_bounds import evaluate_into, guarded
from tests.video.kinds import write_streams
from tests.videos import numbered_frame, numbers_of, write_video

HEIGHT, WIDTH = 34, 50
SHARES = {1: (0.2126, 0.0722), 2: (0.299, 0.114), 6: (0.299, 0.114), 9: (0.2627, 0.0593)}
SUBSAMPLING = {"420": (2, 2), "422": (1, 2), "444": (1, 1), "411": (1, 4)}
NONE = Disposition(0)


def write_yuv(path, chroma="420", depth=8, size=(HEIGHT, WIDTH), codec="ffv1", noisy=False, **tags):
    """Write one frame without loss. Return its samples, with the chroma upsampled."""
    name = f"yuv{chroma}p" + (f"{depth}le" if depth > 8 else "")
    frame, samples = av.VideoFrame(size[1], size[0], name), []
    for seed, plane in enumerate(frame.planes):
        values = reference.natural_picture(plane.height, plane.width, seed, channels=1)
        values = (values if seed == 0 else values // 2 + 64).astype(int) << depth - 8
        noise = np.random.default_rng(seed).integers(1 << depth, size=values.shape)
        values = noise if noisy else values + (noise >> 8)
        rows = np.frombuffer(plane, np.uint16 if depth > 8 else np.uint8).reshape(plane.height, -1)
        rows[:, : plane.width] = values[..., 0]
        samples.append(values)
    for tag, value in tags.items():
        setattr(frame, tag, value)
    lossless = {"qp": "0"} if codec == "libx264" else None
    shape = {"height": size[0], "width": size[1], "pixel_format": name}
    write_video(path, [frame], codec=codec, options=lossless, **shape, **tags)
    factors = SUBSAMPLING[chroma]
    siting = (factors[0] - 1) / 2, 0
    full = reference.upsample_chroma(np.concatenate(samples[1:], -1), size, factors, siting)
    return np.concatenate([samples[0], full], -1)


def first_frame(path, transform=None, **options):
    with ff.Video(path, **options) as video:
        frame = video.read(0, transform)
        assert transform or frame.shape == (video.height, video.width, 3)
        return frame


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize("matrix", SHARES)
@pytest.mark.parametrize(
    ("chroma", "depth", "codec"),
    [
        ("420", 8, "libx264"),
        ("422", 10, "libx264"),
        ("444", 8, "libx264"),
        ("420", 12, "ffv1"),
        ("411", 8, "ffv1"),
    ],
)
def test_colours_follow_the_tags(tmp_path, chroma, depth, codec, matrix, full_range):
    path, tags = tmp_path / "colours.mkv", {"colorspace": matrix, "color_range": 1 + full_range}
    yuv = write_yuv(path, chroma, depth, codec=codec, **tags)
    expected = 255 * reference.yuv_to_signal(yuv, SHARES[matrix], depth, full_range).clip(0, 1)
    reference.assert_close(first_frame(path), expected, 0.3, 0.6)


@pytest.mark.parametrize("layout", ["thwc", "cthw"])
@pytest.mark.parametrize(("matrix", "full_range"), [(1, False), (2, True), (9, False)])
def test_the_short_cut_for_plain_reads(tmp_path, monkeypatch, layout, matrix, full_range):
    taken, convert = [], plain_video.convert
    monkeypatch.setattr(plain_video, "convert", lambda *a: taken.append(convert(*a)) or taken[-1])
    path, tags = tmp_path / "plain.mkv", {"colorspace": matrix, "color_range": 1 + full_range}
    yuv = write_yuv(path, size=(21, 150), noisy=True, **tags)
    expected = 255 * reference.yuv_to_signal(yuv, SHARES[matrix], 8, full_range).clip(0, 1)
    with ff.Video(path, layout=layout) as video:
        for top, left, height, width in [(0, 0, 21, 150), (3, 2, 17, 66), (20, 84, 1, 66)]:
            position = top / max(21 - height, 1), left / max(150 - width, 1)
            pixels = np.einsum(
                f"{layout}->thwc", video.read(None, T.Crop((height, width), position))
            )
            part = expected[top : top + height, left : left + width]
            reference.assert_close(pixels[0], part, 0.3, 0.6)
    assert taken == [True] * 3


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("layout", ["hwc", "chw"])
@pytest.mark.parametrize("size", [(1, 32), (3, 34), (3, 35), (2, 66), (2, 67), (5, 126)])
@pytest.mark.parametrize("dtype", [Dtype.UINT8, Dtype.FLOAT32])
def test_the_short_cut_stays_within_its_memory(dtype, size, layout, at_end):
    sizes = [size] + [[-(-side // 2) for side in size]] * 2
    planes = [guarded((*plane_size, 1), np.uint8, at_end) for plane_size in sizes]
    for plane in planes:
        plane[:] = 128
    encoding = Encoding("yuv", subsampling=(2, 2), siting=(0.5, 0.0))
    plan = Plan.of(FakeVideo([picture(planes, encoding=encoding)], *size), 0, layout=layout)
    plan = plan if dtype is Dtype.UINT8 else plan.as_float(dtype)
    result = guarded(plan.shape, dtype.storage, at_end)
    evaluate_into(result, plan)
    assert (result == 128).all()


@pytest.mark.parametrize("size", [(33, 47), (1, 1), (9, 131)])
def test_odd_sizes(tmp_path, size):
    yuv = write_yuv(tmp_path / "odd.mkv", size=size)
    expected = 255 * reference.yuv_to_signal(yuv, SHARES[2]).clip(0, 1)
    reference.assert_close(first_frame(tmp_path / "odd.mkv"), expected, 0.5, 0.51)


@pytest.mark.parametrize(
    ("codec", "pixel_format", "suffix"),
    [
        ("ffv1", "bgr0", "mkv"),
        ("png", "rgb24", "mov"),
        ("png", "rgba", "mov"),
        ("utvideo", "gbrp", "avi"),
        ("rawvideo", "bgr24", "avi"),
        ("qtrle", "argb", "mov"),
    ],
)
def test_rgb_is_unchanged(tmp_path, codec, pixel_format, suffix):
    path = write_video(tmp_path / f"rgb.{suffix}", 1, codec=codec, pixel_format=pixel_format)
    np.testing.assert_array_equal(first_frame(path), numbered_frame(0))


def test_grey_is_unchanged(tmp_path):
    grey = reference.natural_picture(64, 96, channels=1)
    frames = [av.VideoFrame.from_ndarray(grey[..., 0], format="gray")]
    path = write_video(tmp_path / "grey.mkv", frames, codec="ffv1", pixel_format="gray")
    np.testing.assert_array_equal(first_frame(path), grey.repeat(3, -1))


@pytest.mark.parametrize(("transfer", "tag"), [("pq", 16), ("hlg", 18)])
def test_hdr_is_tone_mapped_unless_raw(tmp_path, transfer, tag):
    path, tags = tmp_path / "hdr.mp4", {"colorspace": 9, "color_primaries": 9, "color_trc": tag}
    yuv = write_yuv(path, depth=10, codec="libx264", color_range=1, **tags)
    signal = reference.yuv_to_signal(yuv, SHARES[9], 10)
    mapped = reference.hdr_to_sdr(signal, transfer)
    reference.assert_close(first_frame(path), mapped, 0.3, 1)
    halved = first_frame(path, T.Resize((17, 25)))
    reference.assert_close(halved, reference.resize(mapped, 17, 25), 0.3, 1)
    raw = first_frame(path, T.ToDtype("float32", scale=True), hdr="raw")
    reference.assert_close(raw, signal.clip(0, 1), 1e-6, 1e-5)  # 8 bits would be 2e-3 off


@pytest.mark.parametrize(
    ("matrix", "displayed"),
    [
        ((1, 0, 0, 1), lambda pixels: pixels),
        ((0, 1, -1, 0), lambda pixels: np.rot90(pixels, -1)),
        ((-1, 0, 0, -1), lambda pixels: np.rot90(pixels, 2)),
        ((0, -1, 1, 0), np.rot90),
        ((-1, 0, 0, 1), np.fliplr),
        ((1, 0, 0, -1), np.flipud),
        ((0, 1, 1, 0), lambda pixels: pixels.swapaxes(0, 1)),
        ((0, -1, -1, 0), lambda pixels: np.rot90(pixels, 2).swapaxes(0, 1)),
    ],
)
def test_each_turn_and_mirror_comes_before_the_transform(tmp_path, matrix, displayed):
    a, b, c, d = (value << 16 for value in matrix)
    path = write_video(tmp_path / "turned.mp4", 2, display_matrix=[a, b, 0, c, d, 0, 0, 0, 1 << 30])
    stored = first_frame(path, orient=False)
    assert numbers_of(stored) == 0
    reference.assert_close(first_frame(path), displayed(stored), 0.05, 1)
    corner = first_frame(path, T.Crop((20, 30), (0, 0)))
    reference.assert_close(corner, displayed(stored)[:20, :30], 0.05, 1)


def test_the_turned_recordings_look_alike(media):
    upright = first_frame(media / "videos/nasa_rotated.mp4")
    stored = first_frame(media / "videos/nasa_rotated.mp4", orient=False)
    with av.open(media / "videos/nasa_rotated.mp4") as container:
        turns = next(container.decode(video=0)).rotation // 90
    reference.assert_close(upright, np.rot90(stored, turns), 0.05, 1)


def test_pixels_are_made_square_only_when_asked(tmp_path):
    path = write_video(tmp_path / "wide.mp4", 2, sample_aspect_ratio=Fraction(3, 2))
    stored = first_frame(path)
    assert stored.shape == (64, 96, 3)
    stretched = first_frame(path, square_pixels=True)
    reference.assert_close(stretched, reference.resize(stored, 64, 144), 0.5, 12)


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_the_main_stream_is_the_footage(tmp_path, suffix):
    streams = (1, 900, "mjpeg", NONE), (5, 100, "libx264", NONE), (7, 200, "libx264", NONE)
    path = write_streams(tmp_path / f"streams.{suffix}", *streams, audio=True)
    with ff.Video(path) as video:
        assert (video.stream, numbers_of(video[:])) == (2, list(range(100, 105)))
    with ff.Video(path, stream=3) as video:
        assert numbers_of(video[:]) == list(range(200, 207))
    with pytest.raises(ff.MediaError, match=r"stream 0 is not among .* \[1, 2, 3\]"):
        ff.Video(path, stream=0)


def test_the_default_stream_is_preferred(tmp_path):
    streams = (5, 100, "libx264", NONE), (5, 200, "libx264", Disposition.default)
    assert numbers_of(first_frame(write_streams(tmp_path / "two.mkv", *streams))) == 200


@pytest.mark.parametrize("cover", [[], [(1, 0, "mjpeg", Disposition.attached_pic)]])
def test_sound_alone_is_an_error(tmp_path, cover):
    with pytest.raises(ff.MediaError, match=r"song.mp4: it has no video stream"):
        ff.Video(write_streams(tmp_path / "song.mp4", *cover, audio=True))
