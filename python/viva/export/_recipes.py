"""Reads what a package must say from each library's own settings."""

from typing import Any

import torch

from viva._errors import FunctionError
from viva.export._recipe import Recipe

# DETR is trained for 800, which takes three times as long and finds little more in video.
LONGEST_SHORT_SIDE = 480
_PILLOW_FILTERS = {2: "bilinear", 3: "bicubic"}


class _LogitsAndBoxes(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        output = self.model(pixel_values=images)
        return output.logits, output.pred_boxes


class _Logits(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model(pixel_values=images).logits


def describe_processor(processor: Any) -> dict[str, Any]:
    """A manifest's `preprocessing`, from an image processor of `transformers`."""
    size = processor.size
    crop = processor.crop_size if getattr(processor, "do_center_crop", False) else None
    if getattr(processor, "crop_pct", None) and (side := size.get("shortest_edge")):
        # ConvNeXt's processor, which ResNets use too, crops small inputs and stretches large ones.
        square = {"width": side, "height": side}
        crop = square if side < 384 else None
        resize = {"short_side": int(side / processor.crop_pct)} if crop else square
    elif not size.get("shortest_edge"):
        resize = {"width": size["width"], "height": size["height"]}
    elif crop:
        resize = {"short_side": size["shortest_edge"]}
    else:
        short = min(size["shortest_edge"], LONGEST_SHORT_SIDE)
        longest = size.get("longest_edge") or 2 * size["shortest_edge"]
        resize = {
            "short_side": short,
            "max_long_side": round(longest * short / size["shortest_edge"]),
        }
    if int(processor.resample) not in _PILLOW_FILTERS:
        raise FunctionError("it resizes with a filter other than bilinear or bicubic")
    return {
        "resize": resize,
        **({"crop": {"width": crop["width"], "height": crop["height"]}} if crop else {}),
        "filter": _PILLOW_FILTERS[int(processor.resample)],
        "mean": list(processor.image_mean) if processor.do_normalize else [0, 0, 0],
        "std": list(processor.image_std) if processor.do_normalize else [1, 1, 1],
    }


def transformers_recipe(model: Any, processor: Any) -> Recipe:
    """For a detector or a classifier of `transformers`, and its image processor."""
    if type(model).__name__.endswith("ForObjectDetection"):
        return detector_recipe(model, processor)
    if "ForImageClassification" not in type(model).__name__:
        raise FunctionError(
            f"a {type(model).__name__} neither detects objects nor classifies images"
        )
    config = model.config
    return Recipe(
        _Logits(model).eval(),
        "classification",
        describe_processor(processor),
        [config.id2label.get(i, str(i)) for i in range(config.num_labels)],
        "sigmoid" if config.problem_type == "multi_label_classification" else "softmax",
        thresholds={"floor": 0.01},
        batch_size=8,
    )


def detector_recipe(model: Any, processor: Any) -> Recipe:
    """For a DETR-like model of `transformers`, and its image processor."""
    preprocessing = describe_processor(processor)
    labels = [model.config.id2label.get(i, str(i)) for i in range(model.config.num_labels)]
    recipe = Recipe(_LogitsAndBoxes(model).eval(), "detection", preprocessing, labels)
    # A softmax needs a class for "no object"; sigmoids do not.
    with torch.inference_mode():
        logits, _ = recipe.module(recipe.example_input(1))
    recipe.scoring = "softmax" if logits.shape[-1] > len(labels) else "sigmoid"
    recipe.thresholds = {"floor": 0.1, "default": 0.5}
    return recipe


def timm_recipe(model: Any) -> Recipe:
    """For a classifier of `timm`."""
    import timm.data

    config = timm.data.resolve_model_data_config(model)
    _, height, width = config["input_size"]
    scaled = {"width": int(width / config["crop_pct"]), "height": int(height / config["crop_pct"])}
    if config["crop_mode"] == "border" or (config["crop_mode"] != "squash" and height != width):
        raise FunctionError("it crops in a way that a package cannot describe")
    preprocessing = {
        "resize": scaled if config["crop_mode"] == "squash" else {"short_side": scaled["width"]},
        "crop": {"width": width, "height": height},
        "filter": config["interpolation"],
        "mean": list(config["mean"]),
        "std": list(config["std"]),
    }
    labels = model.pretrained_cfg.get("label_names")
    if not labels and (subset := timm.data.infer_imagenet_subset(model)):
        imagenet = timm.data.ImageNetInfo(subset)
        labels = [
            imagenet.index_to_description(i).partition(",")[0] for i in range(model.num_classes)
        ]
    labels = labels or [str(i) for i in range(model.num_classes)]
    return Recipe(
        model.eval(),
        "classification",
        preprocessing,
        labels,
        thresholds={"floor": 0.01},
        batch_size=8,
    )
