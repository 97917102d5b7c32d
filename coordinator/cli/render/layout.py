"""Text layout for the terminal. Text is escaped with `printable` here, before colour is added."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from functools import cache

from rich.cells import cell_len, chop_cells, set_cell_size

from coordinator.cli.session import printable

STYLES = {"bold": "1", "dim": "2", "red": "31", "green": "32", "yellow": "33", "blue": "34", "cyan": "36"}

Span = tuple[str, str]
"""Text and the name of its style, or "" for none."""


@cache
def width() -> int:
    return max(min(shutil.get_terminal_size().columns, 120), 40)


def cuts_lines() -> bool:
    """A file or a pipe has no right edge, unless the user gives it one."""
    return sys.stdout.isatty() or "COLUMNS" in os.environ


def paint(text: str, style: str) -> str:
    """Colour text with ANSI codes. `typer.echo` strips them when the output is not a terminal."""
    return f"\x1b[{STYLES[style]}m{text}\x1b[0m" if style and text and not os.environ.get("NO_COLOR") else text


def _flat(text: str) -> str:
    return printable(text).replace("\n", " ").replace("\t", " ")


def _join(spans: list[Span]) -> str:
    return "".join(paint(text, style) for text, style in spans)


def wrap(*spans: Span | str, lead: tuple[Span, ...] = (), hang: str | None = None) -> Iterator[str]:
    """Wrap spans to the terminal. `lead` prefixes the first line, and `hang` (default: as many spaces) the rest."""
    body = [(_flat(span), "") if isinstance(span, str) else (_flat(span[0]), span[1]) for span in spans]
    line = [(_flat(text), style) for text, style in lead]
    used = sum(cell_len(text) for text, _ in line)
    if used + sum(cell_len(text) for text, _ in body) <= width():
        yield _join(line + body).rstrip()
        return
    hang = (" " * used if hang is None else hang)[: width() // 2]
    for text, style in body:
        for word in re.findall(r" *[^ ]+| +", text):
            for piece in chop_cells(word, width() - len(hang)):
                if used + cell_len(piece) > width():
                    yield _join(line).rstrip()
                    line = [(hang, "dim")]
                    used = len(hang)
                    piece = piece.lstrip()
                line.append((piece, style))
                used += cell_len(piece)
    yield _join(line).rstrip()


def row(*cells: Span, last: str) -> str:
    """One unwrapped line, suitable for grep. `last` is truncated only on a terminal or if COLUMNS is set."""
    spans = [(_flat(text) + "  ", style) for text, style in cells]
    room = max(width() - sum(cell_len(text) for text, _ in spans), 10)
    last = _flat(last)
    if cell_len(last) > room and cuts_lines():
        last = set_cell_size(last, room - 1) + "…"
    return (_join(spans) + last).rstrip()


def fit(text: str, cells: int) -> str:
    text = _flat(text)
    return set_cell_size(text, cells - 1) + "…" if cell_len(text) > cells else set_cell_size(text, cells)


def heading(text: str, aside: str = "") -> list[str]:
    return ["", *wrap((text, "bold"), (f"  {aside}" if aside else "", "dim"))]


def bar(share: float, cells: int, style: str) -> str:
    filled = round(share * cells)
    return paint("█" * filled, style) + paint("░" * (cells - filled), "dim")
