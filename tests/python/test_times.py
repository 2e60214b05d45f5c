"""Dates, intervals and time zones."""

import datetime
from zoneinfo import ZoneInfo

import duckdb
import pandas as pd
import pytest

import viva
from viva import call, col

# Around changes of daylight time in both hemispheres, every 25 minutes.
CHANGES = ["2024-03-09", "2024-03-30", "2024-04-05", "2024-10-04", "2024-10-26", "2024-11-02"]
INSTANTS = pd.DataFrame(
    {"ts": [t for day in CHANGES for t in pd.date_range(day, periods=170, freq="25min", tz="UTC")]}
)


@pytest.mark.parametrize(
    "zone", ["Europe/Berlin", "America/New_York", "Asia/Kolkata", "Australia/Adelaide"]
)
@pytest.mark.parametrize(
    "expression",
    [
        "hour(ts) * 100 + minute(ts)",
        "dayname(ts) || week(ts) || dayofyear(ts)",
        "ts::TEXT",
        "ts::DATE",
        "ts::DATE::TIMESTAMPTZ",
        "ts + INTERVAL 1 DAY",
        "ts - INTERVAL '7 months'",
        "date_trunc('day', ts)",
        "date_trunc('week', ts)",
        "strftime(ts, '%Y-%m-%d %H:%M')::TIMESTAMPTZ",
        "date_diff('day', TIMESTAMPTZ '2024-03-01 23:30:00', ts)",
        "ts BETWEEN '2024-03-31 01:30:00' AND '2024-10-27 02:30:00'",
        "ts > DATE '2024-10-27'",
    ],
)
def test_agrees_with_duckdb(db, zone, expression):
    duck = duckdb.connect()
    duck.register("r", INSTANTS)
    db.import_table("r", INSTANTS)
    sql = f"SET TimeZone = '{zone}'; SELECT ({expression})::TEXT FROM r ORDER BY ts"
    assert db.sql(sql).rows() == duck.execute(sql).fetchall()


@pytest.mark.parametrize(
    ("day", "hours"),
    [("2024-03-31", [0, 1, *range(3, 24)]), ("2024-10-27", [0, 1, 2, *range(2, 24)])],
)
def test_each_hour_of_a_day_that_changes_daylight_time(db, day, hours):
    db.import_table("r", INSTANTS)
    db.set_time_zone("Europe/Berlin")
    for bucket in ("time_bucket(INTERVAL 1 HOUR, ts)", "date_trunc('hour', ts)"):
        starts = db.sql(f"SELECT {bucket} FROM r WHERE ts::DATE = ? GROUP BY 1 ORDER BY 1", [day])
        assert [start.hour for (start,) in starts] == hours
    quarters = "SELECT DISTINCT hour(time_bucket(INTERVAL 6 HOURS, ts)) FROM r ORDER BY 1"
    assert db.sql(quarters).rows() == [(0,), (6,), (12,), (18,)]


def test_a_day_begins_once_where_midnight_comes_twice(db):
    db.import_table("r", INSTANTS)
    days = "SELECT count(DISTINCT date_trunc('day', ts)) FROM r WHERE ts::DATE = '2024-10-27'"
    assert db.sql(f"SET TimeZone = 'Atlantic/Azores'; {days}").rows() == [(1,)]


def test_the_time_in_a_camera_file_name(db):
    name = "SELECT strptime('VID_20240506_101112.mp4', 'VID_%Y%m%d_%H%M%S.mp4')"
    assert db.sql(name).rows() == [(datetime.datetime(2024, 5, 6, 10, 11, 12),)]


def test_a_day_is_not_always_24_hours(db):
    db.sql(
        "SET TimeZone = 'Europe/Berlin'; CREATE TABLE r AS SELECT TIMESTAMP '2024-03-30 12:00' ts"
    )
    both = "SELECT hour(ts + INTERVAL 1 DAY), hour(ts + INTERVAL 24 HOURS) FROM r"
    assert db.sql(both).rows() == [(12, 13)]


def test_a_video_runs_on_through_the_change(db, clip):
    db.sql("SET TimeZone = 'Europe/Berlin'")
    db.ingest("t", clip, metadata={"recorded_at": datetime.datetime(2024, 3, 31, 1, 59, 58)})
    hours = db.table("t").group_by(1).select(call("hour", col("timestamp")), call("count"))
    assert hours.order_by(1).run().rows() == [(1, 50), (3, 70)]
    db.set_time_zone("UTC")
    assert db.sql("SELECT min(timestamp) FROM t").rows() == [
        (datetime.datetime(2024, 3, 31, 0, 59, 58),)
    ]


def test_times_without_a_zone_come_in_as_local_and_go_out_with_it(db):
    db.set_time_zone("Asia/Kolkata")
    noon = datetime.datetime(2024, 5, 1, 12)
    local = noon.replace(tzinfo=ZoneInfo("Asia/Kolkata"))
    db.import_table("r", {"ts": [noon]})
    relation = db.table("r").where(
        (col("ts") == noon) & (col("ts") == local.astimezone(datetime.UTC))
    )
    for result in (relation.run(), db.sql(relation.to_sql()), db.sql("SELECT ? AS ts", [noon])):
        assert result.rows() == [(local,)]
        assert result.rows()[0][0].hour == result.to_pandas()["ts"][0].hour == 12


def test_intervals_are_timedeltas(db):
    span = datetime.timedelta(days=2, microseconds=5)
    db.import_table("r", pd.DataFrame({"span": [span, None]}))
    result = db.sql("SELECT span * 2 - ?, INTERVAL 1 MONTH AS m FROM r", [pd.Timedelta(span)])
    assert result.rows() == [(span, datetime.timedelta(30)), (None, datetime.timedelta(30))]
    assert result.to_arrow().column(0).to_pylist() == [span, None]


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("SET TimeZone = 'Mars/Olympus'", "no time zone 'Mars/Olympus'"),
        ("SET TimeZone = '/etc/localtime'", "no time zone"),
        ("SELECT DATE '9999-12-31' + 1", "outside the years 1 to 9999"),
        ("SELECT now() + INTERVAL 1e300 DAY", "interval is too long"),
        ("SELECT time_bucket(INTERVAL 0 HOUR, now())", "width must be positive"),
        ("SELECT date_trunc('fortnight', now())", "no unit 'fortnight'"),
        ("SELECT INTERVAL '3 parsecs'", "cannot read '3 parsecs' as INTERVAL"),
        ("SELECT make_date(2023, 2, 29)", "no date 2023-2-29"),
        ("SELECT strptime('2024-060', '%Y-%j')", "cannot read %j"),
        ("SELECT strptime('May', '%Y')", "cannot read 'May'"),
    ],
)
def test_errors(db, sql, message):
    with pytest.raises(viva.QueryError, match=message):
        db.sql(sql)
