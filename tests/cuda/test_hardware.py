"""`decoder="hardware"`. On a GPU these use its decoders; otherwise, stand-ins for them."""

import logging

import numpy as np
import pytest
from PIL import Image

import framefeed as ff
import framefeed.transforms as T
from framefeed.decode.hardware import nvdec, nvjpeg
from framefeed.dialects import ego4d
from tests.cuda import fake_hardware
from tests.cuda.compare import assert_same, photo
from tests.videos import write_video

HARDWARE = {"device": "cuda", "decoder": "hardware"}
SMALL = T.Compose([T.RandomCrop(12), T.RandomHorizontalFlip()])
SIZE = {"height": 160, "width": 192}  # NVDEC takes none that are much smaller.


@pytest.fixture
def video_decoder(is_simulated, monkeypatch):
    if is_simulated:
        monkeypatch.setattr(nvdec, "what_is_missing", lambda: None)
        return fake_hardware.Nvdec(monkeypatch)
    return pytest.skip(missing) if (missing := nvdec.what_is_missing()) else None


@pytest.fixture
def jpeg_decoder(is_simulated, monkeypatch):
    if is_simulated:
        library = fake_hardware.Nvimgcodec()
        monkeypatch.setattr(nvjpeg, "what_is_missing", lambda: None)
        monkeypatch.setattr(nvjpeg, "_library", lambda: library)
        nvjpeg._idle_decoders.clear()
        return library
    return pytest.skip(missing) if (missing := nvjpeg.what_is_missing()) else None


@pytest.fixture(scope="module")
def walk(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("videos") / "walk.mp4", 12, gop=6, **SIZE)


def load(dataset, **options):
    """A batch of all the samples, and how many files went to the CPU."""
    loader = ff.Loader(dataset, len(dataset), seed=0, **options)
    (batch,) = loader
    return batch, loader.stats().fallbacks


def videos(*paths):
    return ff.VideoDataset(list(paths), ff.UniformFrames(2), SMALL, output="torch")


def save(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def assert_near(on_gpu, on_cpu):
    """nvJPEG rounds otherwise than libjpeg does."""
    errors = (on_gpu.cpu().float() - on_cpu).abs()
    assert errors.mean() <= 0.5
    assert errors.max() <= 4


def test_frames_in_any_order(video_decoder, walk):
    with ff.Video(walk, **HARDWARE) as video, ff.Video(walk, output="torch") as on_cpu:
        for frames in ([11, 2, 2], [7], [8]):
            assert_same(video.read(frames, SMALL, seed=0), on_cpu.read(frames, SMALL, seed=0))


def test_ten_bits_and_hdr(video_decoder, tmp_path):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
    options = {"codec": "libx265", "pixel_format": "yuv420p10le", **tags, **SIZE}
    dataset = videos(write_video(tmp_path / "hlg.mp4", 3, **options))
    batch, fallbacks = load(dataset, **HARDWARE)
    assert_same(batch, load(dataset)[0])
    assert fallbacks == 0


def test_frames_stay_on_the_card_and_windows_share_a_decode(simulated, video_decoder, walk):
    with ff.Video(walk, **HARDWARE) as video, ff.Video(walk, output="torch") as on_cpu:
        sampler = ff.Windows(3, stride=2)
        clips, expected = (each.clips(sampler, SMALL, end=0.2, seed=0) for each in (video, on_cpu))
        assert_same([clip["video"] for clip in clips], [clip["video"] for clip in expected])
    assert len(simulated.uploads) == len(clips)  # a table for each launch
    (accelerator,) = video_decoder.opened
    assert video_decoder.packets <= 8
    assert accelerator.is_hw_owned
    assert accelerator.options == {"primary_ctx": "0", "current_ctx": "1"}


def test_videos_that_nvdec_cannot_take_are_counted(video_decoder, walk, tmp_path, caplog):
    old = write_video(tmp_path / "old.avi", 4, codec="mpeg4", **SIZE)
    deep = write_video(tmp_path / "deep.mp4", 2, pixel_format="yuv444p10le", height=32, width=32)
    dataset = videos(walk, old, deep)
    with caplog.at_level(logging.INFO, "framefeed"):
        batch, fallbacks = load(dataset, **HARDWARE)
    assert_same(batch, load(dataset)[0])
    assert fallbacks == 2
    assert "old.avi is decoded on the CPU" in caplog.text


def test_the_cpu_finishes_what_nvdec_began(simulated, video_decoder, walk):
    video_decoder.patience = 4
    with ff.Video(walk, **HARDWARE) as video, ff.Video(walk, output="torch") as on_cpu:
        for frames in ([0, 11], [3]):
            assert_same(video.read(frames, SMALL, seed=0), on_cpu.read(frames, SMALL, seed=0))
    assert len(video_decoder.opened) == 1  # It is not asked again.


def test_ffmpeg_without_a_driver_falls_back(simulated, monkeypatch, walk):
    monkeypatch.setattr(nvdec, "what_is_missing", lambda: None)
    batch, fallbacks = load(videos(walk), **HARDWARE)
    assert_same(batch, load(videos(walk))[0])
    assert fallbacks == 1


def test_a_fault_of_the_back_end_is_not_taken_for_nvdecs(video_decoder, walk, monkeypatch):
    calls = []

    def fail(*arguments):
        calls.append(arguments)
        raise RuntimeError("out of memory")

    monkeypatch.setattr("framefeed.kernels.cuda.fused.add_job", fail)
    with ff.Video(walk, **HARDWARE) as video, pytest.raises(RuntimeError, match="out of memory"):
        video.read([0], SMALL)
    assert len(calls) == 1


def test_ego4d_reads_on_the_gpu(video_decoder, walk):
    options = {"mean": None, "std": None, "frame_window_size": 2, "stride": 2, "crop": 8}
    reader = ego4d.TorchAudioStreamReader(
        walk, resize=None, gpu_idx=0, resize_with_hardware=120, **options
    )
    steps = T.Compose([T.Resize(120), T.CenterCrop(8), T.Div255()])
    with ff.Video(walk, output="torch") as video:
        assert_same(reader[1]["video"], video.read([2, 3], steps))


def test_jpegs_turned_and_grey(jpeg_decoder, tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6
    paths = [
        save(tmp_path / "turned.jpg", photo(40, 56), exif=turned),
        save(tmp_path / "grey.jpg", photo(33, 35)[..., 0]),
        save(tmp_path / "whole.jpg", photo(12, 12)),
    ]
    assert_near(
        ff.apply(SMALL, paths, seed=0, **HARDWARE), ff.apply(SMALL, paths, seed=0, output="torch")
    )


def test_only_a_region_is_decoded_and_decoders_are_reused(simulated, jpeg_decoder, tmp_path):
    path = save(tmp_path / "large.jpg", photo(200, 300))
    for seed in range(2):
        expected = ff.read_image(path, SMALL, seed=seed, output="torch")
        assert_same(ff.read_image(path, SMALL, seed=seed, **HARDWARE), expected)
    assert np.max(jpeg_decoder.shapes) <= 12 + 5
    assert jpeg_decoder.decoders == 1


def test_images_that_nvjpeg_cannot_take_are_counted(simulated, jpeg_decoder, tmp_path):
    paths = [
        save(tmp_path / "plain.jpg", photo()),
        save(tmp_path / "progressive.jpg", photo(), progressive=True),
        save(tmp_path / "other.png", photo()),
    ]
    dataset = ff.ImageDataset(paths, SMALL, output="torch")
    batch, fallbacks = load(dataset, **HARDWARE)
    assert_same(batch, load(dataset)[0])
    assert fallbacks == 2


def test_a_cut_jpeg_is_still_an_error(jpeg_decoder, tmp_path):
    data = save(tmp_path / "whole.jpg", photo(64, 64)).read_bytes()
    with pytest.raises(ff.MediaError, match="cut short"):
        ff.read_image(data[:-300], **HARDWARE)


def test_missing_libraries_are_named(simulated, jpeg_decoder, monkeypatch, walk):
    monkeypatch.setattr(nvdec, "what_is_missing", lambda: "videos need libnvcuvid")
    with pytest.warns(RuntimeWarning, match="videos need libnvcuvid"):
        assert load(videos(walk), **HARDWARE)[1] == 1
    monkeypatch.setattr(nvjpeg, "what_is_missing", lambda: "JPEGs need nvImageCodec")
    with pytest.raises(RuntimeError, match=r"libnvcuvid.*nvImageCodec"):
        ff.Video(walk, **HARDWARE)
