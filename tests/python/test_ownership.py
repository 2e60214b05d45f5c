"""A database deletes only the footage that it recorded, and runs only the models that its user has accepted."""

import shutil

import pytest
import torch
from conftest import start_python
from disk import numbers_on_disk, raw, recordings_under
from footage import number_in
from senders import Feed, wait_until

import viva

AGE = "UPDATE door SET recorded_at = now() - INTERVAL 8 DAY"
ERASURES = [
    "PURGE FROM door",
    "PURGE FROM door WHERE time < 1",
    "ALTER TABLE door SET RETENTION 7 DAYS",
]
ALL = set(range(240))


def record(site, tape, folder=None):
    site.mkdir()
    with viva.connect(site / "a.viva") as db:
        Feed(db, "door", tape, folder=folder).finish()
        db.sql(AGE)


def numbers_in(db, table="door"):
    return {number_in(frame) for (frame,) in db.sql(f"SELECT frame FROM {table}")}


@pytest.mark.parametrize("erasure", ERASURES)
@pytest.mark.parametrize("folder", [None, "footage"])
def test_a_copied_folder_erases_its_own_footage_alone(tape, tmp_path, erasure, folder):
    record(site := tmp_path / "site", tape, folder and site / folder)
    with viva.connect(shutil.copytree(site, tmp_path / "copy") / "a.viva") as copy:
        copy.sql(erasure)
        left = numbers_in(copy)
    assert left < ALL
    assert [numbers_on_disk(x) for x in recordings_under(tmp_path / "copy")] == [left] * bool(left)
    assert [numbers_on_disk(x) for x in recordings_under(site)] == [ALL]


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize("erasure", ERASURES)
@pytest.mark.parametrize("where", ["site/copy.viva", "copy.viva"])
@pytest.mark.parametrize("folder", [None, "outside"])
def test_a_copy_of_the_file_alone_erases_no_footage(tape, tmp_path, erasure, where, folder):
    record(site := tmp_path / "site", tape, folder and tmp_path / folder)
    with viva.connect(shutil.copy(site / "a.viva", tmp_path / where)) as copy:
        copy.sql(erasure)
    with viva.connect(site / "a.viva") as db:
        assert numbers_in(db) == ALL
        db.sql("PURGE FROM door")
    assert recordings_under(tmp_path) == []


def test_a_database_that_has_moved_still_owns_an_outside_folder(tape, tmp_path):
    record(site := tmp_path / "site", tape, tmp_path / "outside")
    (tmp_path / "deeper").mkdir()
    with viva.connect(site.rename(tmp_path / "deeper/site") / "a.viva") as db:
        assert numbers_in(db) == ALL
        db.sql("PURGE FROM door")
    assert recordings_under(tmp_path) == []


def test_a_file_that_a_catalog_merely_names_is_left(tape, tmp_path):
    record(site := tmp_path / "site", tape, tmp_path / "outside")
    [recording] = recordings_under(tmp_path)
    shutil.rmtree(tmp_path / "outside")
    recording.parent.mkdir()
    recording.write_text("a thesis")
    with raw(site / "a.viva") as connection:
        connection.execute(
            "INSERT INTO pending_erasures (file, relative_path, host) VALUES (?, '', '')",
            [str(recording)],
        )
    with viva.connect(site / "a.viva") as db:
        db.sql("ALTER TABLE door SET RETENTION 7 DAYS")
        with pytest.warns(viva.VivaWarning, match=recording.name):
            db.sql("PURGE FROM door")
    assert recording.read_text() == "a thesis"


@pytest.mark.parametrize("erasure", ERASURES)
@pytest.mark.parametrize("holder", ["clone", "ingest"])
@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
def test_footage_that_another_table_has_stays(tape, tmp_path, erasure, holder):
    record(site := tmp_path / "site", tape)
    with viva.connect(site / "a.viva") as db:
        if holder == "clone":
            db.table("door").clone("evidence")
        else:
            db.ingest("evidence", recordings_under(site))
        db.sql(erasure)
        assert numbers_in(db, "evidence") == ALL


@pytest.mark.parametrize("removal", ["DELETE FROM door", "DROP TABLE door"])
def test_retention_reaches_a_deleted_video_and_a_dropped_table(tape, tmp_path, removal):
    with viva.connect(tmp_path / "a.viva") as db:
        Feed(db, "door", tape).finish()
        db.table("door").clone("evidence")
        db.sql(f"{AGE}; ALTER TABLE door SET RETENTION 7 DAYS; {removal}")
        db.sql("DROP TABLE evidence")
        assert recordings_under(tmp_path)
    (tmp_path / "empty").mkdir()
    with viva.connect(tmp_path / "a.viva") as db, db.create_stream("other", tmp_path / "empty"):
        wait_until(lambda: not recordings_under(tmp_path))


def test_retention_keeps_the_time_zone_that_it_was_set_in(tape, tmp_path):
    with viva.connect(tmp_path / "a.viva") as db:
        for hour in (0, 9):
            Feed(db, "door", tape, metadata={"utc_hour": hour}).finish()
        db.table("door").clone("shield")
        for hour in (0, 9):
            db.sql(f"UPDATE door SET recorded_at = '2020-01-01 0{hour}:10' WHERE utc_hour = {hour}")
        db.set_time_zone("Asia/Tokyo")
        db.sql("ALTER TABLE door SET RETENTION 7 DAYS EXCEPT WHERE hour(timestamp) = 9")
        db.sql("DROP TABLE shield")
    (tmp_path / "empty").mkdir()
    with viva.connect(tmp_path / "a.viva") as db, db.create_stream("other", tmp_path / "empty"):
        wait_until(lambda: len(recordings_under(tmp_path)) == 1)
        assert db.sql("SELECT utc_hour, count(*) FROM door GROUP BY 1").rows() == [(0, 240)]


def test_a_model_at_a_path_runs_once_this_user_has_accepted_it(clip, tmp_path, monkeypatch):
    module = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(3 * 8 * 8, 2)).eval()
    torch.jit.trace(module, torch.zeros(1, 3, 8, 8)).save(file := tmp_path / "m.pt")
    code = """
import sys, viva
with viva.connect(sys.argv[1]) as db:
    db.ingest("t", sys.argv[2], fps=1)
    db.create_model("m", sys.argv[3], size=(8, 8), labels=["a", "b"], mean=[0] * 3, std=[1] * 3)
    db.sql("SELECT m(frame) FROM t WHERE time = 0")
"""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "sender"))
    sender = start_python(code, tmp_path / "a.viva", clip, file)
    assert sender.wait() == 0, sender.stderr.read()

    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "receiver"))
    with viva.connect(tmp_path / "a.viva") as db:
        assert not db.sql("SELECT m(frame) FROM t WHERE time = 0").stats.calls
        with pytest.raises(viva.FunctionError, match="ACCEPT MODEL m"):
            db.sql("SELECT m(frame) FROM t")
        with pytest.raises(viva.QueryError, match="no model"):
            db.accept_model("n")
        db.sql("ACCEPT MODEL m")
    with viva.connect(tmp_path / "a.viva") as db:
        assert db.sql("SELECT m(frame) FROM t").stats.calls == {"m": 4}
