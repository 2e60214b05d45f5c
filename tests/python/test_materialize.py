"""MATERIALIZE, columns at ingest, gating by occupancy, and looking after the cache."""

import os

import numpy as np
import pytest
from footage import make_clip, number_in

import viva
from viva import call, col


@pytest.fixture
def clips(tmp_path):
    return [make_clip(tmp_path / f"{n}.mp4", 30, first=100 * n).path for n in range(3)]


def parity(frame: np.ndarray) -> int:
    return number_in(frame) % 2


def test_columns_share_one_decode_and_nothing_is_done_twice(counted):
    counted.register_function("parity", parity)
    counted.sql("ALTER TABLE t ADD n AS number(frame)")
    early = counted.sql("MATERIALIZE n, parity(frame) ON t WHERE frame_number < 24")
    assert (early.rows(), early.stats.frames_decoded) == ([(24,)], 24)
    rest = counted.table("t").materialize("n", call("parity", col("frame")))
    assert (rest.stats.calls, rest.stats.frames_decoded) == ({"number": 96, "parity": 96}, 96)
    result = counted.sql("SELECT n, parity(frame) FROM t")
    assert (result.rows(), result.stats.frames_decoded) == ([(n, n % 2) for n in range(120)], 0)


def test_it_resumes_after_a_failure_or_a_budget(counted):
    broken = {60}

    def fragile(frame: np.ndarray) -> int:
        assert number_in(frame) not in broken
        return 1

    counted.register_function("fragile", fragile, version=1)
    partly = counted.sql("MATERIALIZE fragile(frame) ON t WITH BUDGET 10 CALLS")
    assert (partly.stats.calls["fragile"], partly.guarantee.kind) == (10, "best-effort")
    with pytest.raises(viva.FunctionError, match="on frame 60"):
        counted.sql("MATERIALIZE fragile(frame) ON t")
    broken.clear()
    resumed = counted.sql("MATERIALIZE fragile(frame) ON t").stats
    assert resumed.cached["fragile"] >= 60
    assert resumed.cached["fragile"] + resumed.calls["fragile"] == 120


def test_a_table_remembers_its_ingest_columns(tmp_path, clips):
    with viva.connect(tmp_path / "db.viva") as db:
        db.register_function("number", number_in, returns=int)
        first = db.ingest(
            "t", clips[0], materialize=["number(frame)", call("motion", col("frame"))]
        )
        assert (first.stats.calls, first.stats.frames_decoded) == ({"number": 30, "motion": 30}, 30)

    with viva.connect(tmp_path / "db.viva") as db:
        with pytest.raises(viva.FunctionError, match="are ingested, but .* not registered"):
            db.ingest("t", clips[1])
        db.register_function("number", number_in, returns=int)
        again = db.ingest("t", clips[:2])
        assert (len(again.unchanged), again.stats.calls["number"]) == (2, 30)

        db.register_function("parity", parity)
        db.sql('ALTER TABLE t ADD "is odd" AS parity(frame) = 1')
        assert db.ingest("t", clips[2], materialize="is odd").stats.calls == {"parity": 30}
        with pytest.raises(viva.QueryError, match="materialises it at ingest"):
            db.drop_column("t", "is odd")
        assert db.ingest("t", clips, materialize=[]).stats.calls == {}
        db.drop_column("t", "is odd")


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("objects", 'no column "objects"'),
        ("motion(", "cannot materialise motion"),
        ("count(*)", "its own row"),
        ("frame", "only if it is a crop or a resize"),
        ("crop(frame, 0, 0, time, 1)", "by constants"),
    ],
)
def test_a_wrong_column_ingests_nothing(db, clip, column, cause):
    with pytest.raises(viva.QueryError, match=cause):
        db.ingest("t", clip, materialize=[column])
    assert db.show_tables().rows() == []


def test_only_a_plain_table_is_materialised(counted):
    for relation in [
        counted.table("t").limit(3),
        counted.videos("t"),
        counted.table("t").with_(recall=0.9),
    ]:
        with pytest.raises(viva.QueryError, match="MATERIALIZE"):
            relation.materialize("video")


def test_a_superset_hint_gates_a_costly_column_by_occupancy(db, clips):
    def objects(frame: np.ndarray) -> list[viva.Detection]:
        return [viva.Detection("car")] if number_in(frame) % 10 == 0 else []

    db.register_function("objects", objects, cost=1)
    db.register_function(
        "occupied", lambda frame: number_in(frame) % 5 == 0, returns=bool, cost=0.001
    )
    db.ingest("t", clips[0], materialize=["occupied(frame)"])
    db.sql("CREATE HINT gate FOR t AS occupied(frame) SUPERSET objects(frame)")

    cars = db.sql("SELECT frame_number FROM t WHERE objects(frame) = 'car'")
    assert (cars.rows(), cars.stats.calls) == ([(0,), (10,), (20,)], {"objects": 6 + 8})
    assert cars.guarantee.hints == ["gate"]
    # The table has doubled, so the hint is tried on 8 rows again.
    later = db.ingest("t", clips[1], materialize=["occupied(frame)", "objects(frame)"])
    assert later.stats.calls["occupied"] == 30 and 6 <= later.stats.calls["objects"] <= 6 + 8
    # A value that the hint substituted is not cached as the function's result.
    rest = db.sql("MATERIALIZE objects(frame) ON t USING NO HINTS")
    assert rest.stats.calls == {"objects": 60 - 14 - later.stats.calls["objects"]}

    db.sql("CREATE HINT wrong FOR t AS frame_number < 15 SUPERSET objects(frame)")
    for hint, mistakes in [("gate", 0), ("wrong", 2)]:
        assert db.check_hint(hint).to_pandas()["wrong"].tolist() == [mistakes]


def test_the_cache_is_shown_and_dropped_by_function_and_version(tmp_path, clips):
    file = tmp_path / "db.viva"
    with viva.connect(file) as db:
        db.ingest("t", clips[:2], fps=12.5)
        for version in ["old", "new"]:
            noise = lambda frame: np.random.default_rng(number_in(frame)).normal(size=9000)
            db.register_function("noise", noise, returns=np.ndarray, version=version)
            db.sql(
                "MATERIALIZE noise(frame) ON t WHERE ? OR video = ?", [version == "new", clips[0]]
            )
        db.sql("MATERIALIZE motion(frame) ON t WHERE frame_number < 6")
        shown = db.show_cache().rows()
        assert [(row[0], *row[2:5]) for row in shown] == [
            ("motion", True, 6, 0.2),
            ("noise", False, 15, 0.5),
            ("noise", True, 30, 1),
        ]
        assert shown[1][5] == pytest.approx(15 * 9000 * 4, rel=0.01)

        assert db.sql("DROP CACHE FOR NOISE VERSION ?", [shown[1][1]]).rows() == [(shown[1][5],)]
        assert db.sql("SELECT noise(frame) FROM t").stats.calls == {}
        with pytest.raises(viva.QueryError, match='did you mean "noise"'):
            db.drop_cache("nois")
        with pytest.raises(viva.QueryError, match="no version 'x' of noise"):
            db.drop_cache("noise", version="x")
    before = os.path.getsize(file)
    with (
        viva.connect(file, read_only=True) as db,
        pytest.raises(viva.StorageError, match="read-only"),
    ):
        db.drop_cache()
    with viva.connect(file) as db:
        assert db.drop_cache() == shown[0][5] + shown[2][5]
        assert db.show_cache().rows() == []
        assert db.sql("SELECT motion(frame) FROM t").stats.calls == {"motion": 30}
    assert os.path.getsize(file) < before - 0.9 * shown[2][5]


def test_an_old_versions_results_steer_the_new_one_and_never_answer(db, blanks):
    db.ingest("t", blanks(200))
    for version, event in [(1, range(4000, 4030)), (2, range(4010, 4040))]:
        db.register_function(
            "seen",
            lambda frame, n, event=event: n in event,
            returns=bool,
            version=version,
            cost=0.001,
        )
        if version == 1:
            db.sql("MATERIALIZE seen(frame, frame_number) ON t")
    result = db.sql("SELECT frame_number FROM t WHERE seen(frame, frame_number) LIMIT 15")
    assert all(number in range(4010, 4040) for (number,) in result)
    assert len(result) == 15 <= result.stats.calls["seen"] < 150
    assert [row[2] for row in db.show_cache()] == [False, True]
