"""PaddleOCR's two models, which find text and read it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import yaml

from viva._errors import FunctionError
from viva._models.onnx_recipe import OnnxRecipe

TEXT_FINDER = "PaddlePaddle/PP-OCRv6_small_det_onnx"
TEXT_READER = "PaddlePaddle/PP-OCRv6_small_rec_onnx"

# By hub id. Each file is relative to its repository.
OCR_MODELS = {
    TEXT_FINDER: OnnxRecipe(
        Path("inference.onnx"),
        "x",
        {
            # Its inference.yml has ImageNet's mean and deviation, and thresholds of 0.2, 0.45 and
            # 1.4. Those read no better, and a change would end the version's cached results.
            "task": "text_detection",
            "preprocessing": {"max_long_side": 960},
            "pixel_threshold": 0.3,
            "growth": 1.6,
            "thresholds": {"floor": 0.5},
        },
    ),
    TEXT_READER: OnnxRecipe(
        Path("inference.onnx"),
        "x",
        {
            "task": "text_recognition",
            "preprocessing": {"height": 48, "min_width": 320},
            "thresholds": {"floor": 0.5, "default": 0.5},
        },
    ),
}


def with_characters(reader: OnnxRecipe, characters: Sequence[str]) -> OnnxRecipe:
    """The reader's last class, which its dictionary leaves out, is a space."""
    return replace(reader, fields=reader.fields | {"labels": [*characters, " "]})


def read_characters(settings: Path) -> list[str]:
    if not settings.is_file():
        raise FunctionError(f"it has no file {settings.name}")
    # The plain loader takes every scalar as text, as "1" and "~" must be.
    loaded = yaml.load(settings.read_bytes(), Loader=yaml.BaseLoader)
    return list(loaded["PostProcess"]["character_dict"])
