"""Shots of real footage that is spliced with known cuts."""

import itertools
import json
import random
from datetime import datetime, timedelta

import av
import numpy as np
import pytest
from conftest import DATA, needs_data, run_peer
from footage import ffmpeg
from senders import Feed
from servers import dask_cluster
from splices import FILM_CUTS, FPS, KINDS, Studio, compare, read_take

import viva
from viva import col

SHOTS = "SELECT time, duration FROM shots({})"
LENGTHS = [50, 7, 5, 200, 60, 300, 90, 48]
STARTS = [0, *itertools.accumulate(LENGTHS[:-1])]
FRAMES = sum(LENGTHS)


@pytest.fixture(scope="module")
def takes(bikes):
    others = ("carphone_pristine.mp4", "bigbuckbunny.mp4")
    streets = [read_take(bikes, first, 45) for first in (31, 138, 188)]
    return streets + [read_take(bikes.with_name(name), frames=45) for name in others]


@pytest.fixture(scope="module")
def reel(takes, tmp_path_factory):
    """Shots of LENGTHS frames, with flashes in the fourth."""
    studio = Studio(takes, 1)
    shots = [studio.shot(length) for length in LENGTHS]
    shots[3][98:103] = [frame + 255 for frame in shots[3][98:103]]
    return studio.cuts(*shots).write(tmp_path_factory.mktemp("reel") / "reel.mp4")


def spans(result):
    """The first frame and the length of each shot."""
    return [(round(time * FPS), round(duration * FPS)) for time, duration in result]


def starts_in(db, path):
    db.sql("DROP TABLE IF EXISTS one")
    db.ingest("one", path)
    found = "SELECT frame_number FROM shots(one) JOIN one USING (video, time) WHERE time > 0"
    return [frame for (frame,) in db.sql(found)]


@pytest.mark.parametrize("fps", [None, 5, 0.1])
def test_cuts_are_exact_at_any_fps_and_each_frame_is_decoded_once(db, reel, fps):
    db.ingest("t", reel, fps=fps)
    cold = db.sql(SHOTS.format("t"))
    assert spans(cold) == list(zip(STARTS, LENGTHS, strict=True))
    assert FRAMES <= cold.stats.frames_decoded < 1.05 * FRAMES
    assert cold.stats.calls == {"shots": FRAMES - 1}
    db.ingest("other", reel, fps=2)
    warm = db.table("other").shots().select("time", "duration").run()
    assert warm.rows() == cold.rows() and warm.stats.frames_decoded == 0 and not warm.stats.calls


@pytest.mark.parametrize("kind", KINDS)
def test_what_is_a_cut_and_what_is_none(db, takes, tmp_path, kind):
    splice = KINDS[kind](Studio(takes, 0))
    found = starts_in(db, splice.write(tmp_path / "a.mp4"))
    _, invented, missed = compare(found, splice.boundaries)
    # The dissolve under bars is between two busy streets, and is too hard.
    assert invented == 0 and missed <= (kind == "letterbox"), found
    assert all(first in found for first, last in splice.boundaries if first == last)


def test_the_cuts_of_an_edited_film(db, bikes):
    assert starts_in(db, bikes) == [30, 76, 137, 187, 242]  # Model-labelled.


def test_the_columns(db, reel):
    start = datetime(2026, 3, 1, 12)
    db.ingest("t", reel, fps=1, metadata={"channel": "one", "recorded_at": start})
    result = db.sql("SELECT * FROM shots(t)")
    names = ["video", "time_window", "time", "duration", "timestamp", "frame"]
    assert result.columns[:6] == names and "channel" in result.columns
    with av.open(reel) as container:
        frames = [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]
    for row, first, length in zip(result, STARTS, LENGTHS, strict=True):
        video, window, time, duration, timestamp, frame = row[:6]
        assert (window.video, window.start, window.end) == (
            video,
            time,
            pytest.approx(time + duration),
        )
        assert timestamp == start + timedelta(seconds=time)
        errors = [np.abs(frame[::4] - f[::4].astype(int)).mean() for f in frames[first:][:length]]
        assert min(errors) < 2 and frame.mean() < 200  # It is of the shot, and is no flash.
    windows = [row[1] for row in result]
    assert all(a.end == b.start for a, b in itertools.pairwise(windows))


def test_a_function_of_each_shots_frame_and_clips(db, reel, tmp_path):
    db.ingest("t", reel, fps=0.5)
    db.register_function("grey", lambda frame: frame.mean(), returns=float)
    query = "SELECT time_window, grey(frame) FROM shots(t)"
    assert db.sql(query).stats.calls["grey"] == len(LENGTHS)
    again = db.sql(query)
    assert not again.stats.calls and again.stats.frames_decoded == 0
    clips = db.sql("SELECT * FROM shots(t) WHERE duration < 3").to_clips(tmp_path / "clips")
    for clip, length in zip(clips, [n for n in LENGTHS if n < 3 * FPS], strict=True):
        with av.open(clip) as container:
            assert sum(1 for _ in container.decode(video=0)) == length


@pytest.mark.parametrize(
    ("query", "wanted"),
    [
        (SHOTS.format("t") + " WHERE time < 2.2 AND channel = 'one'", [0, 1]),
        (SHOTS.format("t") + " WHERE channel = 'one' AND time > 28", [7]),
        (SHOTS.format("(SELECT * FROM t WHERE channel = 'one' AND time >= 30)"), [7]),
        (SHOTS.format("(SELECT * FROM t WHERE channel = 'one' AND time = 2)"), [0, 1, 2, 3]),
        (SHOTS.format("t") + " WHERE channel = 'one' AND grey(frame) > 0 AND time < 1", [0]),
    ],
)
def test_where_spares_the_rest(db, reel, bikes, query, wanted):
    db.ingest("t", bikes, fps=1, metadata={"channel": "two"})
    db.ingest("t", reel, fps=1, metadata={"channel": "one"})
    db.register_function("grey", lambda frame: frame.mean(), returns=float)
    result = db.sql(query)
    assert spans(result) == [(STARTS[i], LENGTHS[i]) for i in wanted]
    assert result.stats.calls["shots"] < (0.8 if 3 in wanted else 0.5) * FRAMES


def test_a_part_has_the_shots_of_the_whole(db, takes, tmp_path):
    studio = Studio(takes, 2)
    splice = studio.cuts(
        *(KINDS[k](studio).frames for k in ("fade", "hand", "dissolve", "flashes"))
    )
    db.ingest("t", splice.write(tmp_path / "a.mp4", "-g 6"))
    whole = db.sql(SHOTS.format("t")).rows()
    assert len(whole) >= 7
    for low in random.Random(0).sample(range(len(splice.frames)), 40):
        time = low / FPS
        row = SHOTS.format(f"(SELECT * FROM t WHERE frame_number = {low})")
        assert db.sql(row).rows() == [max(shot for shot in whole if shot[0] <= time + 1e-6)]
        later = db.sql(SHOTS.format("t") + f" WHERE time BETWEEN {time} AND {time + 2}").rows()
        assert later == [shot for shot in whole if time <= shot[0] <= time + 2]


def test_shots_with_a_row_that_a_function_passes(db, reel):
    db.ingest("t", reel)
    db.register_function("grey", lambda frame: frame.mean(), returns=float)
    flashed = db.table("t").where(viva.call("grey", col("frame")) > 250).shots()
    assert spans(flashed.select("time", "duration").run()) == [(STARTS[3], LENGTHS[3])]


def test_a_variable_rate(db, reel, tmp_path):
    uneven = "-vf setpts=(N+3*max(N-55\\,0)-2*max(N-100\\,0))/24/TB -fps_mode passthrough"
    ffmpeg("-i", reel, f"-frames:v 130 {uneven} -preset ultrafast", tmp_path / "a.mkv")
    assert starts_in(db, tmp_path / "a.mkv") == STARTS[1:4]
    assert db.sql("SELECT sum(duration) FROM shots(one)")[0] == pytest.approx(
        db.sql("SELECT duration FROM videos(one)")[0]
    )


def test_slides_and_cards_of_one_colour(db, takes, tmp_path):
    studio = Studio(takes, 0)
    splice = studio.cuts(*(studio.shot(1) for _ in takes))
    slides = splice.write(tmp_path / "slides.mp4", "-vf setpts=N/TB -r 1")
    assert starts_in(db, slides) == [1, 2, 3, 4]
    cards = [[np.full_like(splice.frames[0], rgb)] * 20 for rgb in 200 * np.eye(3)]
    assert starts_in(db, studio.cuts(*cards).write(tmp_path / "cards.mp4")) == [20, 40]


def test_a_frame_a_photo_and_a_sound_are_one_shot_each(db, reel, portrait, tmp_path):
    ffmpeg("-i", reel, "-frames:v 1", tmp_path / "one.mp4")
    ffmpeg("-i", reel, "-frames:v 2 -s 2x2", tmp_path / "tiny.mp4")
    ffmpeg("-f lavfi -i sine=d=3", tmp_path / "tone.wav")
    db.ingest("t", [tmp_path, portrait])
    shots = db.sql("SELECT video, time, duration, frame FROM shots(t) ORDER BY video")
    videos = db.sql("SELECT video, 0.0, duration FROM videos(t) ORDER BY video")
    assert [shot[:3] for shot in shots] == videos.rows() and len(videos) == 4
    assert [shot[0] for shot in shots if shot[3] is None] == [str(tmp_path / "tone.wav")]


def test_frames_that_cannot_be_decoded(db, reel, tmp_path):
    ffmpeg("-i", reel, "-frames:v 150 -c:v mjpeg", path := tmp_path / "a.avi")
    with av.open(path) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux(video=0)]
    with path.open("r+b") as file:
        for start, size in packets[20:24] + packets[62:64]:
            file.seek(start)
            file.write(bytes(size))
    db.ingest("t", path, fps=1)
    with pytest.warns(viva.VivaWarning, match="damaged"):
        result = db.sql("SELECT time, duration, frame FROM shots(t)")
    assert spans(row[:2] for row in result) == [(0, 50), (50, 7), (57, 7), (64, 86)]
    assert all(row[2] is not None for row in result) and result.guarantee.kind == "best-effort"


def test_erased_footage_is_not_read(reel, tmp_path):
    tape = tmp_path / "a.ts"
    ffmpeg("-i", reel, "-frames:v 240 -c:v libx264 -preset ultrafast -g 12", tape)
    with viva.connect(tmp_path / "a.viva") as db:
        Feed(db, "door", tape, fps=1).finish()
        db.sql("PURGE FROM door WHERE frame_number IN (0, 120)")  # Each row lasts 24 frames.
        result = db.sql(SHOTS.format("door"))
        assert spans(result) == [(24, 26), (50, 7), (57, 5), (62, 58), (144, 96)]
        assert result.stats.calls == {"shots": 240 - 48 - 2} and result.guarantee.kind == "exact"
        with pytest.raises(viva.QueryError, match="shots would never be final"):
            db.subscribe("SELECT time FROM shots(door)")


def test_the_past_a_receipt_and_the_size_of_the_cache(reel, bikes, tmp_path):
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", reel, fps=1)
        assert "shots" in str(db.sql("EXPLAIN SELECT time FROM shots(t)"))
        result = db.sql(SHOTS.format("t"))
        report = db.verify(result.receipt)
        assert report and report.is_conclusive
        [size] = [row[-1] for row in db.sql("SHOW CACHE") if row[0] == "shots"]
        assert size < 33 * FRAMES
        db.ingest("t", bikes)
        assert db.sql(SHOTS.format("t AT (VERSION => 1)")).rows() == result.rows()
    with viva.connect(tmp_path / "a.viva", read_only=True, threads=1) as db:
        both = db.sql(SHOTS.format("t"))
        assert both[: len(result)] == result.rows() and len(both) == len(result) + 6
        assert both.stats.calls == {"shots": 249}


def test_names_and_mistakes(db, reel):
    db.ingest("shots", reel, metadata={"mm": 35})
    db.register_function("shots", lambda mm: 2 * mm, returns=int)
    assert db.sql("SELECT DISTINCT shots(mm) FROM shots(shots) WHERE time = 0").rows() == [(70,)]
    for query, cause in {
        "SELECT * FROM shots(shots, 27)": "takes a video table",
        "SELECT * FROM shots(shots, threshold => 27)": "no options",
        "SELECT * FROM shots((SELECT time FROM shots))": "takes a video table",
        "SELECT count(*) FROM shots(shots) WITH BUDGET 5 CALLS": "BUDGET",
    }.items():
        with pytest.raises(viva.QueryError, match=cause):
            db.sql(query)


@pytest.mark.slow
def test_on_a_cluster(reel):
    with dask_cluster(1) as client, viva.connect(cluster=client) as db:
        db.ingest("t", reel, fps=1)
        assert spans(db.sql(SHOTS.format("t"))) == list(zip(STARTS, LENGTHS, strict=True))


@needs_data
def test_an_action_film(db):
    assert starts_in(db, DATA / "videos/tears-of-steel.webm") == FILM_CUTS


@needs_data
@pytest.mark.slow
def test_footage_with_no_cut(db):
    names = ["vtest.avi", "car-detection.mp4", "bottle-detection.mp4", "highway-dashcam.mp4"]
    db.ingest("t", [DATA / "videos" / name for name in names], fps=1)
    assert db.sql("SELECT time FROM shots(t)").rows() == [(0,)] * len(names)


@pytest.mark.slow
def test_pyscenedetect_agrees_on_plain_cuts(db, bikes):
    answer = json.loads(run_peer("scenedetect", "AdaptiveDetector", "opencv", bikes))
    assert [starts_in(db, bikes)] == answer["cuts"]
