"""What the title of a heading or a list says about its content. The words are in words.toml."""

import re
import tomllib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from planloader.syntax.fields import FOREIGN_PRIORITIES
from planloader.syntax.inline import LONGEST_NAME, name_of, words_of
from planloader.syntax.outline import Node, Outline

Kind = Literal[
    "notes", "ruled_out", "never_work", "remarks", "work", "method", "files", "order", "criteria", "checks", "summary",
    "introduction", "background", "reasoning", "commentary", "done", "column", "backlog", "later", "closing",
    "choice",
]  # fmt: skip

_MANUAL = r"(?:user |perform |final )?manual(?:(?:ly)?:? (?:verif|test|qa\b|check|smoke|validat)|ly (?:review|confirm))"
_MANUAL_TASK = re.compile(rf"(?:\w++ [-–—] |\w++: )?{_MANUAL}|[(\[]manual[)\]] |.*\s[(\[]manual[)\]]$", re.I)
_MANUAL_SECTION = re.compile(rf"{_MANUAL}\w*(?: steps| checklist)?")
_LEVEL = r"(critical|urgent|high|medium|low|p[0-4])(?:e(?:r|st))?"
_PRIORITY = re.compile(rf"^{_LEVEL}$|\b{_LEVEL}[ -]priority\b|^priority (?:\d )?{_LEVEL}\b|^(p[0-4]) ")


class _WordList:
    def __init__(self, entry: dict[str, Any]) -> None:
        self.whole: bool = entry.get("whole", False)
        self.words = frozenset(entry.get("words", "").split())
        self.known = self.words.union(entry.get("qualifiers", "").split())
        patterns = [rf"^(?:{_grouped(phrase)})$" for phrase in entry.get("phrases", ())]
        self.pattern = re.compile("|".join([*patterns, *map(_grouped, entry.get("parts", ()))]))

    def fits(self, name: str) -> bool:
        if self.words:
            words = name.split()
            if self.known.issuperset(words) and not self.words.isdisjoint(words):
                return True
        return self.pattern.search(name) is not None


def _grouped(pattern: str) -> str:
    return f"(?x:{pattern[4:]})" if pattern.startswith("(?x)") else pattern


_ENTRIES: dict[Any, Any] = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_WORD_LISTS: dict[Kind, _WordList] = {kind: _WordList(entry) for kind, entry in _ENTRIES.items()}


@lru_cache(maxsize=4096)
def kinds_of(title: str) -> frozenset[Kind]:
    whole = name_of(title)
    start = name_of(title.partition(":")[0])
    return frozenset([kind for kind, words in _WORD_LISTS.items() if words.fits(whole if words.whole else start)])


def is_named(node: Node, *kinds: Kind) -> bool:
    """Whether the node's title is of any of these kinds."""
    return not kinds_of(node.label.title).isdisjoint(kinds)


def is_manual(title: str, *, task: bool) -> bool:
    """Whether a title asks for a manual check. A group's must match in full, as all its tasks go to a person."""
    if "anual" not in title and "ANUAL" not in title:
        return False
    return bool(_MANUAL_TASK.match(title) if task else _MANUAL_SECTION.fullmatch(name_of(title)))


def priority_of(title: str) -> str | None:
    found = _PRIORITY.search(name_of(title)) or _PRIORITY.search(words_of(title))
    return FOREIGN_PRIORITIES[found[found.lastindex or 0]] if found else None


def sorts_tasks(node: Node) -> bool:
    """Whether a heading sorts tasks by priority or state, and so says nothing of their order."""
    return is_named(node, "done", "column") or bool(_PRIORITY.search(name_of(node.label.title)))


def hidden_nodes(outline: Outline, hides: Callable[[Node, frozenset[Kind]], bool]) -> dict[Node, str]:
    """The nodes in the sections and lists that `hides` picks, each with the title of that section or list.

    A node with our markers is never hidden, nor is its parent.
    """
    hidden: dict[Node, str] = {}
    if outline.exact:
        return hidden
    marked = {owner for node in outline.nodes if node.label.markers for owner in (node, node.parent)}
    for node in outline.nodes:
        if node in marked:
            continue
        if node.parent in hidden:
            hidden[node] = hidden[node.parent]
            continue
        title = title_over(outline, node)
        if title and hides(node, kinds_of(title)) and not _is_an_area(node):
            hidden[node] = title
    return hidden


def _is_an_area(section: Node) -> bool:
    """Whether a heading such as "Dependencies" only names the topic of its boxes, under "High priority" or "Done"."""
    has_boxes = section.kind == "heading" and any(child.has_box for child in section.children)
    return has_boxes and sorts_tasks(section.parent) and not is_named(section, "remarks", "never_work", "ruled_out")


def title_over(outline: Outline, node: Node) -> str | None:
    """A heading's title, or a caption such as "Notes:" on the line before a list or on a parent bullet."""
    if node.kind == "heading":
        return None if node is outline.nodes[0] and node.level == 1 else node.label.title
    title = None if node.lead is None else _caption(outline.lines[node.lead][:LONGEST_NAME])
    if title:
        return title
    return _caption(node.text[:LONGEST_NAME]) if node.children and not node.has_box else None


def _caption(line: str) -> str | None:
    title, colon, remark = line.replace("：", ":").partition(":")
    is_lead = (colon or title.rstrip().lower().endswith(("**", "__", "criteria", "legend"))) and not remark.strip("*_ ")
    return title.strip("*_ ") if is_lead else None
