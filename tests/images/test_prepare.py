import itertools
import pickle
import resource
import subprocess
import sys
import threading
import time
from fractions import Fraction

import av
import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.data import prepare as preparing
from framefeed.data import transcode
from tests.videos import numbered_frame, numbers_of, write_video


@pytest.fixture
def source(tmp_path):
    write_video(tmp_path / "raw/cat/a.mp4", 20)
    write_video(tmp_path / "raw/dog/deep/b.AVI", 7, codec="mpeg4")
    return tmp_path / "raw"


def names_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def contents(folder):
    return {name: (folder / name).read_bytes() for name in names_in(folder)}


def prepared(path, **options):
    (copy,) = ff.prepare(path, path.parent / "out", **options).written
    return copy


def sequential(path):
    """The times and numbers of the frames, as PyAV alone gives them."""
    with av.open(str(path)) as container:
        frames = list(container.decode(video=0))
    numbers = [numbers_of(frame.to_ndarray(format="rgb24")) for frame in frames]
    return [frame.time for frame in frames], numbers


def test_the_structure_is_kept_and_the_source_untouched(source, tmp_path):
    (source / "bird").mkdir()
    write_video(source / "cat/a.mkv", 3)
    before = contents(source)
    result = ff.prepare(source, tmp_path / "out")
    assert names_in(tmp_path / "out") == ["cat/a.mkv.mp4", "cat/a.mp4", "dog/deep/b.mp4"]
    assert (len(result.written), result.kept, result.failures) == (3, [], [])
    assert (tmp_path / "out/bird").is_dir()
    assert contents(source) == before


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("one frame.mp4", {"frames": 1}),
        ("long gop.mp4", {"frames": 50, "gop": 250}),
        ("ntsc.ts", {"fps": "30000/1001"}),
        ("rounded.mkv", {"fps": "24000/1001"}),
        ("xvid.avi", {"codec": "mpeg4"}),
        ("vp9.webm", {"codec": "libvpx-vp9"}),
        ("late and uneven.mkv", {"frames": 20, "times": [900 + n * n * 7 for n in range(20)]}),
        ("long pause.mp4", {"frames": 20, "times": [n + 9000 * (n > 17) for n in range(20)]}),
    ],
)
def test_frames_and_times_are_kept(tmp_path, name, options):
    path = write_video(tmp_path / name, **options)
    times, numbers = sequential(prepared(path, short_side=32))
    with ff.Video(path) as original, ff.Video(next((tmp_path / "out").iterdir())) as copy:
        assert numbers == numbers_of(copy[:]) == list(range(len(original)))
        assert times == pytest.approx(original.timestamps, abs=1e-9)
        if "times" not in options:
            assert copy.duration == pytest.approx(original.duration, abs=2e-3)
        assert (copy.height, copy.width) == (32, 48)


def test_any_frame_is_cheap_to_reach(tmp_path):
    with av.open(str(prepared(write_video(tmp_path / "a.mp4", 64, gop=5)))) as container:
        container.streams.video[0].codec_context.skip_frame = "NONREF"
        referenced = list(container.decode(video=0))
    assert [round(frame.time * 30) for frame in referenced if frame.key_frame] == [0, 24, 48]
    assert len(referenced) == 11


@pytest.mark.parametrize(
    ("size", "expected"), [((64, 96), (40, 60)), ((91, 50), (72, 40)), ((33, 35), (32, 34))]
)
def test_sizes_shrink_to_even_ones_and_never_grow(tmp_path, size, expected):
    path = write_video(tmp_path / "a.mkv", 2, height=size[0], width=size[1], pixel_format="yuv444p")
    with ff.Video(prepared(path, short_side=40)) as copy:
        assert (copy.height, copy.width) == expected


@pytest.mark.parametrize(("turn", "x", "y"), [*itertools.product([0, 1], [1, -1], [1, -1])])
def test_orientation_is_kept(tmp_path, turn, x, y):
    a, b, c, d = np.array([0, y, x, 0] if turn else [x, 0, 0, y]) << 16
    path = write_video(tmp_path / "a.mp4", 2, display_matrix=[a, b, 0, c, d, 0, 0, 0, 1 << 30])
    with ff.Video(path) as original, ff.Video(prepared(path)) as copy:
        assert np.abs(original[1] - copy[1].astype(float)).mean() < 5


def test_the_shape_of_pixels_is_kept(tmp_path):
    path = write_video(tmp_path / "a.mp4", 2, sample_aspect_ratio=Fraction(3, 2))
    with ff.Video(prepared(path), square_pixels=True) as copy:
        assert (copy.height, copy.width) == (64, 144)


def ramps(height=96, width=128):
    rows, columns = np.mgrid[:height, :width] / np.reshape([height, width], (2, 1, 1))
    return (np.stack([rows, columns, 1 - rows * columns], -1) * 170 + 40).astype(np.uint8)


HDR = {"pixel_format": "yuv420p10le", "colorspace": 9, "color_primaries": 9}
COLOURS = {
    "untagged.mp4": {},
    "bt709.mp4": {"colorspace": 1},
    "bt2020.mp4": {"colorspace": 9},
    "full.mp4": {"pixel_format": "yuvj420p", "color_range": 2, "colorspace": 1},
    "deep 422.mkv": {"pixel_format": "yuv422p10le"},
    "grey.mkv": {"codec": "ffv1", "pixel_format": "gray"},
    "rgb.mkv": {"codec": "ffv1", "pixel_format": "bgr0"},
    "mjpeg.avi": {"codec": "mjpeg", "pixel_format": "yuvj420p", "options": {"qmax": "2"}},
    "pq.mp4": {**HDR, "color_trc": 16},
    "hlg.mp4": {**HDR, "color_trc": 18},
}


@pytest.mark.parametrize("name", COLOURS)
@pytest.mark.parametrize("short_side", [48, 320])
def test_colours_are_kept(tmp_path, monkeypatch, name, short_side):
    monkeypatch.setitem(transcode._X264, "crf", "1")  # so that only conversion can go wrong
    path = write_video(tmp_path / name, [ramps()] * 2, height=96, width=128, **COLOURS[name])
    copy_path = prepared(path, short_side=short_side)
    for hdr in ("tonemap", "raw"):
        with ff.Video(path, hdr=hdr) as original, ff.Video(copy_path, hdr=hdr) as copy:
            expected = original.read([0], T.Resize(copy.height, "bicubic"))
            difference = copy[[0]] - expected.astype(float)
        assert np.abs(difference).mean() < 1
        assert np.abs(difference.mean(axis=(0, 1, 2))).max() < 0.5


def test_a_change_of_size_in_mid_stream(tmp_path):
    frames = [numbered_frame(number, 96, 128) for number in range(5, 10)]
    first = write_video(tmp_path / "a.ts", 5, b_frames=0)
    times = [500 + 40 * number for number in range(5)]
    second = write_video(tmp_path / "b.ts", frames, height=96, width=128, b_frames=0, times=times)
    first.write_bytes(first.read_bytes() + second.read_bytes())
    assert sequential(prepared(first))[1] == list(range(10))


def test_a_second_call_does_only_what_is_out_of_date(source, tmp_path):
    cat, dog = ff.prepare(source, tmp_path / "out").written
    assert ff.prepare(source, tmp_path / "out")[:2] == ([], [cat, dog])
    write_video(source / "cat/a.mp4", 9)
    assert ff.prepare(source, tmp_path / "out")[:2] == ([cat], [dog])
    assert len(sequential(cat)[0]) == 9
    assert ff.prepare(source, tmp_path / "out", short_side=32)[:2] == ([cat, dog], [])


def test_bad_videos_are_named_after_the_rest_are_done(source, tmp_path, caplog):
    (source / "cat/0 empty.mp4").touch()
    (source / "cat/1 text.mp4").write_text("not a video")
    with pytest.raises(ff.MediaError, match="0 empty") as raised:
        ff.prepare(source, tmp_path / "out")
    assert "2 of 4" in raised.value.__notes__[0]
    assert "1 text" in raised.value.__notes__[1]
    assert names_in(tmp_path / "out") == ["cat/a.mp4", "dog/deep/b.mp4"]
    assert len(ff.prepare(source, tmp_path / "out", on_error="skip").failures) == 2
    assert "1 text" in caplog.text


def test_nothing_of_the_users_is_overwritten(source, tmp_path):
    (tmp_path / "link").symlink_to(source)
    own = write_video(tmp_path / "own/cat/a.mp4", 2)
    before = contents(tmp_path)
    for destination in (source, source / "out", tmp_path, tmp_path / "link"):
        with pytest.raises(ValueError, match="overlaps"):
            ff.prepare(source, destination)
    with pytest.raises(ValueError, match="the source itself"):
        ff.prepare(source / "cat/a.mp4", source / "cat")
    with pytest.raises(FileExistsError, match="not a prepared video"):
        ff.prepare(source, own.parents[1], threads=1)
    assert contents(tmp_path) == before


def test_the_copy_of_another_video_is_not_replaced(source, tmp_path):
    ff.prepare(source, tmp_path / "out")
    before = contents(tmp_path / "out")
    write_video(tmp_path / "val/cat/a.avi", 5)
    with pytest.raises(FileExistsError, match=r"another video than .*val/cat/a\.avi"):
        ff.prepare(tmp_path / "val", tmp_path / "out")
    assert contents(tmp_path / "out") == before
    assert len(ff.prepare(source.rename(tmp_path / "moved"), tmp_path / "out").written) == 2


@pytest.mark.parametrize(("other", "copy"), [("a.mkv", "a.mkv.mp4"), ("a.mp4", "a.mp4")])
def test_a_new_video_with_the_same_stem_leaves_no_duplicate(tmp_path, other, copy):
    source, out = write_video(tmp_path / "raw/a.avi", 3).parent, tmp_path / "out"
    ff.prepare(source, out)
    write_video(source / other, 5)
    assert ff.prepare(source, out)[:2] == ([out / copy], [out / "a.avi.mp4"])
    assert names_in(out) == ["a.avi.mp4", copy]


def test_bad_arguments_are_refused_before_anything_is_written(source, tmp_path):
    (tmp_path / "list.csv").write_text("video\ncat/a.mp4\n")
    (tmp_path / "empty").mkdir()
    for options in ({"short_side": 0}, {"short_side": 225}, {"threads": 0}, {"on_error": "x"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            ff.prepare(source, tmp_path / "out", **options)
    with pytest.raises(ValueError, match="pass the folder"):
        ff.prepare(tmp_path / "list.csv", tmp_path / "out")
    with pytest.raises(ValueError, match="no videos"):
        ff.prepare(tmp_path / "empty", tmp_path / "out")
    with pytest.raises(ff.MediaError, match="no such file"):
        ff.prepare(tmp_path / "missing", tmp_path / "out")
    with pytest.raises(ValueError, match="local path"):
        ff.prepare(source, "memory://out")
    assert not (tmp_path / "out").exists()


def test_a_url_and_a_pickled_task(source, tmp_path):
    tasks = pickle.loads(pickle.dumps(preparing.set_up(source.as_uri(), tmp_path / "out", 32)))
    shares = []
    written = [preparing.prepare_video(task, shares.append) for task in tasks * 2]
    assert (written, sum(shares)) == ([True, True, False, False], pytest.approx(2))
    assert names_in(tmp_path / "out") == ["cat/a.mp4", "dog/deep/b.mp4"]


@pytest.mark.parametrize("share", [0, 0.5, 0.95, 0.9999])
def test_a_full_disk_stops_the_run_and_leaves_nothing(source, tmp_path, share):
    room = int(share * ff.prepare(source, tmp_path / "roomy").written[0].stat().st_size)
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
    try:
        with pytest.raises(OSError, match=r"too large.*out/cat/a\.mp4"):
            ff.prepare(source, tmp_path / "out", threads=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert names_in(tmp_path / "out") == []


def test_an_interruption_stops_every_thread_in_mid_file(source, tmp_path, monkeypatch):
    def endless(video, path, short_side, comment, advance):
        both.wait(10)
        if threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt
        for _ in range(10_000):
            advance(0)
            time.sleep(0.001)
        finished.append(video)

    both, finished = threading.Barrier(2), []
    monkeypatch.setattr(preparing, "transcode", endless)
    with pytest.raises(KeyboardInterrupt):
        ff.prepare(source, tmp_path / "out", threads=2)
    assert (finished, names_in(tmp_path / "out")) == ([], [])


# Dies just before the n-th of the calls that make, open or rename a file, or that end a frame.
DYING = """
import itertools, os, signal, sys
from framefeed.data.prepare import prepare_video, set_up

def step(*_):
    if next(steps) == last:
        os.kill(os.getpid(), signal.SIGKILL)

source, root = sys.argv[1:]
for last in itertools.count():
    if child := os.fork():
        if os.waitpid(child, 0)[1] == 0:
            break
        continue
    steps, tasks = itertools.count(), set_up(source, f"{root}/{last}", 320)
    sys.addaudithook(lambda event, _: event in ("open", "os.rename", "os.mkdir") and step())
    for task in tasks:
        prepare_video(task, step)
    os._exit(0)
"""


def test_a_run_killed_at_any_step_leaves_nothing_that_looks_whole_and_resumes(tmp_path):
    source = write_video(tmp_path / "raw/a.mp4", 5).parent
    write_video(source / "b.mp4", 3)
    subprocess.run([sys.executable, "-c", DYING, source, tmp_path / "runs"], check=True)
    ff.prepare(source, tmp_path / "whole")
    whole, endings = contents(tmp_path / "whole"), set()
    for run in (tmp_path / "runs").iterdir():
        left = contents(run)
        visible = {name: data for name, data in left.items() if not name.startswith(".")}
        assert visible.items() <= whole.items()
        assert len(ff.prepare(source, run).kept) == len(visible)
        assert contents(run) == whole
        endings.add((len(visible), len(left)))
    assert endings == {(0, 0), (0, 1), (1, 1), (1, 2), (2, 2)}


def test_real_videos(media, tmp_path):
    for name in ("hmdb51_bow.avi", "nasa_rotated.mp4", "newtons_cradle.gif", "nasa_hdr10_hevc.mp4"):
        (path,) = ff.prepare(media / "videos" / name, tmp_path).written
        with ff.Video(media / "videos" / name) as original, ff.Video(path) as copy:
            assert copy.timestamps == pytest.approx(original.timestamps)
            squared_error = np.mean((copy[::8] - original[::8].astype(float)) ** 2)
        assert 10 * np.log10(255**2 / squared_error) > 33
