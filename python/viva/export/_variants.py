"""Faster forms of a model that takes whole frames. Each gives slightly other results."""

import copy
import dataclasses
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from viva._errors import FunctionError
from viva._models.int8.recipe import Int8Recipe
from viva._models.package import describe_graph, write_package
from viva.export._graphs import hash_weights, save_trace
from viva.export._recipe import Recipe


@dataclass
class VariantRecipe:
    """`recipe` as "int8", "bf16" or "aoti"; docs/variants.md compares them."""

    recipe: Recipe
    variant: str

    def write(self, folder: Path) -> dict[str, Any]:
        if self.variant == "int8":
            with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                write_package(
                    dataclasses.replace(self.recipe, cuda=False), fp32 := Path(scratch, "fp32")
                )
                return Int8Recipe(fp32).write(folder)
        if self.variant not in _WRITERS:
            raise FunctionError(f"a variant is one of int8, bf16, aoti, not {self.variant}")
        module = copy.deepcopy(self.recipe.module).to(memory_format=torch.channels_last)
        weights = hash_weights(module)
        with torch.no_grad(), warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The compiler warns of its own deprecated parts.
            graph = _WRITERS[self.variant](dataclasses.replace(self.recipe, module=module), folder)
        return {
            "graphs": {"main": {"weights_sha256": weights} | graph},
            "precision": "fp32" if self.variant == "aoti" else self.variant,
            **self.recipe.fields(),
        }


def _trace(recipe: Recipe, module: torch.nn.Module, folder: Path) -> dict[str, str]:
    # Freezing folds layers together, which rounds narrow numbers in another way.
    return save_trace(module, folder / "model.pt", *recipe.trace_inputs(), tolerance=0.5)


class _InBfloat16(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model.to(torch.bfloat16)

    def forward(self, images: torch.Tensor) -> Any:
        return self.model(images.to(torch.bfloat16))


def _write_bf16(recipe: Recipe, folder: Path) -> dict[str, str]:
    return _trace(recipe, _InBfloat16(recipe.module).eval(), folder)


def _write_aoti(recipe: Recipe, folder: Path) -> dict[str, str]:
    (example,), (other,) = recipe.trace_inputs()
    if example.shape[2:] != other.shape[2:]:
        raise FunctionError("aoti is for models whose input has one size; try bf16")
    batch = {0: torch.export.Dim("batch", min=1, max=256)}
    program = torch.export.export(recipe.module, (example,), dynamic_shapes=(batch,))
    vectors = torch.backends.cpu.get_cpu_capability()
    settings = {"freezing": True, "cpp.threads": 1}
    # The default is all that this processor has, which the engine could not check elsewhere.
    level = {"AVX2": {"cpp.march": "x86-64-v3"}, "AVX512": {"cpp.march": "x86-64-v4"}}
    file = folder / "model.pt2"
    torch._inductor.aoti_compile_and_package(
        program, package_path=str(file), inductor_configs=settings | level.get(vectors, {})
    )
    compiled = torch._inductor.aoti_load_package(str(file))
    torch.testing.assert_close(compiled(other), recipe.module(other), atol=0.02, rtol=0.01)
    release = ".".join(torch.__version__.split(".")[:2])
    size = f"{example.shape[3]}x{example.shape[2]}"
    return describe_graph(file, "aoti") | {"compiled_for": f"PyTorch {release}, {vectors}, {size}"}


_WRITERS: dict[str, Callable[[Recipe, Path], dict[str, str]]] = {
    "bf16": _write_bf16,
    "aoti": _write_aoti,
}
