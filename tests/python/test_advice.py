"""What a long query says of a WITH clause, and the forecasts of queries that sample."""

import re
import warnings

import numpy as np
import pytest
from footage import make_blank
from scripted import events, script

import viva

ROWS = 40_000
SEEN = events(ROWS, *((start, start + 100) for start in range(700, ROWS, 2000)))
WINDOWS = "SELECT time_window FROM t WHERE seen"
CROSSINGS = "crossings(t, boxes(frame), [[0, 0.5], [1, 0.5]], appearance => false)"


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return make_blank(tmp_path_factory.mktemp("long") / "long.mp4", ROWS // 2, rate=2, gop=4)


@pytest.fixture
def t(db, video):
    def boxes(frame: np.ndarray) -> list[viva.Detection]:
        return []

    db.ingest("t", video)
    script(db, "seen", SEEN, 60)
    db.register_function("boxes", boxes, version=1, cost=60)
    return db


def advice_on(db, query):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises(viva.VivaWarning) as caught:
            db.sql(query)
    return str(caught.value)


def calls_in(advice):
    return [int(count) for count in re.findall(r"for (\d+) calls", advice)]


@pytest.mark.parametrize(
    ("query", "clause"),
    [
        (WINDOWS, "RECALL 0.9, PRECISION 0.9"),
        ("SELECT time FROM t WHERE seen", "RECALL 0.9, PRECISION 0.9"),
        ("SELECT count(*) FROM t WHERE seen", "ERROR 10%"),
        (f"SELECT count(*) FROM {CROSSINGS}", "ERROR 10%"),
    ],
)
def test_it_names_the_clause_and_its_cost(t, query, clause):
    advice = advice_on(t, query)
    assert f"WITH {clause} it should take about" in advice and "5%" in advice
    exact, looser = calls_in(advice)
    assert exact == pytest.approx(ROWS, rel=0.05) and 500 < looser < ROWS / 2
    plan = t.sql(f"EXPLAIN {query} WITH {clause}").rows()
    assert plan[0][2] == pytest.approx(looser, rel=0.5)
    assert any("assumes" in row[0] and "5%" in row[0] for row in plan)


def test_an_average_is_not_forecast_from_made_up_numbers(t):
    advice = advice_on(t, "SELECT avg(len(boxes(frame))) FROM t")
    assert "twice their mean" in advice and 1000 < calls_in(advice)[1] < ROWS / 2


def test_counts_of_events_by_group_have_only_a_bound(t):
    query = f"SELECT floor(time / 3600), count(*) FROM {CROSSINGS} GROUP BY 1"
    assert "WITH ERROR 10% OR 5 it would take no more" in advice_on(t, query)
    [text, _, calls, *_] = t.sql(f"EXPLAIN {query} WITH ERROR 10% OR 5").rows()[0]
    assert text.startswith("Total, at most") and calls == ROWS


@pytest.mark.parametrize(
    "query",
    [
        f"{WINDOWS} WITH RECALL 0.9, PRECISION 0.9",
        f"SELECT count(*) FROM {CROSSINGS} WITH ERROR 10%",
        "SELECT seen FROM t",
        "SELECT max(time) FROM t WHERE seen",
        f"{WINDOWS} ORDER BY 1 DESC LIMIT 3",
        f"SELECT time FROM {CROSSINGS}",
        "CREATE TABLE copy AS SELECT max(time) AS last FROM t WHERE seen",
    ],
)
def test_no_clause_is_advised_to_a_query_that_has_one_or_can_take_none(t, query):
    assert "WITH" not in advice_on(t, query)


@pytest.mark.filterwarnings("ignore::viva.VivaWarning")
@pytest.mark.parametrize("clause", ["RECALL 0.9, PRECISION 0.9", "RECALL 0.9, SEED 1"])
def test_a_certificate_costs_about_what_was_forecast(t, clause):
    script(t, "alike", SEEN, 1e-6, pixels=False)
    t.sql("CREATE HINT h FOR t AS alike PROXY seen")
    query = f"{WINDOWS} USING HINT h WITH {clause}"

    def forecast():
        return sum(row[2] for row in t.sql(f"EXPLAIN {query}") if "- call seen" in row[0])

    before = forecast()
    assert t.sql(query).stats.calls["seen"] == pytest.approx(before, rel=0.4)
    assert forecast() < (1 if "PRECISION" in clause else before / 2)
