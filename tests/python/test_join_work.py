"""What joins compute and decode, and what warm queries read."""

import datetime
import shutil
import subprocess
import sys

import pytest
from conftest import ROOT
from footage import make_clip, number_in

import viva

NOON = datetime.datetime(2024, 5, 1, 12)
# Frames 24 to 47, which are two whole GOPs, of cameras 1 and 2.
SINCE, UNTIL = (NOON + datetime.timedelta(seconds=frame / 25) for frame in (24, 47))
TIES = "t.camera = a.camera AND t.timestamp BETWEEN a.since AND a.until AND t.plate = a.plate"


@pytest.fixture(scope="module")
def cameras(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cameras")
    return [make_clip(folder / f"{i}.mp4", 96, first=100 * i).path for i in range(4)]


@pytest.fixture
def amber(db, cameras):
    for camera, clip in enumerate(cameras):
        db.ingest("t", clip, metadata={"camera": camera, "recorded_at": NOON})
    db.register_function("read", lambda frame: f"P{number_in(frame) // 4}", returns=str)
    db.register_function("number", number_in, returns=int)
    db.sql("ALTER TABLE t ADD plate AS read(frame)")
    db.import_table(
        "alerts",
        {
            "camera": [1, 1, 2, 3],
            "plate": ["P32", "P99", "P58", "P82"],
            "since": [SINCE] * 4,
            "until": [UNTIL] * 4,
            "active": [True, True, True, False],
        },
    )
    return db


@pytest.mark.parametrize(
    ("sql", "count"),
    [
        (f"t JOIN alerts a ON {TIES} WHERE active", 8),
        (f"alerts a JOIN t ON {TIES} AND active", 8),
        (f"alerts a, t WHERE {TIES} AND active AND number(frame) % 2 = 0", 4),
        (f"t SEMI JOIN alerts a ON {TIES} AND active", 8),
        (f"t ANTI JOIN alerts a ON {TIES} AND active", 376),
        (f"t LEFT JOIN alerts a ON {TIES} AND active WHERE a.plate IS NOT NULL", 8),
        (f"t WHERE EXISTS (SELECT 1 FROM alerts a WHERE {TIES} AND active)", 8),
        (f"alerts a LEFT JOIN t ON {TIES} WHERE active", 9),
        (f"alerts a WHERE active AND NOT EXISTS (SELECT 1 FROM t WHERE {TIES})", 1),
        (f"(SELECT camera, timestamp, plate FROM t) t JOIN alerts a ON {TIES} AND active", 8),
        (
            f"alerts a SEMI JOIN (SELECT camera, timestamp, plate FROM t) t ON {TIES} WHERE active",
            2,
        ),
        (f"(SELECT * FROM t WHERE plate LIKE 'P%') t JOIN alerts a ON {TIES} AND active", 8),
    ],
)
def test_no_frame_outside_the_list_is_decoded(amber, sql, count):
    result = amber.sql(f"SELECT count(*) FROM {sql}")
    assert result.rows() == [(count,)]
    assert result.stats.calls["read"] <= 48
    assert result.stats.frames_decoded == 48


def test_a_video_that_the_list_does_not_name_is_not_touched(amber, cameras, tmp_path):
    changed = shutil.copy(cameras[0], tmp_path)
    amber.ingest("t", changed, metadata={"camera": 9})
    shutil.copy(cameras[1], changed)
    with pytest.raises(viva.MediaError, match="has changed"):
        amber.sql("SELECT count(*) FROM t")
    assert amber.sql(f"SELECT count(*) FROM t JOIN alerts a ON {TIES}").rows() == [(12,)]


def test_an_empty_list_runs_no_model(amber):
    result = amber.sql("SELECT time FROM t JOIN alerts a USING (plate) WHERE a.camera = 7")
    assert (result.rows(), result.stats.frames_decoded) == ([], 0)


def test_conditions_wait_for_cheap_joins(amber):
    amber.import_table("gps", {"time": [0.0, 0.48, 0.96], "road": ["a", "b", "a"]})
    amber.import_table("roads", {"road": ["a", "b"], "toll": [False, True]})
    result = amber.sql(
        "SELECT count(*) FROM t ASOF JOIN gps USING (time) JOIN roads USING (road) "
        "WHERE plate <> 'P3' AND toll"
    )
    assert (result.rows(), result.stats.calls) == ([(44,)], {"read": 48})


def test_a_subquery_waits_for_the_conditions_around_it(amber):
    result = amber.sql(
        "WITH p AS (SELECT camera, plate FROM t) SELECT plate FROM p WHERE camera = 2"
    )
    assert result.stats.calls == {"read": 96}


def test_a_limit_stops_a_join_once_its_window_is_whole(amber):
    result = amber.sql("SELECT time_window, plate FROM t JOIN alerts USING (camera, plate) LIMIT 1")
    [(window, plate)] = result.rows()
    assert (window.start, window.end, plate) == (pytest.approx(1.12), pytest.approx(1.28), "P32")
    assert result.stats.calls["read"] < 70


def test_a_function_may_take_columns_of_both_tables(amber):
    amber.register_function(
        "shows", lambda frame, plate: plate == f"P{number_in(frame) // 4}", returns=bool
    )
    sql = "SELECT count(*) FROM t {} JOIN alerts a ON t.camera = a.camera AND shows(frame, a.plate)"
    result = amber.sql(sql.format("INNER"))
    assert (result.rows(), result.stats.calls) == ([(12,)], {"shows": 4 * 96})
    assert result.stats.frames_decoded == 3 * 96
    with pytest.raises(viva.QueryError, match="only in an inner join"):
        amber.sql(sql.format("LEFT"))


def test_a_function_may_take_the_result_for_another_frame(amber):
    amber.register_function("ahead", lambda frame, other: other - number_in(frame), returns=int)
    result = amber.sql(
        "SELECT DISTINCT ahead(x.frame, number(y.frame)) FROM t x JOIN t y USING (frame_number) "
        "WHERE x.camera = 0 AND y.camera = 2"
    )
    assert (result.rows(), result.stats.frames_decoded) == ([(200,)], 2 * 96)


@pytest.mark.slow
def test_amber_example(face_models):
    printed = subprocess.check_output([sys.executable, ROOT / "examples/amber_alert.py"], text=True)
    assert printed.splitlines() == [
        "VX0731 passed the harbour at 14:10",
        "VX0731 passed the station at 15:25",
        "240 of 1200 frames were decoded",
    ]


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    """Cars throughout three videos, and a bus in one of them."""

    def seen(frame) -> list[viva.Detection]:
        number = number_in(frame)
        cars = [
            viva.Detection("car", (number * i % 97) / 97, (0, 0, i / 9, number % 89 / 89))
            for i in range(9)
        ]
        return cars + [viva.Detection("bus", 0.6)] * (number == 310)

    folder = tmp_path_factory.mktemp("warm")
    with viva.connect() as db:
        for i in range(3):
            clip = make_clip(folder / f"{i}.mp4", 300, first=300 * i, size=(48, 24)).path
            db.ingest("t", clip, metadata={"recorded_at": NOON + datetime.timedelta(days=i)})
        db.register_function("seen", seen)
        db.register_function("number", number_in, returns=int)
        db.sql("ALTER TABLE t ADD objects AS seen(frame); SELECT objects, number(frame) FROM t")
        yield db


def loaded(db, sql, expected):
    result = db.sql(sql)
    assert (result.rows(), result.stats.calls) == ([(expected,)], {})
    return result.stats.bytes_loaded


def test_only_the_fields_that_are_used_are_read(warm):
    each = "FROM t, unnest(objects) AS o"
    labels = loaded(warm, f"SELECT count(DISTINCT o.label) {each}", 2)
    scores = loaded(warm, f"SELECT max(o.score) {each}", 0.9897)
    boxes = loaded(warm, f"SELECT max(o.box.y2) {each}", 1.0)
    assert labels < 1.5 * 8100 and labels + 2 * 8100 < scores < boxes - 4 * 8100


def test_zone_maps_spare_chunks(warm):
    assert loaded(warm, "SELECT count(*) FROM t WHERE objects = 'giraffe'", 0) < 1500
    everything = loaded(warm, "SELECT count(number(frame)) FROM t", 900)
    for condition, count in [("> 700", 199), ("= 5", 1), ("BETWEEN 301.5 AND 303", 2)]:
        assert (
            loaded(warm, f"SELECT count(*) FROM t WHERE number(frame) {condition}", count)
            < 0.6 * everything
        )
    assert loaded(warm, "SELECT count(*) FROM t WHERE objects <> 'giraffe'", 900) > 1500


def test_a_frame_index_is_read_only_for_rows_that_need_their_time(warm):
    assert loaded(warm, "SELECT max(frame_number) FROM t", 299) == 0
    one_index = loaded(warm, "SELECT max(time) FROM t", 11.96) / 3
    assert loaded(warm, "SELECT count(*) FROM t WHERE timestamp >= '2024-05-03'", 300) == one_index
    without = loaded(warm, "SELECT frame_number FROM t WHERE objects = 'bus'", 10)
    assert loaded(warm, "SELECT time FROM t WHERE objects = 'bus'", 0.4) == without + one_index


def test_zone_maps_spare_an_ordinary_table_too(db):
    db.import_table(
        "r", {"k": list(range(100_000)), "part": [str(k // 20_000) for k in range(100_000)]}
    )
    whole = loaded(db, "SELECT count(part) + count(k) FROM r", 200_000)
    assert loaded(db, "SELECT part FROM r WHERE k = 50000", "2") < whole / 4
    assert loaded(db, "SELECT min(k) FROM r WHERE part LIKE '4%'", 80_000) < whole / 2
