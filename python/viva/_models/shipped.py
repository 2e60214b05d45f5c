"""Models whose graphs ship with VIVA, without their weights, so that they need no PyTorch.

A folder in shipped/ has a manifest, and graphs whose tensors point into the hub's safetensors file
at one revision. tools/ship_graphs.py writes it.
"""

import gzip
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from viva._errors import FunctionError
from viva._models import clip_vocabulary
from viva._models.download import download
from viva._models.package import describe_file, read_manifest

SHIPPED = Path(__file__).with_name("shipped")


def _whisper_words(snapshot: Path, manifest: dict[str, Any]) -> str:
    ids = json.loads((snapshot / "vocab.json").read_bytes())
    return json.dumps(sorted(ids, key=ids.get)[: manifest["tokens"]["end"]], ensure_ascii=False)


# A package's files that are made from the hub's, by name. Any other is the hub's as it is.
_DERIVED: dict[str, Callable[[Path, dict[str, Any]], str]] = {
    "words.json": _whisper_words,
    clip_vocabulary.FILE: clip_vocabulary.tokenizer_from_hub,
}


@dataclass(frozen=True)
class ShippedRecipe:
    hub_id: str
    source: Path
    manifest: dict[str, Any]

    @classmethod
    def find(cls, hub_id: str, revision: str | None) -> Self | None:
        """With no revision, the one that was shipped is taken."""
        source = SHIPPED / hub_id.replace("/", "--")
        if not source.is_dir():
            return None
        manifest = read_manifest(source)
        return cls(hub_id, source, manifest) if revision in (None, manifest["revision"]) else None

    def write(self, folder: Path) -> dict[str, Any]:
        graphs = self.manifest["graphs"].values()
        weights = {graph["weights"]["file"]: graph["weights"] for graph in graphs}
        files = list(self.manifest.get("files", {}).values())
        snapshot = download(
            self.hub_id, self.manifest["revision"], [*weights, *files, "vocab.json", "merges.txt"]
        )
        for graph in graphs:
            packed = (self.source / f"{graph['file']}.gz").read_bytes()
            (folder / graph["file"]).write_bytes(gzip.decompress(packed))
        for name, expected in weights.items():
            if describe_file(shutil.copyfile(snapshot / name, folder / name)) != expected:
                raise FunctionError(f"{snapshot / name} is not the file that VIVA's graph is for")
        for name in files:
            if name in _DERIVED:
                (folder / name).write_text(_DERIVED[name](snapshot, self.manifest), "utf-8")
            else:
                shutil.copyfile(snapshot / name, folder / name)
        return self.manifest
