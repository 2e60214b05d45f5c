"""The chart that a notebook shows for numbers by time."""

import re
import xml.etree.ElementTree as ET

import pytest

from viva import call, col

ATTACK = "</svg><script>alert(1)</script>"


@pytest.fixture
def events(db):
    """Hour h has h + 1 cars and 2 buses, but hour 3 has nothing."""
    rows = [
        f"(TIMESTAMP '2024-07-01 {hour:02}:{minute:02}:00', '{label}', {minute})"
        for hour in (0, 1, 2, 4)
        for label, count in (("car", hour + 1), ("bus", 2))
        for minute in range(count)
    ]
    db.sql(f"CREATE TABLE e AS SELECT * FROM (VALUES {', '.join(rows)}) v(timestamp, label, n)")
    return db


def panels_of(rows):
    return [ET.fromstring(svg) for svg in re.findall("<svg.*?</svg>", rows._repr_html_())]


def bars_in(panel):
    """For each series, the left edge and the height of each bar."""
    return [
        [(float(bar.get("x")), float(bar.get("height"))) for bar in series.iter("rect")]
        for series in panel.iterfind("g")
    ]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT hour(timestamp) AS h, label, count(*) FROM e GROUP BY 1, 2",
        "SELECT count(*) AS n, label, date_trunc('hour', timestamp) AS t FROM e GROUP BY t, label ORDER BY n LIMIT 50",
        "SELECT label, hour(timestamp), count(*) FROM e GROUP BY hour(timestamp), e.label",
        "SELECT h, label, count(*) FROM (SELECT hour(timestamp) AS h, label FROM e) GROUP BY h, label",
        "WITH c AS (SELECT hour(timestamp) AS h, label, count(*) AS n FROM e GROUP BY 1, 2) SELECT n, label, h FROM c",
    ],
)
def test_bars_are_as_tall_as_the_counts_and_leave_room_for_a_missing_hour(events, query):
    [panel] = panels_of(events.sql(query))
    buses, cars = bars_in(panel)
    unit, hour = cars[0][1], cars[1][0] - cars[0][0]
    assert [height / unit for _, height in buses + cars] == pytest.approx(
        [2, 2, 2, 2, 1, 2, 3, 5], abs=0.02
    )
    assert [(x - cars[0][0]) / hour for x, _ in cars] == pytest.approx([0, 1, 2, 4], abs=0.02)
    assert {text.get("fill") for text in panel.iter("text")} == {"currentColor"}


def test_the_builder_gets_a_panel_for_each_measure(events):
    hour = call("hour", col("timestamp"))
    query = (
        events.table("e").group_by(hour).select(hour, call("sum", col("n")), call("max", col("n")))
    )
    assert len(panels_of(query.run())) == 2


@pytest.mark.parametrize(
    "query",
    [
        "SELECT timestamp, n FROM e",
        "SELECT n, count(*) FROM e GROUP BY 1",
        "SELECT timestamp::DATE, label, count(*) FROM e GROUP BY 1, 2",
        "SELECT hour(timestamp), count(*) FROM e GROUP BY 1, label",
        "SELECT hour(timestamp), count(*) FROM e GROUP BY 1 HAVING count(*) <> 4",
        "SELECT hour(timestamp), count(*) FROM e GROUP BY 1 ORDER BY 2 DESC LIMIT 3",
        "SELECT hour(timestamp), label, n, n % 2 = 0, label || minute(timestamp) || hour(timestamp), count(*) FROM e GROUP BY 1, 2, 3, 4, 5",
        "SELECT hour(timestamp), min(label), max('NaN'::DOUBLE), max(NULL::BIGINT) FROM e GROUP BY 1",
        "SELECT hour(timestamp), count(*) FROM e WHERE n > 99 GROUP BY 1",
    ],
)
def test_no_chart_where_it_would_mislead(events, query):
    assert not panels_of(events.sql(query))


def test_many_times_make_a_line_that_breaks_at_a_gap(db, blanks):
    db.ingest("t", blanks(10))
    query = "SELECT frame_number AS f, sum(time) FROM t WHERE time NOT BETWEEN 4 AND 5 GROUP BY 1"
    [panel] = panels_of(rows := db.sql(query))
    assert len(list(panel.iter("circle"))) == len(rows) > 200
    assert panel.find("g/path").get("d").count("M") == 2


def test_an_estimate_shows_its_bounds(db, blanks):
    db.ingest("t", blanks(90))
    db.register_function("odd", lambda n: n % 3 == 0, returns=bool, version="1", cost=0.01)
    rows = db.sql(
        "SELECT floor(time / 30) AS part, avg(odd(frame_number)::INT) AS share FROM t GROUP BY 1 ORDER BY 1 WITH ERROR 0.2"
    )
    [panel] = panels_of(rows)
    whiskers = [re.match(r"M\S+ (\S+)V([\d.]+)", x.get("d")) for x in panel.iterfind("g/path")]
    lengths = [float(x[1]) - float(x[2]) for x in whiskers]
    shown = [
        length / height for length, (_, height) in zip(lengths, bars_in(panel)[0], strict=True)
    ]
    assert shown == pytest.approx([(high - low) / x for _, x, low, high in rows], abs=0.02)
    assert min(shown) > 0


def test_text_stays_text_in_a_chart(events):
    rows = events.sql(
        f'SELECT hour(timestamp) AS "{ATTACK}", label || ?, count(*) AS "x{ATTACK}" FROM e GROUP BY 1, 2',
        [ATTACK],
    )
    [panel] = panels_of(rows)
    assert "<script" not in rows._repr_html_()
    assert all(ATTACK in title.text for title in panel.iter("title"))
