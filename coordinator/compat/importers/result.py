"""What an import did."""

from typing import NamedTuple

from datalayer import Task


class Imported(NamedTuple):
    format: str
    added: int
    unchanged: int
    tasks: list[Task]
    """Another tool's tasks, as they were added."""
    warnings: list[tuple[int, str]]
