"""Cuts SmolVLM into the two graphs that `ask` and `caption` run; docs/ask.md describes them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from viva._errors import FunctionError
from viva.export._graphs import Inputs, write_graph

_LANCZOS = 1  # As Pillow numbers its filters.
# The prompts and the threshold were chosen by measuring the default; see benchmarks/ask.py.
_PROMPTS = {
    "yes_or_no": "{question} Answer yes or no.",
    "choices": "Question: {question}\nChoices:\n{choices}\nAnswer with the letter.",
    "before_letter": " Answer:",
}
_LEAST_FOR_YES = 0.55
_MAX_NEW_TOKENS = 128


class _ImageTokens(torch.nn.Module):
    """From square pictures to their image tokens, as one row for each picture."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.vision = model.model.vision_model
        self.connector = model.model.connector

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        # The model's own embedding searches for each patch's place, which a whole square spares.
        embeddings = self.vision.embeddings
        patches = embeddings.patch_embedding(images).flatten(2).transpose(1, 2)
        states = self.vision.encoder(patches + embeddings.position_embedding.weight)
        tokens: torch.Tensor = self.connector(self.vision.post_layernorm(states.last_hidden_state))
        return tokens.flatten(1)


class _Decoder(torch.nn.Module):
    """Takes new tokens. Gives the logits of the next, and the rows to add to `past`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.text = model.model.text_model
        self.output = model.lm_head
        config = model.config.text_config
        self.heads, self.key_heads = config.num_attention_heads, config.num_key_value_heads
        self.head_width = self.text.layers[0].self_attn.head_dim

    def forward(
        self, tokens: torch.Tensor, vectors: torch.Tensor, past: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        words = self.text.embed_tokens(tokens.clamp(min=0).long())
        state = torch.where(tokens[:, None] < 0, vectors, words)
        places = torch.arange(past.shape[0] + tokens.shape[0]).float()
        new_places = places[past.shape[0] :, None]
        mask = torch.where(places > new_places, -torch.inf, 0.0)
        angles = new_places[:, None] * self.text.rotary_emb.inv_freq
        cos = torch.cat([angles.cos(), angles.cos()], -1)
        sin = torch.cat([-angles.sin(), angles.sin()], -1)

        def rotated(rows: torch.Tensor, heads: int) -> torch.Tensor:
            rows = rows.reshape(-1, heads, self.head_width)
            return rows * cos + rows.roll(self.head_width // 2, 2) * sin

        present = []
        for i, layer in enumerate(self.text.layers):
            own, normed = layer.self_attn, layer.input_layernorm(state)
            present += [rotated(own.k_proj(normed), self.key_heads).flatten(1), own.v_proj(normed)]
            keys, values = (torch.cat([past[:, j], present[j]]) for j in (2 * i, 2 * i + 1))
            queries = rotated(own.q_proj(normed), self.heads) * own.scaling
            state = state + own.o_proj(self._attend(queries, keys, values, mask))
            state = state + layer.mlp(layer.post_attention_layernorm(state))
        return self.output(self.text.norm(state[-1:]))[0], torch.stack(present, 1)

    def _attend(
        self, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor
    ) -> torch.Tensor:
        """Several heads of queries share one head of keys and values."""
        group = self.heads // self.key_heads
        queries = queries.reshape(-1, self.key_heads, group, self.head_width).permute(1, 2, 0, 3)
        keys = keys.reshape(-1, self.key_heads, 1, self.head_width).permute(1, 2, 3, 0)
        values = values.reshape(-1, self.key_heads, 1, self.head_width).permute(1, 2, 0, 3)
        mixed = (queries @ keys + mask).softmax(-1) @ values
        return mixed.permute(2, 0, 1, 3).reshape(-1, self.heads * self.head_width)


@dataclass
class SmolVlmRecipe:
    """For a SmolVLM of `transformers`, its image processor and its tokenizer."""

    model: Any
    processor: Any
    tokenizer: Any

    def write(self, folder: Path) -> dict[str, Any]:
        model = self.model.float().eval()
        config = model.config.text_config
        if config.model_type != "llama" or config.rope_parameters["rope_type"] != "default":
            raise FunctionError("its language model is not that of SmolVLM")
        if self.processor.resample != _LANCZOS:
            raise FunctionError("its processor does not resize as that of SmolVLM does")
        side = model.config.vision_config.image_size
        encoder, decoder = _ImageTokens(model).eval(), _Decoder(model).eval()
        shape = {
            "width": config.hidden_size,
            "layers": config.num_hidden_layers,
            "key_width": decoder.key_heads * decoder.head_width,
        }
        image = torch.rand(1, 3, side, side, generator=torch.Generator().manual_seed(0))
        with torch.no_grad():
            image_tokens = encoder(image).reshape(-1, config.hidden_size)
            tokens = self._tokens(len(image_tokens))
            prompt = tokens["before"] + tokens["picture"] + tokens["after"]
            steps, logits = _decode(decoder, shape, prompt, tokens["image"], image_tokens)
            expected = model(torch.tensor([prompt]), pixel_values=image[None]).logits[0, -1]
        if not torch.allclose(logits, expected, atol=0.01):
            raise FunctionError("it does not decode as SmolVLM does")
        self.tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"))
        return {
            "task": "question_answering",
            "graphs": {
                "main": write_graph(encoder, folder / "model", (image,), (image.flip(2),)),
                "decoder": write_graph(decoder, folder / "decoder", steps[1], steps[0]),
            },
            "files": {"tokenizer": "tokenizer.json"},
            "batch_size": 1,
            "thresholds": {"floor": 0.0, "default": _LEAST_FOR_YES},
            "preprocessing": {
                "resize": {"width": side, "height": side},
                "filter": "lanczos",
                "mean": list(self.processor.image_mean),
                "std": list(self.processor.image_std),
            },
            "first_long_side": self.processor.size["longest_edge"]
            if self.processor.do_resize
            else 0,
            "decoder": shape,
            "tokens": tokens,
            "prompts": _PROMPTS,
            "max_new_tokens": _MAX_NEW_TOKENS,
        }

    def _tokens(self, image_tokens: int) -> dict[str, Any]:
        def encode(text: str) -> list[int]:
            return list(self.tokenizer.encode(text, add_special_tokens=False))

        edge = "<fake_token_around_image>"
        single = {"image": "<image>", "end": "<end_of_utterance>", "yes": " Yes", "no": " No"}
        if any(len(encode(text)) != 1 for text in (edge, *single.values())):
            raise FunctionError("its tokenizer is not that of SmolVLM")
        return {name: encode(text)[0] for name, text in single.items()} | {
            "count": self.model.config.text_config.vocab_size,
            "before": encode("<|im_start|>User:"),
            "picture": encode(f"{edge}<global-img>{'<image>' * image_tokens}{edge}"),
            "after": encode("<end_of_utterance>\nAssistant:"),
        }


def _decode(
    decoder: _Decoder, shape: dict[str, int], prompt: list[int], image: int, vectors: torch.Tensor
) -> tuple[list[Inputs], torch.Tensor]:
    """Run the prompt in two steps that differ in every size. Give them, and the last logits."""
    tokens = torch.tensor([-1.0 if token == image else float(token) for token in prompt])
    rows = torch.zeros(len(prompt), shape["width"])
    rows[tokens < 0] = vectors
    past = torch.zeros(0, 2 * shape["layers"], shape["key_width"])
    steps: list[Inputs] = []
    for new in (slice(-3), slice(-3, None)):
        steps.append((tokens[new], rows[new], past))
        logits, present = decoder(*steps[-1])
        past = torch.cat([past, present])
    return steps, logits
