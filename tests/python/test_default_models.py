"""How a built-in gets its model: in order, pinned, checked, and without PyTorch."""

import json
import os
import socket
import subprocess
import sys

import package_faults as faults
import pytest
from conftest import DETR, RESNET, ROOT, TEST_MODELS
from huggingface_hub.constants import HF_HOME
from mock_hub import reader_settings, repository_of, serve, use_hub
from PIL import Image

import viva
from viva._cli.models import pull
from viva._fetch import fetch_model
from viva._models.checks import pictures
from viva._models.ocr import TEXT_FINDER, TEXT_READER

DFINE = "ustc-community/dfine-nano-coco"
YUNET = "opencv/face_detection_yunet"
# What release 0.1 recorded for the classifier, and so what its cached results belong to.
RESNET_VERSION = "f0f7d2449cddd2c9c370effa9a01d412"


def name_of(hub_id):
    return hub_id.replace("/", "--")


def chosen(db):
    return {row[0]: row[2].removeprefix("hf://") for row in db.show_models()}


def pinned(db, hub_id):
    return next(row[2] for row in db.show_default_models() if row[1] == f"hf://{hub_id}")


@pytest.fixture
def sign(tmp_path):
    Image.fromarray(pictures.stop_sign()).save(tmp_path / "sign.png")
    return tmp_path / "sign.png"


@pytest.fixture
def models(packages, tmp_path, monkeypatch):
    """An empty cache of packages. The hub's own cache stays, so nothing is downloaded."""
    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("VIVA_MODELS", raising=False)
    return tmp_path / "cache/viva/models"


def test_a_default_that_fails_is_refused_until_it_is_pulled_again(db, tmp_path, monkeypatch):
    hub = {YUNET: repository_of(YUNET)}
    graph = "face_detection_yunet_2023mar.onnx"
    sound = hub[YUNET][graph]
    faults.random_weights(spoilt := faults.copy_of(TEST_MODELS / name_of(YUNET), tmp_path / "a"))
    hub[YUNET][graph] = (spoilt / "model.onnx").read_bytes()
    with serve(hub) as (address, fetched):
        folder = use_hub(monkeypatch, tmp_path, address) / name_of(YUNET)
        refusal = rf"known-answer check: expected one face at \[.*, but got .*models pull {YUNET}"
        with pytest.raises(viva.FunctionError, match=refusal):
            db.create_model("m", f"hf://{YUNET}")
        assert not folder.exists()
        with monkeypatch.context() as patch, pytest.raises(viva.FunctionError, match=refusal):
            patch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("it was fetched again"))
            db.create_model("m", f"hf://{YUNET}")

        hub[YUNET][graph] = sound
        assert pull(db, YUNET) == folder
        db.create_model("m", f"hf://{YUNET}")
    assert fetched.count(graph) == 2
    assert faults.read_manifest(folder)["revision"] == pinned(db, YUNET)
    assert [file.name for file in folder.parent.glob("[!.]*")] == [folder.name]


@pytest.mark.slow
def test_of_two_that_need_each_other_only_the_faulty_one_fails(db, tmp_path, monkeypatch):
    hub = {hub_id: repository_of(hub_id) for hub_id in (TEXT_FINDER, TEXT_READER)}
    settings = hub[TEXT_READER]["inference.yml"]
    characters = json.loads(settings)["PostProcess"]["character_dict"]
    hub[TEXT_READER]["inference.yml"] = reader_settings(characters[1:] + characters[:1])
    Image.fromarray(pictures.notice()[0]).save(tmp_path / "notice.png")
    db.ingest("t", tmp_path / "notice.png")
    with serve(hub) as (address, _):
        models = use_hub(monkeypatch, tmp_path, address)
        with pytest.raises(
            viva.FunctionError, match="expected 'Platform 27 WEST GATE', but got 'Q"
        ):
            db.sql("SELECT ocr(frame) FROM t")
        assert [file.parent.name for file in models.glob("*/checked")] == [name_of(TEXT_FINDER)]
        hub[TEXT_READER]["inference.yml"] = settings
        pull(db, "ocr")
    assert db.sql("SELECT ocr(frame) = 'WEST GATE' FROM t").rows() == [(True,)]


@pytest.mark.slow
def test_a_partner_that_is_not_served_is_no_failure(db, tmp_path, monkeypatch):
    sface = "opencv/face_recognition_sface"
    hub = {sface: repository_of(sface)}
    with serve(hub) as (address, _):
        use_hub(monkeypatch, tmp_path, address)
        with pytest.raises(viva.FunctionError, match=f"{YUNET}: the hub does not serve it"):
            db.create_model("m", f"hf://{sface}")
        hub[YUNET] = repository_of(YUNET)
        db.create_model("m", f"hf://{sface}")


@pytest.mark.slow
def test_after_a_failure_the_next_default_serves(db, models, packages, sign, capfd):
    """Both packages are as release 0.1 left them, unchecked. DETR stands in for D-FINE."""
    faults.shifted_labels(faults.copy_of(packages[DETR], models / name_of(DETR)))
    faults.copy_of(packages[DETR], models / name_of(DFINE))
    db.ingest("t", sign)
    assert db.sql("SELECT object_detection(frame) = 'stop sign' FROM t").rows() == [(True,)]
    assert chosen(db) == {"object_detection": DFINE}
    assert "expected 3 of 'stop sign' at" in capfd.readouterr().err
    assert [file.parent.name for file in models.glob("*/checked")] == [name_of(DFINE)]


@pytest.fixture
def fallback(models, packages):
    """The cache has only the second choice of object_detection."""
    (faults.copy_of(packages[DETR], models / name_of(DFINE)) / "checked").touch()


@pytest.mark.slow
def test_a_fallback_in_the_cache_does_not_hide_the_first_choice(db, fallback, sign):
    db.ingest("t", sign)
    db.sql("SELECT object_detection(frame) FROM t LIMIT 0")
    assert chosen(db) == {"object_detection": DETR}


@pytest.mark.parametrize(
    "listens", [False, pytest.param(True, marks=pytest.mark.slow)], ids=["refused", "silent"]
)
def test_with_no_network_the_cache_serves(fallback, sign, tmp_path, monkeypatch, capfd, listens):
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", sign)
    with socket.socket() as hub, viva.connect(tmp_path / "a.viva", read_only=True) as db:
        hub.bind(("127.0.0.1", 0))
        if listens:
            hub.listen()
        use_hub(monkeypatch, tmp_path / "cache", f"http://127.0.0.1:{hub.getsockname()[1]}")
        for _ in range(2):
            db.sql("SELECT object_detection(frame) FROM t LIMIT 0")
    printed = capfd.readouterr().err
    assert printed.count(f"{DETR} is not to be had: the hub cannot be reached") == 1
    assert printed.count(f"object_detection uses hf://{DFINE}") == 2


# Every Python process that starts with this on its path says at its end what it had loaded.
SITECUSTOMIZE = """
import atexit, json, os, pathlib, sys

@atexit.register
def report():
    modules = {"torch", "transformers", "timm", "onnx", "onnxruntime"} & set(sys.modules)
    maps = pathlib.Path("/proc/self/maps").read_text()
    loaded = [*modules, *(name for name in ("libtorch", "libonnxruntime") if name in maps)]
    pathlib.Path(__file__).with_name(f"{os.getpid()}.json").write_text(json.dumps(loaded))
"""
QUERY = """
import sys, viva
with viva.connect(device="cpu") as db:
    db.ingest("t", sys.argv[1])
    print(db.sql(f"SELECT {sys.argv[2]} FROM t LIMIT 1").rows())
"""


def run_watched(count, file, expression, folder):
    """Runs the query in so many new processes at once. Gives what each process had loaded."""
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(SITECUSTOMIZE)
    environment = os.environ | {"PYTHONPATH": f"{folder}:{ROOT / 'python'}"}
    command = [sys.executable, "-c", QUERY, file, expression]
    started = [
        subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) for _ in range(count)
    ]
    assert [process.communicate()[0] for process in started] == [b"[(True,)]\n"] * count
    return [json.loads(report.read_bytes()) for report in folder.glob("*.json")]


def test_two_processes_fetch_a_built_in_at_once_without_pytorch(models, sign, tmp_path):
    loaded = run_watched(2, sign, "image_classification(frame) = 'street sign'", tmp_path / "site")
    assert loaded == [["libonnxruntime"]] * 4
    assert [path.name for path in models.iterdir() if path.is_dir()] == [name_of(RESNET)]
    assert (models / name_of(RESNET) / "checked").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "expression",
    [
        "object_detection(frame) = 'stop sign'",
        "get_sentence_segment(frame) IS NOT NULL",
    ],
)
def test_no_built_in_needs_pytorch(models, sign, tmp_path, expression):
    file = ROOT / "tests/python/speech/senator.opus" if "sentence" in expression else sign
    assert run_watched(1, file, expression, tmp_path / "site") == [["libonnxruntime"]] * 2


def version_in(db):
    db.create_model("m", f"hf://{RESNET}", replace=True)
    [(_, _, _, version, _, runtime)] = db.show_models()
    return version, runtime.split()[0]


@pytest.mark.slow
def test_a_package_gains_each_graph_and_keeps_its_version(db, models, sign, monkeypatch):
    folder = models / name_of(RESNET)
    assert version_in(db) == (RESNET_VERSION, "ONNX")
    assert fetch_model(RESNET, pinned(db, RESNET), str(folder), True) is None
    graph = faults.read_manifest(folder)["graphs"]["main"]
    assert (folder / graph["cuda"]["file"]).exists()
    assert version_in(db) == (RESNET_VERSION, "ONNX")

    # Release 0.1 had that TorchScript graph alone.
    for file in folder.iterdir():
        if file.name not in ("manifest.json", graph["cuda"]["file"]):
            file.unlink()
    old = graph["cuda"] | {"format": "torchscript", "weights_sha256": graph["weights_sha256"]}
    faults.edit_manifest(folder, graphs={"main": old})
    before = sorted(folder.iterdir())
    with monkeypatch.context() as patch, viva.connect() as offline:
        patch.setenv("HF_HOME", str(models / "no hub"))
        patch.setenv("HF_HUB_OFFLINE", "1")
        assert version_in(offline) == (RESNET_VERSION, "LibTorch")

    labels = faults.read_manifest(folder)["labels"]
    faults.shifted_labels(folder)
    with viva.connect() as other, pytest.raises(viva.FunctionError, match="expected 'street sign'"):
        version_in(other)
    assert sorted(folder.iterdir()) == before

    faults.edit_manifest(folder, labels=labels)
    assert pull(db, "image_classification") == folder
    assert version_in(db) == (RESNET_VERSION, "ONNX")
    assert faults.read_manifest(folder)["graphs"]["main"] == graph
    db.ingest("t", sign)
    assert db.sql("SELECT m(frame) = 'street sign' FROM t").rows() == [(True,)]
