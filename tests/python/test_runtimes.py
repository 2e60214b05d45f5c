"""ONNX Runtime beside the runtimes that gave the results in older caches, and users' ONNX files."""

import json
import shutil
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from conftest import RESNET, TEST_MODELS, run_peer
from footage import ffmpeg
from PIL import Image

import viva
from viva._models.package import read_manifest, write_manifest
from viva.export import Recipe, write_package

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

COLOURS = {"labels": ["red", "green", "blue"], "mean": [0, 0, 0], "std": [1, 1, 1]}
SQUARE = {"resize": {"width": 16, "height": 16}, "filter": "bilinear", **COLOURS}
del SQUARE["labels"]


@pytest.fixture
def painted(db, tmp_path):
    Image.new("RGB", (32, 32), (40, 200, 90)).save(tmp_path / "green.png")
    db.ingest("t", tmp_path / "green.png")
    return db


def colour_graph(element=onnx.TensorProto.FLOAT, inputs=1, scale=4):
    """Its logits are `scale` times the mean of each channel."""
    node, value = onnx.helper.make_node, onnx.helper.make_tensor_value_info
    weights = (scale / 256 * np.kron(np.eye(3), np.ones((256, 1)))).astype(np.float32)
    graph = onnx.helper.make_graph(
        [
            node("Cast", ["image0"], ["floats"], to=onnx.TensorProto.FLOAT),
            node("Flatten", ["floats"], ["flat"]),
            node("MatMul", ["flat", "weights"], ["sums"]),
            node("Cast", ["sums"], ["logits"], to=element),
        ],
        "colours",
        [value(f"image{i}", element, ["n", 3, 16, 16]) for i in range(inputs)],
        [value("logits", element, ["n", 3])],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    opset = onnx.helper.make_opsetid("", 17)
    return onnx.helper.make_model(graph, opset_imports=[opset], ir_version=8)


def green_score(scale=4):
    return float((scale * torch.tensor([40, 200, 90]) / 255).softmax(0)[1])


def best(db):
    return db.sql("SELECT m(frame) FROM t")[0][0][0][:2]


@pytest.mark.parametrize("element", ["FLOAT", "FLOAT16", "BFLOAT16", "DOUBLE"])
def test_a_file_may_take_and_give_floats_of_any_width(painted, tmp_path, element):
    onnx.save(colour_graph(getattr(onnx.TensorProto, element)), file := tmp_path / "m.onnx")
    painted.create_model("m", file, **COLOURS)
    assert best(painted) == ("green", pytest.approx(green_score(), abs=0.01))
    assert painted.show_models()[0][5].startswith("ONNX Runtime 1.")


def test_weights_beside_a_file_are_part_of_its_version(painted, tmp_path):
    file = tmp_path / "m.onnx"
    for scale in (4, 2):
        file.with_suffix(".onnx.data").unlink(missing_ok=True)
        onnx.save(
            colour_graph(scale=scale), file, save_as_external_data=True, location="m.onnx.data"
        )
        painted.create_model("m", file, replace=True, **COLOURS)
        assert best(painted) == ("green", pytest.approx(green_score(scale), abs=0.001))


def test_a_file_that_cannot_run_says_why_and_prints_nothing(painted, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    onnx.save(colour_graph(), "apart.onnx", save_as_external_data=True, location="other.bin")
    shutil.copy("apart.onnx", "decoy.onnx")
    shutil.copy("other.bin", "decoy.onnx.data")
    onnx.save(colour_graph(inputs=2), "two.onnx")
    unknown = colour_graph()
    unknown.graph.node[1].op_type = "Unheard"
    onnx.save(unknown, "unknown.onnx")
    (tmp_path / "empty.onnx").touch()
    (tmp_path / "text.onnx").write_text("version https://git-lfs.example/spec/v1\n")
    for name, words in {
        "apart": "weights lie in another file",
        "decoy": "weights lie in another file",
        "two": "must take one input",
        "unknown": "Unheard",
        "empty": "no whole ONNX",
        "text": "no whole ONNX",
    }.items():
        with pytest.raises(viva.FunctionError, match=words):
            painted.create_model("m", f"{name}.onnx", **COLOURS)
    assert capfd.readouterr().err == ""


def test_a_damaged_file_never_crashes(painted, tmp_path):
    whole = colour_graph().SerializeToString()
    structure = [*range(160), *range(len(whole) - 120, len(whole))]
    random = np.random.default_rng(0)
    refused = 0
    for _ in range(150):
        damaged = bytearray(whole)
        damaged[random.choice(structure)] = random.integers(256)
        (tmp_path / "m.onnx").write_bytes(damaged)
        try:
            painted.create_model("m", tmp_path / "m.onnx", replace=True, **COLOURS)
        except viva.Error:
            refused += 1
    assert 75 < refused <= 150


class Colours(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.full((3,), 4.0))

    def forward(self, images):
        return images.mean((2, 3)) * self.scale


def test_a_packages_format_is_no_part_of_its_version(painted, tmp_path):
    recipe = Recipe(Colours().eval(), "classification", SQUARE, COLOURS["labels"], cuda=True)
    write_package(recipe, both := tmp_path / "both")
    manifest = read_manifest(both)
    graph = manifest["graphs"]["main"]
    manifest["graphs"]["main"] = graph["cuda"] | {
        "format": "torchscript",
        "weights_sha256": graph["weights_sha256"],
    }
    write_manifest(manifest, traced := shutil.copytree(both, tmp_path / "traced"))

    painted.create_model("m", traced)
    assert best(painted) == ("green", pytest.approx(green_score(), abs=0.001))
    painted.create_model("n", both)
    assert painted.sql("SELECT n(frame) FROM t").stats.calls == {}
    assert [row[5][:4] for row in painted.show_models()] == ["LibT", "ONNX"]

    (both / "model.pt").write_text("another graph")
    painted.create_model("n", both, replace=True)
    assert painted.sql("SELECT n(frame) FROM t").stats.calls == {"n": 1}


def test_a_module_that_onnx_cannot_express_is_traced(painted, tmp_path):
    class Spectral(Colours):
        def forward(self, images):
            return torch.fft.rfft2(images).real[:, :, 0, 0] / 256 * self.scale

    write_package(
        Recipe(Spectral().eval(), "classification", SQUARE, COLOURS["labels"]), tmp_path / "p"
    )
    painted.create_model("m", tmp_path / "p")
    assert best(painted) == ("green", pytest.approx(green_score(), abs=0.001))


# As commit 2209136 computed them, from its TorchScript packages.
RELEASED_VERSIONS = {
    "facebook/detr-resnet-50": "7c3de526657f8d095c9adac8ee4b700f",
    "timm/resnet18.a1_in1k": "f0f7d2449cddd2c9c370effa9a01d412",
    "facebook/dinov2-small": "78be4f1c10bbf86b1e5ea5c9e7a4eb7f",
    "openai/whisper-base": "6e2669dcc034be348d52f4e26407a428",
}


@pytest.mark.parametrize("hub_id", RELEASED_VERSIONS)
def test_a_default_keeps_the_version_that_its_cached_results_have(db, hub_id):
    db.create_model("m", f"hf://{hub_id}")
    [(_, _, _, version, _, runtime)] = db.show_models()
    assert (version, runtime[:4]) == (RELEASED_VERSIONS[hub_id], "ONNX")


def test_changed_weights_are_noticed_though_their_hash_is_remembered(db, packages, tmp_path):
    copy = shutil.copytree(packages[RESNET], tmp_path / "copy")
    db.create_model("whole", packages[RESNET])
    with (copy / "model.safetensors").open("r+b") as weights:
        weights.seek(1 << 20)
        weights.write(b"\0\0\0\0")
    db.create_model("changed", copy)
    assert len({row[3] for row in db.show_models()}) == 2


def test_an_optimised_copy_gives_the_same_answers_and_may_be_lost(
    bikes, packages, tmp_path, monkeypatch
):
    package = tmp_path / "viva/models" / packages[RESNET].name
    shutil.copytree(packages[RESNET], package)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def labels():
        with viva.connect() as db:
            db.ingest("t", bikes)
            return db.sql("SELECT image_classification(frame, min_score => 0.01) FROM t LIMIT 1")[0]

    first = labels()
    [copy] = (tmp_path / "viva/optimized").iterdir()
    written = copy.stat().st_mtime_ns
    assert labels() == first and copy.stat().st_mtime_ns == written
    (copy / "weights").write_bytes(b"cut short")
    assert labels() == first and not copy.exists()


def test_libtorch_is_loaded_only_for_torchscript(bikes, packages, tmp_path):
    torch.jit.save(torch.jit.script(Colours()), tmp_path / "m.pt")
    script = f"""
import json, pathlib, sys, viva
loaded = lambda: "libtorch" in pathlib.Path("/proc/self/maps").read_text()
db = viva.connect(device="cpu")
db.ingest("t", sys.argv[1])
db.sql("SELECT image_classification(frame) FROM t LIMIT 1")
before = loaded()
db.create_model("m", sys.argv[2], size=16, **{COLOURS})
print(json.dumps([before, loaded(), "torch" in sys.modules]))
"""
    printed = subprocess.check_output([sys.executable, "-c", script, bikes, tmp_path / "m.pt"])
    assert json.loads(printed) == [False, True, False]


@pytest.mark.slow
def test_16_bit_weights_are_exported(painted, tmp_path):
    import transformers

    from viva.export._checkpoints import load_recipe

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.ViTConfig(image_size=32, num_hidden_layers=1, num_labels=3, **sizes)
    model = transformers.ViTForImageClassification(config).to(torch.bfloat16).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32})
    for part in (model, processor):
        part.save_pretrained(tmp_path / "hub")
    write_package(load_recipe(tmp_path / "hub"), tmp_path / "package")
    painted.create_model("m", tmp_path / "package")
    with torch.no_grad():
        pixels = processor(Image.open(tmp_path / "green.png"), return_tensors="pt")
        scores = model.float()(**pixels).logits[0].softmax(0)
    assert best(painted)[1] == pytest.approx(float(scores.max()), abs=0.001)


@pytest.mark.slow
def test_faces_agree_with_opencv(db, face_models, carphone, tmp_path):
    """The pictures have the size of YuNet's input, which the two would else pad differently."""
    for second in (0, 3):
        still = "-frames:v 1 -vf scale=640:480,setsar=1,pad=640:640"
        ffmpeg(f"-ss {second} -i", carphone, still, tmp_path / f"{second}.png")
    theirs = json.loads(run_peer("opencv", TEST_MODELS, tmp_path / "0.png", tmp_path / "3.png"))
    db.ingest("t", tmp_path / "3.png")
    db.enroll_face("A", tmp_path / "0.png")
    query = "SELECT face_detection(frame, min_similarity => ?) FROM t"
    [[face], [stranger]] = (db.sql(query, [theirs["similarity"] + x])[0][0] for x in (-0.01, 0.01))
    assert [face.score, *face.box] == pytest.approx(theirs["faces"][1], abs=0.001)
    assert (face.label, stranger.label) == ("A", "unknown")
