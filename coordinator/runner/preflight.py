"""What a run can tell in advance about what its checkouts will lack."""

import posixpath
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import NamedTuple

from coordinator.checkouts.checkout import CheckoutSource
from coordinator.git import commits, merged
from coordinator.git.repository import Repository, fields
from coordinator.runner.settings import PROJECT_FILE
from coordinator.service.operations import Service
from datalayer import Task
from datalayer.model.changes import on_branch
from datalayer.model.flags import named

DOCUMENTS = (".md", ".markdown", ".mdx", ".txt", ".rst", ".adoc")


class Uncommitted(NamedTuple):
    documents: list[str]
    """The plans, and the documents that lie with them or that they name. Each job gets a copy."""
    others: list[str]


def warn_of_prerequisites(jetpack: Service, repository: Repository, task: Task, tip: str) -> None:
    """If a task starts without the code that it builds on."""
    missing = [it.id for it in jetpack.prerequisites(task) if it.commit and not _is_in(jetpack, repository, tip, it)]
    if missing:
        repository.warn(
            f"{task.id} starts without the code of {named(missing)}, missing from {repository.branch}. "
            "Run with --remote in every clone, first where that landed, or merge it into the branch"
        )


def _is_in(jetpack: Service, repository: Repository, tip: str, task: Task) -> bool:
    commit = str(task.commit)
    if repository.is_ancestor(commit, tip):
        return True
    if any(repository.find(commits.ATTEMPT + change.name) for change in on_branch(jetpack.changes(task.id))):
        return True
    return merged.contains(repository, tip, commit)


def uncommitted(repository: Repository, plans: Collection[str]) -> Uncommitted:
    new = []
    modified = []
    for line in fields(repository.git("status", "--porcelain", "-z", "--no-renames", "--untracked-files=all")):
        if {"?", "A"} & set(line[:2]):
            new.append(line[3:])
        else:
            modified.append(line[3:])
    text = ""
    for plan in plans:
        with suppress(OSError):
            text += (repository.top / plan).read_text(errors="replace")
    folders = tuple(f"{folder}/" for folder in map(posixpath.dirname, plans) if folder)
    related = [
        it for it in new if it.endswith(DOCUMENTS) and (it.startswith(folders) or posixpath.basename(it) in text)
    ]
    documents = dict.fromkeys([*(plan for plan in plans if (repository.top / plan).is_file()), *related])
    others = [*modified, *(path for path in new if path not in documents)]
    # A run reads only the user's own copy of the project file, so it does not matter that jobs lack it.
    return Uncommitted(list(documents), [path for path in others if path != PROJECT_FILE])


def warnings(checkouts: CheckoutSource, verify: str | None, missing: list[str]) -> Iterator[str]:
    repository = checkouts.repository
    if missing:
        yield f"jobs and checks do not see what is uncommitted: {named(missing)}. Commit what they need"
    verify = verify or ""
    for environment in checkouts.pythons.values():
        verify = verify.replace(str(environment.bin), "")
    if str(repository.top) in verify:
        yield "--verify names a path in your checkout, so it may test your files, not the change. Make it relative"
    if not checkouts.setup:
        yield from _python_warnings(checkouts)


def _python_warnings(checkouts: CheckoutSource) -> Iterator[str]:
    remedy = "Install it with pip install -e ., or add --setup 'pip install -e .'"
    for python in checkouts.pythons.values():
        for name in python.copied_projects():
            yield f"{name} is installed as a copy, so checks may import that and not the change. {remedy}"
        for source in sorted(python.sources()):
            if source.parts and checkouts.repository.succeeds("check-ignore", "-q", "--", str(source)):
                yield f"an editable install points at {source}, which is not in git. Add --setup 'pip install -e .'"
