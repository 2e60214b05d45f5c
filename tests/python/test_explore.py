"""The hints explorer, against the scripted truth."""

import pytest
from scripted import events, script

import viva

FRAMES = 600
QUERY = "SELECT time_window FROM t WHERE seen"


@pytest.fixture
def hinted(db, blanks):
    db.ingest("t", blanks(FRAMES // 30))
    script(db, "seen", events(FRAMES, (100, 200), (400, 420)), 0.1)
    db.sql("CREATE HINT early FOR t AS frame_number < 300 SUPERSET seen")
    db.sql("CREATE EXPLICIT HINT loose FOR t AS frame_number BETWEEN 90 AND 429 EQUALS seen")
    script(db, "other", [True] * FRAMES, 0.1)
    db.sql("CREATE HINT aside FOR t AS other STABLE FOR 1 SECONDS")
    return db


def plans_of(result):
    return {row["hints"]: row for row in result.to_arrow().to_pylist()}


def test_a_whole_sample_gives_the_truth(hinted):
    plans = plans_of(hinted.explore(f"{QUERY} USING HINT loose", sample=FRAMES))
    assert list(plans) == ["no hint", "early", "loose", "early, loose"]
    facts = ("calls", "matches", "gained", "lost", "precision", "recall", "recall_low")
    assert [plans["no hint"][x] for x in facts] == [600, 120, 0, 0, 1, 1, 1]
    assert [plans["early"][x] for x in facts] == [300, 100, 0, 20, 1, 100 / 120, 100 / 120]
    assert [plans["loose"][x] for x in facts] == [0, 340, 220, 0, 120 / 340, 1, 1]
    assert plans["early"]["seconds"] == pytest.approx(plans["no hint"]["seconds"] / 2, rel=0.1)
    lost = [x["frame"]["frame_number"] for x in plans["early"]["lost_frames"]]
    assert len(set(lost)) == 12 and set(lost) <= set(range(400, 420))


def test_a_sample_bounds_the_calls_and_the_truth(hinted):
    result = (
        hinted.table("t").where(viva.col("seen")).using_no_hints().subquery().explore(sample=90)
    )
    assert result.stats.calls == {"seen": 90}
    early = plans_of(result)["early"]
    assert early["checked"] == 90 and early["recall_low"] < 100 / 120
    assert early["recall"] == pytest.approx(100 / 120, abs=0.06)


def test_the_cache_narrows_the_sample_to_where_plans_can_differ(hinted):
    hinted.sql("DROP HINT loose; MATERIALIZE seen ON t USING NO HINTS")
    result = hinted.sql(f"EXPLORE {QUERY}")
    early = plans_of(result)["early"]
    assert not result.stats.calls and (early["checked"], early["lost"]) == (120, 20)
    page = result._repr_html_()
    assert "20 of 120" in page and "83%" in page and page.count("<img") == 4


def test_three_hints_each_alone_and_each_left_out(hinted):
    plans = plans_of(
        hinted.explore("SELECT time FROM t WHERE seen AND other AND time > ?", [1], sample=9)
    )
    assert len(plans) == 8 and "aside, loose" in plans


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SELECT 1", "reads no video table"),
        (f"SAMPLE 0 {QUERY}", "1 frame or more"),
        ("DROP TABLE t", "SELECT"),
    ],
)
def test_what_cannot_be_explored(hinted, sql, message):
    with pytest.raises(viva.QueryError, match=message):
        hinted.explore(sql)


@pytest.mark.parametrize(
    "sql", ["SELECT avg(seen::INT) FROM t", "SELECT time_window FROM t HAVING bool_and(seen)"]
)
def test_a_hint_that_acts_elsewhere_is_priced_and_not_rated(hinted, sql):
    result = hinted.explore(sql, sample=5)
    early = plans_of(result)["early"]
    assert (early["calls"], early["recall"], early["lost"]) == (300, None, None)
    assert "not measured" in result._repr_html_()


def test_a_join_never_makes_a_hint_look_better(hinted):
    hinted.sql("CREATE TABLE m AS SELECT video FROM videos(t)")
    result = hinted.explore("SELECT time FROM t JOIN m USING (video) WHERE seen", sample=FRAMES)
    assert plans_of(result)["early"]["recall"] in (None, 100 / 120)
