"""NAME FORMAT IMAGE...: exports a model with random weights here, and writes what it predicts."""

import json
import sys
from pathlib import Path

import torch
from ultralytics import YOLO

name, export_format, *images = sys.argv[1:]
torch.manual_seed(0)
model = YOLO(f"{name}.yaml")
model.model.names = {i: f"kind {i}'s" for i in model.model.names}
# Fresh weights give one answer everywhere. Statistics of noise, and livelier last layers, do not.
for layer in model.model.modules():
    if isinstance(layer, torch.nn.BatchNorm2d):
        layer.momentum = 1.0
model.model.train()(torch.nn.functional.interpolate(torch.rand(4, 3, 32, 32), scale_factor=10))
for key, weights in model.model.model[-1].named_parameters():
    if "cv3" in key and key.endswith(".2.bias"):
        weights.data[:] = -3
    if key == "linear.weight":
        weights.data *= 30
file = model.export(format=export_format, imgsz=224 if "cls" in name else 320, simplify=False)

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
        result.boxes.xyxyn.tolist(),
        strict=True,
    )
    predictions.append([(result.names[int(label)], score, box) for label, score, box in boxes])
Path("predicted.json").write_text(json.dumps({"file": str(file), "predictions": predictions}))
