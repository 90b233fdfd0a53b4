import random
from contextlib import suppress

import av
import numpy as np
import pytest

import framefeed as ff
from framefeed.threads import allow_threads
from tests.video.kinds import FRAMES
from tests.videos import numbers_of, write_video


def packets_of(path):
    """The (position, size) of each frame's packet, in the order of display."""
    with av.open(str(path)) as container:
        packets = [packet for packet in container.demux(video=0) if packet.size]
        return [(packet.pos, packet.size) for packet in sorted(packets, key=lambda p: p.pts)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "the file is empty"),
        (b"<html>Not found</html>", "not a video"),
        (b"\0\0\0\x14ftypisom\0\0\0\0isom" + bytes(500), "moov"),
    ],
)
def test_what_is_no_video_is_named(tmp_path, content, cause):
    (tmp_path / "bad.mp4").write_bytes(content)
    with pytest.raises(ff.MediaError, match=f"bad.mp4: .*{cause}"):
        ff.Video(tmp_path / "bad.mp4")


def test_an_mp4_cut_before_its_index(kind):
    with pytest.raises(ff.MediaError, match="cut short"):
        ff.Video(kind("b_frames.mp4").read_bytes()[:5000])


def test_an_mp4_cut_after_its_index_keeps_its_length_and_its_first_frames(tmp_path):
    path = write_video(tmp_path / "cut.mp4", FRAMES, container_options={"movflags": "faststart"})
    position, size = packets_of(path)[24]
    path.write_bytes(path.read_bytes()[: position + size // 2])
    with ff.Video(path) as video:
        assert len(video) == FRAMES
        assert numbers_of(video[:24]) == list(range(24))
        with pytest.raises(ff.MediaError, match=r"cut.mp4, frame 30: .*cut short after 24 of 50"):
            video[[3, 30]]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("name", ["b_frames.mp4", "no_b_frames.mp4", "vp9.mp4", "mpeg4.mp4"])
def test_a_damaged_keyframe_spoils_only_its_gop(kind, tmp_path, name, threads):
    content = bytearray(kind(name).read_bytes())
    position, size = packets_of(kind(name))[24]
    content[position + 6 : position + size] = bytes(size - 6)
    (tmp_path / name).write_bytes(content)
    with ff.Video(tmp_path / name) as video, allow_threads(threads):
        assert len(video) == FRAMES
        for frame in (24, 30):
            with pytest.raises(ff.MediaError, match=f"{name}, frame {frame}: .*damaged") as caught:
                video[[2, frame]]
            assert caught.value.frame == frame
        frames = iter(video)
        assert [numbers_of(next(frames)) for _ in range(21)] == list(range(21))
        with pytest.raises(ff.MediaError):
            list(frames)
        sound = [*range(21), *range(36, FRAMES)]
        assert [numbers_of(video[frame]) for frame in sound] == sound
        assert numbers_of(video[sound]) == sound


@pytest.mark.parametrize(
    "name", ["b_frames.mp4", "hevc.ts", "vp9.webm", "av1.mp4", "packed_xvid.avi", "mpeg2.mpg"]
)
def test_any_damage_gives_frames_or_a_media_error(kind, name):
    sound, rng, outcomes = kind(name).read_bytes(), random.Random(name), set()
    for _ in range(30):
        content = bytearray(sound[: rng.choice([len(sound), rng.randrange(len(sound))])])
        for _ in range(rng.randint(1, 8)):
            at = rng.randrange(len(content) + 1)
            content[at : at + 4] = rng.randbytes(4)
        try:
            with ff.Video(content) as video:
                frames = rng.choices(range(len(video)), k=3)
                assert video[frames].shape == (3, video.height, video.width, 3)
                assert (np.diff(video.timestamps) > 0).all()
            outcomes.add("frames")
        except ff.MediaError:
            outcomes.add("error")
    assert outcomes == {"frames", "error"}


def test_a_frame_over_the_limit_is_refused(kind, monkeypatch):
    monkeypatch.setattr(ff.limits, "frame_pixels", 1000)
    with pytest.raises(ff.MediaError, match="64x96 is over the limit"):
        ff.Video(kind("b_frames.mp4").read_bytes())


def test_tags_that_are_not_utf8(kind):
    with ff.Video(kind("h264.avi").read_bytes().replace(b"Lavf", b"L\xe9vf")) as video:
        assert len(video) == FRAMES


@pytest.mark.parametrize("name", ["h264.avi", "mpeg4.avi", "mjpeg.avi", "h264.flv"])
def test_a_packet_that_is_cut_short_gives_no_wrong_frame(kind, name):
    with av.open(str(kind(name))) as container:
        packet = [packet for packet in container.demux(video=0) if packet.size][25]
    content = kind(name).read_bytes()
    start = content.index(bytes(packet)[:40], packet.pos)
    with ff.Video(content) as video:
        sound = {frame.tobytes() for frame in video[:]}
    for lost in range(2, packet.size, max(packet.size // 12, 1)):
        with ff.Video(content[: start + packet.size - lost]) as video:
            assert numbers_of(video[:20]) == list(range(20))
            for frame in range(20, len(video)):
                with suppress(ff.MediaError):
                    assert video[frame].tobytes() in sound


def test_threads_see_damage_in_the_last_packet(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(8, 144, 176, 3), dtype=np.uint8)
    content = write_video(tmp_path / "a.ts", noise, height=144, width=176).read_bytes()
    with ff.Video(content[: -188 * 5]) as video, allow_threads(2):
        for _ in range(40):
            with pytest.raises(ff.MediaError, match="damaged"):
                video[:]


@pytest.mark.parametrize("name", ["b_frames.mp4", "open_gop.ts"])
def test_threads_take_no_sound_frame_for_damaged(kind, fed, name):
    with ff.Video(kind(name)) as video, allow_threads(2):
        assert numbers_of(video[:8]) == list(range(8))
    assert len(fed) == len(set(fed))


@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_frames_after_a_gap_in_a_transport_stream_are_refused_up_to_a_keyframe(tmp_path, codec):
    path = write_video(tmp_path / "whole.ts", 36, codec=codec, b_frames=0)
    whole, data, packets = ff.Video(path), path.read_bytes(), packets_of(path)
    keyframe = int(whole.keyframes[whole.keyframes > 17][0])
    video = ff.Video(data[: packets[15][0]] + data[packets[17][0] :])
    np.testing.assert_array_equal(video[:14], whole[:14])
    np.testing.assert_array_equal(video[keyframe - len(whole) :], whole[keyframe:])
    for frame in range(14, len(video) + keyframe - len(whole)):
        with pytest.raises(ff.MediaError, match="missing from the file"):
            video[frame]
