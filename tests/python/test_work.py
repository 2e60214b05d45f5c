"""How much is computed and decoded: never twice, cheapest first, and no more than a LIMIT needs."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import start_python
from footage import make_clip, number_in

import viva


@pytest.fixture(scope="module")
def long_clip(tmp_path_factory):
    """Longer than a batch, and than a chunk of the cache. Its numbers wrap at 4096."""
    return make_clip(
        tmp_path_factory.mktemp("long") / "long.mp4", 10_000, size=(48, 24), gop=50
    ).path


def test_results_are_shared_across_columns_tables_and_rates(counted, clip):
    counted.ingest("sparse", clip, fps=5)
    counted.sql("ALTER TABLE sparse ADD n AS number(frame)")
    assert counted.sql("SELECT * FROM sparse").stats.calls == {}
    first = counted.sql("SELECT n, n + 1 FROM sparse WHERE n >= 0 ORDER BY n").stats
    assert (first.calls, first.cached) == ({"number": 24}, {})
    second = counted.sql("SELECT number(frame) FROM t").stats
    assert (second.calls, second.cached) == ({"number": 96}, {"number": 24})
    counted.sql("DROP TABLE t")
    counted.ingest("again", clip)
    third = counted.sql("SELECT number(frame) FROM again").stats
    assert (third.calls, third.cached, third.frames_decoded, third.bytes_fetched) == (
        {},
        {"number": 120},
        0,
        0,
    )


def test_another_process_uses_the_results_with_or_without_the_function(clip, tmp_path):
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", clip)
        db.register_function("number", number_in, returns=int)
        db.sql("SELECT number(frame) FROM t WHERE frame_number < 100")
    child = start_python(
        """
import sys, viva, footage
db = viva.connect(sys.argv[1])
print(db.sql("SELECT sum(number(frame)) FROM t WHERE frame_number < 100").rows())
try:
    db.sql("SELECT number(frame) FROM t")
except viva.FunctionError as error:
    print("register it" in str(error))
db.register_function("number", footage.number_in, returns=int)
print(db.sql("SELECT number(frame) FROM t").stats.calls["number"])
""",
        tmp_path / "a.viva",
    )
    assert child.communicate() == ("[(4950,)]\nTrue\n20\n", "")


@pytest.mark.parametrize("threads", [1, 4])
def test_a_long_scan_decodes_and_computes_each_frame_once(long_clip, tmp_path, threads):
    with viva.connect(threads=threads) as db:
        db.ingest("t", [long_clip, shutil.copy(long_clip, tmp_path / "twin.mp4")])
        db.register_function("number", number_in, returns=int)
        db.register_function("width", lambda frame: frame.shape[1], returns=int)
        sql = "SELECT frame_number, number(frame) FROM t WHERE width(frame) = 48"
        cold = db.sql(sql)
        assert cold.rows() == [(n, n % 4096) for n in range(10_000)] * 2
        assert (cold.stats.calls, cold.stats.frames_decoded) == (
            {"number": 10_000, "width": 10_000},
            10_000,
        )
        assert db.sql(sql).rows() == cold.rows()


def test_copies_in_one_batch_share_calls(counted, clip, tmp_path):
    counted.ingest("t", shutil.copy(clip, tmp_path / "twin.mp4"))
    assert counted.sql("SELECT number(frame) FROM t").stats.calls == {"number": 120}


def test_a_changed_argument_makes_only_its_own_rows_stale(counted):
    counted.register_function("f", lambda frame, k: number_in(frame) + k, returns=int, version="1")
    counted.sql("SELECT f(frame, frame_number) FROM t")
    result = counted.sql("SELECT f(frame, least(frame_number, 109)) FROM t")
    assert result.rows() == [(n + min(n, 109),) for n in range(120)]
    assert result.stats.calls == {"f": 10}
    assert counted.sql("SELECT f(frame, frame_number) FROM t").stats.calls == {}


def test_equal_arguments_share_a_call(clip):
    with viva.connect(threads=1) as db:
        db.ingest("t", clip)
        db.register_function("f", lambda n: -n, returns=int)
        for calls in ({"f": 3}, {}):
            result = db.sql("SELECT f(frame_number % 3) FROM t")
            assert (result.rows(), result.stats.calls) == ([(-(n % 3),) for n in range(120)], calls)
        for calls in ({"f": 1}, {}):
            result = db.sql("SELECT f(count(*)) FROM t")
            assert (result.rows(), result.stats.calls) == ([(-120,)], calls)


def test_what_needs_no_pixels_comes_first(counted):
    counted.register_function("keyframe", lambda n: n % 12 == 0, returns=bool, cost=1)
    stats = counted.sql(
        "SELECT 1 FROM t WHERE number(frame) >= 0 AND keyframe(frame_number) AND time < 2"
    ).stats
    assert (stats.calls, stats.frames_decoded) == ({"keyframe": 50, "number": 5}, 5)


def test_the_cache_comes_before_any_function(counted):
    counted.register_function("free", lambda frame: True, returns=bool, cost=0)
    counted.sql("SELECT number(frame) FROM t")
    assert counted.sql("SELECT 1 FROM t WHERE free(frame) AND number(frame) < 7").stats.calls == {
        "free": 7
    }
    assert counted.sql("SELECT 1 FROM t WHERE free(frame) OR number(frame) < 110").stats.calls == {
        "free": 10
    }


def test_a_video_that_is_ruled_out_is_not_touched(counted, tmp_path):
    other = make_clip(tmp_path / "other.mp4", 5).path
    counted.ingest("t", other, metadata={"site": "south"})
    other.write_bytes(b"no longer a video")
    assert counted.sql("SELECT count(number(frame)) FROM t WHERE site IS NULL").rows() == [(120,)]


def test_predicates_are_ordered_by_selectivity(db, long_clip):
    db.ingest("t", long_clip)
    db.register_function(
        "most", lambda f: number_in(f) % 10 != 0, returns=bool, cost=0.01, version="1"
    )
    db.register_function(
        "few", lambda f: number_in(f) % 10 == 1, returns=bool, cost=0.01, version="1"
    )
    result = db.sql(
        "SELECT count(*) FROM t WHERE most(frame) AND few(frame) AND frame_number < 4000"
    )
    assert result.rows() == [(400,)]
    assert result.stats.calls.total() < 1.02 * (4000 + 400)


def test_predicates_are_ordered_by_measured_cost(counted):
    counted.register_function("slow", lambda frame: time.sleep(0.02) or True, returns=bool)
    result = counted.sql("SELECT count(*) FROM t WHERE slow(frame) AND number(frame) % 12 = 0")
    assert result.rows() == [(10,)]
    assert result.stats.calls["slow"] < 20


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("sql", "needed"),
    [
        ("SELECT time FROM t WHERE number(frame) % 10 = 9 LIMIT 3", 30),
        ("SELECT time FROM t WHERE plain(frame_number) % 10 = 9 LIMIT 3", 30),
        ("SELECT DISTINCT number(frame) // 100 FROM t LIMIT 3", 201),
        ("SELECT time_window FROM t WHERE number(frame) BETWEEN 20 AND 39 LIMIT 1", 41),
        ("SELECT time_window(gap => 1) FROM t WHERE number(frame) BETWEEN 20 AND 39 LIMIT 1", 66),
        ("SELECT * FROM (SELECT number(frame) AS n FROM t) WHERE n > 50 LIMIT 1", 52),
    ],
)
def test_limit_stops_early(long_clip, sql, needed, threads):
    with viva.connect(threads=threads) as db:
        db.ingest("t", long_clip)
        db.register_function("number", number_in, returns=int)
        db.register_function("plain", lambda n: n, returns=int)
        cold = db.sql(sql)
        # `needed` is what reading from the start takes, which is a part of every search.
        assert cold.stats.calls.total() <= 4.5 * needed + 4 * threads
        warm = db.sql(sql)
        assert (len(warm), warm.stats.calls) == (len(cold), {})


def test_outputs_are_computed_only_for_the_rows_returned(counted):
    result = counted.sql("SELECT number(frame) FROM t ORDER BY time DESC LIMIT 12 OFFSET 12")
    assert result.rows() == [(n,) for n in range(107, 95, -1)]
    assert (result.stats.calls, result.stats.frames_decoded) == ({"number": 12}, 12)
    assert counted.sql("SELECT count(*) FROM (SELECT number(frame) FROM t)").stats.calls == {}
    assert counted.sql("SELECT number(frame) FROM t LIMIT 0").stats.calls == {}
    assert counted.sql("EXPLAIN SELECT number(frame) FROM t").stats.calls == {}


def test_branches_filters_and_unnest_add_no_calls(counted):
    counted.register_function("other", lambda frame: 1, returns=int)
    result = counted.sql(
        "SELECT CASE WHEN frame_number < 10 THEN number(frame) ELSE other(frame) END FROM t"
    )
    assert (result.stats.calls, result.stats.frames_decoded) == ({"number": 10, "other": 110}, 120)
    assert counted.sql(
        "SELECT sum(number(frame)) FILTER (WHERE frame_number < 15) FROM t"
    ).stats.calls == {"number": 5}

    counted.register_function(
        "plus", lambda frame, k: number_in(frame) + k, returns=int, version="1"
    )
    for calls in ({"plus": 240}, {}):
        result = counted.sql("SELECT plus(frame, unnest([0, 1000, 0])) FROM t")
        assert result.rows() == [(n + k,) for n in range(120) for k in (0, 1000, 0)]
        assert (result.stats.calls, result.stats.frames_decoded) == (calls, 120 if calls else 0)


def test_threads_share_a_database(counted):
    def ask(k):
        counted.sql(f"ALTER TABLE t ADD c{k} AS number(frame) % {k}")
        return counted.sql(f"SELECT sum(c{k}) FROM t").rows()

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(ask, range(2, 20))) == [
            [(sum(n % k for n in range(120)),)] for k in range(2, 20)
        ]
