"""Finds the items that a person names in a form, by id or by title."""

from collections.abc import Sequence

from coordinator.render.words import short
from coordinator.service.operations import Service
from datalayer import Invalid, NotFound, Task
from datalayer.model import validation
from datalayer.model.hierarchy import without_twins

MOST_SEARCHED = 200
MOST_OFFERED = 5
QUOTES = '"“”'


def ids_of(jetpack: Service, parts: list[str], near: str | None, shown: Sequence[str] = ()) -> list[str]:
    """The ids of the items that `parts` name. The plan of the item `near` is searched first. `shown` are the ids that
    the form itself has put in the field.

    The text was split at commas, so neighbouring parts are joined again where they make up a title.
    """
    ids: list[str] = []
    while parts:
        words = parts[0].strip(QUOTES)[:150] or parts[0]
        found = [task for task in jetpack.data.tasks.search(words, MOST_SEARCHED) if task.status != "dropped"]
        length = 1
        named = _as_ids(jetpack, parts[0], _titled(found, parts[0]), shown)
        if not named:
            lengths = (length for length in range(len(parts), 1, -1) if _titled(found, ", ".join(parts[:length])))
            length = next(lengths, 1)
            named = [_one(found, ", ".join(parts[:length]), near)]
        ids += named
        parts = parts[length:]
    return ids


def _as_ids(jetpack: Service, text: str, titled: list[Task], shown: Sequence[str]) -> list[str]:
    """Empty if the text is meant as a title, which may be a number too."""
    try:
        ids = validation.item_ids(text.split())
    except NotFound:
        return []
    if not titled or set(ids) <= {*shown, *(task.id for task in titled)}:
        return ids
    if len(jetpack.find(ids)) < len(ids):
        return []
    raise Invalid(f'“{text}” is both an id and a title. Write #{text} for the id, or "{text}" for the title')


def _titled(tasks: list[Task], title: str) -> list[Task]:
    wanted = title.casefold(), title.strip(QUOTES).casefold()
    return [task for task in tasks if task.title.casefold() in wanted]


def _one(tasks: list[Task], name: str, near: str | None) -> str:
    part = name.strip(QUOTES).casefold()
    fitting = without_twins(_titled(tasks, name) or [it for it in tasks if part in it.title.casefold()])
    plan = near and validation.root_of(validation.item_id(near))
    fitting = [task for task in fitting if validation.root_of(task.id) == plan] or fitting
    if not fitting:
        raise NotFound(f"no task has the title or the id “{name:.80}”")
    if len(fitting) > 1:
        offered = ", ".join(f"{task.id} ({short(task.id)})" for task in fitting[:MOST_OFFERED])
        raise Invalid(f"“{name:.80}” fits several, such as {offered}. Give more of the title, or the id")
    return fitting[0].id
