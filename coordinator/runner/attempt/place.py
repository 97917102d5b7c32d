"""Chooses the slot for a job. A task goes back to its last one, since its agent's session knows that path."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from coordinator.checkouts import slots
from coordinator.checkouts.job_checkout import JobCheckout, with_work
from coordinator.runner.attempt import capture
from coordinator.runner.attempt.waiting import HANDOVER_SECONDS, LOOK_SECONDS
from coordinator.runner.context import Attempt, Run
from datalayer import Invalid, NotFound
from datalayer.model.records import Usage

RESUME_ANYWHERE = ("claude", "codex")
"""The other agents find a session only from the folder that it began in."""
MOST_RESERVED_FOR_A_WORKER = 3
MOVED = "\n# Another folder\n\nYour checkout is now {path}. Any other that you have worked in is no longer yours.\n"


def take(run: Run, attempt: Attempt) -> tuple[JobCheckout, bool]:
    """Returns a checkout with its lock held, and whether the task's last job may have been elsewhere."""
    source = run.landing.source
    note = source.root / slots.LAST_SLOTS / attempt.task.id
    note.parent.mkdir(exist_ok=True)
    last, _ = _read(note)
    checkout = _if_free(JobCheckout(source, last)) if last else None
    if not checkout:
        checkout = slots.take(partial(JobCheckout, source), "job", _reserved(run, note.parent))
    if attempt.crew.preset:
        with suppress(OSError):  # Without it, the next attempt only begins a new session.
            note.write_text(f"{checkout.folder.name} {attempt.crew.preset}")
    has_moved = checkout.folder.name != last and any(it.session for it in attempt.earlier)
    return checkout, has_moved


def save_earlier_work(run: Run, attempt: Attempt) -> None:
    """An earlier job of the task may still be saving its work, or have died before it could."""
    if attempt.record.number == 1:
        return
    for checkout, handover in with_work(run.landing.source):
        if not handover.attempt.startswith(f"{attempt.task.id}-"):
            continue
        try:
            is_abandoned = _await(checkout, handover.attempt)
            why = capture.clear(run.jetpack, checkout, run.screen()) if is_abandoned else None
            if why:
                run.journal.warn(why)
        finally:
            checkout.release()


def _await(checkout: JobCheckout, name: str) -> bool:
    """Whether that attempt's work is there with nobody to save it. A run that is suspended keeps its lock."""
    for _ in range(int(HANDOVER_SECONDS / LOOK_SECONDS)):
        is_ours = checkout.acquire(LOOK_SECONDS)
        handover = checkout.handover()
        is_there = bool(handover and handover.attempt == name)
        if is_ours or not is_there:
            return is_ours and is_there
    return False


def in_new_folder(attempt: Attempt) -> Attempt:
    """Without the sessions that its agent could not find from there."""
    if attempt.crew.preset in RESUME_ANYWHERE:
        return attempt
    return attempt._replace(earlier=[it._replace(session=None, session_usage=Usage()) for it in attempt.earlier])


def _if_free(checkout: JobCheckout) -> JobCheckout | None:
    is_ours = checkout.acquire(0)
    if is_ours and not checkout.handover():
        return checkout
    checkout.release()
    return None


def _read(note: Path) -> tuple[str, str]:
    """The slot of a task's last job, and its agent. Both are empty if that is not known."""
    with suppress(OSError, ValueError):
        slot, preset = note.read_text().split()
        return slot, preset
    return "", ""


def _reserved(run: Run, notes: Path) -> set[str]:
    """The slots that open tasks need in order to resume their sessions. The latest tasks come first."""
    found = []
    for note in notes.iterdir():
        with suppress(OSError, NotFound, Invalid):
            task = run.jetpack.data.tasks.get(note.name)
            slot, preset = _read(note)
            if task.closed:
                note.unlink()
            elif slot and preset not in RESUME_ANYWHERE:
                found.append((task.updated_at, slot))
    most = MOST_RESERVED_FOR_A_WORKER * run.settings.workers
    return {slot for _, slot in sorted(found, reverse=True)[:most]}
