"""Reading one image."""

from typing import Any

from framefeed.arrays import Output
from framefeed.decode.files import FileLike
from framefeed.decode.image import open_image
from framefeed.decode.image.jpeg import Jpeg
from framefeed.draws import Draws, resolve_seed
from framefeed.execute import Decoder, Device, evaluate_on, output_on, resolve_device
from framefeed.plan.plan import Plan
from framefeed.transforms.base import AnyTransform, plan_pixels


def read_image(
    file: FileLike,
    transform: AnyTransform | None = None,
    *,
    seed: int | None = None,
    output: Output | None = None,
    layout: str | None = None,
    orient: bool = True,
    device: Device = None,
    decoder: Decoder = "cpu",
) -> Any:
    """An image as uint8 RGB, or what `transform` makes of that, decoding only what it needs.

    `file` is a path, URL, bytes or file object. EXIF orientation applies unless `orient` is off.
    The result is a NumPy array unless `output` says otherwise; on a GPU `device`, it is a tensor.
    """
    gpu = resolve_device(device, decoder)
    output = output_on(gpu, output)
    source = open_image(file, orient=orient)
    # A plan that does nothing would still copy what the decoder gives.
    is_plain = transform is None and output == "numpy" and layout is None
    if is_plain and isinstance(source, Jpeg) and (pixels := source.as_array()) is not None:
        return pixels
    plan = Plan.of(source, None, output, layout)
    draws = Draws(resolve_seed(seed, output) if transform else 0)
    return evaluate_on(gpu, plan_pixels(transform, plan, draws))
