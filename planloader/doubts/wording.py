"""Turns doubts into a few notes that name their lines."""

from collections import defaultdict
from collections.abc import Iterable

from planloader.plan import Doubt, Note
from planloader.syntax.inline import excerpt

_MOST_DOUBTS = 8
_MOST_LINES = 8


def notes_for(doubts: Iterable[Doubt]) -> list[Note]:
    """One note for each reason, which quotes its first line and names the others."""
    alike = defaultdict(list)
    for doubt in sorted(set(doubts)):
        alike[doubt.reason].append(doubt)
    notes = []
    for first, *rest in alike.values():
        message = f'"{excerpt(first.subject)}" {first.reason}' if first.subject else first.reason
        if rest:
            message += f"; the same goes for {_lines([doubt.line for doubt in rest])}"
        notes.append(Note(first.line, message))
    return fewest(notes)


def fewest(notes: list[Note]) -> list[Note]:
    return at_most(_MOST_DOUBTS, sorted(set(notes)), "{} more doubts, on {}")


def at_most(most: int, notes: list[Note], summary: str) -> list[Note]:
    """The first few notes, and one that counts the rest."""
    if len(notes) <= most:
        return notes
    rest = sorted(note.line for note in notes[most - 1 :])
    return [*notes[: most - 1], Note(rest[0], summary.format(len(rest), _lines(rest)))]


def _lines(lines: list[int]) -> str:
    named = ", ".join(map(str, lines[:_MOST_LINES]))
    if len(lines) > _MOST_LINES:
        named += f" and {len(lines) - _MOST_LINES:,} more"
    return f"lines {named}" if len(lines) > 1 else f"line {named}"
