"""SmolVLM as `transformers` runs it, with the prompts that docs/ask.md gives."""

import string

import torch
import transformers
from huggingface_hub import snapshot_download

from viva._models.package import read_manifest, write_manifest
from viva.export import SmolVlmRecipe, write_package

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
REVISION = "d039ab0d4b9311b617e8ffec1d06c8464364aeb3"


class Reference:
    def __init__(self, model, processor, max_new_tokens):
        self.model, self.processor, self.max_new_tokens = model.eval(), processor, max_new_tokens

    @classmethod
    def real(cls):
        model = transformers.AutoModelForImageTextToText.from_pretrained(
            SMOLVLM, revision=REVISION, dtype=torch.float32
        )
        return cls(model, _processor(), 128)

    @classmethod
    def tiny(cls, folder):
        """Random weights with the real tokenizer, as a package too. Any other token shows."""
        torch.manual_seed(0)
        layers = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2}
        layers |= {"num_attention_heads": 4, "initializer_range": 0.3}
        config = transformers.Idefics3Config(
            vision_config=layers | {"image_size": 64, "patch_size": 16},
            text_config=layers
            | {"model_type": "llama", "vocab_size": 49280, "num_key_value_heads": 2},
            image_token_id=49190,
            pad_token_id=2,
        )
        model = transformers.Idefics3ForConditionalGeneration(config)
        model.generation_config.eos_token_id = 49279
        processor = _processor()
        processor.image_seq_len = 4
        processor.image_processor.max_image_size = {"longest_edge": 64}
        processor.image_processor.size.longest_edge = 200
        write_package(SmolVlmRecipe(model, processor.image_processor, processor.tokenizer), folder)
        write_manifest(read_manifest(folder) | {"max_new_tokens": 6}, folder)
        return cls(model, processor, 6)

    def yes(self, pictures, question):
        prompt = f"{question} Answer yes or no."
        return float(self._logits(pictures, prompt, "", [" Yes", " No"]).softmax(0)[0])

    def choose(self, pictures, question, choices):
        """Each choice's probability."""
        choices = sorted(choices)
        letters = string.ascii_uppercase[: len(choices)]
        total = dict.fromkeys(choices, 0.0)
        for first in range(len(choices)):
            order = choices[first:] + choices[:first]
            lines = "".join(f"{a}. {b}\n" for a, b in zip(letters, order, strict=True))
            prompt = f"Question: {question}\nChoices:\n{lines}Answer with the letter."
            logits = self._logits(pictures, prompt, " Answer:", [f" {x}" for x in letters])
            for choice, logit in zip(order, logits.tolist(), strict=True):
                total[choice] += logit / len(choices)
        shares = torch.tensor(list(total.values())).softmax(0).tolist()
        return dict(zip(choices, shares, strict=True))

    def caption(self, pictures, prompt):
        inputs = self._inputs(pictures, prompt, "")
        tokens = self.model.generate(**inputs, max_new_tokens=self.max_new_tokens, do_sample=False)
        reply = tokens[0, inputs["input_ids"].shape[1] :]
        return self.processor.decode(reply, skip_special_tokens=True).strip(string.whitespace)

    def _logits(self, pictures, prompt, reply, words):
        with torch.no_grad():
            logits = self.model(**self._inputs(pictures, prompt, reply), logits_to_keep=1).logits
        return logits[0, -1, [self.processor.tokenizer.encode(word)[0] for word in words]]

    def _inputs(self, pictures, prompt, reply):
        """The user's text goes in as plain text, where the template has a special token for it."""
        marker = "<empty_output>"
        content = [{"type": "image"}] * len(pictures) + [{"type": "text", "text": marker}]
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self.processor(text=chat + reply, images=[pictures], return_tensors="pt")
        tokenizer, tokens = self.processor.tokenizer, inputs["input_ids"][0].tolist()
        place = tokens.index(tokenizer.convert_tokens_to_ids(marker))
        tokens[place : place + 1] = tokenizer.encode(prompt, split_special_tokens=True)
        return {"input_ids": torch.tensor([tokens]), "pixel_values": inputs["pixel_values"]}


def _processor():
    files = snapshot_download(SMOLVLM, revision=REVISION, allow_patterns=["*.json", "merges.txt"])
    return transformers.AutoProcessor.from_pretrained(files, do_image_splitting=False)
