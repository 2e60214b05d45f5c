"""Runs a package through the engine, in a database of its own."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

import viva
from viva._models.checks.canvas import Picture
from viva._models.checks.stubs import STUBS
from viva._models.package import write_package


class CheckFailed(Exception):
    """The package gave a wrong answer, or could not run."""


def expect(holds: bool, expected: str, got: object) -> None:
    if not holds:
        raise CheckFailed(f"expected {expected}, but got {got}")


@dataclass
class Trial:
    """A database whose built-in is served by the package that is being checked."""

    db: viva.Database
    _scratch: Path

    def on_pictures(self, expression: str, *pictures: Picture) -> list[Any]:
        """The value of a SQL expression of `frame`, for each picture."""
        folder = Path(tempfile.mkdtemp(dir=self._scratch))
        files = [folder / f"{place}.png" for place in range(len(pictures))]
        for picture, file in zip(pictures, files, strict=True):
            Image.fromarray(picture).save(file)
        return self.on_files(expression, files)

    def on_files(self, expression: str, files: Sequence[Path]) -> list[Any]:
        """The same for each row of some files, in the order of their names."""
        self.db.sql("DROP TABLE IF EXISTS t")
        self.db.ingest("t", files)
        return [row[0] for row in self.db.sql(f"SELECT {expression} FROM t ORDER BY video, time")]


@dataclass(frozen=True)
class Check:
    """`ask` raises CheckFailed. `partner` is another built-in, without which this one cannot run.

    Two built-ins may need each other. The one that runs first then gets a stub for its partner, so
    that it alone is blamed for its answers, and no check waits for one that waits for it.
    """

    ask: Callable[[Trial], None]
    partner: str | None = None

    def run(self, hub_id: str, package: Path) -> None:
        """Raises CheckFailed, or FunctionError if the partner is not to be had."""
        with tempfile.TemporaryDirectory(prefix="viva-check-") as scratch:
            models = Path(scratch, "models")
            models.mkdir()
            (models / hub_id.replace("/", "--")).symlink_to(package.resolve())
            if self.partner:
                _provide(self.partner, models)
            with _own_models(models), viva.connect(device="cpu") as db:
                try:
                    self.ask(Trial(db, Path(scratch)))
                except (viva.FunctionError, viva.QueryError) as error:
                    raise CheckFailed(f"expected an answer, but got the error: {error}") from error


def _provide(built_in: str, models: Path) -> None:
    """Put a package for the built-in in `models`: a stub, or the one that the user would get."""
    with viva.connect(device="cpu") as db:
        _, source, _, folder, _ = next(r for r in db.show_default_models() if r[0] == built_in)
        if built_in in STUBS:
            write_package(STUBS[built_in], models / Path(folder).name)
        else:
            db.create_model("partner", source)
            (models / Path(folder).name).symlink_to(Path(folder).resolve())


@contextlib.contextmanager
def _own_models(folder: Path) -> Iterator[None]:
    """A package in $VIVA_MODELS serves its built-in as it is, so nothing is fetched."""
    before = os.environ.get("VIVA_MODELS", "")
    os.environ["VIVA_MODELS"] = str(folder)
    try:
        yield
    finally:
        os.environ["VIVA_MODELS"] = before
