"""Tracks, lines and zones, on scenes whose truth is known."""

import pickle
import random

import numpy as np
import pytest
from matplotlib.path import Path as Outline

import viva
from viva import Detection, call, col

FPS = 30
ACROSS = [[0, 0.5], [1, 0.5]]
ZONE = [[0.3, 0.3], [0.7, 0.3], [0.7, 0.7], [0.3, 0.7]]


def standing_at(x, y, label="car", score=0.9, size=0.1):
    return Detection(label, score, (x - size / 2, y - size, x + size / 2, y))


def with_scene(db, video, scene, **options):
    """Makes `scene(seconds)` the column `seen` of table t."""
    db.ingest("t", video, **options)
    db.register_function("scene", scene, returns=list[Detection], version="1")
    db.sql("ALTER TABLE t ADD seen AS scene(time)")
    return db


def traffic(time):
    """Lane n has a vehicle from 7n seconds on, which takes 31 to get across. Lane 0 is parked."""
    chance = random.Random(round(time * FPS))
    found = []
    for lane in range(8):
        share = 0.5 if lane == 0 else (time - 7 * lane) / 31
        is_hidden = lane % 2 and 0.4 < share < 0.42
        if 0 <= share < 1 and not is_hidden:
            label = chance.choice(["truck", "truck", "car"] if lane == 3 else ["car", "car", "bus"])
            score = (
                0.3 if share > 0.1 and chance.random() < 0.2 and not 0.38 < share < 0.45 else 0.9
            )
            down = share if lane % 3 else 1 - share
            x, y = 0.08 + 0.12 * lane, 0.15 + 0.8 * down + chance.uniform(-0.006, 0.006)
            found.append(standing_at(x, y, label, 0.9 if time == 0 else score))
    chance.shuffle(found)
    return found


def lanes_by_track(rows):
    lanes = {}
    for (found,) in rows:
        for one in found:
            lanes.setdefault(one.track_id, set()).add(round((one.box.x1 - 0.03) / 0.12))
    return lanes


def test_each_vehicle_is_one_track_through_flicker_gaps_weak_boxes_and_blocks(db, blanks):
    with_scene(db, blanks(90), traffic)
    tracked = db.sql("SELECT track(seen) FROM t").rows()
    assert sorted(map(list, lanes_by_track(tracked).values())) == [[lane] for lane in range(8)]
    plain = db.sql("SELECT seen FROM t").rows()
    assert [[x[:] for x in found] for (found,) in tracked] == [found for (found,) in plain]


def test_tracks_are_the_same_whatever_the_threads_or_the_query(db, blanks):
    whole = with_scene(db, blanks(90), traffic).sql("SELECT track(seen) FROM t").rows()
    for threads, where in [(1, "time >= 61"), (4, "frame_number % 700 = 699"), (3, "time < 3")]:
        with viva.connect(threads=threads) as other:
            with_scene(other, blanks(90), traffic)
            rows = other.sql(f"SELECT frame_number, track(seen) FROM t WHERE {where}").rows()
            assert rows and rows == [(number, *whole[number]) for number, _ in rows]
    backwards = "SELECT track(seen) FROM (SELECT * FROM t ORDER BY time DESC)"
    assert db.sql(backwards).rows() == whole[::-1]


def test_a_late_row_costs_only_the_blocks_that_its_tracks_reach(db, blanks):
    with_scene(db, blanks(90), lambda time: [standing_at(0.5, 0.5)] if time > 50 else [])
    late = db.sql("SELECT track(seen) FROM t WHERE time >= 70 AND time < 71")
    assert 40 * FPS <= late.stats.calls["scene"] <= 51 * FPS
    first = db.sql("SELECT time FROM t WHERE len(track(seen)) = 0 LIMIT 1")
    assert first.stats.calls["scene"] <= 20 * FPS + 1


def test_ids_differ_between_videos_and_last_in_a_table(db, blanks):
    with_scene(db, [blanks(2), blanks(3)], lambda time: [standing_at(0.5, 0.5)])
    db.sql("CREATE TABLE kept AS SELECT video, track(seen) AS found FROM t")
    counts = "SELECT count(DISTINCT d.track_id), count(*) FROM kept, unnest(found) AS u(d)"
    assert db.sql(counts).rows() == [(2, 5 * FPS)]
    [(found,)] = db.sql("SELECT found FROM kept WHERE found = 'car' LIMIT 1").rows()
    assert pickle.loads(pickle.dumps(found)) == found != [Detection(*found[0])]
    arrow = db.sql("SELECT found FROM kept").to_arrow()
    assert arrow["found"][0][0]["track_id"].as_py() == found[0].track_id


def test_vehicles_that_pass_each_other_keep_their_tracks(db, blanks):
    def passing(time):
        return [standing_at(0.1 + time / 5, 0.5, "a"), standing_at(0.9 - time / 5, 0.51, "b")]

    with_scene(db, blanks(4), passing)
    pairs = "SELECT DISTINCT d.label, d.track_id FROM t, unnest(track(seen)) AS u(d)"
    assert len(db.sql(pairs)) == 2


def test_crossings_count_each_vehicle_once_by_class_and_direction(db, blanks):
    with_scene(db, blanks(90), traffic, metadata={"camera": "north"})
    events = db.sql("SELECT * FROM crossings(t, seen, ?)", [ACROSS]).to_pandas()
    assert list(events.label) == ["car", "car", "truck", "car", "car", "car", "car"]
    assert list(events.direction) == ["down", "down", "up", "down", "down", "up", "down"]
    expected = [7 * lane + 31 * (0.4375 if lane % 3 else 0.5625) for lane in range(1, 8)]
    assert list(events.time) == pytest.approx(expected, abs=0.3)
    assert set(events.camera) == {"north"} and set(events.score) == {0.9}
    assert all(frame.ndim == 3 for frame in events.frame)

    built = db.table("t").where(col("time") < 35).crossings("seen", ACROSS[::-1])
    assert built.select("direction").run().rows() == [("down",), ("down",)]
    assert db.sql(built.select("time").to_sql()).rows() == [(x,) for x in events.time[:2]]
    assert len(db.table("t").crossings("seen", [[0, 0.5], [0.26, 0.5]]).run()) == 1


@pytest.mark.parametrize(
    ("stops", "directions"),
    [
        ([0.3, 0.5, 0.5, 0.7], ["down"]),
        ([0.3, 0.5, 0.5, 0.3], []),
        ([0.5, 0.5, 0.5, 0.5], []),
        ([0.3, 0.7, 0.7, 0.3], ["down", "up"]),
    ],
)
def test_a_box_that_jitters_on_the_line_counts_once(db, blanks, stops, directions):
    def scene(time):
        jitter = 0.01 * (-1) ** round(time * FPS)
        return [standing_at(0.5, float(np.interp(time, [0, 2, 4, 6], stops)) + jitter)]

    with_scene(db, blanks(6), scene)
    events = db.table("t").crossings("seen", ACROSS).select("direction")
    assert [direction for (direction,) in events.run()] == directions


def test_visits_give_the_time_in_a_zone(db, blanks):
    def scene(time):
        x = float(np.interp(time, [0, 4, 8], [0.1, 0.9, 0.1]))
        return [standing_at(x + 0.004 * (-1) ** round(time * FPS), 0.5, score=0.6 + time / 100)]

    with_scene(db, blanks(8), scene)
    rows = (
        db.table("t").visits("seen", ZONE).select("time_window", "duration", "score").run().rows()
    )
    assert [x for window, _, _ in rows for x in window[1:]] == pytest.approx([1, 3, 5, 7], abs=0.07)
    assert [row[1] for row in rows] == pytest.approx([2, 2], abs=0.1)
    assert [row[2] for row in rows] == pytest.approx([0.63, 0.67], abs=0.002)
    sideways = db.table("t").crossings("seen", [[0.5, 0], [0.5, 1]], anchor="center")
    assert sideways.select("direction").run().rows() == [("right",), ("left",)]


@pytest.mark.parametrize(
    ("line", "direction"),
    [
        # The frame is twice as wide as it is high, so these are 37 and 53 degrees from level.
        ([[0.3, 0.2], [0.7, 0.8]], "down"),
        ([[0.3, 0.8], [0.7, 0.2]], "down"),
        ([[0.35, 0.1], [0.65, 0.9]], "left"),
        ([[0, 1], [1, 1]], "down"),
        ([[0.5, 0.5], [1, 0.5]], "down"),
    ],
)
def test_a_line_means_what_it_seems_to_drawn_either_way(db, clip, line, direction):
    with_scene(db, clip, lambda time: [standing_at(0.5, min(1, 0.2 + time / 4))])
    query = "SELECT direction, time FROM crossings(t, seen, ?)"
    forth, back = (db.sql(query, [ends]).rows() for ends in (line, line[::-1]))
    assert forth == back and [row[0] for row in forth] == [direction]


def test_a_box_is_the_same_from_any_corner(db, clip):
    with_scene(db, clip, lambda time: [Detection("car", 0.9, (0.75, 1, 0.25, 0.5))])
    for box in ("[0.25, 0.5, 0.75, 1]", "[0.75, 1, 0.25, 0.5]", "[0.25, 1, 0.75, 0.5]"):
        query = f"SELECT area({box}), iou(seen[1], {box}), crop(frame, {box}) FROM t LIMIT 1"
        [(area, iou, crop)] = db.sql(query)
        assert (area, iou, crop.shape) == (0.25, 1, (48, 96, 3))


def test_a_thousand_separate_boxes_keep_their_tracks(db, blanks):
    def crowd(time):
        return [
            standing_at((i % 50 + 1 + time) / 52, (i // 50 + 1) / 52, str(i), size=0.015)
            for i in random.Random(time).sample(range(1000), 1000)
        ]

    with_scene(db, blanks(1), crowd, fps=5)
    pairs = "SELECT DISTINCT d.label, d.track_id FROM t, unnest(track(seen)) AS u(d)"
    assert len(db.sql(pairs)) == 1000


def test_geometry_agrees_with_matplotlib_and_arithmetic(db):
    chance = random.Random(5)
    boxes = [
        standing_at(chance.uniform(0.1, 0.9), chance.uniform(0.2, 1), size=0.2) for _ in range(200)
    ]
    db.import_table("b", {"d": boxes})
    for _ in range(5):
        zone = [[chance.random(), chance.random()] for _ in range(6)]
        rows = db.sql(
            "SELECT d, inside(d, $1), inside(d.box, $1, anchor => 'Center'), center(d), area(d) FROM b",
            [zone],
        )
        for (_, _, (x1, y1, x2, y2)), bottom, middle, center, area in rows:
            assert bottom == Outline(zone).contains_point(((x1 + x2) / 2, y2))
            assert middle == Outline(zone).contains_point((center["x"], center["y"]))
            assert (center["y"], area) == pytest.approx(((y1 + y2) / 2, (x2 - x1) * (y2 - y1)))
    edge = "inside([0.4, 0.8, 0.6, 1], [[0, 0.5], [1, 0.5], [1, 1], [0, 1]])"
    assert db.sql(
        f"SELECT iou([0, 0, 0.5, 0.5], [0.25, 0, 0.75, 0.5]), area(NULL), {edge}"
    ).rows() == [(pytest.approx(1 / 3), None, True)]


def test_a_preview_draws_lines_and_zones(db, bikes):
    db.ingest("t", bikes)
    shown = db.table("t").select(
        "frame", call("preview", col("frame"), [(0, 0.85), (1, 0.85)], ZONE)
    )
    [(plain, drawn)] = shown.limit(1).run().rows()
    height, width, _ = plain.shape
    assert list(drawn[round(0.85 * height), width // 2 + 9]) == [255, 220, 0]
    inner, outer = (int(0.45 * height), int(0.45 * width)), (int(0.15 * height), int(0.85 * width))
    assert drawn[inner] == pytest.approx(0.75 * plain[inner] + [0, 50, 64], abs=2)
    assert list(drawn[outer]) == list(plain[outer])


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ("SELECT * FROM crossings(t, seen, [[0, 200], [640, 200]])", "fractions of the frame"),
        ("SELECT iou(seen[1], [40, 18, 120, 72]) FROM t", "fractions of the frame"),
        ("SELECT area([40, 18, 120, 72])", "fractions of the frame"),
        ("SELECT center([40, 18, 120, 72])", "fractions of the frame"),
        ("SELECT inside([40, 18, 120, 72], [[0, 0], [1, 1], [0, 1]])", "fractions of the frame"),
        ("SELECT * FROM crossings(t, seen, [[0, 0], [0, 0]])", "must differ"),
        ("SELECT * FROM crossings(t, seen)", "detections, and a line"),
        ("SELECT * FROM crossings(t, time, [[0, 0], [1, 1]])", "cannot be applied to DOUBLE"),
        ("SELECT * FROM visits(t, seen, [[0, 0], [1, 1]])", "three points"),
        ("SELECT * FROM crossings(t, seen, [[0, 0], [1, 1]], ancor => 'top')", "anchor"),
        ("SELECT inside(seen, [[0, 0], [1, 1], [0, 1]]) FROM t", "unnest those"),
        ("SELECT inside(seen[1], [[0, 0], [1, 1], [0]]) FROM t", "a point is"),
        ("SELECT track(seen, max_gap => -1) FROM t", "max_gap must lie"),
        ("SELECT avg(len(track(seen))) FROM t WITH ERROR 0.1", "every row in turn"),
        ("SELECT track(scene(1.0))", "one row of a video table"),
    ],
)
def test_mistakes_are_named(db, blanks, sql, words):
    with pytest.raises(viva.QueryError, match=words):
        with_scene(db, blanks(2), traffic).sql(sql)
