"""CUDA tensors given to transforms come out as host tensors do."""

import pytest
import torch

import framefeed.transforms as T
from tests.cuda.compare import assert_same, clip, tensor

NORMALIZE = T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))


def check(transform, pixels, seed=0, level=None, **options):
    on_gpu = transform(pixels.cuda(), seed=seed, **options)
    assert_same(on_gpu, transform(pixels, seed=seed, **options), level)


def test_the_training_chain_is_one_launch(launches):
    check(T.Compose([T.RandomResizedCrop(20), T.RandomHorizontalFlip(1), NORMALIZE]), clip(2))
    assert len(launches()) == 1
