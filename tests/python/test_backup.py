"""A backup is a whole database of one moment, with recordings of its own."""

import shutil
import threading

import pytest
from disk import check_integrity, numbers_on_disk, recordings_under
from footage import number_in
from senders import GOP, Feed

import viva


@pytest.fixture
def db(tmp_path):
    (tmp_path / "site").mkdir()
    with viva.connect(tmp_path / "site/a.viva") as database:
        database.register_function("number", number_in, returns=int, version=1)
        yield database


def test_a_backup_outlasts_its_original_with_results_history_and_footage(db, tape, tmp_path):
    Feed(db, "dropped", tape, folder=tmp_path / "site/elsewhere").finish()
    db.sql("DROP TABLE dropped")
    feed = Feed(db, "door", tape)
    feed.send(3)
    db.sql("SELECT number(frame) FROM door")
    [(path, recordings, size)] = db.sql("BACKUP TO ?", [str(tmp_path / "safe/b.viva")])
    files = [file for file in (tmp_path / "safe").rglob("*") if file.is_file()]
    assert (recordings, size) == (2, sum(file.stat().st_size for file in files))
    feed.finish()
    db.close()
    shutil.rmtree(tmp_path / "site")

    with viva.connect(path) as copy:
        cached = copy.sql("SELECT number(frame), frame FROM door")
        assert [(n, number_in(frame)) for n, frame in cached] == [(n, n) for n in range(3 * GOP)]
        assert not cached.stats.calls
        copy.undrop_table("dropped")
        assert copy.sql("SELECT count(frame) FROM dropped").rows() == [(240,)]
        copy.sql("PURGE FROM dropped")
    assert list(map(numbers_on_disk, recordings_under(tmp_path))) == [set(range(3 * GOP))]


def test_a_backup_is_consistent_while_another_connection_writes(db, tmp_path):
    db.import_table("accounts", {"id": [0, 1], "balance": [100, 0]})
    done = threading.Event()

    def transfer():
        with viva.connect(tmp_path / "site/a.viva") as other:
            while not done.is_set():
                other.sql("UPDATE accounts SET balance = balance + 2 * id - 1")

    (writer := threading.Thread(target=transfer)).start()
    try:
        moved = set()
        while len(moved) < 4:
            db.backup(path := tmp_path / "b.viva")
            check_integrity(path)
            with viva.connect(path) as copy:
                [(left,), (right,)] = copy.sql("SELECT balance FROM accounts ORDER BY id")
            assert left + right == 100
            moved.add(right)
            path.unlink()
    finally:
        done.set()
        writer.join()


def test_a_backup_overwrites_no_file(db, tmp_path):
    (taken := tmp_path / "notes").write_text("mine")
    for path in (taken, tmp_path / "site/a.viva", tmp_path):
        with pytest.raises(viva.StorageError, match="replaces nothing"):
            db.backup(path)
    for path in ("", "s3://bucket/a.viva"):
        with pytest.raises(viva.QueryError, match="path of a new file"):
            db.sql("BACKUP TO ?", [path])
    assert taken.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes", "site"]


@pytest.mark.parametrize("kind", ["temporary", "read-only"])
def test_any_database_can_be_backed_up(db, clip, tmp_path, kind):
    with viva.connect() as temporary:
        for database in (db, temporary):
            database.ingest("t", clip)
        with viva.connect(tmp_path / "site/a.viva", read_only=True) as reader:
            (temporary if kind == "temporary" else reader).backup(tmp_path / "b.viva")
    with viva.connect(tmp_path / "b.viva") as copy:
        copy.sql("ALTER TABLE t ADD late AS time > 1")
        assert copy.sql("SELECT count(*) FROM t WHERE late").rows() == [(94,)]
