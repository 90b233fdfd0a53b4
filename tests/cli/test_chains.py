import re

import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.cli.chains import PRESETS, parse_sampler, parse_transform
from tests.videos import numbered_frame

NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
CONFIG = """
DataLoader:
  Train:
    dataset:
      transform_ops:
        - DecodeImage: {to_rgb: True, channel_first: False}
        - RandCropImage: {size: 20}
  Eval:
    dataset:
      transform_ops:
        - DecodeImage: {to_rgb: True, channel_first: False}
        - CropImage: {size: 32}
"""


@pytest.mark.parametrize(
    ("text", "steps"),
    [
        ("eval", [T.Resize(256), T.CenterCrop(224), NORMALIZE]),
        (
            "Grayscale(3), train",
            [T.Grayscale(3), T.RandomResizedCrop(224), T.RandomHorizontalFlip(), NORMALIZE],
        ),
        ("Resize((20, 30), interpolation=bicubic)", [T.Resize((20, 30), interpolation="bicubic")]),
        ("RandomResizedCrop(8, ratio=(3/4, 4/3))", [T.RandomResizedCrop(8)]),
        ("RandomRotation([-10, 20]),\n ToBGR,", [T.RandomRotation((-10, 20)), T.ToBGR()]),
        ("RandomApply([Pad(2, fill=9)], p=1)", [T.Identity(), T.Pad(2, fill=9)]),
        ("RandomChoice([ToBGR])", [T.ToBGR()]),
        ("Resize(9, antialias=false)", [T.Resize(9, antialias=False)]),
        ("RandomRotation(30, nearest, true)", [T.RandomRotation(30, expand=True)]),
    ],
)
def test_text_gives_the_pixels_of_the_same_code(text, steps):
    image = numbered_frame(5)
    np.testing.assert_array_equal(
        parse_transform(text)(image, seed=3), T.Compose(steps)(image, seed=3), strict=True
    )


@pytest.mark.parametrize("name", PRESETS)
def test_a_chain_can_be_read_back_from_its_repr(name):
    chain = parse_transform(name)
    assert repr(parse_transform(repr(chain)).transforms[0]) == repr(chain)


def test_samplers():
    assert parse_sampler("Windows(8, stride=4, tail=align)") == ff.Windows(
        8, stride=4, tail="align"
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Resiz(3)", "did you mean Resize?"),
        ("zzz", "choose from train, eval"),
        ("Resize(3) Resize(4)", "with commas"),
        ("Resize(3", "cannot read"),
        ("Resize()", "Resize(size, "),
        ("Resize(-3)", "Resize: "),
        ("RandomRotation(30, expand=no)", "expand must be True or False, not 'no'"),
        ("Resize(1/0)", "division by zero"),
        ("Resize(9**9**9)", "not a plain value"),
        ("Compose([train])", "must be callable"),
        ("MixUp(num_classes=3)", "labelled batches"),
        ("Lambda(print)", "Lambda is unknown"),
        ("open('made', 'w')", "open is unknown"),
        ("Resize(open('made', 'w').fileno())", "not a plain value"),
        ("Resize(1)] + [Resize(2)", "cannot read"),
        pytest.param("Compose([" * 5000, "cannot read", id="deep"),
    ],
)
def test_mistakes_are_explained_and_nothing_is_run(text, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=f"^--transform: .*{re.escape(message)}"):
        parse_transform(text)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("text", ["", "Windows(2), Windows(3)", "16", "Resize(3)", "Windows(0)"])
def test_bad_samplers(text):
    with pytest.raises(ValueError, match=r"^--clips: "):
        parse_sampler(text)


def test_a_paddleclas_file(run, refusal, videos, tmp_path):
    (tmp_path / "my config.yaml").write_text(CONFIG)
    run("extract", videos / "run", "out", "-t", "my config.yaml:Eval")
    with ff.Video(videos / "run/a.mp4") as video:
        crop = video[:][:, 16:48, 32:64]
    # Narrow crops and whole frames take different kernels, which may round apart.
    np.testing.assert_allclose(np.load("out/a.mp4.npy"), crop, rtol=0, atol=1)
    assert "Train, Eval" in refusal("extract", videos, "out", "-t", "my config.yaml")


def test_editing_a_paddleclas_file_makes_results_stale(run, videos, tmp_path):
    for size in (20, 24):
        (tmp_path / "config.yaml").write_text(CONFIG.replace("size: 20", f"size: {size}"))
        run("extract", videos / "run", "out", "-t", "config.yaml:Train", "--overwrite")
        assert np.load("out/a.mp4.npy").shape == (30, size, size, 3)


def test_a_paddleclas_file_neither_runs_code_nor_chooses_where_to_write(
    run, refusal, videos, tmp_path
):
    config = tmp_path / "config.yaml"
    config.write_text("!!python/object/apply:os.mkdir [made]")
    assert "config.yaml" in refusal("extract", videos, "out", "-t", config)
    config.write_text(f"Global: {{output_dir: made, save_inference_dir: made}}{CONFIG}")
    run("extract", videos, "out", "-t", f"{config}:Eval")
    assert {path.name for path in tmp_path.iterdir()} == {"config.yaml", "out", "videos"}
