"""Downloads a model's files. Only settings and weights are fetched, so none runs as code."""

from collections.abc import Iterable
from pathlib import Path

import huggingface_hub

from viva._errors import FunctionError


def download(
    hub_id: str, revision: str | None, patterns: Iterable[str], *, again: bool = False
) -> Path:
    """The folder in the hub's own cache that has these files. Its name is the commit.

    With `again`, files that are there already are replaced.
    """
    try:
        return Path(
            huggingface_hub.snapshot_download(
                hub_id,
                revision=revision,
                allow_patterns=[*patterns, "README.md"],
                force_download=again,
            )
        )
    except OSError as error:
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FunctionError(f"the hub does not serve it ({cause})") from error


def licence_of(snapshot: Path) -> str | None:
    card = snapshot / "README.md"
    return (huggingface_hub.metadata_load(card) or {}).get("license") if card.exists() else None
