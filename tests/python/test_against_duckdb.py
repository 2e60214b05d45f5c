"""Whatever the plan, the threads and the state of the cache, the answer is the brute-force one."""

import random

import duckdb
import oracle
import pytest
from random_builder import random_relation
from random_joins import SOURCES, JoinGenerator
from random_sql import Generator, dialects

import viva

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    return oracle.make_videos(tmp_path_factory.mktemp("oracle"))


@pytest.fixture(scope="module")
def duck(clips):
    return oracle.materialise(clips)


@pytest.fixture(params=[1, 4], ids=["1 thread", "4 threads"])
def table(request, clips):
    with viva.connect(threads=request.param) as db:
        oracle.fill(db, clips)
        yield db


def answers(db, sql, name):
    """Cold, partly cached, and warm."""
    oracle.register(db, f"{name} cold")
    yield db.sql(sql)
    oracle.register(db, f"{name} partly cached")
    rng = random.Random(name)
    for column in oracle.COLUMNS:
        db.sql(
            f"SELECT {column} FROM t WHERE frame_number // ? % 3 = ?",
            [rng.choice([1, 7]), rng.randrange(4)],
        )
    yield db.sql(sql)
    warm = db.sql(sql)
    # A search may now give other windows, whose selected columns it has yet to compute.
    assert warm.stats.calls == {} or ("time_window" in sql and sql.endswith("LIMIT 3")), sql
    yield warm


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("kind", [Generator, JoinGenerator])
def test_random_queries(table, duck, kind, seed):
    generator = kind(seed)
    for i in range(40):
        ours, theirs, ordered = generator.query()
        arrange = list if ordered else lambda rows: sorted(rows, key=repr)
        expected = arrange(oracle.comparable(duck.execute(theirs).fetchall()))
        for result in answers(table, ours, f"{seed} {i}"):
            assert arrange(oracle.comparable(result.rows())) == expected, ours


@pytest.mark.parametrize(
    "sql",
    [
        (
            "SELECT a.frame_number, b.frame_number, a.w, b.w FROM t a JOIN t b "
            "ON a.video = b.video AND b.frame_number = a.frame_number + 1 WHERE a.n > b.n OR b.b"
        ),
        (
            "SELECT a.frame_number, b.n, coalesce(b.w, '?') FROM t a LEFT JOIN t b "
            "ON a.n = b.frame_number AND a.site = b.site AND b.s > 0.5"
        ),
        "SELECT a.n, b.n, c.w FROM t a JOIN t b USING (w, lane) JOIN t c ON c.frame_number = b.n AND c.b",
        "SELECT video, frame_number FROM t SEMI JOIN t AS u USING (video, n)",
        (
            "SELECT n FROM t a WHERE EXISTS (SELECT 1 FROM t WHERE t.n = a.n + 1 AND "
            "EXISTS (SELECT 1 FROM alerts WHERE a_n = t.lane AND a_id > a.n))"
        ),
        "SELECT a_id, (SELECT w FROM t WHERE frame_number = a_id AND site = a_site AND lane = 1) FROM alerts",
        "SELECT w, count(*) FROM t GROUP BY w HAVING count(*) - 10 IN (SELECT a_id FROM alerts)",
        "SELECT *, g.* FROM (SELECT a_site AS g_site, a_id FROM alerts) LEFT JOIN gps g USING (g_site)",
        "SELECT n IN (SELECT a_n FROM alerts), count(*) FROM t GROUP BY n IN (SELECT a_n FROM alerts)",
        "SELECT a_n + 1 AS k FROM alerts WHERE EXISTS (SELECT 1 FROM gps WHERE g_speed = k)",
        "SELECT n FROM t b WHERE EXISTS (SELECT 1 FROM t c WHERE c.time < b.time AND c.n = b.n)",
        "SELECT * FROM (VALUES ({'a': 1, 'b': NULL}), ({'a': NULL, 'b': 'x'})) v(s), alerts",
        "SELECT a_id, g_time, n FROM alerts, gps, t WHERE a_n = g_speed AND g_time = time AND b",
        "SELECT sum(n) OVER (PARTITION BY video ORDER BY timestamp RANGE INTERVAL 1 SECOND PRECEDING) FROM t",
    ],
)
def test_chosen_joins(table, duck, sql):
    expected = sorted(oracle.comparable(duck.execute(sql).fetchall()), key=repr)
    assert expected
    for result in answers(table, sql, "chosen"):
        assert sorted(oracle.comparable(result.rows()), key=repr) == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_a_built_query_means_its_own_sql(clips, duck, seed):
    rng = random.Random(seed)
    with viva.connect() as db:
        oracle.fill(db, clips)
        for _ in range(60):
            relation = random_relation(db, rng)
            sql = relation.to_sql()
            built, parsed = relation.run(), db.sql(sql)
            assert (built.columns, built.types) == (parsed.columns, parsed.types), sql
            rows = oracle.comparable(built.rows())
            assert rows == oracle.comparable(parsed.rows()), sql
            expected = oracle.comparable(duck.execute(sql).fetchall())
            assert sorted(rows, key=repr) == sorted(expected, key=repr), sql


@pytest.mark.parametrize("seed", SEEDS)
def test_random_changes(db, seed):
    rng = random.Random(seed)
    duck = duckdb.connect()
    statements = ["CREATE TABLE r (k BIGINT, v TEXT, xs DOUBLE[])"]
    for _ in range(40):
        k, count = rng.randrange(7), rng.choice([1, 1, 3, 150])
        numbers = f"(SELECT unnest({list(range(count))}) AS i)"
        statements.append(
            rng.choice(
                [
                    f"INSERT INTO r VALUES ({k}, 'one', [0.5]), ('{k}', NULL, NULL)",
                    f"INSERT INTO r (v, k) SELECT a.i || '-' || b.i, a.i FROM {numbers} a, {numbers} b",
                    f"INSERT INTO r SELECT k + 1, v, xs FROM r WHERE k = {k}",
                    f"DELETE FROM r WHERE k % 7 = {k} OR v LIKE '{k}%'",
                    f"DELETE FROM r WHERE k + 1 NOT IN (SELECT k FROM r WHERE k > {k})",
                    f"UPDATE r SET v = k, k = len(v), xs = [k, NULL] WHERE k > {k * 20}",
                    f"CREATE OR REPLACE TABLE r AS SELECT * FROM r WHERE k <> {k}",
                ]
            )
        )
    summary = "SELECT k, count(*), min(v), sum(len(v)), sum(xs[1]) FROM r WHERE k >= 2 GROUP BY k ORDER BY k"
    for statement in statements:
        assert db.sql(statement).rows() == (duck.execute(statement).fetchall() or [(0,)]), statement
        assert db.sql(summary).rows() == duck.execute(summary).fetchall(), statement


@pytest.mark.parametrize("seed", SEEDS)
def test_random_windows_of_a_join(table, duck, seed):
    """Each alert has the windows that it would have alone."""
    generator = JoinGenerator(seed)
    for i in range(10):
        ours, theirs = dialects(generator.rng.choice(SOURCES["alerts"][2]) + " AND a_id < 9")
        sql = f"SELECT time_window, a_id, count(*), max(s) FROM t JOIN alerts ON {ours}"
        rows = duck.execute(
            f"SELECT video, time, time + duration, a_id, a_id, s FROM t JOIN alerts ON {theirs} "
            "ORDER BY a_id, video, time"
        ).fetchall()
        expected = sorted(merge(rows, 0, 0), key=repr)
        for result in answers(table, sql, f"{seed} {i}"):
            assert sorted(oracle.comparable(result.rows()), key=repr) == expected, sql
        oracle.register(table, f"{seed} {i} limited")
        assert_some_of(table.sql(sql + " LIMIT 4").rows(), result.rows(), 4, sql)


def assert_some_of(got, every, limit, sql):
    """Without ORDER BY, a LIMIT gives any of the rows, in any order."""
    assert len(got) == min(limit, len(every)), sql
    assert all(got.count(row) <= every.count(row) for row in got), sql


def merge(rows, gap, least):
    """Rows are (video, start, end, key, shown, score). Gives each window's first row's values."""
    windows = []
    for row in rows:
        last = windows[-1][-1] if windows else None
        if last and (last[0], last[3]) == (row[0], row[3]) and row[1] - last[2] <= gap:
            windows[-1].append(row)
        else:
            windows.append([row])
    return [
        (
            (w[0][0], w[0][1], w[-1][2]),
            w[0][4],
            len(w),
            max((r[5] for r in w if r[5] is not None), default=None),
        )
        for w in windows
        if w[-1][2] - w[0][1] >= least
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_random_windows(table, duck, seed):
    generator = Generator(seed)
    rng = generator.rng
    labels = "list_sort(list_distinct(list_transform(objects, lambda o: o.label)))"
    for i in range(15):
        ours, theirs = dialects(generator.expression("bool"))
        gap, least = rng.choice([0, 0, 0.125, 0.5]), rng.choice([0, 0, 0.25])
        shown, key = rng.choice([("1", "1"), ("b", "b"), ("w", "w"), ("objects", labels)])
        rows = duck.execute(
            f"SELECT video, time, time + duration, {key}, {shown}, s FROM t WHERE {theirs}"
        ).fetchall()
        sql = f"SELECT time_window(gap => {gap}, min_duration => {least}), {shown}, count(*), max(s) FROM t WHERE {ours}"
        expected = merge(rows, gap, least)
        if rng.random() < 0.3:
            sql += " HAVING count(*) > 1"
            expected = [window for window in expected if window[2] > 1]
        limit = len(expected) + 1
        if rng.random() < 0.4:
            limit = 3
            sql += " LIMIT 3"
        for result in answers(table, sql, f"{seed} {i}"):
            got = result.rows()
            if shown == "objects":
                got = [
                    (w, found and [{"label": d.label, "score": d.score} for d in found], *rest)
                    for w, found, *rest in got
                ]
            assert_some_of(got, expected, limit, sql)


@pytest.mark.parametrize("gap", [None, 0, 0.3, 1])
@pytest.mark.parametrize("count", [1, 4, 100])
def test_best_moments(table, duck, gap, count):
    best = []
    for video, start, end in duck.execute(
        "SELECT video, time, time + duration FROM t ORDER BY s DESC, rowid"
    ).fetchall():
        if all(
            video != other or abs(start - at) >= (2 if gap is None else gap)
            for other, at, _ in best
        ):
            best.append((video, start, end))
    window = "time_window" if gap is None else f"time_window(gap => {gap})"
    assert [
        moment for (moment,) in table.sql(f"SELECT {window} FROM t ORDER BY s DESC LIMIT {count}")
    ] == best[:count]
