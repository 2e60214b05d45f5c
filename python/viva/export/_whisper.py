"""Cuts Whisper into the two graphs that the engine decodes with; docs/speech.md describes them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from viva._errors import FunctionError
from viva.export._graphs import write_graph

# The engine's spectrogram: the rate, the window, the hop and the seconds in a block.
_SPECTROGRAM = (16_000, 400, 160, 30)


class _Encoder(torch.nn.Module):
    """From a spectrogram to the keys and the values that each layer of the decoder attends to.

    They are apart, since ONNX Runtime would copy them out of one tensor for every token.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model.model.encoder
        self.heads = model.config.decoder_attention_heads
        self.projections = torch.nn.ModuleList(
            projection
            for layer in model.model.decoder.layers
            for projection in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        )

    def forward(self, spectrogram: torch.Tensor) -> tuple[torch.Tensor, ...]:
        states = self.encoder(spectrogram[None]).last_hidden_state[0]
        return tuple(
            project(states).reshape(1, len(states), self.heads, -1).transpose(1, 2)
            for project in self.projections
        )


class _Decoder(torch.nn.Module):
    """Takes one token. Gives the scores of the next, and the row to add to `past`."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.decoder = model.model.decoder
        self.output = model.proj_out
        self.heads = model.config.decoder_attention_heads
        self.head_width = model.config.d_model // self.heads

    def forward(
        self, token_and_place: torch.Tensor, past: torch.Tensor, *sound: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        token, place = token_and_place.long().split(1)
        state = self.decoder.embed_tokens(token) + self.decoder.embed_positions.weight[place]
        present = []
        for i, layer in enumerate(self.decoder.layers):
            own, normed = layer.self_attn, layer.self_attn_layer_norm(state)
            present += [own.k_proj(normed), own.v_proj(normed)]
            keys, values = (
                self._by_head(torch.cat([past[:, j], present[j]])) for j in (2 * i, 2 * i + 1)
            )
            state = state + self._attend(own, normed, keys, values)
            normed = layer.encoder_attn_layer_norm(state)
            state = state + self._attend(layer.encoder_attn, normed, sound[2 * i], sound[2 * i + 1])
            state = state + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(state))))
        return self.output(self.decoder.layer_norm(state))[0], torch.cat(present)

    def _by_head(self, rows: torch.Tensor) -> torch.Tensor:
        return rows.reshape(1, -1, self.heads, self.head_width).transpose(1, 2)

    def _attend(
        self, attention: Any, state: torch.Tensor, keys: torch.Tensor, values: torch.Tensor
    ) -> torch.Tensor:
        queries = self._by_head(attention.q_proj(state) * self.head_width**-0.5)
        mixed = (queries @ keys.transpose(2, 3)).softmax(-1) @ values
        return attention.out_proj(mixed.reshape(1, -1))


@dataclass
class WhisperRecipe:
    """For a Whisper of `transformers`, and its processor."""

    model: Any
    processor: Any

    def write(self, folder: Path) -> dict[str, Any]:
        model, features = self.model.float().eval(), self.processor.feature_extractor
        found = (features.sampling_rate, features.n_fft, features.hop_length, features.chunk_length)
        if found != _SPECTROGRAM:
            raise FunctionError("its spectrogram is not that of Whisper")
        tokens = self._tokens()
        words = self.processor.tokenizer.convert_ids_to_tokens(range(tokens["end"]))
        (folder / "words.json").write_text(json.dumps(words, ensure_ascii=False), encoding="utf-8")
        return {
            "task": "speech",
            "graphs": _write_both(model, folder),
            "files": {"words": "words.json"},
            "batch_size": 1,
            "thresholds": {"floor": 0.0},
            "mel_bands": model.config.num_mel_bins,
            "max_tokens": model.config.max_target_positions,
            "tokens": tokens,
        }

    def _tokens(self) -> dict[str, Any]:
        config = self.model.generation_config
        if getattr(config, "no_timestamps_token_id", None) is None:
            raise FunctionError("its generation_config.json does not say which tokens are times")
        tokens = {
            "count": self.model.config.vocab_size,
            "start": config.decoder_start_token_id,
            "end": config.eos_token_id,
            "no_speech": config.no_timestamps_token_id - 1,
            "first_time": config.no_timestamps_token_id + 1,
            "never": sorted({*(config.suppress_tokens or []), config.no_timestamps_token_id}),
        }
        if getattr(config, "is_multilingual", False):
            tokens["languages"] = sorted(config.lang_to_id.values())
            tokens["transcribe"] = config.task_to_id["transcribe"]
        return tokens


def _write_both(model: Any, folder: Path) -> dict[str, dict[str, Any]]:
    config = model.config
    encoder, decoder = _Encoder(model).eval(), _Decoder(model).eval()
    shape = (2, config.num_mel_bins, 2 * config.max_source_positions)
    example, other = torch.rand(shape, generator=torch.Generator().manual_seed(0))

    # Token by token, the two must come to what the model itself gives for all tokens at once.
    tokens = [config.decoder_start_token_id, 100, 200, 300]
    past = torch.zeros(0, 2 * config.decoder_layers, config.d_model)
    steps = []
    with torch.no_grad():
        sound = encoder(example)
        for place, token in enumerate(tokens):
            steps.append((torch.tensor([token, place]).float(), past, *sound))
            scores, present = decoder(*steps[-1])
            past = torch.cat([past, present[None]])
        expected = model(example[None], decoder_input_ids=torch.tensor([tokens])).logits[0, -1]
    if not torch.allclose(scores, expected, atol=0.01):
        raise FunctionError("it does not decode as Whisper does")
    return {
        "encoder": write_graph(encoder, folder / "encoder", (example,), (other,)),
        "decoder": write_graph(decoder, folder / "decoder", steps[-1], steps[0]),
    }
