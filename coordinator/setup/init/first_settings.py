"""What `jetpack init` does: propose settings, try them, and write them to `jetpack.toml`."""

import os
import shlex
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import tomlkit

from coordinator.agents.registry import ADAPTERS
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.environments import detection
from coordinator.checkouts.environments.detection import ProjectFiles, Proposal
from coordinator.checkouts.environments.python import PythonEnvironment
from coordinator.checkouts.single_check import checking
from coordinator.git.repository import NoRepository, Repository, environment, fields
from coordinator.processes.shell import CommandResult
from coordinator.render.words import count
from coordinator.runner import preflight
from coordinator.runner.settings import PROJECT_FILE
from coordinator.sandbox import choice
from coordinator.sandbox.choice import NoSandbox
from coordinator.sandbox.enclosure import Sandbox
from coordinator.sandbox.grants import Grants
from coordinator.setup.init import trial
from coordinator.setup.init.trial import needed_variables
from datalayer import Invalid
from datalayer.errors import Exists
from datalayer.model import validation
from datalayer.model.flags import named

LINES_SHOWN = 15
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


class Findings(NamedTuple):
    """The results of trying the commands. A field is None if that trial was not made."""

    passes: bool | None = None
    notices_broken_source: bool | None = None


class Initialiser:
    def __init__(self, branch: str, tell: Callable[[str], None], warn: Callable[[str], None]) -> None:
        self._tell, self._warn = tell, warn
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

    def require_room(self, *, force: bool) -> None:
        if self.path.is_dir() or not os.access(self.path.parent, os.W_OK):
            raise Invalid(f"cannot write {self.path}. It must be a file, in a folder that you may write to")
        if os.path.lexists(self.path) and not force:
            raise Exists(f"{self.path} exists already. Edit it, or replace it with --force")

    def choose(self, given: Choices) -> Choices:
        """What was given wins, and an empty command means none."""
        for name, value in given._asdict().items():
            validation.text(value or "", f"{name} command")
        found = self._propose() if None in (given.setup, given.verify) else None
        setup = _command(given.setup, found.setup if found else None)
        verify = _command(given.verify, found.verify if found else None)
        return Choices(self._preset(given.preset), setup, verify)

    def _propose(self) -> Proposal | None:
        """From the root or, if that has no tests, from the nearest project around the folder that the user is in."""
        top, here = self.repository.top, Path(self.started_in)
        python = PythonEnvironment.find(top, self._environment)
        editable = bool(python and python.sources())
        found = {}
        for folder in dict.fromkeys([Path(), here, *here.parents]):
            prefix = f"{folder}/" if folder.parts else ""
            inside = [path.removeprefix(prefix) for path in self._committed if path.startswith(prefix)]
            if proposal := detection.propose(ProjectFiles(top / folder, inside, editable, self._warn)):
                found[folder] = _run_in(folder, proposal) if prefix else proposal
                if proposal.verify:
                    break
        best = next((it for it in found.values() if it.verify), found.get(Path()))
        if best:
            self._tell(f"Found a project that uses {best.tool}.")
            if editable and best.tool.startswith("pip"):
                self._tell("Your Python environment has it as an editable install. Keep that active for runs.")
        return best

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

    def try_out(self, chosen: Choices, grants: Grants, timeout: float | None, halted: Callable[[], bool]) -> Findings:
        def source_with(granted: Grants | None) -> CheckoutSource:
            return CheckoutSource(self.repository, chosen.setup, self._environment, [chosen.verify or ""], granted)

        def passes_with(granted: Grants | None) -> bool:
            with checking(source_with(granted), chosen.verify or "true", timeout, halted) as check:
                return not check(self._head, {}).failure

        try:
            source = source_with(choice.unless_off(grants))
        except NoSandbox as error:
            self._warn(f"a run will refuse to start, since {error}")
            source = source_with(None)
        if source.sandbox:
            self._tell(f"The sandbox is {source.sandbox.backend.name}.")
        self._warn_as_a_run_would(source, chosen)
        if not chosen.verify:
            self._warn(f"there is no test command, so work would land unchecked. Set verify in {PROJECT_FILE}")
        if not (chosen.setup or chosen.verify):
            return Findings()
        with checking(source, chosen.verify or "true", timeout, halted) as check:
            self._tell(f"Trying {'the check' if chosen.verify else 'the setup'} in a fresh checkout of HEAD...")
            result = check(self._head, {})
            if result.failure:
                self._warn(self._why(result, source.sandbox, passes_with))
                return Findings(passes=False) if chosen.verify else Findings()
            if not chosen.verify:
                self._tell("  It works.")
                return Findings()
            self._tell(f"  It passes, in {result.ended.seconds:.1f} s.")
            return Findings(passes=True, notices_broken_source=self._notices_broken_source(chosen, check))

    def _why(self, result: CommandResult, sandbox: Sandbox | None, passes_with: Callable[[Grants | None], bool]) -> str:
        if not sandbox or result.ended.timed_out_after is not None:
            return _failure(result)
        self._tell("  It fails. Trying it outside the sandbox...")
        if not passes_with(None):
            return _failure(result)
        self._tell("  It passes there. Looking for what it needs...")
        names = needed_variables(sandbox.grants, sorted(sandbox.hidden_variables), passes_with)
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
        self, chosen: Choices, check: Callable[[str, dict[str, str]], CommandResult]
    ) -> bool | None:
        files = trial.source_files(self.repository, self._head, f"{chosen.setup or ''} {chosen.verify} ")
        if not files:
            self._tell("There is no source file of a known kind to break, so the check was not tried on broken source.")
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


def _run_in(folder: Path, proposal: Proposal) -> Proposal:
    enter = f"cd {shlex.quote(f'./{folder}')} && "
    setup = enter + proposal.setup if proposal.setup else None
    verify = enter + proposal.verify if proposal.verify else None
    return Proposal(proposal.tool, setup, verify)


def _end(result: CommandResult) -> str:
    return "".join(f"\n  | {line}".rstrip() for line in result.output.splitlines()[-LINES_SHOWN:])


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
