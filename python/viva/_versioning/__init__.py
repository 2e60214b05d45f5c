"""Derives a Python function's version from all that its code can reach."""

import uuid
import weakref
from collections.abc import Callable
from typing import Any

from viva._errors import warn
from viva._versioning.content import digest_of
from viva._versioning.survey import Survey

# The engine keeps the results of such a version only for as long as it is registered.
_TEMPORARY = "temporary:"

# By part, for those that a function has changed itself: the digest that it left there, and the
# digest that counts in its place. None stands for a part that is absent.
type _OwnChanges = dict[str, tuple[str | None, str | None]]

# So that registering a function again, or with another database, keeps its version.
_own_changes = weakref.WeakKeyDictionary[Callable[..., Any], _OwnChanges]()


class AutomaticVersion:
    """Changes when the function's code, or anything that the code reaches, does.

    A capture that the function itself changes, such as a counter, a memo or a model that it loads
    on first use, is its state and not its meaning. So such a change leaves the version alone.
    """

    def __init__(self, name: str, fn: Callable[..., Any]) -> None:
        self._name = name
        self._fn = fn
        self._registration = uuid.uuid4().hex
        self._has_warned = False
        try:
            self._own_changes = _own_changes.setdefault(fn, {})
        except TypeError:  # It cannot be hashed, or has no weak references.
            self._own_changes = {}
        self._survey = Survey(fn)
        self._count_parts()

    @property
    def is_slow_to_check(self) -> bool:
        """Whether `current` takes longer than planning a query does."""
        return self._survey.watches.is_slow

    def current(self) -> str:
        if not self._survey.watches.hold():
            self._survey = Survey(self._fn, self._survey)
            self._count_parts()
        if self._version.startswith(_TEMPORARY) and not self._has_warned:
            self._has_warned = True
            warn(
                f"{self._name} uses {', '.join(sorted(self._survey.opaque)[:3])}, and VIVA cannot "
                "tell when that changes, so its results are kept only while it stays registered. "
                "To keep them, pass version=, and change it whenever the results would"
            )
        return self._version

    def accept_own_changes(self) -> None:
        """Call it after a statement that has called the function."""
        if self._survey.watches.hold():
            return
        before, self._survey = self._survey, Survey(self._fn, self._survey)
        for part in before.state | self._survey.state:
            left, counted = self._survey.parts.get(part), self._counted.get(part)
            if not (left and counted and part in self._survey.files):
                self._own_changes[part] = left, counted
        self._count_parts()

    def _count_parts(self) -> None:
        parts: dict[str, str | None] = dict(self._survey.parts)
        for part, (left, counted) in list(self._own_changes.items()):
            if parts.get(part) == left and left != counted:
                parts[part] = counted
            else:
                self._own_changes.pop(part, None)
        self._counted = {part: digest for part, digest in parts.items() if digest}
        self._version = digest_of(sorted(self._counted.items()))
        if any(map(Survey.is_opaque, self._counted.values())):
            self._version = _TEMPORARY + digest_of((self._version, self._registration))
