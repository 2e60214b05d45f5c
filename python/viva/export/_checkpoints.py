"""Loads a checkpoint from the hub, whichever library it belongs to."""

import dataclasses
import json
from pathlib import Path

import torch

from viva._errors import FunctionError
from viva._models.package import Exportable
from viva.export._embedding import EmbeddingRecipe
from viva.export._phrase_detector import PhraseDetectorRecipe
from viva.export._recipe import Recipe
from viva.export._recipes import timm_recipe, transformers_recipe
from viva.export._variants import VariantRecipe
from viva.export._whisper import WhisperRecipe

FILES = ("*.json", "merges.txt", "tokenizer.model", "model*.safetensors")
# Weights that are stored in 16 bits are widened, since most processors are quicker with 32.
_LOADING = {"use_safetensors": True, "dtype": torch.float32}


def load_recipe(snapshot: Path, variant: str = "", *, cuda: bool = False) -> Exportable:
    recipe = _load(snapshot)
    if isinstance(recipe, Recipe | EmbeddingRecipe | PhraseDetectorRecipe):
        recipe.cuda = cuda
    return _vary(recipe, variant) if variant else recipe


def _vary(recipe: Exportable, variant: str) -> Exportable:
    if isinstance(recipe, Recipe):
        return VariantRecipe(recipe, variant)
    if isinstance(recipe, EmbeddingRecipe | PhraseDetectorRecipe):
        return dataclasses.replace(recipe, variant=variant)
    raise FunctionError("only detectors, classifiers and embeddings have variants")


def _load(snapshot: Path) -> Exportable:
    file = snapshot / "config.json"
    config = json.loads(file.read_bytes()) if file.exists() else {}
    if "pretrained_cfg" in config:
        import timm

        return timm_recipe(timm.create_model(f"local-dir:{snapshot}", pretrained=True))
    if config.get("model_type") == "owlvit":
        import transformers

        return PhraseDetectorRecipe(
            transformers.OwlViTForObjectDetection.from_pretrained(snapshot, **_LOADING),
            transformers.AutoProcessor.from_pretrained(snapshot),
        )
    for task in ("ForObjectDetection", "ForImageClassification"):
        if any(task in name for name in config.get("architectures") or []):
            import transformers

            loader = getattr(transformers, f"AutoModel{task}")
            return transformers_recipe(
                loader.from_pretrained(snapshot, **_LOADING),
                transformers.AutoImageProcessor.from_pretrained(snapshot),
            )
    if config.get("model_type") == "whisper":
        import transformers

        return WhisperRecipe(
            transformers.WhisperForConditionalGeneration.from_pretrained(snapshot, **_LOADING),
            transformers.AutoProcessor.from_pretrained(snapshot),
        )
    if config.get("model_type") in ("clip", "dinov2"):
        import transformers

        reads_text = config["model_type"] == "clip"
        return EmbeddingRecipe(
            transformers.AutoModel.from_pretrained(snapshot, **_LOADING),
            transformers.AutoImageProcessor.from_pretrained(snapshot),
            transformers.AutoTokenizer.from_pretrained(snapshot) if reads_text else None,
        )
    # The first SigLIP has the same type, and a tokenizer with other rules in another file.
    if config.get("model_type") == "siglip" and (snapshot / "tokenizer.model").exists():
        import transformers

        return EmbeddingRecipe(
            transformers.AutoModel.from_pretrained(snapshot, **_LOADING),
            transformers.AutoImageProcessor.from_pretrained(snapshot),
            snapshot,
        )
    raise FunctionError(
        "it is neither a detector, a classifier, a Whisper, a CLIP, a SigLIP 2 or a DINOv2 of "
        "`transformers`, nor a classifier of `timm`"
    )
