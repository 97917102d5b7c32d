"""Claims: granting a lease, checking that a caller holds it, and ending it."""

import os
from collections.abc import Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from datalayer.engine.transaction import Transaction
from datalayer.errors import Blocked, Contended, Held, IllegalTransition, LeaseLost
from datalayer.model import hierarchy, validation
from datalayer.model.records import Attempt, Claim, Proof, Task
from datalayer.model.terms import Terms
from datalayer.model.transitions import CLOSED
from datalayer.tasks import attempts, completion, lifecycle, readiness, rows, selection
from datalayer.tasks.completion import Authority
from datalayer.tasks.lifecycle import move

MAX_DOUBLINGS = 6
JITTER = 0.2

SEEN_EVERY_MILLIS = 60_000
SEEN = f"""
INSERT INTO sightings VALUES (:org, :agent, :terms, :now)
ON CONFLICT (org, agent, terms) DO UPDATE SET seen_at = :now WHERE sightings.seen_at <= :now - {SEEN_EVERY_MILLIS}"""
# Expiry is logged as "jetpack", and has replaced the note that this finds.
NOTE_BEFORE_EXPIRY = """
SELECT detail FROM events WHERE item_id = :id AND actor <> 'jetpack' AND detail <> ''
    AND kind IN ('failed', 'exhausted', 'asked', 'retried', 'released', 'rejected') ORDER BY id DESC LIMIT 1"""
# An attempt that has an ending has been through this before. A person's retry has given all attempts back.
STILL_CHARGED = """
SELECT 1 FROM attempts WHERE item_id = :id AND number = :number AND detail = :why AND ending IS NULL AND NOT EXISTS (
    SELECT 1 FROM events WHERE events.item_id = :id AND happened_at >= attempts.ended_at
        AND kind IN ('retried', 'rejected') AND actor <> 'jetpack'
)"""
SAY_TESTS_FIRST = "UPDATE changes SET tests_first = :said WHERE item_id = :id AND commit_id IS NULL"
FENCE = f"token, terms, {rows.TASK}"


class Hold(NamedTuple):
    """A task that the caller has been allowed to act on."""

    task: Task
    token: str | None
    terms: Terms
    authority: Authority


def note_sighting(tx: Transaction, terms: Terms) -> None:
    if tx.is_due((tx.org, terms), SEEN_EVERY_MILLIS):
        tx.run(SEEN, agent=terms.agent, terms=terms.dump())


def take_best(tx: Transaction, terms: Terms, token: str | None = None) -> Claim | None:
    task = selection.best(tx, terms)
    if task is None and tx.mode == "shared":
        raise Contended  # Locked rows were skipped, so only the exclusive lock can prove that none is left.
    note_sighting(tx, terms)
    return _grant(tx, task, terms, token) if task else None


def take(tx: Transaction, task_id: str, terms: Terms) -> Claim:
    task = rows.get(tx, task_id)
    selection.require_ready(task)
    terms = terms._replace(lane=task.lane)
    selection.require_suited(tx, task, terms)
    note_sighting(tx, terms)
    return _grant(tx, task, terms, None)


def take_pending_change(tx: Transaction, task_id: str, terms: Terms) -> Claim | None:
    """For a run, which needs no agent to land or revert it. None if it cannot be taken now."""
    task = rows.get(tx, task_id)
    is_free = task.pending_change and task.status == "ready" and not selection.file_holder(tx, task)
    return _grant(tx, task, terms, None) if is_free else None


def take_ahead(tx: Transaction, task: Task, terms: Terms, after: Sequence[str]) -> Claim:
    """For a task that `ahead.best` has offered."""
    return _grant(tx, task, terms, None, "claimed_ahead", f"on top of {', '.join(after)}")


def take_after(tx: Transaction, hold: Hold, *, repeated: bool) -> Claim | None:
    """Claim the next task on the same terms. The new token begins with the second half of the old one, so a caller that
    lost the reply and repeats the call finds the same claim instead of taking a second task."""
    prefix = (hold.token or _new_token())[16:]
    if repeated and hold.token:
        mine = "lease_until IS NOT NULL AND substr(token, 1, 16) = :prefix"
        for token, *row in tx.rows(f"SELECT token, {rows.TASK} FROM items WHERE {mine}", prefix=prefix):
            return _claim(rows.to_task(row), token)
    return take_best(tx, hold.terms, prefix + _new_token()[:16])


def _new_token() -> str:
    return os.urandom(16).hex()


def _grant(tx: Transaction, task: Task, terms: Terms, token: str | None, name: str = "claimed", why: str = "") -> Claim:
    tx.actor = terms.agent
    token = token or _new_token()
    if task.result:  # Clear any result that an earlier gated claim reported.
        rows.change(tx, [task], result=None)
    move(tx, [task], name, why, token=token, terms=terms.dump(), claimed_at=tx.now, **_lease_columns(tx, terms))
    return _claim(task, token)


def _lease_columns(tx: Transaction, terms: Terms) -> dict[str, Any]:
    return {"assigned_agent": terms.agent, "lease_until": tx.now + timedelta(seconds=terms.lease_seconds)}


def _claim(task: Task, token: str) -> Claim:
    return Claim(task, token, f"{task.title}\n\n{task.description}".strip())


def prove(tx: Transaction, claim: Claim | Proof, *, completing: bool = False) -> Hold:
    """Check that the caller may act on a task: it holds it, or forces. When `completing`, it may also have completed
    the task already, or the task may be ready and held by nobody."""
    proof = claim if isinstance(claim, Proof) else Proof(claim.task.id, claim.task.assigned_agent, claim.token)
    token, stored_terms, *row = rows.row_of(tx, proof.task_id, FENCE, lock=True)
    task = rows.to_task(row)
    if not (proof.token and stored_terms):  # A task split since the claim raises `LeaseLost` below.
        hierarchy.require_leaf(task)
    tx.actor = validation.line(proof.agent, "agent's name") if proof.agent else tx.actor
    terms = Terms.load(stored_terms) if token else None
    is_holder = terms and (proof.token == token if proof.token else _is_same_caller(terms, proof.bearer, tx.actor))
    if terms and is_holder and _has_only_expired(tx, task):
        _resume(tx, task, terms)
    if terms and is_holder and (task.held or (completing and task.closed)):
        tx.actor = terms.agent
        note_sighting(tx, terms)
        if isinstance(claim, Claim):
            return Hold(task, token, terms, "claim")
        return Hold(task, token, terms, "force" if proof.force else "holder")
    if proof.force:
        tx.log(
            task.id,
            "forced",
            f"over the claim of {task.assigned_agent}" if task.held else f"while {task.status}",
        )
    elif proof.token or not (completing and task.status == "ready"):
        raise _refusal(tx, task, proof)
    return Hold(task, None, Terms(tx.actor, lane=task.lane), "force" if proof.force else "none")


def _is_same_caller(terms: Terms, bearer: str | None, agent: str) -> bool:
    """Whether the caller is the holder. Names can be forged, so an API token, if there is one, decides."""
    return bearer == terms.bearer if bearer else agent == terms.agent


def _has_only_expired(tx: Transaction, task: Task) -> bool:
    """Whether a task that still has a token is held by nobody, and could be claimed now."""
    return task.status in ("ready", "failed") and not task.blockers and not selection.file_holder(tx, task)


def _resume(tx: Transaction, task: Task, terms: Terms) -> None:
    """Restore an expired lease, and refund its attempt."""
    tx.actor = terms.agent
    note = next(iter(tx.column(NOTE_BEFORE_EXPIRY, id=task.id)), None)
    move(tx, [task], "resumed", attempts=max(task.attempts - 1, 0), note=note, **_lease_columns(tx, terms))


def _refusal(tx: Transaction, task: Task, proof: Proof) -> Exception:
    state: str = task.status if task.claimable else "a group"
    if task.held:
        state = f"held by {task.assigned_agent}"
    claimed_before = "SELECT 1 FROM events WHERE item_id = :id AND kind IN :kinds AND actor = :agent LIMIT 1"
    if proof.token or tx.rows(claimed_before, id=task.id, agent=tx.actor, kinds=["claimed", "claimed_ahead"]):
        return LeaseLost(f"your lease on {task.id} is lost: it is now {state}. Stop work and claim again")
    if task.held:
        return Held(f"{task.id} is {state}, not by {tx.actor}. Give the claim's --token, or use --force")
    if task.status == "blocked":
        return Blocked(f"{task.id} is blocked. See what it waits for with: jetpack why {task.id}, or use --force")
    return IllegalTransition(f"{task.id} is {state}, and nobody holds it. Claim it first, or use --force")


def start(tx: Transaction, task: Task, log: str) -> None:
    move(tx, [task], "started", log)
    if log:
        attempts.record(tx, task.id, log=log)


def renew(tx: Transaction, hold: Hold, lease: timedelta | None) -> None:
    if not hold.task.held:
        raise IllegalTransition(f"{hold.task.id} is {hold.task.status}, so it has no lease to renew. Claim it")
    lease = lease or timedelta(seconds=hold.terms.lease_seconds)
    rows.change(tx, [hold.task], lease_until=tx.now + lease)
    tx.log(hold.task.id, "renewed")


def complete(tx: Transaction, claim: Claim | Proof, result: str, *, tests_first: bool = False) -> tuple[Hold, bool]:
    """Complete a task, or only store the result if a run must check it. The flag is true if it was done already."""
    readiness.look_ahead(tx, claim.task.id if isinstance(claim, Claim) else validation.item_id(claim.task_id))
    hold = prove(tx, claim, completing=True)
    task = hold.task
    if task.status == "completed":
        # With a token, this is a retry by the claim that completed the task, and changes nothing.
        if result != task.result and (hold.authority == "force" or not claim.token):
            _second_result(tx, hold, result)
        return hold, True
    if hold.terms.gated and hold.authority == "holder":
        rows.change(tx, [task], result=result)
        tx.run(SAY_TESTS_FIRST, id=task.id, said=int(tests_first))
        tx.log(task.id, "reported", completion.summary(result))
        return hold, False
    if hold.terms.gated and hold.authority == "force":
        tx.log(task.id, "forced", f"past the checks of {task.assigned_agent}")
    completion.complete(tx, [task], result, hold.authority, None if hold.token else tx.actor)
    return hold, False


def _second_result(tx: Transaction, hold: Hold, result: str) -> None:
    """Replace a completed task's result only if forced: it may come from another worker of the same name."""
    task = hold.task
    if hold.authority != "force":
        raise IllegalTransition(f"{task.id} is completed already, with another result. To replace that, use --force")
    tx.log(task.id, "edited", f"result, which was: {task.result}")
    rows.change(tx, [task], result=result)


def park(tx: Transaction, proof: Proof, question: str) -> Task:
    """Move a task to "needs_human". Proof is required only if the task is held or a token is given."""
    task = rows.get(tx, proof.task_id)
    if task.held or proof.token:
        task = prove(tx, proof).task
    move(tx, [task], "asked", question, note=question)
    return task


def release(tx: Transaction, task: Task, delay: timedelta | None) -> None:
    move(tx, [task], "released")
    if delay:
        move(tx, [task], "postponed", f"for {delay.total_seconds():g} s", not_before=tx.now + delay)


def fail(tx: Transaction, task: Task, reason: str, backoff: timedelta) -> None:
    values: dict[str, Any] = {"attempts": task.attempts + 1, "note": reason, "result": None}
    if lifecycle.out_of_attempts(task):
        move(tx, [task], "exhausted", reason, **values)
        return
    # Jitter keeps tasks that failed together from coming back together.
    jitter = 1 + JITTER * (int.from_bytes(os.urandom(2)) / 2**15 - 1)
    delay = backoff * 2 ** min(task.attempts, MAX_DOUBLINGS) * jitter
    move(tx, [task], "failed", reason, not_before=tx.now + delay, **values)


def ended_by(tx: Transaction, claim: Claim) -> str | None:
    """Who has ended this claim, if it can no longer be resumed."""
    token, status = rows.row_of(tx, claim.task.id, "token, status")
    if token == claim.token and status not in CLOSED:
        return None
    return str(tx.column("SELECT actor FROM events WHERE item_id = :id ORDER BY id DESC LIMIT 1", id=claim.task.id)[0])


def refund(tx: Transaction, before: Task, why: str) -> None:
    """Give back the attempts used since the task was as `before`, because their failure was not its fault."""
    task = rows.get(tx, before.id)
    if task.status in ("pending_retry", "failed"):
        move(tx, [task], "retried")
    if task.claimable and task.attempts > before.attempts:
        rows.change(tx, [task], attempts=before.attempts, note=before.note)
        attempts.note_refund(tx, before)
        tx.log(task.id, "refunded", why)


def refund_expiry(tx: Transaction, attempt: Attempt) -> None:
    """Give back the attempt that an expired lease has used, for a holder that turns out only to have been away."""
    why = lifecycle.lease_expired(attempt.agent)
    task = rows.get(tx, attempt.task_id)
    if not (task.attempts and tx.rows(STILL_CHARGED, id=task.id, number=attempt.number, why=why)):
        return
    caller = tx.actor
    tx.actor = "jetpack"
    if task.status == "failed":
        move(tx, [task], "retried")
    rows.change(tx, [task], attempts=task.attempts - 1)
    tx.log(task.id, "refunded", f"{attempt.agent} was only asleep or out of reach")
    tx.actor = caller
