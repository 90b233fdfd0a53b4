import gzip
import io
import os
import pickle
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest

from framefeed.ceilings import limits
from framefeed.decode.files import File
from framefeed.errors import MediaError
from tests.http_server import serving

DATA = np.random.default_rng(0).bytes(3 << 20)
KINDS = [
    "path",
    "bytes",
    "BytesIO",
    "file",
    "gzip",
    "pipe",
    "part",
    "file URL",
    "http",
    "no ranges",
]


@pytest.fixture
def server():
    with serving(DATA) as server:
        yield server


@pytest.fixture
def path(tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    return tmp_path / "data"


class Pipe:
    def __init__(self):
        self.read = io.BytesIO(DATA).read


@pytest.fixture(params=KINDS)
def file(request, path, server):
    def zipped():
        path.write_bytes(gzip.compress(DATA, 0))
        return stack.enter_context(gzip.open(path))

    def part():
        path.write_bytes(b"before" + DATA + b"after")
        return File.of(path).part(2, len(DATA) + 6, "outer").part(4, len(DATA), "inner")

    with ExitStack() as stack:
        makers = {
            "path": lambda: path,
            "bytes": lambda: bytearray(DATA),
            "BytesIO": lambda: io.BytesIO(DATA),
            "file": lambda: stack.enter_context(open(path, "rb")),
            "gzip": zipped,
            "pipe": Pipe,
            "part": part,
            "file URL": path.as_uri,
            "http": lambda: f"{server.url}/a::b[1]*.mp4",
            "no ranges": lambda: f"{server.url}/whole",
        }
        yield File.of(makers[request.param]())


def read_about(file, seed):
    rng, expected = np.random.default_rng(seed), io.BytesIO(DATA)
    with file.open() as reader:
        assert reader.size == len(DATA)
        for _ in range(12):
            if rng.random() < 0.5:
                offset, whence = [(rng.integers(len(DATA)), 0), (99, 1), (-50, 2)][rng.integers(3)]
                assert reader.seek(offset, whence) == expected.seek(offset, whence)
            size = int(rng.choice([0, 1, 5000, 300_000]))
            assert reader.read(size) == expected.read(size)
            assert reader.tell() == expected.tell()


def test_every_kind_reads_whole_and_pickles(file):
    assert file.read() == DATA
    assert pickle.loads(pickle.dumps(file)).read() == DATA
    assert file.part(70, 9, "member").read() == DATA[70:79]
    with io.BufferedReader(file.open()) as reader:
        assert reader.read(9) + reader.read() == DATA


def test_readers_in_threads_do_not_disturb_each_other(file):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(read_about, [file] * 3, range(3)))


@pytest.mark.parametrize("most_bytes", [None, 100, len(DATA)])
def test_a_fetched_file_is_the_same_file(file, most_bytes):
    for part, data in ((file, DATA), (file.part(70, 900, "member"), DATA[70:970])):
        fetched = part.fetched(most_bytes)
        assert (fetched.name, fetched.read()) == (part.name, data)
        assert fetched.is_remote == (part.is_remote and most_bytes == 100)


def test_a_part_past_the_end_is_an_error(file):
    part = file.part(len(DATA) - 10, 1000, "cat.jpg")
    for use in (part.read, part.open):
        with pytest.raises(MediaError, match=r"/cat\.jpg: .* cut short"):
            use()


def in_fork(function):
    if not (child := os.fork()):
        try:
            os._exit(0 if function() else 1)
        finally:
            os._exit(2)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0


def test_a_fork_does_not_move_an_open_reader(path):
    with open(path, "rb") as stream:
        for source in (path, stream):
            with File.of(source).open() as reader:
                assert in_fork(lambda: reader.read(1000) == DATA[:1000])
                assert reader.read(1000) == DATA[:1000]


def test_a_fork_refuses_a_file_object_whose_position_it_shares(tmp_path):
    def refused():
        with pytest.raises(MediaError, match="pass its path, URL or bytes"):
            file.read()
        return True

    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("member", DATA)
    with zipfile.ZipFile(tmp_path / "a.zip") as archive, archive.open("member") as member:
        file = File.of(member)
        assert in_fork(refused)
        assert file.read() == DATA


def test_remote_reads_are_few_and_small(server):
    file = File.of(f"{server.url}/a")
    file.read()
    file.part(5, 10, "member").read()
    assert server.sent == [len(DATA), 10]

    server.sent.clear()
    with file.open() as reader:
        reader.seek(2 << 20)
        reader.read(100)
        assert sum(server.sent) < len(DATA) / 10
        reader.seek(0)
        while reader.read(4096):
            pass
    assert len(server.sent) < 8


@pytest.mark.parametrize(
    "name", ["a::b.jpg", "*.jpg", "[0].jpg", "100%20.jpg", "~", "s3:x", "\udcff"]
)
def test_odd_characters_make_a_plain_path(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    (tmp_path / name).write_bytes(b"mine")
    (tmp_path / "0.jpg").write_bytes(b"other")
    assert (File.of(name).read(), File.of(name).path) == (b"mine", name)
    assert File.of(name).stamp().isascii()


def test_the_stamp_follows_the_content(path, server):
    local, remote = File.of(path), File.of(f"{server.url}/a")
    assert (remote.stamp(), File.of(DATA).stamp()) == (None, None)
    server.etag = "1"
    before = [local.stamp(), remote.stamp(), local.part(0, 5, "a").stamp()]
    assert before[:2] == [local.stamp(), remote.stamp()]

    status, server.etag = path.stat(), "2"
    path.with_name("new").write_bytes(DATA[::-1])
    os.utime(path.with_name("new"), ns=(status.st_atime_ns, status.st_mtime_ns))
    path.with_name("new").replace(path)
    after = [local.stamp(), remote.stamp(), local.part(0, 5, "a").stamp()]
    assert len({*before, *after, local.part(1, 5, "a").stamp()}) == 7


def test_failures_name_the_file(tmp_path, server):
    os.mkfifo(tmp_path / "fifo")
    causes = {
        str(tmp_path / "missing"): "no such file",
        str(tmp_path): "a folder",
        str(tmp_path / "fifo"): "a pipe",
        "a\0b": "null",
        f"{server.url}/missing": "no such file|404",
        "unheard://of": "not known",
    }
    for name, cause in causes.items():
        for use in (File.read, File.open):
            with pytest.raises(MediaError, match=cause) as raised:
                use(File.of(name))
            assert raised.value.name == name


def test_a_file_too_large_to_hold_is_refused(path, monkeypatch):
    monkeypatch.setattr(limits, "output_bytes", 1 << 20)
    with pytest.raises(MediaError, match="output_bytes"):
        File.of(path).read()


def test_other_objects_are_refused(path):
    with open(path) as text, pytest.raises(TypeError, match="'rb'"):
        File.of(text)
    with pytest.raises(TypeError, match="not int"):
        File.of(3)


def test_local_files_need_no_fsspec(path):
    code = (
        "import sys; from framefeed.decode.files import File; File.of(sys.argv[1]).read();"
        "sys.exit('fsspec' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code, path]).returncode == 0


@pytest.mark.parametrize("chain", ["reference://a::", "reference::", "zip://a::reference://b::"])
def test_urls_whose_templates_could_run_code_are_refused(path, chain):
    with pytest.raises(MediaError, match="can run code"):
        File.of(chain + path.as_uri()).read()
