"""What happened while nobody was watching: what landed, what needs a person, what looks suspect, and the cost."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from coordinator.git.repository import DEFAULT_BRANCH, GitError, Repository
from coordinator.reports import doubts, flags, runs, verdicts, work
from coordinator.reports.doubts import Doubt
from coordinator.reports.flags import TaskFlag
from coordinator.reports.progress import Stuck, progress
from coordinator.reports.verdicts import Judged
from coordinator.reports.work import Work
from datalayer import Invalid, Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import validation
from datalayer.model.audits import Audit
from datalayer.model.changes import Change
from datalayer.model.records import Attempt, Usage, to_millis
from datalayer.queries import listing, reviews
from datalayer.registries.runs import StoredRun
from datalayer.tasks import attempts, audits, review


class Report(NamedTuple):
    completed: list[Task]
    """In the order of completion."""
    needs_you: list[Stuck]
    to_approve: dict[str, review.Awaited]
    """Those of `needs_you` that wait for an approval, and not for an answer."""
    flags: list[TaskFlag]
    usage: Usage
    by_task: dict[str, Usage]
    by_plan: dict[str, Usage]
    seconds_by_plan: dict[str, float]
    """How long its attempts have taken, added up."""
    unpriced: int
    """How many attempts of agents have no cost, and so are missing from the sum."""
    counts: Counter[str]
    """All leaves by status, whenever they reached it."""
    branch: str | None
    work: Work
    rejected: list[Change]
    """All the organisation's that are on a branch, since merging a branch takes the work of every plan."""
    changes: dict[str, Judged]
    """By task: those that are `completed`, and open ones that have made a change."""
    run: StoredRun | None
    """The latest, however long ago it was."""
    audits: list[Audit]
    """The last of each plan."""

    def waiting_tests(self) -> dict[str, TaskFlag]:
        """The completed tasks whose tests were written first, and are not on the branch yet."""
        return {flag.id: flag for flag in self.flags if flag.kind == flags.TESTS_WAITING}

    def doubts(self) -> dict[str, Doubt]:
        return doubts.by_task(self.flags, self.changes)


def usage_by_task(made: Sequence[Attempt]) -> dict[str, Usage]:
    grouped = defaultdict(list)
    for attempt in made:
        grouped[attempt.task_id].append(attempt.usage)
    return {task_id: Usage.total(usages) for task_id, usages in grouped.items()}


def usage(tx: Transaction, root: str | None) -> Usage:
    where, arguments = listing.scope(tx, root)
    spent = [attempt.usage for attempt in attempts.of_runs(tx, where, **arguments)]
    return Usage.total([*spent, *(audit.usage for audit in audits.of(tx, root))])


def report(store: Store, root: str | None, since: datetime | None) -> Report:
    """From the store, and then put right by what the user has since done in git."""
    found = store.read(lambda tx: _from_store(tx, root, since and validation.moment(since, tx.now), store.repository))
    if found.rejected or found.work.not_landed:
        with suppress(Invalid, GitError):  # A store may be read from outside its repository.
            return _as_git_has_it(found, Repository(Path.cwd(), found.branch or DEFAULT_BRANCH))
    # Only git can tell whether an attempt of format 1, whose change names no branch, has left any work.
    newest = {change.task: change for change in reversed(found.work.not_landed) if change.branch}
    return found._replace(work=found.work._replace(not_landed=list(newest.values())))


def _as_git_has_it(found: Report, repository: Repository) -> Report:
    gone = {task for task, own in flags.by_task(found.rejected).items() if not work.is_still_there(repository, own)}
    not_landed = work.still_kept(found.work.not_landed, repository)
    return found._replace(
        flags=[flag for flag in found.flags if flag.id not in gone or flag.kind not in flags.OF_CODE_ON_BRANCH],
        work=found.work._replace(not_landed=not_landed),
        rejected=[change for change in found.rejected if change.task not in gone],
    )


def _from_store(tx: Transaction, root: str | None, since: datetime | None, repository: str) -> Report:
    """What waits for a person is listed however long it has waited."""

    def is_recent(time: datetime | None) -> bool:
        return not (since and time) or to_millis(time) >= to_millis(since)

    where, arguments = listing.scope(tx, root)
    every = attempts.of_runs(tx, where, **arguments)
    made = [attempt for attempt in every if is_recent(attempt.ended_at)]
    latest = {attempt.task_id: attempt for attempt in every}
    records = work.read(tx, root)
    state = progress(tx, root)
    awaited = {it.task.id: review.awaited(it.task, latest.get(it.task.id)) for it in state.needs_person}
    to_approve = {task_id: what for task_id, what in awaited.items() if what}
    done = [task for task in listing.listing(tx, root, ["completed"], item_type="task") if is_recent(task.closed_at)]
    by_plan = _by_plan(made)
    by_task = usage_by_task(made)
    flagged = flags.current(tx, root, records, to_approve, is_recent)
    doubted = {*awaited, *(flag.id for flag in flagged if flag.kind not in doubts.NO_DOUBT)}
    with_changes = [task for task in records.tasks.values() if task.status != "dropped" and is_recent(task.closed_at)]
    listed = [*with_changes, *done, *(stuck.task for stuck in state.needs_person)]
    audited = [audit for audit in audits.of(tx, root) if not audit.group]
    paid = [audit for audit in audited if is_recent(audit.seen_at)]
    usage_by_plan = _usage_by_plan(by_plan, paid)
    last_audits = {audit.plan: audit for audit in audited}.values()
    return Report(
        completed=sorted(done, key=lambda task: task.closed_at or task.updated_at),
        needs_you=sorted(state.needs_person, key=lambda stuck: -stuck.holds_back),
        to_approve=to_approve,
        flags=flagged,
        usage=Usage.total([*by_task.values(), *(audit.usage for audit in paid)]),
        by_task=by_task,
        by_plan=usage_by_plan,
        seconds_by_plan={plan: _seconds(by_plan.get(plan, []), tx.now) for plan in usage_by_plan},
        unpriced=len([it for it in made if it.preset and it.ended_at and it.cost_usd is None]),
        counts=state.counts,
        branch=records.branch() or next((it.branch for it in reversed(every) if it.branch), None),
        work=records.work(),
        rejected=work.read_rejected(tx).rejected(),
        changes=_judged(listed, records, every, reviews.latest(tx, where, **arguments), doubted),
        run=runs.latest(tx, root, repository),
        audits=[audit for audit in last_audits if is_recent(audit.seen_at) or not audit.is_concluded],
    )


def _by_plan(made: Sequence[Attempt]) -> dict[str, list[Attempt]]:
    """Without those at tasks that are in no plan."""
    found = defaultdict(list)
    for attempt in made:
        plan = validation.root_of(attempt.task_id)
        if plan != attempt.task_id:
            found[plan].append(attempt)
    return found


def _usage_by_plan(by_plan: dict[str, list[Attempt]], paid: Sequence[Audit]) -> dict[str, Usage]:
    spent = {plan: [attempt.usage for attempt in own] for plan, own in by_plan.items()}
    for audit in paid:
        spent.setdefault(audit.plan, []).append(audit.usage)
    return {plan: Usage.total(usages) for plan, usages in spent.items()}


def _judged(
    tasks: Sequence[Task],
    records: work.Records,
    made: Sequence[Attempt],
    last_reviews: dict[str, reviews.Review],
    doubted: set[str],
) -> dict[str, Judged]:
    tries = defaultdict(list)
    for attempt in made:
        tries[attempt.task_id].append(attempt)
    found = {}
    for id, task in {task.id: task for task in tasks}.items():
        own = records.changes.get(id, [])
        judged = verdicts.judge(task, own, tries[id], last_reviews.get(id), is_doubted=id in doubted)
        if judged:
            found[id] = judged
    return found


def _seconds(made: Sequence[Attempt], now: datetime) -> float:
    return sum(((attempt.ended_at or now) - attempt.started_at).total_seconds() for attempt in made)
