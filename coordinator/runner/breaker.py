"""Tells a command that can do nothing, such as a logged-out agent, from tasks that are hard."""

from collections.abc import Callable

from datalayer import Task

SURE = 5
ENOUGH_IF_NONE_EVER_WORKED = 3


class Breaker:
    """One for each crew. It counts the different tasks on which the job has failed at once, since it last did not."""

    def __init__(self) -> None:
        self.streak: dict[str, Task] = {}
        """Each task as it was before the streak used any of its attempts."""
        self.last_failure = ""
        self._ever_worked = False

    def note_failure_at_once(self, claimed: Task, detail: str) -> None:
        self.last_failure = detail
        # Once the command is known to work, a task that fails again says more about itself than about the command.
        if not (self._ever_worked and claimed.attempts):
            self.streak.setdefault(claimed.id, claimed)

    def note_that_it_works(self) -> None:
        self._ever_worked = True
        self.streak.clear()

    def trips(self, has_more_to_try: Callable[[], bool]) -> bool:
        if len(self.streak) >= SURE:
            return True
        return len(self.streak) >= ENOUGH_IF_NONE_EVER_WORKED and not (self._ever_worked or has_more_to_try())
