"""Turns models from the Hugging Face hub into model packages, which C++ runs with no Python.

python -m viva.export facebook/detr-resnet-50 FOLDER
"""

from viva.export._hub import export_from_hub
from viva.export._package import Recipe, write_package
from viva.export._recipes import detector_recipe, timm_recipe

__all__ = ["Recipe", "detector_recipe", "export_from_hub", "timm_recipe", "write_package"]
