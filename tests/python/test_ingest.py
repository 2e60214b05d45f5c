import datetime
import os
import shutil
import socket

import pytest
from footage import ffmpeg, make_clip, number_in

import viva


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in/deep").mkdir(parents=True)
    for i, name in enumerate(["a.mp4", "B.MP4", "deep/c[1].mp4"]):
        make_clip(tmp_path / "in" / name, 5, first=10 * i)
    (tmp_path / "in/a.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nHello\n")
    (tmp_path / "in/.hidden").write_text("")
    return tmp_path / "in"


def names(paths):
    return [os.path.basename(path) for path in paths]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("", ["B.MP4", "a.mp4", "c[1].mp4"]),
        ("*.mp4", ["B.MP4", "a.mp4"]),
        ("**/c*", ["c[1].mp4"]),
        ("deep/c[1].mp4", ["c[1].mp4"]),
        ("deep/../a.mp4", ["a.mp4"]),
    ],
)
def test_sources(db, folder, source, expected, monkeypatch):
    monkeypatch.chdir(folder.parent)
    report = db.ingest("t", f"in/{source}")
    assert names(report.added) == expected
    assert [video for (video,) in db.sql("SELECT video FROM videos(t)")] == report.added
    assert all(path == os.path.abspath(path) for path in report.added)


def test_linked_folders_do_not_loop(db, folder):
    (folder / "deep/up").symlink_to(folder)
    assert len(db.ingest("t", folder).added) == 3


def test_name_that_is_not_utf8(db, clip, tmp_path):
    path = shutil.copy(clip, tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    assert db.ingest("t", tmp_path).added == [str(path)]
    assert db.sql("SELECT count(*) FROM t WHERE video = ?", [path]).rows() == [(120,)]
    assert (
        db.sql("SELECT video FROM videos(t)")
        .to_arrow()["video"][0]
        .as_py()
        .endswith("caf\ufffd.mp4")
    )


def test_bad_files_are_named_and_do_not_stop_the_batch(db, folder):
    (folder / "empty.mp4").write_bytes(b"")
    (folder / "notes.txt").write_text("just some words\n" * 50)
    (folder / "no_index.mp4").write_bytes((folder / "a.mp4").read_bytes()[:1500])
    os.mkfifo(folder / "pipe.mp4")
    with pytest.warns(viva.VivaWarning) as caught:
        report = db.ingest("t", [folder, folder / "gone.mp4", folder / "*.avi"])
    assert len(report.added) == 3
    causes = {
        "empty.mp4": "empty",
        "notes.txt": "not a video",
        "no_index.mp4": "index",
        "pipe.mp4": "not a regular file",
        "gone.mp4": "no such file",
        "*.avi": "matches no file",
    }
    assert {os.path.basename(source) for source, _ in report.failed} == set(causes)
    assert all(causes[os.path.basename(source)] in reason for source, reason in report.failed)
    assert len(caught) == len(causes)


def test_nothing_readable_is_an_error_and_makes_no_table(db, tmp_path):
    with pytest.raises(viva.MediaError, match="gone.mp4: there is no such file"):
        db.ingest("t", tmp_path / "gone.mp4")
    assert db.show_tables().rows() == []


def test_playlists_open_nothing(db, clip, tmp_path):
    shutil.copy(clip, tmp_path / "secret.mp4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        hls = "#EXTM3U\n#EXT-X-TARGETDURATION:5\n#EXTINF:5,\n{}\n#EXT-X-ENDLIST\n"
        playlists = {
            "remote.m3u8": hls.format(url),
            "local.m3u8": hls.format("secret.mp4"),
            "disguised.mp4": hls.format(url),
            "list.ffconcat": "ffconcat version 1.0\nfile secret.mp4\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(viva.MediaError, match="not a video"):
                db.ingest("t", tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_report_follows_files_and_results_follow_content(db, folder):
    db.register_function("number", number_in, returns=int)
    db.ingest("t", folder, metadata={"site": "north"})
    db.sql("SELECT number(frame) FROM t")

    (folder / "a.mp4").rename(folder / "renamed.mp4")
    shutil.copy(folder / "B.MP4", folder / "copy.mp4")
    os.utime(folder / "B.MP4", (0, 0))
    make_clip(folder / "deep/c[1].mp4", 7, first=50)
    report = db.ingest("t", folder)
    assert [
        names(paths) for paths in (report.added, report.unchanged, report.moved, report.duplicates)
    ] == [
        ["c[1].mp4"],
        ["B.MP4"],
        ["renamed.mp4"],
        ["copy.mp4"],
    ]
    result = db.sql("SELECT video, min(number(frame)), site FROM t GROUP BY video, site")
    assert sorted((os.path.basename(video), *rest) for video, *rest in result) == [
        ("B.MP4", 10, "north"),
        ("c[1].mp4", 50, "north"),
        ("copy.mp4", 10, None),
        ("renamed.mp4", 0, "north"),
    ]
    assert result.stats.calls == {"number": 7}


def test_missing_file_answers_from_the_cache_and_changed_file_does_not(db, folder):
    db.register_function("number", number_in, returns=int)
    db.ingest("t", folder / "a.mp4")
    db.sql("SELECT number(frame) FROM t WHERE frame_number < 3")
    (folder / "a.mp4").unlink()
    assert db.sql("SELECT number(frame) FROM t WHERE frame_number < 3").rows() == [(0,), (1,), (2,)]
    with pytest.raises(viva.MediaError, match="a.mp4: No such file"):
        db.sql("SELECT number(frame) FROM t")
    shutil.copy(folder / "B.MP4", folder / "a.mp4")
    with pytest.raises(viva.MediaError, match="a.mp4 has changed"):
        db.sql("SELECT number(frame) FROM t WHERE frame_number < 3")


def test_a_file_that_changes_during_a_query_caches_no_wrong_result(tmp_path):
    path = make_clip(tmp_path / "a.mp4", 400).path
    original = path.read_bytes()

    def number(frame) -> int:
        if number_in(frame) == 3:
            path.write_bytes(bytes(len(original)))
        return number_in(frame)

    with viva.connect(threads=1) as db:
        db.ingest("t", path)
        db.register_function("number", number, version="1")
        with pytest.raises(viva.MediaError, match="changed while it was being read"):
            db.sql("SELECT number(frame) FROM t")
        path.write_bytes(original)
        assert db.sql("SELECT number(frame) FROM t").rows() == [(n,) for n in range(400)]


def test_metadata(db, folder):
    db.ingest(
        "t",
        folder / "a.mp4",
        metadata={"Lane": 1, "note": "it's; --", "day": datetime.date(2024, 2, 29)},
    )
    db.ingest(
        "t",
        folder / "B.MP4",
        metadata=lambda path: {"lane": 2.5, "recorded_at": "2024-03-01T12:00:00+01:00"},
    )
    result = db.sql("SELECT lane, note, day, timestamp FROM t WHERE frame_number = 1")
    assert result.columns[0] == "Lane"
    assert result.rows() == [
        (1.0, "it's; --", datetime.date(2024, 2, 29), None),
        (2.5, None, None, datetime.datetime(2024, 3, 1, 11, 0, 0, 40000)),
    ]
    for bad, message in [
        ({"lane": "x"}, "the column is DOUBLE"),
        ({"time": 1}, "built-in"),
        ({"x": [1]}, "scalar"),
    ]:
        with pytest.raises(viva.QueryError, match=message):
            db.ingest("t", folder, metadata=bad)
    assert db.sql("SELECT count(*) FROM videos(t)").rows() == [(2,)]


def test_timestamp_from_the_file(db, clip, tmp_path):
    ffmpeg(
        "-i", clip, "-c copy -metadata creation_time=2020-05-17T08:30:00Z", tmp_path / "dated.mp4"
    )
    db.ingest("t", tmp_path)
    assert db.sql("SELECT min(time) FROM t WHERE timestamp >= '2020-05-17 08:30:02'").rows() == [
        (2.0,)
    ]


@pytest.mark.parametrize("fps", [0, -1, float("nan"), float("inf"), 3])
def test_bad_or_other_rate(db, clip, fps):
    db.ingest("t", clip, fps=2)
    with pytest.raises(viva.QueryError, match="fps"):
        db.ingest("t", clip, fps=fps)
