"""Wording helpers shared by the CLI, the board and the pictures."""

import re
from textwrap import shorten
from typing import TYPE_CHECKING

from datalayer.model.records import Task, Usage
from datalayer.model.states import STATES, state_of

if TYPE_CHECKING:
    from datalayer.model.changes import Size

STOPPED = "stopped it. How should it go on?"
"""What follows a person's name in the note of a task that they have stopped."""


def short(item_id: str) -> str:
    """The short form of an id, which commands also accept: 1.2 for bd-0001.2."""
    return item_id.removeprefix("bd-").lstrip("0")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def stopped_by(note: str | None) -> str | None:
    """Who stopped the task, if this note says that."""
    name, stopped, rest = (note or "").partition(f" {STOPPED}")
    return name if stopped and not rest and "\n" not in name else None


def state_word(task: Task) -> str:
    """Its state, told more exactly than the word that counts and legends use."""
    state = state_of(task)
    if state == "needs_human" and stopped_by(task.note):
        return "Stopped"
    if state == "needs_human":
        return "To review" if task.pending_change else "Question"
    if state == "ready" and task.pending_change:
        return "To revert" if task.pending_change == "revert" else "To land"
    return STATES[state]


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def spending(usage: Usage) -> str:
    """Empty if nothing was reported."""
    parts = []
    if usage.cost_usd is not None:
        parts.append(dollars(usage.cost_usd))
    if usage.tokens is not None:
        parts.append(f"{usage.input_tokens or 0:,} tokens in, {usage.output_tokens or 0:,} out")
    return ", ".join(parts)


def verdict_words(verdict: str, detail: str = "") -> str:
    name = verdict.replace("_", " ")
    return f"{name}: {detail}" if detail else name


def size_words(size: "Size") -> str:
    return f"{count(size.files, 'file')} +{size.added:,} -{size.removed:,}"


def ending(text: str, most: int) -> str:
    """A long text as its first line and its end, which is where a failure gives its cause."""
    text = text.strip()
    if len(text) <= most:
        return text
    first = shorten(text.partition("\n")[0], most // 3, placeholder="")
    end = re.sub(r"\A\S{0,40}\s+", "", text[len(first) + 3 - most :])
    return f"{first} … {end}".lstrip()


def stays_finished(task_id: str) -> str:
    return (
        f"{task_id} is finished, and stays so with its new text. To send it back: jetpack reject {task_id} -r COMMENTS"
    )
