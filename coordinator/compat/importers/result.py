"""The result of an import."""

from typing import NamedTuple

from datalayer import Task


class Imported(NamedTuple):
    format: str
    added: int
    unchanged: int
    tasks: list[Task]
    """The tasks that were added. Empty for jetpack's own export."""
    warnings: list[tuple[int, str]]
