"""A request for one page of items, and the answer."""

from collections.abc import Sequence
from typing import NamedTuple

from datalayer.model.records import Task


class Filter(NamedTuple):
    """Which items a page lists."""

    states: Sequence[str]
    within: str | None = None
    text: str | None = None
    assignee: str | None = None
    project: str | None = None
    """An empty string selects items with no project."""
    lane: str | None = None
    headings: bool = True
    """Whether the plans, epics and groups of loaded plans count."""
    leaves_only: bool = False
    archived: bool = False
    """Whether to add the archived items, which `states` never selects."""
    labels: bool = False
    """Whether `text` is also looked for in ids, skills, files and agents' names."""
    latest_first: bool = False
    """Whether closed items go by when they closed."""


class Page(NamedTuple):
    tasks: list[Task]
    cursor: str | None
    """Where the next page begins, if there is one."""
