"""Gives the columns of a CSV file their types. A column that is not all of one type is text."""

import contextlib
import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from viva._errors import warn

_MISSING = ["", "na", "n/a", "#n/a", "nan", "null", "none"]
_BOOLEANS = {"true": True, "false": False}
# Word processors and web pages write a minus sign, or a dash or a hyphen of their own.
_MINUS = "[\u2010-\u2015\u2212\ufe63\uff0d]"
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_CLOCK = r"(?:[T, ]+\d\d?:\d\d.*)?"
_ISO_DATE = r"\d{4}[-/.]\d\d?[-/.]\d\d?" + _CLOCK
_NAMED_DATE = rf"(?:[a-z]+,? )?(?:\d\d?\.?[- ]{_MONTH}[- ]|{_MONTH}\.? \d\d?,? )\d{{2,4}}" + _CLOCK
_TWO_WAY_DATE = r"(?:\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d\.\d\d\.\d\d)" + _CLOCK


@dataclass(frozen=True)
class CsvOptions:
    """See `Database.import_table`."""

    text: tuple[str, ...] = ()
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str | None = None


class Cells(NamedTuple):
    name: str
    texts: list[str]


# A column's values under each convention that they fit: a decimal mark, or whether the day comes
# first. A column that leaves no such choice has the convention None.
type Readings = dict[object, pd.Series]


def to_typed_arrays(
    columns: list[Cells], lines: list[int], separator: str, options: CsvOptions
) -> list[pa.Array]:
    """Where a column can be read in two ways, the options or the other columns must say which."""
    kept_as_text = {name.lower() for name in options.text}
    if unknown := kept_as_text - {column.name.lower() for column in columns}:
        raise ValueError(f"it has no column {min(unknown)!r}")
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"decimal must be '.' or ',', not {options.decimal!r}")
    texts = [pd.Series(column.texts, index=lines, dtype="string[pyarrow]") for column in columns]
    readings = [
        {} if column.name.lower() in kept_as_text else _read(column.name, cells)
        for column, cells in zip(columns, texts, strict=True)
    ]
    given: set[object] = {options.decimal, options.dayfirst}
    shown = {convention for found in readings if len(found) == 1 for convention in found}
    arrays = []
    for column, cells, found in zip(columns, texts, readings, strict=True):
        usual: set[object] = (
            {"."} if separator == "," and not cells.str.contains(",").any() else set()
        )
        values = _choose(column.name, cells, found, [given, shown, usual])
        arrays.append(pa.array(values.reindex(lines), from_pandas=True))
    return arrays


def _choose(
    name: str, cells: pd.Series, found: Readings, preferences: list[set[object]]
) -> pd.Series:
    if not found:
        return cells[cells != ""]
    for preferred in [set(found), *preferences]:
        if len(fitting := preferred & set(found)) == 1:
            return found[fitting.pop()]
    first, second = found.values()
    line = (first != second).idxmax()
    option = "decimal='.' or decimal=','" if "." in found else "dayfirst=True or dayfirst=False"
    raise ValueError(
        f"{cells[line]!r}, in column {name} on line {line}, could be {first[line]} or "
        f"{second[line]}, and nothing else in the file says which; give {option}"
    )


def _read(name: str, cells: pd.Series) -> Readings:
    present = cells[~cells.str.lower().isin(_MISSING)]
    if present.empty:
        return {}
    readers: list[Callable[[pd.Series], Readings]] = [_booleans, _numbers, _dates]
    found = next(filter(None, (read(present) for read in readers)), {})
    if not found:
        _warn_of_mismatches(name, present)
    values = list(found.values())
    return {None: values[0]} if len(values) == 2 and (values[0] == values[1]).all() else found


def _warn_of_mismatches(name: str, cells: pd.Series) -> None:
    """A unit or a note among numbers or dates should not make them text unnoticed."""
    usual = cells.str.fullmatch(
        rf"(?:(?:-|{_MINUS})?(?:0|[1-9]\d*)(?:[.,]\d+)*|{_ISO_DATE}|{_TWO_WAY_DATE})"
    )
    mismatches = cells[~usual]
    if 0 < 2 * len(mismatches) <= usual.sum() and not _all(mismatches, r"\d+"):
        warn(
            f"column {name} is read as text, because of {mismatches.iloc[0]!r} on line "
            f"{mismatches.index[0]}; if that is meant, give text=[{name!r}]"
        )


def _all(cells: pd.Series, pattern: str) -> bool:
    return bool(cells.str.fullmatch(f"(?:{pattern})", case=False).all())


def _booleans(cells: pd.Series) -> Readings:
    if not _all(cells, "true|false"):
        return {}
    return {None: cells.str.lower().map(_BOOLEANS).astype("boolean")}


def _numbers(cells: pd.Series) -> Readings:
    """A leading zero, as in 007, makes a code and no number. So do 1E5, and 19 digits."""
    found: Readings = {}
    cells = cells.str.replace(_MINUS, "-", regex=True)
    for mark, other in (".,", ",."):
        group = f"[{other} '\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}]"
        whole = rf"0|[1-9]\d{{0,17}}|[1-9]\d{{0,2}}(?:{group}\d{{3}}){{1,5}}"
        fraction = rf"[{mark}]\d+(?:e[-+]?\d+)?"
        if _all(cells, rf"[-+]?(?:(?:{whole})(?:{fraction}|e[-+]\d+)?|{fraction}|inf|infinity)"):
            plain = cells.str.replace(f"{group}|^[+]", "", regex=True).str.replace(mark, ".")
            found[mark] = plain.astype(
                "int64[pyarrow]" if _all(plain, r"-?\d+") else "double[pyarrow]"
            )
    return found


def _dates(cells: pd.Series) -> Readings:
    orders: list[bool | None] = [None]
    if _all(cells, _TWO_WAY_DATE):
        # pandas would swap a day and a month that do not fit.
        numbers = cells.str.extract(r"(\d+).(\d+)").astype(int).max()
        orders = [dayfirst for dayfirst in (True, False) if numbers[int(dayfirst)] <= 12]
        if _all(cells, r"\d+\..*"):  # No country writes the month first with dots.
            orders = [dayfirst for dayfirst in orders if dayfirst]
    elif not _all(cells, f"{_ISO_DATE}|{_NAMED_DATE}"):
        return {}
    has_offset = cells.str.contains(r":\d\d.*(?:Z|UTC|GMT|[-+]\d[\d:]*)$", flags=re.IGNORECASE)
    if has_offset.any() != has_offset.all():
        raise ValueError(
            f"line {has_offset.idxmin()} has a time with no offset, unlike line {has_offset.idxmax()}"
        )
    found: Readings = {}
    for dayfirst in orders:
        times = _parse_times(cells, bool(dayfirst), has_offset.any())
        if times is not None:
            found[dayfirst] = times if cells.str.contains(":").any() else times.dt.date
    return found


def _parse_times(cells: pd.Series, dayfirst: bool, utc: bool) -> pd.Series | None:
    # One format for all is many times as fast, if there is one.
    for format in (None, "mixed"):
        with contextlib.suppress(ValueError, Warning), warnings.catch_warnings(action="error"):
            return pd.to_datetime(cells, format=format, dayfirst=dayfirst, utc=utc)
    return None
