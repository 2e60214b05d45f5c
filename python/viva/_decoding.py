"""Turns a result's references to frames and sound into NumPy arrays."""

from collections.abc import Callable
from typing import Any

from viva import _engine
from viva._errors import warn
from viva._progress import progress_bar


def holds_media(*sql_types: str) -> bool:
    """Whether any of the types is, or contains, an IMAGE or an AUDIO."""
    return any("IMAGE" in sql_type or "AUDIO" in sql_type for sql_type in sql_types)


def decode_media(result: _engine.Result, values: list[Any]) -> list[Any]:
    """The values, with each reference in them, or in their lists and dicts, decoded."""

    def decode_frames(frames: list[_engine.FrameRef], progress: Any) -> list[Any]:
        arrays, warnings = result.decode(frames, progress)
        for warning in warnings:
            if warning not in result.warnings():  # The query may have given it already.
                warn(warning)
        return arrays

    values = _decode(values, _engine.FrameRef, decode_frames, "frame")
    return _decode(values, _engine.AudioRef, result.listen, "sound")


def _decode(
    values: list[Any], kind: type, decode: Callable[..., list[Any]], unit: str
) -> list[Any]:
    """Decodes all references of one `kind` in one call, so that each GOP is decoded once."""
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
