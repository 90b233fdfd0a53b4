"""A few samples of a dataset, drawn at random."""

from collections.abc import Iterator
from contextlib import closing
from itertools import count, islice

from framefeed.cli.terminal import note
from framefeed.draws import Draws
from framefeed.errors import MediaError
from framefeed.execute import evaluate
from framefeed.readers.samples import Sample, Samples
from framefeed.threads import parallel_map

_MOST_FAILURES = 20  # before any sample has loaded


def random_samples(dataset: Samples, wanted: int, seed: int) -> list[Sample]:
    """A small dataset gives its samples again, with new draws.

    Unreadable files are named and left out, unless nothing can be read. Unlike with a `Loader`
    that skips, a mistake in the transform is raised at once.
    """

    def load(choice: tuple[int, Draws]) -> Sample | MediaError:
        index, draws = choice
        try:
            with closing(dataset.plan([index], draws)) as planned:
                return evaluate(next(planned))
        except MediaError as error:
            return error

    samples: list[Sample] = []
    failures: dict[int, MediaError] = {}
    choices = (choice for choice in _shuffled(len(dataset), seed) if choice[0] not in failures)
    while len(samples) < wanted:
        chosen = list(islice(choices, wanted - len(samples)))
        for (index, _), outcome in zip(chosen, parallel_map(load, chosen), strict=True):
            if isinstance(outcome, MediaError):
                failures[index] = outcome
            else:
                samples.append(outcome)
        if len(failures) == len(dataset) or (not samples and len(failures) >= _MOST_FAILURES):
            raise next(iter(failures.values()))
    for failure in dict.fromkeys(map(str, failures.values())):
        note(f"Skipped {failure}")
    return samples


def _shuffled(length: int, seed: int) -> Iterator[tuple[int, Draws]]:
    for epoch in count():
        draws = Draws(seed).child(epoch)
        for index in draws.generator().permutation(length):
            yield int(index), draws
