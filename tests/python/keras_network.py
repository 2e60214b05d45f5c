"""Runs a saved Keras network in PyTorch, for the few kinds of layer that the emotion model has."""

import json
from pathlib import Path
from typing import Any

import h5py
import torch
from torch import nn


class SamePadding(nn.Module):
    """TensorFlow's "same", which puts an odd pixel of padding after the picture."""

    def __init__(self, kernel: int, stride: int, value: float = 0.0) -> None:
        super().__init__()
        self.kernel, self.stride, self.value = kernel, stride, value

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        padding: list[int] = []
        for side in map(int, (images.shape[3], images.shape[2])):
            total = max(0, self.kernel - (side % self.stride or self.stride))
            padding += [total // 2, total - total // 2]
        return nn.functional.pad(images, padding, value=self.value)


def convolution(
    kernel: torch.Tensor, bias: torch.Tensor | None, stride: int, padding: str, groups: int = 1
) -> nn.Module:
    """`kernel` is [outputs, inputs of a group, height, width]."""
    outputs, inputs, size, _ = kernel.shape
    layer = nn.Conv2d(inputs * groups, outputs, size, stride, groups=groups, bias=bias is not None)
    layer.load_state_dict({"weight": kernel} | ({} if bias is None else {"bias": bias}))
    return nn.Sequential(SamePadding(size, stride), layer) if padding == "same" else layer


def to_module(kind: str, config: dict[str, Any], weights: dict[str, torch.Tensor]) -> nn.Module:
    stride = config.get("strides", [1])[0]
    match kind, config.get("activation", "linear"):
        case "Conv2D", "linear":
            kernel = weights["kernel"].permute(3, 2, 0, 1)
            return convolution(kernel, weights.get("bias"), stride, config["padding"])
        case "SeparableConv2D", "linear":
            depthwise = weights["depthwise_kernel"].permute(2, 3, 0, 1)
            pointwise = weights["pointwise_kernel"].permute(3, 2, 0, 1)
            return nn.Sequential(
                convolution(depthwise, None, stride, config["padding"], groups=len(depthwise)),
                convolution(pointwise, weights.get("bias"), 1, "valid"),
            )
        case "BatchNormalization", _:
            layer = nn.BatchNorm2d(len(weights["gamma"]), config["epsilon"])
            layer.weight.data, layer.bias.data = weights["gamma"], weights["beta"]
            layer.running_mean = weights["moving_mean"]
            layer.running_var = weights["moving_variance"]
            return layer
        case "MaxPooling2D", _ if config["padding"] == "same":
            size = config["pool_size"][0]
            return nn.Sequential(SamePadding(size, stride, -torch.inf), nn.MaxPool2d(size, stride))
        case "GlobalAveragePooling2D", _:
            return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten())
        case "Activation", "relu":
            return nn.ReLU()
        # Every layer is given the sum of its inputs, and a package's graph gives logits.
        case ("Add", _) | ("Activation", "softmax"):
            return nn.Identity()
    raise ValueError(f"there is no PyTorch form here of {kind} with {config}")


class GreyKerasNetwork(nn.Module):
    """Takes RGB, as every package's graph does, and gives its luma to the network."""

    def __init__(self, file: Path) -> None:
        super().__init__()
        self.register_buffer("luma", torch.tensor([0.299, 0.587, 0.114]).reshape(1, 3, 1, 1))
        self.layers = nn.ModuleDict()
        self.inputs: dict[str, list[str]] = {}
        with h5py.File(file) as saved:
            first, *layers = json.loads(saved.attrs["model_config"])["config"]["layers"]
            self.first = first["name"]
            for layer in layers:
                name, group = layer["name"], saved["model_weights"][layer["name"]]
                weights = {
                    Path(path.decode()).name.removesuffix(":0"): torch.tensor(group[path][:])
                    for path in group.attrs["weight_names"]
                }
                self.layers[name] = to_module(layer["class_name"], layer["config"], weights)
                self.inputs[name] = [node[0] for node in layer["inbound_nodes"][0]]

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        output = (images * self.luma).sum(1, keepdim=True)
        outputs = {self.first: output}
        for name, layer in self.layers.items():
            first, *others = (outputs[source] for source in self.inputs[name])
            output = outputs[name] = layer(sum(others, first))
        return output
