"""Runs a check on mixtures of a change and what it was made on, beside the check that the merge queue runs."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from coordinator.checkouts.checks import Checked
from coordinator.git import commits
from coordinator.processes.launcher import Launcher
from coordinator.runner.context import Attempt, Run
from coordinator.runner.evidence import check
from datalayer.model.changes import Change


class Probe(NamedTuple):
    name: str
    """It ends the name of its log."""
    commit: str
    command: str | None = None
    """None for the project's check."""


class Probes(NamedTuple):
    """Those of one change."""

    run: Run
    attempt: Attempt
    change: Change
    launcher: Launcher
    pool: ThreadPoolExecutor

    def of(self, name: str, files: str, parent: str, command: str | None = None) -> Probe:
        """`files` is a tree or a commit."""
        repository = self.run.repository
        tree = repository.tree_of(files)
        if tree == repository.tree_of(parent):
            return Probe(name, parent, command)
        return Probe(name, commits.create(repository, parent, tree, f"{self.change.name}: {name}\n").id, command)

    def start(self, probe: Probe) -> Future[Checked]:
        return self.pool.submit(self.once, probe)

    def once(self, probe: Probe, *, alone: bool = False) -> Checked:
        if not probe.command and (passed := check.recent_pass(self.run, self.change.task, probe.commit)):
            return passed
        return check.run_once(
            self.run,
            probe.commit,
            self.launcher,
            self.attempt.log.with_suffix(f".{probe.name}.log"),
            self.attempt.variables,
            self.attempt.patience,
            command=probe.command,
            alone=alone or self.run.landing.checker.admission.checks_clash,
        )

    def confirmed(self, probe: Probe, first: Checked) -> Checked:
        """A failure may be by chance, or because two checks wanted one port, so a second run decides."""
        if not first.result.failure:
            return first
        return self.once(probe, alone=not self.run.landing.checker.admission.checks_get_on)
