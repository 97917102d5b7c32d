"""Runs the user's own commands, `--setup` and `--verify`, and says how they went."""

import os
from collections.abc import Callable, Mapping, Sequence
from math import inf
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from coordinator.processes.launcher import Ended, Launcher
from coordinator.sandbox.enclosure import Enclosure
from coordinator.sandbox.policy import Access
from coordinator.secrets.masking import mask
from coordinator.secrets.terminal import as_shown

RESULT_BYTES = 4000


class CommandResult(NamedTuple):
    option: str
    """Which it is: setup or verify."""
    command: str
    ended: Ended
    output: str
    """The end of what it printed, as plain text."""
    grants: Sequence[str] = ()
    """The options that may mend it, if it has failed and the sandbox may be why."""

    @property
    def failure(self) -> str | None:
        problem = self.ended.problem
        if not problem:
            return None
        return (
            f"The {self.option} command `{self.command}` {problem}.\n\n{_with_hint(self.output, self.grants)}".strip()
        )


class Shell(NamedTuple):
    """Where commands run, and where their output goes."""

    launcher: Launcher
    folder: Path
    environment: Mapping[str, str]
    log: BinaryIO
    sandbox: Enclosure | None = None

    def reading(self, *paths: Path) -> "Shell":
        return self._replace(sandbox=self.sandbox and self.sandbox.allowing(Access.READ, *paths))

    def writing(self, *paths: Path) -> "Shell":
        return self._replace(sandbox=self.sandbox and self.sandbox.allowing(Access.WRITE, *paths))

    def visible_environment(self) -> dict[str, str]:
        """The variables as a command gets them."""
        environment = {**self.environment, "PWD": str(self.folder)}
        return self.sandbox.environment(environment) if self.sandbox else environment

    def launch(
        self, command: Sequence[str], stdin: Path, output: BinaryIO, variables: Mapping[str, str] = {}, **options: Any
    ) -> Ended:
        """Every job, setup and check starts here. `options` are those of `Launcher.run`."""
        if self.sandbox:
            command = self.sandbox.command(command, self.folder)
        environment = {**self.visible_environment(), **variables}
        return self.launcher.run(command, self.folder, environment, stdin, output, **options)

    def carry_logins(self) -> None:
        for login in self.sandbox.logins if self.sandbox else ():
            login.carry()

    def explained(self, output: str) -> str:
        """The output of a job that has failed, with what to grant if the sandbox may be why."""
        return _with_hint(output, self.sandbox.grants_for(output, "") if self.sandbox else ())

    def run(
        self, option: str, command: str, *, limit: Callable[[], float] = lambda: inf, survivors: list[int] | None = None
    ) -> CommandResult:
        self.log.write(b"\n--- " + os.fsencode(f"{option}: {command}") + b"\n")
        start = size_of(self.log)
        ended = self.launch(["/bin/sh", "-c", command], Path(os.devnull), self.log, limit=limit, survivors=survivors)
        output = plain_text(end_of(self.log, start, RESULT_BYTES))
        grants = self.sandbox.grants_for(output, command) if self.sandbox and ended.problem else ()
        return CommandResult(option, command, ended, output, grants)


def _with_hint(output: str, grants: Sequence[str]) -> str:
    if not grants:
        return output
    return f"{output}\n\nThe sandbox may be why. If it needs what it was kept from, run with: {' '.join(grants)}"


def plain_text(output: str) -> str:
    """What a terminal would have shown, fit for the store."""
    return mask(as_shown(output))  # A colour or an escape in the middle of a secret will have hidden it until now.


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def end_of(file: BinaryIO, start: int, most: int) -> str:
    size = size_of(file)
    if start > size:  # The log was cut for a service that writes to it too.
        start = 0
    return os.pread(file.fileno(), most, max(start, size - most)).decode(errors="replace").strip()
