"""What a run reads and records of tests that are written before their code."""

from typing import TYPE_CHECKING

from coordinator.service.coordinator import Coordinator
from datalayer import Task

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from datalayer.model.changes import Change
    from datalayer.model.tests_first import Situation


class TestsFirstOperations(Coordinator):
    def tests_situation(self, task_id: str, branch: str) -> "Situation":
        from datalayer.tasks import tests_first

        return self._store.read(lambda tx: tests_first.situation(tx, task_id, branch))

    def has_tests_first(self) -> bool:
        """Whether any tests have ever been written first. If not, a run can skip all the rest."""
        from datalayer.tasks import tests_first

        return self._store.read(tests_first.is_in_use)

    def has_heir_left(self, task_id: str) -> bool:
        from datalayer.tasks import tests_first

        return self._store.read(lambda tx: tests_first.has_heir_left(tx, task_id))

    def record_carrying(self, change: "Change") -> None:
        from datalayer.tasks import changes

        self._store.write(lambda tx: changes.update(tx, [change], carries=change.carries, needs=change.needs))

    def send_tests_back(self, change: "Change", why: str) -> Task | None:
        from datalayer.tasks import tests_first

        return self._store.write(lambda tx: tests_first.send_back(tx, change.task, why))

    def set_tests_aside(self, change: "Change") -> None:
        from datalayer.tasks import tests_first

        self._store.write(lambda tx: tests_first.set_aside(tx, change))
