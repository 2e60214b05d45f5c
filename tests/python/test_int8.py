"""The quantiser, and the variant :int8 of real models, beside their fp32 forms."""

import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import DATA, DETR, DINO, RESNET, needs_data
from int8_support import write_network

import viva
from viva._models.int8.quantise import quantise
from viva._models.sessions import open_session


def noise(count, seed=0):
    return list(np.random.default_rng(seed).normal(0, 1, (count, 1, 3, 24, 24)).astype(np.float32))


def outputs_of(graph, inputs):
    session = open_session(graph)
    return np.array([session.run(None, {"image": each})[0] for each in inputs])


def error_of(actual, expected):
    return np.std(actual - expected) / np.std(expected - expected.mean(0))


@pytest.mark.parametrize("opset", [11, 20])
def test_layers_become_integers_and_compute_nearly_the_same(tmp_path, opset):
    file = write_network(tmp_path / "m.onnx", opset)
    model = quantise(file, lambda _: noise(8))
    operators = [node.op_type for node in model.graph.node]
    assert operators.count("QLinearConv") == 2 and operators.count("QLinearAdd") == 1
    assert operators.count("DynamicQuantizeMatMul") == 1
    # From the first convolution to the last, nothing goes back to floats.
    assert operators.count("QuantizeLinear") == operators.count("DequantizeLinear") == 1
    unseen = noise(16, seed=1)
    error = error_of(outputs_of(model.SerializeToString(), unseen), outputs_of(file, unseen))
    assert 0.001 < error < 0.1


def test_one_huge_channel_does_not_drown_the_others(tmp_path):
    """It is 300 times the rest, which would leave each of those less than one level."""
    file = write_network(tmp_path / "m.onnx", outlier=300)
    model = quantise(file, lambda _: noise(8))
    assert "DynamicQuantizeMatMul" in [node.op_type for node in model.graph.node]
    unseen = noise(16, seed=1)
    assert error_of(outputs_of(model.SerializeToString(), unseen), outputs_of(file, unseen)) < 0.1


def test_no_two_neighbouring_weights_can_saturate(tmp_path):
    from onnx import numpy_helper

    model = quantise(write_network(tmp_path / "m.onnx"), lambda _: noise(2))
    arrays = map(numpy_helper.to_array, model.graph.initializer)
    layers = [x.astype(int) for x in arrays if x.dtype == np.int8 and x.ndim > 1]
    assert len(layers) == 3
    for weights in layers:
        rows = weights.T if weights.ndim == 2 else weights.transpose(0, 2, 3, 1)
        rows = rows.reshape(len(rows), -1)
        assert 255 * abs(rows[:, :-1:2] + rows[:, 1::2]).max() < 2**15
        assert abs(rows).max() > 64, "more than seven bits are used"


@pytest.mark.slow
@pytest.mark.skipif(
    not shutil.which("valgrind"), reason="Valgrind stands in for an older processor"
)
def test_a_processor_without_vnni_computes_the_same(tmp_path):
    """Valgrind's processor has AVX2 at most. The inputs are far past the ranges, so bytes are 255."""
    model = quantise(write_network(tmp_path / "m.onnx"), lambda _: noise(2))
    (file := tmp_path / "int8.onnx").write_bytes(model.SerializeToString())
    np.save(tmp_path / "x.npy", inputs := 20 * np.array(noise(2, seed=1)))
    code = """
import numpy, onnxruntime
session = onnxruntime.InferenceSession("int8.onnx")
numpy.save("y.npy", [session.run(None, {"image": x})[0] for x in numpy.load("x.npy")])
"""
    command = ["valgrind", "-q", "--tool=none", sys.executable, "-c", code]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert error_of(np.load(tmp_path / "y.npy"), outputs_of(file, inputs)) < 0.01


def test_resnet_keeps_its_confident_labels_and_is_made_again_alike(
    packages, db, bikes, carphone, own_cache
):
    db.ingest("t", [bikes, carphone], fps=4)
    db.create_model("plain", f"hf://{RESNET}")
    db.sql(f"CREATE MODEL fast FROM 'hf://{RESNET}:INT8'")
    [(version, folder)] = [(x[3], x[4]) for x in db.sql("SHOW MODELS") if x[0] == "fast"]
    assert folder == str(own_cache / "timm--resnet18.a1_in1k--int8")
    shutil.rmtree(folder)
    result = db.sql(
        "SELECT count(*), avg((fast(frame)[1].label = plain(frame)[1].label)::INT), "
        "max(abs(fast(frame)[1].score - plain(frame)[1].score)) "
        "FROM t WHERE plain(frame)[1].score > 0.6"
    )
    [(confident, agreeing, furthest)] = result
    assert confident > 15 and agreeing >= 0.95 and furthest > 0.001
    assert result.stats.calls["fast"] == confident
    assert [x[3] for x in db.sql("SHOW MODELS")].count(version) == 1


@pytest.mark.slow
def test_a_frames_vector_is_close_and_independent_of_its_batch(db, bikes, own_cache):
    db.ingest("t", bikes, fps=1)
    db.create_model("plain", f"hf://{DINO}")
    db.create_model("fast", f"hf://{DINO}:int8")
    rows = db.sql("SELECT plain(frame), fast(frame) FROM t ORDER BY time").rows()
    cosines = [np.dot(*row) for row in rows]
    assert 0.98 < np.mean(cosines) < 0.9999
    db.sql("DROP CACHE")
    [(alone,)] = db.sql("SELECT fast(frame) FROM t WHERE time = 3")
    assert np.array_equal(alone, rows[3][1])


@pytest.mark.slow
def test_detr_finds_the_same_things_by_default(db, bikes, own_cache):
    db.ingest("t", bikes, fps=0.8)
    db.create_model("plain", f"hf://{DETR}")
    db.create_model("fast", f"hf://{DETR}:int8")

    def missed(sure, other):
        rows = db.sql(f"SELECT {sure}(frame), {other}(frame, min_score => 0.7) FROM t").rows()
        gone = [
            not any(a.label == b.label and np.allclose(a.box, b.box, atol=0.04) for b in others)
            for found, others in rows
            for a in found
        ]
        assert len(gone) > 15 and min(a.score for found, _ in rows for a in found) >= 0.9
        return np.mean(gone)

    assert missed("plain", "fast") < 0.1 and missed("fast", "plain") < 0.1


@pytest.mark.slow
@needs_data
def test_faces_are_found_and_named(db, own_cache):
    db.create_model("face_detection", "hf://opencv/face_detection_yunet:int8")
    db.create_model("face_recognition", "hf://opencv/face_recognition_sface:int8")
    for name in ("obama", "biden"):
        db.enroll_face(name, DATA / f"faces/{name}2.jpg")
    db.ingest("t", DATA / "faces/two_people.jpg")
    [(faces,)] = db.sql("SELECT face_detection(frame) FROM t")
    assert [face.label for face in sorted(faces, key=lambda x: x.box.x1)] == ["obama", "biden"]


@pytest.mark.slow
@needs_data
def test_text_is_found_and_read(db, own_cache):
    db.create_model("text_detection", "hf://PaddlePaddle/PP-OCRv6_small_det_onnx:int8")
    db.create_model("ocr", "hf://PaddlePaddle/PP-OCRv6_small_rec_onnx:int8")
    db.ingest("t", DATA / "videos/crowd-faces.mp4")
    [(lines,)] = db.sql("SELECT ocr(frame) FROM t WHERE frame_number = 25")
    assert "ROYAL OPERA HOUSE" in " ".join(line.label for line in lines)


def test_without_the_extra(db, own_cache, tmp_path, monkeypatch):
    (tmp_path / "onnx.py").write_text("raise ImportError('No module named onnx')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    with pytest.raises(viva.FunctionError, match=r"pip install vivadb\[int8\]"):
        db.create_model("m", f"hf://{RESNET}:int8")
