"""SVG markup shared by the graph and the timeline. `tag` escapes every value that is not already `Markup`."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

from markupsafe import Markup, escape

from coordinator.secrets import terminal
from datalayer.model.states import STATES

# Control characters, characters that XML forbids, and bidirectional overrides, which reorder nearby text.
UNSHOWABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# The escape before a colour may have been replaced already.
TERMINAL_CODES = re.compile(terminal.TERMINAL_CODES + r"|\ufffd\[[0-9;]*[mK]")
BORDER = 28
SHORTEST_CUT_WORD = 9
SAMPLES = {"forecast": "Forecast", "critical": "Critical path"}
# Each state has a shape of its own, so that none is told by colour alone. They are 16 units wide.
RING = "M8 1.75a6.25 6.25 0 1 0 .01 0z"
ICONS = {
    "completed": ("M8 1a7 7 0 1 0 .01 0zM4.2 8.2l1.1-1.1 1.8 1.8 3.7-3.8 1.1 1.1-4.8 4.9z", ""),
    "working": ("M8 1a7 7 0 1 0 .01 0zM6 4.6l5.6 3.4L6 11.4z", ""),
    "needs_human": (
        "M8 11.2a.95.95 0 1 0 .01 0z",
        "M8 .9 15.1 8 8 15.1.9 8zM6.2 6.5C6.2 4.3 9.8 4.3 9.8 6.4 9.8 7.9 8 7.6 8 9.3",
    ),
    "failed": ("", "M2 2h12v12H2zM5.6 5.6l4.8 4.8m0-4.8-4.8 4.8"),
    "pending_retry": ("", "M13.5 9A5.6 5.6 0 1 1 12.6 4.8M13.2 1.6v3.6H9.6"),
    "ready": ("M8 5a3 3 0 1 0 .01 0z", RING),
    "scheduled": ("", RING + "M8 4.6V8l2.4 1.6"),
    "inbox": ("", "M1.75 9 4 3h8l2.25 6v4H1.75zM1.75 9H5.5l1 1.6h3l1-1.6h3.75"),
    "blocked": ("", RING),
    "dropped": ("", RING + "M3.8 12.2l8.4-8.4"),
    "fold": ("", "M4 6l4 4 4-4"),
    "unfold": ("", "M6 4l4 4-4 4"),
}


class Picture(NamedTuple):
    title: str
    caption: str
    width: float
    height: float
    body: Markup
    legend: frozenset[str] = frozenset()
    """The states and the `SAMPLES` that occur in it."""
    whole: bool = True
    """If not, the caption says what is left out."""


def showable(text: str) -> str:
    return UNSHOWABLE.sub("\ufffd", TERMINAL_CODES.sub("", text))


def tag(name: str, *inside: object, **attributes: object) -> Markup:
    """An element. `class_` becomes class and `data_id` becomes data-id. Attributes that are None are omitted."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_text(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{name}{written}>{''.join(map(_text, inside))}</{name}>")


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.1f}".removesuffix(".0")
    return value if isinstance(value, Markup) else escape(showable(str(value)))


def joined(parts: Iterable[Markup]) -> Markup:
    return Markup("").join(parts)


@cache
def definitions() -> Markup:
    icons = (
        tag("g", tag("path", d=solid, class_="solid"), tag("path", d=outline, class_="outline"), id=f"icon-{name}")
        for name, (solid, outline) in ICONS.items()
    )
    tips = (
        tag(
            "marker",
            tag("path", d="M0 0l8 4-8 4z", class_=f"tip {kind}"),
            id=f"tip-{kind}", markerUnits="userSpaceOnUse", markerWidth=8, markerHeight=8, refX=7, refY=4,
            orient="auto-start-reverse",
        )
        for kind in ("plain", "met", "critical")
    )  # fmt: skip
    return tag("defs", *icons, *tips)


def icon(name: str, x: float, y: float) -> Markup:
    return tag("use", href=f"#icon-{name}", x=x, y=y)


def bar(counts: Counter[str], x: float, y: float, width: float, height: float) -> Markup:
    """A progress bar. Each state present has a minimum width, so that one task among thousands is visible."""
    started = [state for state in ("completed", "working", "needs_human", "failed") if counts[state]]
    total = counts.total() - counts["dropped"]
    room = width * (1 - 0.015 * len(started))
    pieces = [tag("rect", class_="track", x=x, y=y, width=width, height=height)]
    for state in started:
        length = width * 0.015 + room * counts[state] / total
        pieces.append(tag("rect", class_=f"share {state}", x=x, y=y, width=length, height=height))
        x += length
    return joined(pieces)


def _legend(present: frozenset[str]) -> Iterator[Markup]:
    x = 0.0
    for kind, word in (STATES | SAMPLES).items():
        if kind in present:
            mark = icon(kind, x, 0) if kind in STATES else tag("rect", x=x, y=2, width=16, height=12, rx=3)
            yield tag("g", mark, tag("text", word, x=x + 22, y=12.5), class_=f"key {kind}")
            x += 38 + text_width(word, 12)


def document(picture: Picture) -> str:
    """A standalone SVG file, which follows the viewer's light or dark theme."""
    width = round(max(picture.width, 820) + 2 * BORDER)
    height = round(picture.height + 2 * BORDER + 100)
    return tag(
        "svg",
        tag("title", picture.title),
        tag("style", Markup(files(__package__).joinpath("picture.css").read_text())),
        definitions(),
        tag("rect", class_="paper", width=width, height=height),
        tag("text", shorten(picture.title, width - 2 * BORDER, 21), class_="heading", x=BORDER, y=BORDER + 14),
        tag("text", picture.caption, class_="caption", x=BORDER, y=BORDER + 37),
        tag("g", picture.body, transform=f"translate({BORDER} {BORDER + 60})"),
        tag("g", *_legend(picture.legend), transform=f"translate({BORDER} {height - BORDER - 14})"),
        xmlns="http://www.w3.org/2000/svg", class_="picture", role="img",
        width=width, height=height, viewBox=f"0 0 {width} {height}",
    )  # fmt: skip


@lru_cache(maxsize=4096)
def _ems(letter: str) -> float:
    """A character's estimated width in ems. The viewer's font is unknown, so the estimate errs on the wide side."""
    if unicodedata.combining(letter):
        return 0.0
    if unicodedata.east_asian_width(letter) in "WF" or letter in "…—":
        return 1.3 if ord(letter) > 0xFFFF else 1.0
    if letter in " ijlftrI.,:;'!|/()[]-":
        return 0.31
    if letter in "mwMW@%":
        return 0.95
    return 0.72 if letter.isupper() or letter == "&" else 0.58


def text_width(text: str, size: float) -> float:
    return sum(map(_ems, text)) * size


def _fitting(text: str, room: float, size: float) -> int:
    """How many characters of `text` fit in `room`."""
    for count, letter in enumerate(text):
        room -= _ems(letter) * size
        if room < 0:
            return count
    return len(text)


def shorten(text: str, room: float, size: float) -> str:
    return text if _fitting(text, room, size) == len(text) else text[: _fitting(text, room - size, size)].rstrip() + "…"


def wrap(text: str, room: float, size: float) -> Iterator[str]:
    """Wrap text onto at most two lines of width `room`, and truncate the rest."""
    text = " ".join(text.split())
    end = _fitting(text, room, size)
    space = text.rfind(" ", end // 3, end + 1)
    if end < len(text) and space > 0:
        end = space
    elif end < SHORTEST_CUT_WORD:
        yield shorten(text, room, size)
        return
    yield text[:end]
    if rest := text[end:].lstrip():
        yield shorten(rest, room, size)
