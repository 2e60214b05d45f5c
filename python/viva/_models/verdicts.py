"""How a default's check came out, as files that the engine reads too (model_library.cc)."""

from pathlib import Path

from viva._release import RELEASE

PASSED = "checked"  # An empty file in the package.


def _failure_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.failed")


def _subject(revision: str) -> str:
    """A failure says nothing of another revision, or of another release of VIVA."""
    return f"VIVA {RELEASE}, revision {revision}"


def has_passed(folder: Path) -> bool:
    return (folder / PASSED).exists()


def failure_of(folder: Path, revision: str) -> str | None:
    """Why the package that belongs in `folder` failed, if it has."""
    try:
        reason, _, subject = _failure_file(folder).read_text("utf-8").partition("\n")
    except OSError:
        return None
    return reason if subject == _subject(revision) else None


def record_failure(folder: Path, revision: str, reason: str) -> None:
    _failure_file(folder).write_text(f"{reason}\n{_subject(revision)}", "utf-8")


def forget_failure(folder: Path) -> None:
    _failure_file(folder).unlink(missing_ok=True)
