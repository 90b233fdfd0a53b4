"""pytorchvideo's RandAugment."""

from framefeed import arguments
from framefeed import transforms as T
from framefeed.dialects.pytorchvideo.transforms.augmentations import (
    RANGES,
    AugmentTransform,
    Options,
)
from framefeed.dialects.pytorchvideo.transforms.base import TIME_FIRST, ClipTransform

_SAMPLING = {"sampling_data_type": "int", "sampling_min": 0, "sampling_std": 0.5}


class RandAugment(ClipTransform):
    """Draw `num_layers` different changes, and make each to a TCHW clip with probability `prob`.

    The other arguments are those of `AugmentTransform`.
    """

    layouts = (TIME_FIRST,)

    def __init__(
        self,
        magnitude: int = 9,
        num_layers: int = 2,
        prob: float = 0.5,
        transform_hparas: Options | None = None,
        sampling_type: str = "gaussian",
        sampling_hparas: Options | None = None,
    ) -> None:
        super().__init__()
        self.magnitude, self.prob, self.sampling_type = magnitude, prob, sampling_type
        self.num_layers = arguments.whole_number(num_layers, "num_layers", 1, len(RANGES))
        changes = [
            AugmentTransform(
                name,
                magnitude,
                prob,
                transform_hparas=transform_hparas,
                sampling_type=sampling_type,
                sampling_hparas=sampling_hparas or _SAMPLING,
            )
            for name in RANGES
        ]
        self.native = T.OpSampler(changes, count=num_layers)
