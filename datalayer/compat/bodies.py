"""A directive or a message is one text, where a task has a title and a description."""

from datalayer.model import validation
from datalayer.model.records import Task


def first_line(body: str) -> str:
    return next(iter(body.strip().splitlines()), "")


def title_of(body: str) -> str:
    return first_line(body)[: validation.MAX_TITLE].strip() or "(blank)"


def description_of(body: str) -> str:
    return "" if body == title_of(body) else body


def body_of(task: Task) -> str:
    """Every byte of the text that the task was made from. Of any other task, or after an edit, both its parts."""
    if task.description and title_of(task.description) == task.title:
        return task.description
    return f"{task.title}\n\n{task.description}" if task.description else task.title
