"""Which of the paths that tasks name overlap. Any path may be a folder, and "." is the whole repository.

`tasks/selection.py` says the same in SQL, so that a claim can use the index of held files.
"""

from collections.abc import Iterator

ROOT = "."


def folders_around(path: str) -> Iterator[str]:
    """Nearest first."""
    while path != ROOT:
        path = path.rpartition("/")[0] or ROOT
        yield path


def overlap(one: str, other: str) -> bool:
    return one == other or one in folders_around(other) or other in folders_around(one)
