"""Transforms of transforms, samples, policies and batches."""

from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import framefeed.transforms as T
from tests.reference import assert_close, natural_picture

IMAGE = natural_picture(37, 54)
equal = np.testing.assert_array_equal


class Note(T.Transform):
    """Changes nothing, and appends its letter to a list."""

    def __init__(self, letter, notes):
        self.letter, self.notes = letter, notes

    def extend(self, plan, draws):
        self.notes.append(self.letter)
        return plan


def sequences(make, draws=1200):
    """How often a transform made of the steps a, b and c takes each sequence of them."""
    notes, counts = [], Counter()
    transform = make([Note(letter, notes) for letter in "abc"])
    for seed in range(draws):
        transform.explain((1, 1), seed=seed)
        counts["".join(notes)] += 1 / draws
        notes.clear()
    return counts


@pytest.mark.parametrize(
    ("make", "shares"),
    [
        (lambda steps: T.RandomApply(steps, 0.3), {"abc": 0.3, "": 0.7}),
        (lambda steps: T.RandomChoice(steps, [1, 0, 3]), {"a": 0.25, "c": 0.75}),
        (T.RandomOrder, dict.fromkeys(["abc", "acb", "bac", "bca", "cab", "cba"], 1 / 6)),
        (lambda steps: T.OpSampler(steps, [1, 3, 0], 2), {"ab": 0.25, "ba": 0.75}),
        (
            lambda steps: T.OpSampler(steps, [1, 0, 0], 2, random_count=True, replacement=True),
            {"a": 0.5, "aa": 0.5},
        ),
    ],
)
def test_steps_are_drawn_by_their_weights(make, shares):
    assert dict(sequences(make)) == pytest.approx(shares, abs=0.04)


def test_the_usual_chain_is_one_pass():
    steps = [T.RandomResizedCrop(24), T.RandomHorizontalFlip(), T.ColorTwist(0.2), T.Div255()]
    report = T.Compose(steps).explain((8, 90, 160, 3))
    assert report.count("fused stage") == 1
    assert "operation" not in report


def test_a_callable_gets_real_pixels_and_fusing_resumes_after_it():
    seen = []

    def halve(pixels):
        seen.append(pixels)
        return pixels // 2

    tensor = torch.tensor(IMAGE).permute(2, 0, 1)
    result = T.Compose([T.Crop(20, (0, 0)), halve, T.RandomHorizontalFlip(1)])(tensor)
    assert torch.equal(seen[0], tensor[:, :20, :20])
    assert torch.equal(result, (tensor[:, :20, :20] // 2).flip(-1))


def test_pictures_given_together_share_a_draw_and_branches_do_not():
    crop = T.RandomCrop(8)
    image, mask = crop(IMAGE, IMAGE[..., 0], seed=1)
    equal(image[..., 0], mask)
    first, second = T.Branch([crop, crop])(IMAGE, seed=1)
    assert (first != second).any()


def test_samples_keep_their_other_entries():
    sample = {"image": IMAGE, "depth": IMAGE[..., 0], "label": 3}
    flip = T.RandomHorizontalFlip(1)
    result = T.Compose([flip, T.ApplyTransformToKey("depth", flip), T.RemoveKey("label")])(sample)
    assert list(sample) == ["image", "depth", "label"]
    assert list(result) == ["image", "depth"]
    equal(result["image"], IMAGE[:, ::-1])
    equal(result["depth"], IMAGE[:, ::-1, 0])
    with pytest.raises(KeyError, match="'video' is not among"):
        T.ApplyTransformToKey("video", flip)(sample)


def test_a_pillow_image_gives_an_array():
    equal(T.RandomVerticalFlip(1)(Image.fromarray(IMAGE)), IMAGE[::-1])


@pytest.mark.parametrize("seed_library", [np.random.seed, torch.manual_seed])
def test_without_a_seed_draws_follow_the_librarys(seed_library):
    pixels = IMAGE if seed_library is np.random.seed else torch.tensor(IMAGE).permute(2, 0, 1)
    crop, runs = T.RandomCrop(8), []
    state = np.random.mtrand.get_bit_generator()
    np.random.mtrand.set_bit_generator(np.random.MT19937())
    with torch.random.fork_rng(devices=[]):
        for _ in range(2):
            seed_library(5)
            runs.append([np.asarray(crop(pixels)).tobytes() for _ in range(4)])
    np.random.mtrand.set_bit_generator(state)
    assert runs[0] == runs[1]
    assert len(set(runs[0])) > 1


def test_a_step_that_draws_nothing_leaves_the_global_generator_alone():
    with torch.random.fork_rng(devices=[]):
        state = torch.manual_seed(5).get_state()
        T.CenterCrop(8)(torch.zeros(3, 9, 9))
        assert torch.equal(torch.get_rng_state(), state)


def test_randaugment_draws_from_torchvisions_table():
    """At magnitude 9 of 30, nine changes go either way and five do not."""
    augment = T.RandAugment(num_ops=1)
    picture = IMAGE // 2 + 60
    counts = Counter(augment(picture, seed=seed).tobytes() for seed in range(700))
    assert len(counts) == 2 * 9 + 5
    image = Image.fromarray(picture)
    for expected, share in [
        (picture, 1 / 14),
        (ImageOps.posterize(image, 7), 1 / 14),
        (ImageOps.solarize(image, 179), 1 / 14),
        (ImageOps.equalize(image), 1 / 14),
        (T.RandomRotation((9, 9))(picture), 1 / 28),
        (T.ColorJitter(brightness=(0.73, 0.73))(picture), 1 / 28),
        (np.pad(picture[:, :-7], ((0, 0), (7, 0), (0, 0))), 1 / 28),
    ]:
        assert counts[np.asarray(expected).tobytes()] / 700 == pytest.approx(share, rel=0.5)


def test_augmix_blends_its_chains_with_weights_that_sum_to_one():
    class Inverting(T.AugMix):
        def augment(self, plan, draws):
            return T.RandomInvert(1).extend(plan, draws)

    floats, kept = IMAGE / np.float32(255), []
    for seed in range(60):
        result = Inverting()(floats, seed=seed)
        kept.append(np.polyfit((2 * floats - 1).ravel(), (result - 1 + floats).ravel(), 1)[0])
        assert_close(result, kept[-1] * floats + (1 - kept[-1]) * (1 - floats), 1e-5, 1e-5)
    np.testing.assert_allclose(np.quantile(kept, [0.1, 0.5, 0.9]), [0.1, 0.5, 0.9], atol=0.15)


BATCHES = {
    "arrays": lambda shades: shades.astype(np.float32),
    "bytes": lambda shades: shades.astype(np.uint8),
    "tensors": lambda shades: torch.tensor(shades).float().movedim(-1, 1),
    "byte tensors": lambda shades: torch.tensor(shades).byte().movedim(-1, 1),
}


@pytest.mark.parametrize("kind", [T.MixUp, T.CutMix])
@pytest.mark.parametrize("convert", BATCHES.values(), ids=BATCHES)
@pytest.mark.parametrize("shape", [(20, 30, 3), (2, 20, 30, 3)])
def test_labels_are_mixed_as_the_pixels_are(kind, convert, shape):
    shades = np.array([0, 80, 240])
    pixels = convert(np.stack([np.full(shape, shade) for shade in shades]))
    labels = torch.arange(3) if torch.is_tensor(pixels) else np.arange(3)
    own_shares = set()
    for seed in range(6):
        mixed, targets = kind(num_classes=3)(pixels, labels, seed=seed)
        assert (type(mixed), mixed.dtype, mixed.shape) == (type(pixels), pixels.dtype, pixels.shape)
        targets = np.asarray(targets)
        own = targets[0, 0]
        assert_close(targets, own * np.eye(3) + (1 - own) * np.roll(np.eye(3), 1, 0), 1e-6, 1e-6)
        assert_close(np.asarray(mixed).reshape(3, -1).mean(1), targets @ shades, 0.51, 0.51)
        own_shares.add(own)
    assert len(own_shares) > 3


def test_a_mix_takes_a_loaders_batch_and_smooths_its_labels():
    batch = {"image": np.stack([IMAGE] * 2), "label": np.array([1, 1]), "index": np.arange(2)}
    mixes = [kind(num_classes=4, label_smoothing=0.2) for kind in (T.MixUp, T.CutMix)]
    for seed in range(4):
        result = T.RandomChoice(mixes)(batch, seed=seed)
        equal(result["image"], batch["image"])
        equal(result["index"], batch["index"])
        np.testing.assert_allclose(result["label"], [[0.05, 0.85, 0.05, 0.05]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (IMAGE, "stacked batch"),
        ((IMAGE[None], [4]), "from 0 to 3"),
        ((IMAGE[None], [1, 2]), "not a batch of 2"),
        ((IMAGE[None], np.ones((1, 5))), "shape"),
        ((torch.zeros(1, 3, 4, 4, requires_grad=True), torch.tensor([0])), "detach"),
    ],
)
def test_a_mix_says_what_is_wrong_with_a_batch(given, message):
    with pytest.raises(ValueError, match=message):
        T.MixUp(num_classes=4)(given)


@pytest.mark.parametrize("step", [T.RandomHorizontalFlip(), T.RandomApply([T.RandomInvert()])])
def test_a_step_on_pixels_cannot_reach_a_batchs_labels(step):
    with pytest.raises(ValueError, match=r"Random(HorizontalFlip|Invert) works on one sample"):
        T.Compose([T.RandomApply([T.MixUp(num_classes=2)]), step])


def test_a_column_of_class_numbers_is_not_taken_for_probabilities():
    with pytest.raises(ValueError, match=r"shape \(3, 1\)"):
        T.MixUp()(np.stack([IMAGE] * 3), np.arange(3)[:, None])
