"""The builder's forms of the built-ins in docs/detections.md and docs/plates.md."""

from collections.abc import Sequence

from viva._engine import Expr, call


def count_of(detections: Expr, labels: str | Sequence[str] | Expr) -> Expr:
    """How many of the detections have the label, or any of a list of labels."""
    return call("count_of", detections, labels)


def only(detections: Expr, labels: str | Sequence[str] | Expr) -> Expr:
    """The detections that have the label, or any of a list of labels."""
    return call("only", detections, labels)


def color(image: Expr) -> Expr:
    """The name of the colour of the thing that fills the image."""
    return call("color", image)


def plates(image: Expr, vehicles: Expr | None = None, min_score: float | None = None) -> Expr:
    """The number plates in the image or, with `vehicles`, those labelled with their plates."""
    args = [image] if vehicles is None else [image, vehicles]
    options = {} if min_score is None else {"min_score": min_score}
    return call("plates", *args, **options)


def same_plate(a: str | Sequence[str] | Expr, b: str | Sequence[str] | Expr) -> Expr:
    """Whether two plates, or any of two lists, differ only in what readers confuse."""
    return call("same_plate", a, b)


def plate_vote(readings: Expr) -> Expr:
    """An aggregate: the plate that a group's readings agree on."""
    return call("plate_vote", readings)
