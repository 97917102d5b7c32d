"""Makes sure that an action does only what the user saw and agreed to.

A form carries `seen`, the version of the item that it was shown with. The action is tried in a transaction, and rolled
back if the item has moved on, or if it touches other items that the user has not `agreed` to. A request without `seen`
was not sent from a page, and is applied as it stands.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fastapi import Response

from coordinator.render.words import state_word
from coordinator.server.board import forms
from coordinator.server.board.visit import Visit
from datalayer import Refused, Task
from datalayer.model.hierarchy import without_twins

MOST_NAMED = 1000
# The side effects on other items that the user must confirm, by event. An item with several is listed under the first.
EFFECTS = {
    "dropped": "Dropped",
    "retried": "Back in the queue",
    "grouped": "Becomes a group. Its own work leaves the queue, and it is done when its subtasks are",
    "ungrouped": "Becomes a task again",
    "edited": "Takes the new values in place of its own",
    "reopened": "Open again",
    "completed": "Counts as done",
    "blocked": "Has to wait",
    "unblocked": "Goes ahead without waiting",
}


@dataclass
class Unconfirmed(Exception):
    """Nothing was changed, because the user has to decide something first."""

    heading: str
    buttons: dict[str, dict[str, str]]
    """Each label, with the fields that it changes in the form before that is sent again."""
    text: str = ""
    quoted: dict[str, str] = field(default_factory=dict)
    """Users' texts to show, by their labels."""
    touched: dict[str, list[str]] = field(default_factory=dict)
    """Ids, by what would happen to them."""
    fields: Sequence[str] = ()
    """The fields whose present values are shown with the touched items."""

    def page(self, visit: Visit) -> Response:
        lists = []
        for effect, ids in self.touched.items():
            found = visit.jetpack.find(ids[:MOST_NAMED])
            tasks = without_twins(found[id] for id in ids if id in found)
            tasks = [task for task in tasks if task.claimable] or tasks  # A group changes only because its tasks do.
            rows = [(task, [forms.spelt(task)[name] or "none" for name in self.fields]) for task in tasks]
            lists.append((effect, rows, len(ids[MOST_NAMED:])))
        given = {"back": visit.came_from} | visit.given
        return visit.page("confirm.html", 409, asked=self, lists=lists, given=given)


def current(visit: Visit) -> Task:
    """The item that the action is about. Refuses, or asks the user, if it has changed since the form was shown."""
    task = visit.jetpack.data.tasks.get(visit.id)
    seen = visit.get("seen")
    version = forms.version(task)
    has_other_state = seen is not None and seen.split("-")[0] != version.split("-")[0]
    if visit.get("status") not in (None, task.status) or has_other_state:
        raise Refused(f"{task.id} has moved on, to the status “{state_word(task)}”. Nothing was changed")
    if seen not in (None, version):
        if task.status == "needs_human" and not task.pending_change:
            heading = "The question has changed"
            button = "Send it for this question"
            texts = {"It now asks": task.note}
        else:
            heading = "This has changed since you saw it"
            button = "Go ahead anyway"
            texts = {"Description": task.description, "Last note": task.note}
        quoted = _filled({"Task": task.title, **texts, "Result": task.result, "You wrote": _typed(visit)})
        raise Unconfirmed(heading, {button: {"seen": version}}, quoted=quoted)
    return task


def require(visit: Visit, asked: Unconfirmed) -> None:
    """Raise `asked`, unless the user has agreed to exactly that. Its first button is the one that agrees."""
    terms = forms.digest(repr((asked.text, asked.quoted, asked.touched)))
    agreed = visit.given.get("agreed", "")
    if "seen" in visit.given and terms not in agreed.split():
        first_button = next(iter(asked.buttons.values()))
        first_button["agreed"] = f"{agreed} {terms}".strip()
        raise asked


def attempt(visit: Visit, act: Callable[[], Task]) -> tuple[Task, dict[str, list[str]]]:
    """Act on an item. Returns it, and the ids of the others that this touched. Call it inside `atomically`."""
    task, events = visit.jetpack.effects_of(act)
    effects: dict[str, list[str]] = {}
    named = {task.id}
    for kind, effect in EFFECTS.items():
        if ids := list(dict.fromkeys(id for id, its in events if its == kind and id and id not in named)):
            effects[effect] = ids
            named.update(ids)
    return task, effects


def _typed(visit: Visit) -> str | None:
    return next(filter(None, map(visit.get, ("answer", "result", "reason", "text"))), None)


def _filled(texts: dict[str, str | None]) -> dict[str, str]:
    return {label: text for label, text in texts.items() if text}
