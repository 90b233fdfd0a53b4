"""Save a feature vector for every second of a long video. Needs torch and timm.

python examples/video_features.py lecture.mp4 features.npz
"""

import argparse
import os

import numpy as np
import torch

import framefeed as ff
import framefeed.transforms as T

# Two seconds each, and one every second. However long the video, each frame is decoded once, and
# only a few batches are in memory.
WINDOWS = ff.Windows(4, stride=2, fps=2, tail="align", short="repeat")
PREPROCESS = T.Compose(
    [T.Resize(224), T.CenterCrop(224), T.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))]
)


@torch.inference_mode()
def features_of(path: str, image_model: torch.nn.Module) -> dict[str, np.ndarray]:
    """For each window, the mean of its frames' features, and the times of those frames."""
    features, timestamps = [], []
    with ff.Video(path, output="torch", layout="tchw") as video:
        for batch in ff.Loader(video.clips(WINDOWS, PREPROCESS), batch_size=4):
            windows = batch["video"]  # (windows, frames, 3, 224, 224)
            of_frames = image_model(windows.flatten(0, 1)).unflatten(0, windows.shape[:2])
            features.append(of_frames.mean(1))
            timestamps.append(batch["timestamps"])
    return {"features": torch.cat(features).numpy(), "timestamps": torch.cat(timestamps).numpy()}


if __name__ == "__main__":
    import timm

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video")
    parser.add_argument("output", help="a new .npz file")
    parser.add_argument("--model", default="resnet18.a1_in1k", help="a name that timm knows")
    options = parser.parse_args()
    if os.path.exists(options.output):
        parser.error(f"{options.output} exists already")
    model = timm.create_model(options.model, pretrained=True, num_classes=0).eval()
    arrays = features_of(options.video, model)
    with open(options.output, "xb") as file:
        np.savez(file, **arrays)
    print(f"{options.output}: features of shape {arrays['features'].shape}")
