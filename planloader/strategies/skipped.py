"""Warnings for the lists that were read neither as tasks nor as part of a task's description."""

from planloader.build.items import Draft
from planloader.plan import Note
from planloader.syntax.inline import excerpt
from planloader.syntax.outline import Node

_MOST_NOTES = 5


def skipped_lists(draft: Draft, hidden: dict[Node, str]) -> list[Note]:
    # Boxes are likelier than bullets to have been meant as work, so they are named first.
    lists = sorted(_by_section(draft).items(), key=lambda entry: not any(item.has_box for item in entry[1]))
    notes = [_describe(items, hidden.get(items[0]) or section.label.title) for section, items in lists]
    if len(notes) <= _MOST_NOTES:
        return notes
    rest = sorted(note.line for note in notes[_MOST_NOTES - 1 :])
    summary = f"skipped {len(rest)} more lists, on lines {excerpt(', '.join(map(str, rest)))}"
    return [*notes[: _MOST_NOTES - 1], Note(rest[0], summary)]


def _by_section(draft: Draft) -> dict[Node, list[Node]]:
    """The skipped items under each outermost skipped heading, or else under the group that holds them."""
    if len(draft.nodes) == len(draft.outline.nodes):
        return {}
    chosen = set(draft.nodes)
    in_task = {node for node, item in zip(draft.nodes, draft.items, strict=True) if item.kind == "task"}
    in_task.update(draft.row_sections.values())
    sections: dict[Node, Node] = {}
    lists: dict[Node, list[Node]] = {}
    for node in draft.outline.nodes:
        if node.parent in in_task:
            in_task.add(node)
        elif node not in chosen:
            sections[node] = sections.get(node.parent, node if node.kind == "heading" else node.parent)
            if node.kind == "item" and (node.has_box or node.parent.kind != "item"):
                lists.setdefault(sections[node], []).append(node)
    return lists


def _describe(items: list[Node], name: str) -> Note:
    count = f"{len(items)} list item{'s' * (len(items) > 1)}"
    place = f' under "{excerpt(name)}"' if name else ""
    return Note(items[0].line, f"skipped {count}{place}; to make one a task, give it a marker such as [id: name]")
