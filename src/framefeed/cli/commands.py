"""The commands and their options. Each imports its work when run, so that help comes at once."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from framefeed import atomic
from framefeed.cli.terminal import result

if TYPE_CHECKING:
    from framefeed.cli.inputs import Inputs

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class MediaKind(StrEnum):
    image = "image"
    video = "video"


class FlowFormat(StrEnum):
    npy = "npy"
    flo = "flo"
    mp4 = "mp4"


def _local(path: Path | None) -> Path | None:
    """A shell leaves the tilde of `--output=~/a.png` as it is."""
    return path and atomic.local_path(path).expanduser()


Sources = Annotated[
    list[str],
    Argument(metavar="SOURCE", help="A folder, list file, CSV or tar shards; or media files."),
]
Destination = Annotated[
    Path, Argument(metavar="DESTINATION", callback=_local, help="The folder to write to.")
]
Root = Annotated[
    str | None, Option(metavar="FOLDER", help="What a listing's relative paths start from.")
]
Kind = Annotated[MediaKind | None, Option(help="What to read. By default, what there is more of.")]
Chain = Annotated[
    str,
    Option(
        "--transform",
        "-t",
        metavar="CHAIN",
        help='Transforms such as "Resize(256), CenterCrop(224)"; a preset (train, eval, flow, '
        "none); or a PaddleClas file such as config.yaml:Train.",
    ),
]
_CLIPS = Option(
    metavar="SAMPLER",
    help='Such as "RandomClip(16, step=4)", "Windows(32, stride=16)" or "UniformFrames(8)".',
)
Fps = Annotated[float | None, Option(help="Take this many frames a second, rather than all.")]
Seed = Annotated[int, Option(min=0, help="Fixes the random draws.")]
Seconds = Annotated[float, Option(min=0, help="How long to measure for.")]
Threads = Annotated[int | None, Option(min=1, help="By default, one for each core.")]
Ray = Annotated[bool, Option("--ray", help="Run on Ray: the cluster at RAY_ADDRESS, if set.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace results made with other options.")]

_TRAINING_CLIPS = "RandomClip(16, step=4, short=repeat)"


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        result(f"framefeed {version('framefeed')}")
        raise typer.Exit


@app.callback()
def framefeed(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Image and video files to model-ready batches. Start with `framefeed demo`."""


@app.command()
def demo(
    data: Annotated[str | None, Argument(help="Your photos or videos, if you have some.")] = None,
    output: Annotated[
        Path, Option("--output", "-o", callback=_local, help="The folder to write to.")
    ] = Path("framefeed-demo"),
    seconds: Seconds = 3,
) -> None:
    """Load augmented batches, print the rate, save a picture."""
    from framefeed.cli.demo import demo

    demo(data, output, _TRAINING_CLIPS, seconds)


@app.command()
def probe(
    files: Annotated[list[str], Argument(metavar="FILE", help="Videos, images or folders.")],
    as_json: Annotated[bool, Option("--json", help="Print a line of JSON for each file.")] = False,
) -> None:
    """Show true frame count, rate, size, keyframes and colour."""
    from framefeed.cli.probe import probe

    _exit(probe(files, as_json))


@app.command()
def check(
    sources: Sources,
    clips: Annotated[str | None, _CLIPS] = None,
    journal: Annotated[
        Path | None,
        Option(
            callback=_local, help="A file that remembers what has passed, so a check can resume."
        ),
    ] = None,
    kind: Kind = None,
    root: Root = None,
    threads: Threads = None,
    ray: Ray = False,
) -> None:
    """List the unreadable files of a dataset.

    Every image and frame is decoded. With --clips, videos that are too short are listed too.
    """
    from framefeed.cli.check import check

    _exit(check(_inputs(sources, root, kind), clips, journal, threads, ray))


@app.command()
def preview(
    sources: Sources,
    output: Annotated[
        Path,
        Option(
            "--output",
            "-o",
            callback=_local,
            help="A .png, .jpg or .webp sheet, or a .gif that plays.",
        ),
    ] = Path("preview.png"),
    transform: Chain = "train",
    clips: Annotated[str, _CLIPS] = _TRAINING_CLIPS,
    count: Annotated[
        int | None, Option(min=1, max=256, help="By default, 20 images or 6 clips.")
    ] = None,
    seed: Seed = 0,
    kind: Kind = None,
    root: Root = None,
) -> None:
    """Draw what the model will see, as a contact sheet or GIF."""
    from framefeed.cli.preview import preview

    preview(_inputs(sources, root, kind), output, transform, clips, count, seed)
    result(str(output))


@app.command()
def extract(
    sources: Sources,
    destination: Destination,
    transform: Chain = "none",
    fps: Fps = None,
    clips: Annotated[str | None, _CLIPS] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    root: Root = None,
    threads: Threads = None,
    ray: Ray = False,
) -> None:
    """Save frames or windows as .npy, with their timestamps.

    Each video gives NAME.npy and NAME.npy.json. Running this again does only what is left.
    """
    from framefeed.cli.chains import parse_sampler, parse_transform
    from framefeed.cli.extract import Extraction
    from framefeed.cli.outputs import write_each
    from framefeed.readers.samplers import UniformFrames

    if clips is not None and fps is not None:
        raise ValueError('give --fps or --clips, not both; a sampler takes a rate as "fps=2"')
    sampler = UniformFrames(fps=fps) if clips is None else parse_sampler(clips)
    writer = Extraction(sampler, parse_transform(transform), seed)
    inputs = _inputs(sources, root, MediaKind.video)
    _exit(write_each(writer, inputs, destination, "Extracting", overwrite, threads, ray))


@app.command()
def flow(
    sources: Sources,
    destination: Destination,
    file_format: Annotated[
        FlowFormat, Option("--format", help="One array, a .flo file for each pair, or a video.")
    ] = FlowFormat.npy,
    transform: Chain = "none",
    fps: Fps = None,
    preset: Annotated[str, Option(metavar="NAME", help="fast, balanced or accurate.")] = "balanced",
    grid: Annotated[int, Option(help="1, 2 or 4: the pixels a side that share a vector.")] = 1,
    backward: Annotated[bool, Option("--backward", help="To the frame before.")] = False,
    max_length: Annotated[
        float | None,
        Option(min=0, help="For mp4: the pixels of motion that get full colour."),
    ] = None,
    overwrite: Overwrite = False,
    root: Root = None,
    threads: Threads = None,
    ray: Ray = False,
) -> None:
    """Save optical flow as arrays, .flo files or a colour video.

    The transform comes before the flow. Running this again does only what is left.
    """
    from framefeed.cli.chains import parse_transform
    from framefeed.cli.flow import FlowWriter
    from framefeed.cli.outputs import write_each
    from framefeed.readers.samplers import UniformFrames
    from framefeed.transforms import OpticalFlow

    options: Any = {"preset": preset, "direction": "backward" if backward else "forward"}
    writer = FlowWriter(
        UniformFrames(fps=fps),
        parse_transform(transform),
        OpticalFlow(grid=grid, **options),
        file_format.value,
        max_length,
    )
    inputs = _inputs(sources, root, MediaKind.video)
    _exit(write_each(writer, inputs, destination, "Computing flow", overwrite, threads, ray))


@app.command()
def prepare(
    source: Annotated[str, Argument(metavar="SOURCE", help="A folder of videos, or one video.")],
    destination: Destination,
    short_side: Annotated[int, Option(help="Larger videos are scaled down to this.")] = 320,
    threads: Threads = None,
    ray: Ray = False,
) -> None:
    """Copy videos as small MP4 files that give clips much faster.

    Running this again does only what is left.
    """
    from framefeed.cli.outputs import require_folder, run_and_report
    from framefeed.data.prepare import prepare_video, set_up

    require_folder(destination)
    tasks = set_up(source, destination, short_side)
    _exit(run_and_report(prepare_video, tasks, "Preparing", threads, ray))


@app.command()
def bench(
    sources: Sources,
    transform: Chain = "train",
    clips: Annotated[str, _CLIPS] = _TRAINING_CLIPS,
    batch_size: Annotated[
        int | None, Option(min=1, help="By default, 32 images or 4 clips.")
    ] = None,
    seconds: Seconds = 10,
    device: Annotated[str | None, Option(metavar="NAME", help="Such as cuda or cuda:1.")] = None,
    kind: Kind = None,
    root: Root = None,
    threads: Threads = None,
) -> None:
    """Measure how fast your data loads, and say what would help."""
    from framefeed.cli.bench import bench

    bench(_inputs(sources, root, kind), transform, clips, batch_size, seconds, threads, device)


def _inputs(sources: list[str], root: str | None, kind: MediaKind | None) -> "Inputs":
    from framefeed.cli.inputs import Inputs

    return Inputs.of(sources, root, kind.value if kind else None)


def _exit(succeeded: bool) -> None:
    raise typer.Exit(0 if succeeded else 1)
