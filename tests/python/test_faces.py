"""Faces and emotions, with real models on real footage. What a clip shows is model-labelled."""

import shutil

import numpy as np
import pytest
from conftest import DATA, needs_data
from face_labels import ROWS, labels
from footage import H264, ffmpeg
from PIL import Image

import viva

pytestmark = pytest.mark.usefixtures("face_models")

FACES = DATA / "faces"


def test_enrolling_and_thresholds_rerun_nothing(man, portrait):
    query = "SELECT face_detection(frame), emotion_detection(frame, face_detection(frame)) FROM t"
    cold = man.sql(query)
    each = {"face_detection": ROWS, "face_recognition": ROWS, "emotion_detection": ROWS}
    assert cold.stats.calls == each
    assert [face.label for faces, _ in cold for face in faces] == ["unknown"] * ROWS

    man.enroll_face("Driver", portrait)
    warm = man.sql(query)
    assert (warm.stats.calls, warm.stats.cached, warm.stats.frames_decoded) == ({}, each, 0)
    assert warm.rows() == [([face._replace(label="Driver")], mood) for [face], mood in cold]

    middle = sorted(face.score for [face], _ in cold)[ROWS // 2]
    strict = man.sql(
        "SELECT face_detection(frame, min_score => ?), face_detection(frame, min_similarity => 0.99)"
        " FROM t",
        [middle],
    )
    assert strict.stats.calls == {}
    assert strict.rows() == [
        ([face._replace(label="Driver")] if face.score >= middle else [], [face])
        for [face], _ in cold
    ]

    man.forget_face("Driver")
    assert man.sql(query).rows() == cold.rows()


def test_other_people_are_unknown(man, bikes, portrait):
    man.enroll_face("A", portrait)
    man.ingest("street", bikes, fps=2)
    assert labels(man) == {("A",): ROWS}
    found = labels(man, table="street")
    assert found.keys() == {(), ("unknown",)} and found[("unknown",)] >= 2


def test_two_uses_share_their_calls(man, portrait):
    man.enroll_face("A", portrait)
    result = man.sql(
        "SELECT count(*) FROM t WHERE face_detection(frame) = 'A' AND face_detection(frame) <> 'B'"
    )
    assert result.rows() == [(ROWS,)]
    assert result.stats.calls == {"face_detection": ROWS, "face_recognition": ROWS}
    # Grouping needs the two to bind to one expression.
    grouped = "SELECT face_detection(frame)[1].label FROM t GROUP BY face_detection(frame)[1].label"
    assert man.sql(grouped).rows() == [("A",)]


def test_a_function_of_names_follows_the_gallery(man, portrait):
    man.register_function("greet", lambda faces: f"hello {faces[0].label}", returns=str)
    query = "SELECT DISTINCT greet(face_detection(frame)) FROM t"
    plan = man.sql(f"EXPLAIN {query}").rows()
    assert man.sql(query).rows() == [("hello unknown",)]
    man.enroll_face("A", portrait)
    assert man.sql(query).rows() == [("hello A",)]
    assert man.sql(f"EXPLAIN {query}").rows() != plan


def test_partly_cached_steps_give_the_cold_answer(man, carphone, portrait):
    man.enroll_face("A", portrait)
    man.sql("SELECT emotion_detection(frame) FROM t WHERE time >= 1")
    man.sql("SELECT face_detection(frame) FROM t WHERE time BETWEEN 1.9 AND 3.1")
    query = "SELECT face_detection(frame), emotion_detection(frame) FROM t"
    result = man.sql(query)
    assert result.stats.calls["face_recognition"] == ROWS - 3
    with viva.connect(threads=4) as other:
        other.ingest("t", carphone, fps=2)
        other.enroll_face("A", portrait)
        assert result.rows() == other.sql(query).rows()


def test_emotions_need_no_recogniser(man):
    result = man.sql("SELECT emotion_detection(frame) FROM t")
    assert result.stats.calls == {"face_detection": ROWS, "emotion_detection": ROWS}
    assert sorted(name for name, *_ in man.show_models()) == ["emotion_detection", "face_detection"]
    boxes = [face.box for ([face],) in man.sql("SELECT face_detection(frame) FROM t")]
    assert [mood.box for ([mood],) in result] == boxes

    middle = sorted(mood.score for ([mood],) in result)[ROWS // 2]
    sure = man.sql("SELECT emotion_detection(frame, min_score => ?) FROM t", [middle])
    assert sure.rows() == [([mood] if mood.score >= middle else [],) for ([mood],) in result]


def test_emotions_of_given_faces(man):
    [(face, mood)] = man.sql(
        "SELECT face_detection(frame)[1], emotion_detection(frame)[1] FROM t LIMIT 1"
    )
    near = face._replace(box=tuple(round(corner + 0.03, 4) for corner in face.box))
    far = viva.Detection("wall", 1, (0, 0, 0.1, 0.1))
    assert man.sql(
        "SELECT emotion_detection(frame, ?), emotion_detection(frame, faces => []),"
        " emotion_detection(frame, NULL), emotion_detection(NULL), face_detection(NULL)"
        " FROM t LIMIT 1",
        [[far, None, near]],
    ).rows() == [([mood._replace(box=near.box)], [], None, None, None)]
    each = "SELECT emotion_detection(frame, [f]) FROM t, unnest(face_detection(frame)) AS u(f)"
    assert man.sql(each).rows() == man.sql("SELECT emotion_detection(frame) FROM t").rows()


@pytest.mark.parametrize(("turn", "angle"), [("clock", 90), ("cclock", -90)])
def test_rotated_video(man, carphone, portrait, tmp_path, turn, angle):
    ffmpeg("-i", carphone, f"-vf transpose={turn} {H264}", tmp_path / "stored.mp4")
    ffmpeg(f"-display_rotation {angle} -i", tmp_path / "stored.mp4", "-c copy", tmp_path / "a.mov")
    man.ingest("turned", tmp_path / "a.mov", fps=2)
    man.enroll_face("A", portrait)
    assert labels(man, table="turned") == {("A",): ROWS}
    upright, turned = (
        [face.box for ([face],) in man.sql(f"SELECT face_detection(frame) FROM {table}")]
        for table in ("t", "turned")
    )
    assert np.array(turned) == pytest.approx(np.array(upright), abs=0.04)


def test_a_tilted_face_is_aligned(db, portrait, tmp_path):
    for angle in (-35, -20):
        Image.open(portrait).rotate(angle, Image.Resampling.BICUBIC).save(tmp_path / f"{angle}.png")
    db.ingest("t", tmp_path)
    db.enroll_face("A", portrait)
    assert labels(db, "face_detection(frame, min_similarity => 0.8)") == {("A",): 2}


def test_pictures_of_any_size(db, portrait, tmp_path):
    for size in [(1, 1), (3000, 2), (2, 3000), (3088, 2304), (193, 145)]:
        Image.open(portrait).resize(size).save(tmp_path / f"{size}.bmp")
    db.ingest("t", tmp_path)
    db.enroll_face("A", portrait)
    assert labels(db) == {(): 3, ("A",): 2}
    assert db.sql("SELECT sum(len(emotion_detection(frame))) FROM t").rows() == [(2,)]


def test_ways_to_enroll(man, carphone, portrait, pixels, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    Image.open(portrait).rotate(180).save(tmp_path / "upside_down.jpg", exif=exif)
    exif[0x0112] = 6
    Image.open(portrait).rotate(90, expand=True).save(tmp_path / "sideways.jpg", exif=exif)
    [(video, time, face)] = man.sql(
        "SELECT video, time, face_detection(frame)[1] FROM t LIMIT 1 OFFSET 3"
    )
    for photos, options, count in [
        (tmp_path / "*.jpg", {}, 2),
        ([pixels, pixels[:, ::-1]], {}, 2),
        (shutil.copy(carphone, tmp_path), {"time": 1.25}, 1),
        (video, {"time": time, "box": face}, 1),
    ]:
        man.enroll_face("Zoë", photos, **options)
        assert man.show_faces().rows() == [("Zoë", count)]
        assert labels(man)[("Zoë",)] >= ROWS - 1
        exact = man.sql(
            "SELECT time FROM t WHERE face_detection(frame, min_similarity => 0.9999) = 'Zoë'"
        )
        assert exact.rows() == ([(time,)] if "box" in options else [])
        man.forget_face("Zoë")


def test_the_same_photo_twice(db, portrait, pixels, tmp_path):
    db.enroll_face("A", [portrait, portrait])
    db.enroll_face("A", [shutil.copy(portrait, tmp_path), pixels])
    with pytest.raises(viva.QueryError, match="portrait.png: that face is already enrolled as A"):
        db.enroll_face("B", [pixels[:, ::-1], portrait])
    assert db.show_faces().rows() == [("A", 1)]


def test_a_photo_must_show_one_face(db, portrait, pixels, tmp_path):
    Image.new("RGB", (200, 200), "grey").save(tmp_path / "wall.png")
    with pytest.raises(viva.QueryError, match="enroll A from .*wall.png: it shows no face"):
        db.enroll_face("A", [portrait, tmp_path / "wall.png"])
    pair = np.hstack([pixels, pixels[:, ::-1]])
    with pytest.raises(viva.QueryError, match=r"from image 2: it shows 2 faces.* box: \(0\."):
        db.enroll_face("A", [portrait, pair])
    with pytest.raises(viva.QueryError, match="no face at that box; there are faces at"):
        db.enroll_face("A", pair, box=(0, 0, 0.05, 0.05))
    assert db.show_faces().rows() == []

    Image.fromarray(pair).save(tmp_path / "pair.png")
    db.ingest("t", tmp_path / "pair.png")
    [(faces,)] = db.sql("SELECT face_detection(frame) FROM t")
    for face in faces:
        db.enroll_face("left" if face.box.x2 < 0.5 else "right", pair, box=face.box)
    assert labels(db) == {("left", "right"): 1}


def test_a_bystander_cut_by_the_edge_does_not_count(db, pixels, tmp_path):
    Image.fromarray(np.hstack([pixels, pixels[:, :190]])).save(tmp_path / "a.png")
    db.ingest("t", tmp_path / "a.png")
    db.enroll_face("A", tmp_path / "a.png")
    assert labels(db, "face_detection(frame, min_similarity => 0.99)") == {("A", "unknown"): 1}


def test_bad_enrollments(db, carphone, portrait, pixels, tmp_path):
    (tmp_path / "junk.jpg").write_text("junk")
    for name, photos, options, error, message in [
        ("", portrait, {}, viva.QueryError, "name"),
        (None, portrait, {}, viva.QueryError, "expected text"),
        ("unknown", portrait, {}, viva.QueryError, "label of everyone else"),
        ("A", [], {}, viva.QueryError, "no photo"),
        ("A", 7, {}, viva.QueryError, "a path or a NumPy array"),
        ("A", tmp_path / "gone.jpg", {}, viva.MediaError, "gone.jpg: there is no such file"),
        ("A", tmp_path / "junk.jpg", {}, viva.MediaError, "junk.jpg"),
        ("A", carphone, {}, viva.QueryError, "it is a video; give the time"),
        ("A", carphone, {"time": 5}, viva.QueryError, "between 0 and 4.004"),
        ("A", carphone, {"time": float("nan")}, viva.QueryError, "between 0 and"),
        ("A", carphone, {"time": "1"}, viva.QueryError, "number of seconds"),
        ("A", pixels, {"time": 1}, viva.QueryError, "goes with a video"),
        ("A", pixels / 255, {}, viva.QueryError, "uint8"),
        ("A", pixels[..., 0], {}, viva.QueryError, "must be RGB"),
        ("A", pixels[:0], {}, viva.QueryError, "no pixels"),
        ("A", portrait, {"box": (10, 10, 90, 90)}, viva.QueryError, "fractions"),
        ("A", portrait, {"box": (0, 1)}, viva.QueryError, "box must be"),
    ]:
        with pytest.raises(error, match=message):
            db.enroll_face(name, photos, **options)
    db.enroll_face("Sanders", portrait)
    with pytest.raises(viva.QueryError, match='no enrolled person "Sandres".*Sanders'):
        db.forget_face("Sandres")
    assert db.show_faces().rows() == [("Sanders", 1)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("face_detection()", "argument image of face_detection: it is missing"),
        ("face_detection(time)", "argument image of face_detection"),
        ("face_detection(frame, 0.9)", "1 argument"),
        ("face_detection(frame, min_score => 0.3)", "keeps no result below 0.6"),
        ("face_detection(frame, min_similarity => time)", "min_similarity must be a constant"),
        ("face_detection(frame, min_scor => 0.9)", "min_score"),
        ("emotion_detection(frame, 'Sanders')", "argument faces of emotion_detection"),
        ("emotion_detection(frame, [], faces => [])", "given twice"),
        ("emotion_detection(frame, min_score => 2)", "between 0 and 1"),
    ],
)
def test_bad_calls(man, call, message):
    with pytest.raises(viva.QueryError, match=message):
        man.sql(f"SELECT {call} FROM t")


def test_people_and_results_outlast_the_models(carphone, portrait, tmp_path, monkeypatch):
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", carphone, fps=2)
        db.sql("ALTER TABLE t ADD faces AS face_detection(frame)")
        assert db.show_models().rows() == []
        db.enroll_face("A", portrait)
        labels(db)
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with viva.connect(tmp_path / "a.viva", read_only=True) as db:
        assert labels(db, "faces") == {("A",): ROWS}
        with pytest.raises(viva.StorageError, match="read-only"):
            db.enroll_face("B", portrait)


@needs_data
def test_people_are_named_from_another_photo(db):
    db.enroll_face("Obama", FACES / "obama.jpg")
    db.enroll_face("Biden", FACES / "biden2.jpg")
    db.ingest("t", FACES / "obama-address-*.mp4", fps=2)
    assert labels(db) == {("Obama",): 22}
    for photo, people in {
        "obama2.jpg": ("Obama",),
        "obama3.jpg": ("Obama",),
        "biden.jpg": ("Biden",),
        "two_people.jpg": ("Obama", "Biden"),
    }.items():
        db.ingest(photo[:-4], FACES / photo)
        assert labels(db, table=photo[:-4]) == {people: 1}


@needs_data
def test_strangers_are_unknown(db, carphone):
    db.enroll_face("Obama", FACES / "obama*.jpg")
    db.enroll_face("Biden", FACES / "biden*.jpg")
    assert db.show_faces().rows() == [("Biden", 2), ("Obama", 3)]
    db.ingest("t", [carphone, DATA / "videos/*face*.mp4"], fps=1)
    [(label, count)] = db.sql(
        "SELECT f.label, count(*) FROM t, unnest(face_detection(frame)) AS u(f) GROUP BY 1"
    )
    assert label == "unknown" and count >= 40


@needs_data
def test_a_stranger_in_a_crowd_is_enrolled_from_the_video(db):
    db.ingest("t", DATA / "videos/crowd-faces.mp4", fps=5)
    [(video, time, faces)] = db.sql("SELECT video, time, face_detection(frame) FROM t LIMIT 1")
    with pytest.raises(viva.QueryError, match=f"it shows {len(faces)} faces"):
        db.enroll_face("A", video, time=time)
    db.enroll_face("A", video, time=time, box=faces[0])
    named = db.sql(
        "SELECT len(list_filter(face_detection(frame), lambda f: f.label = 'A')) FROM t LIMIT 5"
    )
    assert named.rows() == [(1,)] * 5


@needs_data
def test_each_person_gets_their_own_emotion(db, tmp_path):
    sad, happy = DATA / "videos/face-sad-to-happy.mp4", DATA / "videos/face-neutral-to-smile.mp4"
    both = "[0]fps=10[a];[1]fps=10[b];[a][b]hstack=shortest=1"
    ffmpeg(
        "-ss 2 -i",
        sad,
        "-ss 1 -i",
        happy,
        f"-an -t 1 -filter_complex {both} {H264}",
        tmp_path / "a.mp4",
    )
    db.ingest("t", tmp_path / "a.mp4")
    db.sql("ALTER TABLE t ADD faces AS face_detection(frame)")
    assert labels(db, "emotion_detection(frame)") == {("sad", "happy"): 10}

    def mood_of(name):
        return f"emotion_detection(frame, list_filter(faces, lambda f: f.label = '{name}'))"

    assert labels(db, mood_of("Her")) == {(): 10}
    db.enroll_face("Her", sad, time=0)
    db.enroll_face("Him", happy, time=0)
    result = db.sql(
        f"SELECT count(*) FROM t WHERE {mood_of('Her')} = 'sad' AND {mood_of('Him')} = 'happy'"
        f" AND {mood_of('Her')} <> 'happy' AND {mood_of('Him')} <> 'sad'"
    )
    assert (result.rows(), result.stats.calls, result.stats.frames_decoded) == ([(10,)], {}, 0)
