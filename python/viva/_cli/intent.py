"""Tells from its form what `viva find` was given: a label, a thing, a question or a scene."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto

from viva._errors import QueryError


class Kind(Enum):
    LABEL = auto()
    THING = auto()
    QUESTION = auto()
    SCENE = auto()
    EXAMPLE = auto()  # A photo or a clip.


@dataclass(frozen=True)
class Intent:
    kind: Kind
    text: str


_MOST_WORDS_OF_A_THING = 3
_ARTICLE = re.compile(r"^(an?|the|some|any) ", re.IGNORECASE)
_WHERE = re.compile(r"where(?: is| are|'s) (.+?)\??", re.IGNORECASE)
_WHO = re.compile(r"who (.+?)\??", re.IGNORECASE)
_OPEN_QUESTION = re.compile(r"(what|which|how|why|when|where|whose)\b(.*\?| (is|are|do|does)\b.*)")
_CLOSED_QUESTION = re.compile(r"(is|are|was|were|do|does|did|has|have|can you) .+|.+[?？؟]")
# These relate a thing to others or say what it does, which a detector of things does not see.
_RELATION = re.compile(
    r"\b(in|on|at|by|near|with|without|under|over|behind|beside|between|next|inside|outside|above"
    r"|below|from|into|through|across|and|or|no|not|is|are|an?|the)\b"
    r"| (?!(build|paint|ceil|earr|open|cloth|park|din|wedd|str|sw|spr)ing)\w{2,}ing\b"
)
_SINGULARS = (("people", "person"), ("mice", "mouse"), ("ives", "ife"), ("s", ""), ("es", ""))


def intent_of(typed: str, labels: Callable[[], Iterable[str]]) -> Intent:
    """`labels` gives the detector's, and is called only for what may be one."""
    text = " ".join(typed.split())
    if not text:
        raise QueryError("say what to find, as in: viva find bus clips/")
    if place := _WHERE.fullmatch(text):
        text = place[1]
    elif person := _WHO.fullmatch(text):
        return Intent(Kind.QUESTION, f"Is there someone who {person[1]}?")
    elif _OPEN_QUESTION.fullmatch(text.lower()):
        raise QueryError(
            f"find keeps the moments in which the answer is yes, and {text!r} is no question of yes "
            "or no; ask one such as 'Is the gate open?'"
        )
    elif _CLOSED_QUESTION.fullmatch(text.lower()):
        return Intent(Kind.QUESTION, text)
    noun = _ARTICLE.sub("", text).lower().rstrip(".")
    if len(noun.split()) > _MOST_WORDS_OF_A_THING:
        return Intent(Kind.SCENE, text)
    known = {label.lower(): label for label in labels()}
    for spelling in _spellings(noun):
        if spelling in known:
            return Intent(Kind.LABEL, known[spelling])
    # The model that finds things reads only English.
    is_thing = text.isascii() and not _RELATION.search(noun)
    return Intent(Kind.THING if is_thing else Kind.SCENE, text)


def _spellings(noun: str) -> Iterator[str]:
    yield noun
    for plural, singular in _SINGULARS:
        if noun.endswith(plural):
            yield noun.removesuffix(plural) + singular
    yield noun + "s"  # A label may be a plural, as "skis" is.
