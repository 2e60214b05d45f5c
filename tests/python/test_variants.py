"""Graphs as they run on the CPU, and the int8, bf16 and AOTInductor variants, beside PyTorch."""

import json

import numpy as np
import pytest
from conftest import RESNET
from PIL import Image

import viva

SIDE = 24


def make_recipe(batch_size=4):
    """Has every kind of layer that is handed to oneDNN, and those beside it that must not be."""
    import torch
    from torch import nn

    from viva.export import Recipe

    class Network(nn.Module):
        def __init__(self):
            super().__init__()
            self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU(True))
            self.grouped = nn.Conv2d(16, 16, (3, 1), padding=(2, 0), dilation=2, groups=16)
            self.pointwise = nn.Conv2d(16, 16, 1, bias=False)
            self.transposed = nn.ConvTranspose2d(16, 16, 2, 2)
            self.planar = nn.Conv2d(16, 4, 3, 4)
            self.rows = nn.Linear(36, 32, bias=False)
            self.head = nn.Linear(128, 8)

        def forward(self, images):
            x = self.pointwise(self.grouped(self.stem(images)))
            x = self.transposed(x.relu() + x)  # This ReLU is not its input's only reader.
            x = self.planar(x.contiguous()).reshape(-1, 4, 36)
            return 20 * self.head(self.rows(x).relu().flatten(1))

    torch.manual_seed(0)
    resize = {"width": SIDE, "height": SIDE}
    preprocessing = {"resize": resize, "filter": "bilinear", "mean": [0.5] * 3, "std": [0.05] * 3}
    labels = list("01234567")
    return Recipe(Network().eval(), "classification", preprocessing, labels, batch_size=batch_size)


@pytest.fixture
def stills(db, tmp_path):
    """Stills in table t, which fill two batches and a short one."""
    pixels = np.random.default_rng(0).integers(0, 256, (11, SIDE, SIDE, 3), np.uint8)
    (tmp_path / "stills").mkdir()
    for i, still in enumerate(pixels):
        Image.fromarray(still).save(tmp_path / f"stills/{i:02}.png")
    db.ingest("t", tmp_path / "stills")
    return pixels


def worst_error(db, model, recipe, pixels):
    import torch

    with torch.inference_mode():
        images = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 - 0.5) / 0.05
        expected = recipe.module(images).softmax(-1).numpy()
    assert np.ptp(expected, axis=0).max() > 0.3, "the scores must depend on the picture"
    result = db.sql(f"SELECT {model}(frame, min_score => 0) FROM t ORDER BY video")
    assert result.stats.calls == {model: len(pixels)}
    scores = [[found.score for found in sorted(row, key=lambda d: d.label)] for (row,) in result]
    return np.abs(scores - expected).max()


def add_model(db, name, recipe, folder, variant=None):
    from viva.export import VariantRecipe, write_package

    write_package(VariantRecipe(recipe, variant) if variant else recipe, folder / name)
    db.create_model(name, folder / name)


def test_packed_layers_compute_what_pytorch_does(db, stills, tmp_path):
    add_model(db, "m", recipe := make_recipe(), tmp_path)
    assert worst_error(db, "m", recipe, stills) < 0.0002


@pytest.mark.parametrize(
    ("variant", "slack"),
    [("bf16", 0.05), pytest.param("aoti", 0.0002, marks=pytest.mark.slow)],
)
def test_a_variant_is_close_and_has_results_of_its_own(db, stills, tmp_path, variant, slack):
    add_model(db, "plain", recipe := make_recipe(), tmp_path)
    add_model(db, "fast", recipe, tmp_path, variant)
    db.sql("MATERIALIZE plain(frame) ON t")
    assert worst_error(db, "fast", recipe, stills) < slack


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
def test_an_int8_package_of_torchscript_still_runs_as_it_is(db, stills, own_cache):
    """Release 0.1 made such packages, with PyTorch's own quantisation."""
    import torch
    from torch.ao.quantization import get_default_qconfig_mapping, quantize_fx

    from viva._models.package import write_manifest
    from viva.export._graphs import save_trace

    recipe = make_recipe()
    (folder := own_cache / "someone--old--int8").mkdir()
    images = (torch.from_numpy(stills).permute(0, 3, 1, 2) / 255 - 0.5) / 0.05
    observed = quantize_fx.prepare_fx(recipe.module, get_default_qconfig_mapping("x86"), (images,))
    observed(images)
    quantized = quantize_fx.convert_fx(observed)
    graph = save_trace(quantized, folder / "model.pt", (images,), (images,), tolerance=0.5)
    manifest = {"format": 1, "precision": "int8", "graphs": {"main": graph}, **recipe.fields()}
    write_manifest(manifest, folder)
    db.create_model("m", "hf://someone/old:int8")
    assert worst_error(db, "m", recipe, stills) < 0.3
    assert sorted(file.name for file in folder.iterdir()) == ["manifest.json", "model.pt"]


def test_a_recipe_of_ones_own_as_int8(db, stills, tmp_path):
    """Its added layers are wide enough to be quantised."""
    from torch import nn

    recipe = make_recipe()
    stem = recipe.module.stem
    stem.extend([nn.Conv2d(16, 64, 3, padding=1), nn.ReLU(), nn.Conv2d(64, 64, 3, padding=1)])
    stem.append(nn.Conv2d(64, 16, 3, padding=1))
    for layer in stem[3:]:
        for weights in layer.parameters():
            weights.data *= 2
    add_model(db, "m", recipe, tmp_path, "int8")
    assert 0.0002 < worst_error(db, "m", recipe, stills) < 0.1


def test_code_compiled_for_another_machine_is_not_run(db, stills, tmp_path):
    add_model(db, "m", make_recipe(), tmp_path)
    manifest = json.loads((file := tmp_path / "m/manifest.json").read_bytes())
    manifest["graphs"]["main"] |= {"format": "aoti", "compiled_for": "PyTorch 1.0, VSX, 24x24"}
    file.write_text(json.dumps(manifest))
    db.create_model("m", tmp_path / "m", replace=True)
    with pytest.raises(viva.FunctionError, match="compiled for PyTorch 1.0, VSX.* must be for Py"):
        db.sql("SELECT m(frame) FROM t")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("openai/whisper-base:int8", "int8 is for models of pictures"),
        ("openai/whisper-tiny:bf16", "only detectors"),
    ],
)
def test_a_model_without_that_variant(db, source, message):
    with pytest.raises(viva.FunctionError, match=message):
        db.create_model("m", f"hf://{source}")


def test_an_unknown_variant(db):
    with pytest.raises(viva.QueryError, match=":int8, :bf16 or :aoti, not :fp4"):
        db.create_model("m", f"hf://{RESNET}:fp4")
