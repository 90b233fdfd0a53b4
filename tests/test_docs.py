"""The manual is true: its samples run, its links lead somewhere, and its reference is current."""

import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import pytest
from PIL import Image

import framefeed.transforms as T
from docs import make_api, make_gallery
from tests.videos import numbered_frame, write_video

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.md")])
SAMPLE = re.compile(r"(<!-- not run -->\n+)?^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"^```.*?^```|`[^`\n]*`", re.MULTILINE | re.DOTALL)


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """What the samples may assume of the current folder."""
    folder = tmp_path_factory.mktemp("manual")
    Image.fromarray(numbered_frame(0, 375, 500)).save(folder / "cat.jpg")
    write_video(folder / "walk.mp4", 120, height=240, width=320)
    for original, dataset, classes in [
        ("cat.jpg", "imagenet", ["cat", "dog"]),
        ("walk.mp4", "kinetics", ["run", "walk"]),
    ]:
        for name in classes:
            target = folder / dataset / "train" / name
            target.mkdir(parents=True)
            for number in range(2):
                shutil.copy(folder / original, target / f"{number}{Path(original).suffix}")
    return folder


@each_of([page for page in PAGES if SAMPLE.search(page.read_text())])
def test_samples_run_from_top_to_bottom(page, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    module = ModuleType("sample")
    monkeypatch.setitem(sys.modules, module.__name__, module)  # as pickle and dataclasses expect
    text = page.read_text()
    for sample in SAMPLE.finditer(text):
        lines_above = "\n" * text.count("\n", 0, sample.start(2))  # for true line numbers
        code = compile(lines_above + sample[2], str(page), "exec")
        if not sample[1]:
            exec(code, vars(module))


@each_of(PAGES)
def test_links_lead_somewhere(page):
    prose = CODE.sub("", page.read_text())
    for name, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_the_reference_is_current():
    assert (ROOT / "docs/api.md").read_text() == make_api.page(), "run `make docs`"


def test_the_gallery_is_current_and_shows_every_transform():
    page = (ROOT / "docs/gallery.md").read_text()
    assert page == make_gallery.page(), "run `make docs`"
    assert not [name for name in T.__all__ if not re.search(rf"\b{name}\b", page)]
