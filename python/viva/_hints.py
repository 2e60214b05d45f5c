"""Hints, from the arguments of `Database.create_hint`."""

from numbers import Real

from viva._engine import Hint
from viva._errors import QueryError
from viva._items import Item, as_expression

_RELATIONS = {
    "superset": Hint.superset,
    "equals": Hint.equals,
    "excludes": Hint.excludes,
    "proxy": Hint.proxy,
}


def make_hint(a: Item, kind: str, b: Item | float, within: float, explicit: bool) -> Hint:
    word = str(kind).lower()
    if word == "stable":
        if not isinstance(b, Real):
            raise QueryError(f"a stable hint takes a number of seconds, not {b!r}")
        hint = Hint.stable(as_expression(a), float(b))
    elif word in _RELATIONS:
        hint = _RELATIONS[word](as_expression(a), as_expression(b))
    else:
        raise QueryError(f"there is no hint {kind!r}; choose from {', '.join(_RELATIONS)}, stable")
    return (hint.explicit() if explicit else hint).within(within)
