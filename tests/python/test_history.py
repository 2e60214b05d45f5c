"""Versions of the catalog: reading them, cloning, and undoing a drop."""

import threading

import pytest
from footage import make_clip, number_in
from senders import Feed

import viva


def newest(db):
    return db.show_versions()[-1][0]


def test_each_version_answers_as_it_did(counted, tmp_path):
    db = counted
    db.sql("ALTER TABLE t ADD x AS number(frame); CREATE TABLE notes AS SELECT 1 AS k")
    query = "SELECT count(*), sum(x), (SELECT sum(k) FROM notes {0}) FROM t {0}"
    other = make_clip(tmp_path / "other.mp4", 30, first=500).path
    answers = {}
    for change in [
        lambda: db.ingest("t", other),
        lambda: db.sql("ALTER TABLE t DROP x; ALTER TABLE t ADD x AS -number(frame)"),
        lambda: db.sql("INSERT INTO notes VALUES (5)"),
        lambda: db.sql("CORRECT t SET x = 9 WHERE time < 1"),
        lambda: db.register_function("number", lambda frame: 1, returns=int),
        lambda: db.sql("DELETE FROM t WHERE video = ?", [str(other)]),
        lambda: db.sql("DROP TABLE t"),
    ]:
        answers[db.show_versions()[-1]] = db.sql(query.format("")).rows()
        change()
    assert len({rows[0] for rows in answers.values()}) == len(answers)
    for (number, time, _), rows in answers.items():
        then = db.sql(query.format(f"AT (VERSION => {number})"))
        assert then.rows() == rows and not then.stats.calls
        assert db.sql(query.format("AT (TIMESTAMP => $1)"), [time]).rows() == rows
    assert db.show_versions().columns == ["number", "time", "change"]
    assert db.show_versions()[-1][2] == "drop table"


def test_the_past_joins_with_the_present_and_shows_its_footage(counted, tmp_path):
    db, then = counted, newest(counted)
    db.sql("DELETE FROM t")
    past = db.table("t").at(version=then)
    assert db.sql(past.to_sql() + " LIMIT 1").columns == past.limit(1).run().columns
    gone = db.sql(
        f"SELECT time_window, frame FROM t AT (VERSION => {then}) old ANTI JOIN videos(t) USING (video) WHERE number(frame) >= 100"
    )
    assert number_in(gone[0][1]) == 100 and len(gone.to_clips(tmp_path / "out", boxes=True)) == 1
    assert len(db.videos("t").at(version=then).run()) == 1
    assert past.select("time").create_table("times") == 120 and len(past.explain()) > 1


def test_hints_are_those_of_the_moment(counted):
    db = counted
    db.sql("CREATE EXPLICIT HINT h FOR t AS frame_number < 10 SUPERSET number(frame) < 50")
    then = newest(db)
    db.drop_hint("h")
    hinted = db.sql(
        f"SELECT count(*) FROM t AT (VERSION => {then}) WHERE number(frame) < 50 USING HINT h"
    )
    assert hinted.rows() == [(10,)] and hinted.guarantee.hints == ["h"]


def test_faces_are_those_of_the_moment_until_they_are_forgotten(face_models, man, portrait):
    query = "SELECT DISTINCT face_detection(frame)[1].label FROM t"
    assert man.sql(query).rows() == [("unknown",)]
    before = newest(man)
    man.enroll_face("Driver", portrait)
    after = newest(man)
    assert man.sql(f"{query} AT (VERSION => {before})").rows() == [("unknown",)]
    assert man.sql(f"{query} AT (VERSION => {after})").rows() == [("Driver",)]
    man.forget_face("Driver")
    for moment in ("", f"AT (VERSION => {after})"):
        result = man.sql(f"{query} {moment}")
        assert result.rows() == [("unknown",)] and not result.stats.calls


def test_a_recording_has_the_length_of_the_moment(db, tape):
    feed = Feed(db, "door", tape)
    feed.send(2)
    [(moment,)] = db.sql("SELECT now()")
    db.sql("CREATE TABLE kept CLONE door")
    feed.finish()
    assert len(db.table("door").at(timestamp=moment).select("time").run()) == 24
    assert [len(db.sql(f"SELECT time FROM {t}")) for t in ("kept", "door")] == [24, 240]
    db.sql("DROP TABLE door; UNDROP TABLE door")
    assert len(db.sql("SELECT time FROM door")) == 240


def test_undrop_brings_all_of_it_back(counted):
    db = counted
    db.sql("ALTER TABLE t ADD x AS number(frame); CORRECT t SET x = 0 WHERE time > 1")
    db.sql("CREATE HINT h FOR t AS x > 5 STABLE FOR 1 SECONDS")
    columns, values = db.describe("t").rows(), db.sql("SELECT x FROM t USING NO HINTS").rows()
    db.drop_table("t")
    db.sql("CREATE TABLE t (a BIGINT)")
    with pytest.raises(viva.QueryError, match="already a table"):
        db.undrop_table("t")
    db.sql(
        f"CREATE TABLE old CLONE t AT (VERSION => {newest(db) - 2}); DROP TABLE old; UNDROP TABLE OLD"
    )
    assert db.sql("SELECT x FROM old USING NO HINTS").rows() == values
    assert db.describe("old").rows() == columns and db.show_hints()[0][0] == "h"


def test_a_clone_copies_nothing_and_goes_its_own_way(clip, tmp_path):
    def size():
        return sum(file.stat().st_size for file in tmp_path.glob("a.viva*"))

    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", clip)
        db.register_function("number", number_in, returns=int)
        db.import_table("big", {"x": [i * 2654435761 % 2**53 for i in range(300_000)]})
        db.sql("SELECT number(frame) FROM t")
    before = size()
    with viva.connect(tmp_path / "a.viva") as db:
        db.table("big").clone("big2")
        db.table("t").clone("t2")
    assert size() - before < 0.02 * before
    with viva.connect(tmp_path / "a.viva") as db:
        db.sql("DELETE FROM big WHERE x > 0; DELETE FROM t")
        assert db.sql("SELECT count(*) FROM big2").rows() == [(300_000,)]
        assert db.sql("SELECT number(frame) FROM t2").stats.cached == {"number": 120}


def test_a_running_query_sees_no_ingest_or_alter(clip, tmp_path):
    db, started, changed = viva.connect(tmp_path / "a.viva"), threading.Event(), threading.Event()
    db.ingest("t", clip)

    def waiting(frame):
        started.set()
        assert changed.wait(60)
        return number_in(frame)

    db.register_function("waiting", waiting, returns=int, version=1)
    db.sql("ALTER TABLE t ADD x AS waiting(frame)")
    other = make_clip(tmp_path / "other.mp4", 30).path
    results = []
    runner = threading.Thread(target=lambda: results.append(db.sql("SELECT x FROM t")))
    runner.start()
    assert started.wait(60)
    with viva.connect(tmp_path / "a.viva") as second:
        second.ingest("t", other)
        second.sql("ALTER TABLE t DROP x; ALTER TABLE t ADD x AS 0")
    changed.set()
    runner.join()
    assert db.sql("SELECT count(*), sum(x) FROM t").rows() == [(150, 0)]
    assert results[0].rows() == [(n,) for n in range(120)]


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        ("SELECT * FROM t AT (VERSION => 99)", "no version 99; the newest is 3"),
        ("SELECT * FROM t AT (VERSION => 0)", "no version 0"),
        ("SELECT * FROM t AT (VERSION => time)", "constant BIGINT"),
        ("SELECT * FROM t AT (TIMESTAMP => 'soon')", "in AT"),
        ("SELECT * FROM t AT (TIMESTAMP => '1999-01-01')", "no table yet"),
        ("SELECT * FROM t AT (TIMESTAMP => now() + INTERVAL 1 DAY)", "future"),
        ("SELECT * FROM late AT (VERSION => 1)", "in version 1: there is no table"),
        ("SELECT * FROM (SELECT 1) AT (VERSION => 1)", "name of a table"),
        ("DELETE FROM t AT (VERSION => 1)", "belong in a query"),
        ("UNDROP TABLE never", "has been dropped"),
        ("CREATE TABLE late CLONE t", "already a table"),
        ("CREATE TABLE c CLONE t SAMPLE 5 PERCENT", "whole table"),
    ],
)
def test_mistakes(counted, statement, cause):
    counted.sql("CREATE TABLE late (x BIGINT)")
    with pytest.raises(viva.QueryError, match=cause):
        counted.sql(statement)
