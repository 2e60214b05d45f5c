"""Makes the variant :int8 of a model on the hub, from its fp32 package."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

from viva._models.package import read_manifest, write_package
from viva._paths import cache_folder


def export_int8(
    hub_id: str, folder: Path, revision: str | None, export: Callable[[str, Path, str | None], None]
) -> None:
    """`export` makes the fp32 package, if none is on disk."""
    from viva._models.int8.recipe import Int8Recipe  # It needs an extra.

    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        original = _on_disk(hub_id, revision)
        if original is None:
            export(hub_id, original := Path(scratch, "fp32"), revision)
        write_package(Int8Recipe(original), folder)


def _on_disk(hub_id: str, revision: str | None) -> Path | None:
    """The ONNX package that the engine would run. One in $VIVA_MODELS may have any revision."""
    own = os.environ.get("VIVA_MODELS")
    for models, wanted in [(own, None), (cache_folder() / "models", revision)]:
        package = Path(models or "", hub_id.replace("/", "--"))
        if not models or not (package / "manifest.json").exists():
            continue
        manifest = read_manifest(package)
        is_onnx = all(graph["format"] == "onnx" for graph in manifest["graphs"].values())
        if is_onnx and wanted in (None, manifest.get("revision")):
            return package
    return None
