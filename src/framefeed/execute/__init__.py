"""Running plans: from the planes that decoders give to the arrays that callers get."""

from framefeed.execute.devices import Decoder, Device, Gpu, new_backend, output_on, resolve_device
from framefeed.execute.values import evaluate, evaluate_on

__all__ = [
    "Decoder",
    "Device",
    "Gpu",
    "evaluate",
    "evaluate_on",
    "new_backend",
    "output_on",
    "resolve_device",
]
