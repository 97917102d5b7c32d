"""Runs the user's own commands, `--setup` and `--verify`, and says how they went."""

import os
import re
from collections.abc import Callable, Mapping
from math import inf
from pathlib import Path
from typing import BinaryIO, NamedTuple

from coordinator.processes.launcher import Ended, Launcher
from datalayer.model.validation import NOT_TEXT

RESULT_BYTES = 4000
# Colours and cursor moves, links and titles, and other escapes.
TERMINAL_CODES = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*\x07?|\x1b[ -/]*[0-~]"
OVERWRITTEN = r"(?m)^.*\r(?=[^\r\n])|\r+$"


class CommandResult(NamedTuple):
    option: str
    """Which it is: setup or verify."""
    command: str
    ended: Ended
    output: str
    """The end of what it printed, as plain text."""

    @property
    def failure(self) -> str | None:
        problem = self.ended.problem
        if not problem:
            return None
        return f"The {self.option} command `{self.command}` {problem}.\n\n{self.output}".strip()


class Shell(NamedTuple):
    """Where commands run, and where their output goes."""

    launcher: Launcher
    folder: Path
    environment: Mapping[str, str]
    log: BinaryIO

    def run(
        self, option: str, command: str, *, limit: Callable[[], float] = lambda: inf, survivors: list[int] | None = None
    ) -> CommandResult:
        self.log.write(b"\n--- " + os.fsencode(f"{option}: {command}") + b"\n")
        start = size_of(self.log)
        environment = {**self.environment, "PWD": str(self.folder)}
        ended = self.launcher.run(
            ["/bin/sh", "-c", command],
            self.folder,
            environment,
            Path(os.devnull),
            self.log,
            limit=limit,
            survivors=survivors,
        )
        return CommandResult(option, command, ended, plain_text(end_of(self.log, start, RESULT_BYTES)))


def plain_text(output: str) -> str:
    """What a terminal would have shown, fit for the store."""
    return re.sub(NOT_TEXT, "\ufffd", re.sub(OVERWRITTEN, "", re.sub(TERMINAL_CODES, "", output)))


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def end_of(file: BinaryIO, start: int, most: int) -> str:
    return os.pread(file.fileno(), most, max(start, size_of(file) - most)).decode(errors="replace").strip()
