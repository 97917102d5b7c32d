"""Finds the items that a person names in a form, by id or by title."""

from contextlib import suppress

from coordinator.render.words import short
from coordinator.service.operations import Service
from datalayer import Invalid, NotFound, Task
from datalayer.model import validation
from datalayer.model.hierarchy import without_twins

MOST_SEARCHED = 200
MOST_OFFERED = 5


def ids_of(jetpack: Service, parts: list[str], near: str | None) -> list[str]:
    """The ids of the items that `parts` name. The plan of the item `near` is searched first.

    The text was split at commas, so neighbouring parts are joined again where they make up a title.
    """
    ids: list[str] = []
    while parts:
        with suppress(NotFound):
            ids += validation.item_ids(parts[0].split())
            parts = parts[1:]
            continue
        found = [task for task in jetpack.data.tasks.search(parts[0][:150], MOST_SEARCHED) if task.status != "dropped"]
        lengths = (length for length in range(len(parts), 1, -1) if _titled(found, ", ".join(parts[:length])))
        length = next(lengths, 1)
        ids.append(_one(found, ", ".join(parts[:length]), near))
        parts = parts[length:]
    return ids


def _titled(tasks: list[Task], title: str) -> list[Task]:
    return [task for task in tasks if task.title.casefold() == title.casefold()]


def _one(tasks: list[Task], name: str, near: str | None) -> str:
    fitting = without_twins(_titled(tasks, name) or [it for it in tasks if name.casefold() in it.title.casefold()])
    plan = near and validation.root_of(validation.item_id(near))
    fitting = [task for task in fitting if validation.root_of(task.id) == plan] or fitting
    if not fitting:
        raise NotFound(f"no task has the title or the id “{name:.80}”")
    if len(fitting) > 1:
        offered = ", ".join(f"{task.id} ({short(task.id)})" for task in fitting[:MOST_OFFERED])
        raise Invalid(f"“{name:.80}” fits several, such as {offered}. Give more of the title, or the id")
    return fitting[0].id
