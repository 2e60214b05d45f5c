"""Saves a `torch.nn.Module` where the engine can load it."""

import copy
import hashlib
import json
import os
import tempfile
import warnings
from pathlib import Path
from typing import Any

import torch

from viva._errors import Error, FunctionError, QueryError
from viva._models.package import write_package
from viva._paths import cache_folder
from viva.export._graphs import hash_weights
from viva.export._recipe import Recipe
from viva.export._recipes import timm_recipe, transformers_recipe

type Options = dict[str, Any]


def save_module(module: Any, processor: Any, options: Options) -> tuple[Path, Options]:
    """A package or a file, and the options for it. The same module gets the same one again."""
    if not isinstance(module, torch.nn.Module):
        raise QueryError(f"add_model takes a torch.nn.Module, not a {type(module).__name__}")
    if type(module).__module__.startswith("ultralytics."):
        raise QueryError('pass the file that its export(format="onnx") writes to create_model')
    is_transformer = hasattr(module, "config") and hasattr(module, "main_input_name")
    if is_transformer and processor is None:
        raise QueryError("a model of `transformers` needs its image processor, as processor=")
    folder = cache_folder() / "models"
    try:
        module = copy.deepcopy(module).cpu().float().eval()
        if not is_transformer and not (
            hasattr(module, "pretrained_cfg") and set(options) <= {"labels"}
        ):
            return _save_file(module, options, folder), options
        recipe = transformers_recipe(module, processor) if is_transformer else timm_recipe(module)
        return _save_package(recipe, options, folder), {}
    except Error:
        raise
    except Exception as error:
        raise FunctionError(f"cannot trace this {type(module).__name__}: {error}") from error


def _save_package(recipe: Recipe, options: Options, folder: Path) -> Path:
    labels = options.get("labels", recipe.labels)
    if (
        set(options) - {"labels"}
        or isinstance(labels, str | os.PathLike)
        or len(labels) != len(recipe.labels)
    ):
        raise QueryError(f"this model's only option is labels, as a list of {len(recipe.labels)}")
    recipe.labels = list(map(str, labels))
    package = folder / _name(recipe.module, repr(recipe.module) + json.dumps(recipe.fields()))
    if not package.exists():
        write_package(recipe, package, module=package.name)
    return package


def _save_file(module: torch.nn.Module, options: Options, folder: Path) -> Path:
    if "size" not in options:
        raise QueryError("please give the size of its input, in pixels or as (width, height)")
    size = options["size"]
    width, height = (size, size) if isinstance(size, int) else size
    with torch.no_grad(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        traced = torch.jit.trace(module, torch.zeros(1, 3, height, width), check_trace=False)
        # A trace keeps one branch of each test on the pixels.
        other = torch.rand(1, 3, height, width, generator=torch.Generator().manual_seed(0))
        torch.testing.assert_close(traced(other), module(other), atol=1e-3, rtol=1e-3)
        code, constants = torch.jit.freeze(traced).code_with_constants
        numbers = [
            hashlib.sha256(x.contiguous().numpy()).hexdigest() if torch.is_tensor(x) else repr(x)
            for x in constants.const_mapping.values()
        ]
        file = folder / f"{_name(module, f'{code}{numbers}')}.torchscript"
        if not file.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=folder, prefix=".export-") as scratch:
                torch.jit.save(traced, draft := Path(scratch, "model"))
                draft.replace(file)
    return file


def _name(module: torch.nn.Module, structure: str) -> str:
    return "module--" + hashlib.sha256((hash_weights(module) + structure).encode()).hexdigest()[:24]
