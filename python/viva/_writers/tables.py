"""Rows as CSV, JSON and Parquet. An image or a sound stays a reference."""

import csv
import datetime
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TextIO

import pyarrow as pa

from viva._writers.names import distinct

# A spreadsheet runs a cell that starts with one of these, also after white space.
_FORMULA_STARTS = tuple("=+-@＝＋－＠")


def write_csv(batches: pa.RecordBatchReader, out: TextIO, header: bool = True) -> None:
    """The fields of a window, or of any struct, get a column each."""
    # With all text in quotes, no other separator can split a cell.
    writer = csv.writer(out, quoting=csv.QUOTE_STRINGS, lineterminator="\n")
    if header:
        writer.writerow(map(_escape_formula, _flat(batches.schema.empty_table()).column_names))
    for batch in with_zones(batches):
        for row in _rows(_flat(pa.table(batch))):
            # The csv module refuses a lone NULL, and readers skip an empty line.
            writer.writerow([""] if row == (None,) else map(_cell, row))


def write_json(batches: pa.RecordBatchReader, out: TextIO) -> None:
    """An array, with an object for each row on a line of its own."""
    out.write("[")
    out.writelines(f"{',' if i else ''}\n{line}" for i, line in enumerate(json_lines(batches)))
    out.write("\n]\n")


def json_lines(batches: pa.RecordBatchReader) -> Iterator[str]:
    names = distinct(batches.schema.names)
    for batch in with_zones(batches):
        yield from (_to_json(dict(zip(names, row, strict=True))) for row in _rows(batch))


def write_parquet(batches: pa.RecordBatchReader, file: Path) -> None:
    from pyarrow import parquet

    batches = with_zones(batches)
    names = distinct(batches.schema.names)
    schema = batches.schema.empty_table().rename_columns(names).schema
    # Given a name, Arrow would take one such as "s3://x" for a URL.
    with file.open("wb") as out, parquet.ParquetWriter(out, schema) as writer:
        for batch in batches:
            writer.write_batch(batch.rename_columns(names))


def with_zones(batches: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """A result's times that name no zone are in UTC, which a reader elsewhere must be told."""
    schema = pa.schema(map(_zoned, batches.schema))
    return batches if schema == batches.schema else batches.cast(schema)


def _zoned(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_zoned, kind))
    elif pa.types.is_list(kind):
        kind = pa.list_(_zoned(kind.value_field))
    elif pa.types.is_timestamp(kind):
        kind = pa.timestamp(kind.unit, kind.tz or "UTC")
    return field.with_type(kind)


def _flat(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    return table


def _rows(table: pa.Table | pa.RecordBatch) -> Iterator[tuple[Any, ...]]:
    return zip(*(column.to_pylist() for column in table.columns), strict=True)


def _escape_formula(text: str) -> str:
    is_formula = text.startswith(("\t", "\r")) or text.lstrip().startswith(_FORMULA_STARTS)
    return f"'{text}" if is_formula else text


def _cell(value: object) -> object:
    if isinstance(value, str):
        return _escape_formula(value)
    if isinstance(value, list):
        return _to_json(value)
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    return value


def _to_json(value: object) -> str:
    return json.dumps(_jsonable(value), ensure_ascii=False)


def _jsonable(value: object) -> object:
    match value:
        case list():
            return [_jsonable(item) for item in value]
        case dict():
            return {name: _jsonable(item) for name, item in value.items()}
        case float() if not math.isfinite(value):
            return None
        case datetime.date():
            return value.isoformat()
        case datetime.timedelta():
            return value.total_seconds()
    return value
