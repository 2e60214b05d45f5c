"""Whatever the plan, the threads and the state of the cache, the answer is the brute-force one."""

import random

import oracle
import pytest
from random_sql import Generator, dialects

import viva

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 20))]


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
    assert warm.stats.calls == {}, sql
    yield warm


@pytest.mark.parametrize("seed", SEEDS)
def test_random_queries(table, duck, seed):
    generator = Generator(seed)
    for i in range(40):
        ours, theirs, ordered = generator.query()
        arrange = list if ordered else lambda rows: sorted(rows, key=repr)
        expected = arrange(oracle.comparable(duck.execute(theirs).fetchall()))
        for result in answers(table, ours, f"{seed} {i}"):
            assert arrange(oracle.comparable(result.rows())) == expected, ours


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
        if rng.random() < 0.4:
            sql += " LIMIT 3"
            expected = expected[:3]
        for result in answers(table, sql, f"{seed} {i}"):
            got = result.rows()
            if shown == "objects":
                got = [
                    (w, found and [{"label": d.label, "score": d.score} for d in found], *rest)
                    for w, found, *rest in got
                ]
            assert got == expected, sql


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
