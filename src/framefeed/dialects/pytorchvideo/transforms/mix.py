"""Transforms that mix each sample of a batch with its counterpart in the reversed batch."""

from collections.abc import Mapping, Sequence
from typing import Any

from framefeed import arguments
from framefeed import transforms as T
from framefeed.dialects.pytorchvideo.transforms.base import Module
from framefeed.draws import Draws, resolve_seed


class _Mix(Module):
    structural = True

    def __init__(self, label_smoothing: float, num_classes: int, one_hot: bool) -> None:
        super().__init__()
        self.label_smoothing, self.num_classes, self.one_hot = label_smoothing, num_classes, one_hot
        # Rows of probabilities are mixed as they are.
        self._labels: dict[str, Any] = (
            {} if one_hot else {"num_classes": num_classes, "label_smoothing": label_smoothing}
        )

    @property
    def takes_batch(self) -> bool:
        return True

    def __call__(self, x_video: Any, labels: Any = None, *, seed: int | None = None) -> Any:  # type: ignore[override]
        """Mix a batch and its labels, or a batch as a `Loader` gives it, into new tensors."""
        if getattr(labels, "ndim", None) == 2 and labels.shape[1] == 1 and not self.one_hot:
            labels = labels[:, 0]
        batch = x_video if labels is None else (x_video, labels)
        return self.extend(batch, Draws(resolve_seed(seed, "torch")))


class MixUp(_Mix):
    """Blend the samples of a batch in pairs, and their labels likewise, by one random weight."""

    def __init__(
        self,
        alpha: float = 1.0,
        label_smoothing: float = 0.0,
        num_classes: int = 400,
        one_hot: bool = False,
    ) -> None:
        super().__init__(label_smoothing, num_classes, one_hot)
        self.alpha = alpha
        self._native = _ReversedMixUp(alpha=alpha, **self._labels)

    def extend(self, plan: Any, draws: Draws) -> Any:
        return self._native.extend(plan, draws)


class CutMix(_Mix):
    """Swap a random box between the samples of a batch in pairs, and mix their labels by area."""

    def __init__(
        self,
        alpha: float = 1.0,
        label_smoothing: float = 0.0,
        num_classes: int = 400,
        one_hot: bool = False,
    ) -> None:
        super().__init__(label_smoothing, num_classes, one_hot)
        self.alpha = alpha
        self._images = _ReversedCutMix(alpha=alpha, layout="chw", **self._labels)
        self._clips = _ReversedCutMix(alpha=alpha, layout="cthw", **self._labels)

    def extend(self, plan: Any, draws: Draws) -> Any:
        pixels = plan.get("image") if isinstance(plan, Mapping) else plan[0]
        holds_images = getattr(pixels, "ndim", None) == 4
        return (self._images if holds_images else self._clips).extend(plan, draws)


class MixVideo(_Mix):
    """`CutMix` with probability `cutmix_prob`, or else `MixUp`."""

    def __init__(
        self,
        cutmix_prob: float = 0.5,
        mixup_alpha: float = 1.0,
        cutmix_alpha: float = 1.0,
        label_smoothing: float = 0.0,
        num_classes: int = 400,
        one_hot: bool = False,
    ) -> None:
        super().__init__(label_smoothing, num_classes, one_hot)
        self.cutmix_prob = arguments.probability(cutmix_prob, "cutmix_prob")
        self.mixup_alpha, self.cutmix_alpha = mixup_alpha, cutmix_alpha
        self.mixup = MixUp(mixup_alpha, label_smoothing, num_classes, one_hot)
        self.cutmix = CutMix(cutmix_alpha, label_smoothing, num_classes, one_hot)

    def extend(self, plan: Any, draws: Draws) -> Any:
        chosen = self.cutmix if draws.chance(self.cutmix_prob) else self.mixup
        return chosen.extend(plan, draws.child(0))


class _Reversed:
    def partners(self, count: int) -> Sequence[int]:
        return range(count - 1, -1, -1)


class _ReversedMixUp(_Reversed, T.MixUp):
    pass


class _ReversedCutMix(_Reversed, T.CutMix):
    pass
