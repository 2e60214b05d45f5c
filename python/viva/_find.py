"""The builder's form of the built-in `find`."""

from viva._engine import Expr, call


def find(image: Expr, sought: object, min_score: float | None = None) -> Expr:
    """The DETECTIONS of a phrase, a picture or a list of those; see docs/find.md."""
    options = {} if min_score is None else {"min_score": min_score}
    return call("find", image, sought, **options)
