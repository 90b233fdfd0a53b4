"""pytorchvideo's AugMix."""

from framefeed import arguments
from framefeed import transforms as T
from framefeed.dialects.pytorchvideo.transforms.augmentations import (
    MAX_LEVEL,
    RANGES,
    AugmentTransform,
    Options,
)
from framefeed.dialects.pytorchvideo.transforms.base import TIME_FIRST, ClipTransform
from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from framefeed.transforms.changes import Range

_RANGES = {
    **{name: amounts for name, amounts in RANGES.items() if name != "Invert"},
    **{name: Range(0.1, 1.8) for name in RANGES if name.startswith("Adjust")},
    **dict.fromkeys(["TranslateX", "TranslateY"], Range(0, 1 / 3, either_way=True)),
}
_SAMPLING = {"sampling_data_type": "float", "sampling_min": 0.1}


class AugMix(ClipTransform):
    """Blend a TCHW clip with `width` copies, each changed `depth` times, or 1 to 3 times for -1.

    `alpha` shapes the distributions of the weights. The rest is as in `AugmentTransform`.
    """

    layouts = (TIME_FIRST,)

    def __init__(
        self,
        magnitude: int = 3,
        alpha: float = 1.0,
        width: int = 3,
        depth: int = -1,
        transform_hparas: Options | None = None,
        sampling_hparas: Options | None = None,
    ) -> None:
        super().__init__()
        self.magnitude = arguments.whole_number(magnitude, "magnitude", 1, MAX_LEVEL)
        self.alpha, self.width = alpha, arguments.whole_number(width, "width")
        self.depth = arguments.whole_number(depth, "depth", -1)
        changes = [
            AugmentTransform(
                name,
                magnitude,
                prob=1.0,
                transform_hparas=transform_hparas,
                sampling_type="uniform",
                sampling_hparas=sampling_hparas or _SAMPLING,
                ranges=_RANGES,
            )
            for name in _RANGES
        ]
        count = depth if depth > 0 else 3
        chain = T.OpSampler(changes, count=count, random_count=depth <= 0, replacement=True)
        self.native = _Blend(chain, width, alpha)


class _Blend(T.AugMix):
    def __init__(self, chain: T.Transform, mixture_width: int, alpha: float) -> None:
        super().__init__(mixture_width=mixture_width, alpha=alpha)
        self.chain = chain

    def augment(self, plan: Plan, draws: Draws) -> Plan:
        return self.chain.extend(plan, draws)
