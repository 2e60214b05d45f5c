"""Faces and emotions, with real models on real footage. What a clip shows is model-labelled."""

import json
import shutil
from collections import Counter

import numpy as np
import pytest
from conftest import DATA, TEST_MODELS, needs_data, start_python
from footage import H264, ffmpeg
from mock_hub import linear_onnx, serve
from PIL import Image

import viva

pytestmark = pytest.mark.usefixtures("face_models")

YUNET = "opencv--face_detection_yunet"
SFACE = "opencv--face_recognition_sface"
EMOTION = "opencv--facial_expression_recognition"
FACES = DATA / "faces"
ROWS = 9


def labels(db, expression="face_detection(frame)", table="t"):
    """How many rows have each list of labels, from left to right."""
    return Counter(
        tuple(found.label for found in sorted(row, key=lambda found: found.box.x1))
        for (row,) in db.sql(f"SELECT {expression} FROM {table}")
    )


def graph_of(name):
    return (TEST_MODELS / name / "model.onnx").read_bytes()


def copy_package(name, folder, **changes):
    shutil.copytree(TEST_MODELS / name, folder)
    file = folder / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))
    return folder


@pytest.fixture(scope="module")
def portrait(carphone, tmp_path_factory):
    """A frame that is no row of `man`."""
    path = tmp_path_factory.mktemp("portrait") / "portrait.png"
    ffmpeg("-ss 0.25 -i", carphone, "-frames:v 1 -vf scale=386:288,setsar=1", path)
    return path


@pytest.fixture
def pixels(portrait):
    return np.array(Image.open(portrait))


@pytest.fixture
def man(db, carphone):
    """A database whose table t has ROWS rows of one man."""
    db.ingest("t", carphone, fps=2)
    return db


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
    # Grouping needs the two to be one term.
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


def test_another_recogniser_gives_no_wrong_names(man, portrait, tmp_path):
    man.enroll_face("A", portrait)
    labels(man)
    settings = json.loads((TEST_MODELS / SFACE / "manifest.json").read_bytes())["preprocessing"]
    other = copy_package(SFACE, tmp_path / "other", preprocessing=settings | {"mean": [0.1] * 3})
    man.sql("CREATE MODEL original FROM ?", [TEST_MODELS / SFACE])
    man.sql("CREATE MODEL other FROM ?", [other])
    with pytest.raises(viva.QueryError, match="needs a model for face_detection"):
        man.sql("SET MODEL FOR face_detection = other")
    man.sql("SET MODEL FOR face_recognition = other")
    assert man.show_faces().rows() == [("A", 0)]
    with pytest.raises(viva.QueryError, match="cannot name them: A. Enroll them again"):
        labels(man)
    assert labels(man, "original(frame)") == {("A",): ROWS}

    man.enroll_face("A", portrait)
    result = man.sql("SELECT count(*) FROM t WHERE face_detection(frame) = 'A'")
    assert (result.rows(), result.stats.calls) == ([(ROWS,)], {"face_recognition": ROWS})


def test_a_model_is_its_built_in_under_another_name(man, tmp_path):
    man.create_model(
        "small", copy_package(YUNET, tmp_path / "a", preprocessing={"max_long_side": 160})
    )
    man.create_model("mood", TEST_MODELS / EMOTION)
    assert [row[:2] for row in man.show_models()] == [
        ("small", "face_detection"),
        ("mood", "emotion"),
    ]
    own = man.sql("SELECT small(frame) FROM t")
    assert own.stats.calls == {"small": ROWS, "face_recognition": ROWS}
    assert man.sql("SELECT face_detection(frame) FROM t").rows() != own.rows()
    man.set_model("face_detection", "small")
    result = man.sql("SELECT face_detection(frame) FROM t")
    assert (result.rows(), result.stats.calls) == (own.rows(), {})
    assert labels(man, "mood(frame)") == labels(man, "emotion_detection(frame)")


CROP = {"crop": {"width": 112, "height": 112}, "mean": [0] * 3, "std": [1] * 3}


@pytest.mark.parametrize(
    ("name", "changes", "graph", "message"),
    [
        (YUNET, {}, b"junk", "cannot load the graph"),
        (YUNET, {}, b"", "cannot load the graph"),
        (YUNET, {}, SFACE, "OpenCV"),
        (YUNET, {"preprocessing": {"max_long_side": 10**6}}, None, "max_long_side must lie"),
        (YUNET, {"thresholds": {"floor": 0.5}}, None, "needs a default"),
        (YUNET, {"graphs": {"main": {"file": "a", "format": "torchscript"}}}, None, "the format"),
        (SFACE, {}, b"junk", "cannot load the graph"),
        (SFACE, {}, YUNET, "OpenCV"),
        (SFACE, {"dimensions": 64}, None, r"should have the shape \[1, 64\]"),
        (SFACE, {"preprocessing": CROP}, None, "either landmarks or box_scale"),
        (SFACE, {"preprocessing": CROP | {"landmarks": [[1, 2]]}}, None, "five points"),
        (EMOTION, {"labels": ["anger"]}, None, '"anger" is not'),
        (EMOTION, {"labels": ["angry", "sad"]}, None, "should have the shape"),
    ],
)
def test_broken_package(man, tmp_path, capfd, name, changes, graph, message):
    folder = copy_package(name, tmp_path / "package", **changes)
    if graph is not None:
        (folder / "model.onnx").write_bytes(graph if isinstance(graph, bytes) else graph_of(graph))
    with pytest.raises(viva.FunctionError, match=message):
        man.create_model("m", folder)
        man.sql("SELECT m(frame) FROM t LIMIT 1")
    printed = capfd.readouterr()
    assert all(" uses hf://" in line for line in (printed.out + printed.err).splitlines())


def test_the_libraries_start_no_threads_and_print_nothing(carphone, portrait, monkeypatch):
    code = """if True:
        import os, sys, threading, viva
        def native_threads():
            return len(os.listdir("/proc/self/task")) - threading.active_count()
        db = viva.connect(threads=1)
        db.ingest("t", sys.argv[1], fps=10)
        before = native_threads()
        db.enroll_face("A", sys.argv[2])
        for _ in range(2):
            db.sql("SELECT emotion_detection(frame, face_detection(frame)) FROM t")
        print(native_threads() - before)"""
    monkeypatch.setenv("TQDM_DISABLE", "1")
    monkeypatch.setenv("OPENCV_FOR_THREADS_NUM", "4")
    out, err = start_python(code, carphone, portrait).communicate()
    assert out == "0\n", err
    assert [" uses hf://" in line for line in err.splitlines()] == [True] * 3


@pytest.mark.slow
def test_the_defaults_are_exported_from_the_hub(db, portrait, pixels, tmp_path, monkeypatch):
    """The hub is a mock, with the test copies and a probe under the defaults' file names."""
    weights = np.zeros((3, 7))
    weights[0, 0] = 4  # Red is angry.
    graphs = {
        YUNET: ("face_detection_yunet_2023mar.onnx", graph_of(YUNET)),
        SFACE: ("face_recognition_sface_2021dec.onnx", graph_of(SFACE)),
        EMOTION: (
            "facial_expression_recognition_mobilefacenet_2022july.onnx",
            linear_onnx(weights),
        ),
    }
    others = {"README.md": b"---\nlicense: mit\n---\n", "demo.py": b"#", "int8.onnx": b"#"}
    hub = {name.replace("--", "/"): dict([graph]) | others for name, graph in graphs.items()}
    # A flat red channel makes the crop's mean known, wherever the crop lies.
    pixels[..., 0] = 170
    Image.fromarray(pixels).save(tmp_path / "red.png")
    db.ingest("t", tmp_path / "red.png")

    with serve(hub) as (address, fetched):
        for name, value in {
            "HF_ENDPOINT": address,
            "no_proxy": "127.0.0.1",
            "HF_HOME": tmp_path / "hub",
            "XDG_CACHE_HOME": tmp_path,
            "VIVA_MODELS": "",
        }.items():
            monkeypatch.setenv(name, str(value))
        db.enroll_face("A", portrait)
        [([face], [mood])] = db.sql(
            "SELECT face_detection(frame, min_score => 0.6) AS f, emotion_detection(frame, f) FROM t"
        )
    odds = np.exp(4 * (170 / 127.5 - 1))
    assert (face.label, mood.label) == ("A", "angry")
    assert mood.score == pytest.approx(odds / (odds + 6), abs=0.001)
    assert set(fetched) == {"README.md", *(file for file, _ in graphs.values())}
    manifest = json.loads((tmp_path / "viva/models" / YUNET / "manifest.json").read_bytes())
    assert (manifest["licence"], len(manifest["revision"])) == ("mit", 40)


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
