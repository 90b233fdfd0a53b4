"""What a read leaves behind when it is dropped or interrupted."""

import gc
import os
import sys

import pytest

import framefeed as ff
from framefeed.decode import files
from framefeed.threads import allow_threads
from tests.video.kinds import FRAMES
from tests.videos import numbers_of, write_video


@pytest.mark.skipif(sys.platform != "linux", reason="counts in /proc")
def test_a_video_that_is_not_closed_lets_go_when_it_is_dropped(kind):
    def held():
        return len(os.listdir("/proc/self/fd")), len(os.listdir("/proc/self/task"))

    def use():
        with allow_threads(2):
            ff.Video(kind("b_frames.mp4"))[5]
            next(iter(ff.Video(kind("b_frames.mp4")).clips(ff.Windows(8, stride=4))))

    use()
    gc.collect()
    gc.disable()
    try:
        descriptors, threads = held()
        for _ in range(10):
            use()
        assert held()[0] <= descriptors
        assert held()[1] < threads + 10  # one that has ended may be listed a moment longer
    finally:
        gc.enable()


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "ts", "avi"])
def test_ctrl_c_in_any_read_is_raised_and_spoils_no_index(tmp_path, monkeypatch, suffix):
    read, hook = files.Reader.read, sys.unraisablehook

    def interrupted_read(self, size):
        nonlocal reads_left
        reads_left -= 1
        if reads_left == -1:
            raise KeyboardInterrupt
        return read(self, min(size, 4096))

    content = write_video(tmp_path / f"video.{suffix}", FRAMES).read_bytes()
    monkeypatch.setattr(files.Reader, "read", interrupted_read)
    for moment in range(100):
        path, reads_left = tmp_path / str(moment), moment
        path.write_bytes(content)
        try:
            with allow_threads(1), ff.Video(path) as video:
                video[:]
        except KeyboardInterrupt:
            with ff.Video(path) as video:
                assert numbers_of(video[:]) == list(range(FRAMES))
        else:
            break
    assert moment > 3
    assert reads_left == 0
    assert sys.unraisablehook is hook
