"""Several queries at once, beside each on its own."""

import shutil
from collections import Counter

import pytest
from footage import number_in

import viva
from viva import call, col


def ten_queries(db):
    for i in range(10):
        db.register_function(
            f"f{i}", lambda frame, i=i: number_in(frame) % (i + 2), returns=int, version=i
        )
    return [f"SELECT count(*) FROM t WHERE f{i}(frame) = 1" for i in range(10)]


def total(results, field):
    return sum(getattr(result.stats, field) for result in results)


def test_ten_functions_decode_and_read_what_one_does(counted):
    queries = ten_queries(counted)
    together = counted.run_many(queries)
    counted.drop_cache()
    alone = [counted.sql(query) for query in queries]
    for ours, theirs in zip(together, alone, strict=True):
        assert (ours.rows(), ours.stats.calls, ours.stats.cached) == (
            theirs.rows(),
            theirs.stats.calls,
            {},
        )
    assert total(together, "frames_decoded") == alone[0].stats.frames_decoded == 120
    assert total(together, "bytes_fetched") <= 1.2 * alone[0].stats.bytes_fetched


def test_they_fetch_once_what_the_block_cache_cannot_hold(s3, tmp_path):
    with viva.connect(video_cache=tmp_path / "blocks", video_cache_bytes=8 << 20) as db:
        db.ingest("t", "s3://videos/long.mp4", fps=1)
        queries = [f"{query} AND time < 60" for query in ten_queries(db)]
        one = db.sql(queries[0])
        db.drop_cache()
        shutil.rmtree(tmp_path / "blocks")
        together = db.run_many(queries)
        assert 8 << 20 < total(together, "bytes_fetched") <= 1.2 * one.stats.bytes_fetched
        assert total(together, "frames_decoded") <= 1.2 * one.stats.frames_decoded


def test_any_mix_gives_the_same_answers_for_no_more_calls(counted, clip):
    db = counted
    db.ingest("slow", clip, fps=5)
    db.import_table("wanted", {"k": [3, 50, 77]})
    db.register_function("twice", lambda frame: 2 * number_in(frame), returns=int)
    db.register_function(
        "boxes",
        lambda frame: [viva.Detection("car", 0.9, (0, 0, 0.5, 0.5))],
        returns=list[viva.Detection],
    )
    db.sql("CREATE EXPLICIT HINT calm FOR t AS number(frame) > 60 STABLE FOR 1 SECONDS")
    queries = [
        "SELECT twice(frame) FROM t WHERE time < 1 AND number(frame) % 2 = 0",
        "SELECT twice(frame) FROM t WHERE frame_number IN (SELECT k FROM wanted)",
        "SELECT k, number(frame) FROM t JOIN wanted ON frame_number = k + 1",
        "SELECT time_window FROM t WHERE number(frame) > 60 USING HINT calm",
        "SELECT track(boxes(frame))[1].track_id FROM t WHERE time > 4",
        "SELECT number(frame) FROM t ORDER BY time DESC LIMIT 2",
        "SELECT sum(number(frame)) FROM slow",
        "SELECT max(twice(frame)) FROM slow AT (TIMESTAMP => now())",
        "SELECT count(*) FROM wanted",
    ]
    built = db.table("t").where(col("time") > 4.5).select(call("twice", col("frame")))
    together = db.run_many([*queries, built])
    db.drop_cache()
    alone = [*map(db.sql, queries), built.run()]
    for ours, theirs in zip(together, alone, strict=True):
        assert (ours.rows(), ours.guarantee) == (theirs.rows(), theirs.guarantee)
    calls = [sum((x.stats.calls for x in results), Counter()) for results in (together, alone)]
    assert calls[0]["twice"] == calls[1]["twice"] and calls[0]["number"] < 120
    assert db.verify(together[0].receipt)


def test_a_mistake_names_its_query_and_runs_nothing(counted):
    with pytest.raises(viva.QueryError, match="query 2: .*nmber"):
        counted.run_many(["SELECT number(frame) FROM t", "SELECT nmber(frame) FROM t"])
    assert counted.show_cache().rows() == [] and counted.run_many([]) == []
    with viva.connect() as other, pytest.raises(viva.QueryError, match="this database"):
        counted.run_many([other.table("t")])
