"""Writes an attempt's end to the store, as `RULES` says."""

import re
from collections.abc import Sequence

from coordinator.git import commits
from coordinator.processes.shell import RESULT_BYTES
from coordinator.runner import policy
from coordinator.runner.attempt.take_up import REVERTED
from coordinator.runner.context import Attempt, Run
from coordinator.runner.model import Landed, Move, Outcome, Result
from datalayer import Refused, Task
from datalayer.model import validation
from datalayer.model.changes import NO_OUTPUT, Change, Kind, on_branch
from datalayer.model.flags import Flag, named

NO_CHANGE = "[changed no files]"


def after_landing(run: Run, landed: Landed) -> Result:
    change, commit = landed
    run.jetpack.record_landing(change, commit)
    if change.kind is Kind.REVERT:
        return REVERTED
    said = change.result or NO_OUTPUT
    if change.has_files:
        return Result(Outcome.COMPLETED, said, commit)
    earlier = on_branch(run.jetpack.changes(change.task))
    return Result(Outcome.COMPLETED, f"{NO_CHANGE} {said[:RESULT_BYTES]}", earlier[-1].landed_as if earlier else None)


def settled(run: Run, attempt: Attempt, result: Result, change: Change | None, ignored: Sequence[str]) -> Result:
    """The result that counts, given the task's history and the kind of its change."""
    is_turned_back = result.rule.move is Move.RETRY and not result.rule.keeps_change
    if change and change.kind is Kind.REVERT and is_turned_back and result.outcome is not Outcome.REVERTED:
        reason = result.detail.partition("\n")[0]
        files = tuple(run.jetpack.landed_files(change.task))
        run.jetpack.flag(change.task, [Flag("not_reverted", f"its rejected code stays. {reason}", files)], change)
        why = f"Its earlier code could not be reverted, and is still on the branch. {result.detail}"
        return Result(Outcome.NOT_REVERTED, why)
    if ignored and result.rule.uses_attempt:
        hint = f"The check did not have these files, which git ignores: {named(ignored)}"
        result = result._replace(detail=f"{result.detail}\n\n{hint}")
    earlier = [Outcome(it.ending) if it.ending else Outcome.OVERTAKEN for it in attempt.earlier]
    return policy.settle(result, earlier, is_last_attempt=attempt.is_last)


def kept_branch(result: Result, change: Change | None) -> str | None:
    """The branch to point the user and the next attempt to, after work that was found wanting."""
    was_turned_back = result.rule.uses_attempt or result.conflicts
    if was_turned_back and change and change.kind is Kind.WORK and change.has_files:
        return commits.branch_of(change)
    return None


def conclude(run: Run, attempt: Attempt, result: Result, change: Change | None) -> tuple[Result, Task]:
    """Returns the result, which is `OVERTAKEN` if the claim was lost, and the task as it now is."""
    jetpack = run.jetpack

    def steps() -> Task:
        if result.outcome is Outcome.OVERTAKEN:
            jetpack.refund_expiry(attempt.record)
        jetpack.record_progress(attempt.task.id, attempt.record.number, ending=result.outcome, **attempt.progress())
        if result.outcome is Outcome.REJECTED and change:
            jetpack.record_rejection(attempt.claim, change)
        return _move(run, attempt, result, kept_branch(result, change))

    try:
        task = jetpack.atomically(steps)
    except Refused:
        result = Result(Outcome.OVERTAKEN)
        task = jetpack.atomically(steps)
    return result, task


def _move(run: Run, attempt: Attempt, result: Result, kept: str | None) -> Task:
    jetpack = run.jetpack
    claim = attempt.claim
    rule = result.rule
    text = re.sub(validation.NOT_TEXT, "\ufffd", rule.note or result.detail)
    if kept:
        text += f"\n\nIts work is on the branch {kept}."
    match rule.move:
        case Move.COMPLETE:
            return jetpack.complete_with_commit(claim, text, result.commit)
        case Move.RETRY if rule.uses_attempt:
            return jetpack.fail(claim, text, run.settings.backoff)
        case Move.RETRY:
            return jetpack.hand_back(claim, text, result.conflicts, keep_change=rule.keeps_change)
        case Move.POSTPONE:
            return jetpack.release(claim, run.settings.pause)
        case Move.ASK if rule.uses_attempt:
            return jetpack.give_up(claim, text)
        case Move.ASK:
            return jetpack.ask(claim, text)
        case Move.AWAIT_REVIEW:
            return jetpack.await_review(claim, text)
        case Move.NONE:
            return jetpack.data.tasks.get(claim.task.id)
