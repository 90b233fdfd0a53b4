"""Measure the top-1 accuracy of a pretrained ResNet-50 on ImageNet photos. Needs torch and timm.

python examples/evaluate_resnet.py imagenet/val --compare

Each photo's path must hold the WordNet id of its class, such as n01440764.
"""

import argparse
import re
from collections.abc import Iterable
from typing import Any

import torch

import framefeed as ff
import framefeed.transforms as T

BATCH_SIZE = 16


def preprocessing(config: dict[str, Any]) -> T.Compose:
    """What timm does to a photo for evaluation, given the model's `pretrained_cfg`."""
    side = config["input_size"][-1]
    return T.Compose(
        [
            T.Resize(int(side / config["crop_pct"]), interpolation=config["interpolation"]),
            T.CenterCrop(side),
            T.Normalize(config["mean"], config["std"]),
        ]
    )


@torch.inference_mode()
def predict(model: Any, folder: str) -> dict[str, int]:
    """The likeliest class of each photo, by its path."""
    photos = ff.ImageDataset(folder, preprocessing(model.pretrained_cfg), output="torch")
    predictions: dict[str, int] = {}
    for batch in ff.Loader(photos, BATCH_SIZE):
        predictions |= zip(batch["path"], model(batch["image"]).argmax(1).tolist(), strict=True)
    return predictions


@torch.inference_mode()
def predict_with_torchvision(model: Any, paths: Iterable[str]) -> dict[str, int]:
    """The same through Pillow and timm's own torchvision transforms."""
    from timm.data import create_transform, resolve_model_data_config
    from torchvision.datasets.folder import pil_loader

    transform = create_transform(**resolve_model_data_config(model))
    return {path: model(transform(pil_loader(path))[None]).argmax().item() for path in paths}


def class_of(path: str, wordnet_ids: list[str]) -> int:
    for name in reversed(re.findall(r"n\d{8}", path)):
        if name in wordnet_ids:
            return wordnet_ids.index(name)
    raise SystemExit(f"{path} does not name its class with a WordNet id, such as n01440764")


def share_alike(one: dict[str, int], other: dict[str, int]) -> str:
    alike = sum(one[path] == other[path] for path in one)
    return f"{alike / len(one):.1%} ({alike} of {len(one)})"


if __name__ == "__main__":
    import timm

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder")
    parser.add_argument("--model", default="hf_hub:timm/resnet50.a1_in1k")
    parser.add_argument("--compare", action="store_true", help="also load with torchvision")
    options = parser.parse_args()

    model = timm.create_model(options.model, pretrained=True).eval()
    ours = predict(model, options.folder)
    wordnet_ids = timm.data.ImageNetInfo().label_names()
    truth = {path: class_of(path, wordnet_ids) for path in ours}
    print("top-1 with framefeed  ", share_alike(ours, truth), flush=True)
    if options.compare:
        theirs = predict_with_torchvision(model, ours)
        print("top-1 with torchvision", share_alike(theirs, truth))
        print("agreement             ", share_alike(ours, theirs))
