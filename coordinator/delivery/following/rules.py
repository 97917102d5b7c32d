"""What a look at a pull request means: which tasks to add or withdraw, what to reply to, and how it stands.

It is pure. `look.py` gathers what it is given, and carries out what it decides.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from coordinator.github.model import Check, Comment, Overview, Result, Thread
from datalayer.registries.feedback import Cause, Feedback

ROUNDS = 3
MOST_CHECKS = 10
"""How many failed checks of one commit get a task. Where more fail, they have a common cause."""
FOR_PERSON = (Cause.BASE, Cause.UNMENDED)
OF_CHECKS = (Cause.CHECK, *FOR_PERSON)
MARK = re.compile(r"\s*<!-- jetpack answers (\S+) -->")


class Stage(Enum):
    """How far a task has come."""

    UNTOUCHED = auto()
    """It is open, and no agent has had it."""
    OPEN = auto()
    PARKED = auto()
    """An agent has had it, and it now waits for a person."""
    UNDELIVERED = auto()
    DONE = auto()
    DROPPED = auto()


class Checks(StrEnum):
    MISSING = "missing"
    PENDING = "pending"
    RED = "red"
    GREEN = "green"


class Known(NamedTuple):
    """A task that an earlier look has added."""

    record: Feedback
    stage: Stage

    @property
    def is_open(self) -> bool:
        return self.stage in (Stage.UNTOUCHED, Stage.OPEN, Stage.PARKED)


class Seen(NamedTuple):
    """What a look has read on GitHub."""

    overview: Overview
    checks: Sequence[Check] | None
    """None while GitHub still shows an older commit than the branch has."""
    threads: Sequence[Thread] = ()
    writers: Collection[str | None] = ()
    """Those who may give work."""
    failing_on_base: Collection[str] = ()


class Work(NamedTuple):
    """A task to add."""

    cause: Cause
    subject: str
    covers: tuple[str, ...]
    check: Check | None = None
    thread: Thread | None = None
    """Without the comments of those who may not give work."""
    review: Comment | None = None
    earlier: tuple[str, ...] = ()
    """The tasks that were added for the same subject."""


class Remark(NamedTuple):
    """A comment that gives no work, and is for the user to read."""

    comment: Comment
    thread: Thread | None = None


class Decision(NamedTuple):
    add: list[Work]
    withdraw: list[str]
    """Tasks that nobody has begun, and whose cause has gone."""
    reply: list[Feedback]
    settle: list[str]
    """Tasks that need no reply any more, or whose checks have passed."""
    remarks: list[Remark]
    checks: Checks


def mark(record: Feedback) -> str:
    """The first line of a reply. GitHub does not show it."""
    return f"<!-- jetpack answers {record.covers[-1]} -->"


def answered_by(comment: Comment) -> str | None:
    found = MARK.match(comment.body)
    return found[1] if found else None


def decide(seen: Seen, known: Sequence[Known]) -> Decision:
    checks = _standing(seen.checks, known)
    withdraw = [it.record.item_id for it in known if it.stage is Stage.UNTOUCHED and _has_gone(seen, it.record)]
    if seen.overview.state != "open":
        return Decision([], withdraw, [], [], [], checks)
    known = [it for it in known if it.record.item_id not in withdraw]
    answered = _answered(seen)
    reply = []
    settle = []
    for record, stage in known:
        if record.is_settled:
            continue
        if record.cause in OF_CHECKS:
            if checks is Checks.GREEN:
                settle.append(record.item_id)
        elif record.covers[-1] in answered or not _exists(seen, record):
            settle.append(record.item_id)
        elif stage is Stage.DONE:
            reply.append(record)
    add = [*_for_checks(seen, known), *_for_threads(seen, known, answered), *_for_reviews(seen, known, answered)]
    return Decision(add, withdraw, reply, settle, list(_remarks(seen)), checks)


# Checks


def _standing(checks: Sequence[Check] | None, known: Sequence[Known]) -> Checks:
    if checks is None:
        return Checks.PENDING
    results = {check.result for check in checks}
    if Result.PENDING in results:
        return Checks.PENDING
    if results & {Result.FAILED, Result.HALTED}:
        return Checks.RED
    # A quick check may pass before the one that failed last time has even been queued.
    awaited = {it.record.subject for it in known if it.record.cause in OF_CHECKS and not it.record.is_settled}
    if not checks or awaited - {check.full_name for check in checks}:
        return Checks.MISSING
    return Checks.GREEN


def _for_checks(seen: Seen, known: Sequence[Known]) -> list[Work]:
    head = seen.overview.head
    of_checks = [it for it in known if it.record.cause in OF_CHECKS]
    is_more_coming = any(it.stage is Stage.UNDELIVERED or (it.is_open and _is_for_agent(it)) for it in known)
    taken = {it.record.subject for it in of_checks if head in it.record.covers}
    found = []
    for check in seen.checks or ():
        name = check.full_name
        if check.result is not Result.FAILED or (name not in taken and len(taken) >= MOST_CHECKS):
            continue
        own = [it for it in of_checks if it.record.subject == name]
        cause = _cause(own, head, fails_on_base=check.name in seen.failing_on_base, is_more_coming=is_more_coming)
        if cause:
            earlier = tuple(it.record.item_id for it in own if not it.record.is_settled)
            found.append(Work(cause, name, (head,), check=check, earlier=earlier))
            taken.add(name)
    return found


def _is_for_agent(known: Known) -> bool:
    is_question = known.stage is Stage.UNTOUCHED and known.record.cause in FOR_PERSON
    return not is_question and known.stage is not Stage.PARKED


def _cause(own: Sequence[Known], head: str, *, fails_on_base: bool, is_more_coming: bool) -> Cause | None:
    """Why a check that has failed needs another task, if it does."""
    if any(it.is_open or it.stage is Stage.UNDELIVERED for it in own):
        return None
    on_head = [it for it in own if head in it.record.covers]
    if on_head:
        # Its agent has changed nothing, and another would be told no more. Other work may yet mend it.
        last = on_head[-1]
        has_given_up = last.record.cause is Cause.CHECK and last.stage is Stage.DONE and not is_more_coming
        return Cause.UNMENDED if has_given_up else None
    recent = [it for it in own if not it.record.is_settled]
    if recent and recent[-1].stage is Stage.DROPPED and recent[-1].record.cause in FOR_PERSON:
        return None  # The user has chosen to leave it red.
    if fails_on_base:
        return Cause.BASE
    return Cause.UNMENDED if len(recent) >= ROUNDS else Cause.CHECK


# Threads and reviews


def _answered(seen: Seen) -> set[str | None]:
    """Anybody can type the mark, so it counts only from those who could have been asked for the work."""
    comments = [*seen.overview.comments, *(comment for thread in seen.threads for comment in thread.comments)]
    return {answered_by(it) for it in comments if _is_reply(seen, it)}


def _is_reply(seen: Seen, comment: Comment) -> bool:
    return bool(answered_by(comment)) and (comment.is_mine or comment.author in seen.writers)


def _for_threads(seen: Seen, known: Sequence[Known], answered: Collection[str | None]) -> Iterator[Work]:
    for thread in seen.threads:
        if thread.is_resolved:
            continue
        own = [it.record for it in known if it.record.subject == thread.id]
        covered = {id for record in own for id in record.covers}
        trusted = tuple(it for it in thread.comments if it.author in seen.writers)
        new: list[str] = []
        for comment in trusted:
            if comment.id in answered:  # That reply was to all before it too.
                new.clear()
            elif comment.id not in covered and comment.body.strip() and not answered_by(comment):
                new.append(comment.id)
        if new:
            earlier = tuple(record.item_id for record in own)
            yield Work(Cause.THREAD, thread.id, tuple(new), thread=thread._replace(comments=trusted), earlier=earlier)


def requests_for_changes(seen: Seen) -> list[Comment]:
    """Those by writers that have not been dismissed, nor followed by the same person's approval."""
    standing: list[Comment] = []
    for comment, state in seen.overview.reviews:
        if state in ("APPROVED", "DISMISSED"):
            standing = [it for it in standing if it.author != comment.author]
        elif state == "CHANGES_REQUESTED" and comment.author in seen.writers:
            standing.append(comment)
    return standing


def _for_reviews(seen: Seen, known: Sequence[Known], answered: Collection[str | None]) -> Iterator[Work]:
    """A request with no words of its own has them in its threads."""
    covered = {it.record.subject for it in known}
    for review in requests_for_changes(seen):
        if review.body.strip() and review.id not in covered and review.id not in answered:
            yield Work(Cause.REVIEW, review.id, (review.id,), review=review)


def _remarks(seen: Seen) -> Iterator[Remark]:
    for thread in seen.threads:
        for comment in thread.comments:
            if not thread.is_resolved and comment.author not in seen.writers and not _is_reply(seen, comment):
                yield Remark(comment, thread)
    for comment, state in seen.overview.reviews:
        is_by_writer = comment.author in seen.writers
        if comment.body.strip() and (state == "COMMENTED" or (state == "CHANGES_REQUESTED" and not is_by_writer)):
            yield Remark(comment)
    for comment in seen.overview.comments:
        if not comment.is_mine and not _is_reply(seen, comment):
            yield Remark(comment)


# What has gone


def _exists(seen: Seen, record: Feedback) -> bool:
    return record.cause is Cause.REVIEW or any(thread.id == record.subject for thread in seen.threads)


def _has_gone(seen: Seen, record: Feedback) -> bool:
    if seen.overview.state != "open":
        return True
    if record.cause is Cause.REVIEW:
        return all(review.id != record.subject for review in requests_for_changes(seen))
    if record.cause is Cause.THREAD:
        open_threads = (thread for thread in seen.threads if not thread.is_resolved)
        return not any(comment.id in record.covers for thread in open_threads for comment in thread.comments)
    for check in seen.checks or ():
        if check.full_name == record.subject:
            is_ours_now = check.result is Result.FAILED and check.name not in seen.failing_on_base
            return check.result is Result.PASSED or (record.cause is Cause.BASE and is_ours_now)
    return False
