"""Detectors that are told in words what to look for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from viva._models import clip_vocabulary
from viva.export._graphs import write_graph
from viva.export._recipe import Recipe
from viva.export._recipes import describe_processor
from viva.export._variants import VariantRecipe

# docs/find.md gives the measurements behind these.
_THRESHOLDS = {"floor": 0.02, "default": 0.2}


class _Patches(torch.nn.Module):
    """Gives each patch's unit embedding, shift, scale and box, with the patches end to end."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision = model.owlvit.vision_model
        self.layer_norm = model.layer_norm
        self.class_head = model.class_head
        self.box_head = model.box_head
        self.box_bias = torch.nn.Buffer(model.box_bias)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        tokens = self.vision.post_layernorm(self.vision(pixel_values=images).last_hidden_state)
        patches = self.layer_norm(tokens[:, 1:] * tokens[:, :1])
        head = self.class_head
        numbers = [
            torch.nn.functional.normalize(head.dense0(patches), dim=-1),
            head.logit_shift(patches),
            head.elu(head.logit_scale(patches)) + 1,
            torch.sigmoid(self.box_head(patches) + self.box_bias),
        ]
        return torch.cat(numbers, dim=-1).flatten(1)


class _Phrase(torch.nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.text = model.owlvit.text_model
        self.projection = model.owlvit.text_projection

    def forward(self, tokens: torch.Tensor) -> Any:
        return self.projection(self.text(input_ids=tokens.long()).pooler_output)


@dataclass
class PhraseDetectorRecipe:
    """For an OWL-ViT of `transformers`, and its processor."""

    model: Any
    processor: Any
    variant: str | None = None  # The image half's variant; see VariantRecipe.
    cuda: bool = field(default_factory=torch.cuda.is_available)  # As in Recipe.

    def write(self, folder: Path) -> dict[str, Any]:
        model = self.model.eval()
        recipe = Recipe(
            _Patches(model).eval(),
            "phrase_detection",
            describe_processor(self.processor.image_processor),
            [],
            thresholds=_THRESHOLDS,
            cuda=self.cuda,
        )
        fields = (VariantRecipe(recipe, self.variant) if self.variant else recipe).write(folder)
        del fields["labels"], fields["scoring"]
        examples = self._tokens("a dog"), self._tokens("a red bus at night")
        fields["graphs"]["text"] = write_graph(_Phrase(model).eval(), folder / "text", *examples)
        vocabulary = clip_vocabulary.tokenizer_from_transformers(
            self.processor.tokenizer, self._length
        )
        (folder / clip_vocabulary.FILE).write_text(vocabulary)
        return fields | {
            "patches": len(model.box_bias),
            "dimensions": model.class_head.dense0.out_features,
            "tokens": self._length,
            "files": {"tokenizer": clip_vocabulary.FILE},
        }

    @property
    def _length(self) -> int:
        return int(self.model.config.text_config.max_position_embeddings)

    def _tokens(self, text: str) -> tuple[torch.Tensor]:
        ids = self.processor.tokenizer(text).input_ids
        return (torch.tensor([ids + ids[-1:] * (self._length - len(ids))]).float(),)
