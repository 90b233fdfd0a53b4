"""Batches from any dataset: threaded, seeded, sharded and resumable."""

import atexit
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, Literal

from framefeed.arguments import whole_number
from framefeed.data.failures import Failure, FailureRate, OnError, skips
from framefeed.data.filling import Job
from framefeed.data.order import ShardOption, Split, rank_and_world, ranks_on_this_machine
from framefeed.data.prefetch import Prefetcher
from framefeed.data.progress import Progress
from framefeed.data.separate import Plain, as_samples
from framefeed.data.stats import LoaderStats
from framefeed.draws import Draws, resolve_seed, seeds_from
from framefeed.execute import Decoder, Device, Gpu, output_on, resolve_device
from framefeed.threads import thread_count

# The streams of draws under a seed.
_SAMPLES, _ORDER, _STAND_INS, _BATCHES = range(4)


def sample_draws(seed: int, epoch: int) -> Draws:
    """What a loader with this seed plans an epoch's samples with."""
    return Draws(seed).child(_SAMPLES, epoch)


class Loader:
    """Batches of a dataset, loaded ahead of the loop by threads. Each iteration is the next epoch.

    A seed gives the same batches at any thread count.

    Args:
        data: An `ImageDataset`, a `VideoDataset`, a video's `clips`, or anything else with a
            length and integer indices. Items of the last kind are fetched from several threads.
        batch_size: The samples in a batch, on each rank.
        shuffle: Whether each epoch has a new order. The `count` clips of a video stay together.
        seed: Seeds the order and every draw, and must be the same on all ranks. None takes one from
            NumPy's or torch's global generator; several ranks then agree on an order all the same.
        threads: How many cores to keep busy. By default, this rank's share of the machine's.
        device: Where the transforms run and the batches lie: the CPU by default, or a GPU such as
            "cuda". A dataset then needs `output="torch"`.
        decoder: "hardware" also decodes on that GPU, leaving to the CPU the files that it cannot.
        drop_last: Whether to leave out the samples that do not fill a batch on every rank.
        shard: This process's (rank, world). "auto" asks `torch.distributed`. With `shuffle` or
            `drop_last` all ranks take the same number of steps; otherwise each sample comes once.
        collate: "stack" gives one sample's structure with a first axis for the samples, and
            "list" the samples themselves. A callable is given that list.
        batch_transform: Applied to each batch, in the thread of the loop.
        on_error: "skip" logs a sample that fails, records it in `failures` and goes on, unless
            nearly all fail. Where batches must stay whole, a random sample stands in for it.
    """

    batch_sampler = None  # Lightning reads this of anything that has a `sampler`.

    def __init__(
        self,
        data: Any,
        batch_size: int = 1,
        *,
        shuffle: bool = False,
        seed: int | None = None,
        threads: int | None = None,
        device: Device = None,
        decoder: Decoder = "cpu",
        drop_last: bool = False,
        shard: ShardOption = "auto",
        collate: Literal["stack", "list"] | Callable[[list[Any]], Any] = "stack",
        batch_transform: Callable[[Any], Any] | None = None,
        on_error: OnError = "raise",
    ) -> None:
        if collate not in ("stack", "list") and not callable(collate):
            raise ValueError(f'collate must be "stack", "list" or a callable, not {collate!r}')
        if batch_transform is not None and not callable(batch_transform):
            raise ValueError(f"batch_transform must be callable, but {batch_transform!r} is not")
        skips(on_error)
        thread_count(threads)
        rank_and_world(shard)

        self.dataset = data
        self.batch_size = whole_number(batch_size, "batch_size")
        self.shuffle = bool(shuffle)
        self.threads = threads
        self.device = device
        self.decoder = decoder
        self.drop_last = bool(drop_last)
        self.shard = shard
        self.collate = collate
        self.batch_transform = batch_transform
        self.on_error = on_error

        self._samples = as_samples(data)
        gpu = self._gpu()
        if not isinstance(self._samples, Plain):
            output_on(gpu, self._samples.output)
        given = None if seed is None else whole_number(seed, "seed", least=0)
        self._progress = Progress(resolve_seed(given, self._samples.output), order_seed=given)
        self._failures: dict[int, Failure] = {}
        self._stats = LoaderStats()

    def __len__(self) -> int:
        """This rank's batches in an epoch."""
        rank, split = self._split()
        return split.steps(rank)

    def __iter__(self) -> Iterator[Any]:
        # Nothing happens until a batch is asked for, as Lightning sets the epoch after iter().
        rank, split = self._split()
        progress = self._progress = self._settled(split).begun()
        stats = self._stats = LoaderStats()
        job, first_step = self._job(rank, split, progress), progress.step
        prefetcher = Prefetcher(job, first_step, self._thread_count(), stats)
        atexit.register(prefetcher.close)  # for an iterator that is never finished or dropped
        rate = FailureRate()
        try:
            for step in range(first_step, split.steps(rank)):
                filling = prefetcher.take()
                filling.report(rate, self._failures)
                if not filling.loaded:
                    continue
                with seeds_from(Draws(progress.seed).child(_BATCHES, progress.epoch, rank, step)):
                    batch = [self._assemble(filling.result())]
                stats.samples += filling.loaded
                stats.batches += 1
                progress.step = step + 1
                del filling
                yield batch.pop()  # Only the loop keeps it alive, so its memory is reused early.
            rate.ended(saw_everything=split.world == 1 and first_step == 0)
            progress.step = split.steps(rank=0)
        finally:
            prefetcher.close()
            atexit.unregister(prefetcher.close)

    def set_epoch(self, epoch: int) -> None:
        """Make the next iteration this epoch. A position just loaded within it is kept."""
        self._progress = self._progress.at_epoch(whole_number(epoch, "epoch", least=0))

    @property
    def sampler(self) -> "Loader":
        """The loader itself, for trainers that call `loader.sampler.set_epoch`."""
        return self

    def state_dict(self) -> dict[str, Any]:
        """The position after the last batch handed out, as plain JSON. Any rank's resumes all."""
        _, split = self._split()
        return self._settled(split).stored(split)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Make the next iteration go on from a saved position, with the saved seed."""
        self._progress = Progress.restored(state, self._split()[1])

    @property
    def failures(self) -> list[Failure]:
        """Each sample that this rank has skipped in any epoch, with its latest error."""
        return list(self._failures.values())

    def stats(self) -> LoaderStats:
        """Where the time of the current or latest epoch has gone."""
        return replace(self._stats)

    def _split(self) -> tuple[int, Split]:
        """Asked anew each time, since trainers start their process group after making loaders."""
        rank, world = rank_and_world(self.shard)
        return rank, Split(len(self._samples), self.batch_size, self.shuffle, self.drop_last, world)

    def _gpu(self) -> Gpu | None:
        """Also asked anew, since "cuda" means the current GPU, which trainers choose late."""
        gpu = resolve_device(self.device, self.decoder)
        return self._samples.gpu if self.device is None else gpu

    def _settled(self, split: Split) -> Progress:
        """The progress, with a seed for the order. Ranks share no global seed, so they take 0."""
        progress = self._progress
        if progress.order_seed is None:
            return replace(progress, order_seed=progress.seed if split.world == 1 else 0)
        return progress

    def _thread_count(self) -> int:
        if self.threads is not None:
            return self.threads
        return max(thread_count() // ranks_on_this_machine(), 1)

    def _job(self, rank: int, split: Split, progress: Progress) -> Job:
        assert progress.order_seed is not None
        shuffling = Draws(progress.order_seed).child(_ORDER, progress.epoch)
        skipping = skips(self.on_error)
        stand_ins = Draws(progress.seed).child(_STAND_INS, progress.epoch, rank)
        gpu = self._gpu()
        return Job(
            self._samples,
            split.indices(rank, shuffling, self._samples.kept_together),
            self.batch_size,
            sample_draws(progress.seed, progress.epoch),
            stacks=self.collate == "stack",
            skips=skipping,
            stand_ins=stand_ins if skipping and split.in_lockstep else None,
            gpu=gpu.backend(alongside=True) if gpu else None,
        )

    def _assemble(self, batch: Any) -> Any:
        if callable(self.collate):
            batch = self.collate(batch)
        return self.batch_transform(batch) if self.batch_transform is not None else batch
