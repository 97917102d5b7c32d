"""The report in a terminal. What needs a decision comes first, and each long part is cut short."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence, Sized

from rich.cells import cell_len

from coordinator.cli.render.layout import Span, cuts_lines, fit, heading, paint, width, wrap
from coordinator.cli.render.views import run_links
from coordinator.cli.session import printable
from coordinator.git import merged
from coordinator.git.commits import branch_of
from coordinator.git.repository import Repository
from coordinator.render.evidence import audit_words, last_words, tally
from coordinator.render.runs import how_it_stands, went_wrong
from coordinator.render.words import count, dollars, ending, short, size_words, spending, stopped_by, verdict_words
from coordinator.reports.doubts import Doubt
from coordinator.reports.flags import TESTS_WAITING, TaskFlag
from coordinator.reports.progress import Stuck
from coordinator.reports.report import Report
from coordinator.reports.verdicts import Judged
from datalayer import Task
from datalayer.model.audits import Audit, AuditState
from datalayer.model.changes import Verdict
from datalayer.model.flags import named
from datalayer.model.transitions import OPEN
from datalayer.registries.runs import DIED, StoredRun

MOST_CHANGES, MOST_COMPLETED, MOST_WAITING, MOST_DOUBTS, MOST_PLANS = 40, 5, 4, 8, 3
MOST_DECISIONS = 10
MOST_FLAGS_OF_TASK = 4
LINES_OF_WORDS = 3
WIDEST_TITLE = 60
INDENT = ((" " * 4, ""),)
COLOURS = {Verdict.PROVED: "green", Verdict.UNPROVED: "yellow", Verdict.TESTS_CHANGED: "red"}


def report_lines(
    report: Report, repository: Repository | None, *, whole: bool = False, with_ending: bool = True
) -> Iterator[str]:
    """A run that prints its own report has said how it ended, and lists only the tasks that it has completed."""
    waiting = None if whole else MOST_WAITING
    plans = None if whole else MOST_PLANS
    run = report.run
    if run and with_ending and went_wrong(run):
        yield from _last_run(run)
    doubts = report.doubts()
    if report.needs_you:
        yield from heading("Needs you", count(len(report.needs_you), "task"))
    with_work = [stuck for stuck in report.needs_you if stuck.task.id in report.changes]
    decisions = None if whole else max(MOST_WAITING, min(len(with_work), MOST_DECISIONS))
    for stuck in report.needs_you[:decisions]:
        yield from _waiting(stuck, report, doubts.pop(stuck.task.id, None), whole=whole)
    yield from _more(report.needs_you, decisions)
    tests = report.waiting_tests()
    if tests:
        yield from heading("Tests that wait", count(len(tests), "task"))
    for id in list(tests)[:waiting]:
        yield from _doubt(doubts.pop(id, Doubt(id, [tests[id]], None)), whole=whole)
    yield from _more(tests, waiting)
    landed = [task for task in report.completed if task.id not in tests]
    yield from _completed(report._replace(completed=landed), "" if with_ending else " in this run", whole=whole)
    yield from _look_at(list(doubts.values()), whole=whole)
    yield from _not_on_branch(report, waiting)
    yield from _audits(report.audits, plans, whole=whole)
    yield from _cost(report, plans)
    if run and with_ending and not went_wrong(run):
        yield from _last_run(run)
    yield from heading("Next")
    for step in _next_steps(report, repository):
        yield f"  {step}"


def _last_run(run: StoredRun) -> Iterator[str]:
    yield from heading("Last run")
    yield from wrap((how_it_stands(run), "yellow" if went_wrong(run) else ""), lead=(("  ", ""),))
    yield from run_links(run)


def _completed(report: Report, when: str, *, whole: bool) -> Iterator[str]:
    if not report.completed:
        return
    branches = {change.task: change.branch for change in report.work.landed}
    landed_on = list(dict.fromkeys(branches[task.id] for task in report.completed if task.id in branches))
    title = f"Landed on {', '.join(landed_on)}" if landed_on else "Completed"
    judged = [report.changes[task.id] for task in report.completed if task.id in report.changes]
    total = count(len(report.completed), "task") + when
    yield from heading(title, f"{total}: {tally(judged)}" if tally(judged) else total)
    # Tasks that were only ticked have nothing to show, so a few of them are enough.
    most = None if whole else max(MOST_COMPLETED, min(len(judged), MOST_CHANGES))
    urgency = {it.id: 0 if it.in_doubt else 1 for it in judged}
    kept = set(sorted((task.id for task in report.completed), key=lambda id: urgency.get(id, 2))[:most])
    tasks = [task for task in report.completed if task.id in kept]
    yield from _table(tasks, [_cells(task, report, branches if len(landed_on) > 1 else {}) for task in tasks])
    yield from _more(report.completed, most)


def _cells(task: Task, report: Report, branches: Mapping[str, str]) -> list[Span]:
    judged = report.changes.get(task.id)
    shown = judged.evidence if judged else None
    cost = report.by_task[task.id].cost_usd if task.id in report.by_task else None
    return [
        (verdict_words(shown.verdict), COLOURS[shown.verdict]) if shown else ("", ""),
        (size_words(judged.size) if judged and judged.size else "", "dim"),
        (printable(branches.get(task.id, "")), "dim"),
        ((task.commit or "")[:7], "dim"),
        ("" if cost is None else dollars(cost), "dim"),
    ]


def _table(tasks: Sequence[Task], rows: Sequence[list[Span]]) -> Iterator[str]:
    """A line for each task, with its cells in columns after the title."""
    widths = [max(len(text) for text, _ in column) for column in zip(*rows, strict=True)]
    widest_id = max(len(task.id) for task in tasks)
    room = max(width() - widest_id - 4 - sum(cells + 2 for cells in widths if cells), 20)
    if not cuts_lines():
        room = max(room, WIDEST_TITLE)
    room = min(room, max(cell_len(printable(task.title)) for task in tasks))
    for task, cells in zip(tasks, rows, strict=True):
        padded = [
            paint(text, style) + " " * (size - len(text))
            for (text, style), size in zip(cells, widths, strict=True)
            if size
        ]
        yield "  ".join(["", paint(task.id.ljust(widest_id), "dim"), fit(task.title, room), *padded]).rstrip()


def _look_at(doubts: Sequence[Doubt], *, whole: bool) -> Iterator[str]:
    most = None if whole else MOST_DOUBTS
    if doubts:
        yield from heading("Look at", count(len(doubts), "task"))
    for doubt in doubts[:most]:
        yield from _doubt(doubt, whole=whole)
    yield from _more(doubts, most)


def _doubt(doubt: Doubt, *, whole: bool) -> Iterator[str]:
    id, flags, judged = doubt
    if judged and judged.in_doubt:
        yield _line(id, judged.title)
        yield from _flags(flags, INDENT, whole=whole)
        yield from _said(last_words(judged), whole=whole)
    else:
        yield from _flags(flags, ((f"  {id}  ", "dim"),), whole=whole)


def _flags(flags: Sequence[TaskFlag], lead: tuple[Span, ...], *, whole: bool) -> Iterator[str]:
    most = None if whole else MOST_FLAGS_OF_TASK
    for flag in flags[:most]:
        has_remedy = flag.kind == TESTS_WAITING
        yield from wrap((_cut(verdict_words(flag.kind, flag.detail), whole=whole or has_remedy), "yellow"), lead=lead)
    yield from _more(flags, most)


def _said(words: Sequence[tuple[str, str]], *, whole: bool) -> Iterator[str]:
    for who, text in words:
        yield from wrap((f"{who}: ", "dim"), _cut(text, whole=whole), lead=INDENT)


def _cut(text: str, *, whole: bool = False) -> str:
    text = re.sub(r"\s*\n\s*", "\n", text)
    return text if whole else ending(text, LINES_OF_WORDS * (width() - 14))


def _audits(audits: Sequence[Audit], most: int | None, *, whole: bool) -> Iterator[str]:
    if audits:
        yield from heading("Audit")
    for audit in sorted(audits, key=lambda audit: audit.state is AuditState.PASSED)[:most]:
        yield from wrap(audit_words(audit), lead=((f"  {audit.plan}  ", "dim"),))
        if audit.said.strip():
            yield from wrap(_cut(audit.said, whole=whole), lead=INDENT)
    yield from _more(audits, most)


def _not_on_branch(report: Report, most: int | None) -> Iterator[str]:
    """Changes that wait for a review are not listed again."""
    waiting = [change for change in report.work.waiting if change.task not in report.to_approve]
    lines = [_line(change.task, f"waits for a run to land it on {change.branch}") for change in waiting]
    lines += [_line(change.task, f"is kept on {branch_of(change)}") for change in report.work.not_landed]
    if lines:
        yield from heading("Not landed", count(len(lines), "change"))
    yield from lines[:most]
    yield from _more(lines, most)


def _line(id: str, text: str, aside: str = "", style: str = "") -> str:
    room = max(width() - len(id) - len(aside) - 6, 20)
    return f"  {paint(id, 'dim')}  {fit(text, room).rstrip()}  {paint(aside, style)}".rstrip()


def _more(listed: Sized, most: int | None) -> Iterator[str]:
    if most and len(listed) > most:
        yield paint(f"  and {len(listed) - most:,} more: jetpack report --all", "dim")


def _waiting(stuck: Stuck, report: Report, doubt: Doubt | None, *, whole: bool) -> Iterator[str]:
    task, reason, holds_back = stuck
    awaited = report.to_approve.get(task.id)
    id = short(task.id)
    judged = report.changes.get(task.id)
    if awaited == "no_change":
        reason = "changed nothing"
    if holds_back:
        reason += f"; holds back {holds_back:,}"
    yield _line(task.id, task.title, f"[{reason}]", "yellow")
    note = task.note if task.note and task.status != "ready" else ""
    if judged and awaited == "review":
        note = _without(note, judged.agent_said or "")  # Those words come below, under their author's name.
    note = _cut(note, whole=whole)
    flags = [flag for flag in (doubt.flags if doubt else []) if flag.detail not in note]
    if judged and awaited == "review":
        yield from _what_waits(judged, flags, note)
    yield from _flags(flags, INDENT, whole=whole)
    if note:
        yield from wrap(note, lead=INDENT)
    yield from _said(last_words(judged, note), whole=whole)
    remedies = {
        "review": f"jetpack diff {id}   jetpack approve {id}   jetpack reject {id} -r COMMENTS",
        "gate": f"jetpack approve {id}   jetpack reject {id} -r COMMENTS",
        "no_change": f"Accept that: jetpack approve {id}   Try again: jetpack retry {id} -r ADVICE",
        "needs_human": f"Answer: jetpack retry {id} -r ANSWER",
        "failed": f"See why: jetpack show {id}   Try again: jetpack retry {id} -r ADVICE",
    }
    if stopped_by(task.note):
        remedies["needs_human"] = f"Go on: jetpack retry {id} -r ADVICE   Or leave it: jetpack drop {id}"
    yield paint(f"    {remedies.get(awaited or task.status, f'Queue it: jetpack retry {id}')}", "dim")


def _without(text: str, other: str) -> str:
    """Without the paragraphs that the other text has."""
    theirs = {paragraph.strip() for paragraph in other.split("\n\n")}
    return "\n\n".join(paragraph for paragraph in text.split("\n\n") if paragraph.strip() not in theirs)


def _what_waits(judged: Judged, flags: Sequence[TaskFlag], note: str) -> Iterator[str]:
    """Its size, and its verdict unless a flag or the note below gives that."""
    facts = []
    if judged.evidence:
        verdict = judged.evidence.verdict
        is_told = any(flag.kind == verdict for flag in flags) or f"{verdict_words(verdict)}: " in note
        if not is_told:
            facts.append(paint(verdict_words(verdict), COLOURS[verdict]))
    if judged.size:
        facts.append(paint(size_words(judged.size), "dim"))
    if facts:
        yield f"    {'  '.join(facts)}"


def _cost(report: Report, most: int | None) -> Iterator[str]:
    if not (spending(report.usage) or report.unpriced):
        return
    yield from heading("Cost", spending(report.usage))
    plans = [(id, spent) for id, usage in report.by_plan.items() if (spent := spending(usage))]
    if len(plans) > 1:
        yield from (_line(id, spent) for id, spent in plans[:most])
    yield from _more(plans, most)
    if report.unpriced:
        yield paint(f"  No cost was reported for {count(report.unpriced, 'attempt')}.", "dim")


def _next_steps(report: Report, repository: Repository | None) -> Iterator[str]:
    held = report.counts["claimed"] + report.counts["in_progress"]
    left = sum(report.counts[status] for status in OPEN)
    url = report.run.pull_request if report.run else None
    if url:
        yield printable(f"Read the pull request: {url}")
    if repository and merged.has_unmerged(repository):
        branch = shlex.quote(repository.branch)
        rejected = list(dict.fromkeys(it.task for it in report.rejected if it.branch == repository.branch))
        if rejected:
            yield f"Do not merge {branch}: it has the rejected code of {named(rejected)}."
            yield f"Review: git log -p ..{branch}   Take the code out: jetpack reject ID --revert -r WHY"
        elif not url:
            yield f"Review: git log -p ..{branch}   Merge: git merge {branch}"
        deliver = "" if url else "   Pull request: jetpack deliver --pr"
        yield f"Send a task back: jetpack reject ID -r COMMENTS{deliver}"
    elif repository:
        what = "merge" if "review" in report.to_approve.values() else "review or merge"
        yield f"There is nothing to {what} on {repository.branch}."
    if report.run and not report.run.ending:
        yield "A run is under way. Look: jetpack status   End it: jetpack stop"
    elif held and not (report.run and report.run.ending == DIED):
        yield f"Work is under way on {count(held, 'task')}: jetpack status"
    elif left:
        first = "See to what needs you, and go" if report.needs_you else "Go"
        command = "jetpack run --pr" if url else "jetpack run"
        yield f"{first} on with {count(left, 'open task')}: {command}"
    elif tests := report.waiting_tests():
        yield f"No task is open, but the tests of {named(list(tests))} have not landed. Decide as it says above."
    else:
        yield "No task is open."
