"""Finds the projects in a repository, and the commands that install each and run its tests."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterator
from pathlib import PurePath
from typing import NamedTuple

from coordinator.checkouts.environments import detection, workspaces
from coordinator.checkouts.environments.detection import Proposal
from coordinator.checkouts.environments.project_files import ProjectFiles
from coordinator.proof.recipes import JUSTFILES, MAKEFILES
from coordinator.setup.init import tools
from coordinator.setup.init.calls import Call, follow
from coordinator.setup.init.words import moved

PYTHON_TESTS = re.compile(r"(.+?)/tests?/.*\.py")
FINDS_TESTS_BELOW = ("jest", "vitest")


class Project(NamedTuple):
    """One language in one folder."""

    folder: str
    language: str
    tool: str
    setup: str | None
    tests: str | None
    is_needed: bool
    """Whether any tests need its setup. A linter may still need that of another."""


def find(files: ProjectFiles, started_in: str, editable: Collection[PurePath]) -> list[Project]:
    """Outer ones first. `editable` are the folders that the user's editable installs point at."""
    folders = _folders(files, started_in)
    found: list[Project] = []
    reached: list[Call] = []
    for folder in folders:
        own = files.inside(folder)._replace(editable=any(it.is_relative_to(folder) for it in editable))
        proposals = _proposals(files, own, folder, folders)
        with_tests = [language for language, proposal in proposals.items() if proposal.verify]
        for language, proposal in proposals.items():
            # Where a makefile runs the tests, they may need every language beside it.
            is_needed = language in with_tests or with_tests in ([], ["make"], ["just"])
            is_needed = is_needed and bool(with_tests or not folder)
            project = Project(folder, language, *proposal, is_needed)
            if folder and _is_run_by(reached, folder, language):
                project = project._replace(tests=None, is_needed=True)
            root = workspaces.root_of(files, language, folder)
            if root != folder:
                project = _as_member(project, root, found, reached)
            found.append(project)
        for project in found:
            if project.folder == folder and project.tests:
                reached += follow(files, project.tests, folder)
    return found


def _folders(files: ProjectFiles, started_in: str) -> list[str]:
    found = {""}
    for path in files.committed:
        folder, name = posixpath.split(path)
        if detection.is_manifest(name) or name in (*MAKEFILES, *JUSTFILES):
            found.add(folder)
        elif (tests := PYTHON_TESTS.fullmatch(path)) and _stands_alone(files, tests[1]):
            found.add(tests[1])
    is_wanted = PurePath(started_in).is_relative_to
    return sorted(
        (it for it in found if is_wanted(it) or not workspaces.is_aside(files, it)), key=lambda it: it.split("/")
    )


def _stands_alone(files: ProjectFiles, folder: str) -> bool:
    """Whether a folder with Python tests and no manifest is no part of a package or a project above it."""
    above = [PurePath(it, name) for it in PurePath(folder).parents for name in (*detection.PYTHON_FILES, "pytest.ini")]
    return not any(files.has(str(path)) for path in (f"{folder}/__init__.py", *above))


def _proposals(files: ProjectFiles, own: ProjectFiles, folder: str, folders: list[str]) -> dict[str, Proposal]:
    """The Python tests of a project further down are not this one's."""
    below = [
        posixpath.relpath(it, folder or ".") for it in folders if it != folder and PurePath(it).is_relative_to(folder)
    ]
    others = [it for it in below if _is_own_python_project(files, moved(folder, it))]
    kept = [it for it in own.committed if not (it.endswith(".py") and it.startswith(tuple(f"{o}/" for o in others)))]
    proposals = detection.proposals(own._replace(committed=kept))
    python = proposals.get("python")
    if python and python.verify and others:
        if not any(re.search(r"(^|/)test[^/]*\.py$|_test\.py$", path) for path in kept):
            proposals = detection.proposals(own._replace(committed=kept), without_tests="python")
        elif python.verify.endswith("pytest"):
            ignored = "".join(f" --ignore={shlex.quote(it)}" for it in others)
            proposals["python"] = python._replace(verify=python.verify + ignored)
    return proposals


def _is_own_python_project(files: ProjectFiles, folder: str) -> bool:
    if workspaces.root_of(files, "python", folder) != folder:
        return False
    own = files.inside(folder)
    has_tests = any(re.match(r"tests?/.*\.py", path) for path in own.committed)
    return any(map(own.has, detection.PYTHON_FILES)) or (has_tests and _stands_alone(files, folder))


def _is_run_by(calls: list[Call], folder: str, language: str) -> bool:
    """Whether the tests of a project further up go on into this folder."""
    for call in calls:
        is_test = tools.runs_tests([call])
        if call.folder == folder and (is_test or call.within.startswith("test")):
            return True
        is_loop = call.words[:1] == ("for",) and language in ("make", "just")
        if (is_loop or (is_test and call.is_followed)) and folder in _places(call):
            return True
    return False


def _places(call: Call) -> Iterator[str]:
    return (moved(call.folder, word) for word in call.words[1:])


def _as_member(member: Project, root: str, found: list[Project], reached: list[Call]) -> Project:
    """The root of a workspace installs its members, and most often runs their tests too."""
    member = member._replace(setup=None)
    for position, outer in enumerate(found):
        if (outer.folder, outer.language) != (root, member.language):
            continue
        found[position] = outer._replace(is_needed=outer.is_needed or member.is_needed)
        searches = any(it.folder == root and tools.name_of(it) in FINDS_TESTS_BELOW for it in reached)
        is_covered = searches if member.language == "node" else bool(outer.tests)
        tests = member.tests
        if tests and member.language == "node":
            tests = f"{outer.tool} run {tests.split()[-1]}"
        member = member._replace(tool=outer.tool, tests=None if is_covered else tests)
    return member
