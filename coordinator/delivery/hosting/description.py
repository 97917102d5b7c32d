"""The text of a pull request. It leads with what needs a look, and claims only what has been shown.

All words but jetpack's own are made inert, since a squash merge may turn this text into a commit message.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from coordinator.delivery.hosting import closing
from coordinator.git import commits, inert
from coordinator.proof.verdict import ONLY_PROSE
from coordinator.render.words import count, ending, size_words, spending
from coordinator.reports.flags import TESTS_WAITING, TaskFlag
from coordinator.reports.report import Report
from coordinator.reports.verdicts import Judged
from datalayer import Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.model import changes as rules
from datalayer.model.audits import Audit, AuditState
from datalayer.model.changes import NO_OUTPUT, ONLY_MERGES, Change, State, Verdict
from datalayer.model.records import Usage
from datalayer.tasks import audits, changes, rows

MOST_BYTES = 62_000  # GitHub takes 65,536 characters, and no character is less than a byte.
ROOM_TO_LOOK_AT, ROOM_FOR_OPEN, ROOM_FOR_ISSUES = 20_000, 4_000, 16_000
MOST_RESULT, LEAST_RESULT = 1000, 100
MOST_DETAIL, SHORT_TITLE = 300, 50
MOST_NAMED = 20
# The gravest come first, and any other kind comes where the empty name is.
ORDER_OF_FLAGS = (
    "secret",
    "rejected_code",
    TESTS_WAITING,
    "tests_changed",
    "check_changed",
    "stub",
    "",
    "unproved",
    "added_by_agent",
)
VERDICTS = {
    Verdict.PROVED: "proved by a test or check",
    Verdict.UNPROVED: "not proved",
    Verdict.TESTS_CHANGED: "changing old tests",
    None: "with no verdict",
}
NAMES = {Verdict.PROVED: "Proved", Verdict.UNPROVED: "Not proved", Verdict.TESTS_CHANGED: "Tests changed"}


class Entry(NamedTuple):
    """A task whose work the pull request holds."""

    id: str
    title: str
    judged: Judged | None = None
    results: Sequence[str] = ()
    """What its agents said, oldest first."""
    landings: int = 1

    @property
    def verdict(self) -> Verdict | None:
        return self.judged.evidence.verdict if self.judged and self.judged.evidence else None


class Contents(NamedTuple):
    entries: Sequence[Entry]
    check: str | None = None
    """The command that has passed on the branch."""
    flags: Sequence[TaskFlag] = ()
    notes: Sequence[str] = ()
    left_open: Sequence[Task] = ()
    audits: Sequence[Audit] = ()
    """The last of each plan that has had one."""
    closes: Sequence[str] = ()
    usage: Usage = Usage()


def of(
    store: Store,
    report: Report,
    plans: Collection[str],
    tasks: Sequence[Task],
    undelivered: Collection[str],
    check: str | None,
    notes: Sequence[str],
    repo: str | None,
) -> str:
    """`tasks` are all those whose code the pull request holds, and `undelivered` those whose code is neither there
    nor in its base. `repo` is the full name of the repository that it is for."""
    delivered = {task.id for task in tasks}

    def read(tx: Transaction) -> Contents:
        items = [task for plan in rows.get_all(tx, sorted(plans)).values() for task in rows.subtree(tx, plan)]
        leaves = [task for task in items if task.claimable]
        # Tasks that changed nothing have no commit, but they have flags and a cost.
        counted = delivered | {task.id for task in leaves if task.status == "completed" and not task.commit}
        own = changes.by_task(tx, "org = :org")
        audited = [audit for plan in sorted(plans) for audit in audits.of(tx, plan) if not audit.group]
        spent = [usage for id, usage in report.by_task.items() if id in counted]
        entries = [_entry(task, report.changes, own.get(task.id, [])) for task in tasks]
        for task in leaves:
            if task.id not in delivered and task.id in counted and _is_carried(own.get(task.id, [])):
                entries.append(Entry(task.id, task.title, report.changes.get(task.id), [task.result or ""]))
        unfinished = {*undelivered, *(flag.id for flag in report.flags if flag.kind == TESTS_WAITING)}
        return Contents(
            entries=entries,
            check=check,
            flags=[flag for flag in report.flags if flag.id in counted],
            notes=notes,
            left_open=[task for task in leaves if not task.closed],
            audits=list({audit.plan: audit for audit in audited}.values()),
            closes=closing.references(tx, plans, delivered, unfinished, repo),
            usage=Usage.total([*spent, *(audit.usage for audit in audited)]),
        )

    return text_of(store.read(read))


def _is_carried(own: Sequence[Change]) -> bool:
    """Whether a task's tests have landed in another task's commit."""
    last = rules.last_work(own)
    return last is not None and last.state is State.CARRIED


def _entry(task: Task, judged: Mapping[str, Judged], own: Sequence[Change]) -> Entry:
    landed = rules.on_branch(own)
    if own and not landed and rules.last_landed(own):
        return Entry(task.id, f"Revert: {task.title}")
    results = [result for change in landed for result in commits.results_up_to(own, change)]
    latest = judged.get(task.id)
    # A verdict on a change that has not landed says nothing about this branch.
    return Entry(
        task.id, task.title, latest if latest and latest.landed else None, results or [task.result or ""], len(landed)
    )


def text_of(contents: Contents) -> str:
    parts = []
    if doubts := list(_doubts(contents)):
        parts += ["## Look at", _listed(doubts, ROOM_TO_LOOK_AT)]
    parts += ["## What was shown", _summary(contents)]
    if contents.left_open:
        lines = [f"- {task.id}: {inert.span(task.title)}" for task in contents.left_open]
        parts += ["## Still open", _listed(lines, ROOM_FOR_OPEN)]
    if contents.closes:
        parts += ["## Issues", _listed([f"- Closes {issue}" for issue in contents.closes], ROOM_FOR_ISSUES)]
    if contents.entries:
        parts.append("## Tasks")
        parts.append(_tasks(contents.entries, MOST_BYTES - _size("\n\n".join(parts))))
    return "\n\n".join(parts) + "\n"


def _doubts(contents: Contents) -> Iterator[str]:
    if not contents.check:
        yield "- No check was run on this branch."
    for audit in contents.audits:
        if audit.state in (AuditState.GAPS, AuditState.FOR_PERSON):
            yield f"- The last audit of {audit.plan} did not pass: {inert.span(audit.said, 2 * MOST_DETAIL)}"
    for note in dict.fromkeys(contents.notes):
        yield f"- {inert.span(note, 2 * MOST_DETAIL)}"
    flagged = {(flag.id, flag.kind) for flag in contents.flags}
    flags = list(contents.flags)
    for entry in contents.entries:
        shown = entry.judged.evidence if entry.judged else None
        if shown and shown.verdict is Verdict.TESTS_CHANGED and (entry.id, shown.verdict) not in flagged:
            flags.append(TaskFlag(entry.id, shown.verdict.value, shown.detail))
    titles = {entry.id: f" ({inert.span(entry.title, SHORT_TITLE)})" for entry in contents.entries}
    for id, kind, detail in sorted(flags, key=_gravity):
        yield f"- **{id}**{titles.get(id, '')}, {kind.replace('_', ' ')}: {inert.span(detail, MOST_DETAIL)}"
    unproved = [it.id for it in contents.entries if _lacks_proof(it) and (it.id, it.verdict) not in flagged]
    if unproved:
        more = f", and {len(unproved) - MOST_NAMED:,} more" if len(unproved) > MOST_NAMED else ""
        yield f"- No test shows that these do what they should: {', '.join(unproved[:MOST_NAMED])}{more}."


def _lacks_proof(entry: Entry) -> bool:
    """Prose needs none, and neither does a merge."""
    shown = entry.judged.evidence if entry.judged else None
    return bool(shown and shown.verdict is Verdict.UNPROVED and shown.detail not in (ONLY_PROSE.shown, ONLY_MERGES))


def _gravity(flag: TaskFlag) -> int:
    return ORDER_OF_FLAGS.index(flag.kind if flag.kind in ORDER_OF_FLAGS else "")


def _summary(contents: Contents) -> str:
    verdicts = Counter(entry.verdict for entry in contents.entries)
    told = ", ".join(f"{verdicts[verdict]:,} {words}" for verdict, words in VERDICTS.items() if verdicts[verdict])
    sentences = [count(len(contents.entries), "task") + (f": {told}." if told else ".")]
    if contents.check:
        sentences.append(f"The check {inert.code(inert.line(contents.check, MOST_DETAIL))} passed on this branch.")
    if contents.audits and not contents.left_open and all(it.state is AuditState.PASSED for it in contents.audits):
        sentences.append("An agent read the change against the plan, and reported no gap.")
    if spent := spending(contents.usage):
        sentences.append(f"Cost: {spent}.")
    return " ".join(sentences)


def _tasks(entries: Sequence[Entry], room: int) -> str:
    """Every task's verdict comes before any task's result."""
    lines = list(map(_line, entries))
    left = room - sum(_size(line) + 2 for line in lines)
    if left < 0:
        return _listed([f"- {_short_line(entry)}" for entry in entries], room)
    parts = []
    for position, (entry, line) in enumerate(zip(entries, lines, strict=True)):
        said = _said(entry, left // (len(entries) - position))
        left -= _size(said)
        parts.append(line + said)
    return "\n\n".join(parts)


def _line(entry: Entry) -> str:
    judged = entry.judged
    heading = f"**{entry.id}:** {inert.span(entry.title)}"
    if judged and judged.size:
        summed = f", summed over {entry.landings} changes" if entry.landings > 1 else ""
        heading += f" ({size_words(judged.size)}{summed})"
    if not (judged and judged.evidence):
        return f"{heading}\nNo verdict."
    verdict, detail = judged.evidence
    which = " (its last change)" if entry.landings > 1 else ""
    reason = f": {inert.span(detail.rstrip('.'), MOST_DETAIL)}" if detail else ""
    return f"{heading}\n{NAMES[verdict]}{which}{reason}."


def _short_line(entry: Entry) -> str:
    verdict = NAMES[entry.verdict] if entry.verdict else "No verdict"
    return f"{entry.id}: {inert.span(entry.title, SHORT_TITLE)}. {verdict}."


def _said(entry: Entry, room: int) -> str:
    """As much of its agent's words, and of its reviewer's where there is doubt, as fits in so many bytes."""
    review = entry.judged.review if entry.judged and entry.judged.in_doubt else None
    most = min(MOST_RESULT, room)
    while most >= LEAST_RESULT:
        share = max(most // len(entry.results or [""]), LEAST_RESULT // 2)
        words = commits.as_a_whole([ending(inert.visible(result), share) for result in entry.results])
        quoted = [] if words == NO_OUTPUT else [("Its agent said:", words)]
        if review:
            quoted.append((f"{review.heading}:", ending(inert.visible(review.said), most // 2)))
        text = "".join(f"\n{label}\n\n{inert.block(said)}\n" for label, said in quoted if said.strip()).rstrip()
        if _size(text) <= room:
            return text
        most = most * 2 // 3
    return ""


def _listed(lines: Sequence[str], room: int) -> str:
    """Whole lines, for as long as they fit in so many bytes."""
    kept: list[str] = []
    for line in lines:
        room -= _size(line) + 1
        if room < 0:
            return "\n".join([*kept, f"- and {len(lines) - len(kept):,} more, which `jetpack report` lists"])
        kept.append(line)
    return "\n".join(kept)


def _size(text: str) -> int:
    return len(text.encode())
