"""Receipts as users keep them, and what verifying one found."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from viva._errors import QueryError
from viva._paths import local_path
from viva._text import decode, printable

type Receipt = str | Mapping[str, object] | os.PathLike[str]


@dataclass(frozen=True)
class Verification:
    """True if the answer was checked, and nothing differs.

    Each of `unchecked` says why it could not be checked. `is_conclusive` is false if the answer, or
    the results that it was made from, are among those.
    """

    differences: list[str]
    checked: list[str]
    unchecked: list[str]
    is_conclusive: bool

    def __bool__(self) -> bool:
        return self.is_conclusive and not self.differences

    def __repr__(self) -> str:
        lists = {"differs": self.differences, "agrees": self.checked, "unchecked": self.unchecked}
        lines = [f"  {verdict}: {printable(x)}" for verdict, found in lists.items() for x in found]
        return "\n".join([self._verdict(), *lines])

    def _verdict(self) -> str:
        if self.differences:
            return "The receipt does not hold."
        return "The receipt holds." if self else "The receipt's answer could not be checked."


def to_json(receipt: Receipt) -> str:
    if isinstance(receipt, Mapping):
        return json.dumps(receipt)
    if isinstance(receipt, str) and receipt.lstrip("\ufeff \t\r\n").startswith("{"):
        return receipt
    if (text := decode(Path(local_path(receipt, "a receipt")).read_bytes())) is None:
        raise QueryError(f"the receipt {receipt} is no text in UTF-8, UTF-16 or Windows-1252")
    return text
