"""HTML in which text stays text. Styles are inline, since notebooks drop style sheets."""

import base64
import html
import re
from collections.abc import Callable, Iterable

FAINT = "opacity:.65"
SMALL = "font-size:12px"
RULE = "1px solid rgba(128,128,128,.3)"

type Content = str | None | Iterable[Content]


class Html(str):
    """Markup. Any other string is text."""

    __slots__ = ()


def tag(name: str, *content: Content, **attributes: str) -> Html:
    pairs = "".join(f' {key.rstrip("_")}="{_escape(value)}"' for key, value in attributes.items())
    is_void = name in ("img", "meta")
    return Html(f"<{name}{pairs}>" + ("" if is_void else f"{_join(content)}</{name}>"))


def output(*content: Content) -> Html:
    """The outermost element. Its classes keep a notebook from reading $ as mathematics."""
    return tag("div", content, class_="viva tex2jax_ignore mathjax_ignore", style="font-size:13px")


def table(header: Iterable[Content], rows: Iterable[Iterable[Content]]) -> Html:
    style = f"padding:4px 10px;text-align:left;vertical-align:top;border-bottom:{RULE}"
    head = tag("tr", (tag("th", cell, style=style) for cell in header))
    body = (tag("tr", (tag("td", cell, style=style) for cell in row)) for row in rows)
    return tag("table", tag("thead", head), tag("tbody", body), style="border-collapse:collapse")


def bar(intervals: Iterable[tuple[float, float]], width: str) -> Html:
    """A horizontal bar, filled over each interval. Starts and ends are fractions of its width."""
    fills = (
        tag(
            "div",
            style=f"position:absolute;left:{start:.2%};width:{end - start:.2%};min-width:2px;"
            "height:100%;background:#2b7de9",
        )
        for start, end in intervals
    )
    track = "position:relative;display:inline-block;height:10px;background:rgba(128,128,128,.2)"
    return tag("div", fills, style=f"{track};width:{width}")


def map_text(markup: Html, change: Callable[[str], str]) -> Html:
    """Changes all that a reader can see as text: what lies between tags, and their titles."""
    texts = re.compile(r'(?<=>)[^<]+|(?<= title=")[^"]+')
    changed: str = texts.sub(lambda text: _escape(change(html.unescape(text[0]))), markup)
    return Html(changed)


def data_url(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _join(content: Content) -> str:
    if content is None or isinstance(content, Html):
        return content or ""
    return _escape(content) if isinstance(content, str) else "".join(map(_join, content))


def _escape(text: str) -> str:
    """A file's name may hold bytes that are no UTF-8."""
    return html.escape(text.encode(errors="replace").decode())
