"""Removes what runs have left and nothing needs. Whatever may be the only copy of some work stays."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from coordinator.checkouts import confinement, last_run, old_worktree, slots, warm
from coordinator.checkouts.checkout import CheckoutSource
from coordinator.checkouts.folders import remove
from coordinator.checkouts.job_checkout import HELD as HELD_REFS
from coordinator.checkouts.job_checkout import KEPT, UNSCREENED, JobCheckout
from coordinator.checkouts.screen import Screen
from coordinator.checkouts.workspace import CLAIM, NOTE, owner, started
from coordinator.git import trees
from coordinator.git.locks import wait_for_lock
from coordinator.git.repository import ATTEMPT_BRANCHES, GitError, Repository, environment
from coordinator.runner.attempt import capture
from coordinator.secrets import project
from coordinator.service.operations import Service
from datalayer import Invalid, NotFound, Task
from datalayer.engine import location
from datalayer.model.changes import State
from datalayer.model.records import attempt_name
from datalayer.model.transitions import CLOSED, HELD

Kind = Literal["checkout", "branch", "ref", "log", "record", "lock", "cache"]

ATTEMPT = re.compile(r"(bd-[\d.]+)-\d+")
HEADS = "refs/heads/"
# Format 2 kept packages and ignored files for checks in folders with these names. Nothing uses them now.
FOR_OLD_CHECKS = ("installed-", "ignored-", "waiting-")
WARM = "it was kept warm for the next run, which makes another"
LIVE = "a run is using it"
FOREIGN = "the attempt is not in this store and organisation. Clean with that one's --db and --org"
ONLY_COPY = "it has work that no commit could hold. Delete it when you have what you want"


class Leftover(NamedTuple):
    kind: Kind
    name: str
    removed: bool
    why: str
    size: int = 0
    """In bytes. git frees a branch's when it next collects garbage, so that has none."""


class WarmDisk(NamedTuple):
    """In bytes."""

    used: int
    limit: int


class Cleaner:
    def __init__(self, jetpack: Service, branch: str, *, dry_run: bool) -> None:
        self._jetpack = jetpack
        self._dry_run = dry_run
        self._home = location.own_folder()
        self._began = time.time()
        self._gone: set[Path] = set()
        self._attempts_of = cache(self._read_attempts)
        self.warm: WarmDisk | None = None
        """As it was before the cleaning. None outside git."""
        self._repository: Repository | None = None
        with suppress(Invalid):  # Outside git, runs leave only logs.
            self._repository = Repository(Path.cwd(), branch)

    def clean(self) -> Iterator[Leftover]:
        """Checkouts come first, since saving one makes a branch."""
        if repository := self._repository:
            project.learn(repository.top)
            source = CheckoutSource(repository, None, environment())
            used = sum(slots.sizes(list(filter(warm.is_warm, _inside(source.root)))).values())
            self.warm = WarmDisk(used, slots.limit(source.root, used))
            yield from self._checkouts(source)
            yield from self._refs(repository)
            yield from self._held_refs(source)
            yield from self._locks(source.root / "locks")
            yield from self._caches(confinement.caches_for(repository.common))
        for folder in _inside(self._home / "kept"):
            yield self._keep("checkout", folder, ONLY_COPY)
        yield from self._logs()
        yield from self._dead_runs()

    def _keep(self, kind: Kind, path: Path, why: str) -> Leftover:
        return Leftover(kind, str(path), False, why, _size(path))

    def _remove(self, kind: Kind, path: Path, why: str) -> Leftover:
        size = _size(path)
        try:
            if not self._dry_run:
                remove(path)
        except OSError as error:
            return self._keep(kind, path, f"it cannot be removed: {error.strerror}")
        self._gone.add(path)
        return Leftover(kind, str(path), True, why, size)

    # Whose it is

    def _runs(self, *, live: bool) -> list[Path]:
        return [run for run in _inside(self._home / "runs") if run.name.startswith("run") and _is_locked(run) == live]

    def _live_since(self) -> float:
        """What was written after this time may be a live run's."""
        return min([self._began, *map(started, self._runs(live=True))])

    def _noted_by_live_runs(self) -> set[Path]:
        return {folder for run in self._runs(live=True) for folder in _noted(run)}

    def _read_attempts(self, task_id: str) -> tuple[Task | None, set[str]]:
        with suppress(NotFound, Invalid):
            attempts = self._jetpack.attempts(task_id)
            names = {attempt_name(task_id, it.started_at) for it in attempts}
            return self._jetpack.data.tasks.get(task_id), names | {Path(it.log).stem for it in attempts if it.log}
        return None, set()

    def _task_of(self, name: str) -> Task | None:
        """Stores number their tasks alike, so the task must have had the very attempt that the name begins with."""
        match = ATTEMPT.match(name)
        if not match:
            return None
        task, attempts = self._attempts_of(match[1])
        return task if match[0] in attempts else None

    # Checkouts

    def _checkouts(self, source: CheckoutSource) -> Iterator[Leftover]:
        for folder in _inside(source.root):
            if folder.name in ("locks", slots.LAST_SLOTS):
                continue
            checkout = JobCheckout(source, folder.name)
            if folder.name.startswith(KEPT):
                yield self._keep("checkout", folder, ONLY_COPY)
            elif folder in self._noted_by_live_runs() or _is_locked(source.root / "locks" / folder.name):
                yield self._keep("checkout", folder, LIVE)
            elif folder.name.startswith("waiting-") and not self._task_of(folder.name.removeprefix("waiting-")):
                yield self._keep("checkout", folder, FOREIGN)
            elif folder.name.startswith(FOR_OLD_CHECKS) and not Path.cwd().is_relative_to(folder):
                yield self._remove("checkout", folder, "an earlier release kept packages in it")
            elif folder.is_symlink() or not checkout.path.parent.is_dir():
                yield self._keep("checkout", folder, "it is not a checkout of a run")
            elif Path.cwd().is_relative_to(folder):
                yield self._keep("checkout", folder, "you are in it")
            else:
                yield self._clear(checkout)

    def _clear(self, checkout: JobCheckout) -> Leftover:
        size = _size(checkout.folder)
        why = WARM if warm.is_warm(checkout.folder) else "the run has ended"
        if handover := checkout.handover():
            why = f"the run died. Any work in it is saved first, on {ATTEMPT_BRANCHES}{handover.attempt}"
        if not self._dry_run:
            is_ours = checkout.acquire(0)
            if not is_ours:
                return self._keep("checkout", checkout.folder, LIVE)
            try:
                screen = Screen(
                    checkout.repository, last_run.read(checkout.repository).verify, self._jetpack.plan_files()
                )
                was_set_aside = capture.clear(self._jetpack, checkout, screen)
            except (GitError, OSError) as error:
                return self._keep("checkout", checkout.folder, f"it cannot be saved or removed: {error}")
            finally:
                checkout.release()
            if was_set_aside and handover:
                return self._keep("checkout", checkout.folder.with_name(KEPT + handover.attempt), ONLY_COPY)
        self._gone.add(checkout.folder)
        return Leftover("checkout", str(checkout.folder), True, why, size)

    def _locks(self, locks: Path) -> Iterator[Leftover]:
        for lock in _inside(locks):
            # A run may have opened one and be waiting for it, and would then lock a file that no other can find.
            if self._runs(live=True):
                return
            folder = locks.parent / lock.name
            if (folder in self._gone or not folder.exists()) and not _is_locked(lock):
                yield self._remove("lock", lock, "the checkout has gone")

    def _caches(self, folder: Path) -> Iterator[Leftover]:
        if not folder.exists():
            return
        if self._runs(live=True):
            yield self._keep("cache", folder, LIVE)
        elif any(count for state, count in self._jetpack.count_states().items() if state not in CLOSED):
            yield self._keep("cache", folder, "it has packages and agents' sessions for the tasks that are open")
        else:
            yield self._remove("cache", folder, "no task is open")

    # Branches

    def _refs(self, repository: Repository) -> Iterator[Leftover]:
        listed = repository.git(
            "for-each-ref", "--format=%(refname) %(objectname) %(worktreepath)", HEADS + ATTEMPT_BRANCHES, UNSCREENED
        )
        targets = _targets(repository)
        for ref, commit, worktree in (line.split(" ", 2) for line in listed.split("\n") if line.startswith("refs/")):
            needed, why = (True, "it is checked out") if worktree else self._judge(repository, ref, commit, targets)
            try:
                if not (needed or self._dry_run):
                    # The commit is named, so that a ref that has moved meanwhile stays.
                    repository.git("update-ref", "--no-deref", "-d", ref, commit)
            except GitError as error:
                needed, why = True, str(error)
            yield Leftover("branch" if ref.startswith(HEADS) else "ref", ref.removeprefix(HEADS), not needed, why)

    def _held_refs(self, source: CheckoutSource) -> Iterator[Leftover]:
        """Saving a job's work deletes its ref, so one is left only if its checkout was lost first."""
        repository = source.repository
        listed = repository.git("for-each-ref", "--format=%(refname) %(objectname)", HELD_REFS).splitlines()
        handovers = (JobCheckout(source, it.name).handover() for it in _inside(source.root) if it.is_dir())
        in_use = {HELD_REFS + it.attempt for it in handovers if it}
        for ref, commit in map(str.split, listed):
            if ref in in_use or self._runs(live=True):
                continue
            if not self._dry_run:
                repository.git("update-ref", "--no-deref", "-d", ref, commit)
            yield Leftover("ref", ref, True, "the checkout has gone")

    def _judge(self, repository: Repository, ref: str, commit: str, targets: dict[str, str]) -> tuple[bool, str]:
        """Whether the ref is needed, and why or why not."""
        name = ref.removeprefix(HEADS + ATTEMPT_BRANCHES).removeprefix(UNSCREENED)
        task = self._task_of(name)
        if not (task or name.startswith(("moved-", "deleted-"))):
            return True, FOREIGN if ATTEMPT.match(name) else "no run made it"
        is_open = task and not task.closed
        is_in_use = task and (task.held or task.status == "needs_human" or task.pending_change)
        if is_open and (is_in_use or self._runs(live=True)):
            return True, "the task is open, and may go on from it"
        if task and task.status == "completed" and ref.startswith(HEADS):
            change = self._jetpack.change_named(name)
            if change and change.state is State.TESTS_WAITING:
                return True, "it has tests that wait for a task to pass them"
        for target, tip in targets.items():
            # Later work may have changed the same lines, so the commit that landed the task is asked too.
            holders = [tip, task.commit] if task and task.commit and repository.is_ancestor(task.commit, tip) else [tip]
            if any(_contains(repository, holder, commit) for holder in holders):
                return False, f"the change is in {target}"
        if ref.startswith(UNSCREENED):
            return True, "it has files that were left out of a change. To discard them: git update-ref -d NAME"
        if is_open:
            return True, "the task is open, and may go on from it"
        return True, "it has work that was never merged. To discard that: git branch -D NAME"

    # Logs, and the folders of runs

    def _logs(self) -> Iterator[Leftover]:
        since = self._live_since()
        for log in _inside(self._home / "logs"):
            task = self._task_of(log.name)
            if not (task or re.fullmatch(r"(base|run|output|audit)-\d+\.(log|jsonl)", log.name)):
                yield self._keep("log", log, FOREIGN if ATTEMPT.match(log.name) else "it is not an attempt's")
            elif task and task.status not in CLOSED:
                yield self._keep("log", log, "the task is open")
            elif _modified(log) >= since:
                yield self._keep("log", log, LIVE)
            else:
                yield self._remove("log", log, "the task is closed" if task else "the run has ended")

    def _dead_runs(self) -> Iterator[Leftover]:
        for run in self._runs(live=False):
            attempts = list(filter(Path.is_dir, _inside(run)))
            if any(self._holds_claim(attempt) or old_worktree.has_work(attempt) for attempt in attempts):
                yield self._keep("record", run, "the run died, and the next one on that store hands its tasks back")
            elif all(folder in self._gone or not folder.exists() for folder in _noted(run)):
                if not self._dry_run:
                    for attempt in attempts:
                        old_worktree.forget(attempt)
                yield self._remove("record", run, "the run has ended")

    def _holds_claim(self, attempt: Path) -> bool:
        with suppress(OSError, ValueError):
            whose, task_id, *_ = json.loads((attempt / CLAIM).read_text())
            if whose != owner(self._jetpack.store_name, self._jetpack.org):
                return True
            task = self._attempts_of(task_id)[0]
            if not task or task.status in CLOSED:
                return False
            # Until the task is claimed again, an expired claim can still be handed back, which refunds its attempt.
            latest = self._jetpack.attempts(task_id)[-1:]
            return task.status in HELD or any(attempt_name(task_id, it.started_at) == attempt.name for it in latest)
        return False


def _targets(repository: Repository) -> dict[str, str]:
    """The branches that work counts as merged in, with their tips: the user's, and each that a run has landed on."""
    current = repository.answer("symbolic-ref", "-q", "HEAD")
    listed = repository.git("for-each-ref", "--format=%(refname) %(objectname)", HEADS)
    moved = repository.answer("log", "-g", "--branches", "--format=%gD", "--grep-reflog=^jetpack run$", "--") or ""
    wanted = {current, repository.ref, *(HEADS + it.rpartition("@{")[0].removeprefix(HEADS) for it in moved.split())}
    return {
        ref.removeprefix(HEADS): tip
        for ref, _, tip in (line.partition(" ") for line in listed.split("\n"))
        if ref in wanted and not ref.startswith(HEADS + ATTEMPT_BRANCHES)
    }


def _contains(repository: Repository, target: str, commit: str) -> bool:
    """Whether merging the commit would change nothing. Both ways, since a merge driver may just take one side."""
    with suppress(GitError):
        base = repository.git("merge-base", target, commit)
        unchanged = trees.Merge(repository.tree_of(target), [])
        orders = (target, commit), (commit, target)
        return base == commit or all(trees.merge(repository, base, *order) == unchanged for order in orders)
    return False


def _inside(folder: Path) -> list[Path]:
    with suppress(OSError):
        return sorted(folder.iterdir())
    return []


def _noted(run: Path) -> Iterator[Path]:
    for note in _inside(run):
        with suppress(OSError):
            content = note.read_bytes() if note.name.endswith(NOTE) else None
            if content:
                yield Path(os.fsdecode(content))


def _is_locked(path: Path) -> bool:
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except OSError as error:
        return not isinstance(error, FileNotFoundError)  # Another user's run may hold it.
    try:
        is_free = wait_for_lock(descriptor, 0)
        return not is_free
    finally:
        os.close(descriptor)


def _modified(path: Path) -> float:
    with suppress(OSError):
        return path.lstat().st_mtime
    return 0


def _size(path: Path) -> int:
    """On disk. A file with another name, as in the stores of pnpm and uv, would not be freed, and is not counted."""
    with suppress(OSError):
        facts = path.lstat()
        if path.is_dir() and not path.is_symlink():
            return facts.st_blocks * 512 + sum(map(_size, _inside(path)))
        if facts.st_nlink == 1:
            return facts.st_blocks * 512
    return 0
