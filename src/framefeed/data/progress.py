"""Where a loader is in its run, and the stored form of that."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from framefeed.data.order import Split

STATE_VERSION = 1
_STORED = ("seed", "order_seed", "epoch", "step")


@dataclass(slots=True)
class Progress:
    """A position in a run. No field depends on the rank, so one rank's state resumes them all."""

    seed: int  # of the samples' draws
    order_seed: int | None  # of the shuffle; None until the number of ranks is known
    epoch: int = 0
    step: int = 0  # the batches of this epoch that have been handed out
    # Whether the next iteration goes on from `step`, rather than to the next epoch.
    is_pending: bool = True
    is_restored: bool = False

    def at_epoch(self, epoch: int) -> "Progress":
        """The start of `epoch`, or the restored position if it lies in that epoch."""
        step = self.step if self.is_restored and epoch == self.epoch else 0
        return Progress(self.seed, self.order_seed, epoch, step, is_restored=step > 0)

    def begun(self) -> "Progress":
        """Where an iteration that starts now stands."""
        epoch, step = (self.epoch, self.step) if self.is_pending else (self.epoch + 1, 0)
        return Progress(self.seed, self.order_seed, epoch, step, is_pending=False)

    def stored(self, split: Split) -> dict[str, Any]:
        fields = {name: getattr(self, name) for name in _STORED}
        return {"version": STATE_VERSION, **fields, **split._asdict()}

    @classmethod
    def restored(cls, state: Mapping[str, Any], split: Split) -> "Progress":
        if not isinstance(state, Mapping) or "version" not in state:
            raise ValueError(f"expected a state from Loader.state_dict(), not {state!r:.200}")
        if state["version"] != STATE_VERSION:
            raise ValueError(
                f"the state has version {state['version']!r}, but this framefeed reads version "
                f"{STATE_VERSION}; load it with the release that saved it"
            )
        for name in _STORED:
            value = state.get(name)
            if type(value) is not int or (value < 0 and name in ("epoch", "step")):
                raise ValueError(f"the state is damaged: its {name} is {value!r:.200}")
        for name, value in split._asdict().items():
            if state.get(name) != value:
                raise ValueError(
                    f"the state was saved with {name}={state.get(name)!r:.200}, but this loader "
                    f"has {name}={value!r}, so its batches differ; match that, or start afresh "
                    f"with set_epoch({state['epoch']})"
                )
        seed, order_seed, epoch, step = (state[name] for name in _STORED)
        is_pending = step < split.steps(rank=0)  # no rank has more steps than the first
        return cls(seed, order_seed, epoch, step, is_pending, is_restored=True)
