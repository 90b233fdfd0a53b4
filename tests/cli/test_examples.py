"""The examples. Small local networks stand in for those that would be downloaded."""

import base64
import io
import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tests.videos import numbers_of, write_video

EXAMPLES = Path(__file__).parents[2] / "examples"
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


@pytest.fixture
def run_example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Tiny networks only wait for one another on a busy machine.
    yield run
    torch.set_num_threads(threads)


def mean_color():
    return torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())


def test_the_classifier_learns_which_way_things_move(run_example, tmp_path):
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(0, 256, (12, 12, 3), np.uint8)
        scene = np.asarray(Image.fromarray(noise).resize((96, 96)))
        frames = [scene[top : top + 64] for top in range(20)]
        write_video(tmp_path / f"up/{seed}.mp4", frames)
        write_video(tmp_path / f"down/{seed}.mp4", frames[::-1])
    lines = run_example("train_video_classifier.py", tmp_path, "--epochs", 25).splitlines()
    losses = [float(line.split()[3]) for line in lines]
    assert np.mean(losses[-3:]) < losses[0] / 2


def test_features_follow_the_video_in_time(tmp_path):
    levels = np.arange(60) * 4
    frames = [np.full((64, 96, 3), level, np.uint8) for level in levels]
    example = runpy.run_path(str(EXAMPLES / "video_features.py"))
    arrays = example["features_of"](write_video(tmp_path / "a.mp4", frames, fps=10), mean_color())
    times = np.arange(5)[:, None] + [0, 0.5, 1, 1.5]
    np.testing.assert_allclose(arrays["timestamps"], times)
    shown = (arrays["features"] * STD + MEAN) * 255
    assert np.abs(shown - 40 * times.mean(1, keepdims=True)).max() < 2


def test_the_message_gives_each_frame_its_true_time(run_example, videos):
    printed = run_example("vlm_frames.py", videos / "walk/b.mkv", 'Why "so"?', "--max-frames", 3)
    *parts, question = json.loads(printed)["content"]
    assert question["text"] == 'Why "so"?'
    assert [part["text"] for part in parts[::2]] == ["At 0.0 s:", "At 1.0 s:", "At 1.9 s:"]
    files = [base64.b64decode(part["image_url"]["url"].split(",")[1]) for part in parts[1::2]]
    frames = np.stack([Image.open(io.BytesIO(file)) for file in files])
    assert (frames.shape, numbers_of(frames)) == ((3, 56, 84, 3), [0, 10, 19])


def test_each_photo_gets_its_own_prediction(tmp_path):
    classes = {str(tmp_path / f"{number}.jpg"): number % 3 for number in range(20)}
    for path, channel in classes.items():
        Image.new("RGB", (50, 40), ["red", "lime", "blue"][channel]).save(path)
    model = mean_color()
    model.pretrained_cfg = {"input_size": (3, 32, 32), "crop_pct": 0.95, "interpolation": "bicubic"}
    model.pretrained_cfg |= {"mean": tuple(MEAN), "std": tuple(STD)}
    example = runpy.run_path(str(EXAMPLES / "evaluate_resnet.py"))
    assert example["predict"](model, tmp_path) == classes
