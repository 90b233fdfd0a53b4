"""Flips and quarter turns."""

from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from framefeed.transforms import arguments
from framefeed.transforms.base import Transform


class RandomHorizontalFlip(Transform):
    """Mirror left and right with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = arguments.probability(p)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return plan.flip() if draws.chance(self.p) else plan
