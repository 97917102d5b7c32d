"""Write a Plan in our own syntax, so that it reads back the same."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, takewhile

from planloader.plan import Plan, PlanItem
from planloader.syntax.commands import write_command
from planloader.syntax.labels import Label, read_label
from planloader.syntax.text import NOT_TEXT, unify_line_ends

_DEEPEST_HEADING = 6
_SPECIAL = re.compile(r"([\[\]\\*~<>&#,]|^[-+_])|[`，、]|[^\S ]|(?<![^ ]) | $")
_DEFAULTS = PlanItem(title="", line=0)


def write_plan(plan: Plan) -> str:
    """The plan as markdown, with its tree, titles, descriptions, fields, done flags and dependencies.

    A group keeps only the fields that its content can inherit unharmed. Other tools' numbers are left out.
    """
    lines = ["---", "jetpack: exact"]
    if plan.name:
        lines.append(f"name: {_escape(plan.name)}")
    lines.append("---")
    if plan.description:
        lines += "", *_quote(plan.description, indent="")
    lines += _Writer(plan.items).section(None, level=0)
    return NOT_TEXT.sub("\ufffd", "\n".join(lines)) + "\n"


class _Writer:
    def __init__(self, items: list[PlanItem]) -> None:
        self.items = [replace(item) for item in items]
        self.children: dict[int | None, list[int]] = defaultdict(list)
        for index, item in enumerate(items):
            self.children[item.parent].append(index)
        self._name_targets()
        for item in reversed(self.items):
            if item.parent is not None:
                _narrow(self.items[item.parent], item)

    def _name_targets(self) -> None:
        taken = {item.key for item in self.items}
        candidates = (f"item-{number}" for number in count(1))
        fresh = (key for key in candidates if key not in taken)
        for item in self.items:
            for target, _, _ in item.after:
                if isinstance(target, int) and self.items[target].key is None:
                    self.items[target].key = next(fresh)

    def section(self, parent: int | None, level: int) -> Iterator[str]:
        """The lines under a heading.

        A list item after a subheading would belong to it, so only the groups after the last list item become headings.
        """
        children = self.children[parent]
        levels: dict[int, int] = {}
        following = level + 1
        for index in reversed(children):
            kind = self.items[index].kind
            own = 1 if kind == "epic" else max(level + 1, 2)
            if kind == "task" or not following <= own <= _DEEPEST_HEADING:
                break
            levels[index] = own
            following = own
        if len(levels) < len(children):
            yield ""
        for index in children:
            if index in levels:
                yield from self._heading(index, levels[index])
            else:
                yield from self._bullet(index, indent="")

    def _heading(self, index: int, level: int) -> Iterator[str]:
        yield from ("", f"{'#' * level} {self._line(index, as_heading=True)}")
        yield from _quote(self.items[index].description, indent="")
        yield from self.section(index, level)

    def _bullet(self, index: int, indent: str) -> Iterator[str]:
        item = self.items[index]
        box = "[x]" if item.done else "[ ]"
        yield f"{indent}- {box} {self._line(index, as_heading=False)}"
        yield from _quote(item.description, indent + "  ")
        for child in self.children[index]:
            yield from self._bullet(child, indent + "  ")

    def _line(self, index: int, as_heading: bool) -> str:
        item = self.items[index]
        above = _DEFAULTS if item.parent is None else self.items[item.parent]
        targets = [target if isinstance(target, str) else self.items[target].key for target, _, _ in item.after]
        is_evident = item.kind == "task" or (self.children[index] and (as_heading or item.kind == "group"))
        markers: dict[str, Sequence[str | None]] = {
            "id": [item.key],
            "kind": [None if is_evident else item.kind],
            "after": targets,
            "skills": item.skills[len(above.skills) :],
            "files": item.files[len(above.files) :],
        }
        if item.estimate != above.estimate:
            markers["estimate"] = [f"{item.estimate}m"]
        if item.priority != above.priority:
            markers["priority"] = [item.priority]
        if item.assignee != above.assignee:
            markers["assignee"] = [item.assignee]
        if item.lane != above.lane:
            markers["lane"] = [item.lane]
        if item.optional != above.optional:
            markers["optional"] = ["yes" if item.optional else "no"]
        if item.tests != above.tests:
            markers["tests"] = [item.tests]
        if item.model != above.model:
            markers["model"] = [item.model]
        written = {name: ", ".join(map(_escape, filter(None, values))) for name, values in markers.items()}
        written["check"] = write_command(item.check or "")
        return _title(item) + "".join(f" [{name}: {text}]" for name, text in written.items() if text)


def _narrow(group: PlanItem, child: PlanItem) -> None:
    """No marker takes away an inherited value, so a group must not pass on too much."""
    group.skills = _shared_start(group.skills, child.skills)
    group.files = _shared_start(group.files, child.files)
    if child.estimate is None:
        group.estimate = None
    if child.tests is None:
        group.tests = None
    if child.model is None:
        group.model = None


def _shared_start(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(name for name, _ in takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def _title(item: PlanItem) -> str:
    title = item.title
    if item.check and "`" in title:  # A stray one would pair with the command's.
        return _escape(title)
    reads_back = read_label(title, exact=True) == Label(title=title, text=title)
    return title if reads_back and not title.endswith("#") else _escape(title)


def _escape(text: str) -> str:
    return _SPECIAL.sub(lambda found: f"\\{found[1]}" if found[1] else f"&#{ord(found[0])};", text)


def _quote(description: str, indent: str) -> list[str]:
    lines = unify_line_ends(description).split("\n") if description else []
    return [f"{indent}> {line}" if line else f"{indent}>" for line in lines]
