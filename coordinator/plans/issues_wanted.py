"""Which issues the user has asked for, and what a plan that was loaded from them remembers."""

import re
from typing import Any, NamedTuple

from coordinator.plans.origins import Origin
from datalayer import Invalid, Task
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.registries.sources import Source
from datalayer.tasks import rows

ISSUES = "issues"
"""The key in the settings of such a plan."""
CLOSED_THERE = "its issue was closed on GitHub"
LABEL = "label:"
USAGE = "Give numbers, as in --issues 7,9, or a label, as in --issues label:agent"


class Wanted(NamedTuple):
    numbers: list[int]
    label: str | None

    @classmethod
    def parse(cls, text: str) -> "Wanted":
        text = text.strip()
        if text.lower().startswith(LABEL):
            label = text[len(LABEL) :].strip()
            if not (label and label.isprintable()):
                raise Invalid(f"{text!r:.80} names no label. {USAGE}")
            return cls([], label)
        words = text.replace(",", " ").split()
        wrong = [word for word in words if not re.fullmatch(r"#?0*[1-9][0-9]{0,8}", word)]
        if wrong or not words:
            raise Invalid(f"{(wrong or [text])[0]!r:.80} is not the number of an issue. {USAGE}")
        return cls(sorted({int(word.lstrip("#")) for word in words}), None)

    def __str__(self) -> str:
        return LABEL + self.label if self.label else ",".join(map(str, self.numbers))


class Remembered(NamedTuple):
    host: str
    repository: str
    """As GitHub names it."""
    wanted: str
    closable: list[int]
    """The open issues that have no open sub-issue outside the plan."""


class Stored(NamedTuple):
    task: Task
    origin: Origin


def key_of(number: int) -> str:
    return f"#{number}"


def number_of(key: str | None) -> int | None:
    """None for an item that stands for no issue, such as a wait for another repository's."""
    return int(key[1:]) if key and re.fullmatch(r"#\d+", key) else None


def remembered(source: Source) -> Remembered | None:
    kept: dict[str, Any] | None = source.settings.get(ISSUES)
    return Remembered(**kept) if kept else None


def stored(tx: Transaction, plan_id: str) -> dict[str, Stored]:
    """The plan's items by their keys, with those that have left it."""
    tasks = {task.id: task for task in rows.subtree(tx, rows.get(tx, plan_id))}
    items = (Stored(tasks[item.id], Origin.load(item.origin)) for item in sources.loaded(tx, plan_id)[1:])
    # A key is used twice once a group has given way to a task. The item that is still in the plan counts.
    return {it.origin.key: it for it in sorted(items, key=lambda it: not it.origin.removed) if it.origin.key}
