"""The diff that a change's page shows: its parts, the order of its files, and how much of them there is room for."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from coordinator.delivery.diffs import ChangedFile, Part, Place
from coordinator.proof.names import is_test_file, is_test_settings
from coordinator.render import patches
from coordinator.render.patches import FilePatch
from coordinator.service.operations import Service
from datalayer import Task

MOST_FILES, MOST_LINES, LINES_OF_EACH_FILE, LINES_OF_ONE_FILE = 100, 3000, 600, 5000


class View(NamedTuple):
    file: str | None
    """The only one to show."""
    in_doubt: bool
    globs: Sequence[str]
    """What the last run counted as tests, if not the usual names."""

    def is_test(self, path: str) -> bool:
        return is_test_file(path, self.globs) or is_test_settings(path)

    def rank(self, file: ChangedFile) -> int:
        """In a doubtful change, tests that have lost lines come first, and then the other tests."""
        if not (self.in_doubt and any(map(self.is_test, _names(file)))):
            return 2
        return 0 if file.removed != 0 or file.renamed_from else 1


class Section(NamedTuple):
    heading: str
    is_rejected: bool
    files: list[ChangedFile]
    shown: list[FilePatch]


def of_item(jetpack: Service, task: Task, view: View) -> list[Section]:
    """What is not on the branch comes first, and has the first call on the page's room."""

    def in_order(parts: list[Part]) -> list[Part]:
        return sorted(parts, key=lambda part: (part.place is not Place.WAITING, part.place is not Place.NOT_LANDED))

    def choose(parts: list[Part]) -> list[str] | None:
        return _paths([part.files for part in in_order(parts)], view) or None

    parts = in_order(jetpack.chosen_diff(task.id, choose).parts)
    return [_section(part.heading, bool(part.rejected), part.files, part.patch, view) for part in parts]


def of_attempt(jetpack: Service, task: Task, number: int, view: View) -> list[Section]:
    diff = jetpack.attempt_diff(task.id, number, None)
    if diff and (paths := _paths([diff.files], view)):
        diff = jetpack.attempt_diff(task.id, number, paths)
    if diff is None:
        return []
    heading = f"What attempt {number} changed"
    if diff.continues:
        heading += f" in the work of attempt {diff.continues}"
    return [_section(heading, False, diff.files, diff.patch, view)]


def _names(file: ChangedFile) -> list[str]:
    return [file.path, file.renamed_from] if file.renamed_from else [file.path]


def _paths(parts: list[list[ChangedFile]], view: View) -> list[str]:
    """Git sees a rename only if it is asked for both names."""
    files = [file for part in parts for file in sorted(part, key=view.rank)]
    if view.file:
        return [name for file in files if file.path == view.file for name in _names(file)]
    sizes = accumulate(min((file.added or 0) + (file.removed or 0), LINES_OF_EACH_FILE) for file in files[:MOST_FILES])
    return [name for file, size in zip(files, sizes, strict=False) if size <= MOST_LINES for name in _names(file)]


def _section(heading: str, is_rejected: bool, files: list[ChangedFile], patch: str, view: View) -> Section:
    files = sorted(files, key=view.rank)
    places = {file.path: place for place, file in reversed(list(enumerate(files)))}
    shown = patches.parse(patch, LINES_OF_ONE_FILE if view.file else LINES_OF_EACH_FILE)
    return Section(heading, is_rejected, files, sorted(shown, key=lambda it: places.get(it.path, len(files))))
