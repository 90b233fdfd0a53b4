"""From photos' files to batches."""

from collections.abc import Iterator
from dataclasses import replace

from benchmarks import photos
from benchmarks.harness import Bench, Case, row


@row("image-train")
def image_train(bench: Bench) -> Iterator[Case]:
    yield _with_dataloaders(photos.Workload(bench, photos.small(bench) * 3, train=True))


@row("image-eval")
def image_eval(bench: Bench) -> Iterator[Case]:
    yield _with_dataloaders(photos.Workload(bench, photos.small(bench) * 3, train=False))


@row("image-large")
def image_large(bench: Bench) -> Iterator[Case]:
    files = photos.large(bench)
    for recipe in ("evaluation", "training"):
        workload = photos.Workload(bench, files * 8, recipe == "training", batch=2 * len(files))
        yield workload.case(f"3-12 MP, {recipe}")


@row("image-formats")
def image_formats(bench: Bench) -> Iterator[Case]:
    for name, suffix in {"JPEG": ".jpg", "PNG": ".png"}.items():
        files = photos.converted(bench, suffix, 128, side=32) * 12
        workload = photos.Workload(bench, files, train=True, batch=128, size=32)
        yield workload.case(f"32x32 {name}, training at 32x32", target=1)
    for name, suffix in {"PNG": ".png", "WebP": ".webp"}.items():
        files = photos.converted(bench, suffix, photos.BATCH) * 4
        yield photos.Workload(bench, files, train=False).case(f"{name}, evaluation", target=1)


def _with_dataloaders(workload: photos.Workload) -> Case:
    """Also as most people run the peers: in worker processes."""
    from benchmarks.peers import images

    case = workload.case("ImageNet")
    in_workers = {
        f"{peer} in a DataLoader": images.in_dataloader(
            images.Loaded(images.LOADS[peer], workload.photos), workload.batch, workload.threads
        )
        for peer in ("torchvision", "Albumentations")
    }
    return replace(case, peers={**case.peers, **in_workers})
