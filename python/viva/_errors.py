"""Errors and warnings."""

import os
import warnings


class Error(Exception):
    """The base of every error that VIVA raises."""

    __module__ = "viva"


class QueryError(Error):
    """The SQL, a builder expression or an argument is wrong."""

    __module__ = "viva"


class MediaError(Error):
    """A video is missing, has changed or cannot be read."""

    __module__ = "viva"


class FunctionError(Error):
    """A function or a model failed, or is not at hand."""

    __module__ = "viva"


class StorageError(Error):
    """The database file cannot be read or written."""

    __module__ = "viva"


class VivaWarning(UserWarning):
    """Something that did not stop the work, such as a damaged file."""

    __module__ = "viva"


def warn(message: str) -> None:
    """Warn at the user's own line."""
    warnings.warn(message, VivaWarning, skip_file_prefixes=(os.path.dirname(__file__) + os.sep,))
