"""The builder, parameters, limits on size, and the forms of a result."""

import datetime

import duckdb
import numpy as np
import pytest
from footage import number_in

import viva
from viva import call, col, lit

N = col("frame_number")
COUNT = call("count", viva.star())


@pytest.mark.parametrize(
    ("build", "sql"),
    [
        (
            lambda t: t.select("time", N).where((N > 3) & ~(N >= 6)),
            "SELECT time, frame_number FROM t WHERE frame_number IN (4, 5)",
        ),
        (lambda t: t.where(N.between(5, 50)).where(N % 2 == 0).select(COUNT), "SELECT 23"),
        (
            lambda t: t.where(N.isin(1, 2) | N.isin([7])).select(["time"]),
            "SELECT time FROM t WHERE frame_number IN (1, 2, 7)",
        ),
        (
            lambda t: t.select(1 - N, -N, 7 // (N + 1), np.int64(2) * N / 4).limit(1, 2),
            "SELECT -1, -2, 2, 1.0",
        ),
        (
            lambda t: (
                t.group_by(N // 50)
                .select(k=N // 50, n=COUNT)
                .having(col("n") > 20)
                .order_by(col("k").desc())
            ),
            "SELECT frame_number // 50, count(*) FROM t WHERE frame_number < 100 GROUP BY 1 ORDER BY 1 DESC",
        ),
        (lambda t: t.select(N % 3).distinct().subquery().select(COUNT), "SELECT 3"),
        (lambda t: t.select(call("count", N % 7).distinct()), "SELECT 7"),
        (
            lambda t: t.limit(3).select(
                viva.case((N == 0, "a"), (N == 1, "b"), otherwise=N.cast("varchar")),
                lit("x").try_cast("INT"),
                lit(["1"]).cast("DOUBLE[]"),
                lit("É").ilike("é"),
                viva.struct(n=N, end={"it's": 1}),
                call("list_filter", [0, 1], viva.lambda_("x", col("x") < N)),
                call("left", "abc", N),
            ),
            """SELECT ['a', 'b', '2'][n + 1], NULL, [1.0], TRUE, {'n': n, 'end': {'it''s': 1}},
            [0, 1][:n], substr('abc', 1, n) FROM (SELECT unnest([0, 1, 2]) AS n)""",
        ),
        (
            lambda t: t.where(N < 4).select(
                call("sum", N).over(order_by="time", rows=(-1, None)),
                call("rank").over(partition_by=[N % 2], order_by=N.desc()),
                COUNT.filter(N > 1).over(order_by=N, range=(0, 1)),
            ),
            "SELECT unnest([6, 6, 6, 5]), unnest([2, 2, 1, 1]), unnest([0, 1, 2, 1])",
        ),
        (
            lambda t: (
                t.select(N)
                .limit(1)
                .union_all(t.select("time").limit(1, 1))
                .union_all(t.select(COUNT))
                .order_by(N.desc())
            ),
            "SELECT 120 UNION ALL SELECT 0.04 UNION ALL SELECT 0",
        ),
        (lambda t: t.limit(10).where(N > 6).select(COUNT), "SELECT 3"),
        (lambda t: t.select(x=N * 2).select(call("max", col("x"))), "SELECT 238"),
        (
            lambda t: t.limit(None, 118).select(call("number", col("frame"))),
            "SELECT frame_number FROM t OFFSET 118",
        ),
        (
            lambda t: t.select(1 // N).order_by((1 // N).desc().nulls_first()).limit(2),
            "SELECT 1 // frame_number FROM t LIMIT 2",
        ),
        (
            lambda t: t.where(N % 10 < 5).select(call("time_window", gap=0.2).field("end")),
            "SELECT time_window(gap => 0.2).end FROM t WHERE frame_number % 10 < 5",
        ),
        (
            lambda t: t.select(
                col("video").like("%.mp4"),
                lit("a%").like("a!%", "!"),
                lit(None).is_null(),
                N.is_not_null(),
                N.is_distinct_from(None),
                lit("a").concat(N),
                lit([4, 5]).at(-1),
            ).limit(1),
            "SELECT TRUE, TRUE, TRUE, TRUE, TRUE, 'a0', 5",
        ),
    ],
)
def test_builder_agrees_with_sql_and_with_its_own_text(counted, build, sql):
    relation = build(counted.table("t"))
    result, reparsed = relation.run(), counted.sql(relation.to_sql())
    assert result.rows() == counted.sql(sql).rows()
    assert (result.columns, result.rows()) == (reparsed.columns, reparsed.rows())


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        -(2**63),
        0.1,
        -1e300,
        float("inf"),
        "'; DROP TABLE t; --\0é",
        [1, None],
        datetime.date(999, 1, 2),
    ]
    + [datetime.datetime(1969, 12, 31, 23, 59, 59, 999_999)],
)
def test_constants_stay_what_they_are(counted, value):
    name = 'a "b"; select'
    counted.add_column("t", name, lit(value))
    relation = counted.table("t").select(name, lit(value)).limit(1)
    assert relation.run().rows() == counted.sql(relation.to_sql()).rows() == [(value, value)]
    assert counted.sql("SELECT $2, $1", [0, value]).rows() == [(value, 0)]


def test_statements(counted):
    counted.add_column("t", "n", call("number", col("frame")))
    assert counted.describe("t").rows()[-1] == ("n", "BIGINT", "number(frame)")
    assert counted.videos("t").select("frames", "fps").run().rows() == [(120, 25.0)]
    assert "call number" in str(counted.table("t").where(col("n") > 1).explain())
    counted.drop_column("t", "n")
    counted.drop_function("number")
    counted.drop_table("t")
    assert counted.show_tables().rows() == counted.show_models().rows() == []


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda db: db.table("t").where(1 < N < 5), "parentheses"),
        (lambda db: db.table("t").where("time > 5"), "not the text"),
        (lambda db: db.table("t").select("tiem").run(), 'did you mean "time"'),
        (lambda db: db.table("t").limit(-1).run(), "negative"),
        (lambda db: db.sql("SELECT ?, ?", [1]), "parameter 2 has no value"),
        (lambda db: db.sql("SELECT ?", [1, 2]), "takes 1"),
        (lambda db: db.sql("SELECT ?", "ab"), "must be a list"),
        (lambda db: db.sql("SELECT ?", [[1, "a"]]), "mixes"),
        (lambda db: viva.connect(threads=0), "threads"),
    ],
)
def test_mistakes(counted, mistake, message):
    with pytest.raises(viva.QueryError, match=message):
        mistake(counted)


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT " + "(" * 100_000 + "1" + ")" * 100_000,
        "SELECT 1" + " + 1" * 100_000,
        "SELECT " + "NOT " * 100_000 + "TRUE",
        "SELECT " + "[" * 100_000,
        "SELECT time" + ".a" * 100_000 + " FROM t",
        "SELECT * FROM (" * 50_000,
        "SELECT '" + "x" * 2**20 + "'",
        "SELECT time AS c0" + "".join(f", c{i} + c{i} AS c{i + 1}" for i in range(100)) + " FROM t",
        "SELECT " + "".join(f"c{i + 1} AS c{i}, " for i in range(5000)) + "1 AS c5000",
        "SELECT 1" + ", 1" * 50_000,
        "WITH q AS (SELECT 1)"
        + ", q AS (SELECT * FROM q UNION ALL SELECT * FROM q)" * 60
        + " SELECT * FROM q",
        "WITH q AS (SELECT 1)" + ", q AS (SELECT * FROM q)" * 30_000 + " SELECT * FROM q",
        "SELECT lpad('a', 9000000000000, 'b')",
    ],
    ids=lambda sql: sql[:20],
)
def test_huge_sql_is_refused(counted, sql):
    with pytest.raises(viva.QueryError, match="limit|too large") as caught:
        counted.sql(sql)
    assert len(str(caught.value)) < 500


def test_huge_built_queries_are_refused_and_long_lists_are_not(counted):
    deep, wide, nested, either = N, N, counted.table("t"), lit(False)
    for i in range(2000):
        deep, nested, either = deep + 1, nested.limit(5), either | (N == 2 * i)
        wide = wide + wide if i < 60 else wide
    for relation in (counted.table("t").select(deep), counted.table("t").select(wide), nested):
        for use in (relation.run, relation.to_sql):
            with pytest.raises(viva.QueryError):
                use()
    assert len(counted.table("t").where(either).run()) == 60
    assert (
        len(counted.sql("SELECT 1 FROM t WHERE frame_number IN ?", [list(range(0, 50_000, 2))]))
        == 60
    )


def test_forms_of_a_result(counted, clip):
    counted.register_function(
        "seen", lambda frame: [viva.Detection("cat", 0.5)], returns=list[viva.Detection]
    )
    result = counted.sql(
        "SELECT time_window, seen(frame) AS seen, frame, count(*) AS n, max(timestamp) AS at, video, NULL AS nothing, "
        "TRUE AS yes, DATE '2020-02-29' AS day FROM t WHERE frame_number BETWEEN 25 AND 49"
    )
    counted.close()
    [(window, [cat], frame, *_)] = result.rows()
    assert (window.video, window.start, window.end, cat.box.x2, number_in(frame)) == (
        str(clip),
        1,
        2,
        1,
        25,
    )
    arrow = result.to_arrow()
    arrow.validate(full=True)
    assert arrow.to_pylist() == [
        {
            "time_window": {"video": str(clip), "start": 1, "end": 2},
            "seen": [{"label": "cat", "score": 0.5, "box": {"x1": 0, "y1": 0, "x2": 1, "y2": 1}}],
            "frame": {"video": str(clip), "frame_number": 25},
            "n": 25,
            "at": None,
            "video": str(clip),
            "nothing": None,
            "yes": True,
            "day": datetime.date(2020, 2, 29),
        }
    ]
    table = result.to_pandas()
    assert list(table.columns) == result.columns
    assert (table.n.dtype, table.time_window[0], table.seen[0], number_in(table.frame[0])) == (
        np.int64,
        window,
        [cat],
        25,
    )
    assert duckdb.connect().sql("SELECT seen[1].label FROM result").fetchall() == [("cat",)]
    assert "<frame 25>" in repr(result)
    assert (result.guarantee.kind, result.guarantee.hints, str(result.guarantee)[:5]) == (
        "exact",
        [],
        "Exact",
    )


def test_empty_result_keeps_its_columns(counted):
    result = counted.sql("SELECT time, frame FROM t WHERE FALSE")
    assert (result.rows(), result.to_pandas().shape, result.to_arrow().column_names) == (
        [],
        (0, 2),
        ["time", "frame"],
    )
