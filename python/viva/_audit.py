"""Collects a person's verdicts on a sample. The engine draws it and computes the intervals."""

import csv
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from viva._anonymizer import REDACTED
from viva._connection import Connection
from viva._engine import call, col
from viva._errors import QueryError
from viva._items import Items
from viva._result import Result
from viva._writers.media import image_names
from viva._writers.names import Target, safe_name, to_file

if TYPE_CHECKING:
    from ipywidgets import Widget

_FILE = "verdicts.csv"
_VERDICTS = {
    **dict.fromkeys(["yes", "y", "true", "1", "ja", "wahr", "oui", "vrai"], True),
    **dict.fromkeys(["no", "n", "false", "0", "nein", "falsch", "non", "faux"], False),
    **dict.fromkeys(["", "?"]),
}


@dataclass(frozen=True)
class AuditReport:
    """The model's precision and recall in frames, by the verdicts.

    The intervals hold simultaneously. A figure is None while no verdict bears on it.
    """

    precision: float | None
    precision_low: float
    precision_high: float
    recall: float | None
    recall_low: float
    recall_high: float
    total: float | None  # The frames that truly match.
    total_low: float
    total_high: float
    matches: int  # The frames that the model says match.
    judged: int
    confidence: float

    def __str__(self) -> str:
        def figure(name: str, form: str) -> str:
            value, low, high = (getattr(self, name + end) for end in ("", "_low", "_high"))
            return f"{'unknown' if value is None else format(value, form)} ({low:{form}} to {high:{form}})"

        return (
            f"The model finds {self.matches:,} frames. By {self.judged:,} verdicts, and with "
            f"{100 * self.confidence:g}% confidence, the true number is {figure('total', ',.0f')}, "
            f"its precision {figure('precision', '.0%')} and its recall {figure('recall', '.0%')}."
        )


class Audit:
    """`sample` has the frames. `verdicts` has for each whether it truly matches, or None."""

    def __init__(self, connection: Connection, sample: Result) -> None:
        self._connection = connection
        self.sample = sample
        self.verdicts: list[bool | None] = [None] * len(sample)

    def review(self) -> "Widget":
        """In Jupyter, a grid in which a click gives a verdict."""
        from viva._display.review import verdict_grid

        return verdict_grid(self.sample, self.verdicts)

    def save(self, folder: Target, *, redact: Items = ()) -> Path:
        """Write the frames, and a CSV file to fill in, with any verdicts so far.

        Neither the frames nor the file show what the model said.
        """
        file = to_file(self.sample._footage(), Path(folder, _FILE))
        if file.exists() and any(
            verdict not in (None, own)
            for verdict, own in zip(self._read(file), self.verdicts, strict=True)
        ):
            raise QueryError(
                f"{file} has other verdicts; load them first, or choose another folder"
            )
        self.sample.to_images(folder, redact=redact)
        words = {True: "yes", False: "no", None: ""}
        with file.open("w", encoding="utf-8-sig", newline="") as out:
            rows = zip(self._names(redact), map(words.get, self.verdicts), strict=True)
            csv.writer(out).writerows([("image", "verdict"), *rows])
        return file

    def load(self, path: Target) -> None:
        """Take the verdicts, "yes" or "no", from the file that `save` wrote, or from its folder."""
        file = Path(path).expanduser()
        given = self._read(file / _FILE if file.is_dir() else file)
        self.verdicts[:] = [
            old if new is None else new for old, new in zip(self.verdicts, given, strict=True)
        ]

    def report(self, confidence: float = 0.95) -> AuditReport:
        """Frames after the last verdict are ignored. A skipped one may be a match or not."""
        judged = [i for i, verdict in enumerate(self.verdicts) if verdict is not None]
        if not judged:
            raise QueryError("there are no verdicts yet; use review(), or save() and load()")
        matches, among = (
            self.sample._result.column(self.sample.columns.index(x)) for x in ("matches", "among")
        )
        # The matches and the others each keep at least one row, whose `among` gives their number.
        rows = [
            (matches[i], among[i], None if verdict is None else bool(verdict))
            for i, verdict in enumerate(self.verdicts)
            if i <= judged[-1] or i == matches.index(matches[i])
        ]
        names = ["matches", "among", "verdict"]
        figures = call("system.audit", *map(col, names), confidence=confidence)
        query = self._connection.engine.values(list(map(list, rows)), names).select([figures])
        [(fields,)] = self._connection.query(query)
        return AuditReport(**fields, confidence=confidence)

    def __repr__(self) -> str:
        judged = sum(verdict is not None for verdict in self.verdicts)
        return f"<Audit: {judged} of {len(self.verdicts)} frames judged>"

    def _names(self, redact: Items = ()) -> list[str]:
        footage = self.sample._footage(redact=redact)
        return image_names(footage, footage.places(), "jpg")

    def _read(self, file: Path) -> list[bool | None]:
        from viva._csv import read_cells

        try:
            header, rows = read_cells(os.fspath(file), None)[1:]
        except (OSError, ValueError) as error:
            raise QueryError(f"cannot read {file}: {error}") from error
        names = [name.lower() for name in header]
        if not {"image", "verdict"} <= set(names):
            raise QueryError(f"{file} needs the columns image and verdict")
        verdicts: dict[str, bool | None] = dict.fromkeys(map(str.lower, self._names()))
        by_place = {_place_in(name): name for name in verdicts}
        for line, cells in rows.items():
            row = dict(zip(names, map(str.lower, cells), strict=False))
            image, word = row.get("image", ""), row.get("verdict", "")
            if safe_name(REDACTED) in image:
                image = by_place.get(_place_in(image), image)
            if image not in verdicts:
                raise QueryError(
                    f"line {line} of {file} names {image!r}, which is no frame of this audit"
                )
            if word not in _VERDICTS:
                raise QueryError(f"line {line} of {file} has the verdict {word!r}; write yes or no")
            if verdicts[image] not in (None, _VERDICTS[word]):
                raise QueryError(
                    f"line {line} of {file} has a second, different verdict on {image}"
                )
            verdicts[image] = _VERDICTS[word]
        return list(verdicts.values())


def _place_in(image: str) -> tuple[str, str]:
    """The row and the frame in a file's name, which redaction leaves as they are."""
    return image.partition("_")[0], image.rpartition("_")[2]
