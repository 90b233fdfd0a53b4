"""PaddleClas's policies against Pillow, which it runs them on, and its batch operators."""

import pickle
from collections import Counter

import numpy as np
import pytest
from PIL import Image, ImageEnhance, ImageOps

import framefeed as ff
from framefeed.dialects import paddleclas as P
from framefeed.draws import Draws
from tests.reference import natural_picture

IMAGE = natural_picture(90, 121)


def in_pillow(name, amount, fill, smooth):
    image = Image.fromarray(IMAGE)
    options = {"resample": Image.BILINEAR if smooth else Image.NEAREST, "fillcolor": fill}
    matrices = {
        "shear x": (1, amount, 0, 0, 1, 0),
        "shear y": (1, 0, 0, amount, 1, 0),
        "move x": (1, 0, amount * image.width, 0, 1, 0),
        "move y": (1, 0, 0, 0, 1, amount * image.height),
    }
    if name in matrices:
        return image.transform(image.size, Image.AFFINE, matrices[name], **options)
    match name:
        case "rotate":
            return image.rotate(amount, **options)
        case "posterize":
            return ImageOps.posterize(image, round(amount))
        case "solarize":
            return ImageOps.solarize(image, amount)
        case "lift shadows":
            return image.point(lambda level: level + amount * (level < 128))
        case "autocontrast" | "equalize" | "invert":
            return getattr(ImageOps, name)(image)
    enhancer = ImageEnhance.Color if name == "saturation" else getattr(ImageEnhance, name.title())
    return enhancer(image).enhance(amount)


def amounts_of(policy, calls=3000):
    found = {}
    for seed in range(calls):
        for name, amount in policy.draw(Draws(0).child(seed)):
            found.setdefault(name, Counter())[round(amount, 3)] += 1
    return found


@pytest.mark.parametrize(
    ("policy", "fill"),
    [
        (P.RandAugment(), (128, 128, 128)),
        (P.RandAugment(magnitude=10, fillcolor=[1, 2, 3]), (1, 2, 3)),
        (P.AutoAugment(), (128, 128, 128)),
        (P.TimmAutoAugment(config_str="rand-m7-inc1"), (124, 116, 104)),
    ],
    ids=repr,
)
def test_each_change_gives_pillows_pixels(policy, fill, monkeypatch):
    for name, amounts in amounts_of(policy, 300).items():
        for amount in amounts:
            monkeypatch.setattr(policy, "draw", lambda _, drawn=(name, amount): [drawn])
            smooth = "shear" in name or isinstance(policy, P.TimmAutoAugment)
            errors = abs(policy(IMAGE) - np.asarray(in_pillow(name, amount, fill, smooth), float))
            warps = name.startswith(("shear", "move", "rotate"))
            assert errors.mean() < 0.8 if warps else errors.max() <= 2, (name, amount)


def test_rand_augment_has_paddleclass_amounts():
    amounts = amounts_of(P.RandAugment())
    assert len(amounts) == 14
    assert all(abs(counts.total() - 6000 / 14) < 70 for counts in amounts.values())
    expected = {"rotate": {15}, "posterize": {2}, "solarize": {128}, "contrast": {0.55, 1.45}}
    assert {name: set(amounts[name]) for name in expected} == expected


def test_auto_augment_has_the_papers_chances():
    amounts = amounts_of(P.AutoAugment())
    assert set(amounts["rotate"]) == {10, 26.667, 30}
    assert abs(amounts["equalize"].total() / 3000 - 11.6 / 25) < 0.04


@pytest.mark.parametrize(
    ("text", "bits", "threshold", "factors"),
    [("rand-m9-n3-inc1", 1, 26, {0.19, 1.81}), ("rand-n3-m9", 3, 230, {1.72})],
)
def test_timms_text_sets_the_amounts(text, bits, threshold, factors):
    amounts = amounts_of(P.TimmAutoAugment(0.5, text))
    assert len(amounts) == 15
    assert abs(sum(counts.total() for counts in amounts.values()) - 3000 * 3 / 4) < 150
    found = [set(amounts[name]) for name in ("posterize", "solarize", "brightness", "lift shadows")]
    assert found == [{bits}, {threshold}, factors, {99}]


@pytest.mark.parametrize(
    "entry",
    [
        "AutoAugment",
        {"RandAugment": {"num_layers": 3, "magnitude": 7}},
        {"TimmAutoAugment": {"config_str": "rand-m9-mstd0.5-inc1", "interpolation": "bicubic"}},
    ],
)
def test_a_policy_is_read_and_refuses_normalised_pixels(entry):
    policy = pickle.loads(pickle.dumps(P.from_config([entry])))
    assert len({image.tobytes() for image in policy([IMAGE] * 20, seed=0)}) > 5
    with pytest.raises(ValueError, match="before NormalizeImage"):
        P.from_config(["NormalizeImage", entry])(IMAGE)


@pytest.mark.parametrize("text", ["augmix-m5", "rand-m9-w0", "rand-inc0"])
def test_timms_other_policies_are_refused(text):
    with pytest.raises(ValueError, match=text):
        P.from_config([{"TimmAutoAugment": {"config_str": text}}])


@pytest.mark.parametrize(("log", "share"), [(True, 1 / 2), (False, 4 / 5)])
def test_erasing_draws_ratios_as_the_file_says(log, share):
    options = {"EPSILON": 1, "sl": 0.1, "sh": 0.1, "r1": 0.25, "mean": 1, "use_log_aspect": log}
    boxes = P.from_config([{"RandomErasing": options}])(np.zeros((300, 60, 60, 3), "uint8"), seed=0)
    tall = boxes.any((2, 3)).sum(1) > boxes.any((1, 3)).sum(1)
    assert abs(tall.mean() - share) < 0.09


def training(operators, classes=2):
    dataset = {"batch_transform_ops": operators}
    return {"Arch": {"class_num": classes}, "DataLoader": {"Train": {"dataset": dataset}}}


def test_a_sampler_of_batch_operators_keeps_their_chances():
    choices = {"MixupOperator": {"alpha": 50, "prob": 0.5}, "CutmixOperator": {"prob": 0.3}}
    mix = P.batch_transform_from_config(training([{"OpSampler": choices}]))
    batch = {"image": np.arange(2.0).repeat(192).reshape(2, 8, 8, 3), "label": np.arange(2)}
    kinds = Counter()
    for seed in range(400):
        mixed = mix(batch, seed=seed)
        if mixed["label"].ndim == 2:
            kinds["blend" if (mixed["image"] % 1).any() else "box"] += 1
            assert np.allclose(mixed["image"].mean((1, 2, 3)), mixed["label"][:, 1], atol=1e-5)
    assert abs(kinds["blend"] - 200) < 35
    assert abs(kinds["box"] - 120) < 35


def test_batch_operators_serve_a_loader(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "a.png")
    photos = ff.ImageDataset([(tmp_path / "a.png", 4)] * 2, layout="chw")
    mix = P.batch_transform_from_config(["CutmixOperator"], class_num=5, layout="chw")
    (batch,) = ff.Loader(photos, 2, batch_transform=mix)
    assert np.allclose(batch["label"], [0, 0, 0, 0, 1])
    assert P.batch_transform_from_config(training(None)) is None


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (training(["FmixOperator"]), "FmixOperator"),
        (training(["MixupOperator"], None), "class_num"),
        (training([{"MixupOperator": {"alfa": 1}}]), "alfa"),
        (training([{"OpSampler": {"MixupOperator": {"alpha": 1}}}]), "MixupOperator's prob"),
        ({"Infer": {}}, "DataLoader.Train"),
    ],
)
def test_bad_batch_operators_are_named(config, message):
    with pytest.raises(ValueError, match=message):
        P.batch_transform_from_config(config)
