"""Decides whose fault it is when the model's service refuses a job before the agent has done anything.

The error's words cannot tell an account's limit from a brief that the service will not take. Other jobs can.
"""

from coordinator.runner.model import Outcome, Result

TRIES = 3
TASKS_THAT_BLAME_THE_CREW = 5


class Refusals:
    """Those of one agent's command, in one run."""

    def __init__(self) -> None:
        self._tries: dict[str, int] = {}
        self._in_a_row: set[str] = set()
        """The tasks that were refused since a job last finished."""
        self._singled_out: set[str] = set()
        """The tasks after whose refusal another job has finished."""

    def note_finished_job(self) -> None:
        self._singled_out |= self._in_a_row
        self._in_a_row = set()

    def judge(self, task: str, refusal: Result, *, others_work: bool) -> Result:
        """The result that counts: another try, a question about this task, or the end of the crew's work."""
        self._tries[task] = self._tries.get(task, 0) + 1
        self._in_a_row.add(task)
        if len(self._in_a_row) < TASKS_THAT_BLAME_THE_CREW:
            if self._tries[task] < TRIES:
                return refusal
            if others_work or (task in self._singled_out and self._in_a_row <= self._singled_out):
                del self._tries[task]
                self._in_a_row.remove(task)
                self._singled_out.discard(task)
                why = f"The model's service refused this task {TRIES} times, while it took others."
                return Result(Outcome.REFUSED_AGAIN, f"{why}\n\n{refusal.detail}")
        return Result(Outcome.UNUSABLE, refusal.detail)
