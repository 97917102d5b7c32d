"""Where a run's words go: its output, `--notify`, and the log of its decisions."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from coordinator.reports.verdicts import Judged
from coordinator.runner.model import Result
from coordinator.runner.notifier import Notifier
from coordinator.secrets.masking import mask
from datalayer import Task
from datalayer.model.flags import Flag
from datalayer.model.records import Usage

MOST_NOTED = 500


class Step(NamedTuple):
    """Something that has happened to a task outside any result, such as "started" or "recovered"."""

    word: str
    task: Task
    remark: str = ""


class Concluded(NamedTuple):
    task: Task
    """As the attempt has left it."""
    result: Result
    log: Path
    flags: Sequence[Flag]
    usage: Usage
    kept: str | None
    """The branch that has its work, if that has not landed."""
    changed_nothing: bool
    judged: Judged | None = None


class Listener(NamedTuple):
    tell: Callable[[Step | Concluded | str], None]
    warn: Callable[[str], None]


class Journal:
    """Threads may share one."""

    def __init__(self, listener: Listener, on_closed_output: Callable[[], None]) -> None:
        self._listener = listener
        self._on_closed_output = on_closed_output
        self._warned: set[str] = set()
        self.file: Path | None = None
        self.notifier: Notifier | None = None

    def note(self, task_id: str | None, decision: str) -> None:
        """One line in the log of decisions. A full disk is no reason to stop for that."""
        words = "".join(it if it.isprintable() else " " for it in mask(decision)[:MOST_NOTED])
        line = f"{datetime.now().isoformat(' ', 'milliseconds')}  {task_id or 'run'}  {words}\n"
        if self.file:
            with suppress(OSError), self.file.open("ab") as file:
                file.write(os.fsencode(line))

    def tell(self, what: Step | Concluded | str) -> None:
        try:
            self._listener.tell(mask(what) if isinstance(what, str) else what)
        except OSError:  # The first Ctrl-C may also have killed `tee`, and that is no reason to lose running jobs.
            self._on_closed_output()

    def announce(self, event: str, text: str) -> None:
        """About the run as a whole. It is also a notification, unless `event` is empty."""
        self.note(None, text)
        self.tell(text)
        if self.notifier and event:
            self.notifier.send(event, text)

    def warn(self, text: str) -> None:
        """Each warning is given once."""
        if text in self._warned:
            return
        self._warned.add(text)
        self.note(None, f"warning: {text}")
        try:
            self._listener.warn(mask(text))
        except OSError:
            self._on_closed_output()
