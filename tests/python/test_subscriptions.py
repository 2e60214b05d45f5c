"""Subscriptions, beside the same query on the recording."""

import random
import threading
import time
from collections import Counter
from datetime import timedelta

import pytest
from footage import number_in
from senders import GOP, Feed, drain, rows_of, wait_until

import viva
from viva import call, col

NUMBERS = "SELECT n FROM door"


def define(db):
    db.register_function("number", number_in, returns=int)
    db.sql("ALTER TABLE door ADD IF NOT EXISTS n AS number(frame)")


@pytest.fixture
def feed(db, tape):
    feed = Feed(db, "door", tape, metadata={"camera": "front"})
    define(db)
    return feed


QUERIES = [
    "SELECT frame_number, time, duration, n FROM door WHERE n % 3 = 0",
    "SELECT n FROM door SAMPLE 30 PERCENT",
    "SELECT time_window, count(*) FROM door WHERE n % 50 < 36",
    "SELECT time_window, n // 40 FROM door",
    "SELECT time_window(gap => 0.5), min(n) FROM door WHERE n % 90 < 45 AND n % 15 < 8",
    "SELECT time_window(min_duration => 1.1) FROM door WHERE n % 100 < 45 OR n % 100 BETWEEN 70 AND 80",
    "SELECT time_window, sum(duration) FROM door WHERE n % 60 < n // 4 HAVING sum(duration) > 1",
    "SELECT d.n, owner FROM door d JOIN cameras c ON d.camera = c.camera WHERE d.n % 4 = 0",
    "SELECT time_window, tag FROM door JOIN tags ON n BETWEEN low AND high",
    "SELECT n, tag FROM door LEFT JOIN tags ON n BETWEEN low AND high",
    "SELECT * FROM (SELECT time_window AS w FROM door WHERE n % 70 < 30) WHERE w.start > 1",
]


@pytest.mark.parametrize("fps", [None, 5, 3])
def test_updates_add_up_to_the_query_on_the_recording(db, tape, fps):
    feed = Feed(db, "door", tape, fps=fps, metadata={"camera": "front"}, seconds_a_video=6)
    define(db)
    db.import_table("cameras", {"camera": ["front", "back"], "owner": ["a", "b"]})
    db.import_table("tags", {"tag": ["x", "y", "z"], "low": [5, 30, 40], "high": [100, 50, 130]})
    subscriptions = [db.subscribe(query) for query in QUERIES]
    updates = [[] for _ in QUERIES]
    rng = random.Random(fps or 0)
    for gops in (1, 1, 2, 1, 3, 1, 1, 4, 2, 1):
        feed.send(gops)
        for i in rng.sample(range(len(QUERIES)), 8):
            updates[i] += drain(subscriptions[i])
    early = [len(found) for found in updates]
    feed.finish()
    for query, subscription, found, count in zip(
        QUERIES, subscriptions, updates, early, strict=True
    ):
        found += subscription
        expected = db.sql(query)
        assert Counter(rows_of(found)) == Counter(expected.rows()), query
        assert count > 0 and subscription.is_over and not expected.stats.calls, query
        assert {update.guarantee.kind for update in found} == {"exact"}
    calls = sum(subscription.stats.calls["number"] for subscription in subscriptions)
    assert calls == len(db.sql("SELECT 1 FROM door"))


def test_an_event_comes_with_the_gop_that_ends_it(db, feed):
    events = db.subscribe("SELECT time_window FROM door WHERE n BETWEEN 5 AND 29")
    feed.send(2)
    assert drain(events) == []
    feed.send()
    [(window,)] = rows_of(drain(events))
    assert (window.start, window.end) == pytest.approx((0.2, 1.2))
    feed.send()
    assert drain(events) == []


def test_a_subscription_begins_now_unless_from_start(db, feed):
    feed.send(2)
    now, whole = db.subscribe(NUMBERS), db.table("door").select("n").subscribe(from_start=True)
    feed.send()
    assert rows_of(drain(now)) == [(n,) for n in range(24, 36)]
    assert rows_of(drain(whole)) == [(n,) for n in range(36)]


def test_sliding_windows_equal_queries_on_their_times(db, feed):
    outputs = "SELECT count(*), min(n), max(n) FROM door"
    subscription = db.subscribe(f"{outputs} [RANGE 2 SECONDS SLIDE 0.5 SECONDS] WHERE n % 2 = 0")
    updates = []
    for gops in (1, 3, 1, 6):
        feed.send(gops)
        updates += drain(subscription)
    assert len(updates) in (10, 11)
    feed.finish()
    updates += subscription
    for i, update in enumerate(updates):
        assert (
            update.end
            == updates[0].end + i * timedelta(seconds=0.5)
            == update.start + timedelta(seconds=2)
        )
        same = f"{outputs} WHERE n % 2 = 0 AND timestamp >= ? AND timestamp < ?"
        assert update.rows() == db.sql(same, [update.start, update.end]).rows()
    assert updates[-1][0][2] == 238 and subscription.stats.calls == {"number": 240}


def test_windows_of_rows_and_of_the_latest_seconds(db, feed, tape):
    other = Feed(db, "door", tape, metadata={"camera": "back"})
    query = "SELECT camera, count(*), min(n), max(n) FROM door [PARTITION BY camera ROWS 10] GROUP BY 1 ORDER BY 1"
    subscription = db.subscribe(query)
    feed.send(3)
    assert rows_of(drain(subscription)) == [("front", 10, 26, 35)]
    other.send()
    assert (
        rows_of(drain(subscription))
        == db.sql(query).rows()
        == [("back", 10, 2, 11), ("front", 10, 26, 35)]
    )
    assert drain(subscription) == [] and subscription.stats.calls == {"number": 20}

    # Recordings start on a whole millisecond, so the two cameras' rows may have equal timestamps.
    # The row of the video that came last is then the later one.
    latest = db.table("door").select("timestamp", "camera", "frame_number")
    everything = sorted(latest.run(), key=lambda row: (row[0], row[1] == "back"))
    assert set(latest.last(rows=30).run()) == set(everything[-30:])
    since = everything[-1][0] + timedelta(seconds=0.04 - 0.5)
    assert set(latest.last(0.5).run()) == {row for row in everything if row[0] >= since}
    for relation in (
        latest.last(rows=3, partition_by="video").sample(50),
        latest.last(timedelta(minutes=1)),
    ):
        assert db.sql(relation.to_sql()).rows() == relation.run().rows()
    assert len(db.sql("SELECT * FROM (VALUES (1)) v LEFT JOIN door [ROWS 4] d ON true")) == 4


def test_rows_with_one_timestamp_are_ordered_by_when_their_video_came(db, feed, tape):
    feed.send()
    other = Feed(db, "door", tape, metadata={"camera": "back"})
    other.send()
    db.sql("UPDATE door SET recorded_at = '2024-01-01'")
    latest = db.sql("SELECT camera, frame_number FROM door [ROWS 3] ORDER BY 1, 2")
    assert latest.rows() == [("back", 10), ("back", 11), ("front", 11)]


def test_crossings_are_counted_window_by_window(db, feed):
    def car(frame) -> list[viva.Detection]:
        left = number_in(frame) % 60 / 75
        return [viva.Detection("car", 0.9, (left, 0.2, left + 0.2, 0.5))]

    db.function(car)
    query = "SELECT time, direction FROM crossings(door {}, car(frame), [[0.5, 0], [0.5, 1]])"
    subscription = db.subscribe(query.format("[RANGE 3 SECONDS SLIDE 1 SECOND]"))
    updates = []
    for _ in range(6):
        feed.send(3)
        updates += drain(subscription)
    feed.finish()
    found, recorded = set(rows_of([*updates, *subscription])), db.sql(query.format(""))
    assert sorted(found) == recorded.rows() and len(found) == 4 and not recorded.stats.calls


def test_sample_is_a_fixed_share_and_spares_the_rest(counted, blanks):
    counted.ingest("long", blanks(100))
    tenth, half = (
        {n for (n,) in counted.sql(f"SELECT frame_number FROM long SAMPLE {p} PERCENT")}
        for p in (10, 50)
    )
    assert 230 < len(tenth) < 370 and tenth < half
    assert counted.sql("SELECT number(frame) FROM long SAMPLE 10 PERCENT").stats.calls == {
        "number": len(tenth)
    }


def test_hints_apply(db, feed):
    db.register_function("dear", lambda frame: number_in(frame) % 20 == 0, returns=bool)
    db.sql("CREATE EXPLICIT HINT even FOR door AS frame_number % 10 = 0 SUPERSET dear(frame)")
    subscription = db.subscribe("SELECT frame_number FROM door WHERE dear(frame) USING HINT even")
    feed.finish()
    updates = list(subscription)
    assert rows_of(updates) == [(n,) for n in range(0, 240, 20)]
    assert subscription.stats.calls == {"dear": 24} and updates[0].guarantee.hints == ["even"]


def test_subscriptions_share_one_decode_and_come_and_go(db, feed):
    for i in range(5):
        db.register_function(
            f"f{i}", lambda frame, i=i: number_in(frame) + i, returns=int, version=i
        )
    subscriptions = [db.subscribe(f"SELECT f{i}(frame), n FROM door") for i in range(4)]
    seen = Counter()
    for step in range(6):
        if step == 3:
            subscriptions[0].close()
            subscriptions.append(db.subscribe("SELECT f4(frame), n FROM door"))
        feed.send()
        for i, subscription in reversed(list(enumerate(subscriptions))):
            for plus, n in rows_of(drain(subscription)):
                seen[i] += plus == n + i
    assert seen == {0: 36, 1: 72, 2: 72, 3: 72, 4: 36}
    assert sum(subscription.stats.frames_decoded for subscription in subscriptions) == 72
    calls = sum((subscription.stats.calls for subscription in subscriptions), Counter())
    assert calls == {"number": 72} | {f"f{i}": count for i, count in seen.items()}


def test_a_failing_subscription_harms_no_other_and_can_be_retried(db, feed, tmp_path):
    flag = tmp_path / "mended"
    db.register_function("frail", lambda frame: len(flag.read_text()), returns=int, version=1)
    frail, sound = db.subscribe("SELECT frail(frame) FROM door"), db.subscribe(NUMBERS)
    feed.send()
    assert len(rows_of(drain(sound))) == GOP
    with pytest.raises(viva.FunctionError, match="frail failed on frame 0"):
        frail.next(0)
    flag.write_text("x")
    assert rows_of(drain(frail)) == [(1,)] * GOP


def test_by_default_every_row_is_delivered_and_the_lag_is_reported(db, feed):
    db.register_function("dear", number_in, returns=int, cost=10)
    subscription = db.subscribe("SELECT dear(frame) FROM door")
    assert subscription.lag == 0
    feed.send(10)
    assert subscription.lag == pytest.approx(10 * GOP / 25)
    updates = drain(subscription)
    assert rows_of(updates) == [(n,) for n in range(10 * GOP)]
    assert all(not update.is_shed and update.guarantee.kind == "exact" for update in updates)
    assert subscription.lag == updates[-1].lag == 0


def test_overload_sheds_rows_marks_them_and_keeps_the_recording(db, feed):
    def slow(frame) -> int:
        time.sleep(0.05)
        return number_in(frame)

    db.register_function("slow", slow, cost=0.2)
    rows = db.subscribe("SELECT slow(frame) FROM door", max_delay=0.5)
    events = db.subscribe("SELECT time_window FROM door WHERE slow(frame) < 60", max_delay=0.5)
    every = db.subscribe(NUMBERS)
    updates = []
    for _ in range(3):
        feed.send(3)
        updates += drain(rows)
    assert all(update.is_shed and update.guarantee.kind == "best-effort" for update in updates)
    assert 3 <= len(rows_of(updates)) == rows.stats.calls["slow"] <= 54
    [event] = drain(events)
    assert event.is_shed and event[0][0].start == 0 and event[0][0].end == pytest.approx(2.4, abs=1)
    assert not events.stats.calls
    assert rows_of(drain(every)) == db.sql(NUMBERS).rows() == [(n,) for n in range(108)]


def test_a_named_subscription_resumes_with_what_was_not_acknowledged(tape, tmp_path):
    query = "SELECT time_window FROM door WHERE n % 40 < 30"
    with viva.connect(tmp_path / "a.viva") as db:
        feed = Feed(db, "door", tape)
        define(db)
        subscription = db.subscribe(query, name="guard")
        with pytest.raises(viva.QueryError, match="open already"):
            db.subscribe(query, name="GUARD")
        feed.send(5)
        [first] = drain(subscription)
        feed.send(3)
        second = subscription.next(0)
        feed.finish()
    with viva.connect(tmp_path / "a.viva") as db:
        define(db)
        with db.subscribe(query, name="guard") as subscription:
            rest = subscription.next(0)
        assert first.rows() + rest.rows() == db.sql(query).rows() and rest[0] == second[0]
        assert drain(db.subscribe(query, name="guard")) == []
        with pytest.raises(viva.QueryError, match="another query"):
            db.subscribe(NUMBERS, name="guard")
        db.drop_subscription("guard")
        assert len(rows_of(drain(db.subscribe(NUMBERS, name="guard", from_start=True)))) == 240


def test_an_update_whose_callback_raised_comes_again(db, feed, capsys):
    failing = db.subscribe(NUMBERS, lambda update: 1 / 0, name="s")
    feed.send()
    with pytest.raises(ZeroDivisionError):
        failing.wait()
    assert "ZeroDivisionError" in capsys.readouterr().err
    got = []
    again = db.subscribe(NUMBERS, got.extend, name="s")
    wait_until(lambda: got)
    again.close()
    assert got == [(n,) for n in range(GOP)] and drain(db.subscribe(NUMBERS, name="s")) == []


def test_closing_ends_a_wait(db, feed):
    subscription, served = db.subscribe(NUMBERS), db.subscribe(NUMBERS, print)
    threading.Timer(0.1, subscription.close).start()
    assert list(subscription) == [] and subscription.is_over
    db.close()
    served.wait()
    assert not feed.stream.is_running


def test_another_connection_follows_and_ingest_counts_as_growth(tape, clip, tmp_path):
    with viva.connect(tmp_path / "a.viva") as db:
        feed = Feed(db, "door", tape, fps=5)
        define(db)
        with viva.connect(tmp_path / "a.viva", read_only=True) as reader:
            reader.register_function("number", number_in, returns=int)
            subscription = reader.subscribe(NUMBERS)
            feed.send(2)
            db.ingest("door", clip)
            assert len(rows_of(drain(subscription))) == 5 + 24 == subscription.stats.calls["number"]
            db.sql("UPDATE door SET recorded_at = TIMESTAMP '2020-01-01'")
            feed.send()
            assert rows_of(drain(subscription)) == [(25,), (30,), (35,)]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("SELECT count(*) FROM door", "aggregate.* give the table a window"),
        ("SELECT DISTINCT n FROM door", "DISTINCT would never be final"),
        ("SELECT n FROM door LIMIT 3", "LIMIT would"),
        ("SELECT lag(n) OVER (ORDER BY time) FROM door", "OVER would"),
        ("SELECT n FROM door WITH BUDGET 3 CALLS", "BUDGET would"),
        ("SELECT 1", "reads none"),
        ("SELECT a.n FROM door a JOIN door b USING (time)", "reads several"),
        ("SELECT 1 WHERE EXISTS (SELECT 1 FROM door)", "put that first"),
        ("SELECT n FROM door [RANGE 0 SECONDS]", "from a millisecond"),
        ("SELECT n FROM door [PARTITION BY camra ROWS 1]", "camera"),
        ("SELECT n FROM door SAMPLE 200 PERCENT", "0 to 100"),
        ("SELECT m FROM door", "no column"),
        ("DROP TABLE door", "one SELECT"),
    ],
)
def test_what_cannot_be_followed_is_refused_at_once(db, feed, query, cause):
    with pytest.raises(viva.QueryError, match=cause):
        db.subscribe(query)


def test_windows_belong_to_video_tables_with_times(counted):
    counted.import_table("plain", {"x": [1]})
    for query, cause in [
        ("SELECT * FROM plain [ROWS 1]", "ordinary one"),
        ("SELECT 1 FROM t [RANGE 1 SECOND]", "recorded_at"),
        ("DELETE FROM t [ROWS 1]", "belong in a query"),
        ("PURGE FROM t SAMPLE 1 PERCENT", "belong in a query"),
    ]:
        with pytest.raises(viva.QueryError, match=cause):
            counted.sql(query)
    assert counted.table("t").last(rows=2).select(call("number", col("frame"))).run().rows() == [
        (118,),
        (119,),
    ]
