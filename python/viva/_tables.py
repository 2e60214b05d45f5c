"""Whatever `import_table` is given, as an Arrow stream of types that the engine takes."""

import datetime
import os
from collections.abc import Mapping
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from viva._csv import read_csv
from viva._csv_columns import CsvOptions
from viva._errors import QueryError
from viva._paths import local_path
from viva._result import Result
from viva._values import Box, Detection
from viva._writers.tables import with_zones


def read_table(source: Any, options: CsvOptions) -> pa.RecordBatchReader:
    is_file = isinstance(source, str | os.PathLike)
    if is_file:
        source = local_path(source, "a table to import")
    try:
        if is_file and not source.lower().endswith((".parquet", ".pq")):
            rows = read_csv(source, options).to_reader()
        elif options != CsvOptions():
            raise QueryError("text, dayfirst, decimal and encoding are options for CSV files only")
        else:
            rows = _read_parquet(source) if is_file else _read_object(source)
        return rows.cast(pa.schema(_plain_field(field) for field in rows.schema))
    except (OSError, ValueError, TypeError, LookupError, OverflowError, pa.ArrowException) as error:
        what = source if is_file else f"this {type(source).__name__}"
        raise QueryError(f"cannot import {what}: {error}") from error


def _read_parquet(path: str) -> pa.RecordBatchReader:
    # Given a name, Arrow would take one that looks like a URL for one.
    file = pyarrow.parquet.ParquetFile(pa.OSFile(path))
    # pandas writes an index that has no name as a column too.
    schema = pa.schema(f for f in file.schema_arrow if not f.name.startswith("__index_level_"))
    return pa.RecordBatchReader.from_batches(schema, file.iter_batches(columns=schema.names))


def _read_object(source: Any) -> pa.RecordBatchReader:
    if isinstance(source, pd.DataFrame):
        frame = source.reset_index() if any(source.index.names) else source
        columns = [
            _plain_value(list(column)) if column.dtype == object else column
            for _, column in frame.items()
        ]
        arrays = [pa.array(column, from_pandas=True) for column in columns]
        return pa.table(arrays, names=list(map(str, frame.columns))).to_reader()
    if isinstance(source, Mapping):
        return pa.table({name: _plain_value(rows) for name, rows in source.items()}).to_reader()
    if isinstance(source, Result):
        return with_zones(source.batches())
    if hasattr(source, "__arrow_c_stream__"):
        return pa.RecordBatchReader.from_stream(source)
    raise TypeError("it is no path, DataFrame, Arrow table or dict of lists")


def _plain_value(value: Any) -> Any:
    """Arrow would take a window or a detection for a list."""
    if isinstance(value, Detection):
        numbers = {"score": float(value.score), "box": Box(*map(float, value.box))._asdict()}
        return value._asdict() | numbers
    if hasattr(value, "_asdict"):
        return {name: _plain_value(member) for name, member in value._asdict().items()}
    if not isinstance(value, list):
        return value
    # Arrow would read them all as it reads the first.
    times = (item for item in value if isinstance(item, datetime.date) and item is not pd.NaT)
    if len({(hasattr(time, "hour"), not getattr(time, "tzinfo", None)) for time in times}) > 1:
        raise ValueError("a column mixes dates, times with a zone or times without one")
    return list(map(_plain_value, value))


def _plain_field(field: pa.Field) -> pa.Field:
    foreign = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_map, pa.types.is_interval)
    if isinstance(field.type, pa.BaseExtensionType) or any(test(field.type) for test in foreign):
        raise TypeError(f"column {field.name}: VIVA has no type for {field.type}")
    return field.with_type(_plain_type(field.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    types = pa.types
    if types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain_type(kind.value_type))
    if types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if types.is_list(kind) or types.is_large_list(kind) or types.is_fixed_size_list(kind):
        return pa.large_list(_plain_field(kind.value_field))
    if types.is_decimal(kind):
        return pa.float64() if kind.scale > 0 else pa.int64()
    if types.is_floating(kind):
        return pa.float64()
    if types.is_date(kind):
        return pa.date32()
    return pa.large_string() if types.is_string_view(kind) or types.is_time(kind) else kind
