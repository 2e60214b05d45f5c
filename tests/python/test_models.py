"""Real models, run from C++, beside the same models in Python."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import DETR, RESNET, ROOT, iou
from footage import H264, ffmpeg, make_awkward
from PIL import Image

import viva


def detect_in_python(model, processor, frame, threshold):
    import torch

    with torch.inference_mode():
        outputs = model(**processor(images=Image.fromarray(frame), return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, threshold=threshold)
    parts = zip(
        found["labels"].tolist(),
        found["scores"].tolist(),
        found["boxes"].clamp(0, 1).tolist(),
        strict=True,
    )
    return [viva.Detection(model.config.id2label[label], score, box) for label, score, box in parts]


def check_agreement(ours, theirs, confident, score_slack, least_overlap):
    """Each confident detection of either has its twin in the other. Returns how many there are."""
    pairs = [
        (d, other)
        for some, other in ((ours, theirs), (theirs, ours))
        for d in some
        if d.score >= confident
    ]
    for found, others in pairs:
        assert any(
            found.label == twin.label
            and abs(found.score - twin.score) <= score_slack
            and iou(found.box, twin.box) >= least_overlap
            for twin in others
        ), (found, others)
    return len(pairs)


@pytest.fixture(scope="module")
def python_detr():
    import transformers

    size = {"shortest_edge": 480, "longest_edge": 800}
    processor = transformers.AutoImageProcessor.from_pretrained(DETR, size=size)
    return transformers.AutoModelForObjectDetection.from_pretrained(DETR).eval(), processor


def test_detector_agrees_with_transformers_on_video(db, bikes, packages, python_detr):
    db.ingest("t", bikes)
    result = db.sql(
        "SELECT frame, object_detection(frame, min_score => 0.3, merge => false) FROM t WHERE frame_number IN (50, 160, 230)"
    )
    # Python's frame has been rounded to 8-bit RGB, and ours has not.
    checked = sum(
        check_agreement(ours, detect_in_python(*python_detr, frame, 0.3), 0.95, 0.05, 0.9)
        for frame, ours in result
    )
    assert checked >= 10
    assert result.stats.calls == {"object_detection": 3}


def test_detector_agrees_with_transformers_on_the_same_input(
    db, bikes, packages, python_detr, tmp_path
):
    ffmpeg("-ss 6.4 -i", bikes, "-frames:v 1 -vf scale=640:480,setsar=1", tmp_path / "still.png")
    db.ingest("t", tmp_path)
    [(frame, ours)] = db.sql(
        "SELECT frame, object_detection(frame, min_score => 0.1, merge => false) FROM t"
    )
    assert check_agreement(ours, detect_in_python(*python_detr, frame, 0.1), 0.2, 0.001, 0.99) >= 4


def test_classifier_agrees_with_timm(db, bikes, packages, tmp_path):
    import timm
    import torch

    model = timm.create_model(f"hf_hub:{RESNET}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    labels = json.loads((packages[RESNET] / "manifest.json").read_bytes())["labels"]
    # The still needs no resizing, so both get the same input. On video they round differently, and
    # this network is sensitive to that.
    ffmpeg("-i", bikes, "-frames:v 1 -vf scale=500:235,setsar=1", tmp_path / "still.png")
    db.ingest("t", [bikes, tmp_path / "still.png"], fps=1)
    result = db.sql(
        "SELECT video, frame, image_classification(frame), image_classification(frame, min_score => 0.01) FROM t"
    )
    assert len(result) == 11
    for video, frame, best, listed in result:
        with torch.inference_mode():
            scores = model(transform(Image.fromarray(frame))[None])[0].softmax(0)
        expected = [scores[labels.index(found.label)].item() for found in listed]
        slack = 0.001 if video.endswith(".png") else 0.1
        assert [found.score for found in listed] == pytest.approx(expected, abs=slack)
        assert labels[scores.argmax()] in [found.label for found in listed]
        assert best == listed[:1]


def test_thresholds_and_names_rerun_nothing(db, bikes, packages, capfd):
    db.ingest("t", bikes)
    db.sql("ALTER TABLE t ADD objects AS object_detection(frame)")
    assert db.show_models().rows() == []
    [(default,)] = db.sql("SELECT objects FROM t WHERE frame_number = 125")
    assert f"object_detection uses hf://{DETR}" in capfd.readouterr().err
    assert "bicycle" in [found.label for found in default]

    db.sql("CREATE MODEL mine FROM ?", [packages[DETR]])
    result = db.sql(
        "SELECT mine(frame, min_score => 0.1), object_detection(frame, min_score => 0.99) FROM t WHERE frame_number = 125"
    )
    [(low, high)] = result.rows()
    assert result.stats.calls == {}
    assert (default, high) == (
        [d for d in low if d.score >= 0.9],
        [d for d in low if d.score >= 0.99],
    )
    with pytest.raises(viva.QueryError, match="keeps no result below 0.1"):
        db.sql("SELECT mine(frame, min_score => 0.01) FROM t")
    with pytest.raises(viva.QueryError, match="needs a model for classification"):
        db.sql("SET MODEL FOR image_classification = mine")


@pytest.mark.slow
def test_sigmoid_detector_agrees_with_transformers(db, bikes, tmp_path):
    """D-FINE, the second default, with random weights."""
    import torch
    import transformers

    from viva.export import detector_recipe, write_package

    torch.manual_seed(0)
    config = transformers.DFineConfig(
        num_labels=5, num_queries=20, decoder_layers=2, freeze_backbone_batch_norms=False
    )
    model = transformers.DFineForObjectDetection(config).eval()
    ffmpeg("-i", bikes, "-frames:v 1 -vf scale=160:128,setsar=1", tmp_path / "still.png")
    # As initialised, it gives one answer to everything. Its heads need weights, and its layers the
    # statistics of a picture.
    with torch.no_grad():
        for layer in [*model.class_embed.modules(), *model.bbox_embed.modules()]:
            if isinstance(layer, torch.nn.Linear):
                layer.reset_parameters()
        for layer in model.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.train().momentum = 1
        picture = (
            torch.tensor(np.asarray(Image.open(tmp_path / "still.png"))).permute(2, 0, 1) / 255
        )
        model(torch.stack([picture, torch.rand_like(picture)]))
    processor = transformers.RTDetrImageProcessor(size={"height": 128, "width": 160})
    recipe = detector_recipe(model.eval(), processor)
    assert recipe.scoring == "sigmoid"
    recipe.thresholds = {"floor": 0, "default": 0}
    write_package(recipe, tmp_path / "dfine")

    db.ingest("t", tmp_path / "still.png")
    db.create_model("dfine", tmp_path / "dfine")
    db.set_model("object_detection", "dfine")
    [(frame, ours)] = db.sql("SELECT frame, object_detection(frame, merge => false) FROM t")
    assert len(ours) == 20
    assert (
        check_agreement(
            ours, detect_in_python(model, processor, frame, 0), ours[10].score, 0.001, 0.98
        )
        >= 10
    )


def make_probe(folder, preprocessing, size):
    """Packages a detector whose boxes show 400 numbers of its input. Returns their places."""
    import torch

    from viva.export import Recipe, write_package

    class Probe(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer(
                "places",
                torch.randint(
                    3 * size[0] * size[1], (400,), generator=torch.Generator().manual_seed(0)
                ),
            )

        def forward(self, images):
            samples = images.flatten(1)[:, self.places].reshape(-1, 200, 2)
            boxes = torch.cat([samples, samples * 0], dim=2)
            return samples[..., :1] * 0, boxes

    probe = Probe().eval()
    write_package(
        Recipe(probe, "detection", preprocessing, ["x"], "sigmoid", {"floor": 0, "default": 0}, 3),
        folder,
    )
    return probe.places.numpy()


@pytest.mark.parametrize("resample", ["bicubic", pytest.param("bilinear", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    "name",
    [
        "b_frames.mp4",
        "bt709.mp4",
        "full_range.mp4",
        "ten_bit.mkv",
        "webcam.avi",
        "rgb.mov",
        "odd_size.webm",
        "anamorphic.mp4",
    ]
    + [
        "turned_90.mov",
        "turned_180.mov",
        "turned_270.mov",
        "mirrored.mov",
        "untagged_hd.mp4",
        "joined.ts",
    ],
)
def test_model_input_equals_pillow(db, tmp_path, name, resample):
    size = (70, 50)
    resize = {"width": size[0], "height": size[1]}
    places = make_probe(
        tmp_path / "probe",
        {"resize": resize, "filter": resample, "mean": [0] * 3, "std": [1] * 3},
        size,
    )
    db.create_model("probe", tmp_path / "probe")
    db.ingest("t", make_awkward(name, tmp_path, 0).path, fps=2)
    for frame, samples in db.sql("SELECT frame, probe(frame) FROM t"):
        resized = np.asarray(
            Image.fromarray(frame).resize(size, Image.Resampling[resample.upper()])
        )
        errors = np.abs(
            255 * np.ravel([found.box[:2] for found in samples])
            - resized.transpose(2, 0, 1).ravel()[places]
        )
        # swscale rounds down by up to two levels, and repeats chroma where we filter it.
        assert np.median(errors) < 2.1
        assert np.percentile(errors, 95) < (1.1 if name == "rgb.mov" else 6)


@pytest.fixture
def package(tmp_path):
    preprocessing = {
        "resize": {"width": 16, "height": 16},
        "filter": "bilinear",
        "mean": [0] * 3,
        "std": [1] * 3,
    }
    make_probe(tmp_path / "probe", preprocessing, (16, 16))
    return tmp_path / "probe"


def edit_manifest(folder, **changes):
    file = folder / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_bytes()) | changes))


def test_a_changed_package_never_changes_answers_by_itself(clip, package, tmp_path):
    with viva.connect(tmp_path / "a.viva") as db:
        db.ingest("t", clip)
        db.create_model("m", package)
        db.sql("SELECT m(frame) FROM t LIMIT 1")
    edit_manifest(package, labels=["y"])
    with viva.connect(tmp_path / "a.viva") as db:
        assert db.sql("SELECT m(frame)[1].label FROM t LIMIT 1").rows() == [("x",)]
        with pytest.raises(viva.FunctionError, match="CREATE OR REPLACE MODEL m"):
            db.sql("SELECT m(frame) FROM t")
        with pytest.raises(viva.QueryError, match="already a model"):
            db.create_model("m", package)
        db.sql("CREATE OR REPLACE MODEL m FROM ?", [package])
        assert db.sql("SELECT m(frame)[1].label FROM t LIMIT 1").rows() == [("y",)]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (shutil.rmtree, "no manifest.json"),
        (lambda folder: (folder / "manifest.json").write_text("{"), "parse error"),
        (lambda folder: (folder / "model.onnx").write_text("junk"), "cannot load the graph"),
        (lambda folder: edit_manifest(folder, format=2), "format is 2"),
        (lambda folder: edit_manifest(folder, task="dancing"), "task must be"),
        (lambda folder: edit_manifest(folder, labels=["a", "b"]), "should have the shape"),
        (
            lambda folder: edit_manifest(
                folder, preprocessing={"resize": {"width": 10**9, "height": 1}}
            ),
            "width must lie",
        ),
    ],
)
def test_broken_package(counted, package, spoil, message):
    spoil(package)
    with pytest.raises(viva.FunctionError, match=message):
        counted.create_model("m", package)
        counted.sql("SELECT m(frame) FROM t")


def test_the_first_default_on_disk_is_chosen_and_kept(
    counted, package, packages, tmp_path, monkeypatch
):
    (tmp_path / "models").mkdir()
    package.rename(tmp_path / "models/ustc-community--dfine-nano-coco")
    monkeypatch.setenv("VIVA_MODELS", str(tmp_path / "models"))
    assert counted.sql("SELECT object_detection(frame) = 'x' FROM t LIMIT 1").rows() == [(True,)]
    assert counted.show_models().rows()[0][:3] == (
        "object_detection",
        "detection",
        "hf://ustc-community/dfine-nano-coco",
    )


@pytest.mark.slow
def test_without_a_hub_the_error_says_which_folder_to_fill(counted, tmp_path, monkeypatch):
    for name, value in {
        "XDG_CACHE_HOME": tmp_path,
        "HF_HOME": tmp_path,
        "HF_HUB_OFFLINE": 1,
    }.items():
        monkeypatch.setenv(name, str(value))
    with pytest.raises(viva.FunctionError, match=f"{tmp_path}/viva/models/timm--resnet18.a1_in1k"):
        counted.sql("SELECT image_classification(frame) FROM t")


@pytest.mark.slow
def test_a_deleted_package_is_exported_again_with_the_same_version(clip, tmp_path, monkeypatch):
    from huggingface_hub.constants import HF_HOME

    monkeypatch.setenv("HF_HOME", HF_HOME)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for limit in (1, 2):
        with viva.connect(tmp_path / "a.viva") as db:
            db.ingest("t", clip)
            assert (
                db.sql(
                    "SELECT image_classification(frame) FROM t LIMIT ?", [limit]
                ).stats.calls.total()
                == 1
            )
        shutil.rmtree(tmp_path / "cache")


@pytest.fixture(scope="module")
def excerpt(bikes, tmp_path_factory):
    """One second without a bicycle, and one with."""
    path = tmp_path_factory.mktemp("excerpt") / "it's bikes.mp4"
    ffmpeg("-i", bikes, f"-vf select='lt(t,1)+between(t,8.5,9.49)',setpts=N/25/TB {H264}", path)
    return path


def test_cpp_example_runs_without_python(excerpt, packages):
    program = ROOT / "build/examples/find_bicycles"
    assert (
        "libpython"
        not in subprocess.run(["ldd", program], capture_output=True, text=True, check=True).stdout
    )
    done = subprocess.run(
        [program, excerpt],
        capture_output=True,
        text=True,
        check=True,
        env={"VIVA_MODELS": packages[DETR].parent},
    )
    assert "1.00 s to 2.00 s" in done.stdout
    assert "4 model calls" in done.stdout


def test_demo(excerpt, packages, tmp_path):
    done = subprocess.run(
        [sys.executable, ROOT / "examples/demo.py", "--out", tmp_path, excerpt],
        capture_output=True,
        text=True,
        check=True,
    )
    assert "1.00 s to 2.00 s" in done.stdout
    assert "4 model calls" in done.stdout
    assert "0 model calls" in done.stdout
    assert (tmp_path / "bicycles.html").read_text().count("<video ") == 1


def test_gps_example(packages):
    printed = subprocess.check_output([sys.executable, ROOT / "examples/gps_join.py"], text=True)
    assert "52.37041" in printed and "52.37049" in printed and "(2 rows)" in printed
    assert "5 model calls" in printed
