"""Models that embed images and, if they are a CLIP or a SigLIP 2, sentences."""

import contextlib
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from viva._models.clip_vocabulary import tokenizer_from_transformers
from viva.export._graphs import write_graph
from viva.export._recipe import Recipe
from viva.export._recipes import describe_processor
from viva.export._variants import VariantRecipe

SENTENCEPIECE_FILES = {"sentencepiece": "tokenizer.model", "tokenizer": "tokenizer_config.json"}


class _Pooled(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, projection: torch.nn.Module | None = None) -> None:
        super().__init__()
        self.model = model
        self.projection = projection or torch.nn.Identity()

    def forward(self, images: torch.Tensor) -> Any:
        return self.projection(self.model(pixel_values=images).pooler_output)


class _PooledText(_Pooled):
    def forward(self, tokens: torch.Tensor) -> Any:
        return self.projection(self.model(input_ids=tokens.long()).pooler_output).reshape(1, -1)


@contextlib.contextmanager
def _linear_layers_on_matrices(module: torch.nn.Module) -> Iterator[None]:
    """For one sentence at a time. A layer is then exported as a Gemm, which reads its weights as the
    checkpoint has them, and otherwise it would need a transposed copy."""
    with contextlib.ExitStack() as hooks:
        for layer in module.modules():
            if isinstance(layer, torch.nn.Linear):
                hooks.enter_context(
                    layer.register_forward_pre_hook(lambda _, x: x[0].reshape(-1, x[0].shape[-1]))
                )
                hooks.enter_context(layer.register_forward_hook(lambda _, x, y: y[None]))
        yield


@dataclass
class EmbeddingRecipe:
    """For a CLIP, a SigLIP 2 or a DINOv2 of `transformers`, and its image processor.

    `tokenizer` is a CLIP's, or for SigLIP 2 the Path of a folder that has SENTENCEPIECE_FILES.
    """

    model: Any
    processor: Any
    tokenizer: Any = None
    variant: str | None = None  # The image encoder's variant; see VariantRecipe.
    cuda: bool = field(default_factory=torch.cuda.is_available)  # As in Recipe.

    def write(self, folder: Path) -> dict[str, Any]:
        model = self.model.eval()
        images = (
            _Pooled(model.vision_model, getattr(model, "visual_projection", None))
            if self.tokenizer
            else _Pooled(model)
        )
        preprocessing = describe_processor(self.processor)
        if isinstance(self.tokenizer, Path):
            preprocessing["in_bytes"] = True  # Rounding moves SigLIP's cosines by up to 0.01.
        recipe = Recipe(
            images.eval(),
            "embedding",
            preprocessing,
            [],
            batch_size=8,
            cuda=self.cuda,
        )
        with torch.inference_mode():
            dimensions = images(recipe.example_input(1)).shape[1]
        written = VariantRecipe(recipe, self.variant) if self.variant else recipe
        fields = written.write(folder) | {"dimensions": dimensions}
        del fields["labels"], fields["scoring"]
        if self.tokenizer:
            fields["graphs"]["text"] = self._write_text_encoder(folder / "text")
            fields["files"] = self._write_tokenizer(folder)
        return fields

    def _write_text_encoder(self, stem: Path) -> dict[str, Any]:
        config = self.model.config.text_config
        # A CLIP reads its result at the first end token, which is the last of its vocabulary.
        example, other = (torch.full((1, self._length), config.vocab_size - 1.0) for _ in range(2))
        example[0, :3], other[0, :5] = torch.arange(3, 6), torch.arange(7, 12)
        projection = getattr(self.model, "text_projection", None)
        module = _PooledText(self.model.text_model, projection).eval()
        with _linear_layers_on_matrices(module):
            return write_graph(module, stem, (example,), (other,))

    def _write_tokenizer(self, folder: Path) -> dict[str, str]:
        if not isinstance(self.tokenizer, Path):
            (folder / "tokenizer.json").write_text(
                tokenizer_from_transformers(self.tokenizer, self._length)
            )
            return {"tokenizer": "tokenizer.json"}
        for name in SENTENCEPIECE_FILES.values():
            shutil.copyfile(self.tokenizer / name, folder / name)
        return SENTENCEPIECE_FILES

    @property
    def _length(self) -> int:
        return int(self.model.config.text_config.max_position_embeddings)
