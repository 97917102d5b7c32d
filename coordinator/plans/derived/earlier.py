"""The tasks of the plan that a new answer replaces, and which of them it must keep."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from coordinator.plans.derived.original import Original
from planloader import Note, Plan, PlanItem
from planloader.syntax.inline import excerpt


class EarlierTask(NamedTuple):
    key: str | None
    title: str
    done: bool = False
    """Only the store says so. A tick in a file that was never loaded proves nothing."""
    held: bool = False
    wording: frozenset[str] = frozenset()
    """What its lines of the original said."""


def name_of(task: PlanItem | EarlierTask) -> str:
    return task.key or task.title


def quoted(task: PlanItem | EarlierTask) -> str:
    return f'"{excerpt(task.title)}"'


def successor(was: EarlierTask, plan: Plan) -> int | None:
    """The index of an earlier task in the new plan. As in a reload, its id decides, or else its title."""
    same = (index for index, it in enumerate(plan.items) if (it.key == was.key if was.key else it.title == was.title))
    return next(same, None)


def lost_ids(earlier: Sequence[EarlierTask], original: Original | None, plan: Plan) -> Iterator[Note]:
    known = {task.key for task in earlier}
    wording = original.wording(range(1, len(original.lines) + 1)) if original else set()
    renamed = {task.title: task for task in plan.leaves if not task.key or task.key not in known}
    for was in earlier:
        if successor(was, plan) is not None:
            continue
        keep = f"[id: {was.key}]" if was.key else "its title"
        if was.title in renamed:
            task = renamed[was.title]
            yield Note(task.line, f"{quoted(task)} had {keep} in the earlier plan; keep that id")
        elif (was.done or was.held) and (not was.wording or was.wording & wording):
            state = "finished" if was.done else "under way"
            yield Note(0, f"{quoted(was)} of the earlier plan is {state}; keep it, with {keep}")
