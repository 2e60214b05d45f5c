"""CREATE MODEL ... WITH (calibrate => 'table')."""

import signal
from pathlib import Path

import numpy as np
import pytest
from conftest import DATA, DETR, DINO, RESNET, needs_data, start_python
from footage import ffmpeg
from int8_support import OPTIONS, write_network

import viva


@pytest.fixture
def network(tmp_path):
    return write_network(tmp_path / "net.onnx")


@pytest.fixture
def street(db, bikes, own_cache):
    db.ingest("t", bikes, fps=3)  # Thirty rows.
    return db


def models_of(db):
    return {
        name: (version, Path(folder)) for name, _, _, version, folder, *_ in db.sql("SHOW MODELS")
    }


def test_the_report_is_of_frames_that_were_not_calibrated_on(packages, street, own_cache):
    result = street.sql(f"CREATE MODEL m FROM 'hf://{RESNET}:int8' WITH (calibrate => 't')")
    [(name, agreement, measure, calibrated, compared)] = result
    assert (name, measure, calibrated, compared) == ("m", "share of the same label", 10, 20)
    assert result.stats.calls == {"m": 20, "m (fp32)": 20}
    assert [x.name.rpartition("-")[0] for x in own_cache.glob("[!.]*")] == [
        "timm--resnet18.a1_in1k--calibrated"
    ]

    street.create_model("plain", f"hf://{RESNET}")
    assert models_of(street)["m"][0] != models_of(street)["plain"][0]
    both = street.sql("SELECT m(frame)[1].label = plain(frame)[1].label FROM t ORDER BY time")
    assert both.stats.calls == {"m": 10, "plain": 10}, "the comparison's results are in the cache"
    same = [same for i, (same,) in enumerate(both) if i % 3 != 1]
    assert agreement == pytest.approx(np.mean(same)) and agreement >= 0.8


def test_a_file_is_calibrated_for_each_footage_and_no_frame_is_kept(
    street, network, carphone, own_cache, tmp_path, monkeypatch
):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(scratch))
    street.ingest("other", carphone, fps=3)
    for name, table in [("a", "t"), ("again", "T"), ("b", "other")]:
        street.create_model(name, network, calibrate=table, **OPTIONS)
    models = models_of(street)
    assert models["a"] == models["again"] and models["a"][0] != models["b"][0]
    assert {x for x in own_cache.rglob("*")} == {models["a"][1], models["b"][1]}
    assert models["a"][1].stat().st_size < network.stat().st_size / 2
    assert not list(scratch.iterdir())


def test_a_calibrated_model_that_is_gone(bikes, network, own_cache, tmp_path):
    with viva.connect(tmp_path / "db.viva") as db:
        db.ingest("t", bikes, fps=3)
        db.create_model("m", network, calibrate="t", **OPTIONS)
        version, file = models_of(db)["m"]
    file.unlink()
    reader = viva.connect(tmp_path / "db.viva", read_only=True)
    with reader, pytest.raises(viva.StorageError, match="read-only"):
        reader.create_model("other", network, calibrate="t", **OPTIONS)
    assert not list(own_cache.iterdir())
    with viva.connect(tmp_path / "db.viva") as db:
        assert len(db.sql("SELECT m(frame) FROM t WHERE time = 0")) == 1, "the cache answers"
        with pytest.raises(
            viva.FunctionError, match="calibrate again with CREATE OR REPLACE MODEL m"
        ):
            db.sql("SELECT m(frame) FROM t")
        db.create_model("m", network, replace=True, calibrate="t", **OPTIONS)
        assert models_of(db)["m"][0] == version
        assert db.sql("SELECT m(frame) FROM t").stats.calls == {"m": 10}
        with pytest.raises(viva.FunctionError, match="quantised already"):
            db.create_model("twice", file, calibrate="t", **OPTIONS)


def test_poor_agreement_is_a_warning(db, network, own_cache, tmp_path):
    """Only the stills that are calibrated on are grey, so the others lie far outside the ranges."""
    from PIL import Image

    pixels = np.random.default_rng(0).integers(0, 256, (30, 24, 24, 3), np.uint8)
    pixels[1::3] = 126 + pixels[1::3] // 64
    for i, still in enumerate(pixels):
        Image.fromarray(still).save(tmp_path / f"{i:02}.png")
    db.ingest("t", sorted(tmp_path.glob("*.png")))
    with pytest.warns(viva.VivaWarning, match="agreement is poor"):
        [(_, agreement, *_)] = db.create_model("m", network, calibrate="t", **OPTIONS)
    assert agreement < 0.8 and "m" in models_of(db)


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("' WITH (calibrate => 'nothing')", "nothing"),
        ("' WITH (calibrate => 'empty')", "empty has none"),
        ("' WITH (calibrate => 'sound')", "sound has none"),
        ("' WITH (calibrate => 'still')", "still has one"),
        ("' WITH (calibrate => 'numbers')", "numbers"),
        ("' WITH (calibrate => t)", "the name of one table"),
        ("' WITH (calibrate => true)", "the name of one table"),
        ("' WITH (calibrat => 't')", "calibrate"),
        ("' WITH (calibrate => 't', size => 3)", "no options but calibrate"),
        (":bf16' WITH (calibrate => 't')", "int8 model, and not :bf16"),
    ],
)
def test_mistakes_are_found_before_anything_is_fetched(db, clip, portrait, tmp_path, rest, message):
    ffmpeg("-f lavfi -i sine=d=1", tmp_path / "tone.wav")
    sources = {"t": clip, "empty": clip, "still": portrait, "sound": tmp_path / "tone.wav"}
    for table, source in sources.items():
        db.ingest(table, source)
    db.sql("DELETE FROM empty; CREATE TABLE numbers AS SELECT 1 AS x")
    with pytest.raises(viva.QueryError, match=message):
        db.sql(f"CREATE MODEL m FROM 'hf://nobody/nothing{rest}")
    assert not models_of(db)


@pytest.mark.parametrize(
    ("hub_id", "message"),
    [
        ("opencv/face_recognition_sface", "they show no face"),
        pytest.param("openai/whisper-base", "this one is for speech", marks=pytest.mark.slow),
    ],
)
def test_models_that_cannot_be_calibrated(db, blanks, face_models, hub_id, message):
    db.ingest("t", blanks(1), fps=4)
    with pytest.raises(viva.QueryError, match=message):
        db.create_model("m", f"hf://{hub_id}", calibrate="t")


@pytest.mark.slow
def test_of_modules_only_those_that_become_onnx(street):
    import timm
    import torch

    module = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(1), torch.nn.Flatten())
    with pytest.raises(viva.QueryError, match="needs an ONNX graph"):
        street.add_model("m", module, calibrate="t", size=8, **OPTIONS | {"labels": list("rgb")})
    resnet = timm.create_model(f"hf-hub:{RESNET}", pretrained=True)
    [(_, agreement, *_)] = street.add_model("m", resnet, calibrate="t")
    assert agreement >= 0.8


def test_ctrl_c_while_it_quantises(bikes, network, own_cache, tmp_path):
    """The quantising process waits in a module that stands in for onnx, until it is interrupted."""
    (tmp_path / "slow").mkdir()
    (tmp_path / "slow/onnx.py").write_text(
        f"import os, time\nos.kill(os.getppid(), {signal.SIGINT:d})\ntime.sleep(60)"
    )
    code = f"""
import os, sys, viva
db = viva.connect()
db.ingest("t", sys.argv[1], fps=1)
os.environ["PYTHONPATH"] = sys.argv[3] + os.pathsep + os.environ["PYTHONPATH"]
try:
    db.create_model("m", sys.argv[2], calibrate="t", **{OPTIONS})
except KeyboardInterrupt:
    print(len(db.sql("SHOW MODELS")), db.sql("SELECT count(*) FROM t").rows())
"""
    out, errors = start_python(code, bikes, network, tmp_path / "slow").communicate(timeout=40)
    assert out == "0 [(10,)]\n", errors
    assert not list(own_cache.rglob("*"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("hub_id", "video", "rows", "measure", "least"),
    [
        (DETR, "vtest.avi", 6, "F1 of labelled boxes", 0.85),
        (DINO, "vtest.avi", 9, "mean cosine", 0.98),
        ("opencv/face_detection_yunet", "crowd-faces.mp4", 12, "F1 of labelled boxes", 0.9),
        ("opencv/face_recognition_sface", "crowd-faces.mp4", 12, "mean cosine", 0.98),
        ("PaddlePaddle/PP-OCRv6_small_det_onnx", "movie-hello.mp4", 3, "F1 of labelled boxes", 0.8),
        ("PaddlePaddle/PP-OCRv6_small_rec_onnx", "movie-hello.mp4", 3, "F1 of labelled boxes", 0.8),
    ],
)
@needs_data
def test_each_task(db, own_cache, hub_id, video, rows, measure, least):
    seconds = {"vtest.avi": 79.5, "crowd-faces.mp4": 4.2, "movie-hello.mp4": 8.3}[video]
    db.ingest("t", DATA / "videos" / video, fps=rows / seconds)
    result = db.create_model("m", f"hf://{hub_id}", calibrate="t")
    [(_, agreement, named, calibrated, compared)] = result
    print(agreement)
    assert named == measure and agreement >= least and calibrated + compared == rows
    assert ("m" in result.stats.calls) == ("recognition" not in hub_id), (
        "no face is embedded unasked"
    )
