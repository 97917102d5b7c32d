"""Puts the check together: the tests always, and after them whatever else passes on HEAD."""

import re
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from coordinator.checkouts.environments import recipes
from coordinator.checkouts.environments.project_files import ProjectFiles, table_at
from coordinator.processes.shell import CommandResult, Shell
from coordinator.setup.init import candidates, ci, hazards, tools
from coordinator.setup.init.calls import follow
from coordinator.setup.init.candidates import Candidate
from coordinator.setup.init.projects import Project

NOT_FOUND = 127
CHANGED_FILES = "git diff --exit-code --name-only --ignore-submodules"


class LeftOut(NamedTuple):
    command: str
    name: str
    why: str
    result: CommandResult | None = None
    """Its trial, if it had one."""


@dataclass
class Selection:
    """It starts with what the files say, and `settle` tries the rest."""

    setups: list[str]
    tests: list[list[Candidate]] = field(default_factory=list)
    """For each suite, the ways to run it. The first is the one that is chosen."""
    untried: list[Candidate] = field(default_factory=list)
    others: list[Candidate] = field(default_factory=list)
    left_out: list[LeftOut] = field(default_factory=list)

    @property
    def setup(self) -> str | None:
        return _joined(self.setups)

    @property
    def only_tests(self) -> str | None:
        return _joined(ways[0].at_root for ways in self.tests)

    @property
    def verify(self) -> str | None:
        """The tests come first, so that their results are seen even where a linter complains."""
        others = sorted(self.others, key=lambda it: not tools.runs_tests(it.calls))
        return _joined([self.only_tests, *(it.at_root for it in others)])

    @property
    def needs_trials(self) -> bool:
        return bool(self.untried) or any(ways[1:] for ways in self.tests)

    def done(self) -> set[tuple[str, ...]]:
        return {work for it in (*(ways[0] for ways in self.tests), *self.others) for work in it.work}

    def leave_out(self, candidate: Candidate, why: str, result: CommandResult | None = None) -> None:
        if candidate.at_root not in (it.command for it in self.left_out):
            self.left_out.append(LeftOut(candidate.at_root, candidate.name, why, result))


def _joined(commands: Iterable[str | None]) -> str | None:
    return " && ".join(dict.fromkeys(filter(None, commands))) or None


def start(files: ProjectFiles, setups: list[str], projects: list[Project], found: list[Candidate]) -> Selection:
    selection = Selection(setups)
    runnable = [it for it in found if not it.objection and tools.runs_tests(it.calls)]
    for project in projects:
        tests = _tests_of(files, project, selection)
        if tests:
            same = [it for it in runnable if it.work & tests.work and it.at_root != tests.at_root]
            selection.tests.append([tests, *same[:2], *_after_build(files, project, tests)])
    # Where the files name no tests, CI does.
    for candidate in runnable:
        has_tests = any(call.folder == candidate.folder for ways in selection.tests for call in ways[0].calls)
        if ci.is_pipeline(candidate.source) and not has_tests and not candidate.work <= selection.done():
            selection.tests.append([candidate])
            selection.setups += candidate.installs
    _add_others(selection, found)
    return selection


def _add_others(selection: Selection, found: list[Candidate]) -> None:
    # What CI says of a command holds for every other way to run it. But a linter needs no secret to run by itself.
    optional = {work for it in found if it.objection == ci.MAY_FAIL for work in it.work}
    optional -= {work for it in found if ci.is_pipeline(it.source) and not it.objection for work in it.work}
    refused: list[set[tuple[str, ...]]] = []
    for candidate in found:
        is_listed = candidate.at_root in (it.at_root for it in selection.untried)
        if is_listed or candidate.work <= selection.done():
            continue
        if candidate.objection:
            selection.leave_out(candidate, candidate.objection)
            if candidate.objection == ci.HAS_SECRET:
                refused.append(candidate.work)
        elif candidate.is_fallback:
            if not _has_tool(candidate, optional):
                selection.untried.append(candidate)
        elif candidate.work not in refused and not candidate.work <= optional:
            selection.untried.append(candidate)


def _tests_of(files: ProjectFiles, project: Project, selection: Selection) -> Candidate | None:
    """Tests are kept even if they ask for a secret, which the user can grant, but never if they would deploy."""
    if not project.tests:
        return None
    tests = candidates.made(files, project.tests, project.folder, project.tool)
    outward = hazards.ships(files, tests.calls)
    why = outward or hazards.rewrites(tests.calls)
    if not why:
        return tests
    harmless = _harmless_part(files, project)
    if harmless or outward:
        selection.leave_out(tests, why)
        return harmless
    files.warn(f"`{tests.at_root}` is kept, since it is the only way to the tests, but {why}")
    return tests


def _harmless_part(files: ProjectFiles, project: Project) -> Candidate | None:
    """What is left of a script such as `eslint --fix . && jest && codecov`, or of such a recipe."""
    own = files.inside(project.folder)
    name = str(project.tests).split()[-1]
    if project.language == "node":
        parts = [it.strip() for it in str(table_at(own.table("package.json"), "scripts").get(name, "")).split("&&")]
    elif project.language in ("make", "just"):
        parts = recipes.lines_of(project.language, own.text)[name]
    else:
        return None
    calls = {part: follow(files, part, project.folder) for part in parts}
    kept = [part for part in parts if not (hazards.ships(files, calls[part]) or hazards.rewrites(calls[part]))]
    command = " && ".join(f"({part})" if re.search(r"[;|]|\bcd\b", part) else part for part in kept)
    if not tools.work_of(call for part in kept for call in calls[part]) or re.search(r"\$[@<^]|#", command):
        return None
    if project.language == "node":
        command = f"npm exec -c {shlex.quote(command)}"
    return candidates.made(files, command, project.folder, project.tool)


def _after_build(files: ProjectFiles, project: Project, tests: Candidate) -> list[Candidate]:
    """Many a package's tests import what its build makes."""
    if project.language != "node":
        return []
    if "build" not in table_at(files.inside(project.folder).table("package.json"), "scripts"):
        return []
    built = candidates.made(files, f"{project.tool} run build && {tests.command}", project.folder, "package.json")
    return [] if built.objection else [built]


def _has_tool(candidate: Candidate, work: set[tuple[str, ...]]) -> bool:
    """Whether its tool is run already, in its folder or in one above it."""
    names = set(map(tools.name_of, candidate.calls))
    above = (name for folder, name, *_ in work if folder == candidate.folder or (not folder and name != "tsc"))
    return not names.isdisjoint(above)


def settle(selection: Selection, shell: Shell, tell: Callable[[str], None], *, may_install: bool) -> None:
    """Runs them in the order of the check, since a linter may trip over what the tests leave behind."""
    for ways in selection.tests:
        for way in list(ways):
            if not shell.run("verify", way.at_root).failure:
                ways[:] = [way]
                break
    as_setup = shell._replace(sandbox=shell.sandbox and shell.sandbox.for_setup(with_logins=True))
    tried: list[set[tuple[str, ...]]] = []
    installed = dict.fromkeys(selection.setups, True)
    for candidate in selection.untried:
        # Where a command with several parts has failed, each part still gets its own trial.
        known = selection.done().union(*(work for work in tried if len(work) == 1))
        is_needless = candidate.work <= known or (candidate.is_fallback and _has_tool(candidate, known))
        if is_needless or candidate.work in tried:
            continue
        for command in candidate.installs if may_install else ():
            if command not in installed:
                installed[command] = not as_setup.run("setup", command).failure
        why, result = _try(candidate, shell)
        if why:
            selection.leave_out(candidate, why, result)
            if result.ended.status != NOT_FOUND:  # Another way to start the program may yet find it.
                tried.append(candidate.work)
            continue
        tell(f"  Passes: {candidate.name}")
        selection.others.append(candidate)
        selection.setups += filter(installed.get, candidate.installs)
    selection.untried = []


def _try(candidate: Candidate, shell: Shell) -> tuple[str | None, CommandResult]:
    shell.run("verify", "git add -u")  # What the setup or the tests have changed is not this command's doing.
    result = shell.run("verify", candidate.at_root)
    changed = shell.run("verify", CHANGED_FILES)
    if changed.failure:
        shell.run("verify", "git checkout -q -- .")
    if result.ended.status == NOT_FOUND:
        return "a program that it needs is not installed", result
    if result.failure:
        return f"it {result.ended.problem} on HEAD", result
    if changed.failure:
        return hazards.REWRITES, changed
    return None, result
