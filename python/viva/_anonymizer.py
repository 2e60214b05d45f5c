"""Removes names, folders and embeddings from the text of a redacted export."""

import re
from collections.abc import Iterable

REDACTED = "[redacted]"

_ANY_FOLDER = r"(?<![\w.])(?:[a-z][a-z0-9+.-]*:/)?/(?:[^\s/]+/)+"
# Sixteen numbers in a row are taken for an embedding.
_EMBEDDING = r"(?<![\d.])(?:-?\d+(?:\.\d+)?(?:e[-+]?\d+)?,\s*){15,}[-+\d.e]+"


class Anonymizer:
    """Takes people's names, the labels of what is blurred, folders and embeddings out of text."""

    def __init__(self, names: Iterable[str], labels: Iterable[str], folders: Iterable[str]) -> None:
        known = [rf"{re.escape(x[:-1])}(?:/|(?![\w.-]))" for x in _longest_first(folders) if x[1:]]
        secrets = [
            *map(_spellings, _longest_first(names)),
            *(rf"(?<!\w){re.escape(label)}(?!\w)" for label in _longest_first(labels)),
        ]
        self._folders = re.compile("|".join([*known, _ANY_FOLDER]))
        self._secrets = re.compile("|".join([_EMBEDDING, *secrets]))

    def __call__(self, text: str) -> str:
        return self._secrets.sub(REDACTED, self._folders.sub("", text))


def _longest_first(texts: Iterable[str]) -> list[str]:
    return sorted(filter(str.strip, texts), key=len, reverse=True)


def _spellings(name: str) -> str:
    """File names write Jane Roe as jane_roe or JaneRoe, and some scripts put no space around it."""
    words = re.findall(r"[^\W_]+", name) or [name]
    letters = r"[\W_]*".join(map(re.escape, words))
    return rf"(?i:(?<![a-z]){letters}(?![a-z]))"
