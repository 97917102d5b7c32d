"""Turns the files of a job that has ended into a stored change, and decides whether that change is finished.

A live attempt, the recovery of a dead one, and `jetpack clean` all come here.
"""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.checkouts.job_checkout import CheckoutRemoved, Handover, JobCheckout, Work
from coordinator.checkouts.screen import Screen
from coordinator.checkouts.snapshots import CannotCapture
from coordinator.git import added_secrets, commits, trees
from coordinator.git.repository import GitError, Repository, is_out_of_space
from coordinator.runner.attempt import leaks, rework
from coordinator.runner.model import TEXT_EDITED, Outcome, Result, Stage
from coordinator.service.operations import Service
from datalayer import Claim, Proof, Refused, Task
from datalayer.model.changes import PERSON, Change, Evidence, Need, NeedKind, Scope, State, text_digest
from datalayer.model.flags import Flag, flags_for, named

UNFINISHED = "The job did not finish."
BY_PERSON = Need(NeedKind.REVIEW, Scope.TASK, PERSON)
UNRESOLVED = "it conflicted here, and its agent left one side's version"
UNCHANGED = "This work was rejected, and has come back unchanged, so it is for you to decide."


class JobEnd(NamedTuple):
    result: Result
    by_agent: bool = False
    """An agent's reply does not show that it has done anything. A plain command's exit status does."""


INTERRUPTED = JobEnd(Result(Outcome.STOPPED))


class Site(NamedTuple):
    """Where a job has worked, and who may report on it."""

    jetpack: Service
    checkout: JobCheckout
    handover: Handover
    screen: Screen
    proof: Claim | Proof | None = None
    shares: bool = False
    """Whether to push the work for other machines, which may mean waiting for the remote."""


class Capture(NamedTuple):
    result: Result
    """`COMPLETED` if the change is finished, and now waits to land."""
    change: Change | None
    """None if it belongs to another store."""
    ignored: Sequence[str] = ()


def is_idle(site: Site, ended: JobEnd) -> bool:
    """Whether an agent has ended with nothing to show. A fault in git is left for `capture` to meet."""
    if not ended.by_agent or ended.result.outcome is not Outcome.COMPLETED:
        return False
    change = site.jetpack.change_named(site.handover.attempt)
    task = _held_task(site)
    if not (change and task) or task.result:
        return False
    with suppress(GitError, OSError):
        work = site.checkout.read(site.handover, site.screen)
        return _judge(site, change, task, work, ended).outcome is Outcome.IDLE
    return False


def _held_task(site: Site) -> Task | None:
    """None if the claim has ended. It also records the stage."""
    with suppress(Refused):
        if site.proof:
            return site.jetpack.record_attempt(site.proof, phase=Stage.CAPTURE)
    return None


def _judge(site: Site, change: Change, task: Task | None, work: Work, ended: JobEnd) -> Result:
    """The one rule for whether a job has finished its task."""
    if ended.result.outcome is not Outcome.COMPLETED:
        return ended.result
    if not task:
        return Result(Outcome.OVERTAKEN)
    if change.answers != text_digest(task):
        maker = site.jetpack.attempts(task.id)[change.attempt - 1]
        if change.answers is None or site.jetpack.was_edited(maker):
            return TEXT_EDITED
    if ended.by_agent and not (task.result or work.touched or site.handover.earlier_counts):
        return ended.result._replace(outcome=Outcome.IDLE)
    # What the job said with its own `done` is a better result than the end of its output.
    return Result(Outcome.COMPLETED, task.result or ended.result.detail)


def capture(site: Site, ended: JobEnd) -> Capture:
    """After a fault that may pass, such as a full disk, it raises, and the work stays where it is."""
    change = site.jetpack.change_named(site.handover.attempt)
    if change and change.commit and change.base:  # A run died after it had stored the change.
        site.checkout.take_back(site.handover)
        return Capture(ended.result, change)
    task = _held_task(site) if ended.result.outcome is Outcome.COMPLETED else None
    try:
        work = site.checkout.read(site.handover, site.screen)
    except CheckoutRemoved as error:
        site.checkout.take_back(site.handover)
        return Capture(Result(Outcome.FAILED, str(error)), _store_nothing(site, change))
    except CannotCapture as error:
        return Capture(set_aside(site, error), change)
    if not change:
        site.checkout.save(site.handover, work, UNFINISHED)
        site.checkout.take_back(site.handover)
        return Capture(ended.result, None)
    return _store(site, change, task, work, _judge(site, change, task, work, ended))


def _store(site: Site, change: Change, task: Task | None, work: Work, result: Result) -> Capture:
    jetpack, checkout, handover, screen, *_ = site
    repository = checkout.repository
    has_answer = result.outcome in (Outcome.COMPLETED, Outcome.IDLE)
    own = [other for other in jetpack.changes(change.task) if other.id < change.id]
    marked, inspected = screen.inspect(handover.parent, work.tree, work.changes)
    flags = [*work.flags, *rework.flags(jetpack, screen, own, change, handover.parent, work, inspected)]
    commit, stranded = checkout.save(handover, work, result.detail if has_answer else UNFINISHED)
    with_markers = set(marked)
    unresolved = tuple(path for path in work.unresolved if path not in with_markers)
    flags += [*stranded, *flags_for("conflict_unresolved", UNRESOLVED, unresolved)]
    secrets = added_secrets.find(repository, handover.parent, work.changes)
    flags += leaks.flags(secrets)
    if secrets:  # The work stays on this machine.
        site = site._replace(shares=False)
    change = change._replace(
        base=handover.parent,
        commit=commit.id if commit else handover.parent,
        result=result.detail if has_answer else None,
        unresolved=unresolved,
        size=trees.size(repository, handover.parent, work.tree) if commit else None,
        answers=_answers(site, change, task, result),
    )
    if marked and has_answer:
        result = Result(Outcome.FAILED, f"It left conflict markers in: {named(marked)}")
    elif secrets and has_answer and task and not leaks.is_for_person(jetpack, repository, task, own, secrets):
        result = Result(Outcome.FAILED, leaks.for_agent(secrets))
    # An agent that adds nothing to earlier work leaves that work for a person to judge.
    is_handed_in = result.outcome is Outcome.COMPLETED or (result.outcome is Outcome.IDLE and change.has_files)
    if is_handed_in and task:
        change = change._replace(answers=text_digest(task))
        doubts = _doubts(repository, own, change, work)
        if secrets:
            doubts.append(leaks.for_person(secrets))
        change, result = _hand_in(site, change, work, flags, doubts, result)
        checkout.take_back(handover)
        _share(site, change)  # The store has learnt of it first, so no job runs again if the remote stays away.
    else:
        try:
            _share(site, change)  # The task's next attempt waits for the store, and must then find the branch.
        finally:
            jetpack.save_change(change, [it.path for it in work.changes], flags)
            checkout.take_back(handover)
    if site.shares:
        _drop_replaced(site, change)
    return Capture(result, change, work.ignored)


def _answers(site: Site, change: Change, task: Task | None, result: Result) -> str | None:
    """Work counts for a later attempt if it was finished, or if nothing but an interruption kept it from that."""
    if result.outcome is Outcome.COMPLETED and task:
        return text_digest(task)
    is_interrupted = result.rule.keeps_change
    if result.outcome is Outcome.OVERTAKEN:  # Its lease may only have expired, as when a laptop sleeps.
        is_interrupted = site.jetpack.attempts(change.task)[change.attempt - 1].outcome == "expired"
    if is_interrupted and site.handover.earlier_counts is not False:
        return change.answers
    return None


def _doubts(repository: Repository, own: Sequence[Change], change: Change, work: Work) -> list[str]:
    """Why only a person may let the change land."""
    doubts = []
    if change.unresolved:
        paths = named(list(map(trees.without_side, change.unresolved)))
        doubts.append(f"Its earlier work conflicts in {paths}, and its agent left one side's version there.")
    if rework.is_unchanged(repository, own, change.base, work.tree):
        doubts.append(UNCHANGED)
    return doubts


def _hand_in(
    site: Site, change: Change, work: Work, flags: list[Flag], doubts: list[str], result: Result
) -> tuple[Change, Result]:
    jetpack = site.jetpack
    files = [it.path for it in work.changes]
    is_for_person = bool(doubts) or result.outcome is Outcome.IDLE
    needs = list(change.needs)
    if is_for_person or not change.has_files:
        needs = [need for need in needs if need.kind is not NeedKind.REVIEW]
    if is_for_person:
        needs.append(BY_PERSON)

    def steps() -> Change:
        assert site.proof
        jetpack.save_change(change, files, flags)
        for doubt in doubts:
            jetpack.add_evidence(Evidence(change.id, BY_PERSON, None, False, doubt))
        return jetpack.propose(site.proof, change, needs)

    try:
        return jetpack.atomically(steps), result
    except Refused:
        overtaken = Result(Outcome.OVERTAKEN)
        jetpack.save_change(change._replace(answers=_answers(site, change, None, overtaken)), files, flags)
        return change, overtaken


def _share(site: Site, change: Change) -> None:
    if site.shares and change.has_files:
        site.checkout.repository.share(commits.branch_of(change), str(change.commit))


def _drop_replaced(site: Site, change: Change) -> None:
    if not change.started_from:
        return
    for earlier in site.jetpack.changes(change.task):
        if earlier.id == change.started_from and earlier.state is State.REPLACED:
            site.checkout.repository.delete_branch(commits.branch_of(earlier))


def _store_nothing(site: Site, change: Change | None) -> Change | None:
    if not change:
        return None
    change = change._replace(base=site.handover.parent, commit=site.handover.parent, answers=None)
    site.jetpack.save_change(change, [], [])
    return change


def set_aside(site: Site, error: GitError) -> Result:
    """Keep the folder of work that no commit can hold, out of the way of the task's next attempt."""
    folder = site.checkout.move_aside(site.handover)
    change = _store_nothing(site, site.jetpack.change_named(site.handover.attempt))
    if change:
        flag_kept_work(site.jetpack, change.task, folder)
    return Result(Outcome.UNSAVED, f"The job's work could not be saved: {error}. Its files are in {folder}")


def flag_kept_work(jetpack: Service, task_id: str, folder: Path) -> None:
    jetpack.flag(task_id, [Flag("work_kept", "this has work that could not be committed", (str(folder),))])


def clear(jetpack: Service, checkout: JobCheckout, screen: Screen) -> str | None:
    """Remove what a dead attempt has left, once its work is saved. Returns why that work had to be set aside."""
    result = None
    if handover := checkout.handover():
        site = Site(jetpack, checkout, handover, screen)
        try:
            result = capture(site, INTERRUPTED).result
        except GitError as error:
            if is_out_of_space(error):
                raise
            result = set_aside(site, error)  # Each later attempt at the task would meet the same fault.
    if checkout.folder.exists():
        checkout.remove()
    return result.detail if result and result.outcome is Outcome.UNSAVED else None
