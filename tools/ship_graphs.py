"""Exports default models, and keeps their graphs without the weights: OWNER/NAME[@REVISION] ...

Each tensor that the hub's safetensors file has is replaced by its place in that file. Run this after
a change to a default's revision or to its recipe.
"""

import gzip
import hashlib
import json
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx

import viva
from viva._models.download import download, licence_of
from viva._models.package import describe_file, read_manifest, write_manifest, write_package
from viva._models.shipped import SHIPPED
from viva.export._checkpoints import FILES, load_recipe

CHECKPOINT = "model.safetensors"
# ONNX Runtime reads a tensor that gives a shape before it opens other files, and those are small.
SMALLEST_SHARED = 128
TYPES = {
    "F32": onnx.TensorProto.FLOAT,
    "F16": onnx.TensorProto.FLOAT16,
    "BF16": onnx.TensorProto.BFLOAT16,
}


class Place(NamedTuple):
    offset: int
    length: int
    data_type: int


def places_in(checkpoint: Path) -> dict[bytes, Place]:
    """By the hash of each tensor as 32-bit floats, since a library may rename or tie tensors."""
    content = np.memmap(checkpoint, mode="r")
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    places = {}
    for entry in json.loads(content[8:start].tobytes()).values():
        if data_type := TYPES.get(entry.get("dtype")):
            begin, end = (start + offset for offset in entry["data_offsets"])
            values = content[begin:end].view(onnx.helper.tensor_dtype_to_np_dtype(data_type))
            digest = hashlib.sha256(values.astype(np.float32, copy=False).data).digest()
            places[digest] = Place(begin, end - begin, data_type)
    return places


def without_weights(file: Path, places: dict[bytes, Place]) -> bytes:
    model = onnx.load(file)
    for tensor in model.graph.initializer:
        place = places.get(hashlib.sha256(tensor.raw_data).digest())
        if place is None or len(tensor.raw_data) < SMALLEST_SHARED:
            continue
        onnx.external_data_helper.set_external_data(tensor, CHECKPOINT, place.offset, place.length)
        tensor.ClearField("raw_data")
        if place.data_type != tensor.data_type:
            narrow = f"{tensor.name}.narrow"
            cast = onnx.helper.make_node("Cast", [narrow], [tensor.name], to=tensor.data_type)
            model.graph.node.insert(0, cast)
            tensor.name, tensor.data_type = narrow, place.data_type
    for node in model.graph.node:
        node.ClearField("doc_string")  # It has paths of the machine that exported it.
    return bytes(model.SerializeToString())


def ship(hub_id: str, revision: str) -> None:
    snapshot = download(hub_id, revision, FILES)
    places = places_in(snapshot / CHECKPOINT)
    folder = SHIPPED / hub_id.replace("/", "--")
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, "package")
        provenance = {
            "source": f"hf://{hub_id}",
            "revision": revision,
            "licence": licence_of(snapshot),
        }
        write_package(load_recipe(snapshot), package, **provenance)
        manifest = read_manifest(package)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        weights = describe_file(snapshot / CHECKPOINT)
        for entry in manifest["graphs"].values():
            graph = without_weights(package / entry["file"], places)
            entry |= {"sha256": hashlib.sha256(graph).hexdigest(), "weights": weights}
            size = (folder / f"{entry['file']}.gz").write_bytes(gzip.compress(graph, mtime=0))
            print(f"{hub_id}: {entry['file']} takes {size:,} bytes")
        write_manifest(manifest, folder)


def main() -> None:
    with viva.connect() as db:
        revisions = {row[1]: row[2] for row in db.show_default_models()}
    for name in sys.argv[1:]:
        hub_id, _, revision = name.partition("@")
        ship(hub_id, revision or revisions[f"hf://{hub_id}"])


if __name__ == "__main__":
    main()
