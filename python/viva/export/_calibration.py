"""Calibration images for int8 quantisation, synthesised from the classifier alone."""

import copy

import torch

from viva.export._recipe import Recipe

_PICTURES = 12
_STEPS = 20


def synthesize_pictures(recipe: Recipe) -> torch.Tensor:
    """Shapes, changed until the model sees an object in each, with the statistics it was trained on.

    Shapes alone overdrive the first layers and leave the last ones idle, so that 8 bits are too
    coarse for the former and clip the latter.
    """
    model = copy.deepcopy(recipe.module).requires_grad_(False)
    mean, std = (torch.tensor(recipe.preprocessing[key])[:, None, None] for key in ("mean", "std"))
    pictures = (0.6 * (_draw_shapes(recipe) - mean) / std).contiguous(
        memory_format=torch.channels_last
    )
    classes = torch.linspace(0, len(recipe.labels) - 1, _PICTURES).long()
    mismatches: list[torch.Tensor] = []

    def compare(layer: torch.nn.BatchNorm2d, inputs: tuple[torch.Tensor]) -> None:
        spread, centre = torch.std_mean(inputs[0], (0, 2, 3))
        distance = (centre - layer.running_mean) ** 2 + (spread - layer.running_var.sqrt()) ** 2
        mismatches.append((distance / (layer.running_var + 1e-3)).mean())

    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.register_forward_pre_hook(compare)
    optimizer = torch.optim.Adam([pictures.requires_grad_()], lr=0.1)
    for _ in range(_STEPS):
        mismatches.clear()
        optimizer.zero_grad()
        with torch.enable_grad():
            (
                torch.nn.functional.cross_entropy(model(pictures), classes) + sum(mismatches)
            ).backward()
        optimizer.step()
        pictures.data.clamp_(-mean / std, (1 - mean) / std)
    return pictures.detach()


def _draw_shapes(recipe: Recipe) -> torch.Tensor:
    """Ellipses of all sizes that hide one another, as things in a photograph do."""
    _, _, height, width = recipe.example_input(1).shape
    random = torch.Generator().manual_seed(0)
    y, x = torch.meshgrid(torch.linspace(0, 1, height), torch.linspace(0, 1, width), indexing="ij")
    pictures = torch.rand(_PICTURES, 3, 1, 1, generator=random)
    for rank in range(1, 200):
        across, down, shape, grey = torch.rand(4, _PICTURES, 1, 1, 1, generator=random)
        colour = grey + 0.2 * torch.randn(_PICTURES, 3, 1, 1, generator=random)
        distance = ((x - across) * (0.3 + shape)) ** 2 + ((y - down) * (1.3 - shape)) ** 2
        pictures = torch.where(distance < 0.25 / rank**1.2, colour.clamp(0, 1), pictures)
    return pictures
