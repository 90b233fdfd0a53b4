"""Train a small 3D network to tell the classes of a folder of videos apart. Needs torch.

framefeed demo
python examples/train_video_classifier.py framefeed-demo/videos
"""

import argparse
from collections.abc import Iterator

import torch
from torch import nn

import framefeed as ff
import framefeed.transforms as T


def small_network(classes: int) -> nn.Module:
    def block(inputs: int, outputs: int) -> nn.Module:
        convolution = nn.Conv3d(inputs, outputs, 3, stride=(1, 2, 2), padding=(0, 1, 1))
        return nn.Sequential(convolution, nn.BatchNorm3d(outputs), nn.ReLU())

    head = nn.AdaptiveAvgPool3d(1), nn.Flatten(), nn.Linear(32, classes)
    return nn.Sequential(block(3, 16), block(16, 32), *head)


def train(folder: str, epochs: int) -> Iterator[tuple[float, float]]:
    """Yield each epoch's loss and accuracy."""
    augment = T.Compose(
        [
            T.RandomResizedCrop(48, scale=(0.4, 1.0)),
            T.RandomHorizontalFlip(),
            T.Normalize(0.45, 0.225),
        ]
    )
    # The clips of one video share a decode, so two cost little more than one.
    clips = ff.VideoDataset(folder, ff.RandomClip(6, step=3, count=2), augment, output="torch")
    if not clips.classes:
        raise SystemExit(f"{folder} needs a folder of videos for each class")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    loader = ff.Loader(clips, batch_size=12, shuffle=True, seed=0, device=device)

    torch.manual_seed(0)
    model = small_network(len(clips.classes)).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.01)
    for _ in range(epochs):
        total_loss = correct = 0.0
        for batch in loader:  # Each pass is the next epoch, with new clips and crops.
            scores, labels = model(batch["video"]), batch["label"].to(device)
            loss = nn.functional.cross_entropy(scores, labels)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total_loss += loss.item() * len(labels)
            correct += (scores.argmax(1) == labels).sum().item()
        yield total_loss / len(clips), correct / len(clips)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", help="has a folder of videos for each class")
    parser.add_argument("--epochs", type=int, default=30)
    options = parser.parse_args()
    for epoch, (loss, accuracy) in enumerate(train(options.folder, options.epochs), 1):
        print(f"epoch {epoch:2}  loss {loss:.3f}  accuracy {accuracy:.0%}", flush=True)
