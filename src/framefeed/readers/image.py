"""Reading one image."""

from typing import Any

from framefeed.arrays import Output
from framefeed.decode.files import FileLike
from framefeed.decode.image import open_image
from framefeed.draws import Draws, resolve_seed
from framefeed.execute import evaluate
from framefeed.plan.plan import Plan
from framefeed.transforms.base import AnyTransform, plan_pixels


def read_image(
    file: FileLike,
    transform: AnyTransform | None = None,
    *,
    seed: int | None = None,
    output: Output = "numpy",
    layout: str | None = None,
    orient: bool = True,
) -> Any:
    """An image as uint8 RGB, or what `transform` makes of that, decoding only what it needs.

    `file` is a path, URL, bytes or file object. EXIF orientation applies unless `orient` is off.
    """
    plan = Plan.of(open_image(file, orient=orient), None, output, layout)
    draws = Draws(resolve_seed(seed, output) if transform else 0)
    return evaluate(plan_pixels(transform, plan, draws))
