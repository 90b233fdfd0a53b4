import csv
import io
import json
import math
import os
import pickle
import tarfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from framefeed.data.columns import Texts
from framefeed.data.sources import read_listing
from framefeed.errors import MediaError
from tests.data.files import write_tar


def rows_of(source, kind="video", **options):
    listing = read_listing(source, kind, **options)
    return [(listing.files[row].name, listing.values(row)) for row in range(len(listing))]


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()


@pytest.fixture
def table(tmp_path):
    """Lists a file that holds the given text, with paths relative to it."""

    def read(text, kind="video", **options):
        (tmp_path / "list.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        rows = rows_of(tmp_path / "list.csv", kind, **options)
        return [(name.removeprefix(f"{tmp_path}/"), values) for name, values in rows]

    return read


class TestFolders:
    def test_classes_are_numbered_in_sorted_order(self, tmp_path):
        touch(tmp_path, "dog/b.JPG", "dog/deep/a.png", "cat toy/a.jpg", "cat/z.jpeg")
        touch(tmp_path, "cat/.hidden.jpg", "cat/._z.jpeg", "cat/notes.txt", "cat/clip.mp4")
        touch(tmp_path, ".git/a.jpg", "__MACOSX/cat/z.jpeg", "README")
        (tmp_path / "cow").mkdir()
        assert read_listing(tmp_path, "image").classes == ["cat", "cat toy", "cow", "dog"]
        assert rows_of(tmp_path, "image") == [
            (f"{tmp_path}/cat/z.jpeg", {"label": 0}),
            (f"{tmp_path}/cat toy/a.jpg", {"label": 1}),
            (f"{tmp_path}/dog/b.JPG", {"label": 3}),
            (f"{tmp_path}/dog/deep/a.png", {"label": 3}),
        ]

    def test_loose_files_have_no_label(self, tmp_path):
        touch(tmp_path, "a.jpg")
        assert rows_of(tmp_path, "image") == [(f"{tmp_path}/a.jpg", {})]
        touch(tmp_path, "cat/b.jpg")
        assert [values["label"] for _, values in rows_of(tmp_path, "image")] == [-1, 0]

    def test_given_classes_fix_the_numbers(self, tmp_path):
        touch(tmp_path, "cat/a.jpg", "dog/a.jpg")
        rows = rows_of(tmp_path, "image", classes=["dog", "emu", "cat"])
        assert [values["label"] for _, values in rows] == [2, 0]
        with pytest.raises(ValueError, match="dog is not among the 1 classes"):
            rows_of(tmp_path, "image", classes=["cat"])

    def test_links_are_followed_but_not_round_a_loop(self, tmp_path):
        touch(tmp_path, "elsewhere/a.jpg", "data/dog/b.jpg")
        (tmp_path / "data/cat").symlink_to(tmp_path / "elsewhere")
        (tmp_path / "data/dog/up").symlink_to(tmp_path / "data")
        assert [name for name, _ in rows_of(tmp_path / "data", "image")] == [
            f"{tmp_path}/data/cat/a.jpg",
            f"{tmp_path}/data/dog/b.jpg",
        ]

    def test_names_need_not_be_utf8_and_survive_a_change_of_directory(self, tmp_path, monkeypatch):
        (tmp_path / os.fsdecode(b"caf\xe9.jpg")).write_bytes(b"content")
        monkeypatch.chdir(tmp_path)
        listing = read_listing(".", "image")
        monkeypatch.chdir("/")
        assert pickle.loads(pickle.dumps(listing)).files[0].read() == b"content"

    def test_nothing_to_load_is_an_error(self, tmp_path):
        touch(tmp_path, "a.jpg")
        with pytest.raises(ValueError, match=f"{tmp_path} holds no videos"):
            read_listing(tmp_path, "video")
        with pytest.raises(FileNotFoundError, match="absent: no such file"):
            read_listing(tmp_path / "absent", "video")


LISTED = [("a/my clip 1.mp4", {"label": 10}), ("b, c.MP4", {"label": 2})]


class TestLists:
    @pytest.mark.parametrize(
        "text",
        [
            "a/my clip 1.mp4 10\nb, c.MP4 2",
            "\ufeffa\\my clip 1.mp4\t10\r\n\r\n  b, c.MP4   2  \r\n",
            '"a/my clip 1.mp4" 10\r"b, c.MP4" "2"\r',
            '# two clips\n./a/my clip 1.mp4,10\n,\n"b, c.MP4",2.0\n',
            "a/my clip 1.mp4;10;;\nb, c.MP4;2;;\n",
            "Path Label\na/my clip 1.mp4 10\nb, c.MP4 2\n",
        ],
    )
    def test_every_spelling_gives_the_same_rows(self, table, text):
        assert table(text) == LISTED

    def test_labels_may_be_names_or_absent(self, table):
        assert table("a.mp4 riding a bike\nb.mp4 abseiling") == [
            ("a.mp4", {"label": 1}),
            ("b.mp4", {"label": 0}),
        ]
        assert table("take 1.mp4\ntake 2.mp4") == [("take 1.mp4", {}), ("take 2.mp4", {})]
        assert table("no suffix 3\n/x/y 0.5") == [
            ("no suffix", {"label": 3.0}),
            ("/x/y", {"label": 0.5}),
        ]

    def test_an_accent_is_the_same_however_it_is_stored(self, table, tmp_path):
        rows = table("a.mp4 e\u0301te\u0301\nb.mp4 \xe9t\xe9\nc.mp4 fall")
        assert [values["label"] for _, values in rows] == [1, 1, 0]
        touch(tmp_path, "e\u0301te\u0301/a.mp4", "fall/b.mp4")
        assert read_listing(tmp_path, "video").classes == ["fall", "\xe9t\xe9"]
        assert [values["label"] for _, values in rows_of(tmp_path)] == [1, 0]

    def test_root_replaces_the_folder_of_the_list(self, table):
        rows = table("a.mp4 1\n/b.mp4 1\nmemory://c.mp4 1", root="memory://clips/")
        assert [name for name, _ in rows] == ["memory://clips/a.mp4", "/b.mp4", "memory://c.mp4"]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("a.mp4 1\n\nb.mp4\n", "line 3: there is no label"),
            ("a.mp4 1\nb.mp4 2\nc.mp4 l\n", "line 3: the label 'l' is not a number"),
            ("a.mp4 hop\nb.mp4 Run\nc.mp4 run\n", "line 2: the label 'Run' is spelled almost"),
            ("a.mp4 1\nb.mp4 300 2\n", "line 2: expected one label"),
            ("a.mp4 hop\nb.mp4 hop\0\n", "line 2: the label .* holds a control character"),
            ("a.mp4,0,10,run\n", "line 1: expected one label"),
        ],
    )
    def test_a_bad_row_names_its_file_and_line(self, table, text, message):
        with pytest.raises(ValueError, match=f"list.csv, {message}"):
            table(text)

    @pytest.mark.parametrize("indent", [None, 2])
    @pytest.mark.parametrize("value", [["a.mp4"], [{"path": "a.mp4"}], {"path": "a.mp4"}])
    def test_json_is_not_taken_for_paths(self, table, value, indent):
        with pytest.raises(ValueError, match="is JSON"):
            table(json.dumps(value, indent=indent))

    def test_a_path_may_start_with_a_bracket(self, table):
        assert table("[2020] a.mp4 1") == [("[2020] a.mp4", {"label": 1})]

    @pytest.mark.parametrize(
        "classes", [{"x", "y"}, {"x": 1, "y": 0}, {0: "x", 1: "y"}, "xy", ["x", "y", "x"], 2]
    )
    def test_classes_must_tell_their_numbers_by_their_order(self, table, classes):
        assert table("a.mp4 y", classes={"x": 0, "y": 1}) == [("a.mp4", {"label": 1})]
        with pytest.raises(ValueError, match="in the order of their numbers"):
            table("a.mp4 y", classes=classes)

    def test_labels_are_checked_against_given_classes(self, table):
        assert table("a.mp4 1", classes=["x", "y"]) == table("a.mp4 y", classes=["x", "y"])
        with pytest.raises(ValueError, match="line 2: the label '2' is not among the 2 classes"):
            table("a.mp4 1\nb.mp4 2", classes=["x", "y"])


CLEAN = (
    'path,label,start,end,caption,id\na b.mp4,run,1.5,75,"Go, ""now""",007\nc.mp4,hop,0,2,é,12\n'
)


class TestCsv:
    def test_columns_keep_their_meaning(self, table):
        assert table(CLEAN) == [
            (
                "a b.mp4",
                {"label": 1, "start": 1.5, "end": 75.0, "caption": 'Go, "now"', "id": "007"},
            ),
            ("c.mp4", {"label": 0, "start": 0.0, "end": 2.0, "caption": "é", "id": "12"}),
        ]

    @pytest.mark.parametrize(
        "text",
        [
            "\ufeff" + CLEAN.replace("\n", "\r\n"),
            "Clips of March\n\n" + CLEAN.replace("\n", ",,\n,,,,,,,\n\n"),
            CLEAN.replace("path,label,start,end", " Video , CLASS,Start Time,time_end"),
            CLEAN.replace("75", "00:01:15.0").replace("c.mp4", '"c.mp4"'),
            'sep=;\nPath;Label;Start;End;Caption;ID\n"a b.mp4";run;1,5;75;"Go, ""now""";007\n'
            "c.mp4;hop;0;2;é;12\n",
            '\tpath\tlabel\tstart\tend\tcaption\tid\n0\ta b.mp4\trun\t1.5\t75\tGo, "now"\t007\n'
            "1\tc.mp4\thop\t0\t2\té\t12\n",
        ],
    )
    def test_spreadsheet_forms_give_the_clean_result(self, table, text):
        assert table(text) == table(CLEAN)

    def test_other_columns_become_numbers_only_if_all_are(self, table):
        (_, first), (_, second) = table("path,a,b,c,d\nx.mp4,1,0.5,1e5,\ny.mp4,-2,,3,\n")
        assert first == {"a": 1, "b": 0.5, "c": "1e5", "d": ""}
        assert [type(value) for value in first.values()] == [int, float, str, str]
        assert math.isnan(second["b"])

    def test_blank_times_leave_the_range_open(self, tmp_path):
        (tmp_path / "a.csv").write_text("path,start,end\na.mp4,,2\nb.mp4,3,\n")
        listing = read_listing(tmp_path / "a.csv", "video")
        assert [listing.span(0), listing.span(1)] == [(None, 2), (3, None)]

    def test_kinetics_ids_find_whole_and_cut_files(self, tmp_path):
        touch(tmp_path, "run/-ab_000010_000020.mp4", "cd.mkv")
        (tmp_path / "train.csv").write_text(
            "label,youtube_id,time_start,time_end,split\nrun,-ab,10,20,train\nhop,cd,5,15,train\n"
        )
        listing = read_listing(tmp_path / "train.csv", "video")
        assert [(listing.files[row].name, listing.span(row)) for row in (0, 1)] == [
            (f"{tmp_path}/run/-ab_000010_000020.mp4", (None, None)),
            (f"{tmp_path}/cd.mkv", (5, 15)),
        ]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ('path,caption\na.mp4,"two\nlines"\nb.mp4,x,y\n', ", line 4: expected 2 cells"),
            ("path,label,start\na.mp4,1\n", ", line 2: expected 3 cells"),
            ('path,caption\na.mp4,"open\nb.mp4,x\n', ", line 2: unexpected end of data"),
            ("path,label\na.mp4,1\n,2\n", ", line 3: expected the path of a file"),
            ("path,start\na.mp4,0\nb.mp4,soon\n", ", line 3: start must be seconds.*'soon'"),
            ("path,start\na.mp4,-1\n", ", line 2: start must be seconds"),
            ("path,start,end\na.mp4,5,5\n", r", line 2: end \(5.0\) is not after start"),
            ("path,label,Label\n", ", line 1: two columns are 'label'"),
            ("clip,kind\na.mp4,run\n", ", line 1: no column of 'clip,kind' holds the files"),
            ("path\né.mp4".encode("utf-16"), " is not UTF-8"),
            (b"RIFF\x00\xf2\x04\x00AVI ", " is not a list or CSV file, and videos are told by"),
            ("path,label\n", " holds no videos"),
        ],
    )
    def test_a_bad_row_names_its_file_and_line(self, table, text, message):
        with pytest.raises(ValueError, match=f"list.csv{message}"):
            table(text)

    @pytest.mark.parametrize("header", ["path,label\n", '"path","label"\r\n', "Path,Label,\n"])
    @pytest.mark.parametrize("mark", ["", "\ufeff"])
    def test_the_header_of_a_joined_file_is_no_class(self, table, header, mark):
        rows = table(f"{mark}{header}a.mp4,zebra\n{mark}{header}b.mp4,label\n")
        assert rows == [("a.mp4", {"label": 1}), ("b.mp4", {"label": 0})]

    @pytest.mark.parametrize("row", ["Total,2", "c.mp4,#N/A", "c.mp4,a cat\u200b", "c.mp4,a  cat"])
    def test_a_slip_adds_no_class(self, table, row):
        with pytest.raises(ValueError, match=r"list\.csv, line [24]"):
            table(f"path,label\na.mp4,a cat\nb.mp4,dog\n{row}\n")

    @pytest.mark.parametrize("names", ["start,stop", "Start Time (s),End Time (s)"])
    def test_other_names_of_times(self, table, names):
        assert table(f"path,{names}\na.mp4,1,2\n") == [("a.mp4", {"start": 1, "end": 2})]

    @given(
        captions=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r"))),
        delimiter=st.sampled_from(",;\t"),
    )
    def test_any_caption_comes_back(self, tmp_path_factory, captions, delimiter):
        captions = ["text", *(caption.strip() for caption in captions)]
        path = tmp_path_factory.getbasetemp() / "captions.csv"
        with open(path, "w", newline="", encoding="utf-8") as stream:
            writer = csv.writer(stream, delimiter=delimiter)
            writer.writerows([("path", "caption"), *(("a.mp4", text) for text in captions)])
        assert [values["caption"] for _, values in rows_of(path)] == captions


class TestItems:
    def test_paths_pairs_and_dicts(self, tmp_path):
        expected = [(f"{tmp_path}/a.mp4", {"label": 1}), (f"{tmp_path}/b.mp4", {"label": 0})]
        assert rows_of([("a.mp4", "y"), (tmp_path / "b.mp4", "x")], root=tmp_path) == expected
        dicts = ({"video": name, "label": n} for name, n in [("a.mp4", 1), ("b.mp4", 0)])
        assert rows_of(dicts, root=tmp_path) == expected
        assert rows_of(["/a.mp4"]) == [("/a.mp4", {})]

    def test_other_values_pass_through_unchanged(self):
        values = [
            {"label": [0, 3], "box": (1, 2), "id": 1 << 70, "ok": True},
            {"label": [], "box": None, "id": 1, "ok": False},
        ]
        assert [row for _, row in rows_of([{"image": b"", **v} for v in values], "image")] == values

    @pytest.mark.parametrize(
        ("items", "message"),
        [
            (["a.mp4", {"image": "b.jpg"}], "item 1 of the list: expected a path"),
            ([{"video": "a.mp4", "label": 1}, "b.mp4"], "item 1 of the list: there is no label"),
            ([{"video": "a.mp4", "start": 2, "end": 1}], "item 0 of the list: end"),
            ([("a.mp4", 1), ("b.mp4", math.nan)], "item 1 of the list: there is no label"),
            ([("a.mp4", "cat"), ("b.mp4", math.nan)], "item 1 of the list: there is no label"),
            ([("a.mp4", np.float32("nan"))], "item 0 of the list: there is no label"),
            ([], "holds no videos"),
        ],
    )
    def test_a_bad_item_is_named(self, items, message):
        with pytest.raises(ValueError, match=message):
            rows_of(items)

    def test_a_data_frame_is_not_taken_for_the_names_of_its_columns(self):
        frame = pytest.importorskip("pandas").DataFrame({"path": ["/a.mp4"], "label": [3]})
        with pytest.raises(TypeError, match="to_dict"):
            rows_of(frame)
        assert rows_of(frame.to_dict("records")) == [("/a.mp4", {"label": 3})]


class Explosive:
    def __reduce__(self):
        return pytest.fail, ("a listing ran code",)


class TestShards:
    @pytest.fixture
    def shards(self, tmp_path):
        for shard in range(3):
            members = {".hidden.jpg": b"", "empty.txt": b"no image"}
            for key in (f"d.1/{shard}a", f"{'long' * 40}{shard}b"):
                members[f"{key}.cls"] = b"%d\n" % shard
                members[f"{key}.mask.png"] = b"mask"
                members[f"{key}.jpg"] = key.encode()
                members[f"{key}.json"] = json.dumps({"shard": shard}).encode()
                members[f"{key}.txt"] = "é".encode()
            write_tar(tmp_path / f"train-{shard + 8:02}.tar", members)
        return tmp_path

    @pytest.mark.parametrize(
        "pattern", ["", "train-{08..10}.tar", "train-*.tar", "train-{08,09,10}.tar"]
    )
    def test_members_are_read_in_place(self, shards, pattern):
        listing = read_listing(shards / pattern, "image")
        assert len(listing) == 6
        assert listing.files[2].read() == b"d.1/1a"
        assert listing.files[2].name == f"{shards}/train-09.tar/d.1/1a.jpg"
        assert listing.values(5) == {
            "label": 2,
            "json": {"shard": 2},
            "txt": "é",
            "mask.png": b"mask",
        }

    @pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
    def test_every_form_of_header_gives_what_tarfile_gives(self, tmp_path, form):
        names = ["a.jpg", "é.jpg", "x" * 96 + ".jpg", "folder/" * 15 + "b.jpg", "c.jpg", "d.jpg"]
        with tarfile.open(tmp_path / "a.tar", "w", format=form) as archive:
            archive.add(tmp_path, "folder", recursive=False)
            for name, size in zip(names, [0, 1, 511, 512, 513, 9000], strict=True):
                info = tarfile.TarInfo(name)
                info.size = size
                archive.addfile(info, io.BytesIO(os.urandom(size)))
        files = read_listing(tmp_path / "a.tar", "image").files
        with tarfile.open(tmp_path / "a.tar") as archive:
            expected = [(f"{tmp_path}/a.tar/{n}", archive.extractfile(n).read()) for n in names]
        assert [(files[row].name, files[row].read()) for row in range(len(files))] == expected

    def test_a_damaged_header_is_an_error(self, tmp_path):
        shard = write_tar(tmp_path / "a.tar", {"a.jpg": b"1", "b.jpg": b"2", "c.jpg": b"3"})
        shard.write_bytes(shard.read_bytes().replace(b"b.jpg", b"x.jpg"))
        with pytest.raises(MediaError, match=r"a\.tar: .*damaged.*checksum"):
            read_listing(shard, "image")

    @given(st.permutations([f"{key}.{kind}" for key in "012" for kind in ("jpg", "cls", "txt")]))
    def test_members_may_come_in_any_order(self, tmp_path_factory, names):
        members = {name: name[0].encode() for name in names}
        shard = write_tar(tmp_path_factory.getbasetemp() / "unsorted.tar", members)
        assert dict(rows_of(shard, "image")) == {
            f"{shard}/{key}.jpg": {"label": key, "txt": str(key)} for key in range(3)
        }

    def test_a_name_that_comes_again_is_another_sample(self, tmp_path):
        shard = write_tar(tmp_path / "a.tar", {"a.jpg": b"", "a.cls": b"1"})
        with tarfile.open(shard, "a") as archive:
            for name in ("a.jpg", "a.cls"):
                info = tarfile.TarInfo(name)
                info.size = 1
                archive.addfile(info, io.BytesIO(b"2"))
        assert [values for _, values in rows_of(shard, "image")] == [{"label": 1}, {"label": 2}]

    def test_a_stray_image_does_not_stand_for_a_folder_of_shards(self, shards):
        touch(shards, "preview.png")
        with pytest.raises(ValueError, match=r"mostly tar shards, but also preview\.png"):
            read_listing(shards, "image")
        touch(shards, "a.jpg", "b.jpg")
        assert len(read_listing(shards, "image")) == 3

    def test_a_list_of_shards(self, shards):
        assert rows_of(sorted(shards.iterdir()), "image") == rows_of(shards, "image")

    def test_a_cut_or_compressed_shard_is_an_error(self, shards):
        shard = shards / "train-08.tar"
        with tarfile.open(shard) as archive:
            second = archive.getmembers()[4].offset
        for size in (second + 600, second, 0):
            os.truncate(shard, size)
            with pytest.raises(MediaError, match=r"train-08\.tar: .*cut short"):
                read_listing(shards, "image")
        with pytest.raises(ValueError, match="decompress"):
            read_listing(shards / "a.tar.gz", "image")

    def test_no_pickle_is_loaded_and_no_link_is_followed(self, tmp_path):
        payload = pickle.dumps(Explosive())
        write_tar(tmp_path / "a.tar", {"a.jpg": b"", "a.pyd": payload, "a.pth": payload})
        with tarfile.open(tmp_path / "a.tar", "a") as archive:
            link = tarfile.TarInfo("b.jpg")
            link.type, link.linkname = tarfile.SYMTYPE, __file__
            archive.addfile(link, io.BytesIO())
        ((_, values),) = rows_of(tmp_path / "a.tar", "image")
        assert values == {"pyd": payload, "pth": payload}


def test_no_cell_runs_code(table, tmp_path):
    code = f"__import__('os').mkdir('{tmp_path}/ran')"
    command = f"pipe:mkdir {tmp_path}/ran"
    assert table(f"path,note\n{command},{code}\n") == [(command, {"note": code})]
    with pytest.raises(MediaError, match="no such file"):
        read_listing(tmp_path / "list.csv", "video").files[0].read()
    with pytest.raises(MediaError, match="no such file"):
        read_listing(f"{command}.tar", "image")
    assert os.listdir(tmp_path) == ["list.csv"]


@given(st.lists(st.text(st.characters())), st.sampled_from([0, 4095]))
def test_packed_texts_come_back(texts, padding):
    texts = ["plain"] * padding + texts
    packed = Texts(texts)
    assert list(packed) == [packed[row] for row in range(len(packed))] == texts
