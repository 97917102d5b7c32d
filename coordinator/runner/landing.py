"""Sets up what a run with worktrees needs beside its workers, and takes it down again."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts import last_run
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.checks import Checker
from coordinator.checkouts.job_checkout import JobCheckout
from coordinator.checkouts.last_run import LastRun
from coordinator.git import merged
from coordinator.git.mirror import Mirror
from coordinator.git.remote import NoAnswer
from coordinator.git.repository import BranchUnusable, GitError, Repository
from coordinator.git.screen import Screen
from coordinator.git.worktrees import remove
from coordinator.runner import preflight
from coordinator.runner.execution import Shared
from coordinator.runner.merge_queue import MergeQueue, QueueSettings
from coordinator.runner.turns import Turns
from datalayer import JetpackError


class Landing(NamedTuple):
    source: CheckoutSource
    queue: MergeQueue
    screen: Screen
    documents: list[str]
    """The user's uncommitted plans and specifications, which each job gets a copy of."""
    prerequisites: preflight.Prerequisites


@contextmanager
def landing(shared: Shared, repository: Repository) -> Iterator[Landing]:
    settings, workspace = shared.settings, shared.workspace
    if isinstance(repository, Mirror):
        repository.remote.guard = shared.watchdog.tell
    merged.catch_up(repository)
    timeout = settings.timeout.total_seconds() if settings.timeout else None
    last_run.save(repository, LastRun(settings.setup, settings.verify, repository.prefix, timeout, settings.remote))
    commands = [settings.verify or "", *(crew.command[0] for crew in settings.crews)]
    source = CheckoutSource(repository, settings.setup, shared.environment, commands)
    plans = shared.jetpack.plan_files()
    documents, missing = preflight.uncommitted(repository, plans)
    for warning in preflight.warnings(source, settings, missing):
        repository.warn(warning)
    # A check that is about one task says nothing about the base.
    check_base = settings.base_check and "JETPACK_TASK_ID" not in (settings.verify or "")
    base_log = workspace.logs / f"base-{time.time_ns() // 10**6}.log" if check_base else None
    slots = settings.verify_jobs or sum(crew.size for crew in settings.crews)
    installed = Path(tempfile.mkdtemp(prefix="installed-", dir=source.root))
    with ExitStack() as stack:
        repository.held_open = (workspace.lock,)
        stack.callback(setattr, repository, "held_open", ())
        stack.callback(_put_branch_back, repository)
        if isinstance(repository, Mirror):
            stack.callback(_leave_remote, shared, repository)
        stack.enter_context(workspace.noting(installed))
        stack.callback(remove, installed)
        checker = Checker(source, settings.verify, workspace, shared.watchdog) if settings.verify else None
        if checker:
            stack.callback(checker.close)
        queue = MergeQueue(
            repository,
            checker,
            QueueSettings(slots, settings.batch, base_log, base_needs_slot=bool(settings.verify_jobs), store=installed),
            shared.new_launcher,
            keep=source.keep_installed,
            has_turn=Turns(shared.jetpack, repository.branch, workspace.has_attempt).is_ours,
        )
        with closing(queue):
            screen = Screen(repository, settings.verify, plans)
            yield Landing(source, queue, screen, documents, preflight.Prerequisites(shared.jetpack, repository))


def _leave_remote(shared: Shared, mirror: Mirror) -> None:
    """Other machines may have landed the last tasks."""

    def is_done(task_id: str) -> bool:
        with suppress(JetpackError):
            return shared.jetpack.data.tasks.get(task_id).closed
        return False

    if not mirror.remote.is_impatient():
        with suppress(NoAnswer, BranchUnusable, GitError):
            with mirror.remote.alone():
                mirror.fetch()
            mirror.drop_landed(is_done)


def _put_branch_back(repository: Repository) -> None:
    """In case the last thing that ran has moved it."""
    with suppress(BranchUnusable, GitError):
        repository.tip()


def clear(landing: Landing, folder: Path) -> bool:
    """Save the work in a dead run's folder, and remove it. False if that must wait."""
    if not folder.is_absolute():
        return True  # The run died as it wrote the folder's name, so before it made the folder.
    checkout = JobCheckout(landing.source, str(folder))
    if not checkout.acquire(0):
        return True  # A live attempt has it, and has cleared it.
    try:
        if kept := checkout.clear(landing.screen):
            landing.source.repository.warn(f"the work of an earlier run cannot be committed. Its files are in {kept}")
    except (GitError, OSError):
        return False
    finally:
        checkout.release()
    return True
