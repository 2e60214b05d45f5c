"""Tells the header of a CSV file from a title above it."""

import re
import statistics

_SAMPLE_ROWS = 50


def filled_width(row: list[str]) -> int:
    """The number of cells up to the last that is not empty."""
    width = len(row)
    while width and not row[width - 1]:
        width -= 1
    return width


def find_header(rows: dict[int, list[str]]) -> int:
    """The line of the header, among rows that are not empty.

    That is the first row of the usual width, unless it holds data and a row before it has names.
    """
    lines, cells = list(rows), list(rows.values())
    usual = statistics.median_high(map(filled_width, cells))
    full = next(i for i, row in enumerate(cells) if filled_width(row) >= usual)
    if _has_names(cells[full], cells[full + 1 : full + _SAMPLE_ROWS]):
        return lines[full]
    for i, row in enumerate(cells[:full]):
        if not any(character.isalpha() for cell in row for character in cell):
            continue
        is_above_data = _has_data(cells[i + 1], cells[i + 2 : i + _SAMPLE_ROWS])
        names_most = 2 * sum(map(bool, row)) > usual
        # A spreadsheet pads a title to the table's width too, so no one of these is enough.
        if is_above_data + names_most + (len(row) >= usual) >= 2:
            return lines[i]
    return lines[full]


def _columns(row: list[str], below: list[list[str]]) -> list[tuple[str, list[str]]]:
    """Each filled cell of the row that has values under it, with those values."""
    under = ([other[i] for other in below if i < len(other) and other[i]] for i in range(len(row)))
    return [(cell, values) for cell, values in zip(row, under, strict=True) if cell and values]


def _shape(cell: str) -> str:
    return re.sub(r"[^\W\d]+", "a", re.sub(r"\W?\d+(?:[.,]\d+)*", "9", cell))


def _has_names(row: list[str], below: list[list[str]]) -> bool:
    """Whether a word stands above numbers, dates or codes, and nothing in the row is like those."""
    return not _has_data(row, below) and any(
        "9" not in _shape(cell) and all("9" in _shape(value) for value in values)
        for cell, values in _columns(row, below)
    )


def _has_data(row: list[str], below: list[list[str]]) -> bool:
    """Whether a cell recurs under itself, or is a number, date or code like those under it."""
    return any(
        cell in values
        or (
            "9" in _shape(cell)
            and not re.fullmatch(r"(?:19|20)\d\d", cell)  # Years often name columns.
            and _shape(cell) in map(_shape, values)
        )
        for cell, values in _columns(row, below)
    )
