"""The public Python API."""

import builtins
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, BinaryIO, Self, TypeVar
from weakref import WeakValueDictionary

from coordinator.secrets.masking import mask
from datalayer import Claim, DataLayer, Proof, Task
from datalayer.engine.store import Store, Work
from datalayer.engine.transaction import Transaction
from datalayer.errors import Invalid, ReadOnlyStore, Refused, StoreError
from datalayer.layer import open_store
from datalayer.memory import without_collection
from datalayer.model import validation
from datalayer.model.records import DEFAULT_BACKOFF, DEFAULT_LEASE
from datalayer.model.terms import Terms, make_terms
from datalayer.tasks import attempts, claims, lifecycle, rows, selection
from datalayer.tasks.claims import Hold

# What a worker's loop does not need is imported where it is used: agents start a process for every step.
if TYPE_CHECKING:
    from coordinator.delivery.deliver import Delivery
    from coordinator.delivery.diffs import Diff
    from coordinator.plans.issues import IssuesReport
    from coordinator.plans.load_report import LoadReport
    from coordinator.plans.sync import Synced
    from coordinator.reports.progress import Progress
    from coordinator.reports.report import Report
    from coordinator.reports.verdicts import Shown
    from coordinator.scheduling.availability import Outlook
    from coordinator.scheduling.explain import Explanation
    from coordinator.scheduling.forecast import Forecast
    from coordinator.scheduling.graph import TaskGraph
    from datalayer.tasks.review import Rejection
    from planloader.plan import Leaves, Order

T = TypeVar("T")
# Expiry and schedules send no signal, and an agent that falls silent sends none either.
RECHECK_SECONDS = 0.5
MOST_NOTE = 8000


class _StaleRanks(Exception):
    pass


class Coordinator:
    """Loads plans and hands out their leaves. `data` holds everything else; threads may share one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.data = DataLayer(store)
        self._open_claims: WeakValueDictionary[str, Claim] = WeakValueDictionary()

    @classmethod
    def open(
        cls,
        db: str | os.PathLike[str] | None = None,
        *,
        org: str = "default",
        actor: str | None = None,
        clock: Callable[[], datetime] | None = None,
        create: bool = True,
    ) -> Self:
        """Takes the arguments of `open_datalayer`."""
        store = open_store(db, org, actor, clock, create)
        if store.has_migrated:
            from coordinator.service import format_1

            format_1.after_migration(store)
        return cls(store)

    def close(self) -> None:
        with suppress(StoreError):
            for claim in list(self._open_claims.values()):
                claim.brief  # noqa: B018 - it must stay readable without the store
        self.data.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def load(
        self,
        file: str | os.PathLike[str] | BinaryIO,
        *,
        name: str | None = None,
        dry_run: bool = False,
        into: str | None = None,
        project: str | None = None,
        order: "Order | None" = None,
        leaves: "Leaves | None" = None,
        new: bool = False,
        yes: bool = False,
        progress: Callable[[str], None] = lambda step: None,
    ) -> "LoadReport":
        """Load a markdown plan, or apply its edits if it was loaded before. All or nothing. With `new`, it
        becomes another plan even if the same file or text was loaded before."""
        from coordinator.plans import files, load

        reading = {option: value for option, value in (("order", order), ("leaves", leaves)) if value}
        name = name if name is None else validation.line(name, "name", validation.MAX_TITLE)
        options = load.Options(
            name, into, project and validation.line(project, "project"), reading, dry_run, yes, progress
        )
        report = load.load(self._store, files.read_file(self._store, file)._replace(is_new=new), options)
        if not dry_run:
            self._rerank()
        return report

    def load_issues(
        self,
        which: str,
        *,
        name: str | None = None,
        dry_run: bool = False,
        into: str | None = None,
        project: str | None = None,
        yes: bool = False,
        progress: Callable[[str], None] = lambda step: None,
    ) -> "IssuesReport":
        """Load GitHub issues, such as "7,9" or "label:agent", as one plan, or update it. It needs gh."""
        from coordinator.plans import issues, load

        name = name if name is None else validation.line(name, "name", validation.MAX_TITLE)
        options = load.Options(name, into, project and validation.line(project, "project"), {}, dry_run, yes, progress)
        report = issues.load_issues(self._store, which, options)
        if not dry_run:
            self._rerank()
        return report

    def sync(self, plan: str | None = None, *, dry_run: bool = False) -> "builtins.list[Synced]":
        """Tick the finished tasks' boxes in the files of every plan, or of the one with this id or path."""
        from coordinator.plans.sync import sync

        return sync(self._store, plan, dry_run=dry_run)

    def markdown(self, plan: str | None = None) -> str:
        """A plan, or everything, as a file that `load` reads."""
        from coordinator.plans.export import as_markdown
        from datalayer.tasks import unread

        tasks = self.data.tasks.list(plan=plan)
        return as_markdown(tasks, self._store.read(lambda tx: unread.among(tx, tasks)))

    def next(
        self,
        agent: str,
        *,
        skills: Iterable[str] = (),
        lane: str = "default",
        plan: str | None = None,
        lease: timedelta = DEFAULT_LEASE,
        owner: str | None = None,
        gated: bool = False,
        wait: bool = False,
    ) -> Claim | None:
        """Claim the best ready leaf. With `wait`, block for as long as `outlook` says "waiting"."""
        terms = make_terms(agent, skills, lane, plan, lease, owner, gated)
        return self._wait_for(terms) if wait else self._take(terms)

    def peek(
        self,
        agent: str,
        *,
        skills: Iterable[str] = (),
        lane: str = "default",
        plan: str | None = None,
        owner: str | None = None,
    ) -> Task | None:
        """The task that `next` would claim."""
        terms = make_terms(agent, skills, lane, plan, owner=owner)
        return self._ranked(self._store.read, lambda tx: selection.best(tx, terms))

    def outlook(
        self,
        agent: str,
        *,
        skills: Iterable[str] = (),
        lane: str = "default",
        plan: str | None = None,
        owner: str | None = None,
    ) -> "Outlook":
        """Why `next` has nothing for this agent."""
        return self._outlook(make_terms(agent, skills, lane, plan, owner=owner))

    def claim(
        self,
        task_id: str,
        agent: str,
        *,
        skills: Iterable[str] = (),
        lease: timedelta = DEFAULT_LEASE,
        owner: str | None = None,
        gated: bool = False,
    ) -> Claim:
        """Claim one named leaf, or raise `Refused` with the reason."""
        return self._claim_named(task_id, make_terms(agent, skills, lease=lease, owner=owner, gated=gated))

    def start(self, claim: Claim | Proof, *, log: str = "") -> Task:
        """`log` says where the output of this attempt goes."""
        validation.text(log, "log's name")
        return self._holding(claim, lambda tx, hold: claims.start(tx, hold.task, log))

    def renew(self, claim: Claim | Proof, lease: timedelta | None = None) -> Task:
        """Extend the lease from now, by default for as long as it was first asked for."""
        lease = lease if lease is None else validation.lease(lease)
        return self._holding(claim, lambda tx, hold: claims.renew(tx, hold, lease))

    def release(self, claim: Claim | Proof, delay: timedelta | None = None) -> Task:
        """Hand the task back without using an attempt."""
        delay = delay and validation.span(delay, "delay")
        return self._holding(claim, lambda tx, hold: claims.release(tx, hold.task, delay))

    def fail(self, claim: Claim | Proof, reason: str, backoff: timedelta = DEFAULT_BACKOFF) -> Task:
        """Use up an attempt. The task returns after `backoff`, which doubles with each failure."""
        reason = mask(validation.required(reason, "reason"))
        validation.span(backoff, "backoff")
        return self._holding(claim, lambda tx, hold: claims.fail(tx, hold.task, reason, backoff))

    def ask(self, claim: Claim | Proof, question: str) -> Task:
        """Park the task until a person answers, with `data.tasks.retry`."""
        question = mask(validation.required(question, "question"))
        return self._holding(claim, lambda tx, hold: lifecycle.move(tx, [hold.task], "asked", question, note=question))

    def split(self, claim: Claim | Proof, markdown: str | bytes) -> Task:
        """End the lease and make the task a group of the subtasks in a markdown list."""
        from coordinator.plans import split

        plan = split.parse(self._store, markdown)
        return self.data.tasks.get(self._holding(claim, lambda tx, hold: split.split(tx, hold, plan)).id)

    def complete(self, claim: Claim | Proof, result: str, *, tests_first: bool = False) -> Task:
        """Repeating it with the same claim succeeds and changes nothing. A gated claim is completed only
        by its `Claim`; a `Proof` merely records the result. With `tests_first`, a run's job says that its tests are
        meant to fail until a later task is done."""
        result = mask(validation.required(result, "result"))
        return self._write_shared(lambda tx: claims.complete(tx, claim, result, tests_first=tests_first)[0].task)

    def complete_and_next(self, claim: Claim | Proof, result: str) -> Claim | None:
        """Complete, and claim again on the same terms, in one transaction."""
        return self._complete_and_next(claim, result)[0]

    def _complete_and_next(self, claim: Claim | Proof, result: str) -> tuple[Claim | None, Terms]:
        result = mask(validation.required(result, "result"))

        def work(tx: Transaction) -> tuple[Claim | None, Terms]:
            hold, repeated = claims.complete(tx, claim, result)
            if not hold.task.closed:
                return None, hold.terms
            return claims.take_after(tx, hold, repeated=repeated), hold.terms

        following, terms = self._ranked(self._write_shared, work)
        return following and self._briefed(following), terms

    def note(self, item_id: str, text: str, *, now: bool = False) -> builtins.list[Task]:
        """Add to every later brief at or below an item. With `now`, runs' attempts there are interrupted, and go on
        with it. Returns the tasks of those."""
        from datalayer.tasks import review

        text = mask(validation.required(text, "note"))
        if len(text) > MOST_NOTE:
            raise Invalid(f"a note has at most {MOST_NOTE:,} characters. Put more in a file, and name that")
        return self._store.write(lambda tx: review.note(tx, rows.get(tx, item_id), text, now=now))

    def approve(self, task_id: str, comment: str | None = None) -> Task:
        """Let a change that waits for review land, or accept a task that changed nothing, or pass a person's gate."""
        from datalayer.tasks import review

        def work(tx: Transaction) -> Task:
            review.approve(tx, rows.get(tx, task_id), comment)
            return rows.get(tx, task_id)

        if "JETPACK_TASK_ID" in os.environ:
            raise Refused("a job of a run cannot approve. That is for a person")
        comment = comment and validation.text(comment, "comment").strip()
        return self._store.write(work)

    def reject(self, task_id: str, comments: str, *, revert: bool = False) -> "Rejection":
        """Send work back, whether it has landed or not. With `revert`, the next run first takes its commit out."""
        from datalayer.tasks import review

        validation.required(comments, "comment")
        return self._store.write(lambda tx: review.reject(tx, rows.get(tx, task_id), comments, revert=revert))

    def diff(self, item_id: str, *, with_patch: bool = True, paths: Iterable[str] = ()) -> "Diff":
        """The change of a task, a group or a plan, landed or waiting, from the repository that this process is in.
        `paths` narrows the patch."""
        from coordinator.delivery.diffs import diff

        return diff(self._store, item_id, lambda parts: [*paths] if with_patch else None)

    def deliver(
        self,
        plan: str | None = None,
        *,
        branch: str | None = None,
        squash: bool = False,
        pr: bool = False,
        setup: str | None = None,
        verify: str | None = None,
        progress: Callable[[str], None] = lambda step: None,
        halted: Callable[[], bool] = lambda: False,
    ) -> "Delivery":
        """Make a branch for a pull request on top of the base. It is checked as the last run checked, unless told."""
        from coordinator.delivery.deliver import DeliveryOptions, deliver

        branch = branch if branch is None else validation.line(branch, "branch")
        return deliver(self._store, plan, DeliveryOptions(branch, squash, pr, setup, verify, progress, halted))

    def report(self, plan: str | None = None, since: datetime | None = None) -> "Report":
        """What landed, what needs a person, what looks suspect, and what it cost."""
        from coordinator.reports.report import report

        return report(self._store, plan, since)

    def verdict(self, task_id: str) -> "Shown | None":
        """The verdict on a task's latest change, and its reason. None if it has none."""
        from coordinator.reports import verdicts

        judged = self._store.read(lambda tx: verdicts.one(tx, task_id))
        return judged.evidence if judged else None

    def brief(self, task_id: str) -> str:
        return self._store.read(lambda tx: _brief(tx, rows.get(tx, task_id)))

    def list(
        self,
        status: str | Iterable[str] | None = None,
        *,
        plan: str | None = None,
        lane: str | None = None,
        project: str | None = None,
        leaves_only: bool = False,
        archived: bool = False,
    ) -> builtins.list[Task]:
        """`data.tasks.list`, with the order brought up to date first."""
        self._rerank()
        return self.data.tasks.list(
            status, plan=plan, lane=lane, project=project, leaves_only=leaves_only, archived=archived
        )

    def graph(self, plan: str | None = None) -> "TaskGraph":
        from coordinator.scheduling.graph import TaskGraph

        return TaskGraph(self.data.tasks.list(plan=plan))

    def forecast(self, plan: str | None = None) -> "Forecast":
        """That of one plan includes the work in other plans that it must wait for."""
        from coordinator.scheduling.forecast import Forecast
        from coordinator.scheduling.graph import TaskGraph
        from datalayer.queries import elsewhere

        tasks = self.data.tasks.list(plan=plan)
        if plan:
            tasks += self._store.read(lambda tx: elsewhere.awaited(tx, tasks))
        return Forecast(TaskGraph(tasks), *self._store.read(lambda tx: (tx.now, attempts.pace(tx))))

    def progress(self, plan: str | None = None) -> "Progress":
        """How far each epic is, who holds what, and what is stuck."""
        from coordinator.reports.progress import progress

        return self._store.read(lambda tx: progress(tx, plan))

    def why(self, item_id: str) -> "Explanation":
        """What an item waits for, and why it ranks where it does."""
        from coordinator.scheduling.explain import explain

        with without_collection():
            return self._ranked(self._store.read, lambda tx: explain(tx, item_id))

    def _claim_named(self, task_id: str, terms: Terms) -> Claim:
        return self._briefed(self._store.write(lambda tx: claims.take(tx, task_id, terms)))

    def _take(self, terms: Terms) -> Claim | None:
        claim = self._ranked(self._write_shared, lambda tx: claims.take_best(tx, terms))
        return claim and self._briefed(claim)

    def _wait_for(self, terms: Terms) -> Claim | None:
        look_again = 0.0
        while True:
            seen = self._store.read(lambda tx: tx.last_event)
            claim = self._take(terms)
            if claim:
                return claim
            started = time.monotonic()
            if started >= look_again:
                if self._outlook(terms).reason != "waiting":
                    return None
                # On a large plan the outlook is slow, and must not crowd out the claims.
                look_again = time.monotonic() + 10 * (time.monotonic() - started)
            self.data.events.wait(seen, RECHECK_SECONDS)

    def _outlook(self, terms: Terms) -> "Outlook":
        from coordinator.scheduling.availability import outlook

        return self._store.read(lambda tx: outlook(tx, terms))

    def _holding(self, claim: Claim | Proof, act: Callable[[Transaction, Hold], None]) -> Task:
        def work(tx: Transaction) -> Task:
            hold = claims.prove(tx, claim)
            act(tx, hold)
            return hold.task

        return self._store.write(work)

    def _briefed(self, bare: Claim) -> Claim:
        claim = Claim(bare.task, bare.token, lambda: self._store.read(lambda tx: _brief(tx, bare.task)))
        self._open_claims[claim.token] = claim
        return claim

    def _write_shared(self, work: Work[T]) -> T:
        return self._store.write(work, shared=True)

    def _ranked(self, run: Callable[[Work[T]], T], work: Work[T]) -> T:
        """Run `work`, after ranking if it finds stale ranks. It ranks only once, so edits cannot starve it."""

        def if_fresh(tx: Transaction) -> T:
            result = work(tx)
            if tx.head.stale:
                raise _StaleRanks
            return result

        with suppress(_StaleRanks):
            return run(if_fresh)
        self._rerank()
        return run(work)

    def _rerank(self) -> None:
        from datalayer.tasks import reranking

        with suppress(ReadOnlyStore):
            reranking.rerank(self._store)


def _brief(tx: Transaction, task: Task) -> str:
    from coordinator.reports.briefs import brief

    return brief(tx, task)
