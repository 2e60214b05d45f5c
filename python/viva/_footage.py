"""The pictures and clips behind a result's rows."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from viva import _engine
from viva._anonymizer import Anonymizer
from viva._errors import QueryError, warn
from viva._items import Items, flatten
from viva._progress import OnProgress, Report, progress_bar
from viva._values import Box, Detection, Window

if TYPE_CHECKING:
    from PIL.Image import Image

type Run = Callable[[Callable[[Report], Any], OnProgress | None], Any]
type Still = tuple[_engine.FrameRef, list[Detection], int | None]  # As Footage::Still.

PLACE_COLUMNS = ("video", "frame_number", "time", "duration")
_STILLS_AT_ONCE = 32


class Place(NamedTuple):
    row: int
    window: Window
    frame: _engine.FrameRef


class Footage:
    """Locates, draws and cuts the video behind a result's rows.

    The options are those of `Result.to_clips`, and apply to all its output.
    """

    def __init__(
        self,
        result: _engine.Result,
        run: Run,
        boxes: bool | Items = False,
        redact: Items = (),
        max_side: int | None = None,
        overlay: bool = True,
    ) -> None:
        if isinstance(redact, bool):
            raise QueryError("redact takes what to blur, such as 'face_detection(frame)'")
        self._engine = _engine.Footage(result)
        self._size = len(result)
        self._run = run
        outlined = [] if isinstance(boxes, bool) else flatten([boxes])
        blurred = flatten([redact])
        self._look = _engine.Look(boxes is True, outlined, blurred, max_side, overlay)
        self.is_redacted = bool(blurred)
        self.has_places = self._engine.has_places()
        self.has_tracks = self._engine.has_tracks()

    def places(self, most_rows: int | None = None) -> list[Place]:
        """Rows that lie nowhere, such as those with a NULL window, are left out."""
        if not self.has_places:
            raise QueryError(
                "these rows do not say where they lie; select time_window, frame, or video and time"
            )
        found = self._engine.locate(0, self._size if most_rows is None else most_rows)
        return [Place(row, *place) for row, place in enumerate(found) if place]

    def has_picture(self, frame: _engine.FrameRef) -> bool:
        """False for a frame of a file of sound alone."""
        return self._engine.has_picture(frame)

    def pictured(self, places: list[Place]) -> list[Place]:
        """The places that have a picture. It warns of the others, or fails if there are no more."""
        kept = [place for place in places if self.has_picture(place.frame)]
        if len(kept) < len(places):
            video = next(x.window.video for x in places if not self.has_picture(x.frame))
            if not kept:
                raise QueryError(f"these rows have no picture, since {video} is sound alone")
            warn(f"{len(places) - len(kept)} rows of sound alone are left out, as those of {video}")
        return kept

    def timelines(self, most_videos: int) -> list[tuple[str, float, int, list[Window]]]:
        return self._engine.timelines(most_videos)

    def boxes(self, column: int, most_rows: int | None = None) -> list[list[Detection]]:
        """For each row, the column's detections that show in its image, in fractions of that."""
        return self._engine.boxes(column, 0, self._size if most_rows is None else most_rows)

    def player_offset(self, video: str) -> float:
        """The seconds that a player's clock shows at the video's first frame."""
        return self._engine.player_offset(os.fsencode(video))

    def anonymizer(
        self, frames: Iterable[_engine.FrameRef] = (), windows: Iterable[Window] = ()
    ) -> Callable[[str], str]:
        """A function that redacts text, including the labels of what these frames have blurred."""
        if not self.is_redacted:
            return lambda text: text
        arguments = list(frames), list(windows), self._look
        return Anonymizer(*self._run(lambda bar: self._engine.secrets(*arguments, bar), None))

    def check_targets(self, paths: Iterable[Path], are_exports: bool = False) -> None:
        """Raises if writing one of the paths would change an input; see Footage::CheckTargets."""
        self._engine.check_targets(list(map(os.fsencode, paths)), are_exports)

    def pictures(self, stills: list[Still]) -> Iterator["Image | None"]:
        """Each still as a Pillow image, or None if its frame cannot be decoded."""
        from PIL import Image

        with progress_bar("frame") as bar:
            for done in range(0, len(stills), _STILLS_AT_ONCE):
                arrays = self._draw(
                    stills[done : done + _STILLS_AT_ONCE],
                    lambda _, done=done: bar(done, len(stills), []),  # type: ignore[misc]
                )
                yield from (None if rgb is None else Image.fromarray(rgb) for rgb in arrays)

    def write_clip(
        self,
        windows: Iterable[Window],
        path: Path,
        sound: bool,
        on_progress: OnProgress | None = None,
    ) -> None:
        arguments = list(windows), os.fsencode(path), self._look, sound
        self._run(lambda progress: self._engine.write_clip(*arguments, progress), on_progress)

    def write_heatmap(self, path: Path) -> None:
        arguments = os.fsencode(path), self._look
        for message in self._run(lambda bar: self._engine.write_heatmap(*arguments, bar), None):
            warn(message)

    def write_contact_sheet(self, path: Path, rows: int, columns: int | None) -> None:
        given = os.fsencode(path), rows, columns, self._look
        for message in self._run(lambda bar: self._engine.write_contact_sheet(*given, bar), None):
            warn(message)

    def _draw(self, stills: list[Still], on_progress: OnProgress) -> list[Any]:
        return list(
            self._run(lambda progress: self._engine.draw(stills, self._look, progress), on_progress)
        )


def detections_in(values: Iterable[object]) -> list[Detection]:
    """The detections among the values, and in lists among them."""
    flat = [x for value in values for x in (value if isinstance(value, list) else [value])]
    return [x for x in flat if isinstance(x, Detection)]


def event_box(row: Mapping[str, object]) -> list[Detection]:
    """The detection that a row of `crossings` or `visits` spreads over its columns, if any."""
    match row:
        case {"label": str(label), "score": float(score), "box": dict(box)}:
            corners = [box.get(name) for name in Box._fields]
            return [] if None in corners else [Detection(label, score, Box._make(corners))]
    return []
