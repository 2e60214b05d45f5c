"""Writes CLIP's vocabulary as the engine's tokenizer reads it; docs/models.md describes the file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

FILE = "clip_tokenizer.json"


def describe_vocabulary(
    ids: Mapping[str, int], merges: Iterable[Sequence[str]], length: int
) -> dict[str, Any]:
    # A byte-level tokenizer spells each byte that is no visible letter of Latin-1 as one after it.
    visible = {*range(33, 127), *range(161, 173), *range(174, 256)}
    spare = iter(range(256, 512))
    letters = [chr(byte if byte in visible else next(spare)) for byte in range(256)]
    return {
        "bytes": [ids[letter] for letter in letters],
        "last_bytes": [ids[letter + "</w>"] for letter in letters],
        "merges": [[ids[left], ids[right], ids[left + right]] for left, right in merges],
        "start": ids["<|startoftext|>"],
        "end": ids["<|endoftext|>"],
        "length": length,
    }


def tokenizer_from_hub(snapshot: Path, manifest: dict[str, Any]) -> str:
    """The file's text, from the hub's vocab.json and merges.txt."""
    ids = json.loads((snapshot / "vocab.json").read_bytes())
    _version, *lines = (snapshot / "merges.txt").read_text("utf-8").rstrip("\n").split("\n")
    merges = (line.split(" ") for line in lines)
    return json.dumps(describe_vocabulary(ids, merges, manifest["tokens"]))
