import pytest
import torch

import framefeed.transforms as T
from parity.compare import assert_draw_alike, ramps


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (T.RandomHorizontalFlip(0.5), T.RandomHorizontalFlip(0.35)),
        (T.RandomResizedCrop(16), T.RandomResizedCrop(16, scale=(0.25, 1))),
        (T.RandomRotation(30), T.RandomRotation(20)),
        (T.ColorJitter(0.4), T.ColorJitter(0.25)),
    ],
)
def test_other_settings_are_told_apart(one, other):
    with pytest.raises(AssertionError, match="deciles"):
        assert_draw_alike(one, other, torch.from_numpy(ramps(40, 56)).permute(2, 0, 1), 1.5)
