"""What `jetpack init` does: propose settings, try them, and write them to `jetpack.toml`."""

import os
import shutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import tomlkit

from coordinator.agents.registry import ADAPTERS
from coordinator.checkouts import single_check
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.environments.detection import inside
from coordinator.checkouts.environments.project_files import ProjectFiles
from coordinator.checkouts.environments.python import PythonEnvironment
from coordinator.git.repository import NoRepository, Repository, environment, fields
from coordinator.processes.shell import CommandResult
from coordinator.render.words import count
from coordinator.runner import preflight
from coordinator.runner.settings import PROJECT_FILE
from coordinator.sandbox import choice
from coordinator.sandbox.choice import NoSandbox
from coordinator.sandbox.enclosure import Sandbox
from coordinator.sandbox.grants import Grants
from coordinator.setup.init import calls, candidates, hooks, projects, selection, trial
from coordinator.setup.init.selection import LeftOut, Selection
from datalayer import Invalid
from datalayer.errors import Exists
from datalayer.model import validation
from datalayer.model.flags import named

LINES_SHOWN = 15
LINES_SHOWN_OF_EXTRAS = 5
FILL_SUBMODULES = "git submodule update --init --recursive"
# Each setting's comment, and the example that stands in for it when it has no value.
COMMENTS = {
    "preset": (f"The agent: {', '.join(ADAPTERS)}.", "claude"),
    "setup": ("Prepares each fresh checkout, for jobs and for checks.", "make deps"),
    "verify": ("Must pass on the commit that lands.", "make test"),
}


class Choices(NamedTuple):
    preset: str | None
    setup: str | None
    verify: str | None


class Limits(NamedTuple):
    timeout: float
    halted: Callable[[], bool]


class Findings(NamedTuple):
    """The results of trying the commands. A field is None if that trial was not made."""

    passes: bool | None = None
    notices_broken_source: bool | None = None


class Initialiser:
    def __init__(self, branch: str, tell: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self._tell = tell
        self._warn = warn
        try:
            self.repository = Repository(Path.cwd(), branch)
        except NoRepository:
            raise Invalid(
                "init needs git, and a repository with a commit, since each task gets a checkout of its own. "
                "In your project's folder, run: git init && git add -A && git commit -m 'First commit'"
            ) from None
        # `jetpack.toml` is written at the repository's root, so its commands must work from there.
        self.started_in = self.repository.prefix
        self.repository.prefix = ""
        self.path = self.repository.top / PROJECT_FILE
        self._head = self.repository.git("rev-parse", "HEAD")
        self._committed = fields(self.repository.git("ls-tree", "-r", "-z", "--name-only", self._head))
        self._environment = environment() | {"JETPACK_CHECKOUT": str(self.repository.top)}
        # A file is read many times, and what is wrong with it is said once.
        self._files = ProjectFiles(self.repository.top, tuple(self._committed), False, cache(warn))
        self._grants: Grants | None = None
        """None if there is no sandbox."""
        self._only_tests: str | None = None
        self.left_out: list[LeftOut] = []

    def require_room(self, *, force: bool) -> None:
        if self.path.is_dir() or not os.access(self.path.parent, os.W_OK):
            raise Invalid(f"cannot write {self.path}. It must be a file, in a folder that you may write to")
        if os.path.lexists(self.path) and not force:
            raise Exists(f"{self.path} exists already. Edit it, or replace it with --force")

    def choose(self, given: Choices, grants: Grants, limits: Limits) -> Choices:
        """What was given wins, and an empty command means none."""
        for name, value in given._asdict().items():
            validation.text(value or "", f"{name} command")
        preset = self._preset(given.preset)
        self._choose_sandbox(grants)
        found = Selection([])
        if None in (given.setup, given.verify):
            found = self._survey(finds_check=given.verify is None)
        if given.verify is None:
            self._settle(found, given.setup, limits)
        return Choices(preset, _command(given.setup, found.setup), _command(given.verify, found.verify))

    def _choose_sandbox(self, grants: Grants) -> None:
        try:
            if choice.unless_off(grants) is not None:
                self._tell(f"The sandbox is {choice.choose().name}.")
                self._grants = grants
        except NoSandbox as error:
            self._warn(f"a run will refuse to start, since {error}")

    def _survey(self, *, finds_check: bool) -> Selection:
        python = PythonEnvironment.find(self.repository.top, self._environment)
        found = projects.find(self._files, self.started_in, python.sources() if python else ())
        used = [it for it in found if it.tests or (it.setup and it.is_needed)]
        for folder in dict.fromkeys(it.folder for it in used):
            tools = ", ".join(it.tool for it in used if it.folder == folder)
            self._tell(f"Found a project {f'in {folder} ' if folder else ''}that uses {tools}.")
        if any(it.tool == "pip" and not it.setup for it in used):
            self._tell("Your Python environment has it as an editable install. Keep that active for runs.")
        setups = [inside(it.folder, it.setup) for it in found if it.setup and it.is_needed]
        if "path" in self._files.text(".gitmodules"):
            setups.insert(0, FILL_SUBMODULES)
        if not finds_check:
            return Selection(setups)
        possible = candidates.find(self._files, hooks.installed_in(self.repository), found)
        return selection.start(self._files, setups, found, possible)

    def _settle(self, found: Selection, given_setup: str | None, limits: Limits) -> None:
        if found.needs_trials:
            self._tell("Trying each of the project's checks in a fresh checkout of HEAD...")
            commands = [it.at_root for ways in (*found.tests, found.untried) for it in ways]
            source = self._source(_command(given_setup, found.setup), commands, self._grants)
            with single_check.set_up(source, *limits) as (setup, shell):
                if setup.failure:
                    for candidate in found.untried:
                        found.leave_out(
                            candidate, "the setup fails, so it could not be tried", setup._replace(output="")
                        )
                else:
                    selection.settle(found, shell, self._tell, may_install=given_setup is None)
        self.left_out = found.left_out
        self._only_tests = found.only_tests
        for it in found.left_out:
            # What has failed may be mended, and so deserves a warning. The rest is as it should be.
            if it.result:
                self._warn(f"left out {_described(it)}")
            else:
                self._tell(f"Left out {_described(it)}.")
        if not found.verify:
            raise Invalid(
                "found no check that changes could be held to, so nothing was written. Add a test and commit it, or "
                "name the command with --verify. To let work land unchecked, give --verify ''"
            )
        if not found.only_tests:
            self._warn(f"no command for tests was found, so the check does not run the code. Add one in {PROJECT_FILE}")

    def _source(self, setup: str | None, commands: list[str], grants: Grants | None) -> CheckoutSource:
        return CheckoutSource(self.repository, setup, self._environment, commands, grants)

    def _preset(self, given: str | None) -> str | None:
        installed = [name for name, adapter in ADAPTERS.items() if shutil.which(adapter.program)]
        if given is not None:
            given = validation.choice(given, "preset", ADAPTERS)
            if given not in installed:
                self._warn(f"the program of the preset {given} is not on your PATH. Install it before a run")
            return given
        if not installed:
            self._warn(
                f"no agent is on your PATH. Install one, and set preset in {PROJECT_FILE}: {', '.join(ADAPTERS)}"
            )
        elif len(installed) > 1:
            self._tell(f"Found the agents {', '.join(installed)}. --preset chooses another than the first.")
        return next(iter(installed), None)

    def try_out(self, chosen: Choices, limits: Limits) -> Findings:
        def passes_with(granted: Grants | None) -> bool:
            source = self._source(chosen.setup, [chosen.verify or ""], granted)
            with single_check.checking(source, chosen.verify or "true", *limits) as check:
                return not check(self._head, {}).failure

        source = self._source(chosen.setup, [chosen.verify or ""], self._grants)
        self._warn_as_a_run_would(source, chosen)
        if not chosen.verify:
            self._warn(f"there is no test command, so work would land unchecked. Set verify in {PROJECT_FILE}")
        if not (chosen.setup or chosen.verify):
            return Findings()
        with single_check.checking(source, chosen.verify or "true", *limits) as check:
            self._tell(f"Trying {'the check' if chosen.verify else 'the setup'} in a fresh checkout of HEAD...")
            result = check(self._head, {})
            if result.failure:
                self._warn(self._why(result, source.sandbox, passes_with))
                return Findings(passes=False) if chosen.verify else Findings()
            if not chosen.verify:
                self._tell("  It works.")
                return Findings()
            self._tell(f"  It passes, in {result.ended.seconds:.1f} s.")
            tests = self._only_tests or chosen.verify
            if tests == chosen.verify:
                return Findings(True, self._notices_broken_source(chosen.setup, tests, check))
        # A linter would object to the broken source, whatever the tests make of it.
        with single_check.checking(source, tests, *limits) as check:
            return Findings(True, self._notices_broken_source(chosen.setup, tests, check))

    def _why(self, result: CommandResult, sandbox: Sandbox | None, passes_with: Callable[[Grants | None], bool]) -> str:
        if not sandbox or result.ended.timed_out_after is not None:
            return _failure(result)
        self._tell("  It fails. Trying it outside the sandbox...")
        if not passes_with(None):
            return _failure(result)
        self._tell("  It passes there. Looking for what it needs...")
        names = trial.needed_variables(sandbox.grants, sorted(sandbox.hidden_variables), passes_with)
        remedy = "Run init again with --readable or --writable for the path that it needs"
        if names:
            remedy = f"Run init again with: {' '.join(f'--env {name}' for name in names)}"
        elif result.grants:
            remedy = f"Run init again with: {' '.join(result.grants)}"
        return f"the {result.option} command `{result.command}` fails only in the sandbox. {remedy}{_end(result)}"

    def _warn_as_a_run_would(self, source: CheckoutSource, chosen: Choices) -> None:
        # An uncommitted markdown file may be a plan, which jobs get even if it is not committed.
        missing = [it for it in preflight.uncommitted(self.repository, ()).others if not it.endswith(".md")]
        for warning in preflight.warnings(source, chosen.verify, missing):
            self._warn(warning)

    def _notices_broken_source(
        self, setup: str | None, tests: str, check: Callable[[str, dict[str, str]], CommandResult]
    ) -> bool | None:
        scripts = {call.file for command in (setup or "", tests) for call in calls.follow(self._files, command)}
        files = trial.source_files(self.repository, self._head, scripts)
        if not files:
            self._tell(
                "There is no source file of a known kind to break, other than tests and the scripts that run them, "
                "so the check was not tried on broken source."
            )
            return None
        self._tell(f"Trying it again with {count(len(files), 'source file')} broken on purpose...")
        result = check(trial.break_files(self.repository, self._head, files), {})
        if not result.failure:
            self._warn(
                f"the check still passes with broken source ({named(list(files))}), so it would let any change land. "
                "If it uses an installed copy or an earlier build, give a setup that installs or builds from the "
                "checkout, such as pip install -e . If it tests nothing, add a test, or give another --verify"
            )
            return False
        if result.option == "setup":
            self._tell(
                "  The setup fails on that, so such a change would not land. The check itself did not get to run."
            )
            return None
        self._tell("  It fails, as it should.")
        if not trial.has_tests(self.repository, self._head, self._committed):
            self._warn("no tests were found, so the check may show only that the code builds. Add a test")
        return True

    def write(self, text: str, *, force: bool) -> None:
        self.require_room(force=force)
        try:
            if force:
                self.path.unlink(missing_ok=True)  # Replace a symbolic link instead of writing through it.
            with self.path.open("x", encoding="utf-8") as file:
                file.write(text)
        except OSError as error:
            raise Invalid(f"cannot write {self.path}: {error.strerror}") from None


def _command(given: str | None, proposed: str | None) -> str | None:
    command = proposed if given is None else given
    return command if command and command.strip() else None


def _described(it: LeftOut) -> str:
    text = f"{it.name}: {it.why}"
    if not it.result:
        return text
    if it.result.grants:
        text += f". The sandbox may be why. If so, run init again with: {' '.join(it.result.grants)}"
    return text + _end(it.result, LINES_SHOWN_OF_EXTRAS)


def _end(result: CommandResult, lines: int = LINES_SHOWN) -> str:
    return "".join(f"\n  | {line}".rstrip() for line in result.output.splitlines()[-lines:])


def _failure(result: CommandResult) -> str:
    end = _end(result)
    remedy = f"Mend that and commit, or change {result.option} in {PROJECT_FILE}"
    if result.ended.timed_out_after is not None:
        remedy = "If it only needs longer, give --timeout"
    elif result.option == "verify":
        remedy += ". If it passes for you, it needs something that git does not have: commit that, or make it in setup"
    return f"the {result.option} command `{result.command}` {result.ended.problem} in a fresh checkout. {remedy}{end}"


def as_toml(chosen: Choices, grants: Grants) -> str:
    lines = [
        "# The settings of `jetpack run`, spelt as its options are. The command line wins.",
        "[run]",
        "# Each task gets a checkout of its own, and lands as one commit.",
        "worktrees = true",
    ]
    for name, value in chosen._asdict().items():
        comment, example = COMMENTS[name]
        setting = tomlkit.dumps({name: value or example}).rstrip("\n")
        lines += [f"# {comment}", setting if value else f"# {setting}"]
    granted = {key: list(values) for key, values in zip(("writable", "readable", "env"), grants, strict=True) if values}
    if granted:
        lines += ["# What the sandbox lets in.", tomlkit.dumps(granted).rstrip("\n")]
    return "\n".join([*lines, "# How many agents work at once.", "# workers = 4", ""])
