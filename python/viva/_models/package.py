"""Writes a package, whatever its task."""

import hashlib
import json
import tempfile
from pathlib import Path
from typing import Any, Protocol

from viva._errors import FunctionError


class Exportable(Protocol):
    def write(self, folder: Path) -> dict[str, Any]:
        """Put the graphs and any other files in `folder`, and return the manifest's fields."""


def write_package(recipe: Exportable, folder: Path, **provenance: object) -> None:
    """Create `folder`, whole or not at all. `provenance` is its source, revision and licence."""
    if folder.exists() and any(folder.iterdir()):
        raise FunctionError(f"{folder} is not empty")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        draft = Path(scratch, "package")
        draft.mkdir()
        manifest = {"format": 1, **provenance, "precision": "fp32", **recipe.write(draft)}
        write_manifest(manifest, draft)
        try:
            draft.rename(folder)
        except OSError:
            if not (folder / "manifest.json").exists():  # Else another process was quicker.
                raise


def read_manifest(folder: Path) -> dict[str, Any]:
    return dict(json.loads((folder / "manifest.json").read_bytes()))


def write_manifest(manifest: dict[str, Any], folder: Path) -> Path:
    file = folder / "manifest.json"
    file.write_text(json.dumps(manifest, indent=1), encoding="utf-8")
    return file


def describe_file(file: Path) -> dict[str, Any]:
    with file.open("rb") as content:
        return {"file": file.name, "sha256": hashlib.file_digest(content, "sha256").hexdigest()}


def describe_graph(file: Path, graph_format: str) -> dict[str, Any]:
    """The entry under `graphs` for a file that is in the package."""
    return describe_file(file) | {"format": graph_format}
