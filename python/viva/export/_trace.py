"""Traces a PyTorch module, and checks the trace."""

import hashlib
import warnings
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from viva._errors import FunctionError
from viva.export._package import describe_graph

type Inputs = tuple[torch.Tensor, ...]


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

    def trace_inputs(self) -> tuple[Inputs, Inputs]:
        """An input to trace on, and one of another shape to check the trace on."""
        return (self.example_input(2),), (self.example_input(1, shape=1.3),)

    def fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "module"}

    def write(self, folder: Path) -> dict[str, Any]:
        module = self.module.to(memory_format=torch.channels_last)
        graph = trace_graph(module, folder / "model.pt", *self.trace_inputs())
        return {"graphs": {"main": graph}, **self.fields()}


def trace_graph(
    module: torch.nn.Module, file: Path, example: Inputs, other: Inputs
) -> dict[str, str]:
    """Trace on `example`, check on `other`, and return the graph's entry for the manifest."""
    weights = hash_weights(module)
    return save_trace(module, file, example, other, tolerance=0.02) | {"weights_sha256": weights}


def save_trace(
    module: torch.nn.Module, file: Path, example: Inputs, other: Inputs, tolerance: float
) -> dict[str, str]:
    with torch.no_grad(), warnings.catch_warnings():
        # The tracer warns of every branch that it freezes. The check below finds those that matter.
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(module, example, check_trace=False)
        torch.jit.save(torch.jit.freeze(traced), file)
        outputs = [
            output if isinstance(output, tuple) else (output,)
            for output in (module(*other), torch.jit.load(file)(*other))
        ]
    for expected, actual in zip(*outputs, strict=True):
        # A detector's queries may change places where they score nearly the same.
        if expected.dim() == 3:
            expected, actual = expected.sort(dim=1).values, actual.sort(dim=1).values
        if expected.shape != actual.shape or not torch.allclose(
            expected, actual, atol=tolerance, rtol=0.01
        ):
            raise FunctionError("its traced graph does not give what the Python model gives")
    return describe_graph(file, "torchscript")


def hash_weights(module: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for tensor in module.state_dict().values():
        digest.update(tensor.contiguous().numpy().tobytes())
    return digest.hexdigest()
