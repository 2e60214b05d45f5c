"""Turns models from the Hugging Face hub into model packages, which C++ runs with no Python.

python -m viva.export facebook/detr-resnet-50 FOLDER
"""

from viva._models.faces import FACE_MODELS
from viva._models.hub import export_from_hub
from viva._models.onnx_recipe import OnnxRecipe
from viva._models.package import write_package
from viva.export._embedding import EmbeddingRecipe
from viva.export._phrase_detector import PhraseDetectorRecipe
from viva.export._recipe import Recipe
from viva.export._recipes import detector_recipe, timm_recipe
from viva.export._variants import VariantRecipe
from viva.export._whisper import WhisperRecipe

__all__ = [
    "FACE_MODELS",
    "EmbeddingRecipe",
    "OnnxRecipe",
    "PhraseDetectorRecipe",
    "Recipe",
    "VariantRecipe",
    "WhisperRecipe",
    "detector_recipe",
    "export_from_hub",
    "timm_recipe",
    "write_package",
]
