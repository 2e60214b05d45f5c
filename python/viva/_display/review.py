"""Grids of frames with buttons, as Jupyter widgets."""

import io
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from viva._corrections import Choices
from viva._display.media import SIDE
from viva._display.text import clock, describe
from viva._errors import Error, QueryError
from viva._footage import PLACE_COLUMNS, Place, Still, detections_in
from viva._result import Result
from viva._values import Detection

try:
    import ipywidgets as widgets
except ImportError as error:
    raise QueryError(f"a review needs `pip install vivadb[review]`: {error}") from error

_CARDS_A_PAGE = 12


def correction_grid(
    rows: Result, choices: Choices, correct: Callable[..., Result], drop: Callable[[int], None]
) -> widgets.Widget:
    """A row with a single detection corrects that one. A second click on a choice undoes it.

    `correct` is `Database.correct` for one column, and `drop` is `Database.drop_correction`.
    """
    values = dict(choices) if isinstance(choices, Mapping) else {describe(x): x for x in choices}
    corrections: dict[int, list[int]] = {}

    def choose(place: Place, choice: str | None) -> None:
        made = []
        if choice is not None:
            single = [x for x in _values_of(rows, place) if isinstance(x, Detection)]
            of = single[0] if single else None
            result = correct(values[choice], window=place.window, of=of)
            made = [row[0] for row in result]
        earlier, corrections[place.row] = corrections.get(place.row, []), made
        for correction in earlier:
            drop(correction)

    return _Grid(rows, list(values), {}, choose, is_blind=False).widget


def verdict_grid(sample: Result, verdicts: list[bool | None]) -> widgets.Widget:
    def choose(place: Place, choice: str | None) -> None:
        verdicts[place.row] = None if choice is None else choice == "yes"

    chosen = {row: "yes" if x else "no" for row, x in enumerate(verdicts) if x is not None}
    return _Grid(sample, ["yes", "no"], chosen, choose, is_blind=True).widget


def _values_of(rows: Result, place: Place) -> tuple[Any, ...]:
    return rows._result.rows(place.row, place.row + 1)[0]


class _Grid:
    """Pages of frames, each with a button for each choice. Only the shown page is decoded.

    Labels and buttons never read their text as HTML.
    """

    def __init__(
        self,
        rows: Result,
        choices: list[str],
        chosen: dict[int, str],
        choose: Callable[[Place, str | None], None],
        is_blind: bool,
    ) -> None:
        self._rows, self._choices, self._chosen = rows, choices, chosen
        self._choose, self._is_blind = choose, is_blind
        self._footage = rows._footage(max_side=SIDE)
        self._places = self._footage.places()
        self._first = 0
        self._cards = widgets.Box(layout={"flex_flow": "row wrap"})
        self._status = widgets.Label()
        back, forward = widgets.Button(description="Back"), widgets.Button(description="Next")
        back.on_click(lambda _: self._show(self._first - _CARDS_A_PAGE))
        forward.on_click(lambda _: self._show(self._first + _CARDS_A_PAGE))
        self.widget = widgets.VBox([self._cards, widgets.HBox([back, forward, self._status])])
        self._show(0)

    def _show(self, first: int) -> None:
        if not 0 <= first < len(self._places):
            return
        self._first = first
        page = self._places[first : first + _CARDS_A_PAGE]
        stills: list[Still] = [
            (x.frame, detections_in(_values_of(self._rows, x)), None) for x in page
        ]
        self._cards.children = list(map(self._card, page, self._footage.pictures(stills)))
        self._status.value = f"{first + 1} to {first + len(page)} of {len(self._places)}"

    def _card(self, place: Place, picture: Any) -> widgets.Widget:
        has_picture = self._footage.has_picture(place.frame)
        shown = widgets.Label("a damaged frame" if has_picture else "no picture")
        if picture is not None:
            picture.save(content := io.BytesIO(), "jpeg", quality=85)
            shown = widgets.Image(value=content.getvalue(), format="jpeg", width=SIDE)
        words = [f"{Path(place.window.video).name} {clock(place.window.start)}"] + [
            describe(value)
            for name, kind, value in zip(
                self._rows.columns, self._rows.types, _values_of(self._rows, place), strict=True
            )
            if not (self._is_blind or name in PLACE_COLUMNS or kind in ("IMAGE", "WINDOW"))
        ]
        buttons = [widgets.Button(description=x, layout={"width": "auto"}) for x in self._choices]
        for button in buttons:
            button.on_click(lambda clicked: self._click(place, clicked.description, buttons))
        self._mark(place, buttons)
        parts = [
            shown,
            widgets.Label(" · ".join(words)),
            widgets.Box(buttons, layout={"flex_flow": "row wrap"}),
        ]
        return widgets.VBox(parts, layout={"width": f"{SIDE + 8}px", "margin": "4px"})

    def _click(self, place: Place, choice: str, buttons: list[widgets.Button]) -> None:
        undoes = self._chosen.get(place.row) == choice
        try:
            self._choose(place, None if undoes else choice)
        except Error as error:  # A widget's errors would otherwise go to a log that no one reads.
            self._status.value = str(error)
            return
        self._chosen[place.row] = "" if undoes else choice
        self._mark(place, buttons)

    def _mark(self, place: Place, buttons: list[widgets.Button]) -> None:
        for button in buttons:
            is_chosen = button.description == self._chosen.get(place.row)
            button.button_style = "primary" if is_chosen else ""
