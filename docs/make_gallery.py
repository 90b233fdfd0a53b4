"""Write gallery.md and its pictures, from a scene that is drawn here."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from framefeed.cli.chains import parse_transform
from framefeed.cli.preview import viewable, views_of
from framefeed.cli.sheets import Strip, save_sheet

_HEIGHT, _WIDTH, _FRAMES, _DRAWS = 96, 128, 6, 3
_OVERSAMPLING = 4

STILLS = {
    "Crop and resize": [
        "Resize(48)",
        "Resize((96, 64))",
        "RandomResize(48, 96)",
        "RandomResizedCrop(96)",
        "CenterCrop(64)",
        "Crop(64, position=(1, 0))",
        "RandomCrop(80, padding=8)",
        "Resize(64), Pad(16, padding_mode=reflect)",
        "ThreeCrop(80)",
        "FiveCrop(64)",
    ],
    "Flip and turn": [
        "RandomHorizontalFlip()",
        "RandomVerticalFlip()",
        "Rotate90(2)",
        "CenterCrop(96), RandomRotate90()",
        "RandomRotation(30, interpolation=bilinear)",
        "RandomAffine(10, translate=(0.2, 0.2), shear=20)",
    ],
    "Colour": [
        "ColorJitter(brightness=0.5)",
        "ColorJitter(contrast=0.7)",
        "ColorJitter(saturation=1)",
        "ColorJitter(hue=0.3)",
        "ColorTwist(0.4, 0.4, 0.4)",
        "RandomGrayscale(p=0.5)",
        "Grayscale()",
        "ToBGR()",
        "RandomInvert()",
        "RandomSolarize(160)",
        "RandomPosterize(2)",
        "RandomAutocontrast()",
        "RandomEqualize()",
    ],
    "Detail and policies": [
        "GaussianBlur(9, sigma=(0.3, 3))",
        "RandomAdjustSharpness(6)",
        "RandomErasing(p=1)",
        "RandAugment(3, 15)",
        "TrivialAugmentWide()",
        "AugMix(severity=8)",
    ],
}
CLIPS = [
    "Identity()",
    "RandomResizedCrop(96, scale=(0.4, 1))",
    "RandomResizedCrop(96, shift=True)",
    "UniformTemporalSubsample(3)",
    "SlowFast((3, 1))",
    "OpticalFlow()",
]

_INTRODUCTION = """\
# Gallery

What each transform does to one generated scene. A random one is shown with up to three draws.
[Transforms](transforms.md) explains them, and the [reference](api.md#framefeedtransforms) lists
their arguments. Each caption works on your own files too:

```sh
framefeed preview photos -t "RandomResizedCrop(96), RandAugment(3, 15)"
```

`make docs` draws this page with [make_gallery.py](make_gallery.py).
"""
_REST = """\
## Not pictured

| Transforms | What they do |
| --- | --- |
| `Normalize`, `Standardize`, `Div255`, `ToDtype` | Change the range or type of the values. |
| `Permute`, `PadChannels` | Change the order or number of the axes and channels. |
| `TenCrop` | `FiveCrop`, and the same of the mirrored picture. |
| `MixUp`, `CutMix` | Blend or patch the samples of a batch, and their labels. |
| `Compose`, `Branch` | Run transforms in turn, or side by side. |
| `RandomApply`, `RandomChoice`, `RandomOrder`, `OpSampler` | Choose among transforms. |
| `ApplyTransformToKey`, `RemoveKey` | Work on the entries of a sample. |
| `Lambda`, `Transform` | Hold your own code. |
"""


def page() -> str:
    sections = [
        f"## {title}\n\n![{title}]({_picture_of(title)})\n\n"
        + ",\n".join(f"`{chain}`" for chain in chains)
        + "\n"
        for title, chains in (STILLS | {"Clips": CLIPS}).items()
    ]
    return "\n".join([_INTRODUCTION, *sections, _REST])


def draw_pictures(folder: Path) -> None:
    clip = np.stack([_scene(frame / _FRAMES) for frame in range(_FRAMES)])
    for title, chains in STILLS.items():
        strips = [Strip("The scene", [clip[0]])]
        strips += [Strip(chain, _draws(chain, clip[0])) for chain in chains]
        save_sheet(strips, folder / _picture_of(title), columns=2)
    strips = [
        Strip(chain + view, list(frames))
        for chain in CLIPS
        for view, frames in views_of(viewable(parse_transform(chain))(clip, seed=0))
    ]
    save_sheet(strips, folder / _picture_of("Clips"))


def _picture_of(title: str) -> str:
    return f"gallery/{title.split()[0].lower()}.webp"


def _draws(chain: str, image: np.ndarray) -> list[np.ndarray]:
    """The first few results that differ from one another."""
    transform = viewable(parse_transform(chain))
    distinct: dict[bytes, list[np.ndarray]] = {}
    for seed in range(8 * _DRAWS):
        views = [frames[0] for _, frames in views_of(transform(image, seed=seed))]
        distinct.setdefault(views[0].tobytes(), views)
    return [view for views in list(distinct.values())[:_DRAWS] for view in views]


def _scene(time: float) -> np.ndarray:
    """A hazy landscape with lettering, which shows any flip, and a ball that rolls to the right."""
    size = _WIDTH * _OVERSAMPLING, _HEIGHT * _OVERSAMPLING
    sky = np.linspace((70, 120, 190), (215, 190, 160), size[1]).astype(np.uint8)
    picture = Image.fromarray(np.repeat(sky[:, None], size[0], axis=1))
    draw = ImageDraw.Draw(picture)
    draw.circle((420, 80), 46, (225, 200, 80))
    draw.polygon([(130, 290), (300, 130), (500, 290)], (105, 100, 135))
    draw.ellipse((-200, 240, 420, 560), (85, 150, 80))
    draw.ellipse((200, 275, 760, 560), (55, 120, 70))
    draw.rectangle((45, 190, 165, 290), (215, 205, 185))
    draw.polygon([(30, 190), (105, 125), (180, 190)], (180, 65, 55))
    draw.rectangle((105, 230, 140, 290), (85, 60, 45))
    draw.text((24, 16), "framefeed", (225, 225, 225), ImageFont.load_default(62))
    for radius, color in [(44, (215, 110, 45)), (30, (225, 220, 205)), (16, (60, 60, 120))]:
        draw.circle((240 + 130 * time, 310), radius, color)
    grain = np.random.default_rng(0).integers(-3, 4, (_HEIGHT, _WIDTH, 1))
    return (np.asarray(picture.reduce(_OVERSAMPLING)) + grain).astype(np.uint8)


if __name__ == "__main__":
    draw_pictures(Path(__file__).parent)
    Path(__file__).with_name("gallery.md").write_text(page())
