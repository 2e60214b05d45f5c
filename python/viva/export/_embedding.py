"""Models that embed images and, if they are a CLIP, sentences."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from viva.export._graphs import write_graph
from viva.export._recipe import Recipe
from viva.export._recipes import describe_processor
from viva.export._variants import VariantRecipe


class _Pooled(torch.nn.Module):
    def __init__(self, model: torch.nn.Module, projection: torch.nn.Module | None = None) -> None:
        super().__init__()
        self.model = model
        self.projection = projection or torch.nn.Identity()

    def forward(self, images: torch.Tensor) -> Any:
        return self.projection(self.model(pixel_values=images).pooler_output)


class _PooledText(_Pooled):
    def forward(self, tokens: torch.Tensor) -> Any:
        return self.projection(self.model(input_ids=tokens.long()).pooler_output)


@dataclass
class EmbeddingRecipe:
    """For a CLIP or a DINOv2 of `transformers`, its image processor, and a CLIP's tokenizer."""

    model: Any
    processor: Any
    tokenizer: Any = None
    variant: str | None = None  # The image encoder's variant; see VariantRecipe.
    cuda: bool = field(default_factory=torch.cuda.is_available)  # As in Recipe.

    def write(self, folder: Path) -> dict[str, Any]:
        model = self.model.eval()
        images = (
            _Pooled(model.vision_model, model.visual_projection)
            if self.tokenizer
            else _Pooled(model)
        )
        recipe = Recipe(
            images.eval(),
            "embedding",
            describe_processor(self.processor),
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
            (folder / "tokenizer.json").write_text(json.dumps(self._describe_tokenizer()))
            fields["files"] = {"tokenizer": "tokenizer.json"}
        return fields

    def _write_text_encoder(self, stem: Path) -> dict[str, Any]:
        def tokens(text: str) -> tuple[torch.Tensor]:
            ids = self.tokenizer(text).input_ids
            return (torch.tensor([ids + ids[-1:] * (self._length - len(ids))]).float(),)

        module = _PooledText(self.model.text_model, self.model.text_projection).eval()
        return write_graph(module, stem, tokens("a dog"), tokens("a red bus at night"))

    @property
    def _length(self) -> int:
        return int(self.model.config.text_config.max_position_embeddings)

    def _describe_tokenizer(self) -> dict[str, Any]:
        bpe = json.loads(self.tokenizer.backend_tokenizer.to_str())["model"]
        ids = bpe["vocab"]
        # A byte-level tokenizer spells each byte that is no visible letter of Latin-1 as one after it.
        visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
        spare = iter(range(256, 512))
        letters = [chr(byte if byte in visible else next(spare)) for byte in range(256)]
        return {
            "bytes": [ids[letter] for letter in letters],
            "last_bytes": [ids[letter + "</w>"] for letter in letters],
            "merges": [[ids[left], ids[right], ids[left + right]] for left, right in bpe["merges"]],
            "start": self.tokenizer.bos_token_id,
            "end": self.tokenizer.eos_token_id,
            "length": self._length,
        }
