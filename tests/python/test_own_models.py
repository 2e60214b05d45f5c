"""Models as people have them: a file, or a module."""

import json

import numpy as np
import pytest
import torch
import torchvision
from conftest import run_peer
from footage import ffmpeg
from PIL import Image

import viva

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

LABELS = ["fox", "Käfer", "roe deer", "Bär", "Möwe"]
IMAGENET = {"mean": [0.485, 0.456, 0.406], "std": [0.229, 0.224, 0.225]}


@pytest.fixture(scope="module")
def pictures(bikes, tmp_path_factory):
    """A wide picture, a tall one and a square one."""
    folder = tmp_path_factory.mktemp("pictures")
    for i, crop in enumerate(["640:272", "200:272", "272:272"]):
        ffmpeg(
            f"-ss {1 + 3 * i} -i",
            bikes,
            f"-frames:v 1 -vf crop={crop},setsar=1",
            folder / f"{i}.png",
        )
    return sorted(folder.iterdir())


@pytest.fixture
def shown(db, pictures, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    db.ingest("t", pictures)
    return db


def found_by(db, call="m(frame)"):
    return [found for (found,) in db.sql(f"SELECT {call} FROM t ORDER BY video")]


def assert_agree(ours, theirs, least):
    """A box near a threshold, or one that such a box hides, may differ."""
    pairs = [
        any(a[0] == b[0] and np.allclose([a[1], *a[2]], [b[1], *b[2]], atol=2e-3) for b in other)
        for one, other in [*zip(ours, theirs, strict=True), *zip(theirs, ours, strict=True)]
        for a in one
    ]
    print(f"{sum(pairs)} of {len(pairs)} agree")
    assert len(pairs) >= least and np.mean(pairs) >= 0.99


class Classifier(torch.nn.Module):
    """A module whose `view` takes a contiguous input, and its dropout must be off."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(1)
        self.features = torch.nn.Conv2d(3, 4, 8, stride=8)
        self.head = torch.nn.Sequential(torch.nn.Dropout(), torch.nn.Linear(4 * 4 * 6, len(LABELS)))

    def forward(self, images):
        return 5 * self.head(self.features(images).view(images.size(0), -1))


def classified(module, pictures):
    images = [np.array(Image.open(x).resize((48, 32), Image.Resampling.BILINEAR)) for x in pictures]
    inputs = (np.stack(images) / 255 - IMAGENET["mean"]) / IMAGENET["std"]
    with torch.no_grad():
        scores = module.eval()(
            torch.tensor(inputs).float().permute(0, 3, 1, 2).contiguous()
        ).softmax(1)
    return [(LABELS[row.argmax()], pytest.approx(float(row.max()), abs=0.01)) for row in scores]


class Keras(Classifier):
    def forward(self, images):
        return super().forward(images.permute(0, 3, 1, 2).contiguous()).softmax(1)


def to_onnx(module, file, shape=(1, 3, 32, 48)):
    torch.onnx.export(module.eval(), torch.zeros(shape), file, dynamo=False)
    return file


@pytest.mark.parametrize("form", ["onnx", "keras", "scripted", "module"])
def test_a_classifier_agrees_with_pytorch(shown, pictures, tmp_path, form):
    options = {"labels": LABELS, **IMAGENET}
    if form == "onnx":
        shown.sql(
            "CREATE MODEL m FROM ? WITH (labels => ?, mean => ?, std => ?)",
            [to_onnx(Classifier(), tmp_path / "m.onnx"), *options.values()],
        )
    elif form == "keras":
        shown.create_model("m", to_onnx(Keras(), tmp_path / "m.onnx", (1, 32, 48, 3)), **options)
    elif form == "scripted":
        torch.jit.save(torch.jit.script(Classifier()), tmp_path / "m.pt")
        shown.create_model("m", tmp_path / "m.pt", size=(48, 32), **options)
    else:
        shown.add_model("m", module := Classifier(), size=(48, 32), **options)
        assert module.training
    assert [found[0][:2] for found in found_by(shown)] == classified(Classifier(), pictures)


def test_results_follow_a_modules_weights_and_options(shown):
    def calls(module, **options):
        shown.add_model(
            "m", module, replace=True, size=(48, 32), **{"labels": LABELS, **IMAGENET} | options
        )
        return shown.sql("SELECT m(frame) FROM t").stats.calls["m"]

    trained = Classifier()
    trained.features.bias.data += 1
    assert [calls(Classifier()), calls(Classifier()), calls(trained)] == [3, 0, 3]
    assert calls(trained, labels=dict(enumerate(LABELS))) == 0
    assert calls(trained, std=[1, 1, 1]) == 3


@pytest.mark.parametrize(
    ("encoding", "ending"),
    [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", " \r")],
)
def test_a_file_of_labels_reads_however_it_was_saved(shown, tmp_path, encoding, ending):
    (labels := tmp_path / "labels.txt").write_bytes(ending.join([*LABELS, "", ""]).encode(encoding))
    file = to_onnx(Classifier(), tmp_path / "m.onnx")
    shown.create_model("listed", file, labels=LABELS, **IMAGENET)
    shown.create_model("m", file, labels=labels, **IMAGENET)
    labels.unlink()
    expected = found_by(shown, "listed(frame)")
    assert (
        shown.sql("SELECT m(frame) FROM t").stats.cached["m"] == 3 and found_by(shown) == expected
    )


def test_what_cannot_be_inferred_is_asked_for_by_name(shown, tmp_path):
    file = to_onnx(Classifier(), tmp_path / "m.onnx")
    torch.jit.save(torch.jit.script(Classifier()), script := tmp_path / "script.pt")
    torch.save(Classifier().state_dict(), checkpoint := tmp_path / "best.pt")
    (cut := tmp_path / "cut.onnx").write_bytes(file.read_bytes()[:900])
    for source, options, words in [
        (file, {}, r"please give: labels .*; mean and std"),
        (script, {"labels": LABELS, **IMAGENET}, "please give: size"),
        (file, {"labels": LABELS[:2], **IMAGENET}, "gives 5 numbers, but has 2 labels"),
        (file, {"labels": LABELS, "size": 64, **IMAGENET}, "another size"),
        (file, {"labels": LABELS, "mean": "imagenet"}, "mean must be three numbers"),
        (file, {"labels": LABELS, "task": "detection"}, "no output that a YOLO has"),
        (file, {"lables": LABELS}, "labels"),
        (file, {"labels": tmp_path / "none.txt"}, "cannot read the labels"),
        (checkpoint, {}, "it is a checkpoint"),
        (cut, {}, "no whole ONNX"),
    ]:
        with pytest.raises(viva.Error, match=words):
            shown.create_model("m", source, **options)
    assert len(shown.show_models()) == 0


class YoloV5(torch.nn.Module):
    """The layout of version 5: three anchors a cell, and a score for there being an object."""

    def __init__(self):
        super().__init__()
        torch.manual_seed(2)
        self.grids = torch.nn.ModuleList(
            torch.nn.Conv2d(3, 3 * 8, s, stride=s) for s in (8, 16, 32)
        )

    def forward(self, images):
        rows = [
            grid(images - 0.45).flatten(2).transpose(1, 2).reshape(1, -1, 8) for grid in self.grids
        ]
        scale = torch.tensor([128, 96, 40, 40, 1, 1, 1, 1])
        return ((8 * torch.cat(rows, 1)).sigmoid() * scale,)


def test_a_yolov5_agrees_with_torchvisions_suppression(db, pictures, tmp_path):
    Image.open(pictures[0]).resize((128, 64)).save(picture := tmp_path / "fits.png")
    boxed = torch.full((1, 3, 96, 128), 114.0)
    boxed[0, :, 16:80] = torch.tensor(np.array(Image.open(picture))).permute(2, 0, 1)
    config = {
        "shape": [1, 3, 96, 128],
        "stride": 32,
        "names": {0: "animal", 1: "person", 2: "vehicle"},
    }
    traced = torch.jit.trace(YoloV5(), boxed)
    torch.jit.save(traced, tmp_path / "md.torchscript", {"config.txt": json.dumps(config)})

    rows = traced(boxed / 255)[0][0].detach()
    scores, labels = (rows[:, 4:5] * rows[:, 5:]).max(1)
    boxes = torchvision.ops.box_convert(rows[:, :4], "cxcywh", "xyxy")
    kept = torchvision.ops.batched_nms(boxes, scores, labels, 0.45)[:300]
    boxes = ((boxes - torch.tensor([0, 16, 0, 16])) / torch.tensor([128, 64, 128, 64])).clamp(0, 1)
    theirs = [
        (config["names"][int(labels[i])], scores[i], boxes[i]) for i in kept if scores[i] > 0.25
    ]
    db.ingest("t", picture)
    db.create_model("m", tmp_path / "md.torchscript")
    db.set_model("object_detection", "m")
    assert_agree(found_by(db, "object_detection(frame)"), [theirs], least=40)


def exported(folder, pictures, name, export_format, nms):
    """With `nms` the graph suppresses boxes itself; with False it has a head that needs none."""
    options = {"format": export_format, "nms": nms}
    if export_format == "onnx":
        options["simplify"] = False
    run_peer("ultralytics", name, json.dumps(options), *pictures, cwd=folder)
    return json.loads((folder / "predicted.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("export_format", ["onnx", "torchscript"])
def test_an_export_that_suppresses_boxes_itself_is_refused(db, pictures, tmp_path, export_format):
    file = exported(tmp_path, pictures, "yolov8n", export_format, nms=True)["file"]
    with pytest.raises(viva.Error, match="without nms=True"):
        db.create_model("m", tmp_path / file)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "export_format", "nms"),
    [
        ("yolov8n", "onnx", None),
        ("yolo11n", "torchscript", None),
        ("yolo11n-seg", "onnx", None),
        ("yolo11n-pose", "onnx", None),
        ("yolo26n", "onnx", None),
        ("yolo26n", "onnx", False),
        ("yolo26n", "torchscript", False),
        ("yolo11n-cls", "onnx", None),
    ],
)
def test_an_export_agrees_with_ultralytics(shown, pictures, tmp_path, name, export_format, nms):
    predicted = exported(tmp_path, pictures, name, export_format, nms)
    shown.create_model("m", tmp_path / predicted["file"])
    if "cls" in name:
        expected = [(x[0][0], pytest.approx(x[0][1], abs=0.02)) for x in predicted["predictions"]]
        assert [found[0][:2] for found in found_by(shown)] == expected
    else:
        assert_agree(found_by(shown), predicted["predictions"], least=30)


@pytest.mark.slow
def test_classifiers_of_transformers_and_timm_agree_with_their_libraries(shown, pictures):
    import timm
    import transformers

    hub_id = "microsoft/resnet-50"
    model = transformers.AutoModelForImageClassification.from_pretrained(hub_id)
    processor = transformers.AutoImageProcessor.from_pretrained(hub_id)
    with torch.no_grad():
        logits = model(**processor([Image.open(x) for x in pictures], return_tensors="pt")).logits
    expected = [
        (model.config.id2label[int(x.argmax())], pytest.approx(float(x.max()), abs=0.03))
        for x in logits.softmax(1)
    ]
    shown.create_model("m", f"hf://{hub_id}")
    shown.add_model("module", model, processor=processor)
    for call in ("m(frame)", "module(frame)"):
        assert [found[0][:2] for found in found_by(shown, call)] == expected

    tuned = timm.create_model("resnet10t", num_classes=len(LABELS)).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(tuned))
    with torch.no_grad():
        scores = tuned(torch.stack([prepare(Image.open(x)) for x in pictures])).softmax(1)
    shown.add_model("tuned", tuned, labels=LABELS)
    for found, row in zip(found_by(shown, "tuned(frame, min_score => 0.01)"), scores, strict=True):
        assert {x.label: x.score for x in found} == pytest.approx(
            dict(zip(LABELS, row.tolist(), strict=True)), abs=0.01
        )
