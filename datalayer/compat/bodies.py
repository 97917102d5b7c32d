"""Converts between the single text of a directive or message and a task's title and description."""

from datalayer.model import validation
from datalayer.model.records import Task


def first_line(body: str) -> str:
    return next(iter(body.strip().splitlines()), "")


def title_of(body: str) -> str:
    return first_line(body)[: validation.MAX_TITLE].strip() or "(blank)"


def description_of(body: str) -> str:
    return "" if body == title_of(body) else body


def body_of(task: Task) -> str:
    """The exact text that the task was made from. For an edited or ordinary task, its title and description."""
    if task.description and title_of(task.description) == task.title:
        return task.description
    return f"{task.title}\n\n{task.description}" if task.description else task.title
