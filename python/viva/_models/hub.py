"""Makes the package of a model on the hub, in the way that needs least."""

import dataclasses
import tempfile
from pathlib import Path

from viva._errors import FunctionError
from viva._models.download import download, licence_of
from viva._models.faces import FACE_MODELS
from viva._models.ocr import OCR_MODELS, TEXT_READER, read_characters, with_characters
from viva._models.package import Exportable, read_manifest, write_manifest, write_package
from viva._models.shipped import ShippedRecipe


def export_from_hub(
    hub_id: str, folder: Path, revision: str | None = None, *, cuda: bool = False
) -> None:
    """Make `folder` the package of a model on the hub; docs/models.md says which kinds.

    `hub_id` may end in a variant, as "owner/name:int8" does. With `cuda`, the package also gets the
    graph that GPUs run.
    """
    source = f"hf://{hub_id}"
    hub_id, _, variant = hub_id.partition(":")
    if not variant and not cuda and (shipped := ShippedRecipe.find(hub_id, revision)):
        write_package(shipped, folder)
        return
    recipe: Exportable
    if onnx := (FACE_MODELS | OCR_MODELS).get(hub_id):
        if variant:
            raise FunctionError("only detectors, classifiers and embeddings have variants")
        snapshot = download(hub_id, revision, [onnx.file.name, "inference.yml"])
        if hub_id == TEXT_READER:
            onnx = with_characters(onnx, read_characters(snapshot / "inference.yml"))
        recipe = dataclasses.replace(onnx, file=snapshot / onnx.file)
    else:
        download(hub_id, revision, ["config.json"])  # This fails sooner than PyTorch loads.
        try:
            from viva.export._checkpoints import FILES, load_recipe
        except ImportError as error:
            raise FunctionError(
                f"exporting it needs `pip install vivadb[export]` ({error})"
            ) from error
        snapshot = download(hub_id, revision, FILES)
        recipe = load_recipe(snapshot, variant, cuda=cuda)
    write_package(
        recipe, folder, source=source, revision=snapshot.name, licence=licence_of(snapshot)
    )


def download_again(hub_id: str, revision: str) -> None:
    """Replace ONNX files in the hub's cache, which may be damaged. Shipped graphs hash their weights."""
    if onnx := (FACE_MODELS | OCR_MODELS).get(hub_id):
        download(hub_id, revision or None, [onnx.file.name, "inference.yml"], again=True)


def add_graphs(hub_id: str, folder: Path, *, cuda: bool) -> None:
    """Give a package its ONNX graphs if it has only TorchScript, or with `cuda` the reverse.

    Its settings and the hashes of its weights stay, and so does its version. No file is removed,
    since another process may be using the package.
    """
    manifest = read_manifest(folder)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        export_from_hub(hub_id, fresh := Path(scratch, "package"), manifest["revision"], cuda=cuda)
        for name, new in read_manifest(fresh)["graphs"].items():
            old = manifest["graphs"][name]
            if old["format"] == "torchscript" and new["format"] == "onnx":
                added = [new, *([new["weights"]] if "weights" in new else [])]
                manifest["graphs"][name] = new | {"weights_sha256": old["weights_sha256"]}
                if name == "main":
                    manifest["graphs"][name]["cuda"] = {key: old[key] for key in ("file", "sha256")}
            elif old["format"] == "onnx" and "cuda" in new and "cuda" not in old:
                added = [old.setdefault("cuda", new["cuda"])]
            else:
                continue
            for file in (fresh / entry["file"] for entry in added):
                if file.exists():  # Graphs may share their weights.
                    file.replace(folder / file.name)
        write_manifest(manifest, fresh).replace(folder / "manifest.json")
