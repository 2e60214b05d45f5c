"""Downloads a model's files. Only settings and weights are fetched, so none runs as code."""

from collections.abc import Iterable
from pathlib import Path

import httpx
import huggingface_hub

from viva._errors import FunctionError

_PATIENCE = 10  # Seconds.


def download(
    hub_id: str, revision: str | None, patterns: Iterable[str], *, again: bool = False
) -> Path:
    """The folder in the hub's own cache that has these files. Its name is the commit.

    With `again`, files that are there already are replaced.
    """
    unreachable = _why_unreachable()
    try:
        return Path(
            huggingface_hub.snapshot_download(
                hub_id,
                revision=revision,
                allow_patterns=[*patterns, "README.md"],
                force_download=again and not unreachable,
                local_files_only=bool(unreachable),
            )
        )
    except (OSError, httpx.HTTPError) as error:
        if unreachable:
            raise FunctionError(f"the hub cannot be reached ({unreachable})") from error
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise FunctionError(f"the hub does not serve it ({cause})") from error


def _why_unreachable() -> str | None:
    """The hub's library lists a repository with no time limit, and so hangs on a dead network."""
    if huggingface_hub.is_offline_mode():
        return "HF_HUB_OFFLINE is set"
    try:
        huggingface_hub.get_session().head(huggingface_hub.HfApi().endpoint, timeout=_PATIENCE)
    except (httpx.ConnectError, httpx.TimeoutException) as error:
        return str(error) or type(error).__name__
    except httpx.HTTPError:
        pass  # Something is there, and the download will tell what is wrong with it.
    return None


def licence_of(snapshot: Path) -> str | None:
    card = snapshot / "README.md"
    return (huggingface_hub.metadata_load(card) or {}).get("license") if card.exists() else None
