"""Flips and quarter turns."""

import math

from framefeed import arguments
from framefeed.draws import Draws
from framefeed.plan import warp
from framefeed.plan.plan import Plan
from framefeed.transforms.base import Transform


class RandomHorizontalFlip(Transform):
    """Mirror left and right with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = arguments.probability(p)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return plan.flip() if draws.chance(self.p) else plan


class RandomVerticalFlip(Transform):
    """Mirror top and bottom with probability `p`."""

    def __init__(self, p: float = 0.5) -> None:
        self.p = arguments.probability(p)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return plan.flip(vertical=True) if draws.chance(self.p) else plan


class Rotate90(Transform):
    """Turn counter-clockwise by quarter turns. An odd number swaps height and width."""

    def __init__(self, turns: int = 1) -> None:
        self.turns = arguments.whole_number(turns, "turns", -math.inf)

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return warp.quarter_turns(plan, self.turns)


class RandomRotate90(Transform):
    """Turn by 0, 1, 2 or 3 quarter turns, all equally likely."""

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return warp.quarter_turns(plan, draws.integer(0, 3))
