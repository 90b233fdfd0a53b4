"""Videos joined without re-encoding, held to their parts."""

import random
from pathlib import Path

import av
import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.kernels.cpu import backend
from framefeed.threads import allow_threads
from tests.video.kinds import joined, remux
from tests.videos import write_video

FULL_709 = {"color_range": 2, "colorspace": 1, "color_primaries": 1, "color_trc": 1}
HLG = {"color_range": 1, "colorspace": 9, "color_primaries": 9, "color_trc": 18}


def write_parts(folder, suffix, codec, tags):
    return [
        write_video(
            folder / f"{number}.{suffix}",
            24,
            codec=codec,
            times=range(200 + 960 * number, 10_000, 40),
            fps=25,
            **own,
        )
        for number, own in enumerate(tags)
    ]


def assert_equals_parts(path, parts, threads):
    expected = np.concatenate([ff.Video(part)[:] for part in parts])
    frames = range(len(expected))
    reads = [frames, [30], *([frame] for frame in random.Random(0).sample(frames, 12))]
    with ff.Video(path) as video, allow_threads(threads):
        for read in reads:
            np.testing.assert_array_equal(video[read], expected[read])
        np.testing.assert_array_equal(list(video), expected)
    with ff.Video(path) as video, allow_threads(threads):
        np.testing.assert_array_equal(video[30], expected[30])


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("tags", [(FULL_709, {}, HLG, {}), ({}, FULL_709, {})])
@pytest.mark.parametrize("codec", ["libx264", "libx265", "mpeg2video"])
def test_each_part_has_its_own_colours_in_any_order(tmp_path, codec, tags, threads):
    if codec == "mpeg2video":  # which has no full range, nor a clock in milliseconds
        tags = [own and own | {"color_range": 1} for own in tags]
        parts = [
            write_video(tmp_path / f"{n}.ts", 24, codec=codec, **t) for n, t in enumerate(tags)
        ]
    else:
        parts = write_parts(tmp_path, "ts", codec, tags)
    assert_equals_parts(joined(tmp_path / "joined.ts", *parts), parts, threads)


@pytest.mark.parametrize("in_bands", [False, True])
@pytest.mark.parametrize("step", [T.Resize(40), T.CenterCrop((50, 80))])
def test_a_transform_follows_each_change_of_form(tmp_path, monkeypatch, step, in_bands):
    if in_bands:
        monkeypatch.setattr(backend, "_PIXELS_WORTH_SPLITTING", 0)
    forms = [FULL_709, {"pixel_format": "yuv444p"}, HLG, {"height": 48, "width": 80}, {}]
    path = joined(tmp_path / "joined.ts", *write_parts(tmp_path, "ts", "libx264", forms))
    transform, frames = T.Compose([step, T.Normalize(0.45, 0.225)]), [*range(0, 120, 7), 7]
    with ff.Video(path) as video, allow_threads(2):
        alone = [video.read(frame, transform) for frame in frames]
        np.testing.assert_array_equal(video.read(frames, transform), alone)


def copy_with_tags(source, destination, tags):
    with av.open(str(source)) as old, av.open(str(destination), "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0], opaque=True)
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        for packet in old.demux(video=0):
            if packet.size:
                packet.stream = stream
                new.mux(packet)
    return destination


@pytest.mark.parametrize("suffix", ["mp4", "mkv", "flv", "avi"])
def test_a_container_that_repeats_the_first_part_does_not_colour_the_rest(tmp_path, suffix):
    parts = write_parts(tmp_path, "ts", "libx264", (FULL_709, {}))
    options = {"use_editlist": "0"} if suffix == "mp4" else None  # PyAV 18's hides the last frame
    whole = joined(tmp_path / "joined.ts", *parts)
    assert_equals_parts(remux(whole, tmp_path / f"joined.{suffix}", options=options), parts, 1)


def test_tags_that_only_the_container_states_hold_for_every_untagged_part(tmp_path):
    parts = write_parts(tmp_path, "ts", "libx264", ({}, HLG, {"gop": 8, "b_frames": 0}))
    path = copy_with_tags(joined(tmp_path / "all.ts", *parts), tmp_path / "all.mkv", FULL_709)
    tagged = [copy_with_tags(part, part.with_suffix(".mkv"), FULL_709) for part in parts]
    assert not np.array_equal(ff.Video(tagged[0])[0], ff.Video(parts[0])[0])
    assert_equals_parts(path, tagged, 1)


def test_av1_parts(tmp_path):
    parts = [
        write_video(tmp_path / f"{number}.obu", 24, codec="libsvtav1", **tags)
        for number, tags in enumerate(({}, HLG, {}))
    ]
    assert_equals_parts(joined(tmp_path / "joined.obu", *parts), parts, 1)


@pytest.mark.parametrize("tags", [(FULL_709, {}, HLG), ({}, FULL_709, {})])
def test_parts_whose_parameters_the_container_brings(tmp_path, tags):
    parts = write_parts(tmp_path, "flv", "libx264", tags)
    path, (first, *rest) = tmp_path / "joined.flv", map(Path.read_bytes, parts)
    path.write_bytes(first + b"".join(part[13:] for part in rest))  # less their headers
    assert_equals_parts(path, parts, 1)
