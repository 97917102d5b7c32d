"""Evidence from `--verify`. It is true of the one tree that it ran on."""

import os
import re
import time
from collections.abc import Mapping, Sequence

from coordinator.checkouts.check_scope import scope_of
from coordinator.git.repository import Repository
from coordinator.processes.launcher import Launcher
from coordinator.processes.logs import Log
from coordinator.processes.shell import CommandResult
from coordinator.runner.context import Attempt, Run
from coordinator.runner.queue.model import Failure
from coordinator.runner.reading import reading_store
from coordinator.runner.settings import Settings
from datalayer.model.changes import Change, Evidence, Need, NeedKind, digest

CANNOT_START = (126, 127)
"""What the shell exits with if a program is missing, or cannot be run."""


def need_for(repository: Repository, settings: Settings, environment: Mapping[str, str]) -> Need | None:
    if not settings.verify:
        return None
    scope = scope_of(repository, repository.tip(), settings.verify, environment.get("PATH", os.defpath))
    return Need(NeedKind.CHECK, scope, digest(settings.verify, settings.setup or "", repository.prefix))


def gather(
    run: Run, commit: str, covered: Sequence[tuple[Attempt, Change]], launcher: Launcher, patience: int
) -> Failure | None:
    """Check a commit for the changes that it covers, or for none if it is the base, and store what was found."""
    checker = run.landing.checker
    need = run.landing.check
    assert checker
    assert need
    log = covered[-1][0].log if covered else run.workspace.logs / f"base-{time.time_ns() // 10**6}.log"
    # A batch's check is told of no task, so one that is about a single task cannot pass for the others.
    variables = covered[0][0].variables if len(covered) == 1 else {}
    with Log(log) as output, reading_store(run) as connected:
        result = checker.check(commit, launcher, variables, output, patience, connected)
    failure = failure_of(result)
    for _, change in covered:
        tree = run.repository.tree_of(commit)
        run.jetpack.add_evidence(Evidence(change.id, need, tree, not failure, failure.text if failure else ""))
    return failure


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
