"""Two files share results exactly when they have the same bytes."""

import os
import shutil
from pathlib import Path

import pytest
from footage import make_large, mark_large, marks_in
from servers import gateway

import viva

MARKS = "SELECT sum(marks(frame)) FROM t GROUP BY video ORDER BY video"


@pytest.fixture
def db(tmp_path):
    with viva.connect(video_cache=tmp_path / "cache") as database:
        database.register_function("marks", marks_in, returns=int)
        yield database


@pytest.fixture
def pair(tmp_path):
    """Two large files of one size and one time, which differ in a byte that no sample covers."""
    (folder := tmp_path / "pair").mkdir()
    plain, marked = make_large(folder / "a.y4m"), make_large(folder / "b.y4m")
    mark_large(marked)
    shutil.copystat(plain, marked)
    return plain, marked


def test_large_files_that_differ_in_one_byte_are_two_videos(db, pair, tmp_path):
    assert len(db.ingest("t", pair).added) == 2
    assert db.sql(MARKS).rows() == [(0,), (1,)]
    assert db.ingest("t", shutil.copy(pair[1], tmp_path / "z.y4m")).duplicates
    again = db.sql(MARKS)
    assert again.rows() == [(0,), (1,), (1,)] and not again.stats.calls


@pytest.mark.parametrize("how", ["edited", "replaced"])
def test_a_change_that_keeps_the_size_and_the_time_is_noticed(db, pair, how):
    plain, marked = pair
    db.ingest("t", plain)
    assert db.sql(MARKS).rows() == [(0,)]
    before = plain.stat()
    mark_large(plain) if how == "edited" else marked.rename(plain)
    os.utime(plain, ns=(before.st_atime_ns, before.st_mtime_ns))
    with pytest.raises(viva.MediaError, match="has changed"):
        db.sql(MARKS)
    assert db.ingest("t", plain).added
    assert db.sql(MARKS).rows() == [(1,)]


def bytes_read(work):
    def count():
        return int(Path("/proc/self/io").read_text().split()[1])

    before = count()
    work()
    return count() - before


def test_a_file_is_read_once_and_again_only_after_it_is_touched(db, pair):
    file, size = pair[0], pair[0].stat().st_size
    assert size <= bytes_read(lambda: db.ingest("t", file)) < 1.3 * size
    db.sql(MARKS)
    assert bytes_read(lambda: (db.ingest("t", file), db.ingest("u", file))) < size / 10
    file.touch()
    assert size <= bytes_read(lambda: db.sql(MARKS)) < 1.3 * size
    assert bytes_read(lambda: db.sql(MARKS)) < size / 10
    assert not db.sql(MARKS).stats.calls


def test_remote_files_with_one_sample_and_one_etag_are_two_videos(db, long, tmp_path):
    (folder := tmp_path / "served").mkdir()
    for name in ("a.mp4", "b.mp4"):
        (folder / name).symlink_to(long)
    with gateway(folder) as server:
        report = db.ingest("t", [f"{server.url}/a.mp4", f"{server.url}/b.mp4"])
        assert len(report.added) == 2
        assert db.sql("SELECT marks(frame) FROM t WHERE time = 0").stats.calls == {"marks": 2}


def test_remote_copies_share_results_if_the_etag_is_a_hash_of_the_content(db, s3, long):
    s3.files.put(str(long), "videos/twin.mp4")
    assert db.ingest("t", ["s3://videos/long.mp4", "s3://videos/twin.mp4"]).duplicates
    db.sql("SELECT marks(frame) FROM t WHERE time = 0 AND video LIKE '%long%'")
    assert not db.sql("SELECT marks(frame) FROM t WHERE time = 0").stats.calls
