"""NAME OPTIONS IMAGE...: exports a model with random weights here, and writes what it predicts."""

import functools
import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from ultralytics import YOLO

name, options, *images = sys.argv[1:]
side = 224 if "cls" in name else 320
torch.manual_seed(0)
model = YOLO(f"{name}.yaml")
model.model.names = {i: f"kind {i}'s" for i in model.model.names}

# Fresh weights give one answer everywhere. With the statistics of other pictures they give scores
# of 1, among which rounding decides. So they get those of these, and livelier last layers.
for layer in model.model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
fit = ImageOps.fit if "cls" in name else functools.partial(ImageOps.pad, color=(114,) * 3)
pixels = np.stack([fit(Image.open(image), (side, side)) for image in images])
model.model.train()(torch.tensor(pixels).permute(0, 3, 1, 2) / 255)
for key, weights in model.model.model[-1].named_parameters():
    if "cv3" in key and key.endswith(".2.bias"):
        weights.data[:] = -2.5
    # Ultralytics drops a box whose mask is empty.
    if "cv4" in key and key.endswith(".2.bias") or key == "proto.cv3.bn.bias":
        weights.data[:] = 5
    if key == "linear.weight":
        weights.data *= 10
file = model.export(imgsz=side, **json.loads(options))

predictions = []
for image in images:
    [result] = YOLO(file, task=model.task).predict(image, verbose=False)
    if result.probs is not None:
        predictions.append(
            [(result.names[result.probs.top1], float(result.probs.top1conf), [0, 0, 1, 1])]
        )
        continue
    boxes = zip(
        result.boxes.cls.tolist(),
        result.boxes.conf.tolist(),
        # Random weights can give the corners in either order.
        result.boxes.xyxyn.view(-1, 2, 2).sort(dim=1).values.flatten(1).tolist(),
        strict=True,
    )
    predictions.append([(result.names[int(label)], score, box) for label, score, box in boxes])
Path("predicted.json").write_text(json.dumps({"file": str(file), "predictions": predictions}))
