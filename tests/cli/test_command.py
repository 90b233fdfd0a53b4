"""What all commands share: start-up, errors and the text that they print."""

import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import typer.main

from framefeed.cli.commands import app

COMMANDS = typer.main.get_command(app).commands


def modules_loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "framefeed", *map(str, arguments)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_loads_no_heavy_library():
    assert not modules_loaded_by("--help") & {"numpy", "av", "numba", "PIL", "fsspec"}


def test_probe_loads_no_compiler(videos):
    loaded = modules_loaded_by("probe", videos)
    assert "av" in loaded
    assert not loaded & {"numba", "torch", "fsspec", "framefeed.transforms"}


def test_version(run):
    assert run("--version").out == [f"framefeed {version('framefeed')}"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_and_manual_name_every_option(run, name):
    manual = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    shown = "\n".join(run(name, "--help").out)
    assert f"\n## {name}\n" in manual
    for parameter in COMMANDS[name].params:
        for option in (option for option in parameter.opts if option.startswith("--")):
            assert option in shown
            assert f"`{option}" in manual


def test_a_usage_mistake_exits_with_2(run):
    assert "--nope" in run("check", "--nope", status=2).err[-1]


@pytest.mark.parametrize("command", ["demo", "probe", "check", "preview", "bench"])
@pytest.mark.parametrize("source", ["missing", "empty"])
def test_a_folder_without_media_is_named(refusal, command, source):
    Path("empty").mkdir()
    assert source in refusal(command, source)


@pytest.mark.parametrize("command", ["extract", "flow", "prepare"])
@pytest.mark.parametrize("source", ["missing", "photos"])
def test_nothing_is_made_for_a_source_without_videos(refusal, photos, command, source):
    assert source in refusal(command, source, "out")
    assert not Path("out").exists()


def test_two_folders_are_refused(refusal, videos):
    assert "one folder or listing" in refusal("check", videos / "run", videos / "walk")


@pytest.mark.parametrize("command", [["probe"], ["check"], ["extract", "out"], ["prepare", "out"]])
@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("[bold red]a[link=x]{0}%s:smile:", "[bold red]a[link=x]{0}%s:smile:"),
        ("two\nlines\x1b[2J", r"two\nlines\x1b[2J"),
        ("caf\udce9", r"caf\udce9"),
        ("猫 é", "猫 é"),
    ],
    ids=["markup", "controls", "latin-1", "unicode"],
)
def test_names_stay_text(run, videos, command, name, shown):
    (videos / "run/a.mp4").rename(videos / f"{name}.mp4")
    (videos / f"{name}-bad.mp4").write_text("no video")
    _, out, err = run(command[0], videos, *command[1:], status=1)
    assert any(f"{shown}-bad.mp4: not a video" in line for line in out + err)
    assert command == ["check"] or any(f"{shown}.mp4" in line for line in out)
    assert all(line.isprintable() for line in out + err)


def test_names_stay_text_beside_a_progress_bar(run, videos, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "60")
    (videos / "[red]a:smile:.mp4").touch()
    _, out, err = run("extract", videos, "out", status=1)
    assert sorted(Path(line).name for line in out) == ["a.mp4.npy", "b.mkv.npy"]
    assert any("Extracting" in line for line in err)
    assert any(f"{videos}/[red]a:smile:.mp4: the file is empty" in line for line in err)


def test_json_gives_back_any_name(run, videos):
    path = (videos / "run/a.mp4").rename(videos / '=1+1,"\n猫\udce9.mp4')
    (line,) = run("probe", "--json", path).out
    assert json.loads(line)["path"] == str(path)
