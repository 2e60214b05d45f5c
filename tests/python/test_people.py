"""people(t), with real models. Who is seen when is known from how each video was cut."""

from pathlib import Path

import matplotlib
import numpy as np
import pytest
from conftest import DATA, TEST_MODELS, needs_data
from disk import bytes_under
from footage import ffmpeg
from PIL import Image
from synthetic_faces import (
    GROUPING,
    faces_of,
    pairs_of,
    rows_of_each,
    share_exactly_right,
    stage,
    unit,
)

import viva

pytestmark = pytest.mark.usefixtures("face_models")

HOPPER = Path(matplotlib.get_data_path()) / "sample_data/grace_hopper.jpg"
SIDE, RATE = 160, 5
WHO = "SELECT name, seconds, windows FROM people(t)"


@pytest.fixture(scope="module")
def heads(carphone):
    """A man and a woman whose faces fill the same box of a square picture."""
    with pytest.MonkeyPatch.context() as patch, viva.connect() as db:
        patch.setenv("VIVA_MODELS", str(TEST_MODELS))
        db.ingest("t", [carphone, HOPPER], fps=0.1)
        rows = db.sql("SELECT video, frame, face_detection(frame)[1] FROM t").rows()
    pictures = {}
    for video, pixels, face in rows:
        x1, y1, x2, y2 = np.array(face.box) * (pixels.shape[1::-1] * 2)
        across, down = (x2 - x1) * 0.6, (y2 - y1) * 0.35
        head = Image.fromarray(pixels).crop((x1 - across, y1 - down, x2 + across, y2 + down))
        pictures[video == str(HOPPER)] = np.array(head.resize((SIDE, SIDE)))
    return pictures[False], pictures[True]


def film(path, pictures):
    """The camera sways a little, so that no cut stands out by being the only motion."""
    frames = [np.roll(x, round(4 * np.sin(i * 1.3)), axis=1) for i, x in enumerate(pictures)]
    height, width, _ = frames[0].shape
    ffmpeg(
        f"-f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {RATE} -i - -preset ultrafast -crf 15",
        path,
        stdin=np.uint8(frames).tobytes(),
    )
    return path


def spans(result):
    return [
        (name, [(round(w.start * RATE), round(w.end * RATE)) for w in windows])
        for name, _, windows in result
    ]


@pytest.fixture(scope="module")
def newscast(heads, tmp_path_factory):
    man, woman = heads
    shots = [man] * 23 + [woman] * 12 + [man] * 13 + [woman] * 2
    return film(tmp_path_factory.mktemp("newscast") / "news.mp4", shots)


NEWSCAST = [[(0, 23), (35, 48)], [(23, 35), (48, 50)]]


def test_a_track_that_runs_over_cuts_is_shared_out_to_the_row(db, newscast, tmp_path):
    db.ingest("t", newscast)
    cold = db.sql(WHO)
    assert spans(cold) == [(None, NEWSCAST[0]), (None, NEWSCAST[1])]
    assert [seconds for _, seconds, _ in cold] == pytest.approx([7.2, 2.8])
    assert cold.stats.calls["face_detection"] == 50
    assert cold.stats.calls["face_recognition"] < 35

    people = db.table("t").people().run()
    assert people.columns == ["person", "name", "face", "seconds", "windows"]
    assert not people.stats.calls and people._repr_html_().count("<img") >= 2
    db.enroll_face("Guest", people.rows()[1][2])
    named = db.sql(WHO)
    assert spans(named) == [(None, NEWSCAST[0]), ("Guest", NEWSCAST[1])]
    assert not named.stats.calls and db.verify(named.receipt, sample=2)

    # Embeddings that another query has cached change nothing.
    db.sql("MATERIALIZE face_detection(frame) ON t")
    assert db.sql("SELECT * FROM people(t)").rows()[0][2].tolist() == people.rows()[0][2].tolist()
    clips = db.sql("SELECT w FROM people(t), unnest(windows) AS w WHERE name = 'Guest'")
    db.ingest("clips", clips.to_clips(tmp_path))
    assert db.sql("SELECT frames FROM videos(clips)").rows() == [(12,), (2,)]
    late = db.sql("SELECT name, seconds, windows FROM people((SELECT * FROM t WHERE time >= 6))")
    assert spans(late) == [("Guest", [(30, 35), (48, 50)]), (None, [(35, 48)])]


def test_a_steady_track_is_embedded_a_few_times(db, carphone):
    db.ingest("t", carphone, fps=10)
    result = db.sql("SELECT seconds FROM people(t)")
    assert result.rows() == [(pytest.approx(4.004),)]
    assert result.stats.calls["face_recognition"] <= result.stats.calls["face_detection"] / 4


def test_a_dissolve_joins_no_two_people(db, heads, tmp_path):
    man, woman = heads
    mixes = [man * (1 - x) + woman * x for x in np.linspace(0, 1, 8)]
    db.ingest("t", film(tmp_path / "v.mp4", [man] * 8 + mixes + [woman] * 8))
    [(_, [(start, middle)]), (_, [(resumed, end)])] = spans(db.sql(WHO))
    assert (start, end) == (0, 24) and 8 < middle <= resumed < 16


def test_faces_in_view_together_are_two_people_and_one_has_the_name(db, heads, tmp_path):
    man, _ = heads
    Image.fromarray(man).save(tmp_path / "man.png")
    db.ingest("t", film(tmp_path / "v.mp4", [np.hstack([man, man[:, ::-1]])] * 3))
    db.enroll_face("Twin", tmp_path / "man.png")
    assert spans(db.sql(WHO)) == [("Twin", [(0, 3)]), (None, [(0, 3)])]


def test_one_photo_or_one_row_is_enough(db, heads, carphone, tmp_path):
    man, woman = heads
    db.ingest("t", [carphone, HOPPER], fps=1)
    seen = {
        w.video: person for person, w in db.sql("SELECT person, unnest(windows) FROM people(t)")
    }
    assert len(seen) == len(set(seen.values())) == 2
    db.ingest("flash", film(tmp_path / "v.mp4", [man, man * 0, woman, man * 0]))
    assert db.sql("SELECT seconds FROM people(flash)").rows() == [(pytest.approx(0.2),)] * 2
    assert db.table("flash").where(viva.col("frame_number") == 1).people().run().rows() == []


def test_corrections_rename_and_remove_sightings(db, heads, tmp_path):
    man, woman = heads
    db.ingest("t", film(tmp_path / "v.mp4", [man] * 6 + [woman] * 3))
    before = db.sql("ALTER TABLE t ADD who AS face_detection(frame); " + WHO)
    db.sql("CORRECT t SET who = 'Double' WHERE frame_number IN (4, 5)")
    db.sql("CORRECT t SET who = NULL WHERE frame_number > 5")
    assert spans(before) == [(None, [(0, 6)]), (None, [(6, 9)])]
    assert spans(db.sql(WHO)) == [(None, [(0, 4)]), ("Double", [(4, 6)])]


def test_erasure_reaches_people(newscast, tmp_path):
    with viva.connect(tmp_path / "v.viva") as db:
        db.ingest("t", [newscast, HOPPER], fps=1)
        db.enroll_face("Zelda Quirk", HOPPER)
        assert "Zelda Quirk" in [name for name, *_ in db.sql(WHO)]
        hers = db.sql(
            "SELECT face_embedding(frame) FROM t WHERE face_detection(frame) <> 'unknown'"
        )
        secrets = [b"Quirk", *(np.float32(x[:8]).tobytes() for (x,) in hers)]
        assert all(secret in bytes_under(tmp_path) for secret in secrets)
        db.drop_face("Zelda Quirk")
        assert not any(secret in bytes_under(tmp_path) for secret in secrets)
        assert [name for name, *_ in db.sql(WHO)] == [None, None]
        db.sql("PURGE FROM t WHERE video = ?", [str(newscast)])
        assert [[w.video for w in windows] for *_, windows in db.sql(WHO)] == [[str(HOPPER)]]


def test_a_dropped_face_takes_the_poor_likenesses_that_were_credited_to_it(heads, tmp_path):
    man, woman = heads
    mixes = film(tmp_path / "v.mp4", [man * (1 - x) + woman * x for x in np.linspace(0.2, 0.6, 9)])
    with viva.connect(tmp_path / "v.viva") as db:
        db.ingest("t", mixes)
        db.enroll_face("Zelda", HOPPER)
        rows = db.sql("SELECT face_detection(frame)[1].label, face_embedding(frame) FROM t").rows()
        mean = unit(np.sum([vector for label, vector in rows if label == "Zelda"], axis=0))
        alike = [x for label, x in rows if label == "unknown" and np.dot(x, mean) > 0.4]
        secrets = [np.float32(x[:8]).tobytes() for x in alike]
        assert secrets and all(secret in bytes_under(tmp_path) for secret in secrets)
        db.drop_face("Zelda")
        assert not any(secret in bytes_under(tmp_path) for secret in secrets)


def test_mistakes_are_named(db, newscast):
    db.ingest("t", newscast)
    db.sql("CREATE TABLE people AS SELECT 1 AS x")
    db.register_function("face_detection", lambda frame: 1, returns=int)
    assert "face_recognition" in str(db.sql("EXPLAIN SELECT * FROM people(t) AS p, people").rows())
    for call, message in [
        ("people(t, 1)", "people takes a video table"),
        ("people(people)", "is an ordinary table"),
        ("people(t, min_scor => 0.9)", "min_score"),
        ("people(t, min_score => 0.1)", "must lie between 0.6 and 1"),
        ("people(t, min_similarity => 2)", "min_similarity must lie between"),
    ]:
        with pytest.raises(viva.QueryError, match=message):
            db.sql(f"SELECT * FROM {call}")


def test_many_people_are_told_apart_alike_each_time(db, tmp_path):
    truth = pairs_of(4000, 600)
    stage(db, tmp_path, faces_of(truth))
    result = db.sql(GROUPING)
    assert share_exactly_right(result, truth) > 0.99
    assert db.sql(GROUPING).rows() == result.rows()


def test_tiny_faces_neither_link_people_nor_become_any(db, tmp_path):
    one, other, *strangers = faces_of(np.arange(30))
    between = [unit(one * x + other * (1 - x)) for x in (0.9, 0.7, 0.3, 0.1)]
    faces = [one, other, *between, *strangers]
    stage(db, tmp_path, [[face] for face in faces], tiny_rows=range(2, len(faces)))
    assert rows_of_each(db.sql(GROUPING)) == [[0, 2, 3], [1, 4, 5]]


@needs_data
@pytest.mark.slow
def test_two_politicians_in_clips_and_photos(db):
    db.ingest("t", DATA / "faces", fps=2)
    query = "SELECT name, list_transform(windows, lambda w: w.video) FROM people(t)"

    def files():
        return [(name, {Path(x).stem for x in videos}) for name, videos in db.sql(query)]

    biden = {"biden", "biden2", "two_people"}
    obama = {"obama", "obama2", "obama3", "two_people"} | {f"obama-address-{i}" for i in "123"}
    assert files() == [(None, biden), (None, obama)]
    db.enroll_face("Obama", DATA / "faces/obama.jpg")
    db.enroll_face("Biden", DATA / "faces/biden2.jpg")
    assert files() == [("Biden", biden), ("Obama", obama)]


@needs_data
@pytest.mark.slow
@pytest.mark.parametrize(("video", "count"), [("friday.mp4", 3), ("face-sad-to-happy.mp4", 1)])
def test_profiles_and_hands_before_a_face_make_no_more_people(db, video, count):
    """The counts are model-labelled."""
    db.ingest("t", DATA / "videos" / video, fps=5)
    assert db.sql("SELECT count(*) FROM people(t)").rows() == [(count,)]
