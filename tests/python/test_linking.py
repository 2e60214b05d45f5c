"""Which boxes make one track, in scenes whose true tracks are known."""

import numpy as np
import pytest
import tracking_truth as known
from footage import ffmpeg
from simulated_scenes import SCENES

import viva

BOX = np.array([0.45, 0.4, 0.55, 0.6])
RATE = 30  # Of the blank clips.


def track_script(db, video, script, fps=10, options=""):
    """The label, start and end of each track. script(time) gives a label, score and box for each."""

    def detect(time: float) -> list[viva.Detection]:
        return [viva.Detection(label, score, viva.Box(*box)) for label, score, box in script(time)]

    db.sql("DROP TABLE IF EXISTS t")
    db.ingest("t", video, fps=fps)
    db.register_function("found", detect)
    rows = db.sql(f"SELECT label, time, time + duration FROM tracks(t, found(time){options})")
    return [(label, round(start), round(end)) for label, start, end in rows]


def moved(x, box=BOX):
    return np.clip(box + (x, 0, x, 0), 0, 1)


@pytest.mark.parametrize(
    "name",
    [
        x if x in ("highway", "car_park") else pytest.param(x, marks=pytest.mark.slow)
        for x in SCENES
    ],
)
def test_simulated_scenes_are_followed_from_one_row_a_second(db, tmp_path, name):
    random = np.random.default_rng(7)
    scene = SCENES[name](random)
    db.ingest("t", scene.film(tmp_path / "scene.mp4"), fps=1)
    known.register(db, "found", scene.detections(random), scene.label)
    tracks = known.paths(db, "t", "found(frame_number)")
    assert len(tracks) == pytest.approx(len(scene.truth()), rel=0.2)
    assert known.idf1(scene.truth(), tracks) > 75


@pytest.mark.parametrize("widths_a_second", [1, 3])
def test_a_fast_thing_in_one_row_is_followed_and_a_flicker_is_not(db, blanks, widths_a_second):
    def script(time):
        x = (time - 5) * widths_a_second
        return [("car", 0.8, moved(x))] * (abs(x) < 0.45) + [("dog", 0.9, BOX)] * (time == 8)

    assert [label for label, *_ in track_script(db, blanks(10), script, fps=1)] == ["car"]


def test_a_still_scene_costs_no_frames_between_rows(db, blanks):
    db.ingest("t", blanks(30), fps=1)
    jitter = np.random.default_rng(0).normal(0, 0.003, (30 * RATE, 4))
    asked = known.register(db, "found", [[np.r_[0.9, BOX + x]] for x in jitter])
    (track,) = known.paths(db, "t", "found(frame_number)")
    assert len(asked) == 30
    assert np.ptp(track[:, 1:], axis=0).max() < 0.003


def test_a_parked_car_stays_one_unless_it_is_unseen_for_longer_than_max_gap(db, blanks):
    def script(time):
        return [("car", 0.8, BOX)] * (time % 10 < 4)

    assert track_script(db, blanks(60), script) == [("car", 0, 54)]
    assert len(track_script(db, blanks(60), script, options=", max_gap => 5")) == 6


def test_a_thing_that_leaves_and_comes_back_is_another(db, blanks):
    def script(time):
        x = 0.7 - 0.14 * abs(time - 5)
        return [("person", 0.9, moved(x))] * (x < 0.5)

    assert len(track_script(db, blanks(10), script)) == 2


def test_labels_and_parts_make_no_tracks_but_a_bicycle_does(db, blanks):
    def script(time):
        x, step = (time - 5) * 0.06, round(time * 10)
        return [
            (("dog", "dog", "person", "car")[step % 4], 0.9, moved(-x, BOX - (0, 0.35, 0, 0.35))),
            ("person", 0.9, moved(x)),
            *[("person", 0.7, moved(x, BOX - (0, 0, 0, 0.1)))] * (step % 3 == 0),
            ("bicycle", 0.8, moved(x, BOX + (-0.02, 0.07, 0.02, 0.03))),
        ]

    assert sorted(track_script(db, blanks(10), script)) == [
        (label, 0, 10) for label in ("bicycle", "dog", "person")
    ]


def test_what_is_seldom_confident_and_never_moves_is_no_thing(db, blanks):
    def script(time):
        return [("person", 0.6 if round(time * 10) % 12 == 0 else 0.3, BOX)]

    assert track_script(db, blanks(20), script) == []
    assert track_script(db, blanks(20), script, options=", confident => 0.3") == [("person", 0, 20)]


def test_min_iou_forbids_a_leap(db, blanks):
    def script(time):
        return [("car", 0.9, moved(0.07 * (time >= 5)))]

    assert len(track_script(db, blanks(10), script)) == 1
    assert len(track_script(db, blanks(10), script, options=", min_iou => 0.5")) == 2


@pytest.mark.parametrize("fps", [1, 10])
@pytest.mark.parametrize(("when", "tracks"), [("gte(t,2.55)", 2), ("between(t,2.95,3.05)", 1)])
def test_a_cut_ends_a_track_and_one_odd_frame_does_not(db, bikes, tmp_path, fps, when, tracks):
    one, other = (
        f"[0]trim=start_frame={n}:end_frame={n + 1},loop=60:1,settb=0.1,setpts=N" for n in (40, 200)
    )
    graph = f"{one}[a];{other}[b];[a][b]overlay=enable='{when}'"
    ffmpeg("-i", bikes, f"-filter_complex {graph} -r 10 -preset ultrafast", tmp_path / "cut.mp4")
    found = track_script(db, tmp_path / "cut.mp4", lambda _: [("person", 0.9, BOX)], fps)
    assert len(found) == tracks


def test_colours_tell_apart_two_who_turn_back_while_hidden(db, tmp_path):
    """By motion alone, each would seem to have walked on."""

    def apart(time):
        return 0.06 + 0.05 * abs(time - 5)

    away = "(0.06+0.05*abs(t-5))*W"
    ffmpeg(
        "-f lavfi -i color=gray:320x180:10:10 -f lavfi -i color=red:32x36 -f lavfi -i color=blue:32x36",
        f"-filter_complex [0][1]overlay=144-{away}:72:shortest=1[a];[a][2]overlay=144+{away}:72:shortest=1",
        tmp_path / "two.mp4",
    )

    def script(time):
        return [("person", 0.9, moved(x * apart(time))) for x in (-1, 1) if abs(time - 5) > 1.5]

    track_script(db, tmp_path / "two.mp4", script)
    sides = "SELECT path[1].x < 0.5, path[-1].x < 0.5 FROM tracks(t, found(time))"
    assert sorted(db.sql(sides)) == [(False, False), (True, True)]
