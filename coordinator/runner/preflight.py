"""What a run can tell in advance about what its checkouts will lack."""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.git import commits, merged
from coordinator.git.flags import named
from coordinator.git.repository import Repository, fields
from coordinator.runner.settings import PROJECT_FILE, Settings
from coordinator.service.operations import Service
from datalayer import Task
from datalayer.model.records import attempt_name

DOCUMENTS = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc")


class Uncommitted(NamedTuple):
    documents: list[str]
    """The plans, and the documents that lie with them or that they name. Each job gets a copy."""
    others: list[str]


class Prerequisites:
    """Warns, once for each task, if it starts without the code that it builds on."""

    def __init__(self, jetpack: Service, repository: Repository) -> None:
        self._jetpack, self._repository = jetpack, repository
        self._warned: set[str] = set()

    def look_for(self, task: Task, tip: str) -> None:
        needed = [] if task.id in self._warned else self._jetpack.prerequisites(task)
        if not (missing := [it.id for it in needed if it.commit and not self._is_in(tip, it, it.commit)]):
            return
        self._warned.add(task.id)
        remedy = "Run with --remote in every clone, first where that landed, or merge it into the branch"
        self._repository.warn(
            f"{task.id} starts without the code of {named(missing)}, missing from {self._repository.branch}. {remedy}"
        )

    def _is_in(self, tip: str, task: Task, commit: str) -> bool:
        repository = self._repository
        if repository.is_ancestor(commit, tip):
            return True
        trailers = [commits.ATTEMPT + attempt_name(task.id, it.started_at) for it in self._jetpack.attempts(task.id)]
        return bool(repository.find(trailers)) or merged.contains(repository, tip, commit)


def uncommitted(repository: Repository, plans: Collection[str]) -> Uncommitted:
    listed = fields(repository.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"))
    new = [line[3:] for line in listed if {"?", "A"} & set(line[:2])]
    modified = [line[3:] for line in listed if not {"?", "A"} & set(line[:2])]
    text = ""
    for plan in plans:
        with suppress(OSError):
            text += (repository.top / plan).read_text(errors="replace")
    folders = tuple(f"{folder}/" for folder in map(posixpath.dirname, plans) if folder)
    related = [
        it for it in new if it.endswith(DOCUMENTS) and (it.startswith(folders) or posixpath.basename(it) in text)
    ]
    documents = list(dict.fromkeys([*(plan for plan in plans if (repository.top / plan).is_file()), *related]))
    others = [*modified, *(path for path in new if path not in documents)]
    return Uncommitted(documents, [path for path in others if path != PROJECT_FILE])  # No job's copy of it is read.


def warnings(checkouts: CheckoutSource, settings: Settings, missing: list[str]) -> Iterator[str]:
    repository = checkouts.repository
    if missing:
        yield f"jobs and checks do not see what is uncommitted: {named(missing)}. Commit what they need"
    if all(apart := repository.apart()):
        yield (
            f"jobs start from {repository.branch}, which lacks {apart[0]:,} of your commits. "
            "To give them those, merge it first, or name a new --branch"
        )
    verify = settings.verify or ""
    for environment in checkouts.pythons.values():
        verify = verify.replace(str(environment.bin), "")
    if str(repository.top) in verify:
        yield "--verify names a path in your checkout, so it may test your files, not the change. Make it relative"
    for python in () if settings.setup else checkouts.pythons.values():
        remedy = "Install it with pip install -e ., or add --setup 'pip install -e .'"
        for name in python.copied_projects():
            yield f"{name} is installed as a copy, so checks may import that and not the change. {remedy}"
        for source in sorted(python.sources()):
            if source.parts and repository.succeeds("check-ignore", "-q", "--", str(source)):
                yield f"an editable install points at {source}, which is not in git. Add --setup 'pip install -e .'"
