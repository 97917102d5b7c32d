"""The job of an attempt, if it is a plain command. That is a script: only its exit status says how it went."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from typing import Any, NamedTuple

from coordinator.agents.relay import Relay
from coordinator.processes.launcher import Ended
from coordinator.processes.logs import progress_of
from coordinator.processes.shell import RESULT_BYTES, Shell, end_of, plain_text, size_of
from coordinator.processes.stopwatch import Stopwatch
from coordinator.runner.model import Outcome, Result
from coordinator.runner.settings import Crew
from datalayer.model.changes import NO_OUTPUT
from datalayer.model.records import Attempt, Usage

TRY_LATER = 75  # EX_TEMPFAIL
AT_ONCE_SECONDS = 10
MOST_ACTIVITY = 200
INSTRUCTIONS = """
# How to finish

{judged}
Work in the current directory, and exit when it is done. The end of your output is the result. Or else:

    jetpack ask {id} -r "a question"
    jetpack fail {id} -r "what went wrong"
    jetpack split {id} -f subtasks.md
"""


class JobRequest(NamedTuple):
    """What a job is to do."""

    shell: Shell
    program: str
    brief: Path
    allowed: Sequence[str]
    """The user's commands that an agent may run."""
    reminder: str = ""
    """For an agent that has been given the brief already."""
    writes: bool = False
    """It has a file to write, although it holds no task."""
    is_aside: bool = False
    """The reply is not about how the task went, so it is not kept among the agent's last words."""


class Silence:
    """Measures how long a file has not grown."""

    def __init__(self) -> None:
        self._size = -1
        self._stopwatch = Stopwatch()

    def seconds(self, size: int) -> float:
        if size != self._size:
            self._size = size
            self._stopwatch = Stopwatch()
        return self._stopwatch.seconds()


class Job:
    grace_seconds = 5
    """How long it may take to exit after it has said fail, ask or split."""

    def __init__(self, crew: Crew, task_id: str, stall: timedelta | None) -> None:
        self.crew = crew
        self._task_id = task_id
        self._stall = stall
        self.activity: str | None = None
        self.usage = Usage()
        self.has_finished = False
        self.refused: list[str] = []
        """The tools that it was refused."""

    def session(self) -> dict[str, Any]:
        """The fields of the stored attempt that let a later one go on in the same session."""
        return {}

    def instructions(self, judged: str) -> str:
        """The end of its brief. `judged` says how its work will be judged."""
        return INSTRUCTIONS.format(id=self._task_id, judged=judged)

    def go_on_from(self, earlier: Attempt) -> None:
        """A script has no session to resume."""

    def run(self, request: JobRequest) -> Result:
        shell, program, brief, *_ = request
        log = shell.log
        start = size_of(log)
        silence = Silence()

        def monitor() -> str | None:
            seconds = silence.seconds(progress_of(log))
            if seconds < 1:
                self._note_activity(plain_text(end_of(log, start, MOST_ACTIVITY)).rpartition("\n")[2])
            return self._stalled(seconds)

        command = [program, *self.crew.command[1:]]
        ended = shell.reading(brief).launch(command, brief, log, monitor=monitor)
        said = end_of(log, start, RESULT_BYTES)
        return self._by_status(ended, said, at_once=ended.seconds < AT_ONCE_SECONDS)

    def _note_activity(self, line: str) -> None:
        self.activity = line.strip()[:MOST_ACTIVITY] or self.activity

    def _stalled(self, silent_for: float) -> str | None:
        limit = self._stall and self._stall.total_seconds()
        return f"was silent for {limit:g} s, and was stopped" if limit and silent_for >= limit else None

    def _by_status(self, ended: Ended, said: str, *, at_once: bool, problem: str | None = None) -> Result:
        by_itself = ended.timed_out_after is None and not ended.cut_short
        if ended.status == TRY_LATER and by_itself:
            return Result(Outcome.POSTPONED, said)
        problem = ended.problem or problem
        if problem:
            outcome = Outcome.FAILED_AT_ONCE if at_once and by_itself else Outcome.FAILED
            return Result(outcome, f"The job {problem}.\n\n{plain_text(said)}".strip())
        self.has_finished = True
        return Result(Outcome.COMPLETED, said or NO_OUTPUT)


class SandboxedJob(Job):
    """A plain command that cannot open the store."""

    def __init__(self, crew: Crew, stall: timedelta | None, relay: Relay) -> None:
        super().__init__(crew, relay.assignment.task, stall)
        self._relay = relay

    def run(self, request: JobRequest) -> Result:
        with self._relay.serving():
            return super().run(request._replace(shell=self._relay.connected(request.shell)))
