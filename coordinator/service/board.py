"""What the board shows of runs and their work, and what a person does there."""

import builtins
import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from coordinator.service.deliveries import DeliveryOperations
from datalayer import Refused, Task
from datalayer.engine.transaction import Transaction
from datalayer.tasks import attempts, lifecycle, rows

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.delivery.attempt_diffs import AttemptDiff
    from coordinator.delivery.following.last_look import Standing
    from datalayer.model.pages import Filter


class BoardOperations(DeliveryOperations):
    def pulse(self) -> str:
        """A digest of what changes with no event: stages, runs with their rests, and looks at pull requests."""
        from coordinator.reports import runs
        from datalayer.model.changes import digest
        from datalayer.queries import board
        from datalayer.registries import looks

        def read(tx: Transaction) -> str:
            alive = [run._replace(seen_at=run.started_at) for run in runs.alive(tx)]
            last = runs.latest(tx, None, self._store.repository)
            ended = last and (last.id, last.ending)
            return digest(repr((alive, self.stopping_runs(), ended, board.unlogged(tx), looks.latest_time(tx))))

        return self._store.read(read)

    def stopping_runs(self) -> dict[str, str | None]:
        """The live runs of this checkout, each with the request to stop that it has had."""
        from coordinator.processes import presence

        return {
            run.id: next((request for request in reversed(presence.Request) if run.is_asked(request)), None)
            for run in presence.everyone()
            if run.is_alive()
        }

    def stop_run(self, id: str, *, now: bool) -> None:
        """Ask a run to end, as `jetpack stop` does, without waiting for that."""
        from coordinator.processes import presence
        from datalayer.registries import runs

        if os.environ.get("JETPACK_TASK_ID"):
            raise Refused("a job of a run cannot stop runs. That is for a person")
        stored = self._store.read(lambda tx: runs.get(tx, id))
        here = next((run for run in presence.everyone() if run.id == id), None)
        if stored is None or stored.ending or (here and not here.is_alive()):
            raise Refused("that run has ended meanwhile. Nothing was changed")
        if here is None:
            raise Refused(f"that run is in another checkout, on {stored.host}. Stop it there")
        here.ask(presence.Request.NOW if now else presence.Request.FINISH)

    def stop_attempt(self, task_id: str, number: int) -> Task:
        """Take a task from its holder, and park it, or it would be claimed again at once. A run keeps its work."""
        from coordinator.render.words import STOPPED
        from datalayer.model.flags import Flag
        from datalayer.tasks import flags

        def work(tx: Transaction) -> Task:
            task = rows.get(tx, task_id)
            if not task.held or attempts.of(tx, task.id)[-1].number != number:
                raise Refused("that attempt has ended meanwhile. Nothing was changed")
            if task.pending_change == "revert":
                flag = Flag("not_reverted", f"{tx.actor} stopped its revert, so the rejected code stays on the branch")
                flags.add(tx, task.id, [flag], change=_last_landed(tx, task))
            why = f"{tx.actor} {STOPPED}"
            lifecycle.move(tx, [task], "asked", why, note=why)
            return task

        return self._store.write(work)

    def let_stand(self, task_id: str, comment: str) -> None:
        """Record that a person has seen a task's flags. They stay, since they are still true."""
        from coordinator.secrets.masking import mask
        from datalayer.model import validation
        from datalayer.queries import board

        comment = mask(validation.text(comment, "comment"))
        self._store.write(lambda tx: tx.log(rows.get(tx, task_id).id, board.LOOKED, comment))

    def looked_at(self, ids: Iterable[str]) -> set[str]:
        from datalayer.queries import board

        wanted = [*ids]
        return self._store.read(lambda tx: board.looked_at(tx, wanted))

    def ahead_of(self, tasks: Iterable[Task]) -> dict[str, builtins.list[Task]]:
        """For each task that works ahead, the tasks whose changes must land before its own."""
        from datalayer.queries import board

        ids = [task.id for task in tasks if task.held or task.pending_change]

        def read(tx: Transaction) -> dict[str, builtins.list[Task]]:
            return {id: [*rows.get_all(tx, parents).values()] for id, parents in board.ahead_of(tx, ids).items()}

        return self._store.read(read) if ids else {}

    def attempt_diff(self, task_id: str, number: int, paths: Sequence[str] | None) -> "AttemptDiff | None":
        from coordinator.delivery.attempt_diffs import attempt_diff

        return attempt_diff(self._store, task_id, number, paths)

    def standings(self, plan: str | None) -> "builtins.list[Standing]":
        """Each pull request as it was last seen. This never calls gh."""
        from coordinator.delivery.following.last_look import standing

        requests = self.pull_requests(plan)
        return self._store.read(lambda tx: [standing(tx, request) for request in requests]) if requests else []

    def awaited_elsewhere(self, tasks: Sequence[Task]) -> builtins.list[Task]:
        from datalayer.queries import elsewhere

        return self._store.read(lambda tx: elsewhere.awaited(tx, tasks))

    def count_matching(self, wanted: "Filter") -> int:
        from datalayer.queries import pages

        return self._store.read(lambda tx: pages.count(tx, wanted))


def _last_landed(tx: Transaction, task: Task) -> int | None:
    from datalayer.model.changes import last_landed
    from datalayer.tasks import changes

    change = last_landed(changes.of(tx, task.id))
    return change.id if change else None
