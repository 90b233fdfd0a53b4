"""Print a chat message that shows a video to a vision-language model, each frame with its time.

python examples/vlm_frames.py walk.mp4 "What happens?" > message.json
"""

import argparse
import base64
import io
import json
import math
from typing import Any

import numpy as np
from PIL import Image

import framefeed as ff
import framefeed.transforms as T

PATCH = 28  # the pixels a side that one token stands for, in Qwen2-VL


def sample_frames(path: str, max_frames: int, tokens: int) -> tuple[np.ndarray, np.ndarray]:
    """Two frames a second, or fewer of a long video, of about `tokens` each; and their times."""
    with ff.Video(path) as video:
        # These sizes are the displayed ones, so a phone's portrait video stays upright.
        scale = min(math.sqrt(tokens * PATCH**2 / (video.height * video.width)), 1)
        size = [max(int(side * scale) // PATCH, 1) * PATCH for side in (video.height, video.width)]
        sampler = ff.UniformFrames(fps=2, max_frames=max_frames)
        (clip,) = video.clips(sampler, T.Resize(size, interpolation="bicubic"))
    return clip["video"], clip["timestamps"]


def chat_message(frames: np.ndarray, timestamps: np.ndarray, question: str) -> dict[str, Any]:
    content: list[dict[str, Any]] = []
    for frame, seconds in zip(frames, timestamps, strict=True):
        Image.fromarray(frame).save(jpeg := io.BytesIO(), "JPEG", quality=90)
        url = "data:image/jpeg;base64," + base64.b64encode(jpeg.getvalue()).decode()
        content.append({"type": "text", "text": f"At {seconds:.1f} s:"})
        content.append({"type": "image_url", "image_url": {"url": url}})
    return {"role": "user", "content": [*content, {"type": "text", "text": question}]}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("video")
    parser.add_argument("question")
    parser.add_argument("--max-frames", type=int, default=32)
    parser.add_argument("--tokens", type=int, default=256, help="for each frame")
    options = parser.parse_args()
    frames, timestamps = sample_frames(options.video, options.max_frames, options.tokens)
    print(json.dumps(chat_message(frames, timestamps, options.question)))
