"""Databases as each format's release wrote them, by make_format_sample.py."""

import contextlib
import json
import sqlite3
import tarfile

import pytest
from footage import number_in
from make_format_sample import FOLLOWED, SAMPLES
from senders import drain, rows_of

import viva

pytestmark = pytest.mark.filterwarnings("error::viva.VivaWarning")


def unpack(archive, folder):
    with tarfile.open(archive) as files:
        files.extractall(folder, filter="data")
    return folder / "sample.viva"


@pytest.fixture(params=sorted(SAMPLES.iterdir()), ids=lambda archive: archive.name)
def old(request, tmp_path):
    """None of its functions is registered, and its videos are not where they were."""
    with viva.connect(unpack(request.param, tmp_path)) as db:
        yield db


def test_it_gives_the_answers_that_it_gave_with_no_call(old, tmp_path):
    for query, rows in json.loads((tmp_path / "answers.json").read_bytes()).items():
        result = old.sql(query)
        assert [list(map(str, row)) for row in result] == rows, query
        assert not result.stats.calls, query


def test_its_frames_can_be_read_and_its_results_stay_with_a_moved_video(old, tmp_path):
    assert old.ingest("t", tmp_path / "talk.mp4").moved
    old.register_function("again", number_in, returns=int)
    for table, numbers in (("t", range(0, 25, 5)), ("door", range(25))):
        result = old.sql(
            f"SELECT number(frame), again(frame) FROM {table} WHERE time < 1 ORDER BY time"
        )
        assert result.rows() == [(n, n) for n in numbers]
        assert result.stats.calls == {"again": len(numbers)}


def test_its_history_its_receipt_and_its_subscription_go_on(old, tmp_path):
    old.undrop_table("dropped")
    assert old.sql("SELECT x FROM dropped").rows() == [(7,)]
    old.register_function("number", number_in, returns=int, version=1)
    report = old.verify(tmp_path / "receipt.json")
    assert report and not report.unchecked
    assert rows_of(drain(old.subscribe(FOLLOWED, name="guard"))) == [(n,) for n in range(12, 36)]


def test_a_new_database_has_the_schema_of_its_formats_sample(tmp_path):
    def layout_of(file):
        with contextlib.closing(sqlite3.connect(file)) as raw:
            [(number,)] = raw.execute("PRAGMA user_version")
            statements = raw.execute("SELECT sql FROM sqlite_schema WHERE sql NOT NULL")
            return number, sorted(sql.split() for (sql,) in statements)

    viva.connect(tmp_path / "new.viva").close()
    number, schema = layout_of(tmp_path / "new.viva")
    assert layout_of(unpack(SAMPLES / f"{number}.tar.xz", tmp_path)) == (number, schema)
