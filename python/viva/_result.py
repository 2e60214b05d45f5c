"""What a statement returns."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, SupportsIndex, overload

from viva import _engine
from viva._decoding import decode_media, holds_media
from viva._display.picture_file import PictureFile
from viva._display.text import is_listing, needs_guarantee, text_table
from viva._errors import QueryError, warn
from viva._footage import PLACE_COLUMNS, Footage, Run
from viva._items import Items
from viva._progress import progress_bar
from viva._stats import Guarantee, to_stats
from viva._writers.media import write_clips, write_images, write_reel
from viva._writers.names import Target, to_file
from viva._writers.training import LABEL_TYPES, write_training_set
from viva._writers.webvtt import write_webvtt

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa

_SCALARS = {"BOOLEAN", "BIGINT", "DOUBLE", "TEXT", "DATE", "TIMESTAMP", "INTERVAL"}
_ROWS_AT_ONCE = 8192
_DECODED_ROWS_AT_ONCE = 32
_ROWS_SHOWN = 20
_LINES_SHOWN = 200


class Result:
    """The rows of a finished statement. pandas, Polars and DuckDB can read it through Arrow."""

    def __init__(
        self,
        result: _engine.Result,
        run: Run = lambda work, _: work(lambda *_: None),
        sql: Callable[[], str | None] = lambda: None,
    ) -> None:
        self._result = result
        self._run = run
        self._sql = sql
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
        step = _DECODED_ROWS_AT_ONCE if holds_media(*self.types) else _ROWS_AT_ONCE
        for begin in range(0, len(self), step):
            yield from self._rows(begin, begin + step)

    @overload
    def __getitem__(self, index: SupportsIndex) -> tuple[Any, ...]: ...
    @overload
    def __getitem__(self, index: slice) -> list[tuple[Any, ...]]: ...
    def __getitem__(self, index: SupportsIndex | slice) -> Any:
        """A row, or a list of them. This makes a result a dataset for PyTorch's `DataLoader`."""
        if isinstance(index, slice):
            return self.__getitems__(range(len(self))[index])
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[tuple[Any, ...]]:
        """A `DataLoader` asks for a whole batch, whose frames are then decoded together."""
        numbers = [range(len(self))[index] for index in indices]
        return self._with_media([self._result.rows(row, row + 1)[0] for row in numbers])

    @cached_property
    def receipt(self) -> str:
        """A JSON document of where the answer came from, for `Database.verify`.

        The first use reads the query's videos whole, and needs the database open.
        """
        with progress_bar("video") as progress:
            return self._result.receipt(progress)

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

    def to_csv(self, path: Target) -> Path:
        """UTF-8 that spreadsheets open. Text that they would run as a formula gets a ' in front."""
        from viva._writers.tables import write_csv

        with (file := to_file(self._footage(), path)).open(
            "w", encoding="utf-8-sig", newline=""
        ) as out:
            write_csv(self.batches(), out)
        return file

    def to_parquet(self, path: Target) -> Path:
        """The columns of `to_arrow`, a batch at a time."""
        from viva._writers.tables import write_parquet

        write_parquet(self.batches(), file := to_file(self._footage(), path))
        return file

    def to_webvtt(self, path: Target) -> list[Path]:
        """A cue for each row, with its other columns as the text.

        `path` is a .vtt file for rows of one video, or a folder, which gets a file for each.
        """
        texts = [
            self._result.column(i)
            for i, (name, sql_type) in enumerate(zip(self.columns, self.types, strict=True))
            if name.lower() not in PLACE_COLUMNS
            and sql_type != "WINDOW"
            and not holds_media(sql_type)
        ]
        footage = self._footage()
        cues = [(x.window, [text[x.row] for text in texts]) for x in footage.places()]
        return write_webvtt(footage, cues, path)

    def to_clips(
        self,
        folder: Target,
        *,
        boxes: bool | Items = False,
        redact: Items = (),
        pad: float = 0,
        sound: bool = True,
        max_side: int | None = None,
        overlay: bool = True,
    ) -> list[Path]:
        """An MP4 file for each row's window, cut at the exact frames, and `pad` seconds longer each way.

        `boxes` outlines DETECTIONS: True for the query's own, or columns, expressions or SQL such
        as "face_detection(frame)". `redact` takes the same, and blurs them: it is computed for every
        frame that goes out, whatever the table's fps. `max_side` shrinks larger frames.

        Rows of `tracks`, `crossings` and `visits` show their things with numbers and trails, the
        line or the zone, and the running count, unless `overlay` is False.
        """
        return write_clips(self._footage(boxes, redact, max_side, overlay), folder, pad, sound)

    def to_reel(
        self,
        path: Target,
        *,
        boxes: bool | Items = False,
        redact: Items = (),
        pad: float = 0,
        sound: bool = True,
        max_side: int | None = None,
        overlay: bool = True,
    ) -> Path:
        """The clips of `to_clips` as one MP4 file, in the order of the rows."""
        return write_reel(self._footage(boxes, redact, max_side, overlay), path, pad, sound)

    def to_images(
        self,
        folder: Target,
        *,
        format: str = "jpg",
        boxes: bool | Items = False,
        redact: Items = (),
        max_side: int | None = None,
    ) -> list[Path]:
        """Each row's image, or its window's first frame, as "jpg", "png" or "webp"; see `to_clips`."""
        return write_images(self._footage(boxes, redact, max_side), folder, format)

    def to_heatmap(
        self, path: Target, *, redact: Items = (), max_side: int | None = None, overlay: bool = True
    ) -> Path:
        """A PNG or JPEG file that shows over a frame where things were, with a picture for each camera.

        Rows of `tracks`, `crossings` and `visits` give their paths, weighed by time, and any others
        their boxes. See `to_clips` for the options.
        """
        footage = self._footage(False, redact, max_side, overlay)
        footage.write_heatmap(file := to_file(footage, path))
        return PictureFile(file)

    def to_contact_sheet(
        self,
        path: Target,
        *,
        rows: int = 100,
        columns: int | None = None,
        boxes: bool | Items = True,
        redact: Items = (),
        max_side: int | None = None,
        overlay: bool = True,
    ) -> Path:
        """A PNG or JPEG file with a grid of the first `rows`, each as a picture with a caption.

        If there are more, the sheet and a warning say so. `max_side` is that of each picture, 320 by
        default. See `to_clips` for the other options.
        """
        footage = self._footage(boxes, redact, max_side, overlay)
        footage.write_contact_sheet(file := to_file(footage, path), rows, columns)
        return PictureFile(file)

    def to_html(
        self,
        path: Target,
        *,
        title: str = "VIVA report",
        rows: int = 100,
        clip_seconds: float = 10,
        redact: Items = (),
    ) -> Path:
        """One page that needs no other file: the query, and what a notebook shows of so many rows.

        With `redact`, it leaves out the query, people's names, folders and embeddings.
        """
        from viva._display.results import ResultView, report

        if not self.columns or rows < 0 or not clip_seconds > 0:
            raise QueryError(
                "a report takes a result with columns, rows from 0 and clip_seconds above 0"
            )
        view = ResultView(self._result, self._run, rows, clip_seconds, redact)
        page = report(view, title, self._sql())
        (file := to_file(self._footage(), path)).write_text(page, encoding="utf-8")
        return file

    def to_training_set(
        self,
        folder: Target,
        format: str = "coco",
        *,
        labels: str | None = None,
        validation: float = 0.2,
        seed: int = 0,
        redact: Items = (),
        max_side: int | None = None,
    ) -> dict[str, int]:
        """Fill an empty folder as "coco", "yolo" or "folders" (one a class), and count the images.

        `labels` names the column; the default is the first that suits. About `validation` of the
        images are held out, as whole videos, so that no neighbouring frames lie on both sides.
        """
        if (types := LABEL_TYPES.get(format := format.lower())) is None:
            raise QueryError(f"a training set is one of {', '.join(LABEL_TYPES)}, not {format}")
        suitable = [
            i
            for i, name in enumerate(self.columns)
            if self.types[i] in types
            and (name.lower() == labels.lower() if labels else name.lower() not in PLACE_COLUMNS)
        ]
        if not suitable:
            raise QueryError(
                f"{format} takes its labels from a column of {' or '.join(types)}, "
                f"and {f'{labels} is' if labels else 'the result has'} none"
            )
        footage = self._footage(False, redact, max_side)
        values = self._result.column(suitable[0])
        return write_training_set(footage, suitable[0], values, folder, format, validation, seed)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._result.arrow_stream()

    def __repr__(self) -> str:
        if not self.columns:
            return "OK"
        rows = self._result.rows(0, _LINES_SHOWN if is_listing(self.columns) else _ROWS_SHOWN)
        table = text_table(self.columns, rows, len(self), shorten=True)
        return (
            f"{table}\n{self.guarantee}" if needs_guarantee(self.guarantee, self.stats) else table
        )

    def _repr_html_(self) -> str | None:
        from viva._display.results import ResultView

        return ResultView(self._result, self._run).html() if self.columns else None

    def _footage(
        self,
        boxes: bool | Items = False,
        redact: Items = (),
        max_side: int | None = None,
        overlay: bool = True,
    ) -> Footage:
        return Footage(self._result, self._run, boxes, redact, max_side, overlay)

    def _rows(self, begin: int, end: int) -> list[tuple[Any, ...]]:
        return self._with_media(self._result.rows(begin, end))

    def _with_media(self, rows: list[tuple[Any, ...]]) -> list[tuple[Any, ...]]:
        if not holds_media(*self.types):
            return rows
        return list(map(tuple, decode_media(self._result, list(map(list, rows)))))

    def _column(self, index: int) -> list[Any]:
        values = self._result.column(index)
        return decode_media(self._result, values) if holds_media(self.types[index]) else values
