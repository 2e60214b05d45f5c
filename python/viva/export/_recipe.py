"""A PyTorch module that takes whole frames, with what its package must say."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from viva.export._graphs import Inputs, write_graph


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
    cuda: bool = field(default_factory=torch.cuda.is_available)  # Also write the graph for GPUs.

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
        return {name: value for name, value in vars(self).items() if name not in ("module", "cuda")}

    def write(self, folder: Path) -> dict[str, Any]:
        module = self.module.to(memory_format=torch.channels_last)
        graph = write_graph(module, folder / "model", *self.trace_inputs(), cuda=self.cuda)
        return {"graphs": {"main": graph}, **self.fields()}
