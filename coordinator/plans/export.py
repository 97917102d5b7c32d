"""Writes stored items as a markdown plan that can be loaded again."""

from collections.abc import Collection

from datalayer import NotFound, Task
from datalayer.model.hierarchy import in_file_order, without_dropped
from planloader import Dependency, Plan, PlanItem
from planloader.write.markdown import write_plan


def as_markdown(tasks: list[Task], unread: Collection[str] = ()) -> str:
    """What was dropped is left out, and so is any dependency on an item that is not written. A file has no inbox, so
    an outsider's task that is `unread` is written as a person's."""
    written = without_dropped(in_file_order(tasks))
    kept = {task.id for task in written}
    if not written:
        raise NotFound("there are no tasks to write. Add some with: jetpack load FILE")
    tops = [task for task in written if task.parent_id not in kept]
    root = None
    name = None
    if len(tops) == 1 and tops[0].item_type == "plan":
        name = tops[0].title
        if not tops[0].check:  # Only a heading can carry one.
            root = written.pop(0)
    index = {task.id: position for position, task in enumerate(written)}
    items = [
        PlanItem(
            title=task.title,
            line=0,
            kind="epic" if task.item_type == "plan" else task.item_type,
            parent=index.get(task.parent_id or ""),
            description=task.description,
            priority=task.priority,
            skills=tuple(task.required_skills),
            estimate=task.estimated_minutes,
            files=tuple(task.files),
            assignee="human" if task.id in unread else task.assignee,
            lane=task.lane,
            optional=task.optional,
            check=task.check,
            tests=task.tests,
            model=task.model,
            done=task.claimable and task.status == "completed",
            after=[Dependency(index[needs], 0, True) for needs in task.dependencies if needs in index],
        )
        for task in written
    ]
    return write_plan(Plan(name=name, description=root.description if root else "", items=items))
