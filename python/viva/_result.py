"""What a statement returns."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from viva import _engine
from viva._errors import warn
from viva._progress import progress_bar

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_SCALARS = {"BOOLEAN", "BIGINT", "DOUBLE", "TEXT", "DATE", "TIMESTAMP", "INTERVAL"}
_ROWS_AT_ONCE = 8192
_DECODED_ROWS_AT_ONCE = 32
_ROWS_SHOWN = 20
_LINES_SHOWN = 200
_WIDEST_CELL = 60


@dataclass(frozen=True)
class Stats:
    """What a query cost. `calls` and `cached` count rows by function name."""

    calls: Counter[str]
    cached: Counter[str]
    frames_decoded: int
    bytes_fetched: int
    bytes_loaded: int
    seconds: float


def to_stats(fields: tuple[Any, ...]) -> Stats:
    calls, cached, *rest = fields
    return Stats(Counter(calls), Counter(cached), *rest)


@dataclass(frozen=True)
class Guarantee:
    """What an answer is worth. Its `str` says so in a sentence."""

    kind: str
    hints: list[str]
    sentence: str

    def __str__(self) -> str:
        return self.sentence


class Result:
    """The rows of a finished statement. pandas, Polars and DuckDB can read it through Arrow."""

    def __init__(self, result: _engine.Result) -> None:
        self._result = result
        self.columns = [name for name, _ in result.columns()]
        self.types = [sql_type for _, sql_type in result.columns()]
        self.stats = to_stats(result.stats())
        self.guarantee = Guarantee(*result.guarantee())
        for message in result.warnings():
            warn(message)

    def __len__(self) -> int:
        return len(self._result)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        """The rows, made a few at a time, so that memory stays flat."""
        step = _DECODED_ROWS_AT_ONCE if self._has_media() else _ROWS_AT_ONCE
        for begin in range(0, len(self), step):
            yield from self._rows(begin, begin + step)

    def rows(self) -> list[tuple[Any, ...]]:
        """All rows. Images and audio are decoded now, to NumPy arrays."""
        return self._rows(0, len(self))

    def batches(self) -> "pa.RecordBatchReader":
        """Iterates over Arrow record batches, which are made one at a time."""
        import pyarrow as pa

        return pa.RecordBatchReader.from_stream(self)

    def to_arrow(self) -> "pa.Table":
        """Images and audio stay references: structs that name the video and the place in it."""
        import pyarrow as pa

        return pa.table(self)

    def to_pandas(self) -> "pd.DataFrame":
        """Images, audio, windows and detections are the objects that `rows` gives."""
        import pandas as pd

        arrow = self.to_arrow()
        series = [
            arrow.column(i).to_pandas()
            if sql_type in _SCALARS
            else pd.Series(self._column(i), dtype=object)
            for i, sql_type in enumerate(self.types)
        ]
        return pd.DataFrame(dict(enumerate(series))).set_axis(self.columns, axis="columns")

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._result.arrow_stream()

    def __repr__(self) -> str:
        if not self.columns:
            return "OK"
        # A plan, or a statement to copy, is of no use in part.
        whole = self.columns[0] in ("plan", "statement")
        most = _LINES_SHOWN if whole else _ROWS_SHOWN
        rows = self._result.rows(0, most)
        columns = [list(map(_cell, column)) for column in zip(self.columns, *rows, strict=True)]
        if self.columns[0] == "plan":
            columns = [["" if cell == "NULL" else cell for cell in column] for column in columns]
            columns = [*columns[1:], columns[0]]
        elif len(columns) > 1 and not whole:
            columns = [[_shorten(cell) for cell in column] for column in columns]
        padded = [[cell.ljust(max(map(len, column))) for cell in column] for column in columns]
        lines = ["  ".join(row).rstrip() for row in zip(*padded, strict=True)]
        shown = f", {most} shown" if len(self) > most else ""
        return "\n".join([*lines, f"({len(self)} row{'' if len(self) == 1 else 's'}{shown})"])

    def _has_media(self) -> bool:
        return any(map(_holds_media, self.types))

    def _rows(self, begin: int, end: int) -> list[tuple[Any, ...]]:
        rows = self._result.rows(begin, end)
        if not self._has_media():
            return rows
        return list(map(tuple, self._decoded(list(map(list, rows)))))

    def _column(self, index: int) -> list[Any]:
        values = self._result.column(index)
        return self._decoded(values) if _holds_media(self.types[index]) else values

    def _decoded(self, values: list[Any]) -> list[Any]:
        values = _decode(values, _engine.FrameRef, self._result.decode, "frame")
        return _decode(values, _engine.AudioRef, self._result.listen, "sound")


def _holds_media(sql_type: str) -> bool:
    return "IMAGE" in sql_type or "AUDIO" in sql_type


def _decode(
    values: list[Any], kind: type, decode: Callable[..., list[Any]], unit: str
) -> list[Any]:
    references: list[object] = []
    _replace(values, kind, references.append)
    if not references:
        return values
    with progress_bar(unit) as progress:
        arrays = iter(decode(references, progress))
    return list(_replace(values, kind, lambda _: next(arrays)))


def _replace(value: Any, kind: type, replace: Callable[[object], object]) -> Any:
    if isinstance(value, list):
        return [_replace(item, kind, replace) for item in value]
    if isinstance(value, dict):
        return {name: _replace(item, kind, replace) for name, item in value.items()}
    return replace(value) if isinstance(value, kind) else value


def _cell(value: object) -> str:
    text = "NULL" if value is None else str(value)
    return text if text.isprintable() else repr(text)


def _shorten(text: str) -> str:
    half = _WIDEST_CELL // 2
    return text if len(text) <= _WIDEST_CELL else f"{text[:half]}…{text[-half + 1 :]}"
