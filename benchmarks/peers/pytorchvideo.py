"""pytorchvideo, which imports a module of torchvision by a name that it no longer has."""

import sys

from torchvision.transforms import _functional_tensor

sys.modules["torchvision.transforms.functional_tensor"] = _functional_tensor

from pytorchvideo import data, transforms  # noqa: E402

__all__ = ["data", "transforms"]
