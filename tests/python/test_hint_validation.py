"""A general hint that a query does not name must agree with the rows that are known."""

import pytest
from scripted import events, numbers_in, script

import viva
from viva import col

FRAMES = 600
TRIAL = 16
SEEN = events(FRAMES, (100, 160), (400, 490))
COUNT = "SELECT count(*) FROM t WHERE b"
# It is wrong on frame 489 alone, which the trial does not draw.
NEARLY_TRUE = "frame_number BETWEEN 100 AND 488 SUPERSET b"


@pytest.fixture
def t(db, blanks):
    db.ingest("t", blanks(20))
    script(db, "b", SEEN, 0.1)
    return db


def answer(result):
    return result[0][0], result.guarantee.kind


@pytest.mark.parametrize(
    "assertion",
    [
        "frame_number < 300 SUPERSET b",
        "frame_number < 300 SUPERSET b WITHIN 1 SECONDS",
        "frame_number > 300 EXCLUDES b",
        "frame_number > 300 EQUALS b",
        "never SUPERSET b",
        "never SUPERSET b WITHIN 1 SECONDS",
        "b STABLE FOR 15 SECONDS",
    ],
)
def test_a_hint_that_fails_its_trial_is_not_used(t, assertion):
    script(t, "never", [False] * FRAMES, 0.0001, pixels=False)
    t.sql(f"CREATE HINT h FOR t AS {assertion}")
    result = t.sql(COUNT)
    assert answer(result) == (sum(SEEN), "exact")
    assert result.stats.calls["b"] == FRAMES
    assert answer(t.sql(f"{COUNT} USING HINT h")) != (sum(SEEN), "exact")


def test_a_true_hint_is_tried_once_and_again_when_its_table_has_doubled(tmp_path, blanks):
    def calls():
        with viva.connect(tmp_path / "d.viva") as db:
            db.ingest("t", videos)
            script(db, "b", [False] * 900, 0.1)
            db.sql("CREATE HINT IF NOT EXISTS h FOR t AS frame_number < 0 SUPERSET b")
            assert db.sql(f"EXPLAIN {COUNT}").stats.calls == {}
            result = db.sql(COUNT)
            assert answer(result) == (0, "hinted")
            return result.stats.calls["b"]

    videos = [blanks(20)]
    assert [calls(), calls()] == [TRIAL, 0]
    videos.append(blanks(10))
    assert calls() == 0
    videos.append(blanks(19))
    assert calls() == TRIAL


@pytest.mark.parametrize(
    "finder", ["SELECT b FROM t WHERE frame_number = 489", "CHECK HINT h SAMPLE 600"]
)
def test_one_known_row_puts_a_hint_out_of_use(t, finder):
    t.sql(f"CREATE HINT h FOR t AS {NEARLY_TRUE}")
    assert answer(t.sql(COUNT)) == (sum(SEEN) - 1, "hinted")
    t.sql(finder + " USING NO HINTS" * finder.startswith("SELECT"))
    assert t.sql(f"{COUNT} AND frame_number < 90").guarantee.kind == "exact"
    t.drop_cache()
    assert "Hint h is not used: a known row contradicts it" in numbers_in(t.sql(f"EXPLAIN {COUNT}"))
    assert answer(t.sql(COUNT)) == (sum(SEEN), "exact")

    script(t, "b", events(FRAMES, (100, 160)), 0.1)
    assert answer(t.sql(COUNT)) == (60, "hinted")


def test_a_trial_never_overdraws_a_budget(t):
    t.sql("CREATE HINT h FOR t AS frame_number < 500 SUPERSET b")
    result = t.sql("SELECT frame_number FROM t WHERE b WITH BUDGET 5 CALLS")
    assert (result.stats.calls["b"], result.guarantee.hints) == (5, [])


def test_the_cache_answers_with_a_hint_that_cannot_be_tried(tmp_path, blanks):
    with viva.connect(tmp_path / "d.viva") as db:
        db.ingest("t", blanks(20))
        script(db, "b", SEEN, 0.1)
        db.sql(f"CREATE HINT h FOR t AS frame_number < 500 SUPERSET b; {COUNT} USING HINT h")
    with viva.connect(tmp_path / "d.viva") as db:
        assert answer(db.sql(COUNT)) == (sum(SEEN), "hinted")


def test_a_change_to_a_table_uses_only_the_hints_that_it_names(t):
    def stored(statement):
        t.drop_cache()
        assert answer(t.sql(COUNT)) == (sum(SEEN) - 1, "hinted")
        t.sql("CREATE OR REPLACE TABLE c (n BIGINT)")
        statement() if callable(statement) else t.sql(statement)
        return numbers_in(t.sql("SELECT n FROM c"))

    t.sql(f"CREATE HINT h FOR t AS {NEARLY_TRUE}; CREATE HINT other FOR t AS time >= 0 SUPERSET b")
    assert stored(f"INSERT INTO c {COUNT}") == [sum(SEEN)]
    assert stored(f"INSERT INTO c {COUNT} USING HINT h") == [sum(SEEN) - 1]
    assert stored(f"INSERT INTO c {COUNT} USING HINT other") == [sum(SEEN)]
    assert stored("CREATE OR REPLACE TABLE c AS SELECT count(*) AS n FROM t WHERE b") == [sum(SEEN)]

    def delete():
        t.sql(f"INSERT INTO c VALUES ({sum(SEEN)})")
        t.table("c").where(col("n") != t.prepare(COUNT).scalar()).using_hint("other").delete()

    assert stored(delete) == [sum(SEEN)]


CONDITIONS = ("{}", "NOT {}", "{} IS NULL")


@pytest.mark.parametrize(("kind", "other"), [("EQUALS", SEEN), ("EXCLUDES", [not x for x in SEEN])])
@pytest.mark.parametrize("costly_first", [False, True])
def test_a_hint_does_not_turn_null_into_a_value(db, blanks, kind, other, costly_first):
    values = [None] * 90 + SEEN[90:]
    db.ingest("t", blanks(20))
    script(db, "costly", values, 0.1)
    script(db, "cheap", other, 0.0001, pixels=False)
    db.sql(
        f"CREATE HINT h FOR t AS {f' {kind} '.join(sorted(['cheap', 'costly'], reverse=costly_first))}"
    )
    counts = [
        db.sql(f"SELECT count(*) FROM t WHERE {x.format('costly')}")[0][0] for x in CONDITIONS
    ]
    assert counts == [values.count(value) for value in (True, False, None)]
    assert db.sql("CHECK HINT h SAMPLE 600")[0][3] == 90


def test_a_null_in_the_cheap_half_is_no_contradiction(t):
    script(t, "a", [None] * 300 + SEEN[300:], 0.0001, pixels=False)
    t.sql("CREATE HINT h FOR t AS a EQUALS b")
    assert answer(t.sql(COUNT)) == (sum(SEEN), "hinted")
    assert t.sql("CHECK HINT h")[0][3] == 0


def test_a_printed_result_shows_its_guarantee(t):
    t.sql("CREATE EXPLICIT HINT h FOR t AS frame_number < 500 SUPERSET b")
    for statement in (f"{COUNT} USING HINT h", f"CREATE TABLE c AS {COUNT} USING HINT h"):
        result = t.sql(statement)
        for printed in (str(result), result._repr_html_()):
            assert "Hinted: exact if the hint h holds." in printed
    assert str(t.sql(COUNT)).splitlines()[-1].startswith("Exact")
    assert str(t.sql("SELECT 1 AS x")) == "x\n1\n(1 row)"
