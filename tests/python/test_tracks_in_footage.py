"""Tracking in real footage, beside people's labels and the package `trackers`."""

import pytest
import tracking_truth as known
from conftest import DATA, DETR, needs_data, run_peer

pytestmark = [needs_data, pytest.mark.slow]


@pytest.fixture(scope="module")
def truth():
    return known.campus_truth(DATA)


@pytest.mark.parametrize("fps", [1, 2, 5, 10])
def test_the_campus_is_counted_at_any_rate(db, truth, fps):
    db.ingest("t", DATA / "videos/vtest.avi", fps=fps)
    asked = known.register(db, "found", known.campus_detections(DATA))
    tracks = known.paths(db, "t", "found(frame_number)")
    assert len(tracks) == pytest.approx(len(truth), rel=0.25)
    assert known.idf1(truth, tracks) > 75
    assert fps > 2 or len(asked) < known.CAMPUS_FRAMES / 2
    errors = known.Questions.draw(truth, 20, seed=fps).errors(db, "t", "found(frame_number)")
    assert errors["crossings"] < 10
    assert max(errors["visits"], errors["time"]) < 15


@pytest.mark.parametrize("fps", [1, 10])
def test_the_true_boxes_give_the_true_tracks(db, truth, fps):
    db.ingest("t", DATA / "videos/vtest.avi", fps=fps)
    known.register(db, "found", known.as_detections(truth, known.CAMPUS_FRAMES))
    tracks = known.paths(db, "t", "found(frame_number)")
    assert len(tracks) == len(truth) == 19
    assert known.idf1(truth, tracks) > 95


def test_ids_are_better_than_those_of_any_peer(db, truth):
    db.ingest("t", DATA / "videos/vtest.avi")
    known.register(db, "found", known.campus_detections(DATA))
    scores = known.idf1_beside_peers(
        db, "t", "found(frame_number)", truth, lambda x: run_peer("trackers", "10", input=x)
    )
    assert scores.pop("VIVA") > max(70, *scores.values())


def test_each_car_is_counted_once(db, packages):
    db.ingest("t", DATA / "videos/car-detection.mp4", fps=2)
    db.create_model("detr", packages[DETR])
    line = "[[0, 0.5], [1, 0.5]], anchor => 'center'"
    cars = db.sql(f"SELECT time, direction FROM crossings(t, detr(frame), {line})")
    times, directions = zip(*cars, strict=True)
    assert times == pytest.approx([6.5, 16.7, 16.7, 26.7], abs=1.8)
    assert sorted(directions) == ["down", "down", "up", "up"]
