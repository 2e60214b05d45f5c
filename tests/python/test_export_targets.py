"""No export replaces an input."""

import os
import shutil
import subprocess
import sys

import pytest

import viva

SUBTITLES = "WEBVTT\n\n00:00.000 --> 00:01.000\nMy only transcript\n"
INPUTS = ["talk.mp4", "talk.vtt", "talk.en.srt", "gps.csv", "db.viva", "db.viva-wal"]
EXPORTS = {
    "to_csv": "out.csv",
    "to_parquet": "out.parquet",
    "to_html": "out.html",
    "to_webvtt": "out.vtt",
    "to_reel": "out.mp4",
    "to_clips": "001_talk_0.00s.mp4",
    "to_images": "001_talk_0.jpg",
}


@pytest.fixture
def filled(clip, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(clip, "talk.mp4")
    (tmp_path / "talk.vtt").write_text(SUBTITLES)
    (tmp_path / "talk.en.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nAnother\n")
    (tmp_path / "gps.csv").write_text("lat\n1.5\n")
    with viva.connect("db.viva") as db:
        db.ingest("t", "talk.mp4")
        db.import_table("gps", "gps.csv")
        yield db


def state_of(folder):
    """A new link changes a video's ctime, which the database notes, so its log may grow."""
    *files, log = (folder / name for name in INPUTS)
    states = [((x := file.stat()).st_ino, x.st_size, x.st_mtime_ns) for file in files]
    with log.open("rb") as stream:
        return states, log.stat().st_ino, stream.read(4096)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_no_export_replaces_any_input_through_a_link(filled, tmp_path, link):
    rows = filled.sql("SELECT time_window FROM t WHERE time < 0.1")
    (out := tmp_path / "out").mkdir()
    os.chdir(out)
    before = state_of(tmp_path)
    for method, name in EXPORTS.items():
        for source in INPUTS:
            link(tmp_path / source, name)
            with pytest.raises(viva.QueryError, match="is not replaced"):
                getattr(rows, method)("." if name.startswith("001") else name)
            os.unlink(name)
    assert state_of(tmp_path) == before and not os.listdir()


@pytest.mark.parametrize("sql", ["SELECT 1", "SHOW TABLES", "DESCRIBE t", "EXPLAIN SELECT 1"])
def test_any_result_spares_the_inputs_also_once_closed(filled, sql):
    result = filled.sql(sql)
    for _ in ("open", "closed"):
        for name in [*INPUTS, "db.viva-files/new.csv"]:
            with pytest.raises(viva.QueryError, match="is not replaced"):
                result.to_csv(name)
        filled.close()
    assert not os.path.exists("db.viva-files")


def test_an_imported_file_is_spared_while_its_table_exists(filled):
    filled.close()
    with viva.connect("db.viva") as db:
        rows = db.sql("SELECT 2 * lat FROM gps")
        with pytest.raises(viva.QueryError, match="is the source of gps"):
            rows.to_csv("gps.csv")
        db.drop_table("gps")
        assert db.sql("SELECT 3 AS lat").to_csv("gps.csv").read_text("utf-8-sig") == '"lat"\n3\n'


def test_new_subtitles_may_be_written_again_but_not_another_s(db, clip, tmp_path):
    db.ingest("t", video := shutil.copy(clip, tmp_path / "talk.mp4"))
    for word in ("bus", "car"):
        [file] = db.sql("SELECT time_window, ? FROM t", [word]).to_webvtt(tmp_path)
        assert word in file.read_text()
    rows = db.sql("SELECT time_window FROM t")
    file.write_text(SUBTITLES)
    with pytest.raises(viva.QueryError, match="is a subtitle file of"):
        rows.to_webvtt(tmp_path)
    file.unlink()
    rows.to_webvtt(tmp_path)
    db.ingest("t", video)
    with pytest.raises(viva.QueryError, match="is a subtitle file of"):
        rows.to_webvtt(tmp_path)


def test_a_receipt_does_not_replace_its_database(filled):
    filled.close()
    command = [sys.executable, "-m", "viva", "sql", "db.viva", "SELECT 1", "--receipt", "db.viva"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode != 0 and "is not replaced" in done.stderr
