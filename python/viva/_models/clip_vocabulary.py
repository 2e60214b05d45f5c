"""Writes CLIP's vocabulary as the engine's tokenizer reads it; docs/models.md describes the file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

FILE = "clip_tokenizer.json"


def _describe(
    ids: Mapping[str, int], merges: Iterable[Sequence[str]], start: str, end: str, length: int
) -> str:
    # A byte-level tokenizer spells each byte that is no visible letter of Latin-1 as one after it.
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    letters = [chr(byte if byte in visible else next(spare)) for byte in range(256)]
    vocabulary = {
        "bytes": [ids[letter] for letter in letters],
        "last_bytes": [ids[letter + "</w>"] for letter in letters],
        "merges": [[ids[left], ids[right], ids[left + right]] for left, right in merges],
        "start": ids[start],
        "end": ids[end],
        "length": length,
    }
    return json.dumps(vocabulary)


def tokenizer_from_transformers(tokenizer: Any, length: int) -> str:
    """The file's text, from a CLIP's tokenizer."""
    bpe = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    return _describe(bpe["vocab"], bpe["merges"], tokenizer.bos_token, tokenizer.eos_token, length)


def tokenizer_from_hub(snapshot: Path, manifest: dict[str, Any]) -> str:
    """The file's text, from the hub's vocab.json and merges.txt."""
    ids = json.loads((snapshot / "vocab.json").read_bytes())
    _version, *lines = (snapshot / "merges.txt").read_text("utf-8").rstrip("\n").split("\n")
    merges = (line.split(" ") for line in lines)
    return _describe(ids, merges, "<|startoftext|>", "<|endoftext|>", manifest["tokens"])
