"""`viva models pull`."""

import os
from pathlib import Path

from viva._database import Database
from viva._errors import FunctionError, QueryError
from viva._fetch import fetch_model
from viva._models.verdicts import failure_of, has_passed

_HUB = "hf://"


def pull(db: Database, name: str) -> Path:
    """Fetch the package of a built-in or of a model on the hub, if need be. Gives its folder."""
    defaults = db.show_default_models().rows()
    source = _HUB + name.removeprefix(_HUB)
    choices = [row for row in defaults if name.lower() == row[0] or source == row[1]]
    if not choices:
        return _pull_other(db, source, sorted({row[0] for row in defaults}))
    own = Path(os.environ.get("VIVA_MODELS") or os.devnull)
    for *_, folder, on_disk in choices:
        if on_disk and Path(folder).parent == own:
            return Path(folder)
    for _, source, revision, folder, _ in choices:
        if _pull_default(source.removeprefix(_HUB), revision, Path(folder)):
            return Path(folder)
    raise FunctionError(
        f"cannot get a model for {name}. With no network here, run this command elsewhere, "
        f"and copy the folder that it names into {Path(choices[0][3]).parent}"
    )


def _pull_default(hub_id: str, revision: str, folder: Path) -> bool:
    """Whether the default can then serve. One that failed its check before is tried again."""
    if has_passed(folder) or fetch_model(hub_id, revision, str(folder), retry=True) is None:
        return True
    return (folder / "manifest.json").exists() and failure_of(folder, revision) is None


def _pull_other(db: Database, source: str, built_ins: list[str]) -> Path:
    if "/" not in source.removeprefix(_HUB):
        raise QueryError(
            f"name a model on the hub as owner/name, or a built-in: {', '.join(built_ins)}"
        )
    db.create_model("pulled", source, replace=True)
    [folder] = (row[4] for row in db.show_models() if row[0] == "pulled")
    return Path(folder)
