"""Receipts hold while the database grows, and name what has been tampered with."""

import hashlib
import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from conftest import RESNET
from footage import make_clip, number_in
from senders import Feed

import viva

QUERY = "SELECT count(*) FROM t WHERE n % 2 = 0 AND time < 3"


def define(path, video, function=number_in):
    db = viva.connect(path)
    db.ingest("t", video)
    db.register_function("number", function, returns=int, version="1")
    db.sql("ALTER TABLE t ADD IF NOT EXISTS n AS number(frame)")
    return db


@pytest.fixture
def video(clip, tmp_path):
    return shutil.copy(clip, tmp_path / "street.mp4")


@pytest.fixture
def db(video, tmp_path):
    with define(tmp_path / "a.viva", video) as database:
        yield database


def edit(path, script):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)


def test_a_receipt_says_where_the_number_came_from(db, video):
    text = db.sql(QUERY).receipt
    receipt = json.loads(text)
    assert receipt["query"] == "SELECT count(*) FROM t WHERE (((n % 2) = 0) AND (time < 3))"
    assert len(text) < 1200 and receipt["guarantee"]["kind"] == "exact"
    assert receipt["catalog"]["version"] == db.show_versions()[-1][0]
    [listed], [function] = receipt["videos"], receipt["functions"]
    assert listed["sha256"] == hashlib.sha256(video.read_bytes()).hexdigest()
    assert (function["name"], function["version"], function["results"]) == ("number", "1", 75)
    report = db.verify(text)
    assert report and len(report.checked) == 5 and report.unchecked == []
    assert "running number again, for 20 of its results" in report.checked


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_receipt_reads_as_a_dict_or_a_file_however_saved(db, tmp_path, encoding):
    text = db.sql("SELECT 'café', max(n) FROM t").receipt
    (file := tmp_path / "r.json").write_text(text, encoding=encoding, newline="\r\n")
    assert db.verify(file) and db.verify(str(file)) and db.verify(json.loads(text))


def test_a_receipt_holds_after_legitimate_changes(db, tmp_path):
    db.set_time_zone("Asia/Tokyo")
    db.sql("UPDATE t SET recorded_at = '2024-01-01 23:30'")
    receipts = [
        db.sql(query).receipt
        for query in (
            QUERY,
            "SELECT hour(timestamp), frame FROM t AT (TIMESTAMP => now()) [ROWS 3]",
        )
    ]
    db.set_time_zone("UTC")
    db.sql("SELECT n FROM t")
    db.ingest("t", make_clip(tmp_path / "more.mp4", 30).path)
    db.sql("CORRECT t SET n = 1; ALTER TABLE t DROP n; DROP TABLE t")
    for receipt in receipts:
        report = db.verify(receipt)
        assert report and not report.unchecked, report
    db.drop_cache()
    report = db.verify(receipts[0])
    assert (
        report and "no longer has" in report.unchecked[0] and "the result, by" in report.checked[-1]
    )
    assert db.show_cache().rows() == []


def test_one_changed_cached_value_is_named(db, video, tmp_path):
    receipt = db.sql(QUERY).receipt
    # The forger keeps the checksums right, and even the answer.
    with define(
        tmp_path / "forged.viva", video, lambda f: number_in(f) + 2 * (number_in(f) == 17)
    ) as forged:
        forged.sql(QUERY)
    edit(
        tmp_path / "a.viva",
        f"""ATTACH '{tmp_path / "forged.viva"}' AS forged;
        UPDATE results SET (head, data) = (SELECT head, data FROM forged.results) WHERE call = 1""",
    )
    assert db.verify(receipt, sample=0).differences == [
        f"the stored result of number has changed at frame 17 of {video}"
    ]


def test_one_damaged_chunk_is_named(db, tmp_path):
    receipt = db.sql(QUERY).receipt
    edit(tmp_path / "a.viva", "UPDATE results SET data = CAST(data || 'x' AS BLOB) WHERE call = 1")
    assert "stored result of number has changed" in db.verify(receipt).differences[0]


def test_a_cache_forged_before_the_receipt_shows_when_the_function_is_run_again(video, tmp_path):
    with define(tmp_path / "a.viva", video, lambda frame: 0) as db:
        receipt = db.sql(QUERY).receipt
    with viva.connect(tmp_path / "a.viva") as db:
        report = db.verify(receipt)
        assert report and "running number again" in report.unchecked[0]
        db.register_function("number", number_in, returns=int, version="1")
        [difference] = db.verify(receipt).differences
        assert difference.startswith("running number again gives another result at frame")


@pytest.mark.parametrize(
    ("script", "named"),
    [
        (
            "UPDATE entries SET body = replace(body, 'number(frame)', '2') WHERE name = 'n'",
            "(column n, of version 3) has been changed",
        ),
        (
            "UPDATE entries SET body = '{' WHERE name = 'n'",
            "(column n, of version 3) has been changed",
        ),
        ("DELETE FROM entries WHERE kind = 'video'", "version 1 (ingest) does not fit"),
        ("UPDATE versions SET time = time - 1 WHERE number = 2", "version 2 (register function)"),
        ("DELETE FROM versions WHERE number = 3", "version 3 is not there"),
    ],
)
def test_one_changed_catalog_row_is_named(db, tmp_path, script, named):
    receipt = db.sql(QUERY).receipt
    db.close()
    edit(tmp_path / "a.viva", script)
    with viva.connect(tmp_path / "a.viva", read_only=True) as again:
        report = again.verify(receipt)
    assert not report and named in report.differences[0]


def test_one_changed_byte_of_a_video_is_named(db, video):
    receipt = db.sql(QUERY).receipt
    before, data = video.stat(), bytearray(video.read_bytes())
    data[len(data) // 2] ^= 1
    video.write_bytes(data)
    os.utime(video, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert db.verify(receipt).differences[0].startswith(f"{video} has changed")
    video.unlink()
    assert str(video) in db.verify(receipt).differences[0]


def test_an_edited_receipt_or_another_database_fails(db, video, tmp_path):
    receipt = json.loads(db.sql(QUERY).receipt)
    other = receipt | {"query": QUERY.replace("= 0", "= 1")}
    assert db.verify(other).differences == ["running the query again gives another result"]
    assert "leaves out" in db.verify(receipt | {"videos": []}).differences[-1]
    assert not db.verify(receipt | {"functions": []})
    with define(tmp_path / "b.viva", video) as twin:
        assert "another database" in twin.verify(receipt).differences[0]
    for broken in ("{", {}, receipt | {"viva_receipt": 9}, receipt | {"query": "DROP TABLE t"}):
        with pytest.raises(viva.QueryError, match="cannot read the receipt"):
            db.verify(broken)
    with pytest.raises(viva.QueryError, match="SELECT"):
        _ = db.show_tables().receipt


@pytest.mark.parametrize("kind", ["approximate", "best-effort", "hinted", "nonsense"])
def test_a_receipts_own_fields_cannot_switch_off_the_check(db, kind):
    receipt = json.loads(db.sql(QUERY).receipt)
    receipt["guarantee"]["kind"] = kind
    assert not db.verify(receipt)
    receipt["result"]["sha256"] = "0" * 64
    assert not db.verify(receipt)


def test_an_answer_that_cannot_be_checked_does_not_pass(db, blanks, tmp_path):
    db.ingest("long", blanks(100))
    sampled = json.loads(db.sql("SELECT avg(number(frame)) FROM long WITH BUDGET 50 CALLS").receipt)
    sampled["result"]["sha256"] = "0" * 64
    report = db.verify(sampled)
    assert not report and not report.differences and "could not be checked" in repr(report)

    receipt = db.sql(QUERY).receipt
    db.drop_cache()
    with viva.connect(tmp_path / "a.viva") as without_the_function:
        assert not without_the_function.verify(receipt)


def test_a_sampled_answer_lists_its_rows_and_a_hinted_one_its_hints(db, blanks):
    db.ingest("long", blanks(100))
    asked = []
    db.register_function("odd", lambda frame, n: asked.append(n) or n % 2, returns=int, version=1)
    sampled = db.sql("SELECT avg(odd(frame, frame_number)) FROM long WITH ERROR 0.1, SEED 1")
    runs = [
        run.split("-") for run in json.loads(sampled.receipt)["videos"][0]["sampled"].split(",")
    ]
    assert [n for run in runs for n in range(int(run[0]), int(run[-1]) + 1)] == sorted(asked)
    report = db.verify(sampled.receipt)
    assert report and len(report.checked) == 4 and "result's hash" in report.unchecked[0]

    db.sql("CREATE EXPLICIT HINT h FOR t AS frame_number < 10 SUPERSET n < 50")
    hinted = db.sql("SELECT count(*) FROM t WHERE n < 50 USING HINT h")
    assert json.loads(hinted.receipt)["hints"] == ["h"]
    assert db.verify(hinted.receipt) and not db.verify(hinted.receipt).unchecked


def test_a_recording_holds_as_it_grows(db, tape):
    feed = Feed(db, "door", tape)
    feed.send(3)
    receipt = db.sql("SELECT sum(number(frame)) FROM door").receipt
    feed.finish()
    assert db.verify(receipt) and not db.verify(receipt).unchecked
    db.sql("PURGE FROM door WHERE time < 0.1")
    assert not db.verify(receipt)


def test_real_models_agree_with_themselves(face_models, db, carphone, packages):
    db.ingest("man", carphone, fps=2)
    db.create_model("resnet", f"hf://{RESNET}")
    result = db.sql("SELECT resnet(frame)[1].label, face_detection(frame) FROM man")
    receipt = json.loads(result.receipt)
    versions = {version for _, _, _, version, *_ in db.show_models()}
    assert {function["version"] for function in receipt["functions"]} == versions
    report = db.verify(receipt, sample=3)
    assert report and not report.unchecked, report
