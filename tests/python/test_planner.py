"""Choosing plans by their cost, and EXPLAIN."""

import itertools
import random
import warnings

import numpy as np
import pytest
from scripted import events, numbers_in, script

import viva
from viva import col

FRAMES = 600
TRIAL = 16  # The rows on which a general hint is tried.
SEEN = events(FRAMES, (100, 160), (400, 490))


@pytest.fixture
def t(db, blanks):
    db.ingest("t", blanks(20))
    script(db, "b", SEEN, 0.1)
    return db


def explained(result):
    """Each line's figures, by its text."""
    return {row[0].strip(): dict(zip(result.columns, row, strict=True)) for row in result.rows()}


def total(result):
    return next(iter(explained(result).values()))


def line(result, start):
    [found] = [figures for text, figures in explained(result).items() if text.startswith(start)]
    return found


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize(
    ("costs", "shares"),
    [
        ((1, 1, 1), (0.9, 0.5, 0.05)),
        ((100, 10, 1), (0.5, 0.5, 0.5)),
        ((1, 2, 3), (0.98, 0.9, 0.02)),
    ],
)
def test_the_worst_order_costs_about_what_the_best_does(blanks, threads, costs, shares):
    rng = np.random.default_rng(0)
    truths = [rng.random(3000) < share for share in shares]

    def cost_of(order):
        reaching = np.cumprod([np.ones(3000), *(truths[i] for i in order)], axis=0).sum(axis=1)
        return sum(costs[i] * rows for i, rows in zip(order, reaching, strict=False))

    orders = sorted(itertools.permutations(range(3)), key=cost_of)
    with viva.connect(threads=threads) as db:
        db.ingest("t", blanks(100))
        for i in range(3):
            script(db, f"m{i}", truths[i].tolist(), costs[i] / 10_000)
        result = db.sql("SELECT count(*) FROM t WHERE " + " AND ".join(f"m{i}" for i in orders[-1]))
    assert result.rows() == [(np.logical_and.reduce(truths).sum(),)]
    assert cost_of(orders[-1]) > 1.5 * cost_of(orders[0])
    assert sum(costs[i] * result.stats.calls[f"m{i}"] for i in range(3)) < 1.15 * cost_of(orders[0])


def test_a_condition_that_shares_a_call_comes_right_after_it(t):
    script(t, "n", list(range(FRAMES)), 0.1, returns=int)
    script(t, "c", [True] * FRAMES, 0.12)
    assert (
        t.sql("SELECT count(*) FROM t WHERE n % 2 = 0 AND c AND n % 100 < 4").stats.calls["c"] <= 20
    )


def test_selectivities_are_kept_for_the_next_process(tmp_path, blanks):
    def run(condition):
        with viva.connect(tmp_path / "x.viva", threads=1) as db:
            db.ingest("t", blanks(20))
            script(db, "common", [True] * FRAMES, 0.1)
            script(db, "rare", [False] * FRAMES, 0.1)
            return db.sql(
                f"SELECT count(*) FROM t WHERE {condition} AND common AND rare"
            ).stats.calls

    assert run("time < 10")["common"] > 0
    assert run("time >= 10") == {"rare": 300}


@pytest.mark.parametrize(
    "assertion", ["a SUPERSET b", "a EQUALS b", "a SUPERSET b WITHIN 1 SECONDS", "a PROXY b"]
)
def test_a_general_hint_that_costs_more_than_it_saves_is_not_used(t, assertion):
    script(t, "a", SEEN, 0.5)
    t.sql(f"CREATE HINT h FOR t AS {assertion}")
    result = t.sql("SELECT frame_number FROM t WHERE b LIMIT 1000")
    assert (result.stats.calls, result.guarantee.kind) == ({"b": FRAMES}, "exact")


def test_a_general_hint_is_not_used_where_the_model_runs_anyway(t):
    script(t, "n", list(range(FRAMES)), 0.1, returns=int)
    t.sql("CREATE HINT h FOR t AS time > 5 SUPERSET n > 200")
    query = "SELECT n, n > 200 FROM t"
    assert line(t.sql(f"EXPLAIN {query}"), "Rejected: the plan with h")["calls"] == FRAMES
    assert t.sql(query).guarantee.kind == "exact"


def test_a_hint_that_rules_nothing_out_is_given_up_within_the_query(blanks):
    # With more threads, the count depends on how many batches are under way by then.
    with viva.connect(threads=1) as db:
        db.ingest("t", blanks(100))
        script(db, "a", [True] * 3000, 0.02)
        script(db, "b", [True] * 3000, 0.1)
        db.sql("CREATE HINT h FOR t AS a SUPERSET b")
        assert 0 < db.sql("SELECT count(*) FROM t WHERE b").stats.calls["a"] < 500


def test_a_costly_hint_is_used_for_the_videos_that_have_it_cached(t, blanks):
    t.ingest("t", blanks(19))
    script(t, "a", SEEN, 0.5)
    t.sql("SELECT count(*) FROM t WHERE a AND video = ?", [str(blanks(19))])
    t.sql("CREATE HINT h FOR t AS a SUPERSET b")
    calls = t.sql("SELECT count(*) FROM t WHERE b").stats.calls
    assert calls["a"] <= TRIAL and 0 <= calls["b"] - (FRAMES + sum(SEEN)) <= TRIAL


def test_explain_runs_nothing_and_counts_what_will_run(t):
    t.sql("SELECT count(*) FROM t WHERE time < 5 AND b")
    t.sql("SET hourly_price = 36")
    query = "SELECT count(*) FROM t WHERE time < 10 AND b"
    plan = t.sql(f"EXPLAIN {query}")
    assert (plan.stats.calls, plan.stats.frames_decoded) == ({}, 0)
    assert line(plan, "Scan t")["rows"] == FRAMES
    call = line(plan, "- call b")
    assert (call["calls"], call["cached"], call["seconds"]) == (150, 0.5, 15)
    assert total(plan)["seconds"] == pytest.approx(15, rel=0.01)
    assert total(plan)["dollars"] == pytest.approx(0.15, rel=0.01)

    actual = t.sql(query).stats
    assert (actual.calls, actual.frames_decoded) == ({"b": 150}, line(plan, "- decode")["rows"])
    assert total(t.sql(f"EXPLAIN {query}"))["cached"] == 1


@pytest.mark.parametrize(
    "query",
    [
        "SELECT time_window FROM t WHERE rare AND common",
        "SELECT time_window FROM t WHERE rare OR common",
        "SELECT time_window FROM t WHERE rare LIMIT 2",
        "SELECT common FROM t WHERE frame_number % 7 = 0 ORDER BY time DESC LIMIT 20",
        "SELECT count(*) FROM t JOIN (VALUES (50, 60), (80, 81)) v(x, y) ON time BETWEEN x AND y WHERE common",
        "SELECT count(*) FROM t WHERE rare AND common USING HINT steady",
        "SELECT count(*) FROM t WHERE rare AND common USING HINT near",
        "SELECT sum(twice(x)) FROM t, unnest(things) u(x)",
    ],
)
def test_after_one_query_explain_counts_the_calls_within_a_factor_of_two(db, blanks, query):
    db.ingest("t", blanks(100))
    script(db, "rare", [n % 600 < 75 for n in range(3000)], 0.01)
    script(db, "common", [n % 50 < 40 for n in range(3000)], 0.01)
    script(
        db,
        "things",
        [(3 * n, 3 * n + 1, 3 * n + 2) for n in range(3000)],
        0.01,
        returns=list[int],
        pixels=False,
    )
    db.register_function("twice", lambda x: 2 * x, returns=int, cost=0.001)
    db.sql("CREATE EXPLICIT HINT steady FOR t AS rare STABLE FOR 2 SECONDS")
    db.sql(
        "CREATE EXPLICIT HINT near FOR t AS frame_number % 600 = 37 SUPERSET rare WITHIN 2 SECONDS"
    )
    db.sql("SELECT rare AND common, things FROM t WHERE frame_number % 29 = 0")
    figures = total(db.sql(f"EXPLAIN ANALYZE {query}"))
    assert 0.5 < figures["calls"] / figures["actual_calls"] < 2


def test_explain_scales_a_sample_of_a_large_table(db, tmp_path, blanks):
    for i in range(20):
        (tmp_path / f"{i}.mp4").write_bytes(blanks(500).read_bytes() + bytes(i + 1))
    db.ingest("t", tmp_path / "*.mp4")
    db.register_function("look", lambda frame: True, returns=bool, cost=0.001)
    plan = db.sql("EXPLAIN SELECT count(*) FROM t WHERE time < 100 AND look(frame)")
    assert line(plan, "Scan t")["rows"] == 300_000
    assert total(plan)["calls"] == pytest.approx(60_000, rel=0.15)


def test_explain_shows_the_nodes_the_hints_and_the_rejected_plans(t):
    t.sql("CREATE HINT h FOR t AS frame_number BETWEEN 100 AND 499 SUPERSET b")
    t.sql("CREATE EXPLICIT HINT idle FOR t AS time > 1 EQUALS time > 2")
    query = t.table("t").where(col("b")).select("time_window").using_hint("idle")
    assert line(query.explain(), "Hint h, never checked")
    t.sql("CHECK HINT h SAMPLE 50")
    plan = query.explain()
    assert [text.split(":")[0] for text in numbers_in(plan)[1:]] == [
        "Evaluate time_window",
        "  Merge windows (gap 0, min_duration 0)",
        "    Evaluate row_window(video, time, duration) where b(frame, frame_number) [by h]",
        "      - call b",
        "      - decode",
        "      Scan t",
        "Hint h, wrong on 0% of rows",
        "Hint idle, has no bearing on this query",
        "Rejected",
    ]
    assert (total(plan)["calls"], line(plan, "Rejected")["calls"]) == (400, 550)
    t.sql(
        "CREATE OR REPLACE HINT h FOR t AS frame_number < 450 SUPERSET b; CHECK HINT h SAMPLE 600"
    )
    assert line(query.using_hint("h").explain(), "Hint h, wrong on 6.67% of rows")
    assert "Merge windows (gap 0, min_duration 0)" in repr(plan)


def test_explain_analyze_runs_the_query(t):
    result = t.table("t").where(col("b")).select("time_window").explain(analyze=True)
    assert (total(result)["actual_rows"], total(result)["actual_calls"]) == (2, FRAMES)
    assert line(result, "Evaluate row_window")["actual_rows"] == sum(SEEN)
    assert line(result, "- decode")["actual_rows"] == result.stats.frames_decoded == FRAMES
    assert t.sql("SELECT count(*) FROM t WHERE b").stats.calls == {}


def test_explain_sample_tries_the_rows_that_would_take_a_call(t):
    t.sql("CREATE HINT h FOR t AS frame_number = 130 SUPERSET b WITHIN 2 SECONDS")
    query = "SELECT time_window FROM t WHERE b AND frame_number > 80 USING HINT h"
    result = t.sql(f"EXPLAIN SAMPLE 20 {query}")
    assert (result.columns, result.stats.calls) == (
        ["video", "frame_number", "time", "frame", "matches"],
        {"b": 20},
    )
    rows = result.rows()
    assert len({number for _, number, *_ in rows}) == 20
    for _, number, _, frame, matches in rows:
        assert (80 < number <= 190, frame.shape, matches) == (True, (32, 32, 3), SEEN[number])
    assert len(t.table("t").select("b").explain(sample=3)) == 3
    with pytest.raises(viva.QueryError, match="reads no video table"):
        t.sql("EXPLAIN SAMPLE 5 SELECT 1")


def test_a_long_query_warns_before_its_first_call(t):
    script(t, "slow", SEEN, 6)
    query = "SELECT count(*) FROM t WHERE slow"
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(
            viva.VivaWarning, match=r"60 minutes, for 600 calls of slow.*fps.*hint.*WITH ERROR"
        ):
            t.sql(query)
        assert t.sql(f"{query} AND time < 1").stats.calls == {"slow": 30}
    with pytest.warns(viva.VivaWarning, match="57 minutes"):
        assert t.sql(query).rows() == [(sum(SEEN),)]
    assert t.sql(query).stats.calls == {}


@pytest.fixture
def served(t):
    """Three models for one function."""
    for name, accuracy, cost in [("small", 0.3, 0.001), ("medium", 0.5, 0.01), ("large", 0.7, 0.1)]:
        t.register_function(name, lambda frame, name=name: name, returns=str, cost=cost)
        t.sql(f"SET ACCURACY OF {name} FOR object_detection = ?", [accuracy])
    return t


@pytest.mark.parametrize(
    ("least", "model"), [(0, "small"), (0.4, "medium"), (0.5, "medium"), (0.6, "large")]
)
def test_the_cheapest_model_that_is_accurate_enough_serves(served, least, model):
    result = served.sql(
        f"SELECT DISTINCT object_detection(frame) FROM t WITH MODEL ACCURACY {least}"
    )
    assert (result.rows(), result.stats.calls) == ([(model,)], {model: FRAMES})
    assert f"with {model} for object_detection" in str(result.guarantee)


def test_a_costlier_model_serves_where_it_is_mostly_cached(served):
    served.sql("SELECT large(frame) FROM t WHERE frame_number >= 10")
    query = (
        served.table("t")
        .select(viva.call("object_detection", col("frame")))
        .with_(model_accuracy=0.4)
    )
    assert query.to_sql().endswith("WITH MODEL ACCURACY 0.4")
    assert line(query.explain(), "Rejected: the plan with medium")["calls"] == FRAMES
    assert query.run().stats.calls == {"large": 10}


def test_a_model_of_unknown_cost_is_tried_on_a_few_frames(served):
    served.register_function("medium", lambda frame: "medium", returns=str)
    result = served.sql("SELECT DISTINCT object_detection(frame) FROM t WITH MODEL ACCURACY 0.4")
    assert result.stats.calls == {"medium": FRAMES}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        (
            "SELECT object_detection(frame) FROM t WITH MODEL ACCURACY 0.8",
            "the best is large, with 0.7",
        ),
        ("SELECT object_detection(frame) FROM t WITH MODEL ACCURACY 40", "between 0 and 1"),
        ("SELECT b FROM t WITH MODEL ACCURACY 0.1", "no function of this query"),
        ("SET ACCURACY OF smal FOR object_detection = 0.1", 'did you mean "small"'),
        ("SET ACCURACY OF small FOR b = NULL", "no accuracy of small is declared"),
        ("SET hourly_price = -1", "0 dollars or more"),
    ],
)
def test_mistakes_are_named(served, statement, message):
    with pytest.raises(viva.QueryError, match=message):
        served.sql(statement)


def test_accuracies_are_listed_and_withdrawn(served, packages):
    served.set_accuracy("small", "object_detection", None)
    served.drop_function("large")
    served.create_model("detr", "hf://facebook/detr-resnet-50")
    assert served.show_accuracy().rows() == [
        ("object_detection", "detr", 0.42, "published"),
        ("object_detection", "medium", 0.5, "declared"),
    ]


def test_explain_takes_any_query(t):
    """The values that a dry run makes up must break no operator."""
    script(t, "word", ["12"] * FRAMES, 0.01, returns=str)
    script(
        t,
        "found",
        [(viva.Detection("x", 0.9, (0, 0, 1, 1)),)] * FRAMES,
        0.01,
        returns=list[viva.Detection],
    )
    items = [
        "word::DATE IS NULL",
        "len(found)",
        "found[1].box",
        "b",
        "1 // len(word)",
        "found = 'x'",
    ]
    rng = random.Random(0)
    for _ in range(20):
        x, y = rng.sample(items, 2)
        plan = t.sql(f"EXPLAIN SELECT {x}, count(*) FROM t WHERE ({y}) IS NOT NULL GROUP BY 1")
        assert total(plan)["calls"] >= FRAMES
        assert "at least" not in plan.rows()[0][0]


def test_a_dry_run_that_was_cut_short_is_compared_with_no_other(db, blanks):
    """The cast ends a dry run at the first rows that pass, so that plan would look the cheapest."""
    db.ingest("t", blanks(500))
    script(db, "b", [False] * 15000, 0.1, pixels=False)
    script(db, "a", [False] * 15000, 0.05, pixels=False)
    db.sql("SELECT count(*) FROM t WHERE a AND frame_number < 3000")
    db.sql("CREATE HINT h FOR t AS a SUPERSET b")
    query = "SELECT CAST(video AS BIGINT) FROM t WHERE b"
    lines = numbers_in(db.sql(f"EXPLAIN {query}"))
    assert "Rejected: the plan with no general hint, at least" in lines
    assert db.explore(query)[0][:2] == ("no hint", None)


def test_models_whose_dry_runs_were_cut_short_are_ranked_by_their_calls(db, blanks):
    db.ingest("t", blanks(500))
    for name, cost in (("slow", 0.02), ("quick", 0.01)):
        db.register_function(name, lambda n: n == 0, returns=bool, cost=cost)
        db.set_accuracy(name, "slow", 0.9)
    # With this, the dry run for `slow` ends before its first call.
    db.sql("SELECT count(*) FROM t WHERE frame_number < 9000 AND slow(frame_number)")
    query = "SELECT CAST(video AS BIGINT) FROM t WHERE slow(frame_number) WITH MODEL ACCURACY 0.5"
    assert "Model quick for slow, of accuracy 0.9" in numbers_in(db.sql(f"EXPLAIN {query}"))
