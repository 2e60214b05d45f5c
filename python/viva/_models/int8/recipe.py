"""The int8 form of a package, or of a model in one file."""

import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viva._errors import FunctionError
from viva._models.package import describe_file, describe_graph, read_manifest
from viva._paths import cache_folder

try:
    from viva._models.int8.network import Array
    from viva._models.int8.pictures import draw_inputs
    from viva._models.int8.quantise import quantise, shares_ranges_across_a_batch
except ImportError as error:
    raise FunctionError(f"int8 needs `pip install vivadb[int8]` ({error})") from error

# It is part of each int8 version. Raise it with any change in this package that alters results.
_METHOD = 1


@dataclass(frozen=True)
class Int8Recipe:
    """Only the main graph is quantised. With no `inputs`, it is calibrated on drawn pictures."""

    original: Path
    inputs: Sequence[Array] = ()

    def write(self, folder: Path) -> dict[str, Any]:
        manifest = read_manifest(self.original)
        main = manifest["graphs"].get("main")
        if main is None:
            raise FunctionError(f"int8 is for models of pictures, and not of {manifest['task']}")
        if main["format"] != "onnx":
            raise FunctionError(f"int8 needs an ONNX graph, and this one is {main['format']}")
        drawn = functools.partial(draw_inputs, manifest)
        model = quantise(self.original / main["file"], lambda shape: self.inputs or drawn(shape))
        for name in _other_files(manifest):
            _link(self.original / name, folder / name)
        file = folder / "model-int8.onnx"
        with file.open("xb") as written:  # Never through a link to one of the original's files.
            written.write(model.SerializeToString())
        manifest["graphs"]["main"] = describe_graph(file, "onnx") | {
            "weights_sha256": self._identity(main)
        }
        if shares_ranges_across_a_batch(model):
            manifest["batch_size"] = (
                1  # Else a frame's result would depend on the frames beside it.
            )
        return manifest | {"precision": "int8"}

    def _identity(self, main: dict[str, Any]) -> str:
        """It hashes what the graph is made from, as the ranges' last bits vary with the processor."""
        files = [main, *([main["weights"]] if "weights" in main else [])]
        hashes = [describe_file(self.original / each["file"])["sha256"] for each in files]
        if hashes == [each.get("sha256") for each in files] and "weights_sha256" in main:
            hashes = [main["weights_sha256"]]
        digest = hashlib.sha256(f"int8 {_METHOD} {hashes}".encode())
        for each in self.inputs:
            digest.update(each.data)
        return digest.hexdigest()


def write_int8_file(original: Path, file: Path, inputs: Sequence[Array]) -> None:
    """Create `file`, whole or not at all. It keeps the original's metadata, such as its labels."""
    model = quantise(original, lambda _: inputs)
    file.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".export-") as scratch:
        (draft := Path(scratch, file.name)).write_bytes(model.SerializeToString())
        draft.replace(file)


def _other_files(manifest: dict[str, Any]) -> set[str]:
    names = set(manifest.get("files", {}).values())
    for name, graph in manifest["graphs"].items():
        if name != "main":
            parts = [graph, *(graph[part] for part in ("weights", "cuda") if part in graph)]
            names.update(part["file"] for part in parts)
    for name in names:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise FunctionError(f"its file {name} lies outside its folder")
    return names


def _link(original: Path, file: Path) -> None:
    """A text encoder's weights may take gigabytes, so the cache holds them once where it can."""
    file.parent.mkdir(parents=True, exist_ok=True)
    if original.is_relative_to(cache_folder()):  # A user's own file may be edited in place.
        with contextlib.suppress(OSError):
            os.link(original, file)
            return
    shutil.copyfile(original, file)
