"""What release 0.1.0 wrote and drew. The stored files come from it: never remake them."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest

import framefeed as ff
import framefeed.transforms as T
from framefeed.cli import main
from framefeed.decode.files import File
from framefeed.dialects import paddleclas
from framefeed.dialects.pytorchvideo import transforms as pytorchvideo
from tests.videos import write_video

HERE = Path(__file__).parent


def ramps(frames, height, width):
    """Each pixel's colour tells its column, row and frame."""
    t, y, x = np.mgrid[:frames, :height, :width]
    return np.stack([20 + 200 * x // width, 40 + 160 * y // height, 30 + 8 * t], -1).astype("u1")


def write_ramps(path):
    frames = [av.VideoFrame.from_ndarray(frame, format="rgb24") for frame in ramps(24, 12, 16)]
    return write_video(path, frames, height=12, width=16, fps=8, codec="ffv1", pixel_format="bgr0")


COMMANDS = {
    "a.mkv.npy": ["extract", "--clips", "RandomClip(2, count=3)", "-t", "RandomCrop(4)"],
    "a.mkv.flow.npy": ["flow", "--fps", "1", "--grid", "4", "-t", "Resize(8)"],
}


def run(name, destination):
    command, *options = COMMANDS[name]
    with pytest.raises(SystemExit, match="0"):
        main([command, "a.mkv", str(destination), *options])


@pytest.fixture
def released(tmp_path, monkeypatch):
    """The stored results, as if they had been made from a video in the current folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(File, "stamp", lambda file: "unchanged")
    write_ramps("a.mkv")
    folder = shutil.copytree(HERE / "extracted", tmp_path / "released")
    for record in folder.glob("*.json"):
        record.write_text(record.read_text().replace("/tmp/videos", str(Path.cwd())))
    return folder


@pytest.mark.parametrize("name", COMMANDS)
def test_a_stored_result_is_up_to_date(released, capsys, name):
    run(name, released)
    assert capsys.readouterr().err == "0 written, 1 up to date, 0 failed.\n"


@pytest.mark.parametrize("name", COMMANDS)
def test_a_new_result_is_like_a_stored_one(released, name):
    run(name, "new")
    old, new = (
        json.loads(Path(folder, f"{name}.json").read_text()) for folder in (released, "new")
    )
    assert new.items() >= old.items()
    old, new = (np.load(Path(folder, name)) for folder in (released, "new"))
    np.testing.assert_allclose(new, old, atol=0.1, strict=True)


def summary(pixels):
    """Enough of a result to tell one draw from another: its shape, and means on a grid of 2x2."""
    pixels = np.asarray(pixels, float)
    rows = np.array_split(pixels, 2, -3)
    parts = [part for row in rows for part in np.array_split(row, 2, -2)]
    means = [part.reshape(-1, 3).mean(0) for part in parts]
    return [*pixels.shape, *np.concatenate(means).round().astype(int).tolist()]


CHOICES = [T.RandomInvert(1), T.RandomHorizontalFlip(1), T.RandomSolarize(100, 1)]
TRANSFORMS = {
    "crop": T.Compose([T.RandomResize(30, 50), T.RandomCrop(24, padding=2)]),
    "box": T.RandomResizedCrop(16),
    "moving box": T.RandomResizedCrop(16, shift=True),
    "turns": T.Compose([T.RandomHorizontalFlip(), T.RandomVerticalFlip(), T.RandomRotate90()]),
    "warps": T.Compose([T.RandomRotation(40), T.RandomAffine(20, (0.2, 0.2), (0.8, 1.2), 10)]),
    "jitter": T.Compose([T.ColorJitter(0.4, 0.4, 0.4, 0.2), T.RandomGrayscale(0.3)]),
    "twist": T.ColorTwist(0.4, 0.4, 0.4, 30),
    "erasing": T.RandomErasing(0.9, value="random"),
    "choices": T.Compose([T.RandomChoice(CHOICES), T.RandomApply([T.RandomOrder(CHOICES)])]),
    "sampled": T.OpSampler(CHOICES, count=2),
    "policies": T.Compose([T.RandAugment(interpolation="bilinear"), T.TrivialAugmentWide()]),
    "augmix": T.AugMix(),
    "paddleclas": T.Compose([paddleclas.RandCropImage(size=16), paddleclas.TimmAutoAugment()]),
    "pytorchvideo": pytorchvideo.RandAugment(prob=1),
}


def transformed(name):
    return [summary(TRANSFORMS[name](ramps(2, 36, 48), seed=seed)) for seed in range(3)]


def resumed(folder):
    """The samples that follow a stored state."""
    clips = ff.VideoDataset(
        [(write_ramps(folder / "a.mkv"), label) for label in range(5)],
        ff.RandomClip(2, count=2),
        T.RandomCrop(4),
    )
    loader = ff.Loader(clips, 3, shuffle=True, batch_transform=T.MixUp(num_classes=5))
    loader.load_state_dict(json.loads((HERE.parent / "data/loader_state_v1.json").read_text()))
    return [
        [int(index), int(frames[0]), *summary(video)]
        for batch in loader
        for index, frames, video in zip(
            batch["index"], batch["frame_indices"], batch["video"], strict=True
        )
    ]


DRAWN = json.loads((HERE / "drawn.json").read_text())


@pytest.mark.parametrize("name", TRANSFORMS)
def test_a_seed_keeps_its_draws(name):
    for new, old in zip(transformed(name), DRAWN[name], strict=True):
        assert new[:4] == old[:4]
        assert new[4:] == pytest.approx(old[4:], abs=2)


def test_a_stored_state_resumes_with_the_same_samples(tmp_path):
    for new, old in zip(resumed(tmp_path), DRAWN["resumed"], strict=True):
        assert new[:6] == old[:6]
        assert new[6:] == pytest.approx(old[6:], abs=1)
