"""The change of a task, a group or a plan. What is on the branch is kept apart from what waits or was not landed."""

from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.checkouts import last_run
from coordinator.git import bounded, commits, incoming, merged, replay
from coordinator.git.commits import Commit
from coordinator.git.replay import Step
from coordinator.git.repository import DEFAULT_BRANCH, Repository, fields
from coordinator.render.json import record_json
from coordinator.reports import work
from coordinator.reports.flags import by_task
from coordinator.reports.work import Records
from datalayer import NotFound
from datalayer.engine.store import Store
from datalayer.model.changes import Change, State
from datalayer.model.flags import named
from datalayer.tasks import rows

DIFF = "diff-tree", "-r", "-M", "--no-ext-diff", "--ignore-submodules=none"
PATHS_PER_COMMAND = 500
MOST_BYTES, MOST_OF_FILE = 10_000_000, 1_000_000


class Place(StrEnum):
    LANDED = "landed"
    WAITING = "waiting"
    NOT_LANDED = "not_landed"
    REMOVED = "removed"
    """It landed, but the user has since deleted its branch or reverted it by hand."""


HEADINGS = {
    Place.LANDED: "On {branch}",
    Place.WAITING: "Waiting to land on {branch}",
    Place.NOT_LANDED: "Not landed",
    Place.REMOVED: "No longer on {branch}",
}


class ChangedFile(NamedTuple):
    path: str
    added: int | None
    """Lines. None for a binary file."""
    removed: int | None
    renamed_from: str | None = None

    def json(self) -> dict[str, Any]:
        found = record_json(self)
        if self.renamed_from is None:
            del found["renamedFrom"]
        return found


class Part(NamedTuple):
    place: Place
    branch: str
    rejected: list[str]
    """The tasks whose code in it was rejected."""
    commits: list[str]
    files: list[ChangedFile]
    patch: str
    is_cut: bool = False
    """Whether some of the patch is left out, for its size."""

    @property
    def heading(self) -> str:
        heading = HEADINGS[self.place].format(branch=self.branch)
        return f"{heading}, with the rejected code of {named(self.rejected)}" if self.rejected else heading

    def json(self) -> dict[str, Any]:
        files = [file.json() for file in self.files]
        where = {"place": self.place, "branch": self.branch, "rejected": self.rejected}
        return where | {"commits": self.commits, "files": files, "diff": self.patch, "cut": self.is_cut}


class Diff(NamedTuple):
    """`commits`, `files` and `patch` have what is on the branch and then what waits. For a task with neither, they
    have its work that was not landed."""

    id: str
    commits: list[str]
    files: list[ChangedFile]
    patch: str
    parts: list[Part]

    @property
    def is_cut(self) -> bool:
        return any(part.is_cut for part in self.parts)

    def json(self) -> dict[str, Any]:
        files = [file.json() for file in self.files]
        parts = [part.json() for part in self.parts]
        patch = {"diff": self.patch, "cut": self.is_cut}
        return {"id": self.id, "commits": self.commits, "files": files, **patch, "parts": parts}


Chooser = Callable[[list[Part]], Sequence[str] | None]
"""Given the parts without their patches, it returns their paths: an empty list for all, or None for no patch."""


def diff(store: Store, item_id: str, choose: Chooser) -> Diff:
    item, records = store.read(lambda tx: (rows.get(tx, item_id), work.read(tx, item_id)))
    repository = Repository.for_reading(Path.cwd(), records.branch() or DEFAULT_BRANCH)
    landed, waiting, not_landed = records.work()
    waiting += records.tests_first(State.TESTS_WAITING)
    wanted = [*(it.landed_as for it in landed), *(it.commit for it in (*waiting, *not_landed) if it.has_files)]
    absent = _missing(repository, wanted)
    present = set(wanted).difference(absent)
    if absent:
        repository = last_run.up_to_date(repository)
    rejected = {change.id for change in (*records.rejected(), *not_landed) if change.state is State.REJECTED}
    parts = []
    compared = []
    for (place, branch), changes in _places(repository, records).items():
        ids = [str(change.landed_as or change.commit) for change in changes]
        if missing := _missing(repository, [id for id in ids if id not in present]):
            raise NotFound(
                f"the commit {missing[0][:12]} of {item.id} is not in this clone. Fetch it, or look where it was made"
            )
        made = commits.read_all(repository, ids)
        # Changes that have not landed were never combined, so each is shown as it was made.
        ranges = _ranges(repository, made) if place is Place.LANDED else [(it.parent, it.id) for it in made]
        tasks = list(dict.fromkeys(change.task for change in changes if change.id in rejected))
        parts.append(Part(place, branch, tasks, ids, _files(repository, ranges), ""))
        compared.append(ranges)
    paths = choose(parts)
    if paths is not None:
        patches = [_patch(repository, ranges, paths) for ranges in compared]
        parts = [part._replace(patch=it.text, is_cut=it.is_cut) for part, it in zip(parts, patches, strict=True)]
    main = [part for part in parts if part.place in (Place.LANDED, Place.WAITING)]
    if item.claimable and not main:
        main = parts
    files = [file for part in main for file in part.files]
    return Diff(item.id, [id for part in main for id in part.commits], files, "".join(it.patch for it in main), parts)


def between(repository: Repository, old: str, new: str, paths: Sequence[str] | None) -> tuple[list[ChangedFile], str]:
    """The files that differ between two commits, and the patch of `paths` unless they are None."""
    patch = "" if paths is None else _patch(repository, [(old, new)], paths).text
    return _files(repository, [(old, new)]), patch


def _missing(repository: Repository, ids: Sequence[str | None]) -> list[str]:
    """Format 2 did not record every commit, and an empty id counts as missing."""
    if not ids:
        return []
    answers = repository.git("cat-file", "--batch-check", given="".join(f"{id}^{{commit}}\n" for id in ids))
    return [str(id) for id, answer in zip(ids, answers.split("\n"), strict=True) if answer.endswith(" missing")]


def _places(repository: Repository, records: Records) -> dict[tuple[Place, str], list[Change]]:
    landed, waiting, not_landed = records.work()
    removed = set(_removed(repository, landed, records.rejected()))
    kept = work.still_kept(not_landed, repository) if not_landed else []
    waiting += records.tests_first(State.TESTS_WAITING)
    # No branch keeps the commit of tests that have landed as part of another change.
    carried = [it for it in records.tests_first(State.CARRIED) if repository.has(str(it.commit))]
    found: dict[tuple[Place, str], list[Change]] = {}
    for place, changes in (
        (Place.LANDED, [*carried, *(change for change in landed if change.id not in removed)]),
        (Place.WAITING, [change for change in waiting if change.has_files]),
        (Place.NOT_LANDED, kept),
        (Place.REMOVED, [change for change in landed if change.id in removed]),
    ):
        for change in changes:
            found.setdefault((place, change.branch), []).append(change)
    return found


def _removed(repository: Repository, landed: Sequence[Change], rejected: Sequence[Change]) -> Iterator[int]:
    for branch in {change.branch for change in landed}:
        names = merged.ever_landed(repository, branch)
        yield from (it.id for it in landed if it.branch == branch and it.name not in names and it not in rejected)
    for own in by_task(rejected).values():
        if not work.is_still_there(repository, own):
            yield from (change.id for change in own)


def _ranges(repository: Repository, changes: list[Commit]) -> list[tuple[str, str]]:
    """One for all of them, unless they cannot be told apart from other work that lies between."""
    steps: list[Step] = []
    for change in changes:
        old = incoming.before_own_edits(repository, change)
        if steps and steps[-1].new == old:  # Commits in a row need no replay.
            old = steps.pop().old
        steps.append(Step(old, change.id))
    if len(steps) == 1:
        return [steps[0]]
    replayed = replay.replay(repository, steps[0].old, steps)
    return [*steps] if replayed.conflicts else [(steps[0].old, replayed.trees[-1])]


def _comparing(ranges: Sequence[tuple[str, str]]) -> tuple[tuple[str, ...], str]:
    """The arguments and the input with which one git process compares them all."""
    if len(ranges) == 1:
        return ranges[0], ""
    return ("--stdin", "--no-commit-id"), "".join(f"{new} {old}\n" for old, new in ranges)


def _files(repository: Repository, ranges: Sequence[tuple[str, str]]) -> list[ChangedFile]:
    compared, given = _comparing(ranges)
    files = []
    lines = iter(fields(repository.git(*DIFF, "-z", "--numstat", *compared, given=given)))
    for line in lines:
        *sizes, path = line.split("\t", 2)
        added, removed = (int(number) if number.isdigit() else None for number in sizes)
        renamed_from = None
        if not path:  # The two names of a rename follow as fields of their own.
            renamed_from = _text(next(lines))
            path = next(lines)
        files.append(ChangedFile(_text(path), added, removed, renamed_from))
    return files


def _patch(repository: Repository, ranges: Sequence[tuple[str, str]], paths: Sequence[str]) -> bounded.Patch:
    only = [f":(top,literal){path}" for path in paths]
    groups = [only[start : start + PATHS_PER_COMMAND] for start in range(0, len(only), PATHS_PER_COMMAND)] or [[]]
    text = ""
    is_cut = False
    compared, given = _comparing(ranges)
    for group in groups:
        command = *DIFF, "-p", *compared, "--", *group
        more = bounded.patch(repository, *command, most=MOST_BYTES - len(text), most_of_file=MOST_OF_FILE, given=given)
        text += more.text
        is_cut = is_cut or more.is_cut
        if text.endswith(f"{bounded.PATCH_IS_CUT}\n"):
            break
    return bounded.Patch(text, is_cut)


def _text(output: str) -> str:
    return output.encode(errors="surrogateescape").decode(errors="replace")
