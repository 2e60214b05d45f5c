"""Turns models from the Hugging Face hub into model packages, which C++ runs with no Python.

python -m viva.export facebook/detr-resnet-50 FOLDER
"""

from viva.export._embedding import EmbeddingRecipe
from viva.export._faces import FACE_MODELS
from viva.export._hub import export_from_hub
from viva.export._onnx import OnnxRecipe
from viva.export._package import write_package
from viva.export._recipes import detector_recipe, timm_recipe
from viva.export._trace import Recipe
from viva.export._variants import VariantRecipe
from viva.export._whisper import WhisperRecipe

__all__ = [
    "FACE_MODELS",
    "EmbeddingRecipe",
    "OnnxRecipe",
    "Recipe",
    "VariantRecipe",
    "WhisperRecipe",
    "detector_recipe",
    "export_from_hub",
    "timm_recipe",
    "write_package",
]
