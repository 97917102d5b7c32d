"""Runs the user's hooks for commit messages, as `git commit -m` would, and with the rights of a check.

They run in a checkout of the user's own commit. So neither a hook, nor a script or a setting that it reads, is a job's.
"""

import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple

from coordinator.checkouts import slots
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.folders import is_inside, remove
from coordinator.checkouts.warm import WarmCheckout
from coordinator.checkouts.workspace import Workspace
from coordinator.git import config
from coordinator.git.config import Setting
from coordinator.git.repository import SETTINGS, Repository
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.shell import Shell

PREPARING, JUDGING = "prepare-commit-msg", "commit-msg"
HUSKY_STUBS = "_"
"""husky's folder of stubs. Each runs the script of its name in the folder above."""
TIME_LIMIT = 120
CANNOT_START = (126, 127)
LACKS_TOOL = re.compile(
    r"command not found|`pre-commit` not found|Cannot find module|No module named|Read-only file system"
    r"|npx canceled due to missing packages|could not determine executable to run"
)


class HookAnswer(NamedTuple):
    message: str | None
    """As the hooks have left it. None if they refuse it."""
    said: str


class HookBroken(Exception):
    """It gives no answer, whatever the message is."""


def users_settings(repository: Repository) -> list[Setting]:
    """Without those by which jetpack switches hooks and signing off."""
    ours = {setting.lower() for setting in SETTINGS}
    return [it for it in repository.config if not (it.scope == "command" and f"{it.key}={it.value}" in ours)]


def hooks_folder(repository: Repository) -> Path:
    named = config.value_of(users_settings(repository), "core.hookspath")
    if not named:
        return repository.common / "hooks"
    return Path(os.path.normpath(repository.top / os.path.expanduser(named)))


def exists(repository: Repository) -> bool:
    folder = hooks_folder(repository)
    for name in (PREPARING, JUDGING):
        is_idle_stub = folder.name == HUSKY_STUBS and (folder / "h").exists() and not (folder.parent / name).exists()
        if os.access(folder / name, os.X_OK) and not is_idle_stub:
            return True
    events = (it.value for it in repository.config if it.key.startswith("hook.") and it.key.endswith(".event"))
    return any(event in (PREPARING, JUDGING) for event in events)


class _HookCheckout(WarmCheckout):
    is_for_checks = True

    def setup_for(self, commit: str) -> None:
        return None  # The user's installed packages are lent to it.

    def move_repository_in(self) -> None:
        """Hooks find the project's files by going up from `.git/hooks`."""
        remove(self.path / ".git")
        self.clone.git_dir = self.clone.git_dir.rename(self.path / ".git")

    def copy_hooks(self) -> Path:
        """Returns the folder that has them. They are seldom committed, and the sandbox hides the user's."""
        top = self.repository.top
        users = hooks_folder(self.repository)
        own = self.clone.git_dir / "hooks"
        if users.is_relative_to(top) and not users.is_relative_to(top / ".git"):
            own = self.path / users.relative_to(top)
            if users.name == HUSKY_STUBS and users != top:
                self._copy_files(users.parent, own.parent)
        self._copy_files(users, own)
        return own

    def _copy_files(self, source: Path, target: Path) -> None:
        target.mkdir(parents=True, exist_ok=True)
        if not target.resolve().is_relative_to(self.path.resolve()):
            return  # It is a committed link that leads out of the checkout.
        has_more = source in (self.repository.top, Path.home())  # The user's secrets may lie beside the hooks there.
        for entry in source.glob("*commit-msg" if has_more else "*"):
            copy = target / entry.name
            remove(copy)
            if entry.is_dir() and entry.name != HUSKY_STUBS:
                shutil.copytree(entry, copy, symlinks=True)
            elif entry.is_file():
                self._copy_file(entry, copy)

    def _copy_file(self, entry: Path, copy: Path) -> None:
        """A link into the project stays one, since its script may look for files beside itself."""
        real = entry.resolve()
        if entry.is_symlink() and real.is_relative_to(self.repository.top):
            relative = real.relative_to(self.repository.top)
            if is_inside(self.path, str(relative.parent)) and (self.path / relative).parent.is_dir():
                remove(self.path / relative)
                shutil.copy(real, self.path / relative)
                copy.symlink_to(self.path / relative)
                return
        shutil.copy(entry, copy)


class CommitHook:
    def __init__(self, shell: Shell, file: Path, settings: list[Setting]) -> None:
        self._shell = shell
        self._file = file
        self._git = ["git", *(word for it in settings for word in ("-c", f"{it.key}={it.value}"))]

    def judge(self, message: str) -> HookAnswer:
        """Raises `HookBroken`."""
        remove(self._file)
        self._file.write_bytes(os.fsencode(message))
        # Many a preparing hook fails for want of a terminal to ask its questions on, which is no refusal.
        command = f"{self._command(PREPARING, 'message')} >/dev/null 2>&1; {self._command(JUDGING)}"
        result = self._shell.run("hook", command, limit=lambda: TIME_LIMIT)
        lacks_tool = result.ended.status in CANNOT_START or (result.ended.problem and LACKS_TOOL.search(result.output))
        if lacks_tool or result.ended.timed_out_after is not None:
            raise HookBroken(f"it {result.ended.problem}. {result.output}".strip())
        if result.ended.problem:
            return HookAnswer(None, result.output)
        left = ""
        if self._file.is_file() and not self._file.is_symlink():
            left = os.fsdecode(self._file.read_bytes()).replace("\0", "")
        return HookAnswer(left.strip() or None, result.output)

    def _command(self, name: str, *arguments: str) -> str:
        return shlex.join([*self._git, "hook", "run", "--ignore-missing", name, "--", str(self._file), *arguments])


@contextmanager
def opened(
    source: CheckoutSource, workspace: Workspace, watchdog: Watchdog, launcher: Launcher, log: BinaryIO
) -> Iterator[CommitHook]:
    repository = source.repository
    checkout = slots.take(partial(_HookCheckout, source), "hook")
    with slots.using(checkout, workspace):
        # Some hooks take a ticket's number from the name of the branch.
        branch = (repository.answer("symbolic-ref", "-q", "HEAD") or "").removeprefix("refs/heads/")
        checkout.renew(repository.git("rev-parse", "HEAD"), branch or None, without_products=True)
        checkout.move_repository_in()
        settings = [it for it in users_settings(repository) if it.key.startswith("hook.")]
        try:
            settings.append(Setting("core.hookspath", str(checkout.copy_hooks())))
        except OSError as error:
            raise HookBroken(f"its folder cannot be copied: {error}") from None
        shell = checkout.shell(launcher, {"GIT_EDITOR": ":"}, log)
        checkout.set_up(shell, watchdog)
        yield CommitHook(shell._replace(folder=checkout.path), checkout.clone.git_dir / "COMMIT_EDITMSG", settings)
