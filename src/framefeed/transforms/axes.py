"""Transforms that choose a clip's frames, or order the axes."""

from collections.abc import Sequence

from framefeed import arguments
from framefeed.arrays import AXES
from framefeed.ceilings import limits
from framefeed.draws import Draws
from framefeed.plan.plan import Plan
from framefeed.transforms.base import Transform


class UniformTemporalSubsample(Transform):
    """Keep `num_samples` frames, spread evenly from the first to the last.

    A shorter clip repeats frames. Wherever this stands among other steps that treat frames alike,
    the frames that it drops are never converted.
    """

    def __init__(self, num_samples: int) -> None:
        self.num_samples = arguments.whole_number(num_samples, "num_samples")

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        return _subsample(plan, self.num_samples)


class SlowFast(Transform):
    """A list of pathways, one for each of `frame_ratios`: the clip with 1/ratio of its frames."""

    def __init__(self, frame_ratios: Sequence[int] = (4, 1)) -> None:
        ratios = arguments.as_tuple(frame_ratios)
        if not ratios:
            raise ValueError("frame_ratios must have at least one number")
        self.frame_ratios = tuple(arguments.whole_number(ratio, "frame_ratios") for ratio in ratios)

    def extend(self, plan: Plan, draws: Draws) -> list[Plan]:
        frames = _length(plan)
        if frames < max(self.frame_ratios):
            raise ValueError(f"{frames} frames are too few for frame_ratios={self.frame_ratios}")
        return [_subsample(plan, frames // ratio) for ratio in self.frame_ratios]


def _subsample(plan: Plan, count: int) -> Plan:
    limits.check_request(count)
    last = _length(plan) - 1
    return plan.select([sample * last // max(count - 1, 1) for sample in range(count)])


def _length(plan: Plan) -> int:
    if not plan.frames:
        raise ValueError(
            f"expected a clip, but pixels of shape {plan.shape} with layout={plan.layout!r} "
            "have no frames to choose from"
        )
    return plan.frames


class Permute(Transform):
    """Reorder the axes, to a layout such as "tchw" or by their present positions.

    Later steps still find time, height and width wherever they are.
    """

    def __init__(self, dims: str | Sequence[int]) -> None:
        self.dims = dims if isinstance(dims, str) else arguments.as_tuple(dims)
        count = len(self.dims)
        if isinstance(dims, str):
            valid = set("hw") <= set(dims) <= set(AXES) and len(set(dims)) == count
        else:
            positions = [arguments.whole_number(at, "dims", 0) for at in self.dims]
            valid = 2 <= count <= len(AXES) and sorted(positions) == list(range(count))
        if not valid:
            raise ValueError(
                f'dims must be a layout such as "chw", or an order such as (2, 0, 1), not {dims!r}'
            )

    def extend(self, plan: Plan, draws: Draws) -> Plan:
        if len(self.dims) != len(plan.layout):
            raise ValueError(f"dims={self.dims!r} is not an order of the axes {plan.layout!r}")
        if isinstance(self.dims, str):
            return plan.arrange(self.dims)
        return plan.arrange("".join(plan.layout[at] for at in self.dims))
