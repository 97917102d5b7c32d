"""What a job asks before it spends, and as it spends. `runner/budget.py` answers for a run that has a budget."""

from math import inf

from coordinator.processes.launcher import Launcher
from datalayer.model.records import Usage


class Allowance:
    """This one has no limit. Each method takes all that the job has spent so far."""

    def wait(self, spent: Usage, launcher: Launcher) -> float | None:
        """Waits until the agent may be started, and returns the dollars that it may then spend. None if the budget has
        nothing more for it. Raises `Stopped` if the launcher is stopped meanwhile."""
        return inf

    def covers(self, spent: Usage) -> bool:
        """Whether the agent may go on now."""
        return True

    def give_back(self, spent: Usage) -> None:
        """The agent has ended, so what it has left is for others."""
