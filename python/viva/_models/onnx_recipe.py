"""Models that come as ONNX files, which are copied as they are."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from viva._errors import FunctionError
from viva._models.package import describe_graph


@dataclass(frozen=True)
class OnnxRecipe:
    """An ONNX file, the name of its input, and its manifest's fields."""

    file: Path
    input: str
    fields: dict[str, Any]

    def write(self, folder: Path) -> dict[str, Any]:
        if not self.file.is_file():
            raise FunctionError(f"it has no file {self.file.name}")
        graph = describe_graph(shutil.copyfile(self.file, folder / "model.onnx"), "onnx")
        return {"graphs": {"main": graph | {"input": self.input}}, "batch_size": 1, **self.fields}
