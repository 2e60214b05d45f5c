"""`tracks`, and what it shares with `crossings` and `visits`: looks, files, the cache and speed."""

import random
from datetime import datetime, timedelta

import numpy as np
import pytest
import torch
from footage import H264, ffmpeg, make_blank
from scenes import LABELS, write_detector
from senders import Feed, drain, rows_of
from test_tracks import ACROSS, FPS, ZONE, standing_at, traffic, with_scene

import viva
from viva import Detection, call, col

EIGHT = datetime.fromisoformat("2024-05-01 08:00")


def driving(start, seconds, y=0.5):
    """A scene of one car, which takes so many seconds from the left edge to the right."""

    def scene(time):
        share = (time - start) / seconds
        return [standing_at(0.05 + 0.9 * share, y)] if 0 <= share < 1 else []

    return scene


def test_a_row_for_each_vehicle(db, blanks):
    with_scene(db, blanks(90), traffic, fps=10, metadata={"site": "a", "recorded_at": EIGHT})
    found = db.sql("SELECT * FROM tracks(t, seen)")
    own = "video track_id label time_window time duration timestamp frame box score path"
    assert found.columns[:11] == own.split()
    rows = found.to_pandas()
    assert list(rows.label) == ["car"] * 3 + ["truck"] + ["car"] * 4 and set(rows.site) == {"a"}
    assert list(rows.time) == pytest.approx([7 * lane for lane in range(8)], abs=0.11)
    assert list(rows.duration) == pytest.approx([90] + [31] * 7, abs=0.21)
    assert [(x - EIGHT).total_seconds() for x in rows.timestamp] == pytest.approx(list(rows.time))
    for lane, path in enumerate(rows.path):
        assert [p["x"] for p in path] == pytest.approx([0.08 + 0.12 * lane] * len(path), abs=0.002)
        assert len(path) > 290 and sorted(p["time"] for p in path) == [p["time"] for p in path]
    ids = "SELECT DISTINCT d.track_id FROM t, unnest(track(seen)) AS d"
    assert {id for (id,) in db.sql(ids)} == set(rows.track_id)
    crossed = db.sql("SELECT track_id FROM crossings(t, seen, ?)", [ACROSS])
    assert {id for (id,) in crossed} == set(rows.track_id[1:])
    downwards = "SELECT count(*) FROM tracks(t, seen) WHERE path[-1].y - path[1].y > 0.5"
    assert db.sql(downwards).rows() == [(5,)]
    centres = db.table("t").tracks("seen", anchor="center").unnest("path", "p")
    lowest = db.sql(f"SELECT max(p.box.y2 - p.y) FROM ({centres.to_sql()})")
    assert lowest.rows() == [(pytest.approx(0.05, abs=0.005),)]


def test_a_flicker_is_no_track_and_no_visit(db, blanks):
    car = driving(0, 6, y=0.9)
    with_scene(db, blanks(6), lambda t: car(t) + [standing_at(0.5, 0.5)] * (round(t * FPS) == 90))
    assert len(db.table("t").tracks("seen").run()) == 1
    assert len(db.table("t").visits("seen", ZONE).run()) == 0
    ids = "SELECT count(DISTINCT d.track_id) FROM t, unnest(track(seen)) AS d"
    assert db.sql(ids).rows() == [(2,)]


def test_tracked_detections_keep_their_ids_and_options(db, blanks):
    def blinking(time):
        return [] if 2 < time < 4 else [standing_at(0.5, 0.5), standing_at(0.2, 0.9, "dog")]

    with_scene(db, blanks(6), blinking, fps=5)
    hasty = call("track", col("seen"), max_gap=1)
    assert len(db.table("t").tracks("seen").run()) == 2
    rows = db.table("t").tracks(hasty).select("track_id", "label").run().rows()
    dogs = "list_filter(track(seen, max_gap => 1), lambda d: d.label = 'dog')"
    of_dogs = db.sql(f"SELECT track_id, label FROM tracks(t, {dogs})").rows()
    assert len(rows) == 4 and of_dogs == [row for row in rows if row[1] == "dog"]


def test_photos_are_not_linked_and_have_no_frames_between(db, tmp_path):
    for second in range(3):
        name = tmp_path / f"20240501_08000{second}.png"
        ffmpeg(f"-f lavfi -i color=0x{second}0{second}0{second}0:size=32x32 -frames:v 1", name)
    with_scene(db, tmp_path, lambda time: [standing_at(0.5, 0.5)])
    assert db.sql("SELECT len(path) FROM tracks(t, seen)").rows() == [(1,)] * 3


@pytest.mark.parametrize("fps", [0.5, 1, 2, 5])
def test_events_are_the_same_at_any_rate(db, blanks, fps):
    with_scene(db, blanks(90), driving(37.3, 4.5), fps=fps)

    def when(x):
        return 37.3 + 4.5 * (x - 0.05) / 0.9

    first = db.sql("SELECT duration FROM tracks(t, seen)")
    assert len(first) == 1 and first.stats.calls["scene"] < 90 * fps + 45
    for x in (0.09, 0.5, 0.91):
        crossed = db.table("t").crossings("seen", [[x, 0], [x, 1]]).select("time", "direction")
        assert crossed.run().rows() == [(pytest.approx(when(x), abs=0.07), "right")]
    thin = [[0.47, 0], [0.5, 0], [0.5, 1], [0.47, 1]]
    [(time, duration, box)] = (
        db.table("t").visits("seen", thin).select("time", "duration", "box").run()
    )
    assert (time, duration) == pytest.approx((when(0.47), 0.15), abs=0.04)
    assert 0.47 <= (box["x1"] + box["x2"]) / 2 <= 0.5


def test_a_thing_that_goes_around_a_zone_between_rows_does_not_visit_it(db, blanks):
    def scene(time):
        detour = np.interp(time, [3.1, 3.4, 3.6, 3.9], [0, 0.06, 0.06, 0])
        return [standing_at(0.15 + time / 10, 0.5 + float(detour), size=0.2)]

    with_scene(db, blanks(7), scene, fps=1)
    visits = "SELECT count(*) FROM visits(t, seen, ?, look_between => ?)"
    post = [[0.49, 0.48], [0.51, 0.48], [0.51, 0.52], [0.49, 0.52]]
    rows_alone = db.sql(visits, [post, False])
    assert rows_alone.rows() == [(1,)] and rows_alone.stats.calls["scene"] == 7
    assert db.sql(visits, [post, True]).rows() == [(0,)]


def test_purged_frames_are_not_looked_at(db, tape):
    asked = []

    def car(n: int) -> list[Detection]:
        asked.append(n)
        return driving(1.1, 7)(n / 25)

    Feed(db, "t", tape, fps=1).finish()
    db.register_function("car", car, version=1)
    db.sql("PURGE FROM t WHERE frame_number = 100")
    thin = [[0.41, 0], [0.44, 0], [0.44, 1], [0.41, 1]]
    assert len(db.sql("SELECT * FROM visits(t, car(frame_number), ?)", [thin])) == 1
    assert any(n % 25 for n in asked) and not any(96 <= n < 108 for n in asked)


def waiting_at_the_line(time):
    """A car stands on the line from 15 to 75 s, and then drives on."""
    y = np.interp(time, [10, 15, 75, 80], [0.2, 0.5, 0.5, 0.8]) + 0.012 * np.sin(1.3 * time)
    return [standing_at(0.5, float(y))] if 10 < time < 80 else []


@pytest.mark.parametrize(("scene", "crossings"), [(traffic, 7), (waiting_at_the_line, 1)])
def test_the_events_of_stretches_add_up_to_the_whole(db, blanks, scene, crossings):
    table = with_scene(db, blanks(90), scene, fps=5).table("t")
    half = [[0, 0.5], [1, 0.5], [1, 1], [0, 1]]
    whole = table.crossings("seen", ACROSS).select("time", "label", "direction").run().rows()
    visits = table.visits("seen", half).select("time", "duration").run().rows()
    parts, seconds = [], 0
    for start in range(0, 90, 18):
        stretch = table.where((col("time") >= start) & (col("time") < start + 18))
        parts += stretch.crossings("seen", ACROSS).select("time", "label", "direction").run().rows()
        seconds += sum(x for (x,) in stretch.visits("seen", half).select("duration").run())
    assert parts == whole and len(whole) == crossings
    assert len(visits) == (8 if scene is traffic else 1)
    if scene is traffic:
        assert seconds == pytest.approx(sum(duration for _, duration in visits), abs=0.5)


def test_a_stretch_costs_a_bounded_margin(db, tmp_path):
    video = make_blank(tmp_path / "long.mp4", 600, rate=2)
    with_scene(db, video, lambda time: [standing_at(0.5, 0.5)] if time < 500 else [])
    stretch = (
        "SELECT time, duration FROM tracks((SELECT * FROM t WHERE time >= ? AND time < ?), seen)"
    )
    empty = db.sql(stretch, [540, 560])
    assert empty.rows() == [] and empty.stats.calls == {"scene": 41}
    parked = db.sql(stretch, [400, 420])
    assert parked.rows() == [(400, 20)] and parked.stats.calls["scene"] <= 2 * (20 + 40 + 24)
    whole = db.sql("SELECT time, duration FROM tracks(t, seen)")
    assert whole.rows() == [(0, 500)] and whole.stats.blocks_linked == 25 - 3


def test_tracks_are_cached_and_never_stale(tmp_path, blanks):
    query = "SELECT label, time, duration FROM tracks(t, seen)"
    with viva.connect(tmp_path / "db.viva") as db:
        cold = with_scene(db, blanks(90), driving(41, 8), fps=1).sql(query)
        assert cold.stats.blocks_linked == 1 and len(cold) == 1
    with viva.connect(tmp_path / "db.viva", read_only=True) as db:
        warm = db.sql(query)
        assert warm.rows() == cold.rows()
        assert (warm.stats.blocks_linked, warm.stats.frames_decoded, warm.stats.calls) == (0, 0, {})
    with viva.connect(tmp_path / "db.viva") as db:
        db.sql("CORRECT t SET seen = 'bus' FOR 'car' WHERE time > 40")
        assert [label for label, *_ in db.sql(query)] == ["bus"]
        db.register_function("scene", driving(50, 8), returns=list[Detection], version="2")
        assert db.sql(query).rows()[0][1] == 50
        db.sql("DROP CACHE")
        assert db.sql(query).stats.blocks_linked == 1
        assert {"appearance", "tracks"} <= {name for name, *_ in db.sql("SHOW CACHE")}
        db.sql("PURGE FROM t")
        assert db.sql("SHOW CACHE").rows() == []


def test_appearance_takes_no_second_decode(db, clip):
    db.ingest("t", clip)
    db.register_function("car", lambda frame: [standing_at(0.5, 0.5)], returns=list[Detection])
    stats = db.sql("SELECT count(*) FROM tracks(t, car(frame))").stats
    assert stats.calls == {"car": 120, "appearance": 120} and stats.frames_decoded == 120
    assert "tracks" in str(db.sql("EXPLAIN SELECT * FROM tracks(t, car(frame))"))


def test_ids_hold_in_a_subscription(db, tape):
    feed = Feed(db, "t", tape)
    db.register_function("car", lambda n: driving(1, 7)(n / 25), returns=list[Detection], version=1)
    query = "SELECT frame_number, d.track_id FROM t, unnest(track(car(frame_number))) AS d"
    with pytest.raises(viva.QueryError, match="crossings or visits would never be final"):
        db.subscribe("SELECT time FROM crossings(t, car(frame_number), [[0, 0.5], [1, 0.5]])")
    subscription, updates = db.subscribe(query), []
    for _ in range(8):
        feed.send(2)
        updates += drain(subscription)
    feed.finish()
    [(id,)] = db.sql("SELECT track_id FROM tracks(t, car(frame_number))")
    assert rows_of([*updates, *subscription]) == [(n, id) for n in range(25, 200)]


class FadingCar(torch.nn.Module):
    """Sees a car in a bright frame, and in a darker one a weak truck at the same place."""

    def forward(self, images):
        bright = (images.mean((1, 2, 3)) > 0.5).float()[:, None, None]
        car, truck = torch.full((2, 1, 1, len(LABELS) + 1), -30.0)
        car[..., -1] = truck[..., -1] = 0
        car[..., LABELS.index("car")], truck[..., LABELS.index("truck")] = 4, -0.7
        box = torch.tensor([0.5, 0.5, 0.2, 0.2]).expand(images.shape[0], 1, 4)
        return bright * car + (1 - bright) * truck, box


def test_weak_boxes_carry_a_track_unless_min_score_is_set(db, tmp_path):
    levels = [133] * 24 + [122] * 152 + [133] * 24
    source = "-f rawvideo -pix_fmt gray -s 32x32 -framerate 2 -i -"
    frames = b"".join(bytes([level]) * 32 * 32 for level in levels)
    ffmpeg(source, f"-pix_fmt yuv420p {H264}", tmp_path / "dusk.mp4", stdin=frames)
    db.ingest("t", tmp_path / "dusk.mp4")
    db.create_model("m", write_detector(tmp_path / "m", FadingCar()))
    db.sql("ALTER TABLE t ADD cars AS list_filter(m(frame), lambda d: d.label = 'car')")
    for detections in ("m(frame)", "cars", "only(m(frame), ['car'])"):
        found = db.sql(f"SELECT label, duration FROM tracks(t, {detections})")
        assert found.rows() == [("car", 100)], detections
    assert (
        db.sql("SELECT duration FROM tracks(t, m(frame, min_score => 0.5))").rows() == [(12,)] * 2
    )
    assert db.sql("SELECT sum(len(track(cars))) FROM t").rows() == [(48,)]


def ingest_parts(db, folder, parts):
    """Ingests files of 6 s, by name, with their starts in seconds and any other metadata."""
    for name, start, *metadata in parts:
        (folder / name).parent.mkdir(exist_ok=True)
        recorded = {"recorded_at": EIGHT + timedelta(seconds=start)}
        db.ingest("t", make_blank(folder / name, 6), fps=2, metadata=recorded | dict(metadata))
    db.register_function("scene", driving(0, 18), returns=list[Detection], version=1)
    db.sql(f"ALTER TABLE t ADD seen AS scene(epoch(timestamp) - epoch(TIMESTAMP '{EIGHT}'))")
    return db.table("t")


def test_a_track_goes_on_into_the_next_files(db, tmp_path):
    table = ingest_parts(db, tmp_path, [("door_12.mp4", 12), ("door_0.mp4", 0), ("door_6.mp4", 6)])
    [(video, window, duration, path)] = (
        table.tracks("seen").select("video", "time_window", "duration", "path").run()
    )
    assert video.endswith("door_0.mp4") and window[1:] == (0, 6) and duration == pytest.approx(18)
    assert [p["x"] for p in path] == sorted(p["x"] for p in path) and path[-1]["video"].endswith(
        "_12.mp4"
    )
    ids = "SELECT count(DISTINCT d.track_id) FROM t, unnest(track(seen)) AS d"
    assert db.sql(ids).rows() == [(1,)]
    visits = table.visits("seen", ZONE).select("time", "duration").run()
    assert visits.rows() == [pytest.approx((5, 8), abs=0.02)]
    for x in (0.345, 0.35, 0.355):  # The first file ends at 0.35.
        [(stamp,)] = table.crossings("seen", [[x, 0], [x, 1]]).select("timestamp").run()
        assert (stamp - EIGHT).total_seconds() == pytest.approx(20 * (x - 0.05), abs=0.04)


@pytest.mark.parametrize(
    ("parts", "tracks"),
    [
        ([("first.mp4", 0), ("second.mp4", 7)], 1),
        ([("08/cam1_59.mp4", 0), ("09/cam1_00.mp4", 6)], 1),
        ([("a/x1.mp4", 0, ("camera", "north")), ("b/y2.mp4", 6, ("camera", "north"))], 1),
        ([("x_0.mp4", 0), ("x_1.mp4", 9)], 2),
        ([("cam1_0.mp4", 0), ("cam2_6.mp4", 6)], 2),
        ([("north_0.mp4", 0), ("south_6.mp4", 6)], 2),
        ([("north/0.mp4", 0), ("south/6.mp4", 6)], 2),
        ([("0.mp4", 0, ("site", "north")), ("6.mp4", 6, ("site", "south"))], 2),
        ([("0_1.mp4", 0), ("0_2.mp4", 0), ("6_2.mp4", 6), ("6_1.mp4", 6)], 2),
    ],
)
def test_only_files_of_one_camera_are_joined(db, tmp_path, parts, tracks):
    assert len(ingest_parts(db, tmp_path, parts).tracks("seen").run()) == tracks


def seen_from_a_mast(x, y, height=0):
    """Where a camera that is 8 m up, and looks 25 degrees down along y, shows a place."""
    sin, cos = np.sin(np.radians(25)), np.cos(np.radians(25))
    depth = y * cos + (8 - height) * sin
    return [float(0.5 + x / depth), float(0.5 + ((8 - height) * cos - y * sin) / depth)]


METRES = [[-4, 12], [4, 12], [4, 40], [-4, 40]]
GROUND = [seen_from_a_mast(*place) for place in METRES]


def test_speeds_are_those_on_the_ground(db, blanks):
    def scene(time):
        chance = random.Random(time)
        places = {"parked": (-4, 14), "driving": (3, 11 + 6 * time), "walking": (-7 + time, 24)}
        found = []
        for label, (x, y) in places.items():
            (left, top), (right, bottom) = (
                seen_from_a_mast(x - 1, y, 1.6),
                seen_from_a_mast(x + 1, y),
            )
            middle, half = seen_from_a_mast(x, y)[0], (right - left) / 2
            corners = (middle - half, top, middle + half, bottom)
            jitter = 0.03 * (bottom - top)
            found.append(Detection(label, 0.9, [c + chance.gauss(0, jitter) for c in corners]))
        return found

    table = with_scene(db, blanks(6), scene, fps=10).table("t")
    measured = table.tracks("seen", ground=GROUND, metres=METRES).select(
        "label", "distance", "speed"
    )
    assert {label: rest for label, *rest in measured.run()} == {
        "parked": [0, 0],
        "driving": pytest.approx([35.4, 6], rel=0.04),
        "walking": pytest.approx([5.9, 1], rel=0.06),
    }
    line = [seen_from_a_mast(0, 20), seen_from_a_mast(6, 20)]
    crossed = table.crossings("seen", line, ground=GROUND, metres=METRES).select("speed")
    assert crossed.run().rows() == [(pytest.approx(6, rel=0.05),)]


def test_a_thing_above_the_horizon_has_no_speed(db, blanks):
    table = with_scene(db, blanks(2), lambda time: [standing_at(0.5, 0.02, size=0.01)]).table("t")
    measured = table.tracks("seen", ground=GROUND, metres=METRES).select("distance", "speed")
    assert measured.run().rows() == [(None, None)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("", "tracks takes a video table .*, and detections"),
        (", time", "cannot be applied to DOUBLE"),
        (", seen, margin => 1", "parameter.*margin"),
        (", track(seen), max_gap => 2", "already tracked"),
        (f", seen, ground => {GROUND}", "go together"),
        (f", seen, ground => {GROUND[:3]}, metres => {METRES[:3]}", "four points, not 3"),
        (f", seen, ground => {METRES}, metres => {GROUND}", "fractions of the frame"),
        (f", seen, ground => {GROUND}, metres => [[0, 0], [1, 1], [2, 2], [0, 5]]", "on one line"),
        (f", seen, ground => {GROUND[:3] + GROUND[:1]}, metres => {METRES}", "on one line"),
        (f", seen, ground => {GROUND}, metres => {METRES[1::-1] + METRES[2:]}", "the horizon"),
        (
            f", seen, ground => {GROUND}, metres => [[0, 0], [1, 0], [1, NULL], [0, 1]]",
            "a point of",
        ),
    ],
)
def test_mistakes_are_named(db, blanks, arguments, words):
    with pytest.raises(viva.QueryError, match=words):
        with_scene(db, blanks(2), traffic).sql(f"SELECT * FROM tracks(t{arguments})")
