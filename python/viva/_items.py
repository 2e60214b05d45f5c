"""Arguments that are columns or expressions."""

from collections.abc import Iterable

from viva import _engine
from viva._engine import Expr

type Item = str | Expr
type Items = Item | Iterable[Item]


def flatten(items: Iterable[Items]) -> list[object]:
    flat: list[object] = []
    for item in items:
        flat += item if isinstance(item, Iterable) and not isinstance(item, str) else [item]
    return flat


def as_expression(item: object) -> Expr:
    return _engine.col(item) if isinstance(item, str) else _engine.lit(item)
