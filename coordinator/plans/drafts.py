"""Turns the items of a parsed plan into records for the store."""

import re
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache

from datalayer import Invalid, Task
from datalayer.model import validation
from datalayer.model.hierarchy import in_id_order
from datalayer.model.ordering import Rank
from datalayer.model.records import PRIORITIES
from datalayer.model.transitions import Status
from planloader import Note, Plan, PlanError, PlanItem

TICKED = "ticked in the plan file"
FIELD_OF_MARKER = {"skills": "required_skills", "estimate": "estimated_minutes"}
# Matches a path that is already normalised. Most are, and matching is faster than normalising.
_PLAIN_PATH = re.compile(r"(?:\w[\w.-]{0,40}+/){0,9}+\w[\w.-]{0,80}+")


def fresh_ids(plan: Plan, root_id: str, first: int = 1) -> list[str]:
    """Number each item after its siblings. Those directly under the root begin at `first`."""
    ids: list[str] = []
    numbers: dict[int | None, int] = {None: first - 1}
    for item in plan.items:
        numbers[item.parent] = numbers.get(item.parent, 0) + 1
        parent_id = root_id if item.parent is None else ids[item.parent]
        ids.append(f"{parent_id}.{numbers[item.parent]}")
    return ids


def draft(plan: Plan, root: Task, ids: Sequence[str], now: datetime) -> list[Task]:
    """One record for each of the plan's items, under `root`. Blockers and group statuses are not computed yet."""
    tasks: list[Task] = []
    for index, item in enumerate(plan.items):
        parent = root if item.parent is None else tasks[item.parent]
        needs = [ids[target] if isinstance(target, int) else target for target, _, _ in item.after]
        status = _first_status(item)
        task = Task(
            id=ids[index],
            parent_id=parent.id,
            plan_id=root.plan_id,
            depth=parent.depth + 1,
            org=root.org,
            repository=root.repository,
            project=root.project,
            item_type=item.kind,
            title=item.title,
            description=item.description,
            line=item.line,
            status=status,
            result=(plan.why_done or TICKED) if status == "completed" else None,
            priority=item.priority,
            required_skills=list(item.skills),
            dependencies=in_id_order(list(set(needs))) if len(needs) > 1 else needs,
            estimated_minutes=item.estimate,
            files=_checked_files(item),
            lane=item.lane,
            assignee=item.assignee,
            optional=item.optional,
            check=item.check,
            tests=item.tests,
            model=item.model,
            created_at=now,
            updated_at=now,
            rank=Rank(PRIORITIES.index(item.priority), 0, 0, 0, 0, root.rank.age + index + 1),
        )
        tasks.append(task)
    return tasks


def _first_status(item: PlanItem) -> Status:
    if item.kind != "task":
        return "pending"
    if item.done:
        return "completed"
    return "pending" if item.by_outsider else "ready"


@lru_cache(maxsize=1024)
def _check_names(skills: tuple[str, ...], lane: str, check: str | None, model: str | None) -> None:
    validation.clean({"required_skills": skills, "lane": lane, "check": check, "model": model})


def _checked_files(item: PlanItem) -> list[str]:
    """The item's normalised file names. Also checks its other values against the store's limits."""
    try:
        _check_names(item.skills, item.lane, item.check, item.model)
        return list(item.files) if all(map(_PLAIN_PATH.fullmatch, item.files)) else validation.files(item.files)
    except Invalid as error:
        raise PlanError([Note(item.line, str(error))]) from None
