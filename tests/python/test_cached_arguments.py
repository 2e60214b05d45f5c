"""Warm calls with arguments: each row gets the result of its own arguments, under the stored keys."""

import contextlib
import hashlib
import sqlite3
import struct

import pytest
from footage import make_blank

import viva

FRAMES = 9000  # More than a chunk.


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return make_blank(tmp_path_factory.mktemp("blank") / "blank.mp4", FRAMES // 30)


@pytest.fixture
def db(blank, tmp_path):
    with viva.connect(tmp_path / "a.viva") as database:
        database.ingest("t", blank, metadata={"camera": "north"})
        database.register_function(
            "echo", lambda values: [repr(x) for x in values], returns=str, batch=4096, version=1
        )
        yield database


def echoes(db, argument, rest="FROM t"):
    """Checks each row's result against its argument, and gives the number of calls."""
    result = db.sql(f"SELECT echo({argument}), {argument} {rest}")
    assert len(result) > 0
    assert all(echo == (None if x is None else repr(x)) for echo, x in result)
    return result.stats.calls["echo"]


@pytest.mark.parametrize(
    "argument",
    [
        "frame_number * 7 + {}",
        "time + {}",
        "frame_number // 100 + {}",
        "camera || {}",
        "'q' || (frame_number + {}) % 5",
        "[frame_number, {}]",
        "nullif(frame_number % 3, 0) + {}",
    ],
)
def test_a_changed_argument_never_gets_the_old_result(db, argument):
    old, new = argument.format(1), argument.format(2)
    assert echoes(db, old) > 0
    assert echoes(db, old) == 0
    assert echoes(db, new) > 0
    assert echoes(db, new) == echoes(db, old) == 0  # Each frame now has two results.
    assert echoes(db, old, "FROM t WHERE frame_number % 7 = 3") == 0


def test_one_changed_row_is_the_only_call(db):
    assert echoes(db, "frame_number") == FRAMES
    for row in (0, 4321, 8191, FRAMES - 1):
        assert echoes(db, f"CASE WHEN frame_number = {row} THEN -1 ELSE frame_number END") == 1


def test_tables_of_other_rates_share_results(db, blank):
    db.ingest("sparse", blank, fps=4)
    assert echoes(db, "frame_number", "FROM sparse") == 1200
    assert echoes(db, "frame_number", "FROM sparse") == 0
    assert echoes(db, "frame_number") == FRAMES - 1200
    assert echoes(db, "frame_number", "FROM sparse") == 0


def text_key(text):
    return struct.pack("<BI", 1, len(text)) + text.encode()


LETTERS = "abcdefghij" * 70


@pytest.mark.parametrize(
    ("argument", "key"),
    [
        ("frame_number - 5", lambda n: struct.pack("<Bq", 1, n - 5)),
        ("(frame_number - 5) / -4", lambda n: struct.pack("<Bd", 1, (n - 5) / -4 + 0.0)),
        ("frame_number // 50", lambda n: struct.pack("<Bq", 1, n // 50)),
        (f"substr('{LETTERS}', 1, frame_number)", lambda n: text_key(LETTERS[:n])),
    ],
    ids=["integers", "doubles", "runs", "texts of each length"],
)
def test_the_stored_hashes_are_those_of_the_format(db, tmp_path, argument, key):
    db.sql(f"SELECT echo({argument}) FROM t WHERE frame_number < 700")
    with contextlib.closing(sqlite3.connect(tmp_path / "a.viva")) as raw:
        ((head,),) = raw.execute("SELECT head FROM results")
    hashes = [struct.unpack("<q", hashlib.sha256(key(n)).digest()[:8])[0] for n in range(700)]
    assert struct.pack("<700Q", *(x - min(hashes) for x in hashes)) in head
