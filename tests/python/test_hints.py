"""What hints mean, and what they save."""

import random

import pytest
from scripted import events, numbers_in, runs_in, script, windows_of

import viva
from viva import col

FRAMES = 600
TRIAL = 16  # The rows on which a general hint is tried.
SEEN = events(FRAMES, (100, 160), (400, 490))
LOOSE = events(FRAMES, (90, 170), (300, 320), (390, 500))


def where_true(values):
    return [number for number, value in enumerate(values) if value]


@pytest.fixture
def t(db, blanks):
    """b is costly, and a is cheap and true around it."""
    db.ingest("t", blanks(20))
    script(db, "a", LOOSE, 0.0001, pixels=False)
    script(db, "b", SEEN, 0.1)
    return db


def test_superset_spares_the_rows_that_it_rules_out(t):
    t.sql("CREATE EXPLICIT HINT h FOR t AS a SUPERSET b")
    result = t.sql("SELECT frame_number FROM t WHERE b = TRUE USING HINT h")
    assert numbers_in(result) == where_true(SEEN)
    assert result.stats.calls == {"a": FRAMES, "b": sum(LOOSE)}
    assert (result.guarantee.kind, result.guarantee.hints) == ("hinted", ["h"])
    assert "h" in str(result.guarantee).split()


def test_equals_answers_with_the_other_and_caches_nothing_of_that(t):
    t.sql("CREATE EXPLICIT HINT h FOR t AS a EQUALS b")
    hinted = t.sql("SELECT frame_number FROM t WHERE b USING HINT h")
    assert numbers_in(hinted) == where_true(LOOSE)
    assert (hinted.stats.calls, hinted.stats.frames_decoded) == ({"a": FRAMES}, 0)

    plain = t.sql("SELECT frame_number FROM t WHERE b")
    assert numbers_in(plain) == where_true(SEEN)
    assert (plain.stats.calls, plain.guarantee.kind) == ({"b": FRAMES}, "exact")
    # Named, it is applied whatever is cached.
    assert t.sql("SELECT frame_number FROM t WHERE b USING HINT h").rows() == hinted.rows()


def test_a_general_hint_yields_to_what_is_known(t):
    nearly = events(FRAMES, (100, 161), (400, 491))
    script(t, "c", nearly, 0.0001, pixels=False)
    t.sql("CREATE GENERAL HINT h FOR t AS c EQUALS b")
    t.sql("SELECT count(*) FROM t WHERE frame_number < 200 AND b USING NO HINTS")
    result = t.sql("SELECT frame_number FROM t WHERE b")
    assert numbers_in(result) == where_true(SEEN[:200] + nearly[200:])
    assert result.guarantee.kind == "hinted"
    assert result.stats.calls["b"] <= TRIAL and 400 <= result.stats.calls["c"] <= 400 + TRIAL

    t.sql("SELECT count(*) FROM t WHERE b USING NO HINTS")
    result = t.sql("SELECT frame_number FROM t WHERE b")
    assert (numbers_in(result), result.guarantee.kind) == (where_true(SEEN), "exact")


@pytest.mark.parametrize(("scope", "calls"), [("GENERAL", "a"), ("EXPLICIT", "b")])
def test_only_a_general_equals_runs_backwards(t, scope, calls):
    t.sql(f"CREATE {scope} HINT h FOR t AS b EQUALS a")
    assert t.sql("SELECT count(*) FROM t WHERE b USING HINT h").stats.calls == {calls: FRAMES}


@pytest.mark.parametrize("assertion", ["c EXCLUDES b", "b EXCLUDES c"])
def test_excludes_runs_both_ways(t, assertion):
    script(t, "c", [not value for value in LOOSE], 0.0001, pixels=False)
    t.sql(f"CREATE EXPLICIT HINT h FOR t AS {assertion}")
    result = t.sql("SELECT frame_number FROM t WHERE b USING HINT h")
    assert (numbers_in(result), result.stats.calls["b"]) == (where_true(SEEN), sum(LOOSE))


def test_where_a_is_null_b_is_computed(t):
    script(t, "c", [None] * 300 + SEEN[300:], 0.0001, pixels=False)
    t.sql("CREATE EXPLICIT HINT h FOR t AS c EQUALS b")
    result = t.sql("SELECT frame_number FROM t WHERE NOT b USING HINT h")
    assert numbers_in(result) == where_true([not value for value in SEEN])
    assert result.stats.calls["b"] == 300


def test_where_a_fails_b_is_computed(t):
    script(t, "c", [ValueError("no good")] * 120 + SEEN[120:], 0.0001, pixels=False)
    t.sql("CREATE HINT h FOR t AS c EQUALS b")
    with pytest.warns(viva.VivaWarning, match="(?s)hint was of no use.*no good"):
        result = t.sql("SELECT frame_number FROM t WHERE b")
    assert numbers_in(result) == where_true(SEEN)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT count(*) FROM t WHERE other(frame, frame_number) > 4",
        "SELECT count(*) FROM t WHERE time < 0 OR NOT (NOT big)",
        "SELECT count(*) FILTER (WHERE big) FROM t",
        "SELECT sum(CASE WHEN big THEN 1 END) FROM t",
        "SELECT count(*) FROM t GROUP BY big HAVING big",
        "SELECT count(*) FROM (SELECT other FROM t) WHERE other > 4",
        "SELECT count(*) FROM t x JOIN (VALUES (1)) v(one) ON x.time >= one WHERE x.big",
        "SELECT count(*) FROM t x JOIN t y ON x.frame_number = y.frame_number WHERE y.big",
        "SELECT count(*) FROM t WHERE frame_number IN (SELECT frame_number FROM t WHERE big)",
        "SELECT count(*) FROM (SELECT big FROM t ORDER BY time DESC LIMIT 600) WHERE big",
        "SELECT max(n) FROM (SELECT count(*) FILTER (WHERE big) OVER () AS n FROM t)",
    ],
)
@pytest.mark.parametrize("within", ["", "WITHIN 0.01 SECONDS"])
def test_a_hint_matches_the_expression_wherever_it_stands(t, query, within):
    script(t, "other", [5 * value for value in SEEN], 0.1, returns=int)
    t.sql("ALTER TABLE t ADD big AS other > 4")
    t.sql(f"CREATE EXPLICIT HINT h FOR t AS a EQUALS big {within}")
    result = t.sql(f"{query} USING HINT h")
    assert (result.rows(), result.stats.calls["other"]) == ([(sum(LOOSE),)], 0)


def test_a_conjunction_matches_in_any_order_among_others(t):
    script(t, "c", [True] * FRAMES, 0.1)
    t.sql("CREATE EXPLICIT HINT h FOR t AS a SUPERSET (b AND c)")
    result = t.sql("SELECT frame_number FROM t WHERE c AND time > 1 AND b USING HINT h")
    assert numbers_in(result) == where_true(SEEN)
    assert max(result.stats.calls["b"], result.stats.calls["c"]) <= sum(LOOSE)


def near(values, rows):
    return [any(values[max(0, i - rows) : i + rows + 1]) for i in range(len(values))]


@pytest.mark.parametrize("fps", [None, 10])
def test_within_widens_a_whatever_the_query_looks_at(db, blanks, fps):
    db.ingest("t", [blanks(20), blanks(19)], fps=fps)
    spoken = events(FRAMES, (0, 1), (201, 210), (567, 568))
    script(db, "a", spoken, 0.0001, pixels=False)
    script(db, "b", SEEN, 0.1)
    db.sql("CREATE EXPLICIT HINT h FOR t AS a EQUALS b WITHIN 1 SECOND")
    step = 30 // (fps or 30)
    for condition in ("TRUE", "frame_number % 4 = 2", "time > 7.5"):
        for path, frames in ((blanks(20), 600), (blanks(19), 570)):
            rows = f"FROM t WHERE {condition} AND video = '{path}'"
            widened = near(spoken[:frames:step], 30 // step)
            expected = [
                n for n in numbers_in(db.sql(f"SELECT frame_number {rows}")) if widened[n // step]
            ]
            assert numbers_in(db.sql(f"SELECT frame_number {rows} AND b USING HINT h")) == expected


def test_within_runs_only_from_a_to_b(t):
    t.sql("CREATE GENERAL HINT h FOR t AS b EQUALS a WITHIN 1 SECONDS")
    assert t.sql("SELECT count(*) FROM t WHERE b").stats.calls == {"b": FRAMES}


@pytest.mark.parametrize("using", ["USING HINT h1, h2", ""])
def test_hints_chain_and_distances_add(t, using):
    spoken = events(FRAMES, (130, 131), (445, 446))
    script(t, "first", spoken, 0.0001, pixels=False)
    script(t, "middle", near(spoken, 15), 10)
    t.sql("CREATE HINT h1 FOR t AS first EQUALS middle WITHIN 0.5 SECONDS")
    t.sql("CREATE HINT h2 FOR t AS middle SUPERSET b WITHIN 1 SECONDS")
    result = t.sql(f"SELECT frame_number FROM t WHERE b {using}")
    assert numbers_in(result) == where_true(SEEN)
    calls, trials = result.stats.calls, 0 if using else TRIAL
    assert calls["first"] == FRAMES and 0 <= calls["b"] - sum(near(spoken, 45)) <= trials
    assert calls["middle"] <= trials * 10
    assert result.guarantee.hints == ["h1", "h2"]


def test_a_chain_passes_over_a_middle_that_costs_too_much(t):
    script(t, "middle", SEEN, 0.5)
    t.sql("CREATE HINT h1 FOR t AS a SUPERSET middle; CREATE HINT h2 FOR t AS middle SUPERSET b")
    calls = t.sql("SELECT count(*) FROM t WHERE b").stats.calls
    assert (
        calls["a"] == FRAMES and calls["b"] <= sum(LOOSE) + TRIAL and calls["middle"] <= 2 * TRIAL
    )


@pytest.mark.parametrize("named", [False, True])
def test_cycles_are_harmless(t, named):
    names = ["b", "c", "d", "e"]
    for name in names[1:]:
        script(t, name, SEEN, 0.1)
    hints = [(f"{x}{y}", x, y) for x in names for y in names if x != y]
    for hint, x, y in hints:
        t.sql(f"CREATE HINT {hint} FOR t AS {x} {'EQUALS' if x < y else 'SUPERSET'} {y}")
    using = "USING HINT " + ", ".join(hint for hint, *_ in hints) if named else ""
    assert numbers_in(t.sql(f"SELECT frame_number FROM t WHERE b AND e {using}")) == where_true(
        SEEN
    )


def test_stable_finds_every_change_of_a_scalar(t):
    labels = ["x"] * 7 + ["y"] * 61 + [None] * 70 + ["z"] * 60 + ["y"] * 399 + ["x"] * 3
    script(t, "label", labels, 0.1, returns=str)
    t.sql("CREATE HINT h FOR t AS label STABLE FOR 2 SECONDS")
    result = t.sql("SELECT label FROM t")
    assert numbers_in(result) == labels
    assert result.stats.calls["label"] < 70 + 50


def test_a_named_stable_hint_repeats_its_answer_whatever_is_cached(t):
    flicker = events(FRAMES, (10, 12), (100, 130), (299, 301))
    script(t, "c", flicker, 0.1)
    t.sql("CREATE EXPLICIT HINT h FOR t AS c STABLE FOR 2 SECONDS")
    query = "SELECT frame_number FROM t WHERE c USING HINT h"
    first = numbers_in(t.sql(query))
    assert first == where_true(flicker)[2:]
    assert numbers_in(t.sql("SELECT frame_number FROM t WHERE c")) == where_true(flicker)
    assert numbers_in(t.sql(query)) == first


def test_stable_never_costs_more_than_the_rows_asked_about(t):
    t.sql("CREATE HINT h FOR t AS b STABLE FOR 2 SECONDS")
    assert t.sql("SELECT count(*) FROM t WHERE frame_number % 100 = 7 AND b").stats.calls["b"] == 6


def test_an_error_on_a_row_that_is_only_probed_fails_nothing(t):
    script(t, "c", [ValueError("no good"), *SEEN[1:]], 0.1)
    t.sql("CREATE EXPLICIT HINT h FOR t AS c STABLE FOR 2 SECONDS")
    with pytest.warns(viva.VivaWarning, match="no good"):
        result = t.sql("SELECT frame_number FROM t WHERE time > 1 AND c USING HINT h")
    assert numbers_in(result) == where_true(SEEN)
    with pytest.raises(viva.FunctionError, match="no good"):
        t.sql("SELECT frame_number FROM t WHERE c USING HINT h")


# 500 seconds, with events of 5 seconds in 2% of them.
RARE = [(3123, 3273), (11010, 11160)]
RARE_LOOSELY = [(begin - 30, end + 30) for begin, end in RARE]


@pytest.mark.parametrize("scope", ["GENERAL", "EXPLICIT"])
@pytest.mark.parametrize(
    ("assertion", "saving"),
    [("b STABLE FOR 2 SECONDS", 45), ("a SUPERSET b", 30), ("NOT a EXCLUDES b", 30)],
)
def test_savings_on_rare_events(db, blanks, scope, assertion, saving):
    db.ingest("t", blanks(500))
    seen = events(15000, *RARE)
    script(db, "b", seen, 0.01)
    spans = " OR ".join(
        f"frame_number BETWEEN {begin} AND {end - 1}" for begin, end in RARE_LOOSELY
    )
    db.sql(f"ALTER TABLE t ADD a AS {spans}; CREATE {scope} HINT h FOR t AS {assertion}")
    result = db.sql(f"SELECT time_window FROM t WHERE b {'USING HINT h' * (scope == 'EXPLICIT')}")
    assert windows_of(result) == runs_in(seen)
    assert result.stats.calls.total() * saving <= 15000


@pytest.mark.parametrize("proxy", ["a", "score", "early WITHIN 2 SECONDS"])
@pytest.mark.parametrize("selected", ["time_window", "frame_number"])
def test_a_proxy_orders_a_limit_search_and_decides_nothing(db, blanks, proxy, selected):
    db.ingest("t", blanks(500))
    seen = events(15000, *RARE, (14000, 14010))
    script(db, "b", seen, 0.01)
    script(db, "a", events(15000, *RARE_LOOSELY), 1e-6, pixels=False)
    script(
        db,
        "early",
        events(15000, *[(begin - 40, begin - 30) for begin, _ in RARE]),
        1e-6,
        pixels=False,
    )
    db.sql("ALTER TABLE t ADD score AS -least(abs(frame_number - 3200), abs(frame_number - 11100))")
    first, _, within = proxy.partition(" ")
    db.sql(f"CREATE HINT h FOR t AS {first} PROXY b {within}")

    result = db.sql(f"SELECT {selected} FROM t WHERE b LIMIT 2")
    if selected == "time_window":
        assert sorted(windows_of(result)) == runs_in(seen)[:2]
    else:
        assert [seen[number] for number in set(numbers_in(result))] == [True, True]
    assert result.stats.calls["b"] < (700 if selected == "time_window" else 150)
    assert result.guarantee.kind == "exact"


@pytest.mark.parametrize(
    "selected", ["time_window", "time_window(gap => 1, min_duration => 0.5)", "time"]
)
def test_a_misleading_proxy_loses_nothing(t, selected):
    random.seed(1)
    script(
        t, "c", events(FRAMES, *[(n, n + random.randint(1, 25)) for n in range(0, FRAMES, 41)]), 0.1
    )
    t.sql("CREATE EXPLICIT HINT h FOR t AS frame_number * 37 % 101 PROXY c")
    found = t.sql(f"SELECT {selected} FROM t WHERE c LIMIT 1000 USING HINT h").rows()
    expected = t.sql(f"SELECT {selected} FROM t WHERE c").rows()
    assert found != expected
    assert sorted(found, key=str) == sorted(expected, key=str)


def random_condition(rng, depth):
    if depth == 0:
        return rng.choice(["p", "q", "r", "s", "u", "label = 'x'", "time > 3", "q IS NULL"])
    if rng.random() < 0.25:
        return f"NOT ({random_condition(rng, depth - 1)})"
    parts = [random_condition(rng, rng.randrange(depth)) for _ in range(rng.randint(2, 3))]
    return "(" + rng.choice([" AND ", " OR "]).join(parts) + ")"


TRUE_HINTS = {
    "pq": "p SUPERSET q",
    "qr": "q SUPERSET r",
    "same": "s EQUALS q",
    "apart": "u EXCLUDES q",
    "around": "core SUPERSET r WITHIN 1 SECONDS",
    "steady": "q STABLE FOR 1 SECONDS",
    "named": "label STABLE FOR 0.5 SECONDS",
    "part": "p SUPERSET (q AND NOT r)",
    "likely": "p PROXY r",
}


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(n, marks=pytest.mark.slow) for n in range(6, 40))]
)
def test_true_hints_change_no_answer(blanks, seed):
    rng = random.Random(seed)
    frames = 300
    starts = [rng.randint(0, 60), rng.randint(170, 220)]
    q = events(frames, *[(start, start + rng.randint(45, 70)) for start in starts])
    r = events(frames, *[(start + 5, start + 40) for start in starts])

    def with_nulls(values):
        gap = rng.randrange(frames)
        return [
            None if gap <= i < gap + 50 or rng.random() < 0.05 else v for i, v in enumerate(values)
        ]

    columns = {
        "q": q,
        "r": r,
        "p": with_nulls([value or rng.random() < 0.3 for value in q]),
        "s": with_nulls(q),
        "u": with_nulls([not value and rng.random() < 0.8 for value in q]),
        "core": with_nulls(events(frames, *[(start + 20, start + 25) for start in starts])),
        "label": [label for label in rng.choices("xyz", k=15) for _ in range(20)],
    }

    def connect():
        db = viva.connect()
        db.ingest("t", blanks(10))
        for name, values in columns.items():
            returns = str if name == "label" else bool
            cost = rng.choice([1e-5, 1e-3] if None in values else [2e-3, 1e-2, 0.1])
            script(db, name, values, cost, returns=returns, pixels=rng.random() < 0.5)
        return db

    with connect() as plain:
        for _ in range(3):
            with connect() as hinted:
                for name, assertion in TRUE_HINTS.items():
                    hinted.sql(
                        f"CREATE {rng.choice(['GENERAL', 'EXPLICIT'])} HINT {name} FOR t AS {assertion}"
                    )
                for _ in range(3):
                    selected = rng.choice(
                        ["time_window", "count(*)", f"time, {random_condition(rng, 1)}"]
                    )
                    query = f"SELECT {selected} FROM t WHERE {random_condition(rng, 2)} LIMIT 400"
                    named = rng.sample(sorted(TRUE_HINTS), rng.randint(0, 4))
                    using = f" USING HINT {', '.join(named)}" if named else ""
                    actual = sorted(hinted.sql(query + using).rows(), key=str)
                    assert actual == sorted(plain.sql(query).rows(), key=str), query + using


def test_the_builder_says_the_same(t):
    t.create_hint("t", "h", "a", "superset", col("b"), within=0.5, explicit=True)
    t.create_hint("t", "s", "b", "stable", 1)
    assert t.show_hints().rows() == [
        ("h", "t", "EXPLICIT", "SUPERSET", "a SUPERSET b WITHIN 0.5 SECONDS", None),
        ("s", "t", "GENERAL", "STABLE", "b STABLE FOR 1 SECONDS", None),
    ]
    query = (
        t.table("t")
        .using_hint("h")
        .alias("x")
        .where(col("b"))
        .select("time_window")
        .limit(5)
        .subquery()
    )
    assert query.to_sql().endswith(") USING HINT h")
    assert query.run().guarantee.hints == ["h", "s"]
    assert windows_of(t.sql(query.to_sql())) == runs_in(SEEN)
    assert t.table("t").where(col("b")).using_no_hints().run().guarantee.kind == "exact"
    t.drop_hint("H")
    assert numbers_in(t.sql("SHOW HINTS")) == ["s"]


def test_hints_are_kept_and_go_with_their_table(tmp_path, clip):
    with viva.connect(tmp_path / "x.viva") as db:
        db.ingest("t", clip)
        db.sql('CREATE EXPLICIT HINT "it\'s" FOR t AS time < ? EQUALS video = ?', [1, "o'clock"])
    with viva.connect(tmp_path / "x.viva") as db:
        query = "SELECT count(*) FROM t WHERE video = 'o''clock' USING HINT \"it's\""
        assert db.sql(query).rows() == [(25,)]
        assert db.sql("DROP TABLE t; SHOW HINTS").rows() == []


def test_a_general_hint_deletes_nothing(t):
    t.sql("CREATE HINT h FOR t AS frame_number < 0 EQUALS b")
    assert t.sql("DELETE FROM t WHERE video NOT IN (SELECT video FROM t WHERE b)").rows() == [(0,)]


@pytest.mark.parametrize(
    ("earlier", "assertion", "blamed"),
    [
        (["a EQUALS b"], "a EXCLUDES b", "h0"),
        (["a EXCLUDES b"], "b SUPERSET a", "h0"),
        (["a SUPERSET b", "b SUPERSET c"], "c EXCLUDES a", "h0 and h1|h1 and h0"),
        (["a EQUALS b"], "NOT a EQUALS b", "h0"),
        (["a SUPERSET b WITHIN 2 SECONDS"], "a EXCLUDES b WITHIN 3 SECONDS", "h0"),
        (["a EXCLUDES b"], "a SUPERSET (b AND c)", "h0"),
        ([], "b EXCLUDES b", "itself"),
    ],
)
def test_contradictions_are_refused(t, earlier, assertion, blamed):
    script(t, "c", SEEN, 1)
    for i, other in enumerate(earlier):
        t.sql(f"CREATE HINT h{i} FOR t AS {other}")
    with pytest.raises(viva.QueryError, match=f"contradicts ({blamed})"):
        t.sql(f"CREATE EXPLICIT HINT wrong FOR t AS {assertion}")
    assert len(t.show_hints()) == len(earlier)


def test_what_can_hold_together_is_not_refused(t):
    t.sql("CREATE HINT near FOR t AS a SUPERSET b WITHIN 3 SECONDS")
    t.sql("CREATE HINT not_at_once FOR t AS a EXCLUDES b WITHIN 1 SECONDS")
    t.sql("CREATE OR REPLACE HINT near FOR t AS a EXCLUDES b WITHIN 5 SECONDS")
    t.sql("CREATE HINT IF NOT EXISTS near FOR t AS a EQUALS b")
    assert {kind for _, _, _, kind, *_ in t.show_hints()} == {"EXCLUDES"}


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE HINT h FOR t AS a PROXY b", "already a hint h"),
        ("CREATE HINT g FOR t AS a SUPRESET b", "did you mean SUPERSET"),
        ("CREATE HINT g FOR t AS a SUPERSET bb", 'no column "bb"'),
        ("CREATE HINT g FOR t AS time SUPERSET b", "time must be a condition"),
        ("CREATE HINT g FOR t AS video EQUALS b", "one type, not TEXT and BOOLEAN"),
        ("CREATE HINT g FOR t AS frame STABLE FOR 1 SECONDS", "takes a scalar"),
        ("CREATE HINT g FOR t AS b STABLE FOR 0 SECONDS", "over 0 seconds"),
        ("CREATE HINT g FOR t AS a EQUALS b WITHIN -1 SECONDS", "0 seconds or more"),
        ("CREATE HINT g FOR t AS count(*) > 1 EQUALS b", "single rows"),
        ("CREATE HINT g FOR t AS TRUE EQUALS b", "is a constant"),
        ("CREATE TABLE o (x BOOLEAN); CREATE HINT g FOR o AS x EQUALS x", "ordinary table"),
        ("SELECT 1 FROM t USING HINT hh", 'no hint "hh"'),
        ("SELECT 1 FROM t USING HINT h USING NO HINTS", "cannot stand beside"),
        ("SELECT 1 WHERE EXISTS (SELECT 1 FROM t USING HINT h)", "outermost query"),
        ("DROP HINT g", 'no hint "g"'),
        ("CHECK HINT g", 'no hint "g"'),
        ("ALTER TABLE t DROP a", "hint h reads it"),
        ("DROP FUNCTION a; SELECT b FROM t USING HINT h", "in hint h"),
    ],
)
def test_mistakes_are_named(t, statement, message):
    t.sql("CREATE HINT h FOR t AS a SUPERSET b")
    with pytest.raises(viva.QueryError, match=message):
        t.sql(statement)


def test_a_general_hint_whose_function_is_gone_is_passed_over(t):
    t.sql("CREATE HINT h FOR t AS a SUPERSET b; DROP FUNCTION a")
    assert t.sql("SELECT count(*) FROM t WHERE b").guarantee.kind == "exact"
