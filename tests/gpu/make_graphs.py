"""Writes the graphs that the GPU's tests and benchmark run: FOLDER.

Their weights are random, since nothing may be fetched. Each is traced on the CPU, as a package's is.
"""

import importlib.util
import sys
import warnings
from pathlib import Path

import torch
from torch import nn


def convolution(inputs, outputs, size, stride=1):
    return [
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
    ]


class Residual(nn.Module):
    def __init__(self, inputs, width, stride, bottleneck):
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        if bottleneck:
            layers = [(inputs, width, 1), (width, width, 3, stride), (width, self.outputs, 1)]
        else:
            layers = [(inputs, width, 3, stride), (width, width, 3)]
        steps = [step for layer in layers for step in (*convolution(*layer), nn.ReLU())]
        self.body = nn.Sequential(*steps[:-1])
        same = stride == 1 and inputs == self.outputs
        self.shortcut = nn.Sequential(
            *([] if same else convolution(inputs, self.outputs, 1, stride))
        )

    def forward(self, x):
        return torch.relu(self.body(x) + self.shortcut(x))


def resnet(depths, bottleneck):
    layers = [*convolution(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    channels = 64
    for stage, depth in enumerate(depths):
        for block in range(depth):
            stride = 2 if stage > 0 and block == 0 else 1
            layers.append(Residual(channels, 64 << stage, stride, bottleneck))
            channels = layers[-1].outputs
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 1000))


class Detector(nn.Module):
    """Sixteen queries of six classes. Like real ones, it makes tensors on its input's device."""

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(3, 10)

    def forward(self, images):
        cells = nn.functional.adaptive_avg_pool2d(images, 4).flatten(2).transpose(1, 2)
        places = torch.arange(cells.shape[1], device=images.device)[:, None] / 16
        found = 4 * self.head(cells + places)
        return found[..., :6], found[..., 6:].sigmoid()


class Greedy(nn.Module):
    """Needs 30% of the GPU's memory for each image. Gives an image's mean, and the batch's size."""

    def __init__(self):
        super().__init__()
        self.bytes = int(0.3 * torch.cuda.get_device_properties(0).total_memory)

    def forward(self, images):
        scratch = torch.empty([len(images), self.bytes], dtype=torch.uint8, device=images.device)
        return torch.stack([images.mean([1, 2, 3]), scratch[:, 0].fill_(len(images)).float()], 1)


class Detr(nn.Module):
    def __init__(self):
        super().__init__()
        import transformers

        backbone = transformers.ResNetConfig(out_features=["stage4"])
        config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
        self.model = transformers.DetrForObjectDetection(config)

    def forward(self, images):
        output = self.model(pixel_values=images)
        return output.logits, output.pred_boxes


def trace(module, file):
    example = torch.randn(2, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    with torch.no_grad():
        for _ in range(3):  # Batch norms learn the scale of their inputs, which keeps logits tame.
            module(example)
        module = module.eval().to(memory_format=torch.channels_last)
        torch.jit.freeze(torch.jit.trace(module, example, check_trace=False)).save(file)


def main(folder):
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    folder.mkdir(parents=True, exist_ok=True)
    trace(resnet([2, 2, 2, 2], bottleneck=False), folder / "resnet18.pt")
    trace(resnet([3, 4, 6, 3], bottleneck=True), folder / "resnet50.pt")
    trace(Detector(), folder / "detector.pt")
    torch.jit.script(Greedy()).save(folder / "greedy.pt")
    if importlib.util.find_spec("transformers"):
        trace(Detr(), folder / "detr.pt")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
