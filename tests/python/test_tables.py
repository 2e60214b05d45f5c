"""Ordinary tables, changes to videos, and results on their way out."""

import datetime
import decimal
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest
from footage import make_clip, number_in

import viva
from viva import col

MIXED = pa.table(
    {
        "small": pa.array([9, -1, None], pa.int8()),
        "large": pa.array([9, 2**63 - 1, 0], pa.uint64()),
        "real": pa.array([9, 0.5, None], pa.float32()),
        "money": [None, decimal.Decimal("1.25"), decimal.Decimal("2.50")],
        'it\'s a "name"': pa.array(["x", "été", None]).dictionary_encode(),
        "truth": [None, True, False],
        "day": [None, datetime.date(1969, 12, 31), None],
        "time": pa.array([0, 1_500_000_000, None], pa.timestamp("ns")),
        "lists": [[9], [1, None], None],
        "nested": [None, {"a": ["x"], "b": 1.5}, {"a": [], "b": None}],
    }
).slice(1)
ROWS = [
    (
        -1,
        2**63 - 1,
        0.5,
        1.25,
        "été",
        True,
        datetime.date(1969, 12, 31),
        datetime.datetime(1970, 1, 1, 0, 0, 1, 500_000),
        [1, None],
        {"a": ["x"], "b": 1.5},
    ),
    (None, 0, None, 2.5, None, False, None, None, None, {"a": [], "b": None}),
]


@pytest.mark.parametrize("form", ["Arrow", "Parquet", "Polars", "pandas", "DuckDB"])
def test_rows_come_in_and_outlast_the_connection(tmp_path, form):
    pyarrow.parquet.write_table(MIXED, tmp_path / "s3:x.PARQUET")
    source = {
        "Arrow": MIXED,
        "Parquet": tmp_path / "s3:x.PARQUET",
        "Polars": pl.from_arrow(MIXED),
        "pandas": MIXED.to_pandas(types_mapper=pd.ArrowDtype),
        "DuckDB": duckdb.from_arrow(MIXED),
    }[form]
    with viva.connect(tmp_path / "db") as db:
        db.import_table("r", source)
    with viva.connect(tmp_path / "db", read_only=True) as db:
        result = db.table("r").run()
        assert (result.columns, result.rows()) == (MIXED.column_names, ROWS)
        with pytest.raises(viva.StorageError, match="read-only"):
            db.sql("DELETE FROM r")


def test_a_dataframe_keeps_its_named_index_and_its_gaps(db):
    frame = pd.DataFrame({"plate": ["007", None], 3: [np.nan, 1.5]}).set_index("plate")
    db.import_table("r", frame)
    assert db.sql('SELECT plate, "3" FROM r').rows() == [("007", None), (None, 1.5)]


@pytest.mark.parametrize("way", [lambda result: result, viva.Result.to_pandas, pl.DataFrame])
def test_windows_and_detections_come_back_as_they_went(counted, way):
    found = [viva.Detection("bus", 0.7, viva.Box(0, 0, 0.5, 1))]
    result = counted.sql(
        "SELECT time_window, ? AS found, INTERVAL 1 HOUR FROM t WHERE time < 1", [found]
    )
    counted.import_table("r", way(result))
    back = counted.sql("SELECT * FROM r WHERE found = 'bus'")
    assert (back.types, back.rows()) == (result.types, result.rows())


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("missing.csv", "missing.csv"),
        (42, "no path, DataFrame"),
        ({"a": [1, "x"]}, "cannot import this dict"),
        ({"a": [b"bytes"]}, "column a: VIVA has no type"),
        (pa.table({"a": pa.array([2**63], pa.uint64())}), "column a: .* does not fit"),
        ({"a": [datetime.date(2024, 1, 1), datetime.datetime(2024, 1, 1, 12)]}, "mixes dates"),
        ({"a": [2**70]}, "cannot import"),
        (pd.DataFrame({"a": pd.period_range("2024-01", periods=1)}), "no type for"),
        ({}, "1 to 2000 columns"),
    ],
)
def test_a_failed_import_keeps_the_old_table(db, source, message):
    db.import_table("r", {"a": [1]})
    with pytest.raises(viva.QueryError, match=message):
        db.import_table("r", source, replace=True)
    assert db.table("r").run().rows() == [(1,)]


def test_a_column_of_nulls_takes_values_later(db):
    db.import_table("imported", {"k": [1, 2], "note": [None, None]})
    db.sql("CREATE TABLE made AS SELECT k, NULL AS note, {'a': NULL} AS s FROM imported")
    for table in ("imported", "made"):
        db.sql(f"UPDATE {table} SET note = 5 WHERE k = 1; INSERT INTO {table} (note) VALUES ('x')")
        assert db.sql(f"SELECT note FROM {table}").rows() == [("5",), (None,), ("x",)]


def test_the_builder_changes_tables(db):
    db.create_table("r", {"k": "BIGINT", "v": "TEXT"})
    assert db.values([[1, "a"], [2, "b"], [3, "c"]]).insert_into("r") == 3
    assert db.table("r").where(col("k") == 3).select(col("k") + 1).insert_into("r", "k") == 1
    assert db.table("r").where(col("k") < 3).update(v=col("v").concat("'")) == 2
    assert db.table("r").alias("x").where(col("x", "k") == 2).delete() == 1
    assert db.table("r").create_table("copy") == 3
    assert db.table("copy").run().rows() == [(1, "a'"), (3, "c"), (4, None)]
    with pytest.raises(viva.QueryError, match="name one table"):
        db.table("r").limit(1).delete()


def test_writers_at_once_lose_nothing(tmp_path):
    with viva.connect(tmp_path / "db") as db:
        db.sql("CREATE TABLE r AS SELECT 0 AS k, 0 AS n")

    def work(worker):
        with viva.connect(tmp_path / "db", threads=1) as db:
            for _ in range(20):
                db.sql("INSERT INTO r VALUES (?, 1); UPDATE r SET n = n + 1 WHERE k = 0", [worker])

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(work, [1, 2, 3]))
    with viva.connect(tmp_path / "db") as db:
        assert db.sql("SELECT sum(n) FROM r GROUP BY k ORDER BY k").rows() == [
            (60,),
            (20,),
            (20,),
            (20,),
        ]
    raw = sqlite3.connect(tmp_path / "db")
    assert (
        raw.execute(
            "SELECT count(*) FROM entries WHERE kind = 'rows' AND removed IS NULL"
        ).fetchone()[0]
        <= 6
    )
    raw.close()


def test_damaged_rows_are_an_error(tmp_path):
    with viva.connect(tmp_path / "db") as db:
        db.import_table("r", {"a": [1, 2]})
    with sqlite3.connect(tmp_path / "db") as raw:
        raw.execute("UPDATE table_chunks SET data = zeroblob(length(data) + 1)")
    raw.close()
    with viva.connect(tmp_path / "db") as db, pytest.raises(viva.StorageError, match=r"r\.a"):
        db.table("r").run()


def test_a_deleted_video_keeps_its_file_and_its_results(counted, clip, tmp_path):
    other = make_clip(tmp_path / "other.mp4", 5, first=500).path
    counted.ingest("t", other)
    assert counted.sql(
        "DELETE FROM t WHERE video IN (SELECT video FROM t WHERE number(frame) = 502)"
    ).rows() == [(1,)]
    assert counted.sql("SELECT video FROM videos(t)").rows() == [(str(clip),)]
    counted.ingest("t", other)
    counted.add_metadata("t", "site", "TEXT")
    assert counted.videos("t").where(col("frames") == 5).update(site="gate") == 1
    again = counted.sql("SELECT max(number(frame)) FROM t WHERE site = 'gate'")
    assert (again.rows(), again.stats.calls) == ([(504,)], {})


def test_a_result_too_large_for_memory_reads_in_batches(db):
    numbers = f"unnest({list(range(1000))})"
    columns = ", ".join(f"a * {i} + b" for i in range(12))
    result = db.sql(
        f"SELECT a * 1000 + b AS n, a % 3 = 0, [b]::TEXT[], {columns} FROM {numbers} a, {numbers} b"
    )
    db.close()
    seen = 0
    for batch in result.batches():
        assert len(batch) <= 16_384
        assert np.array_equal(batch["n"], np.arange(seen, seen + len(batch)))
        seen += len(batch)
    assert batch.slice(len(batch) - 1).to_pylist()[0]["CAST([b] AS TEXT[])"] == ["999"]
    assert seen == len(result) == pl.DataFrame(result)["n"].n_unique() == 1_000_000


def test_iterating_decodes_a_few_frames_at_a_time(counted, monkeypatch):
    result = counted.sql("SELECT frame_number, frame FROM t")
    decode, asked = viva._engine.Result.decode, []
    monkeypatch.setattr(
        viva._engine.Result,
        "decode",
        lambda self, frames, bar: asked.append(len(frames)) or decode(self, frames, bar),
    )
    assert [number_in(frame) - number for number, frame in result] == [0] * 120
    assert asked == [32, 32, 32, 24]
