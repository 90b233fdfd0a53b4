"""Running plans: from the planes that decoders give to the arrays that callers get."""

from framefeed.execute.values import Slot, evaluate, evaluate_each, new_backend

__all__ = ["Slot", "evaluate", "evaluate_each", "new_backend"]
