"""Transforms that cut out or add pixels without resampling."""

from collections.abc import Sequence

from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from framefeed.transforms import arguments
from framefeed.transforms.base import Transform


class CenterCrop(Transform):
    """Crop the centre. A picture that is too small is padded with zeros, as in torchvision."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = arguments.size_pair(size)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        height, width = self.size
        spare_rows, spare_columns = plan.size[0] - height, plan.size[1] - width
        if spare_rows < 0 or spare_columns < 0:
            rows, columns = max(-spare_rows, 0), max(-spare_columns, 0)
            plan = plan.pad(rows // 2, (rows + 1) // 2, columns // 2, (columns + 1) // 2)
        top, left = round(max(spare_rows, 0) / 2), round(max(spare_columns, 0) / 2)
        return plan.crop(top, left, height, width)


class RandomCrop(Transform):
    """Crop at a random position."""

    def __init__(self, size: int | Sequence[int]) -> None:
        self.size = arguments.size_pair(size)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        height, width = self.size
        top = draws.integer(0, max(plan.size[0] - height, 0))
        left = draws.integer(0, max(plan.size[1] - width, 0))
        return plan.crop(top, left, height, width)
