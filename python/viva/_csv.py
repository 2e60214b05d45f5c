"""Finds the table in a CSV file. Libraries tell its encoding and its separator."""

import csv
import io
import tempfile
import unicodedata
from pathlib import Path

import duckdb
import pyarrow as pa

from viva._csv_columns import Cells, CsvOptions, to_typed_arrays
from viva._csv_header import filled_width, find_header
from viva._errors import warn
from viva._text import decode

_SAMPLE_LINES = 2000
_TOTALS = {"total", "totals", "grand total", "sum", "summe", "gesamt"}


def read_csv(path: str, options: CsvOptions) -> pa.Table:
    """Raises ValueError for a file that cannot be read, or can be read in two ways."""
    separator, header, rows = read_cells(path, options.encoding)
    columns = [
        Cells(name or f"column{i}", [row[i] if i < len(row) else "" for row in rows.values()])
        for i, name in enumerate(header)
    ]
    arrays = to_typed_arrays(columns, list(rows), separator, options)
    return pa.table(arrays, names=[column.name for column in columns])


def read_cells(path: str, encoding: str | None) -> tuple[str, list[str], dict[int, list[str]]]:
    """The separator, the header, and the rows by their lines, all as text."""
    text = _decode(Path(path).read_bytes(), encoding)
    separator = _separator(text)
    rows = _filled_rows(text, separator)
    if not rows:
        raise ValueError("it is empty")
    header_line = find_header(rows)
    names = rows[header_line]
    rows = {line: row for line, row in rows.items() if line > header_line}
    # An empty cell at the header's end stands for a column if a row has a value under it. In a row
    # with more cells than the header, that value is more likely pushed there by a stray separator.
    width = max(filled_width(row) for row in [names, *rows.values()] if len(row) <= len(names))
    header = names[:width]
    rows = {line: row[: filled_width(row)] for line, row in rows.items()}
    if not any(character.isalpha() for name in header for character in name):
        raise ValueError(f"line {header_line} should name the columns, but holds only numbers")
    if len(header) == 1 and any(other in header[0] for other in ",;\t"):
        raise ValueError("its separator cannot be told; is a quote left open?")
    for line, row in rows.items():
        if len(row) > len(header):
            raise ValueError(
                f"line {line} has {len(row)} values, but line {header_line} names {len(header)} "
                f"columns; a value with {separator!r} in it needs double quotes"
            )
    if len(rows) > 1 and _is_totals(rows[max(rows)], len(header)):
        warn(f"line {max(rows)} of {path} is left out, as a row of totals")
        rows.popitem()
    return separator, header, rows


def _is_totals(row: list[str], width: int) -> bool:
    label, *others = filter(None, row)
    are_sums = all(not any(map(str.isalpha, cell)) for cell in others)
    return label.lower().rstrip(":") in _TOTALS and are_sums and 0 < len(others) < width - 1


def _decode(data: bytes, encoding: str | None) -> str:
    if (text := decode(data, encoding)) is None:
        raise ValueError(
            f"it is no text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}; "
            "give its encoding, or save it as CSV without NUL characters"
        )
    # Strings that look the same must compare equal in a join.
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ")


def _separator(text: str) -> str:
    sample = text.splitlines()[:_SAMPLE_LINES]
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config=offline) as sniffer:
        file = Path(folder, "sample.csv")
        file.write_text("\n".join(filter(str.strip, sample)) + "\n", encoding="utf-8")
        try:
            found = sniffer.execute(
                """SELECT Delimiter FROM sniff_csv(?, quote = '"', escape = '"', comment = '',
                   all_varchar = true, header = false, null_padding = true, strict_mode = false)""",
                [str(file)],
            ).fetchall()
        except duckdb.Error as error:
            raise ValueError("its separator cannot be told; is a quote left open?") from error
    return str(found[0][0])


def _filled_rows(text: str, separator: str) -> dict[int, list[str]]:
    """The non-empty rows, by the line that each starts on."""
    reader = csv.reader(
        io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True, strict=True
    )
    rows = {}
    line = 1
    try:
        for cells in reader:
            row = [cell.strip() for cell in cells]
            if any(row):
                rows[line] = row
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(f"line {line} has a quote that is not closed properly: {error}") from error
    return rows
