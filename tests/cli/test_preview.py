import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.cli.files import contents
from tests.videos import numbered_frame, numbers_of, write_video

PADDLECLAS = """
- NormalizeImage: {scale: 1.0/255.0, mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}
- ToCHWImage:
"""


def picture_at(sheet, row, column, height=64, width=96):
    top, left = 20 + row * (height + 24), 4 + column * (width + 4)
    return np.asarray(sheet.convert("RGB"))[top : top + height, left : left + width]


@pytest.mark.parametrize(
    "chain",
    [
        "none",
        "Normalize((0.4, 0.5, 0.6), (0.1, 0.2, 0.3))",
        "Compose([Normalize(0.5, 0.2), Permute(chw)])",
        "ApplyTransformToKey(image, Normalize(0.5, 0.2))",
        "Branch([Normalize(0.5, 0.2)])",
        "Div255, ToDtype(float16)",
        "ToDtype(float32), PadChannels",
        "config.yaml",
    ],
)
def test_the_sheet_shows_true_colours_whatever_the_scale_and_layout(run, photos, chain):
    Path("config.yaml").write_text(PADDLECLAS)
    assert run("preview", photos / "cat/1.png", "-t", chain, "--count", 1).out == ["preview.png"]
    with Image.open("preview.png") as sheet:
        np.testing.assert_array_equal(picture_at(sheet, 0, 0), numbered_frame(1))


def test_a_clip_is_a_row_of_frames_or_a_gif_at_its_own_speed(run, videos):
    options = (videos / "walk", "-t", "none", "--clips", "Windows(5, step=4)", "--count", 1)
    run("preview", *options)
    with Image.open("preview.png") as sheet:
        row = [picture_at(sheet, 0, column) for column in range(5)]
    run("preview", *options, "-o", "new/a.gif")
    with Image.open("new/a.gif") as gif:
        played = [picture_at(frame, 0, 0) for frame in ImageSequence.Iterator(gif)]
        assert gif.info["duration"] == 400
    assert numbers_of(row) == numbers_of(played) == [0, 4, 8, 12, 16]


def test_flow_to_the_right_is_red(run):
    scene = Image.fromarray(np.random.default_rng(0).integers(0, 256, (16, 32, 3), np.uint8))
    scene = np.asarray(scene.resize((128, 64)))
    write_video("a.mp4", [scene[:, 8:104], scene[:, 5:101]])
    run("preview", "a.mp4", "-t", "OpticalFlow", "--clips", "Windows(2)", "--count", 1)
    with Image.open("preview.png") as sheet:
        red, green, blue = np.median(picture_at(sheet, 0, 0), (0, 1))
    assert red > 240
    assert max(green, blue) < 120


def test_large_pictures_are_shrunk(run, photos):
    run("preview", photos, "-t", "Resize((400, 800))", "--count", 4, "-o", "a.jpg")
    with Image.open("a.jpg") as sheet:
        assert (sheet.format, sheet.size) == ("JPEG", (2 * 324 + 4, 2 * 184))


def test_the_seed_fixes_the_sheet(run, photos):
    for name, seed in [("a", 1), ("b", 1), ("c", 2)]:
        run("preview", photos, "--count", 2, "--seed", seed, "-o", f"sheets/{name}.png")
    sheets = contents("sheets")
    assert sheets["a.png"] == sheets["b.png"] != sheets["c.png"]


def test_a_bad_file_is_named_once_and_left_out(run, photos):
    (photos / "bad.jpg").touch()
    assert run("preview", photos, "-t", "none").err == [
        f"Skipped {photos}/bad.jpg: the file is empty"
    ]


@pytest.mark.parametrize("command", ["preview", "bench"])
def test_a_bad_transform_or_nothing_but_bad_files_is_one_error(refusal, photos, command):
    assert "optical flow takes" in refusal(command, photos, "-t", "flow")
    Path("list.txt").write_text("".join(f"{number}.jpg 0\n" for number in range(500)))
    assert "no such file" in refusal(command, "list.txt")
    assert not Path("preview.png").exists()


def test_an_input_is_never_the_output(refusal, photos):
    before = contents(photos)
    os.symlink(photos / "cat", "link")
    for output in (photos / "cat/1.png", "link/1.png"):
        assert "one of the inputs" in refusal("preview", photos, "-o", output)
    assert "must end in" in refusal("preview", photos, "-o", "a.txt")
    assert contents(photos) == before


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp", "a.gif"])
def test_only_an_earlier_sheet_is_replaced(run, refusal, photos, name):
    for _ in range(2):
        run("preview", photos, "--count", 1, "-o", name)
    Image.new("RGB", (4, 4)).save(name)
    before = contents(".")
    assert "not an earlier preview" in refusal("preview", photos, "-o", name)
    assert contents(".") == before


@pytest.mark.parametrize("command", ["preview", "demo"])
def test_a_sheet_never_joins_the_dataset(run, photos, monkeypatch, command):
    before = sorted(photos.rglob("*"))
    monkeypatch.chdir(photos)
    assert "would join that dataset" in run(command, ".", status=1).err[-1]
    assert sorted(photos.rglob("*")) == before


def test_a_sample_needs_no_path(run, photos):
    run("preview", photos, "-t", "RemoveKey(path)", "--count", 1)
    with Image.open("preview.png") as sheet:
        assert sheet.size == (96 + 8, 64 + 24)


def test_captions_tell_apart_names_that_the_font_lacks(run):
    for number, name in enumerate(["猫", "犬", "été", "ete"]):
        Image.fromarray(numbered_frame(0)).save(f"{name}.png")
        run("preview", f"{name}.png", "-t", "none", "--count", 1, "-o", f"sheets/{number}.png")
    cat, dog, accented, plain = (data for _, data in sorted(contents("sheets").items()))
    assert cat != dog
    assert accented == plain
