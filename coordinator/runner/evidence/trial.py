"""The runs of the project's check from which one change's verdict is read."""

from concurrent.futures import Future
from typing import NamedTuple

from coordinator.checkouts.checks import Checked
from coordinator.proof.split import Split
from coordinator.runner.evidence import check
from coordinator.runner.evidence.probes import Probe, Probes


class Passed(NamedTuple):
    """How a change has passed the check in the merge queue, where other changes may be with it."""

    commit: str
    onto: str


class Started(NamedTuple):
    probe: Probe
    first: Future[Checked]


class Trial(NamedTuple):
    """The runs for one change."""

    probes: Probes
    parts: Split
    base: str
    old_tests: Started | None = None
    new_tests: Started | None = None

    def on_base(self) -> Checked:
        return self.probes.once(Probe("base", self.base))

    def by_itself(self) -> Checked:
        return self.probes.once(Probe("change", str(self.probes.change.commit)))

    def known_before(self, passed: Passed) -> Checked | None:
        """A run without the change that has been made anyway."""
        run = self.probes.run
        task_id = self.probes.change.task
        return check.recent_pass(run, task_id, self.base) or check.recent_pass(run, task_id, passed.onto)
