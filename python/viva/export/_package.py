"""Traces a model, checks the trace, and writes the package."""

import hashlib
import json
import tempfile
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from viva._errors import FunctionError

GRAPH_FILE = "model.pt"


@dataclass
class Recipe:
    """A module in evaluation mode, and its manifest's fields; docs/models.md describes them."""

    module: torch.nn.Module
    task: str
    preprocessing: dict[str, Any]
    labels: list[str]
    scoring: str = "softmax"
    thresholds: dict[str, float] = field(default_factory=lambda: {"floor": 0.0})
    batch_size: int = 1

    def example_input(self, count: int, shape: float = 1.0) -> torch.Tensor:
        """Seeded noise. `shape` is width over height, if the model takes frames of any."""
        size = self.preprocessing.get("crop") or self.preprocessing["resize"]
        height = size.get("height") or size["short_side"]
        width = size.get("width") or int(height * shape)
        noise = torch.rand(count, 3, height, width, generator=torch.Generator().manual_seed(count))
        return noise.contiguous(memory_format=torch.channels_last)


def write_package(recipe: Recipe, folder: Path, **provenance: object) -> None:
    """Create `folder`, whole or not at all. `provenance` is its source, revision and licence."""
    if folder.exists() and any(folder.iterdir()):
        raise FunctionError(f"{folder} is not empty")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".export-") as scratch:
        draft = Path(scratch, "package")
        draft.mkdir()
        weights = _hash_weights(recipe.module)
        _trace(recipe, draft / GRAPH_FILE)
        with (draft / GRAPH_FILE).open("rb") as file:
            graph_hash = hashlib.file_digest(file, "sha256").hexdigest()
        graph = {
            "file": GRAPH_FILE,
            "format": "torchscript",
            "sha256": graph_hash,
            "weights_sha256": weights,
        }
        fields = {name: value for name, value in vars(recipe).items() if name != "module"}
        manifest = {
            "format": 1,
            **provenance,
            "precision": "fp32",
            "graphs": {"main": graph},
            **fields,
        }
        (draft / "manifest.json").write_text(json.dumps(manifest, indent=1), encoding="utf-8")
        try:
            draft.rename(folder)
        except OSError:
            if not (folder / "manifest.json").exists():  # Else another process was quicker.
                raise


def _hash_weights(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.contiguous().numpy().tobytes())
    return digest.hexdigest()


def _trace(recipe: Recipe, file: Path) -> None:
    module = recipe.module.to(memory_format=torch.channels_last)
    with torch.no_grad(), warnings.catch_warnings():
        # The tracer warns of every branch that it freezes. The check below finds those that matter.
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(module, recipe.example_input(2), check_trace=False)
        torch.jit.save(torch.jit.freeze(traced), file)
        other = recipe.example_input(1, shape=1.3)
        outputs = [
            output if isinstance(output, tuple) else (output,)
            for output in (module(other), torch.jit.load(file)(other))
        ]
    for expected, actual in zip(*outputs, strict=True):
        # A detector's queries may change places where they score nearly the same.
        if expected.dim() == 3:
            expected, actual = expected.sort(dim=1).values, actual.sort(dim=1).values
        if expected.shape != actual.shape or not torch.allclose(
            expected, actual, atol=0.02, rtol=0.01
        ):
            raise FunctionError("its traced graph does not give what the Python model gives")
