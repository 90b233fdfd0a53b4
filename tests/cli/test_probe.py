import json
import sys

import av
import pytest
from PIL import Image

from tests.videos import numbered_frame, write_video


def facts_of(run, path):
    (line,) = run("probe", "--json", path).out
    return json.loads(line)


def test_a_video(run, videos):
    path = videos / "run/a.mp4"
    assert facts_of(run, path) == {
        "path": str(path),
        "kind": "video",
        "height": 64,
        "width": 96,
        "rotation": 0,
        "mirrored": False,
        "pixel_aspect": 1,
        "codec": "h264",
        "stream": 0,
        "frames": 30,
        "duration": pytest.approx(1),
        "fps": pytest.approx(30),
        "variable_rate": False,
        "keyframes": 3,
        "mean_keyframe_gap": 10,
        "longest_keyframe_gap": 12,
        "pixel_format": "yuv420p",
        "bit_depth": 8,
        "matrix": "bt601",
        "range": "limited",
        "hdr": None,
    }
    assert run("probe", path).out[1:4] == [
        "  frames     30 in 1.000 s",
        "  rate       30 fps",
        "  size       64 high, 96 wide",
    ]


def test_a_phone_video(run):
    turned = [0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30]
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": 18}
    times = [0, 33, 66, 200]
    path = write_video(
        "a.mp4", 4, times=times, display_matrix=turned, pixel_format="yuv420p10le", **tags
    )
    expected = {"height": 96, "width": 64, "rotation": 90, "variable_rate": True}
    expected |= {"bit_depth": 10, "matrix": "bt2020", "hdr": "hlg"}
    assert expected.items() <= facts_of(run, path).items()
    words = "\n".join(run("probe", path).out)
    assert all(part in words for part in ["90 degrees clockwise", "on average", "HDR (HLG)"])


@pytest.mark.parametrize(
    ("orientation", "turn"),
    # In the words of ExifTool, 5 is "mirror horizontal and rotate 270 CW", so 90 if mirrored last.
    list(enumerate([(0, 0), (0, 1), (180, 0), (180, 1), (90, 1), (90, 0), (270, 1), (270, 0)], 1)),
)
def test_a_photo_is_described_as_displayed(run, orientation, turn):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray(numbered_frame(0)).save("a.jpg", exif=exif)
    facts = facts_of(run, "a.jpg")
    assert (facts["rotation"], facts["mirrored"]) == turn
    assert (facts["height"], facts["width"]) == ((96, 64) if orientation > 4 else (64, 96))


def test_a_bad_file_does_not_stop_the_rest(run, videos):
    _, out, err = run("probe", "--json", "missing.mp4", videos, status=1)
    assert [json.loads(line)["frames"] for line in out] == [30, 20]
    assert err == ["Error: missing.mp4: no such file"]


@pytest.mark.parametrize("name", ["hmdb51_bow.avi", "discard_first_keyframe.mp4"])
def test_the_frame_count_is_that_of_a_decode_and_not_the_headers(run, media, name):
    path = media / "videos" / name
    with av.open(path) as container:
        claimed = container.streams.video[0].frames
        decoded = sum(1 for _ in container.decode(video=0))
    assert facts_of(run, path)["frames"] == decoded != claimed


def test_a_shard_is_not_taken_for_a_video(refusal):
    assert "is a shard" in refusal("probe", "train.tar")


def test_a_name_that_stdout_cannot_encode_is_escaped(run, photos):
    name = (photos / "cat/0.jpg").rename("猫.jpg")
    sys.stdout.reconfigure(encoding="ascii")
    assert run("probe", name).out[0] == "\\u732b.jpg"
