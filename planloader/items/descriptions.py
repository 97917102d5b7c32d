"""An item's description: the lines that its node spans, without its title and its child items."""

import re
from collections.abc import Container, Iterator
from textwrap import dedent

from planloader.plan import Note
from planloader.syntax.boxes import with_box
from planloader.syntax.markers import ends_in_marker
from planloader.syntax.outline import Node, Outline

_RULE_OR_BLANK = re.compile(r"\s*+(?:-{3,}+\s*+)?")


def own_lines(outline: Outline, node: Node, items: Container[Node]) -> list[int]:
    lines: list[int] = []
    position = node.body
    for child in node.children:
        if child in items:
            lines += range(position, child.start)
            position = child.end
    lines += range(position, node.end)
    lines = [line for line in lines if line not in outline.omitted]
    while lines and _RULE_OR_BLANK.fullmatch(outline.lines[lines[-1]]):
        lines.pop()
    filled = (place for place, line in enumerate(lines) if not _RULE_OR_BLANK.fullmatch(outline.lines[line]))
    return lines[next(filled, 0) :]


def steps_of(task: Node) -> list[Node]:
    """The checkboxes at any depth under a node."""
    inside = list(task.children)
    for node in inside:
        inside += node.children
    return [node for node in inside if node.has_box]


def unticked(outline: Outline, lines: list[int], steps: list[Node]) -> dict[int, str]:
    """Each line's text with the steps unticked, so that ticking a step does not change the description."""
    texts = {line: outline.lines[line] for line in lines}
    for step in steps:
        texts[step.start] = with_box(outline.lines[step.start], ticked=False)
    return texts


def describe(outline: Outline, texts: dict[int, str]) -> str:
    if outline.exact and all(text.lstrip().startswith(">") for text in texts.values()):
        return "\n".join(text.lstrip()[1:].removeprefix(" ") for text in texts.values())
    return dedent("\n".join(texts.values())).rstrip()


def prose(outline: Outline, texts: dict[int, str]) -> list[tuple[int, str]]:
    """The lines that are not code, with their numbers."""
    return [(line + 1, text) for line, text in texts.items() if line not in outline.literal]


def stray_markers(lines: list[tuple[int, str]]) -> Iterator[Note]:
    for line, text in lines:
        if ends_in_marker(text.rstrip()) and not text.lstrip().startswith(">"):
            yield Note(line, "these markers are in a description and have no effect; put them after a title")


def stray_bullets(group: Node, items: Container[Node]) -> Iterator[Note]:
    """Warn of plain nested bullets beside ones with markers: they look alike, but only the latter are tasks."""
    bullets = [child for child in group.children if not child.has_box]
    left_out = [bullet for bullet in bullets if bullet not in items]
    if left_out and any(bullet.label.markers and bullet in items for bullet in bullets):
        yield Note(left_out[0].line, "this bullet is only description; give it a box to make it a task")
