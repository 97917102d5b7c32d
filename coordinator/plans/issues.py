"""Loads GitHub issues as one plan, for the first time or again."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from coordinator.github.gh import Gh
from coordinator.github.issues import Issue, IssueReader, State, has_label
from coordinator.plans import issues_wanted, load
from coordinator.plans.files import PlanFile
from coordinator.plans.issues_items import Builder
from coordinator.plans.issues_wanted import ISSUES, Remembered, Stored, Wanted, number_of
from coordinator.plans.load_report import LoadReport
from datalayer import Invalid, NotFound, Task
from datalayer.engine.store import Store
from datalayer.engine.transaction import Transaction
from datalayer.registries import sources
from datalayer.registries.sources import Source
from datalayer.tasks import rows, tree
from planloader import Note, Plan

MOST_IN_NAME = 5
NEW_TEXT = re.compile("title|description")


class IssuesReport(NamedTuple):
    loaded: LoadReport
    unread: list[Task]
    """Those in the inbox, since their authors cannot write to the repository."""


class _Known(NamedTuple):
    """A plan that was loaded from this repository's issues."""

    source: Source
    root: Task
    wanted: Wanted
    items: dict[str, Stored]

    @property
    def issues(self) -> dict[int, Task]:
        numbered = ((number_of(key), it) for key, it in self.items.items() if not it.origin.removed)
        return {number: it.task for number, it in numbered if number}


def load_issues(store: Store, which: str, options: load.Options) -> IssuesReport:
    wanted = Wanted.parse(which)
    gh = Gh(Path.cwd())
    options.progress("Asking GitHub")
    reader = IssueReader(gh, gh.repo())
    numbers = reader.labelled(wanted.label) if wanted.label else wanted.numbers
    while True:  # Start again if another writer changes the plan meanwhile. GitHub is not asked twice.
        with suppress(tree.WriteConflict):
            return _load_once(store, reader, wanted, numbers, options)


def _load_once(
    store: Store, reader: IssueReader, wanted: Wanted, numbers: list[int], options: load.Options
) -> IssuesReport:
    plans = store.read(lambda tx: _known(tx, reader))
    into = options.into and store.read(lambda tx: rows.get(tx, str(options.into))).id
    own = _choose(plans, wanted, numbers, into)
    earlier = own.issues if own else {}
    for number in wanted.numbers:
        if number not in earlier and not reader.read(number):
            raise NotFound(f"{reader.repo.full_name} has no issue #{number}. It may be a pull request, or have moved")
    if wanted.label:
        numbers = [*numbers, *(it for it in earlier if _is_still_wanted(reader, it, wanted.label))]
    others = (plan for plan in plans if plan is not own)
    elsewhere = {number: task for plan in others for number, task in plan.issues.items() if not task.closed}
    builder = Builder(reader, own.items if own else {}, elsewhere)
    plan = builder.build(numbers)
    if not (plan.items or own):
        why = "; ".join(note.message for note in plan.warnings[:MOST_IN_NAME])
        raise NotFound(f"there is nothing to load: {why or f'no open issue has the label {wanted.label}'}")
    plan.name = _name(plan, wanted)
    kept = Remembered(reader.repo.host, reader.repo.full_name, str(wanted), builder.closable())
    file = PlanFile(_summary(plan, kept).encode(), store.repository, None)
    source = own.source if own else None
    options = options._replace(into=own.root.id if own else None)
    report = load.load_made(store, file, options, plan, source, {ISSUES: kept._asdict()})
    warnings = [Note(0, it.message.replace("has left the file", "has left the plan")) for it in report.warnings]
    outsiders = {item.key for item in plan.items if item.by_outsider}
    waiting = [it for it in report.tasks if it.status == "pending" and report.own_ids.get(it.id) in outsiders]
    if not options.dry_run:
        store.write(lambda tx: _note_authors(tx, report, waiting, builder.by_key()))
    return IssuesReport(report._replace(warnings=warnings), waiting)


def _note_authors(tx: Transaction, report: LoadReport, waiting: list[Task], issues: dict[str, Issue]) -> None:
    """So that whoever comes to a task in the inbox knows why it is there."""
    has_new_text = {it.task.id for it in report.differences if it.kind == "added" or NEW_TEXT.search(it.detail)}
    for task in waiting:
        if task.id in has_new_text:
            issue = issues[report.own_ids[task.id]]
            author = issue.author or "an app or a deleted account"
            tx.log(task.id, "noted", f"This is issue #{issue.number}, by {author}, who cannot write to the repository.")


def _known(tx: Transaction, reader: IssueReader) -> list[_Known]:
    """Newest first."""
    here = reader.repo.host, reader.repo.full_name.lower()
    found = []
    for source in reversed(sources.select(tx)):
        kept = issues_wanted.remembered(source)
        if kept and (kept.host, kept.repository.lower()) == here:
            items = issues_wanted.stored(tx, source.plan_id)
            found.append(_Known(source, rows.get(tx, source.plan_id), Wanted.parse(kept.wanted), items))
    return found


def _choose(plans: list[_Known], wanted: Wanted, numbers: list[int], into: str | None) -> _Known | None:
    """The plan that was loaded with the same words, or else an open one whose list has only grown or shrunk."""
    if into:
        named = [plan for plan in plans if plan.root.id == into]
        if not named:
            raise Invalid(f"{into} is not a plan of this repository's issues. Leave out --into")
        return named[0]
    for plan in plans:
        if str(plan.wanted).casefold() == str(wanted).casefold():
            return plan
    for plan in plans:
        before = set(plan.wanted.numbers)
        has_grown = before <= set(numbers)
        has_shrunk = bool(wanted.numbers) and before >= set(numbers)
        if before and not plan.root.closed and (has_grown or has_shrunk):
            return plan
    return None


def _is_still_wanted(reader: IssueReader, number: int, label: str) -> bool:
    """A search lists only open issues, and may lag behind them."""
    issue = reader.read(number)
    return issue is not None and (issue.state is not State.OPEN or has_label(issue.labels, label))


def _name(plan: Plan, wanted: Wanted) -> str:
    if wanted.label:
        return f"Issues labelled {wanted.label}"
    tops = [item for item in plan.items if item.parent is None and number_of(item.key)]
    if len(wanted.numbers) == len(tops) == 1 and not tops[0].by_outsider:
        return tops[0].title
    listed = ", ".join(f"#{number}" for number in wanted.numbers[:MOST_IN_NAME])
    more = len(wanted.numbers) - MOST_IN_NAME
    return f"Issue{'s' if wanted.numbers[1:] else ''} {listed}" + (f" and {more:,} more" if more > 0 else "")


def _summary(plan: Plan, kept: Remembered) -> str:
    """It stands for the plan's file. An auditor reads it, so it has none of an outsider's words."""
    parts = [f"These are issues of {kept.host}/{kept.repository} ({kept.wanted})."]
    for item in plan.items:
        if item.by_outsider:
            parts.append(f"# {item.key}\n\nIts text is in its task.")
        elif number_of(item.key) and not item.done:
            parts.append(f"# {item.key}: {item.title}\n\n{item.description}")
    return "\n\n".join(parts) + "\n"
