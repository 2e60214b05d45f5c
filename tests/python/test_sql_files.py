"""Runs tests/sql/*.test, each on a fresh database. Records stand between blank lines:

    statement ok          statement error          query
    <SQL>                 <SQL>                    <SQL>
                          ----                     ----
                          <part of the message>    <a line for each row, with " | " between values>

Table t has two videos, whose frames are numbered 0 to 19 and 100 to 109, at 10 a second.
number(frame) reads that number, and seen(frame) gives the detections below.
"""

import os

import pytest
from conftest import ROOT
from footage import make_clip, number_in

import viva


def seen(frame) -> list[viva.Detection] | None:
    number = number_in(frame)
    spans = [("bus", 0.9, range(3, 8)), ("car", 0.6, range(6, 12)), ("bus", 0.7, range(15, 103))]
    found = [
        viva.Detection(label, score, (0, 0.25, 0.5, 1))
        for label, score, span in spans
        if number in span
    ]
    return None if number == 109 else found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sql")
    make_clip(folder / "a.mp4", 20, rate=10)
    make_clip(folder / "b.mp4", 10, rate=10, first=100)
    return folder


def show(value):
    if isinstance(value, viva.Window):
        return f"{value.video} {value.start:g}-{value.end:g}"
    if isinstance(value, viva.Detection):
        return f"{value.label}:{value.score}"
    if isinstance(value, list):
        return f"[{', '.join(map(show, value))}]"
    return "NULL" if value is None else str(round(value, 9) if isinstance(value, float) else value)


@pytest.mark.parametrize(
    "file", sorted((ROOT / "tests/sql").glob("*.test")), ids=lambda file: file.stem
)
def test_file(db, folder, file):
    db.ingest(
        "t", folder, metadata=lambda path: {"channel": "CNN" if path.endswith("a.mp4") else "BBC"}
    )
    db.register_function("number", number_in, returns=int)
    db.register_function("seen", seen, version="1")
    for record in file.read_text(encoding="utf-8").strip().split("\n\n"):
        kind, *lines = [line for line in record.splitlines() if not line.startswith("#")]
        sql, _, expected = "\n".join(lines).partition("\n----")
        if kind == "statement error":
            with pytest.raises(viva.QueryError) as caught:
                db.sql(sql)
            assert expected.strip() and expected.strip("\n") in str(caught.value), sql
            continue
        assert kind in ("statement ok", "query")
        rows = [" | ".join(map(show, row)).replace(f"{folder}{os.sep}", "") for row in db.sql(sql)]
        assert rows == expected.splitlines()[1:], sql
