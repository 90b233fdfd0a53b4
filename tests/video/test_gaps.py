"""Stretches lost from the middle of a file, held to the decode of the whole file."""

import random
from functools import cache

import av
import numpy as np
import pytest

import framefeed as ff
from framefeed.decode.video.source import VideoSource
from framefeed.threads import allow_threads
from tests.video.kinds import KINDS, UNEVEN_TIMES, decode_in_order, fingerprints, numbered
from tests.videos import add_video_stream, write_video

CODECS = {"h264": "libx264", "hevc": "libx265", "mpeg4": "mpeg4"}
FRAMES = 48


def write_with_sound(path, codec, times):
    """Grainy frames, so that each takes several transport packets, with sound in between."""
    rng = np.random.default_rng(0)
    with av.open(str(path), "w") as container:
        video, sound = add_video_stream(container, codec), container.add_stream("aac", 44100)
        video.codec_context.gop_size, video.codec_context.max_b_frames = 12, 2
        for time, pixels in zip(times, numbered(0, FRAMES), strict=True):
            grainy = pixels + rng.integers(20, size=pixels.shape, dtype=np.uint8)
            frame = av.VideoFrame.from_ndarray(grainy, format="rgb24")
            frame.pts = time
            container.mux(video.encode(frame))
        silence = av.AudioFrame.from_ndarray(np.zeros((2, 70_000), np.float32), "fltp", "stereo")
        silence.sample_rate, silence.pts = 44100, 0
        container.mux(video.encode() + sound.encode(silence) + sound.encode())
    return path


class Whole:
    def __init__(self, path):
        self.data, self.frames = path.read_bytes(), decode_in_order(path)
        with av.open(str(path)) as container:
            packets = [packet for packet in container.demux(video=0) if packet.size]
        self.positions = [packet.pos for packet in packets]
        self.times = [packet.pts for packet in packets]

    def check_without(self, start, stop):
        """No frame is wrong, and those well before the loss and after a keyframe can be read."""
        frames = []
        with VideoSource(self.data[:start] + self.data[stop:]) as source:
            for frame in range(len(source.index)):
                try:
                    frames += fingerprints(source, [frame])
                except ff.MediaError as error:
                    frames.append(None if error.frame == frame else error)
            read = [frame for frame, found in enumerate(frames) if found is not None]
            with allow_threads(2):
                assert fingerprints(source, read) == [frames[frame] for frame in read]
        assert set(frames) - {None} <= set(self.frames), (start, stop)
        intact = sum(position < start for position in self.positions) - 1
        shown_before = sum(time < min(self.times[intact:]) for time in self.times)
        before = max(min(shown_before, intact - 2), 0)  # AVI's times ignore its two B-frames
        assert frames[:before] == self.frames[:before], (start, stop)
        return frames


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    folder = tmp_path_factory.mktemp("whole")

    def write(name):
        return Whole(write_with_sound(folder / name, CODECS[name.split(".")[0]], range(FRAMES)))

    return cache(write)


@pytest.mark.parametrize(
    "name",
    ["h264.avi", "mpeg4.avi", "h264.flv", "h264.ts", "hevc.ts", "mpeg4.ts", "h264.mkv", "hevc.mkv"],
)
def test_a_random_loss_gives_no_wrong_frame(whole, name):
    file, rng = whole(name), random.Random(name)
    for _ in range(10):
        start = rng.randrange(file.positions[3], file.positions[20])
        stop = min(start + int(10 ** rng.uniform(1, 3.7)), file.positions[23])
        frames = file.check_without(start, stop)
        if not name.endswith(".mkv"):  # where FFmpeg goes on only at the next cluster
            assert set(file.frames[-6:]) <= set(frames), (start, stop)


@pytest.mark.parametrize(("name", "header"), [("h264.avi", 8), ("mpeg4.avi", 8), ("h264.flv", 0)])
@pytest.mark.parametrize(("first", "stop"), [(4, 5), (15, 19), (20, 27)])
def test_a_loss_of_whole_records(whole, name, header, first, stop):
    file = whole(name)
    assert None in file.check_without(file.positions[first] - header, file.positions[stop] - header)


@pytest.mark.parametrize("name", ["h264.avi", "h264.flv"])
def test_a_stretch_of_zeros_that_swallows_packets(whole, name):
    file = whole(name)
    start, stop = file.positions[15] - 8, file.positions[18] + 20
    with ff.Video(file.data[:start] + bytes(stop - start) + file.data[stop:]) as video:
        video[:12], video[-6:]
        with pytest.raises(ff.MediaError, match=r"frame 17: .*missing from the file"):
            video[17]


@pytest.mark.parametrize("codec", ["libx264", "libx265"])
def test_the_frame_of_an_mp4_in_which_a_loss_begins(tmp_path, codec):
    options = {"movflags": "faststart"}
    file = Whole(write_video(tmp_path / "a.mp4", FRAMES, codec=codec, container_options=options))
    rng = random.Random(codec)
    for _ in range(10):
        number = rng.randrange(3, 30)
        start = rng.randrange(file.positions[number] + 5, file.positions[number + 1])
        file.check_without(start, start + rng.randint(1, 200))


def video_packets_of(file):
    rows = np.frombuffer(file.data, np.uint8).reshape(-1, 188)
    return (188 * np.flatnonzero((rows[:, 1] & 0x1F == 1) & (rows[:, 2] == 0))).tolist()


@pytest.mark.parametrize("name", ["h264.ts", "hevc.ts"])
def test_the_loss_of_one_transport_packet(whole, name):
    file = whole(name)
    for at in video_packets_of(file)[40:52]:
        file.check_without(at, at + 188)


@pytest.mark.parametrize("name", ["h264.ts", "hevc.ts", "mpeg4.ts"])
def test_a_loss_that_leaves_the_video_counter_in_step(whole, name):
    file = whole(name)
    places = video_packets_of(file)
    for first in (14, 15, 16):
        start = file.positions[first]
        stop = next(
            at for at in places[places.index(start) :: 16] if at > file.positions[first + 4]
        )
        assert None in file.check_without(start, stop)


def assert_no_gap(content):
    with VideoSource(content) as source:
        assert not len(source.index.gaps)


@pytest.mark.parametrize("name", KINDS)
def test_no_ordinary_file_has_a_gap(kind, name):
    assert_no_gap(kind(name))


@pytest.mark.parametrize("suffix", ["avi", "flv", "mkv", "ts"])
def test_uneven_times_joins_and_a_missing_end_are_no_gaps(tmp_path, suffix):
    dropped = [number + 3 * (number // 7) for number in range(FRAMES)]
    for path in (
        write_with_sound(tmp_path / f"dropped.{suffix}", "libx264", dropped),
        write_video(tmp_path / f"uneven.{suffix}", FRAMES, times=UNEVEN_TIMES),
    ):
        file = Whole(path)
        assert_no_gap(file.data)
        assert_no_gap(file.data * 2)
        assert_no_gap(file.data + bytes(1000))
        for position in file.positions[10:40:7]:
            assert_no_gap(file.data[:position])
            assert_no_gap(file.data[: position + 30])


def test_a_dropped_frame_just_before_a_join(tmp_path):
    parts = [
        write_video(tmp_path / f"{at}.ts", 12, b_frames=0, times=[*range(at, at + 11), at + 13])
        for at in (0, 14, 28)
    ]
    assert_no_gap(b"".join(part.read_bytes() for part in parts))


def element(name, *content):
    data = b"".join(content)
    return bytes.fromhex(name) + (1 << 56 | len(data)).to_bytes(8) + data


def test_a_matroska_file_with_its_frames_first_bytes_stripped(tmp_path):
    """As mkvmerge once did by default. A block's duration is as long as what was stripped."""
    plain = write_video(tmp_path / "a.ts", 30, codec="mpeg4", b_frames=0)
    with av.open(str(plain)) as container:
        packets = [bytes(packet) for packet in container.demux(video=0) if packet.size]
    blocks = []
    for number, packet in enumerate(packets):
        time = 40 * number + 400 * (number > 15)
        block = element("a1", b"\x81", time.to_bytes(2), b"\0", packet[3:])
        blocks.append(element("a0", block, b"\x9b\x81\x28" * (number == 0)))
    stripping = element("5034", element("4254", b"\3"), element("4255", b"\0\0\1"))
    track = element(
        "ae",
        element("d7", b"\1"),
        element("83", b"\1"),
        element("86", b"V_MPEG4/ISO/ASP"),
        element("6d80", element("6240", stripping)),
    )
    content = element("1a45dfa3", element("4282", b"matroska")) + element(
        "18538067",
        element("1549a966", element("2ad7b1", (10**6).to_bytes(3))),
        element("1654ae6b", track),
        element("1f43b675", element("e7", b"\0"), *blocks),
    )
    np.testing.assert_array_equal(ff.Video(content)[:], ff.Video(plain)[:])


def test_an_mp4_with_no_end_has_no_gap(tmp_path):
    file = Whole(write_video(tmp_path / "a.mp4", 40, container_options={"movflags": "faststart"}))
    for position in file.positions[1::5]:
        for part in (0, 3, 12):
            assert_no_gap(file.data[: position + part])


def test_no_real_video_has_a_gap(media):
    for path in sorted((media / "videos").iterdir()):
        assert_no_gap(path)
