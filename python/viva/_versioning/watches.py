"""Checks that tell whether what was hashed has changed, at a fraction of the cost of hashing it."""

import operator
from collections.abc import Callable, Collection, Mapping
from typing import Any

# Costs are in items of a container, each of which takes about 30 ns to compare.
_COST_OF_A_CHECK = 10
_SLOW = 20_000
BYTES_AN_ITEM = 80


class Watches:
    def __init__(self) -> None:
        self._checks: list[Callable[[], bool]] = []
        self._cost = 0

    @property
    def is_slow(self) -> bool:
        return self._cost > _SLOW

    def hold(self) -> bool:
        try:
            return all(check() for check in self._checks)
        except Exception:  # noqa: BLE001 - users' objects may raise anything.
            return False

    def add(self, check: Callable[[], bool], cost: int = 0) -> None:
        self._checks.append(check)
        self._cost += _COST_OF_A_CHECK + cost

    def extend(self, other: "Watches") -> None:
        self.add(other.hold, other._cost)

    def same[T](self, read: Callable[[], T]) -> T:
        """Gives what `read` does, and watches that it stays the same object."""
        value = read()
        self.add(lambda: read() is value)
        return value

    def equal[T](self, read: Callable[[], T], cost: int = 0) -> T:
        value = read()
        self.add(lambda: read() == value, cost)
        return value

    def items(self, container: Collection[Any]) -> list[Any]:
        """Gives the items, and watches that they stay the same objects in the same order."""
        items = list(container)
        self.add(
            lambda: len(container) == len(items) and all(map(operator.is_, container, items)),
            len(items),
        )
        return items

    def entries(self, mapping: Mapping[Any, Any]) -> list[tuple[Any, Any]]:
        return list(zip(self.items(mapping), self.items(mapping.values()), strict=False))
