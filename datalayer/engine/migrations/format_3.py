"""Stores changes, their evidence and their flags, which format 2 left to be inferred from attempts and events.

It spells out the formats that it reads and writes, because the rest of the code moves on and this must not.
"""

import hashlib
import json
import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from math import inf
from typing import Any, NamedTuple

from datalayer.engine.drivers.base import Driver, Row, Rows

TASKS_PER_READ = 200
CHANGE: dict[str, Any] = {
    "id": None, "item_id": None, "attempt": None, "name": None, "kind": "work", "state": "unfinished", "branch": None,
    "base": "", "commit_id": "", "started_from": None, "answers": None, "result": None, "unresolved": "[]",
    "needs": "[]", "landed_at": None, "landed_as": None, "reverted": 0,
}  # fmt: skip
EVIDENCE = ("change_id", "number", "kind", "scope", "digest", "tree", "passed", "detail", "found_at")
FLAG = ("item_id", "number", "change_id", "cause_id", "kind", "why", "paths", "raised_at")
REVIEW = json.dumps([{"kind": "review", "scope": "task", "digest": "human"}])
HANDED_IN = ("check", "review", "land")
INTERRUPTED = ("released", "expired", None)
# Format 3 works these out when it reports, or they were about linked worktrees.
DROPPED_FLAGS = ("no_change", "stash_restored")
# These are about the task, and not about one of its changes.
TASK_FLAGS = ("built_on_rejected", "tools_refused", "work_kept")
ABOUT_ORDER = re.compile(r"no order is given|but both change|is not in this file|these waves|would be a cycle")

Record = dict[str, Any]


class Item(NamedTuple):
    id: str
    title: str
    description: str
    status: str
    pending_change: str | None
    assignee: str


class Attempt(NamedTuple):
    number: int
    agent: str
    started_at: int
    ended_at: int | None
    phase: str | None
    outcome: str | None
    commit: str | None
    branch: str | None
    files: str | None
    log: str | None


class Event(NamedTuple):
    time: int
    actor: str
    kind: str
    detail: str


History = tuple[Item, list[Attempt], list[Event]]


def _histories(driver: Driver) -> Iterator[list[History]]:
    """Of each task that a run has worked on or flagged. It reads a few at a time, as a server may cap its replies."""
    wanted = """SELECT id, title, description, status, pending_change, assignee FROM items WHERE id > :after AND (
        EXISTS (SELECT 1 FROM attempts WHERE item_id = items.id AND branch IS NOT NULL)
        OR EXISTS (SELECT 1 FROM attempts WHERE item_id = items.id AND phase IS NULL AND log IS NOT NULL)
        OR EXISTS (SELECT 1 FROM events WHERE item_id = items.id AND kind = 'flagged'))"""
    # A lease that expires in a task's last attempt is logged as "exhausted", though nothing has failed.
    outcome = """CASE WHEN phase IS NULL AND outcome = 'exhausted' AND substr(detail, 1, 13) = 'the lease of '
        THEN 'expired' ELSE outcome END"""
    attempts_sql = f"""SELECT item_id, number, agent, started_at, ended_at, phase, {outcome},
        commit_id, branch, files, log
        FROM attempts WHERE item_id > :after AND item_id <= :last ORDER BY number"""
    events_sql = """SELECT item_id, happened_at, actor, kind, substr(detail, 1, 2000) FROM events
        WHERE item_id > :after AND item_id <= :last
            AND kind IN ('flagged', 'rejected', 'interrupted', 'edited', 'forced')
        ORDER BY id"""
    after = ""
    while items := driver.send([(f"{wanted} ORDER BY id LIMIT {TASKS_PER_READ}", {"after": after})]):
        bounds = {"after": after, "last": items[-1][0]}
        attempts = _by_item(driver.send([(attempts_sql, bounds)]))
        events = _by_item(driver.send([(events_sql, bounds)]))
        yield [
            (item, list(map(Attempt._make, attempts[item.id])), list(map(Event._make, events[item.id])))
            for item in map(Item._make, items)
        ]
        after = items[-1][0]


def _by_item(rows: list[Row]) -> dict[str, list[list[Any]]]:
    found = defaultdict(list)
    for item_id, *rest in rows:
        found[item_id].append(rest)
    return found


class Marks:
    """What a task's events say about its attempts. A task may have thousands of each."""

    def __init__(self, events: list[Event]) -> None:
        self.rejections = sorted(event.time for event in events if event.kind == "rejected")
        self.forced = {event.time for event in events if event.kind == "forced"}
        sent_back = (event.time for event in events if event.kind in ("rejected", "interrupted"))
        self._sent_back = max(sent_back, default=-inf)
        edits = sorted((event for event in events if _changes_text(event)), reverse=True)
        by_others = [edit for edit in edits if edit.actor != edits[0].actor]
        self._last_edits = edits[:1] + by_others[:1]  # An agent's own edit does not count, so one is not enough.

    def outdate(self, attempt: Attempt) -> bool:
        edits = (edit.time for edit in self._last_edits if edit.actor != attempt.agent)
        return max([self._sent_back, *edits]) >= attempt.started_at

    def has_rejection(self, start: float, end: float) -> bool:
        return bisect_left(self.rejections, start) < bisect_left(self.rejections, end)


def _changes_text(event: Event) -> bool:
    fields = event.detail.partition(" (")[0].split(", ")
    return event.kind == "edited" and ("title" in fields or "description" in fields)


@dataclass
class Reach:
    """A landing or a rejection affects all of a task's changes up to then. Each number is how many that is."""

    replaced: int = 0
    rejected: int = 0
    rejected_on_branch: int = 0
    reverted: int = 0
    reverted_and_redone: int = 0
    completed_without_branch: int = 0

    def land(self, made: list[Record]) -> None:
        if made[-1]["kind"] == "revert":
            self.reverted = len(made)
            return
        self.replaced = len(made) - 1
        self.reverted_and_redone = self.reverted
        self.rejected_on_branch = 0  # The new work has put right what it went on from.

    def apply(self, made: list[Record]) -> None:
        for position, change in enumerate(made):
            if change["landed_at"] is None:
                change["state"] = self._state_off_branch(change, position)
            elif change["kind"] == "work":
                change["reverted"] = int(bool(change["landed_as"]) and position < self.reverted)
                change["state"] = self._state_after_landing(change, position)

    def _state_off_branch(self, change: Record, position: int) -> str:
        if position < self.replaced or (not change["branch"] and position < self.completed_without_branch):
            return "replaced"
        return "rejected" if change["kind"] == "work" and position < self.rejected else "unfinished"

    def _state_after_landing(self, change: Record, position: int) -> str:
        if change["reverted"]:
            return "replaced" if position < self.reverted_and_redone else "rejected"
        if not change["landed_as"] and position < min(self.replaced, self.rejected):
            return "replaced"
        return "rejected" if position < self.rejected_on_branch else "landed"


def _is_of_format_1_run(item: Item, attempt: Attempt) -> bool:
    """Format 1 recorded no stage and no branch, nor whether a run had worktrees. Only git can tell what it left."""
    return not attempt.phase and (attempt.log or "").endswith(f"/{item.id}-{attempt.started_at}.log")


def _change(item: Item, attempt: Attempt, marks: Marks, id: int) -> Record:
    change = CHANGE | {"id": id, "item_id": item.id, "attempt": attempt.number, "branch": attempt.branch or ""}
    change["name"] = f"{item.id}-{attempt.started_at}"
    if attempt.phase in ("revert", "reverted"):
        return change | {"kind": "revert", "name": f"revert-{change['name']}"}
    change["commit_id"] = attempt.commit or ""
    if attempt.branch and not attempt.commit and attempt.outcome in (None, "expired"):
        change["commit_id"] = None  # No run has saved its work, and its branch only marks where its job began.
    if attempt.commit and attempt.files == "[]":
        change["base"] = attempt.commit
    if (attempt.commit or attempt.outcome in INTERRUPTED) and not marks.outdate(attempt):
        text = f"{item.title}\0{item.description}".encode(errors="surrogatepass")
        change["answers"] = hashlib.sha256(text).hexdigest()[:16]
    return change


def _has_landed(attempt: Attempt, marks: Marks) -> bool:
    """An attempt that found the work on the branch already has no stage of its own, and completed the one before."""
    if attempt.phase == "reverted":
        return True
    if attempt.outcome != "completed" or not attempt.branch:
        return False
    return bool(attempt.commit) or (attempt.phase == "land" and attempt.ended_at not in marks.forced)


def _is_handed_in(attempt: Attempt | None, outcomes: tuple[str | None, ...]) -> bool:
    return bool(attempt and attempt.commit and attempt.phase in HANDED_IN and attempt.outcome in outcomes)


def _changes(item: Item, attempts: list[Attempt], events: list[Event], first_id: int) -> list[Record]:
    made: list[Record] = []
    marks = Marks(events)
    reach = Reach()
    last: Attempt | None = None  # The attempt that made the last change, until that has landed.
    ends = [*(attempt.started_at for attempt in attempts[1:]), inf]
    for attempt, following in zip(attempts, ends, strict=False):
        if (attempt.branch and attempt.phase not in (None, "prepare")) or _is_of_format_1_run(item, attempt):
            change = _change(item, attempt, marks, first_id + len(made))
            if last and last.commit and last.commit == attempt.commit:  # It took that work over, on a new branch.
                change["started_from"] = made[-1]["id"]
            made.append(change)
            last = attempt
        if attempt.outcome == "completed" and not attempt.branch:
            reach.completed_without_branch = len(made)
        if made and _has_landed(attempt, marks):
            made[-1].update(state="landed", landed_at=attempt.ended_at or attempt.started_at, landed_as=attempt.commit)
            made[-1]["branch"] = made[-1]["branch"] or attempt.branch
            reach.land(made)
            last = None
        if marks.has_rejection(attempt.started_at, following):
            # Rejecting a change that waits says nothing about what the task landed before.
            was_waiting = _is_handed_in(last, (*INTERRUPTED, "asked")) and reach.rejected < len(made)
            if item.pending_change == "revert" or not was_waiting:
                reach.rejected_on_branch = len(made)
            reach.rejected = len(made)
        elif attempt.phase == "rejected":
            reach.rejected = len(made)
    reach.apply(made)
    if last and made[-1]["kind"] == "work":
        _let_wait(item, last, attempts[last.number :], made[-1])
    return made


def _let_wait(item: Item, attempt: Attempt, later: list[Attempt], change: Record) -> None:
    if item.pending_change == "review":
        change.update(state="proposed", needs=REVIEW)
    elif item.pending_change == "approved":
        change.update(state="approved", needs=REVIEW)
    elif _is_handed_in(attempt, INTERRUPTED) and change["answers"] and _is_for_a_run(item, later):
        change.update(state="proposed", needs=REVIEW if attempt.phase == "review" else "[]")


def _is_for_a_run(item: Item, later: list[Attempt]) -> bool:
    """Format 2 let anyone claim a task whose run had ended before its change could land. It is then theirs."""
    is_queued = item.status in ("ready", "blocked", "claimed", "in_progress") and not item.pending_change
    return is_queued and item.assignee != "human" and all(attempt.branch for attempt in later)


def _why_and_paths(kind: str, detail: str) -> tuple[str, str]:
    """A flag ends when its paths are changed or deleted. Format 2 had them in its text."""
    if kind == "work_kept" and (found := re.search(r"(?:are in|moved to) (/.+/.+/.+)", detail)):
        return "this has work that could not be committed", json.dumps([found[1]])
    listed, _, why = detail.partition(": ")
    is_whole_list = why and not re.search(r", and [\d,]+ more$", listed)
    if kind in ("left_out", "setup_changes_included") and is_whole_list:
        return why, json.dumps(listed.split(", "))
    return detail, "[]"


def _landed_files(attempts: list[Attempt], before: int) -> list[str]:
    landed = (it for it in attempts if it.outcome == "completed" and it.commit and it.started_at <= before)
    return sorted({path for attempt in landed for path in json.loads(attempt.files or "[]")})


def _flags(item: Item, attempts: list[Attempt], events: list[Event], made: list[Record]) -> Iterator[Row]:
    started = {attempt.number: attempt.started_at for attempt in attempts}
    landed = [position for position, change in enumerate(made) if change["landed_at"] and change["kind"] == "work"]
    last_rejection = max((event.time for event in events if event.kind == "rejected"), default=0)
    for number, event in enumerate(events, 1):
        kind, _, detail = event.detail.partition(": ")
        if event.kind != "flagged" or kind in DROPPED_FLAGS:
            continue
        why, paths = _why_and_paths(kind, detail)
        if kind == "not_reverted":
            paths = json.dumps(_landed_files(attempts, event.time))
        if kind in TASK_FLAGS or not made:
            cause = re.search(r"builds on (\S+),", why) if kind == "built_on_rejected" else None
            if kind != "tools_refused" or event.time >= last_rejection:
                yield item.id, number, None, cause and cause[1], kind, why, paths, event.time
            continue
        position = max(bisect_right(made, event.time, key=lambda change: started[change["attempt"]]) - 1, 0)
        if kind != "not_reverted":
            # Later attempts went on from the flagged work, so the flag goes to the one that landed it, or to the last.
            heir = bisect_left(landed, position)
            position = landed[heir] if heir < len(landed) else len(made) - 1
        yield item.id, number, made[position]["id"], None, kind, why, paths, event.time


def _infer_changes(driver: Driver) -> None:
    count = 0
    for histories in _histories(driver):
        changes: list[Row] = []
        approvals: list[Row] = []
        flags: list[Row] = []
        for item, attempts, events in histories:
            made = _changes(item, attempts, events, count + 1)
            count += len(made)
            changes += [tuple(change.values()) for change in made]
            if made and made[-1]["state"] == "approved":
                approvals.append((made[-1]["id"], 1, "review", "task", "human", None, 1, "", attempts[-1].started_at))
            flags += _flags(item, attempts, events, made)
        for rows in (
            Rows("changes", tuple(CHANGE), changes),
            Rows("evidence", EVIDENCE, approvals),
            Rows("flags", FLAG, flags),
        ):
            if rows.values and (statements := driver.insert(rows)):
                driver.send(statements)


def _sort_doubts(driver: Driver) -> None:
    """Format 2 did not say what a doubt is about. Nobody has confirmed those about tasks."""
    for plan_id, text in driver.send([("SELECT plan_id, settings FROM sources", {})]):
        settings = json.loads(text)
        for doubt in settings.get("doubts", ()):
            doubt["about"] = "order" if ABOUT_ORDER.search(doubt["message"]) else "tasks"
            if doubt["about"] == "tasks":
                settings["unconfirmed"] = ["format 2"]
        if settings.get("doubts"):
            sql = "UPDATE sources SET settings = :settings WHERE plan_id = :id"
            driver.send([(sql, {"id": plan_id, "settings": json.dumps(settings)})])


STEPS = [
    """CREATE TABLE changes (
        id {int} PRIMARY KEY,
        item_id {text} NOT NULL,
        attempt {int} NOT NULL,
        name {text} NOT NULL,
        kind {text} NOT NULL,
        state {text} NOT NULL,
        branch {text} NOT NULL,
        base {text} NOT NULL,
        commit_id {text},
        started_from {int},
        answers {text},
        result {text},
        unresolved {text} NOT NULL,
        needs {text} NOT NULL,
        landed_at {int},
        landed_as {text},
        reverted {int} NOT NULL,
        size {text},
        verdict {text},
        shown {text},
        parents {text},
        tests_first {int} NOT NULL DEFAULT 0,
        carries {text} NOT NULL DEFAULT '[]',
        CONSTRAINT known_verdict CHECK (verdict IN ('proved', 'unproved', 'tests_changed')),
        CONSTRAINT known_kind CHECK (kind IN ('work', 'revert')),
        CONSTRAINT known_state CHECK (
            state IN ('unfinished', 'proposed', 'approved', 'rejected', 'landed', 'replaced')
            OR state IN ('tests_waiting', 'carried')
        ),
        CONSTRAINT waits_with_a_commit CHECK (commit_id IS NOT NULL OR state NOT IN ('proposed', 'approved')),
        CONSTRAINT landed_at_a_time CHECK (landed_at IS NOT NULL OR (state <> 'landed' AND landed_as IS NULL))
    )""",
    "CREATE INDEX changes_by_item ON changes (item_id, id)",
    "CREATE INDEX changes_tests_first ON changes (id) WHERE tests_first = 1",
    """CREATE TABLE evidence (
        change_id {int} NOT NULL,
        number {int} NOT NULL,
        kind {text} NOT NULL,
        scope {text} NOT NULL,
        digest {text} NOT NULL,
        tree {text},
        passed {int} NOT NULL,
        detail {text} NOT NULL,
        found_at {int} NOT NULL,
        PRIMARY KEY (change_id, number)
    ) {keyed}""",
    """CREATE TABLE flags (
        item_id {text} NOT NULL,
        number {int} NOT NULL,
        change_id {int},
        cause_id {text},
        kind {text} NOT NULL,
        why {text} NOT NULL,
        paths {text} NOT NULL,
        raised_at {int} NOT NULL,
        PRIMARY KEY (item_id, number)
    ) {keyed}""",
    """CREATE TABLE bases (
        item_id {text} PRIMARY KEY,
        ref {text} NOT NULL,
        branch {text} NOT NULL
    ) {keyed}""",
    """CREATE TABLE pull_requests (
        item_id {text} PRIMARY KEY,
        remote {text} NOT NULL,
        head {text} NOT NULL,
        base_remote {text} NOT NULL,
        base {text} NOT NULL,
        pushed {text} NOT NULL,
        url {text},
        number {int},
        state {text} NOT NULL,
        is_draft {int},
        CONSTRAINT known_request_state CHECK (state IN ('open', 'merged', 'closed'))
    ) {keyed}""",
    """CREATE TABLE merges (
        item_id {text} PRIMARY KEY,
        branch {text} NOT NULL,
        name {text} NOT NULL,
        commit_id {text} NOT NULL,
        since {text} NOT NULL,
        is_base {int} NOT NULL
    ) {keyed}""",
    """CREATE TABLE feedback (
        item_id {text} PRIMARY KEY,
        url {text} NOT NULL,
        cause {text} NOT NULL,
        subject {text} NOT NULL,
        covers {text} NOT NULL,
        is_settled {int} NOT NULL,
        sender {text},
        sending_at {int},
        CONSTRAINT known_cause CHECK (cause IN ('check', 'base', 'unmended', 'thread', 'review'))
    ) {keyed}""",
    _infer_changes,
    _sort_doubts,
    # The next load reads each file again, since what was sure may now be in doubt.
    "UPDATE sources SET last_reading = NULL",
    """UPDATE items SET pending_change = 'proposed'
    WHERE pending_change IS NULL AND id IN (SELECT item_id FROM changes WHERE state = 'proposed')""",
    # How a run ended an attempt. Format 2 wrote some of that in the place of the stage.
    "ALTER TABLE attempts ADD COLUMN ending {text}",
    "UPDATE attempts SET ending = 'idle' WHERE phase = 'screen' AND outcome = 'asked'",
    "UPDATE attempts SET ending = 'conflict', phase = 'check' WHERE phase = 'conflict'",
    "UPDATE attempts SET ending = 'rejected', phase = 'review' WHERE phase = 'rejected'",
    "UPDATE attempts SET ending = 'reverted', phase = 'land' WHERE phase = 'reverted'",
    "UPDATE attempts SET phase = 'check' WHERE phase = 'revert'",
    "ALTER TABLE items ADD COLUMN check_command {text}",
    "ALTER TABLE items ADD COLUMN tests {text}",
    "ALTER TABLE items ADD COLUMN model {text}",
    # A run's row now outlasts it.
    "ALTER TABLE runs ADD COLUMN repository {text}",
    "ALTER TABLE runs ADD COLUMN plan_id {text}",
    "ALTER TABLE runs ADD COLUMN pid {int}",
    "ALTER TABLE runs ADD COLUMN log {text}",
    "ALTER TABLE runs ADD COLUMN sandbox {text}",
    "ALTER TABLE runs ADD COLUMN ahead {int}",
    "ALTER TABLE runs ADD COLUMN pull_request {text}",
    "ALTER TABLE runs ADD COLUMN ended_at {int}",
    "ALTER TABLE runs ADD COLUMN ending {text}",
    "ALTER TABLE runs ADD COLUMN detail {text}",
    "ALTER TABLE runs ADD COLUMN limits {text}",
    "ALTER TABLE runs ADD COLUMN tests {text}",
    "ALTER TABLE runs ADD COLUMN spent {text}",
    # A run of format 2 deleted its row when it ended, and one that is still alive cannot go on.
    "UPDATE runs SET ended_at = seen_at, ending = 'died'",
    """CREATE TABLE looks (
        url {text} PRIMARY KEY,
        looked_at {int} NOT NULL,
        found {text} NOT NULL
    )""",
    "ALTER TABLE attempts ADD COLUMN last_words {text}",
    "ALTER TABLE attempts ADD COLUMN model {text}",
    "ALTER TABLE attempts ADD COLUMN refunded {int}",
    "ALTER TABLE sources ADD COLUMN goal {text}",
    "ALTER TABLE sources ADD COLUMN content {text}",
    """CREATE TABLE audits (
        plan_id {text} NOT NULL,
        number {int} NOT NULL,
        group_id {text},
        branch {text} NOT NULL,
        tree {text} NOT NULL,
        covers {text} NOT NULL,
        holder {text} NOT NULL,
        preset {text},
        log {text} NOT NULL,
        state {text} NOT NULL,
        said {text} NOT NULL,
        added {text} NOT NULL,
        usage {text} NOT NULL,
        started_at {int} NOT NULL,
        seen_at {int} NOT NULL,
        PRIMARY KEY (plan_id, number)
    ) {keyed}""",
    "CREATE INDEX top_groups ON items (org, status) WHERE parent_id IS NULL AND item_type <> 'task'",
]
