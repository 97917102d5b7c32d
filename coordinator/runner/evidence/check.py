"""Evidence from `--verify`. It is true of the one tree that it ran on."""

import os
import re
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from coordinator.checkouts import slots
from coordinator.checkouts.check_scope import VARIABLE, scope_of
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.checks import Checked, Checker
from coordinator.checkouts.workspace import Workspace
from coordinator.git.repository import Repository
from coordinator.processes.launcher import Launcher, Watchdog
from coordinator.processes.logs import Log
from coordinator.processes.shell import CommandResult
from coordinator.runner.context import Attempt, Landing, Run
from coordinator.runner.queue.model import Failure
from coordinator.runner.reading import reading_store
from coordinator.runner.settings import Settings
from datalayer.model.changes import Change, Evidence, Need, NeedKind, Scope, digest

RUNS_FOR_A_CHANGE = 4
"""The check, the old tests, the new tests and the task's own check."""
CANNOT_START = (126, 127)
"""What the shell exits with if a program is missing, or cannot be run."""


def need_for(repository: Repository, settings: Settings, environment: Mapping[str, str]) -> Need | None:
    if not settings.verify:
        return None
    scope = scope_of(repository, repository.tip(), settings.verify, environment.get("PATH", os.defpath))
    return Need(NeedKind.CHECK, scope, digest(settings.verify, settings.setup or "", repository.prefix))


@contextmanager
def landing(
    source: CheckoutSource, settings: Settings, workspace: Workspace, watchdog: Watchdog, need: Need | None
) -> Iterator[Landing]:
    most = settings.verify_jobs or RUNS_FOR_A_CHANGE * settings.workers + 1  # The last is for the base.
    checker = Checker(source, settings.verify or "", workspace, watchdog, most, reads_reports=settings.evidence)
    with slots.within_limit(source), closing(checker):
        yield Landing(source, checker, need, deque(maxlen=4 * most))


def gather(
    run: Run, commit: str, covered: Sequence[tuple[Attempt, Change]], launcher: Launcher, patience: int, *, alone: bool
) -> Failure | None:
    """Check a commit for the changes that it covers, or for none if it is the base, and store what was found."""
    need = run.landing.check
    assert need
    log = covered[-1][0].log if covered else run.workspace.logs / f"base-{time.time_ns() // 10**6}.log"
    # A batch's check is told of no task, so one that is about a single task cannot pass for the others.
    variables = covered[0][0].variables if len(covered) == 1 else {}
    checked = run_once(run, commit, launcher, log, variables, patience, alone=alone, is_probe=False)
    failure = failure_of(checked.result)
    for _, change in covered:
        tree = run.repository.tree_of(commit)
        run.jetpack.add_evidence(Evidence(change.id, need, tree, not failure, failure.text if failure else ""))
    return failure


def run_once(
    run: Run,
    commit: str,
    launcher: Launcher,
    log: Path,
    variables: Mapping[str, str],
    patience: int = 1,
    *,
    command: str | None = None,
    alone: bool = False,
    is_probe: bool = True,
) -> Checked:
    """The project's check, or another `command` in its place."""
    checker = run.landing.checker
    with Log(log) as output, reading_store(run) as connected:
        checked = checker.check(
            commit, launcher, variables, output, patience, connected, command=command, alone=alone, is_probe=is_probe
        )
    if not (command or checked.result.failure):
        run.landing.passes.append((_key(run, variables.get(VARIABLE), commit), checked))
    return checked


def recent_pass(run: Run, task_id: str, commit: str) -> Checked | None:
    """Of the project's check, on the same files."""
    passes = run.landing.passes.copy()  # Other threads add to it.
    return dict(passes).get(_key(run, task_id, commit))


def _key(run: Run, task_id: str | None, commit: str) -> str:
    need = run.landing.check
    tree = run.repository.tree_of(commit)
    return f"{tree} {task_id}" if need and need.scope is Scope.TASK else tree


def failure_of(result: CommandResult) -> Failure | None:
    if not result.failure:
        return None
    # Times and counts of tests differ from one run to the next, so numbers are no part of the signature.
    last_lines = re.sub(r"[\d.]+|=+", "", result.output).split("\n")[-3:]
    return Failure(
        result.failure,
        signature=repr((result.option, result.ended.status, last_lines)),
        timed_out=result.ended.timed_out_after is not None,
        at_once=result.option == "setup" or result.ended.status in CANNOT_START,
    )
