"""Loads a model from the hub, whichever library it belongs to."""

import dataclasses
import json
from pathlib import Path

import huggingface_hub

from viva._errors import FunctionError
from viva.export._embedding import EmbeddingRecipe
from viva.export._faces import FACE_MODELS
from viva.export._ocr import OCR_MODELS, TEXT_READER, read_characters, with_characters
from viva.export._package import Exportable, write_package
from viva.export._recipes import timm_recipe, transformers_recipe
from viva.export._trace import Recipe
from viva.export._variants import VariantRecipe
from viva.export._whisper import WhisperRecipe


def export_from_hub(hub_id: str, folder: Path, revision: str | None = None) -> None:
    """Make `folder` the package of a model on the hub; docs/models.md says which kinds.

    `hub_id` may end in a variant, as "owner/name:int8" does.
    """
    source = f"hf://{hub_id}"
    hub_id, _, variant = hub_id.partition(":")
    # Only settings and weights are fetched, so nothing from the hub runs as code.
    onnx = (FACE_MODELS | OCR_MODELS).get(hub_id)
    files = (
        [onnx.file.name, "inference.yml"]
        if onnx
        else ["*.json", "merges.txt", "model*.safetensors"]
    )
    try:
        snapshot = Path(
            huggingface_hub.snapshot_download(
                hub_id,
                revision=revision,
                allow_patterns=[*files, "README.md"],
            )
        )
    except OSError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FunctionError(f"the hub does not serve it ({cause})") from error
    card = snapshot / "README.md"
    licence = (huggingface_hub.metadata_load(card) or {}).get("license") if card.exists() else None
    if onnx and hub_id == TEXT_READER:
        onnx = with_characters(onnx, read_characters(snapshot / "inference.yml"))
    recipe = dataclasses.replace(onnx, file=snapshot / onnx.file) if onnx else _load(snapshot)
    if variant:
        recipe = _vary(recipe, variant)
    write_package(recipe, folder, source=source, revision=snapshot.name, licence=licence)


def _vary(recipe: Exportable, variant: str) -> Exportable:
    if isinstance(recipe, Recipe):
        return VariantRecipe(recipe, variant)
    if isinstance(recipe, EmbeddingRecipe):
        return dataclasses.replace(recipe, variant=variant)
    raise FunctionError("only detectors, classifiers and embeddings have variants")


def _load(snapshot: Path) -> Exportable:
    file = snapshot / "config.json"
    config = json.loads(file.read_bytes()) if file.exists() else {}
    if "pretrained_cfg" in config:
        import timm

        return timm_recipe(timm.create_model(f"local-dir:{snapshot}", pretrained=True))
    for task in ("ForObjectDetection", "ForImageClassification"):
        if any(task in name for name in config.get("architectures") or []):
            import transformers

            loader = getattr(transformers, f"AutoModel{task}")
            return transformers_recipe(
                loader.from_pretrained(snapshot, use_safetensors=True),
                transformers.AutoImageProcessor.from_pretrained(snapshot),
            )
    if config.get("model_type") == "whisper":
        import transformers

        return WhisperRecipe(
            transformers.WhisperForConditionalGeneration.from_pretrained(
                snapshot, use_safetensors=True
            ),
            transformers.AutoProcessor.from_pretrained(snapshot),
        )
    if config.get("model_type") in ("clip", "dinov2"):
        import transformers

        reads_text = config["model_type"] == "clip"
        return EmbeddingRecipe(
            transformers.AutoModel.from_pretrained(snapshot, use_safetensors=True),
            transformers.AutoImageProcessor.from_pretrained(snapshot),
            transformers.AutoTokenizer.from_pretrained(snapshot) if reads_text else None,
        )
    raise FunctionError(
        "it is neither a detector, a classifier, a Whisper, a CLIP or a DINOv2 of `transformers`, nor a "
        "classifier of `timm`"
    )
