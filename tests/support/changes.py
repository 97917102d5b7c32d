"""Makes, proposes and lands stored changes as a run does, but without git."""

from datalayer.model.changes import Change, Kind, State, text_digest
from datalayer.model.records import attempt_name

BRANCH = "jetpack/work"
BASE = "ba5e"


def make_change(jetpack, claim, commit="c0ffee", *, files=(), flags=(), result="done", **fields):
    """What the claim's job has left, not yet handed in. With no `commit`, it changes nothing."""
    task = claim.task
    attempt = jetpack.attempts(task.id)[-1]
    name = attempt_name(task.id, attempt.started_at)
    draft = Change(
        0, task.id, attempt.number, name, Kind.WORK, State.UNFINISHED, BRANCH, BASE, answers=text_digest(task)
    )
    draft = draft._replace(**fields)
    jetpack.record_attempt(claim, phase="capture", branch=draft.branch)
    change = jetpack.add_change(claim, draft)._replace(commit=commit or draft.base, result=result)
    jetpack.save_change(change, files, flags)
    return change


def propose_change(jetpack, claim, commit="c0ffee", *, needs=(), **fields):
    return jetpack.propose(claim, make_change(jetpack, claim, commit, **fields), needs)


def land_change(jetpack, claim, change):
    """Lands a change that waits. That completes its task, or for a revert hands it back to the agents."""
    commit = change.commit if change.has_files else None
    jetpack.begin_landing(claim, change, change.branch, None)
    jetpack.record_landing(change, commit)
    if change.kind is Kind.REVERT:
        return jetpack.hand_back(claim, "reverted", keep_change=False)
    return jetpack.complete_with_commit(claim, change.result, commit)


def land(jetpack, task_id, commit="c0ffee", *, agent="worker-1", **fields):
    """Takes a ready task all the way, and returns its change as it is stored."""
    claim = jetpack.claim(task_id, agent, gated=True)
    fields.setdefault("result", f"the result of {task_id}")
    land_change(jetpack, claim, propose_change(jetpack, claim, commit, **fields))
    return jetpack.changes(task_id)[-1]
