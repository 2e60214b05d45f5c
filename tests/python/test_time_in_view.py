"""What counts as time in view, and as one visit, where a recorder pauses or WHERE leaves out rows."""

from datetime import datetime, timedelta

import pytest
from footage import ffmpeg, make_blank
from test_tracks import standing_at, with_scene

EVERYWHERE = "[[0, 0], [1, 0], [1, 1], [0, 1]]"
LEFT = "[[0, 0], [0.4, 0], [0.4, 1], [0, 1]]"
ENCODED = "-fps_mode passthrough -c:v libx264 -bf 0 -g 10"


def parked(time):
    return [standing_at(0.5, 0.5)]


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    """Ten seconds, a pause of ten minutes, and ten seconds more."""
    path = tmp_path_factory.mktemp("paused") / "paused.mp4"
    source = "-f lavfi -i color=size=32x32:rate=10:duration=20"
    ffmpeg(source, "-vf setpts=PTS+floor(N/100)*600/TB", ENCODED, path)
    return path


@pytest.mark.parametrize("fps", [None, 5, 0.2])
@pytest.mark.parametrize("source", ["tracks(t, seen)", f"visits(t, seen, {EVERYWHERE})"])
def test_a_pause_is_no_time_in_view(db, paused, source, fps):
    with_scene(db, paused, parked, fps=fps)
    rows = db.sql(f"SELECT time, duration, time_window FROM {source}").rows()
    assert [(time, round(seconds, 3)) for time, seconds, _ in rows] == [(0, 10), (610, 10)]
    assert rows[0][2].end == pytest.approx(10)


def test_a_pause_within_a_block_parts_tracks_and_makes_none_of_a_flicker(db, tmp_path):
    source = "-f lavfi -i color=size=32x32:rate=10:duration=6"
    ffmpeg(source, "-vf setpts=PTS+floor(N/30)*12/TB", ENCODED, tmp_path / "paused.mp4")

    def scene(time):
        return parked(time) + [standing_at(0.2, 0.9, "dog")] * (round(10 * time) == 29)

    with_scene(db, tmp_path / "paused.mp4", scene)
    query = "SELECT label, round(time, 3), round(duration, 3) FROM tracks(t, seen)"
    assert db.sql(query).rows() == db.sql(query).rows() == [("car", 0, 3), ("car", 15, 3)]


def test_the_long_frames_of_a_time_lapse_are_no_pauses(db, tmp_path):
    ffmpeg("-f lavfi -i color=size=32x32:rate=0.2:duration=50", ENCODED, tmp_path / "slow.mp4")
    with_scene(db, tmp_path / "slow.mp4", parked)
    assert db.sql("SELECT duration FROM tracks(t, seen)").rows() == [(pytest.approx(50),)]


@pytest.mark.usefixtures("face_models")
def test_a_pause_adds_nothing_to_a_persons_seconds(db, carphone, tmp_path):
    pause = "-vf fps=5,setpts=PTS+floor(N/5)*600/TB -frames:v 10"
    ffmpeg("-i", carphone, pause, ENCODED, tmp_path / "paused.mp4")
    db.ingest("t", tmp_path / "paused.mp4")
    [(seconds, windows)] = db.sql("SELECT seconds, windows FROM people(t)")
    assert seconds == pytest.approx(2)
    assert [(round(w.start, 3), round(w.end, 3)) for w in windows] == [(0, 1), (601, 602)]


def test_a_visit_has_the_metadata_of_its_own_file(db, tmp_path):
    def to_and_fro(time):
        return [standing_at(0.3 + 0.08 * abs(time - 5), 0.5)]

    def facts(part, note):
        start = datetime.fromisoformat("2024-05-01 08:00") + timedelta(seconds=10 * part)
        return {"camera": "a", "part": part, "recorded_at": start} | note

    first, second = (make_blank(tmp_path / f"{name}.mp4", 10, 10, 10) for name in "ab")
    with_scene(db, second, to_and_fro, metadata=facts(2, {"note": "wet"}))
    db.ingest("t", first, metadata=facts(1, {}))
    rows = db.sql(f"SELECT video, part, note, track_id FROM visits(t, seen, {LEFT})").rows()
    assert [row[:3] for row in rows] == [(str(first), 1, None), (str(second), 2, "wet")]
    assert rows[0][3] == rows[1][3]


def there_and_back(time):
    """A car is in the left zone for 15 seconds of every 30, from 7.5 on."""
    return [standing_at(0.25 + 0.02 * abs(time % 30 - 15), 0.5)]


@pytest.mark.parametrize(
    ("scene", "zone", "where", "visits"),
    [
        (parked, EVERYWHERE, "time < 10 OR time >= 40", [(0, 10), (40, 50)]),
        (parked, EVERYWHERE, "time < 10 OR time >= 80", [(0, 10), (80, 10)]),
        (parked, EVERYWHERE, "time < 22 OR time BETWEEN 35 AND 36.5", [(0, 22), (35, 2)]),
        (parked, EVERYWHERE, "time < 18 OR time >= 22", [(0, 90)]),
        (parked, EVERYWHERE, "time % 2 >= 1.4", [(1.5, 88.5)]),
        (parked, EVERYWHERE, "is_open(time)", [(10, 10), (40, 10), (70, 10)]),
        (parked, EVERYWHERE, "is_open(time) AND time >= 45", [(45, 5), (70, 10)]),
        (parked, EVERYWHERE, "floor(time / 10) IN (SELECT k FROM kept)", [(10, 10), (40, 10)]),
        (there_and_back, LEFT, "time < 37 OR time BETWEEN 39 AND 44.5", [(7.5, 15), (39, 6)]),
    ],
)
def test_rows_that_are_left_out_end_a_visit_also_for_an_estimate(
    db, blanks, scene, zone, where, visits
):
    with_scene(db, blanks(90), scene, fps=2)
    db.register_function("is_open", lambda t: 10 <= t % 30 < 20, returns=bool, version="1")
    db.sql("CREATE TABLE kept AS SELECT unnest([1.0, 4.0]) AS k")
    source = f"visits((SELECT * FROM t WHERE {where}), seen, {zone})"
    estimated = db.sql(f"SELECT count(*) FROM {source} WITH ERROR 0").rows()
    assert estimated[0][0] == len(visits)
    rows = db.sql(f"SELECT time, duration FROM {source}").rows()
    assert rows == [pytest.approx(visit, abs=0.2) for visit in visits]


def test_queries_that_run_together_keep_their_own_rows(db, blanks):
    with_scene(db, blanks(90), parked, fps=2)
    query = f"""SELECT time, duration FROM visits((SELECT * FROM t WHERE floor(time / 10) IN
                (SELECT k FROM unnest({{}}) AS k)), seen, {EVERYWHERE})"""
    one, other = db.run_many([query.format([1.0, 4.0]), query.format([2.0, 3.0, 7.0])])
    assert (one.rows(), other.rows()) == ([(10, 10), (40, 10)], [(20, 20), (70, 10)])
