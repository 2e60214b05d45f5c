"""What a statement cost, and what its answer is worth."""

from collections import Counter
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Stats:
    """What a query cost. `calls`, `cached` and `failed` count rows by function name.

    `failed` are those that `on_error="null"` forgave, and `dollars` is what priced functions cost.
    `pictures_encoded` are the frames and crops that the image half of `find` or `ask` ran on.
    `blocks_linked` are the blocks of video whose tracks the cache lacked.
    """

    calls: Counter[str]
    cached: Counter[str]
    frames_decoded: int
    bytes_fetched: int
    bytes_loaded: int
    seconds: float
    failed: Counter[str]
    dollars: float
    pictures_encoded: int = 0
    blocks_linked: int = 0


def to_stats(fields: tuple[Any, ...]) -> Stats:
    calls, cached, frames, fetched, loaded, seconds, failed, *rest = fields
    return Stats(
        Counter(calls), Counter(cached), frames, fetched, loaded, seconds, Counter(failed), *rest
    )


@dataclass(frozen=True)
class Guarantee:
    """What an answer is worth. Its `str` says so in a sentence."""

    kind: str
    hints: list[str]
    sentence: str

    def __str__(self) -> str:
        return self.sentence
