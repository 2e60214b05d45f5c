"""Packages of face models: other ones, broken ones, and their export."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import TEST_MODELS, start_python
from face_labels import ROWS, labels
from mock_hub import linear_onnx, repository_of, serve, use_hub
from PIL import Image

import viva
from viva._models.faces import FACE_MODELS
from viva._models.package import write_package

pytestmark = pytest.mark.usefixtures("face_models")

YUNET = "opencv--face_detection_yunet"
SFACE = "opencv--face_recognition_sface"
EMOTION = "opencv--facial_expression_recognition"


def graph_of(name):
    return (TEST_MODELS / name / "model.onnx").read_bytes()


def copy_package(name, folder, **changes):
    shutil.copytree(TEST_MODELS / name, folder)
    file = folder / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))
    return folder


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
        (YUNET, {}, SFACE, "has no input"),
        (YUNET, {"graphs": {"main": {"file": "model.onnx", "format": "onnx"}}}, SFACE, "no YuNet"),
        (YUNET, {"preprocessing": {"max_long_side": 10**6}}, None, "max_long_side must lie"),
        (YUNET, {"thresholds": {"floor": 0.5}}, None, "needs a default"),
        (YUNET, {"graphs": {"main": {"file": "a", "format": "torchscript"}}}, None, "the format"),
        (SFACE, {}, b"junk", "cannot load the graph"),
        (SFACE, {}, YUNET, "input"),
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


def aligned_emotion_graph():
    """The emotion model's test copy, made to take the default's crop and give its labels."""
    import onnx
    from onnx import helper, numpy_helper

    model = onnx.load(TEST_MODELS / EMOTION / "model.onnx")
    graph = model.graph
    inner, logits = graph.input.pop().name, graph.output.pop().name
    constants = {"size": [1, 3, 64, 64], "order": [0, 1, 2, 3, 6, 4, 5]}
    graph.initializer.extend(numpy_helper.from_array(np.array(v), k) for k, v in constants.items())
    graph.node.insert(
        0, helper.make_node("Resize", ["data", "", "", "size"], [inner], mode="linear")
    )
    graph.node.append(helper.make_node("Gather", [logits, "order"], ["label"], axis=1))
    graph.input.append(helper.make_tensor_value_info("data", 1, [1, 3, 112, 112]))
    graph.output.append(helper.make_tensor_value_info("label", 1, [1, 7]))
    return model.SerializeToString()


@pytest.mark.slow
def test_the_defaults_are_fetched_and_checked(db, portrait, tmp_path, monkeypatch):
    """The hub is a mock, with the test copies under the defaults' file names."""
    hub = {hub_id: repository_of(hub_id) for hub_id in FACE_MODELS}
    emotion = EMOTION.replace("--", "/")
    hub[emotion][FACE_MODELS[emotion].file.name] = aligned_emotion_graph()
    db.ingest("t", portrait)
    with serve(hub) as (address, fetched):
        models = use_hub(monkeypatch, tmp_path, address)
        # The emotion model's check is the first to need the detector.
        [([mood],)] = db.sql("SELECT emotion_detection(frame) FROM t")
        db.enroll_face("A", portrait)
        [([face],)] = db.sql("SELECT face_detection(frame) FROM t")
    assert (face.label, face.box) == ("A", mood.box)
    graphs = [recipe.file.name for recipe in FACE_MODELS.values()]
    assert sorted(fetched) == sorted([*graphs, *["README.md"] * 3])
    assert {file.parent.name for file in models.glob("*/checked")} == {YUNET, SFACE, EMOTION}
    manifest = json.loads((models / YUNET / "manifest.json").read_bytes())
    assert (manifest["licence"], len(manifest["revision"])) == ("mit", 40)


def test_the_emotion_default_takes_rgb_and_gives_logits(db, pixels, tmp_path):
    weights = np.zeros((3, 7))
    weights[0, 0] = 4  # Red is angry.
    (tmp_path / "probe.onnx").write_bytes(linear_onnx(weights))
    recipe = replace(FACE_MODELS[EMOTION.replace("--", "/")], file=tmp_path / "probe.onnx")
    write_package(recipe, tmp_path / "probe")
    db.create_model("probe", tmp_path / "probe")
    # A flat red channel makes the crop's mean known, wherever the crop lies.
    pixels[..., 0] = 170
    Image.fromarray(pixels).save(tmp_path / "red.png")
    db.ingest("t", tmp_path / "red.png")
    [([mood],)] = db.sql("SELECT probe(frame, face_detection(frame, min_score => 0.6)) FROM t")
    odds = np.exp(4 * (170 / 127.5 - 1))
    assert (mood.label, mood.score) == ("angry", pytest.approx(odds / (odds + 6), abs=0.001))
