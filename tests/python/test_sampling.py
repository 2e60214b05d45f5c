"""ERROR, RECALL, PRECISION and BUDGET, through the whole engine."""

import functools

import numpy as np
import pytest
from scripted import numbers_in, runs_in, script, windows_of

import viva
from viva import call, col

FRAMES = 15000


@functools.cache
def happenings(share, seed=0):
    """Events of about five seconds."""
    rng = np.random.default_rng(seed)
    truths = np.zeros(FRAMES, bool)
    while truths.mean() < share:
        start = rng.integers(FRAMES)
        truths[start : start + rng.integers(100, 200)] = True
    return truths


def add(db, name, values, cost=0.001, returns=bool):
    script(db, name, np.asarray(values).tolist(), cost, returns=returns, pixels=False)


def noisy(truths, noise, seed=1):
    return truths + np.random.default_rng(seed).normal(0, noise, len(truths))


@pytest.fixture
def t(db, blanks):
    db.ingest("t", blanks(500))
    add(db, "common", happenings(0.3))
    add(db, "rare", happenings(0.05))
    return db


COUNTS = np.random.default_rng(2).poisson(3, FRAMES)
TIMES = np.arange(FRAMES) / 30


@pytest.mark.parametrize(
    ("query", "error", "truth", "kind"),
    [
        ("count(*) AS x FROM t WHERE common", 450, happenings(0.3).sum(), "finite-sample"),
        ("count(*) FILTER (WHERE common) AS x FROM t", 450, happenings(0.3).sum(), "finite-sample"),
        (
            "avg(common::INT) AS x FROM t WHERE time >= 100",
            0.03,
            happenings(0.3)[3000:].mean(),
            "finite-sample",
        ),
        ("sum(duration) AS x FROM t WHERE common", 15, happenings(0.3).sum() / 30, "finite-sample"),
        ("avg(time) AS x FROM t WHERE common", 25, TIMES[happenings(0.3)].mean(), "finite-sample"),
        (
            "avg(least(len(cars), 8)) AS x FROM t WHERE cars IS NOT NULL",
            0.2,
            np.minimum(COUNTS, 8).mean(),
            "finite-sample",
        ),
        ("avg(len(cars)) AS x FROM t", 0.2, COUNTS.mean(), "asymptotic"),
        ("count(*) AS x FROM t, unnest(cars)", 3000, COUNTS.sum(), "asymptotic"),
    ],
)
def test_an_estimate_is_within_its_error(t, query, error, truth, kind):
    script(
        t,
        "cars",
        [(1,) * count for count in COUNTS.tolist()],
        0.001,
        returns=list[int],
        pixels=False,
    )
    result = t.sql(f"SELECT {query} WITH ERROR {error}, CONFIDENCE 0.99, SEED 1")
    [(value, low, high)] = result.rows()
    assert result.columns == ["x", "x_low", "x_high"]
    assert (low <= truth <= high, abs(value - truth) <= error) == (True, True)
    assert result.stats.calls.total() < FRAMES / 4
    assert (result.guarantee.kind, "99% confidence" in str(result.guarantee)) == (kind, True)


def test_a_relative_error_or_an_absolute_one_whichever_is_looser(t):
    truth = happenings(0.05).sum()
    loose = t.sql("SELECT count(*) FROM t WHERE rare WITH ERROR 10% OR 600, SEED 1")
    tight = t.sql("SELECT count(*) FROM t WHERE rare WITH ERROR 10%, SEED 1")
    assert abs(loose.rows()[0][0] - truth) <= 600
    assert abs(tight.rows()[0][0] - truth) <= 0.1 * truth
    assert loose.stats.calls["rare"] < tight.stats.calls["rare"] < FRAMES / 2


def test_sampling_never_costs_more_than_the_exact_answer(t):
    result = t.sql(
        "SELECT count(*), sum(time) FILTER (WHERE time < 0) FROM t WHERE rare WITH ERROR 0"
    )
    truth = happenings(0.05).sum()
    assert result.rows() == [(truth, truth, truth, None, None, None)]
    assert (result.stats.calls, result.guarantee.kind) == ({"rare": FRAMES}, "exact")
    assert t.sql("SELECT count(*) FROM t WHERE rare WITH ERROR 50").stats.calls == {}
    assert t.sql("SELECT count(*) FROM t WITH ERROR 5%").rows() == [(FRAMES,) * 3]


@pytest.mark.parametrize("key", ["frame_number // 5000", "label", "frame_number // 7500, label"])
def test_groups_are_estimated_together(t, key):
    add(t, "label", np.where(happenings(0.3, 5), "bus", "car"), returns=str)
    query = f"SELECT {key}, count(*) AS n FROM t WHERE common GROUP BY {key} ORDER BY {key}"
    estimated = t.sql(f"{query} WITH ERROR 250, SEED 3")
    exact = t.sql(query).rows()
    assert estimated.stats.calls["common"] < FRAMES / 3
    for (*keys, value, low, high), (*true_keys, truth) in zip(estimated.rows(), exact, strict=True):
        assert (keys, low <= truth <= high, abs(value - truth) <= 250) == (true_keys, True, True)


def test_a_seed_repeats_an_answer_whatever_the_threads_finish_first(blanks):
    def estimate(seed):
        with viva.connect(threads=3) as db:
            db.ingest("t", blanks(500))
            add(db, "b", happenings(0.3))
            return db.sql("SELECT count(*) FROM t WHERE b WITH ERROR 600, SEED ?", [seed]).rows()

    assert estimate(1) == estimate(1) != estimate(2)


def hostile_cases():
    truths = happenings(0.3)[:3000]
    isolated = truths | (np.arange(3000) % 13 == 0)
    return {
        "noise": (truths, noisy(np.zeros(3000), 1), ""),
        "inverted": (truths, -noisy(truths, 0.1), ""),
        "hidden": (isolated, np.where(truths, noisy(truths, 0.1), 0), ""),
        "periodic": (np.arange(3000) % 32 == 0, np.zeros(3000), ""),
        "none": (np.zeros(3000, bool), noisy(np.zeros(3000), 1), ""),
        "positives cached": (
            truths,
            np.zeros(3000),
            f"frame_number IN {np.flatnonzero(truths[:1500]).tolist()}",
        ),
    }


@pytest.mark.parametrize("case", hostile_cases())
@pytest.mark.parametrize("seeds", [4, pytest.param(30, marks=pytest.mark.slow)])
def test_guarantees_hold_in_hostile_cases(db, blanks, case, seeds):
    truths, scores, cached = hostile_cases()[case]
    db.ingest("t", blanks(100))
    add(db, "score", scores, 1e-6, float)
    failures = []
    for seed in range(seeds):
        for clause in ("ERROR 90", "RECALL 0.9", "PRECISION 0.9", "BUDGET 200 CALLS"):
            name = f"b{seed}_{clause.split()[0]}"
            add(db, name, truths)
            db.sql(f"CREATE OR REPLACE EXPLICIT HINT h FOR t AS score PROXY {name}")
            if cached:
                db.sql(f"SELECT count(*) FROM t WHERE CASE WHEN {cached} THEN {name} END")
            rest = f"FROM t WHERE {name} USING HINT h WITH {clause}, SEED {seed}"
            if clause.startswith(("ERROR", "BUDGET")):
                [(_, low, high)] = db.sql(f"SELECT count(*) {rest}").rows()
                holds = low <= truths.sum() <= high
            else:
                found = truths[numbers_in(db.sql(f"SELECT frame_number {rest}"))]
                assert found.all() or clause.startswith("PRECISION")
                holds = found.sum() >= 0.9 * (
                    truths.sum() if clause.startswith("RECALL") else len(found)
                )
            failures += [] if holds else [name]
            # As a proxy score, this seed's column would give the next seed the answer.
            db.sql(f"DROP HINT h; ALTER TABLE t DROP {name}; DROP FUNCTION {name}")
    assert len(failures) <= 0.1 * 4 * seeds, failures


def test_recall_gives_whole_confirmed_windows(t):
    add(t, "score", noisy(happenings(0.05), 0.15), 1e-6, float)
    t.sql("CREATE HINT h FOR t AS score PROXY rare")
    result = t.sql("SELECT time_window FROM t WHERE rare WITH RECALL 0.9, SEED 1")
    assert windows_of(result) == runs_in(happenings(0.05))
    assert result.stats.calls["rare"] < 2 * happenings(0.05).sum()
    assert result.guarantee.kind == "finite-sample"
    assert "at least 90% of those that do" in str(result.guarantee)


def test_precision_vouches_for_rows_that_it_did_not_test(t):
    add(t, "score", noisy(happenings(0.3), 0.15), 1e-6, float)
    t.sql("CREATE HINT h FOR t AS score PROXY common")
    result = t.sql(
        "SELECT frame_number FROM t WHERE common AND time >= 10 WITH PRECISION 0.9, SEED 1"
    )
    found = happenings(0.3)[numbers_in(result)]
    assert min(numbers_in(result)) >= 300
    assert (found.mean() >= 0.9, found.sum() > 0.8 * happenings(0.3).sum()) == (True, True)
    assert result.stats.calls["common"] < found.sum() / 2


SCATTERED = np.random.default_rng(3).random(FRAMES) < 0.3


@pytest.mark.parametrize("source", ["hint", "column", "vector", "version"])
def test_a_proxy_is_found_and_spares_calls(db, blanks, source):
    db.ingest("t", blanks(500))
    scores = noisy(SCATTERED, 0.1)
    if source == "version":
        add(db, "b", scores > 0.8)
    elif source == "vector":
        rest = np.random.default_rng(4).normal(0, 1, (FRAMES, 2))
        script(
            db,
            "a",
            list(map(tuple, np.c_[scores - rest[:, 0], rest].tolist())),
            0.001,
            returns=np.ndarray,
            pixels=False,
        )
    else:
        add(db, "a", scores, 1e-6, float)
    if source != "hint":
        db.sql(f"SELECT count({'b' if source == 'version' else 'a'}) FROM t")
    add(db, "b", SCATTERED)
    if source == "hint":
        db.sql("CREATE HINT h FOR t AS a PROXY b")

    result = db.sql("EXPLAIN ANALYZE SELECT avg(b::INT) FROM t WITH ERROR 0.02, SEED 1")
    assert result.stats.calls["b"] < 1000  # Without a proxy it takes over 2,500.
    assert result.stats.calls["a"] == (FRAMES if source == "hint" else 0)
    name = {"hint": "hint h", "version": "another version of b"}.get(source, "a")
    [rating] = [text for text in numbers_in(result) if f"proxy {name}:" in text]
    assert int(rating.split("explains ")[1].split("%")[0]) > 70


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM t WHERE common AND rare",
        "SELECT time_window FROM t WHERE common AND rare",
        "SELECT time FROM t WHERE rare LIMIT 5000",
        "SELECT time_window FROM t WHERE common LIMIT 5000",
        "SELECT time_window(min_duration => 1) FROM t WHERE rare",
        "SELECT common FROM t ORDER BY rare",
        "SELECT DISTINCT video FROM t WHERE rare AND NOT rare",
        "SELECT time FROM t JOIN (VALUES (TRUE)) v(x) ON common = x",
    ],
)
@pytest.mark.parametrize("budget", [0, 137])
def test_a_budget_of_calls_is_never_passed(t, query, budget):
    result = t.sql(f"{query} WITH BUDGET {budget} CALLS")
    assert (result.stats.calls.total(), result.guarantee.kind) == (budget, "best-effort")


def test_within_a_budget_only_confirmed_rows_are_given(t):
    result = t.sql(
        "SELECT frame_number FROM t WHERE rare WITH RECALL 0.99, BUDGET 400 CALLS, SEED 1"
    )
    found = happenings(0.05)[numbers_in(result)]
    assert (found.all(), len(found) > 100, result.guarantee.kind) == (True, True, "best-effort")
    claimed = float(str(result.guarantee).split("at least ")[1].split("%")[0]) / 100
    assert claimed <= len(found) / happenings(0.05).sum()

    ample = t.sql("SELECT time_window FROM t WHERE rare WITH BUDGET 20000 CALLS")
    assert (windows_of(ample), ample.guarantee.kind) == (runs_in(happenings(0.05)), "exact")


@pytest.mark.parametrize("clause", ["", "RECALL 0.9,"])
def test_rows_that_a_budget_drops_void_the_certificate(t, clause):
    result = t.sql(f"SELECT time, rare FROM t WHERE common WITH {clause} BUDGET 7000 CALLS, SEED 1")
    assert 0 < len(result.rows()) < 0.9 * happenings(0.3).sum()
    assert (result.guarantee.kind, "left out" in str(result.guarantee)) == ("best-effort", True)


@pytest.mark.parametrize("budget", ["0 SECONDS", "0 DOLLARS"])
def test_a_budget_of_time_or_money_that_is_spent_leaves_the_cache(t, budget):
    t.sql("SELECT count(*) FROM t WHERE time < 250 AND common")
    result = t.sql(f"SELECT count(*) FROM t WHERE common WITH BUDGET {budget}")
    known = happenings(0.3)[:7500].sum()
    assert (result.rows()[0][1:], result.stats.calls) == ((known, known + 7500), {})


def test_estimates_come_live_and_a_stop_keeps_the_work(t):
    seen = []

    def watch(progress):
        seen.extend(progress.estimates.items())
        if len({estimate for _, estimate in seen}) > 1:
            raise KeyboardInterrupt

    def slow(number: int) -> bool:
        sum(range(20_000))
        return bool(SCATTERED[number])

    t.register_function("slow", slow, version=1)
    with pytest.raises(KeyboardInterrupt):
        t.sql(
            "SELECT count(*) AS n FROM t WHERE slow(frame_number) WITH ERROR 1, CONFIDENCE 0.9999",
            on_progress=watch,
        )
    (name, first), (_, last) = seen[0], seen[-1]
    assert (name, first.low <= last.low <= SCATTERED.sum() <= last.high <= first.high) == (
        "n",
        True,
    )
    kept = t.sql("SELECT count(*) FROM t WHERE slow(frame_number) WITH BUDGET 0 CALLS")
    assert kept.stats.cached["slow"] > 0


def test_a_guarantee_is_conditional_on_a_hint(t):
    t.sql("CREATE EXPLICIT HINT h FOR t AS time < 400 SUPERSET common")
    result = t.sql("SELECT count(*) FROM t WHERE common USING HINT h WITH ERROR 500")
    assert (result.guarantee.kind, result.guarantee.hints) == ("finite-sample", ["h"])
    assert str(result.guarantee).endswith("if the hint h holds.")


def test_the_builder_says_the_same(t):
    query = t.table("t").where(col("common")).select(n=call("count"))
    loose = query.with_(
        error=60, relative_error=0.05, confidence=0.9, per_group=True, budget_calls=300, seed=7
    )
    assert loose.to_sql().endswith(
        "WITH ERROR 60.0, ERROR 5.0%, CONFIDENCE 0.9 PER GROUP, BUDGET 300 CALLS, SEED 7"
    )
    assert loose.run().stats.calls == t.sql(loose.to_sql()).stats.calls == {"common": 300}
    assert loose.explain().rows()[0][2] <= 300


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT max(time) FROM t WHERE rare WITH ERROR 1", "max cannot be estimated"),
        (
            "SELECT count(DISTINCT rare) FROM t WITH BUDGET 9 CALLS",
            r"count\(DISTINCT ...\) cannot be",
        ),
        (
            "SELECT video, count(*) AS n FROM t WHERE rare GROUP BY 1 HAVING n > 9 WITH ERROR 9",
            "cannot be filtered",
        ),
        (
            "SELECT * FROM (SELECT count(*) AS n FROM t WHERE rare) WHERE n > 9 WITH ERROR 9",
            "cannot be filtered",
        ),
        ("SELECT count(*) / 30 FROM t WHERE rare WITH ERROR 9", "selected by itself"),
        (
            "SELECT count(*) FROM (SELECT time_window FROM t WHERE rare) WITH ERROR 9",
            "not one over windows",
        ),
        ("SELECT time_window FROM t WHERE rare WITH ERROR 9", "give a RECALL"),
        ("SELECT count(*) FROM t WHERE rare WITH RECALL 0.9", "take no aggregate"),
        ("SELECT time FROM t WHERE rare LIMIT 5 WITH RECALL 0.9", "take no LIMIT"),
        ("SELECT time FROM t WHERE rare WITH RECALL 90", "between 0 and 1"),
        ("SELECT time FROM t WHERE rare WITH RECALL 0.9, CONFIDENCE 1", "between 0 and 1"),
        ("SELECT time FROM t WHERE rare WITH RECALL 0.9, ERROR 1", "choose one"),
        ("SELECT time FROM t WHERE rare WITH RECAL 0.9", "did you mean RECALL"),
        ("SELECT time FROM t WHERE rare WITH BUDGET 5", "CALLS, SECONDS or DOLLARS"),
        ("SELECT time FROM t WHERE rare WITH BUDGET -5 SECONDS", "0 or more"),
        (
            "SELECT 1 FROM t WHERE time NOT IN (SELECT time FROM t WHERE rare) WITH BUDGET 5 CALLS",
            "cannot cut short",
        ),
    ],
)
def test_what_cannot_be_guaranteed_is_refused(t, query, message):
    with pytest.raises(viva.QueryError, match=message):
        t.sql(query)
