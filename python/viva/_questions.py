"""The builder's forms of the built-ins `ask` and `caption`; see docs/ask.md."""

from collections.abc import Sequence

from viva._engine import Expr, call


def ask(
    image: Expr,
    question: str | Expr,
    choices: Sequence[str] | Expr | None = None,
    min_score: float | None = None,
) -> Expr:
    """Whether the answer is yes or, with `choices`, the likeliest of them."""
    options = {"choices": choices, "min_score": min_score}
    given = {name: value for name, value in options.items() if value is not None}
    return call("ask", image, question, **given)


def caption(image: Expr, prompt: str | Expr | None = None) -> Expr:
    """A sentence that describes the image, or else the model's reply to `prompt`."""
    return call("caption", image) if prompt is None else call("caption", image, prompt)
