"""Where a video may live, who may share it, and what it may not reach."""

import io
import multiprocessing
import os
import pickle
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import framefeed as ff
from framefeed.decode.video import listing
from framefeed.threads import allow_threads
from tests.http_server import serving
from tests.video.kinds import FRAMES
from tests.videos import numbered_frame, numbers_of, write_video


@pytest.fixture
def server():
    with serving() as server:
        yield server


@pytest.mark.parametrize("name", ["b_frames.mp4", "open_gop.mkv", "open_gop.ts", "h264.avi"])
def test_every_form_of_file(kind, name, server):
    path = kind(name)
    server.content = path.read_bytes()
    with path.open("rb") as opened:
        opened.seek(100)
        forms = str(path), path.as_uri(), server.url, server.content, io.BytesIO(server.content)
        for form in (*forms, opened):
            with ff.Video(form) as video:
                assert numbers_of(video[[40, 3, 17]]) == [40, 3, 17]
                copy = pickle.loads(pickle.dumps(video))
            with copy:
                assert numbers_of(copy[[25, 1]]) == [25, 1]
        assert not opened.closed


def test_a_remote_mp4_is_read_by_ranges(tmp_path, server):
    frames = [numbered_frame(number, 128, 192) for number in range(240)]
    for frame in frames:
        frame[64:] = np.random.default_rng(0).integers(256, size=(64, 192, 3))
    shape = {"height": 128, "width": 192, "gop": 1, "options": {"qp": "0"}}
    server.content = write_video(tmp_path / "big.mp4", frames, **shape).read_bytes()
    with ff.Video(f"{server.url}/big.mp4") as video:
        assert (len(video), numbers_of(video[77])) == (240, 77)
    assert sum(server.sent) < len(server.content) / 3


def test_threads_share_a_video(kind):
    reads = [random.Random(seed).choices(range(FRAMES), k=4) for seed in range(100)]
    with ff.Video(kind("open_gop.mp4")) as video, ThreadPoolExecutor(5) as pool:
        assert list(pool.map(lambda frames: numbers_of(video[frames]), reads)) == reads


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_threaded_decoding_disturbs_neither_side(kind):
    def read_on():
        assert numbers_of(video[20:]) == list(range(20, FRAMES))
        video.close()

    with ff.Video(kind("one_gop.mp4")) as video, allow_threads(2):
        video[:10], video[10:20]
        child = multiprocessing.get_context("fork").Process(target=read_on, daemon=True)
        child.start()
        child.join(60)
        assert child.exitcode == 0
        read_on()


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_in_the_middle_of_a_scan_can_scan(kind):
    content = kind("b_frames.mp4").read_bytes()
    child = multiprocessing.get_context("fork").Process(
        target=ff.Video, args=[content], daemon=True
    )
    with listing._turn:
        child.start()
    child.join(60)
    assert child.exitcode == 0


def test_closing_leaves_no_file_or_thread(kind):
    def held():
        return len(os.listdir("/dev/fd")), threading.active_count()

    path, before = kind("b_frames.mp4"), held()
    with ff.Video(path) as video, allow_threads(3):
        video[:], video[3], video[4]
    assert held() == before


REFERRING = {
    "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\n{}\n#EXT-X-ENDLIST\n",
    "list.ffconcat": "ffconcat version 1.0\nfile '{}'\n",
    "manifest.mpd": '<MPD xmlns="urn:mpeg:dash:schema:mpd:2011" type="static" '
    'profiles="urn:mpeg:dash:profile:isoff-on-demand:2011"><Period><AdaptationSet '
    'mimeType="video/mp4"><Representation id="0"><BaseURL>{}</BaseURL></Representation>'
    "</AdaptationSet></Period></MPD>",
}


@pytest.mark.parametrize("suffix", ["", ".mp4"])
@pytest.mark.parametrize("name", REFERRING)
def test_a_playlist_reaches_no_other_file(tmp_path, monkeypatch, server, name, suffix):
    other = write_video(tmp_path / "other.ts")
    server.content = other.read_bytes()
    monkeypatch.chdir(tmp_path)
    path = tmp_path / (name + suffix)
    for target in ("other.ts", other, other.as_uri(), f"{server.url}/other.ts"):
        path.write_text(REFERRING[name].format(target))
        with pytest.raises(ff.MediaError, match=f"{path.name}: .*playlist"):
            ff.Video(path)
    assert not server.requests


@pytest.mark.parametrize("name", ["concat:a.ts|a.ts", "frame%d.png", "pipe:0"])
def test_a_name_means_nothing_to_ffmpeg(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video("a.ts", 5)
    with pytest.raises(ff.MediaError, match="no such file"):
        ff.Video(name)
    write_video("b.mp4", 3).rename(name)
    with ff.Video(name) as video:
        assert len(video) == 3
