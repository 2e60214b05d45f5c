"""Counts of crossings and visits WITH ERROR, against the exact answers."""

import bisect
import random
from time import sleep

import numpy as np
import pytest
from fixed_camera import RATE, film, visits
from footage import make_blank

import viva
from viva import Detection, call

SECONDS = 4000
LINE = "crossings(t, seen, [[0, 0.5], [1, 0.5]])"
ZONE = "visits(t, seen, [[0, 0.4], [1, 0.4], [1, 0.7], [0, 0.7]])"


def road_with(starts, seconds=3):
    """A vehicle drives down the picture from each start on. Every third is a bus."""

    def scene(time: float) -> list[Detection]:
        last = bisect.bisect(starts, time) - 1
        if last < 0 or time - starts[last] >= seconds:
            return []
        y = 0.15 + 0.8 * (time - starts[last]) / seconds
        return [Detection("car" if last % 3 else "bus", 0.9, (0.4, y - 0.15, 0.55, y))]

    return scene


STARTS = sorted(random.Random(1).sample(range(7, SECONDS - 13, 13), 120))


@pytest.fixture(scope="module")
def blank(tmp_path_factory):
    return make_blank(tmp_path_factory.mktemp("road") / "road.mp4", SECONDS, rate=5, gop=10)


def watch(db, video, starts=STARTS, **options):
    db.ingest("t", video, **options)
    db.register_function("scene", road_with(starts), version="1")
    db.sql("ALTER TABLE t ADD seen AS scene(time)")
    return db


def quickly(events):
    return f"{events[:-1]}, appearance => false)"


@pytest.mark.parametrize("events", [LINE, ZONE])
def test_a_count_is_estimated_from_some_blocks_and_exact_once_all_are_cached(db, blank, events):
    query = f"SELECT count(*) AS n FROM {quickly(events)}"
    result = watch(db, blank).sql(f"{query} WITH ERROR 30%, SEED 1")
    [(count, low, high)] = result
    assert result.guarantee.kind == "asymptotic"
    assert low <= len(STARTS) <= high and low < high
    assert count == pytest.approx(len(STARTS), rel=0.3)
    assert result.stats.calls["scene"] < 0.7 * 5 * SECONDS

    rest = db.sql(query)
    assert rest.rows() == [(len(STARTS),)]
    again = db.sql(f"{query} WITH ERROR 30%")
    assert again.rows() == [(len(STARTS),) * 3] and again.guarantee.kind == "exact"
    assert not again.stats.calls


@pytest.mark.parametrize("events", [LINE, ZONE])
def test_an_error_of_nothing_gives_the_exact_groups(db, blank, events):
    # The condition starts while a vehicle is in the zone, past the line.
    some = f"(SELECT * FROM t WHERE time BETWEEN {STARTS[3] + 1.55} AND 900)"
    source = quickly(events).replace("(t,", f"({some},")
    query = f"SELECT label, floor(time / 300), count(*) FROM {source} WHERE time > 9 GROUP BY 1, 2"
    estimated = watch(db, blank).sql(f"{query} ORDER BY 1, 2 WITH ERROR 0")
    assert estimated.stats.calls["scene"] < 5 * 950
    assert [row[:3] for row in estimated] == db.sql(f"{query} ORDER BY 1, 2").rows()
    assert len(estimated) > 4 and estimated.guarantee.kind == "exact"


def test_groups_lie_within_their_bounds_and_a_seed_repeats_them_in_the_builder(db, blank):
    query = f"SELECT label, count(*) FROM {quickly(LINE)} GROUP BY 1 ORDER BY 1"
    rows = watch(db, blank).sql(f"{query} WITH ERROR 25, SEED 3").rows()
    for (_, count, low, high), truth in zip(rows, [40, 80], strict=True):
        assert low <= truth <= high and abs(count - truth) <= 25
    with viva.connect(threads=1) as other:
        events = watch(other, blank).table("t").crossings("seen", [(0, 0.5), (1, 0.5)])
        counts = events.group_by("label").select("label", call("count")).order_by("label")
        assert counts.with_(error=25, seed=3).run().rows() == rows


def test_events_can_be_joined_with_a_table(db, blank):
    weights = "(VALUES ('car', 1), ('bus', 3)) w(label, axles)"
    query = f"SELECT sum(axles) FROM {quickly(LINE)} JOIN {weights} USING (label)"
    [(_, low, high)] = watch(db, blank).sql(f"{query} WITH ERROR 40%, SEED 1")
    assert low < 80 + 3 * 40 < high


def test_a_read_only_database_runs_no_frame_twice(tmp_path, blank):
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", blank)
    scene, asked = road_with(STARTS), []

    def slow(frame: np.ndarray, time: float) -> list[Detection]:
        asked.append(time)
        if len(asked) == 100:
            sleep(1.1)  # Longer than results wait for a commit.
        return scene(time)

    with viva.connect(tmp_path / "a.viva", read_only=True) as db:
        db.register_function("slow", slow, version="1")
        events = quickly(LINE).replace(
            "t, seen", "(SELECT * FROM t WHERE time < 700), slow(frame, time)"
        )
        db.sql(f"SELECT count(*) FROM {events} WITH ERROR 50%, SEED 1")
    assert len(asked) == len(set(asked)) > 100


def test_failed_calls_are_not_taken_for_an_empty_road(db, blank):
    scene = road_with(STARTS)

    def remote(time: float) -> list[Detection]:
        if 100 < time < 200:
            raise ConnectionError("down")
        return scene(time)

    db.ingest("t", blank)
    db.register_function("remote", remote, version="1", retries=0, on_error="null")
    events = quickly(LINE).replace("t, seen", "(SELECT * FROM t WHERE time < 300), remote(time)")
    with pytest.warns(viva.VivaWarning, match="down"):
        result = db.sql(f"SELECT count(*) FROM {events} WITH ERROR 10%")
    [(_, low, high)] = result
    assert result.guarantee.kind == "best-effort"
    assert low <= sum(start < 298 for start in STARTS) <= high


def test_a_generous_error_still_waits_to_see_what_a_block_may_hold(db, blank):
    result = watch(db, blank, []).sql(f"SELECT count(*) FROM {LINE} WITH ERROR 10000, SEED 1")
    [(count, low, high)] = result
    assert (count, low) == (0, 0) and high > 0
    assert result.stats.calls["scene"] >= SECONDS / 2


def test_blocks_are_drawn_by_how_busy_they_look(db, tmp_path):
    starts = sorted(random.Random(2).sample(range(7, 1180, 13), 24))
    video = film(tmp_path / "yard.mp4", visits(1200, [(start, start + 4) for start in starts]))
    scene, asked = road_with(starts, 4), []

    def vehicles(frame: np.ndarray, time: float) -> list[Detection]:
        asked.append(time)
        return scene(time)

    db.ingest("t", video)
    db.register_function("vehicles", vehicles, version="1", cost=0.05)
    db.sql("ALTER TABLE t ADD seen AS vehicles(frame, time)")
    query = f"SELECT count(*) FROM {quickly(LINE)} WITH ERROR 50%, SEED 1"
    assert "proxy activity" in "".join(row[0] for row in db.sql(f"EXPLAIN {query}"))
    assert not asked
    [(_, low, high)] = db.sql(query)
    assert low <= len(starts) <= high
    assert len(asked) == len(set(asked)) < 1200 * RATE


@pytest.mark.parametrize(
    ("query", "error"),
    [
        (f"SELECT avg(duration) FROM {ZONE} WITH ERROR 10%", "cannot tell duration"),
        (f"SELECT track_id, count(*) FROM {LINE} GROUP BY 1 WITH ERROR 1", "cannot tell track_id"),
        (f"SELECT count(*) FROM {LINE} WITH ERROR 5, BUDGET 10 CALLS", "tracking needs every row"),
        (f"SELECT count(*) FROM {LINE} a, {ZONE} b WITH ERROR 5", "one call of crossings"),
        ("SELECT sum(len(track(seen))) FROM t WITH ERROR 5", "tracking needs every row"),
        ("SELECT count(*) FROM tracks(t, seen) WITH ERROR 5", "can be estimated"),
    ],
)
def test_what_a_sample_cannot_tell_is_refused(db, blank, query, error):
    with pytest.raises(viva.QueryError, match=error):
        watch(db, blank).sql(query)
